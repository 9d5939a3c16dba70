import { getDecimalPlaces } from "../../gate/payments/money.ts";
import { quoteValue } from "../../shared/text.ts";
import { createRowError, isRoundedNumber, normalizeKeyword, type Row } from "../../tabular/table.ts";
import { collectRefs, joinText, type ReadContext, type Side } from "../entry.ts";
import { parseStatus, type BookingStatus } from "../status.ts";
import { parseAmountCell, type ParsedAmount } from "./amounts.ts";
import { normalizeDirection } from "./codes.ts";
import type { LocatedColumn } from "./columns.ts";
import { cleanCell, type TableLayout } from "./layout.ts";

/** A row whose amount, date and side are still text, because their meaning depends on the file's other rows. */
export interface Draft {
  line: number;
  sheet: string | undefined;
  refs: string[];
  bankRef: string | undefined;
  text: string;
  payee: string;
  payeeAccount: string;
  /** The value of a column that may hold the payee's account or the statement's own. */
  iban: string;
  account: string;
  amountText: string;
  number: string;
  isNegative: boolean;
  isMinorUnits: boolean;
  /** From a debit or credit column, or from a code beside the amount. */
  side: Side | undefined;
  direction: string;
  type: string;
  currency: string;
  date: string;
  status: BookingStatus;
  balance: string;
  instructed: [amount: string, currency: string] | undefined;
  /** The row is labelled as a total or a balance, which only arithmetic can confirm. */
  label: "total" | "opening" | "closing" | undefined;
}

export const SUMMARY_REASON = "a total or a balance";
const TOTAL_LABEL = /^(?:sub|grand|zwischen|end)?(?:totals?|totale|totaal|sum|summe|summa|gesamt|gesamtsumme|razem)$/;
const OPENING_LABEL =
  /^(?:(?:opening|starting|beginning|previous)balance|balancebroughtforward|anfangs(?:saldo|bestand)|alterkontostand|beginsaldo|soldeinitial|anciensolde|saldo(?:inicial|iniziale|anterior))(?:asof|au|al|am|per)?\d*$/;
const CLOSING_LABEL =
  /^(?:(?:closing|ending|final)?balance|balancecarriedforward|(?:end|schluss)(?:saldo|bestand)|(?:neuer)?kontostand|eindsaldo|solde(?:final)?|nouveausolde|saldo(?:finale?)?)(?:asof|au|al|am|per)?\d*$/;

function classifyLabel(text: string): Draft["label"] {
  if (text.length > 60) return undefined;
  const [, stem = text, qualifier = ""] = /^(.+?) \(?(for .+|[A-Z]{3})\)?:?$/.exec(text) ?? [];
  const key = normalizeKeyword(qualifier.length > 3 || getDecimalPlaces(qualifier) !== undefined ? stem : text);
  return TOTAL_LABEL.test(key)
    ? "total"
    : OPENING_LABEL.test(key)
      ? "opening"
      : CLOSING_LABEL.test(key)
        ? "closing"
        : undefined;
}

/** Converts rows to drafts, and joins each continuation row to the draft before it. */
export class DraftReader {
  readonly #context: ReadContext;
  readonly #onDraft: (draft: Draft) => void;
  #previous: Draft | undefined;

  constructor(context: ReadContext, onDraft: (draft: Draft) => void) {
    this.#context = context;
    this.#onDraft = onDraft;
  }

  flush(): void {
    if (this.#previous) this.#onDraft(this.#previous);
    this.#previous = undefined;
  }

  #skipRow(line: number, reason: string): void {
    this.flush();
    this.#context.sink.skipRow(line, reason);
  }

  #findAmount(
    row: Row<string>,
    layout: TableLayout,
  ): { parsed: ParsedAmount; source: LocatedColumn; cell: string } | undefined {
    const createError = (problem: string): Error => createRowError(this.#context.file, row, problem);
    let found: { parsed: ParsedAmount; source: LocatedColumn; cell: string } | undefined;
    for (const source of layout.amountColumns) {
      const cell = cleanCell(row.record![source.index]);
      const isFound = found !== undefined && /[1-9]/.test(found.parsed.number);
      // Beside the preferred amount column, a column such as "Total" or "Value" may mean something else.
      if (cell === "" || (isFound && source.column.startsWith("amount") && source.rank !== found!.source.rank))
        continue;
      if (isRoundedNumber(cell))
        throw createError(
          `the amount ${quoteValue(cell)} may have been rounded by a spreadsheet. Export it again with all its digits.`,
        );
      const parsed = parseAmountCell(cell);
      if (!parsed) throw createError(`the amount ${quoteValue(cell)} is not a number.`);
      if (!isFound) found = { parsed, source, cell };
      else if (!/[1-9]/.test(parsed.number)) continue;
      else if (source.column === "credit" && found!.source.column === "debit")
        throw createError("has both a debit and a credit.");
      else if (
        source.column === found!.source.column &&
        source.currency === found!.source.currency &&
        cell !== found!.cell
      ) {
        throw createError(
          `has the amounts ${quoteValue(found!.cell)} and ${quoteValue(cell)}. Rename or remove one of the two columns.`,
        );
      }
    }
    return found;
  }

  addRow(row: Row<string>, layout: TableLayout): void {
    const { line, sheet } = row;
    const record = row.record!;
    const createError = (problem: string): Error => createRowError(this.#context.file, row, problem);
    // Some exports write "Pending" in place of the date.
    const dateText = layout.getCell(record, "date");
    const isPending = /^\D+$/.test(dateText) && parseStatus(dateText) === "pending";
    const dateCell = isPending ? "" : dateText;
    const refs = collectRefs(layout.listCells(record, ["decision", "ledger_ref", "transaction", "reference"]));
    const texts = layout.listCells(record, ["invoice", "description", "memo"]);
    const [payee, payeeAccount] = [layout.getCell(record, "payee"), layout.getCell(record, "payee_account")];
    const labels = [...refs, ...texts, payee, payeeAccount].filter(Boolean);
    if (/^\D{3}/.test(dateCell) && classifyLabel(dateCell)) return this.#skipRow(line, SUMMARY_REASON);
    const label = labels.length === 1 ? classifyLabel(labels[0]!) : undefined;
    // No payment is both a debit and a credit, so an undated total with both needs no confirmation.
    const hasBothSides = (): boolean =>
      (["debit", "credit"] as const).every((side) => /[1-9]/.test(layout.getCell(record, side)));
    if (dateCell === "" && hasBothSides() && record.some((cell) => classifyLabel(cell.trim()) === "total"))
      return this.#skipRow(line, SUMMARY_REASON);
    const statusCell = layout.getCell(record, "status");
    const status = isPending ? "pending" : parseStatus(statusCell);
    if (status === "not_executed") return this.#skipRow(line, `its status is ${normalizeKeyword(statusCell)}`);
    const amount = this.#findAmount(row, layout);
    if (!amount) {
      if (label) return this.#skipRow(line, SUMMARY_REASON);
      const previous = this.#previous;
      const hasOwnReference = refs.some((ref) => !previous?.refs.includes(ref));
      const isContinuation =
        previous &&
        previous.sheet === sheet &&
        (dateCell === ""
          ? !(hasOwnReference && (payee || payeeAccount))
          : refs.length > 0 && !hasOwnReference && !payee);
      if (isContinuation && labels.length > 0 && line - previous.line < 100) {
        previous.text = joinText([previous.text, payee, ...refs, ...texts]);
        previous.payeeAccount ||= payeeAccount;
        return this.#context.sink.skipRow(line, "it continues the row above");
      }
      // Without a column for debits, the rows that have no credit are the payments.
      if (/\d/.test(dateCell) && layout.amountColumns.every(({ column }) => column === "credit"))
        throw createError("has no credit, and no column has debits. Name that column with --column debit=HEADING.");
      // A note below the table fills one cell, but a payment fills several.
      if ([/\d/.test(dateCell), payee || payeeAccount, ...refs].filter(Boolean).length < 2) {
        const hasStrayAmount =
          /\d/.test(dateCell) &&
          labels.length > 0 &&
          record.some(
            (cell) =>
              cell !== layout.getCell(record, "balance") &&
              /^\s*-?[\d.,' ]*\d[.,]\d\d\s*$/.test(cell) &&
              cell.trim() !== dateCell,
          );
        if (!hasStrayAmount) {
          // Some banks repeat the date on a text line. Their running balance would show a missing amount.
          const isTextLine = dateCell === previous?.date && layout.hasColumn("balance");
          if (/\d/.test(dateCell) && labels.length > 0 && !isTextLine)
            this.#context.sink.addMismatch(line, "The row has a date and a description, but no amount.");
          return this.#skipRow(line, "no amount");
        }
      }
      throw createError("has no amount. If it is in another column, name that with --column amount=HEADING.");
    }
    const { parsed, source, cell } = amount;
    if (!/[1-9]/.test(parsed.number)) return this.#skipRow(line, "its amount is zero");
    const ibans = layout.listCells(record, ["iban"]);
    const roundedCell = [...refs, payee, payeeAccount, ...ibans].find(isRoundedNumber);
    if (roundedCell !== undefined)
      throw createError(`${quoteValue(roundedCell)} was rounded by a spreadsheet. Export that column as text.`);
    const currencyCell = layout
      .getCell(record, "currency")
      .toUpperCase()
      .replace(/^EUROS?$/, "EUR");
    const statedCurrency =
      source.currency ??
      (/^[A-Z]{3,}$|^$/.test(currencyCell)
        ? currencyCell
        : (parseAmountCell(`${currencyCell} 1`)?.currency ??
          (/^(?:\p{Sc}|KR)$/u.test(currencyCell) ? "" : currencyCell)));
    if (statedCurrency && parsed.currency && statedCurrency !== parsed.currency) {
      throw createError(`the amount ${quoteValue(cell)} is not in the row's currency, ${quoteValue(statedCurrency)}.`);
    }
    const timeCell = layout.getCell(record, "time");
    const zoneCell = /^(?:UTC|GMT)$/.exec(layout.getCell(record, "time_zone"))?.[0] ?? "";
    const instructedCell = layout.getCell(record, "instructed_amount");
    const type = layout.getCell(record, "type");
    this.flush();
    this.#previous = {
      line,
      sheet,
      refs,
      bankRef: layout.getCell(record, "transaction") || undefined,
      text: texts.join("\n"),
      payee,
      payeeAccount,
      iban: ibans[0] ?? "",
      account: layout.getCell(record, "account") || (ibans[1] ?? ""),
      amountText: cell,
      number: parsed.number,
      isNegative: parsed.negative,
      isMinorUnits: source.column === "amount_minor",
      side: source.column === "debit" || source.column === "credit" ? source.column : parsed.side,
      direction: normalizeDirection(layout.getCell(record, "direction") || type),
      type,
      currency: statedCurrency || (parsed.currency ?? layout.currency ?? ""),
      date: timeCell && !dateCell.includes(":") ? `${dateCell} ${timeCell} ${zoneCell}`.trim() : dateCell,
      status,
      balance: layout.getCell(record, "balance"),
      instructed: instructedCell
        ? [instructedCell, layout.getCell(record, "instructed_currency").toUpperCase()]
        : undefined,
      label:
        label === "total" && dateCell
          ? undefined
          : (label ?? (labels.length + ibans.length === 0 && !dateCell ? "total" : undefined)),
    };
  }
}
