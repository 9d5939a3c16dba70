import { LRUCache } from "lru-cache";
import { quoteValue } from "../../shared/text.ts";
import { createRowError } from "../../tabular/table.ts";
import { findCurrencyExponent, toScaled, type Decimal } from "../decimal.ts";
import type { Money, ReadContext, Side, StatementEntry } from "../entry.ts";
import type { BookingTime } from "../time.ts";
import { inferDecimalSeparator, parseAmount, parseAmountCell, type DecimalSeparator } from "./amounts.ts";
import { mentionsFee, mentionsReturn } from "./codes.ts";
import { inferDateOrder, parseTimeRange, type DateOrder } from "./dates.ts";
import { SUMMARY_REASON, type Draft } from "./drafts.ts";
import type { AccountClassifier, TableProfile } from "./profile.ts";
import { RunningBalance } from "./running-balance.ts";

export interface TableOptions {
  /** The currency of rows that specify none. */
  currency?: string | undefined;
  /** The side that the user named as going out. */
  side?: Side | undefined;
  decimal?: DecimalSeparator | undefined;
  dateOrder?: DateOrder | undefined;
  /** The heading of each column that the user mapped. */
  columns?: Record<string, string> | undefined;
  /** The decimal places of the log's currencies and assets. If there is only one, it is the default currency. */
  logCurrencies?: ReadonlyMap<string, number> | undefined;
  classifyAccount?: AccountClassifier | undefined;
}

const MAX_TRACKED_SERIES = 1000;

/** Converts drafts to entries, once the table's conventions are known. */
export class EntryBuilder {
  readonly #context: ReadContext;
  readonly #options: TableOptions;
  readonly #profile: TableProfile;
  readonly #separator: DecimalSeparator | undefined;
  readonly #dateOrder: DateOrder | undefined;
  readonly #times = new LRUCache<string, BookingTime>({ max: 1024 });
  readonly #types = new LRUCache<string, Pick<StatementEntry, "isFee" | "isReversal">>({
    max: 256,
    memoMethod: (type) => ({
      isFee: (mentionsFee(type) && !/^charge$/i.test(type)) || undefined,
      isReversal: mentionsReturn(type) || undefined,
    }),
  });
  /** By currency: the signed sums of all rows, of the rows since the last total, and of all debits and credits. */
  readonly #sums = new Map<string, { all: bigint; section: bigint; debit: bigint; credit: bigint }>();
  readonly #runningBalances = new Map<string, RunningBalance>();
  readonly #balanceRows: { label: Draft["label"]; entry: StatementEntry; balance: bigint }[] = [];
  #hasCardCharges = false;

  constructor(context: ReadContext, options: TableOptions, profile: TableProfile) {
    this.#context = context;
    this.#options = options;
    this.#profile = profile;
    this.#separator = options.decimal ?? profile.decimalSeparator;
    this.#dateOrder = options.dateOrder ?? profile.dateOrder;
  }

  #createError(draft: Draft, problem: string): Error {
    return createRowError(this.#context.file, draft, problem);
  }

  #findExponent(currency: string): number | undefined {
    return findCurrencyExponent(currency) ?? this.#options.logCurrencies?.get(currency);
  }

  #getCurrency(draft: Draft): string {
    const { currency, logCurrencies } = this.#options;
    if (draft.currency || currency) return draft.currency || currency!;
    // A total has no currency cell in many files.
    if (draft.label && this.#sums.size === 1) return this.#sums.keys().next().value!;
    const onlyCurrency = logCurrencies?.size === 1 ? logCurrencies.keys().next().value : undefined;
    const isContradicted =
      draft.amountText.includes("$") && !/^(?:..D|MXN|ARS|CLP|COP|BRL|UYU|USD.)$/.test(onlyCurrency ?? "");
    if (onlyCurrency === undefined || isContradicted)
      throw this.#createError(draft, "names no currency. Add a currency column, or pass --currency.");
    this.#context.sink.addNote(
      `Rows that name no currency were read as ${onlyCurrency}, the only one in the log. Use --currency to change that.`,
    );
    return onlyCurrency;
  }

  #parseAmount(draft: Draft, currency: string): Decimal {
    const exponent = this.#findExponent(currency);
    if (exponent === undefined)
      throw this.#createError(draft, `${quoteValue(currency)} is not an ISO 4217 currency such as USD.`);
    const { decimal } = this.#options;
    const parsed =
      decimal !== undefined && (inferDecimalSeparator(draft.number) ?? decimal) !== decimal
        ? "does not have the decimal mark given by --decimal"
        : parseAmount(draft.number, exponent, draft.isMinorUnits ? "minor" : "major", this.#separator);
    if (typeof parsed === "string")
      throw this.#createError(draft, `the amount ${quoteValue(draft.amountText)} ${parsed}.`);
    return parsed.amount;
  }

  /** Parses a cell that only supports a check, so an unreadable one is no error. */
  #parseOptionalMoney(cell: string, defaultCurrency: string): (Money & { isNegative: boolean }) | undefined {
    const parsed = parseAmountCell(cell);
    const currency = parsed?.currency ?? defaultCurrency;
    const exponent = this.#findExponent(currency);
    const result = parsed && exponent !== undefined && parseAmount(parsed.number, exponent, "major", this.#separator);
    return typeof result === "object"
      ? { amount: result.amount, currency, isNegative: parsed!.negative || parsed!.side === "debit" }
      : undefined;
  }

  #parseTime(draft: Draft): BookingTime | undefined {
    const { date } = draft;
    if (date === "") return undefined;
    const cached = this.#times.get(date);
    if (cached) return cached;
    const time = parseTimeRange(
      date,
      this.#context.zone,
      this.#dateOrder ?? (/^\d\d?\./.test(date) ? inferDateOrder(date) : undefined),
    );
    if (typeof time === "string") throw this.#createError(draft, `the date ${quoteValue(date)} ${time}.`);
    this.#times.set(date, time);
    return time;
  }

  #createEntry(draft: Draft): StatementEntry {
    const currency = this.#getCurrency(draft);
    const role = draft.iban ? this.#profile.getAccountRole(draft.iban) : undefined;
    const instructed = draft.instructed && this.#parseOptionalMoney(...draft.instructed);
    const type = draft.type === "" ? undefined : (this.#types.get(draft.type) ?? this.#types.memo(draft.type));
    const side = this.#profile.getSide(draft);
    const creditKind = side === "credit" && !this.#options.side ? this.#profile.classifyCredit(draft) : undefined;
    if (creditKind === "charge" && !draft.label) this.#hasCardCharges = true;
    return {
      line: draft.line,
      sheet: draft.sheet,
      side: creditKind === "charge" ? undefined : side,
      isSideAssumed: creditKind === "unknown" || undefined,
      amount: this.#parseAmount(draft, currency),
      currency,
      date: draft.date,
      time: this.#parseTime(draft),
      refs: draft.refs,
      bankRef: draft.bankRef,
      text: draft.text,
      payee: draft.payee || undefined,
      payeeAccount: (role === "own" ? draft.payeeAccount : draft.payeeAccount || draft.iban) || undefined,
      isPayeeAccountAmbiguous: role === "ambiguous" || undefined,
      account: (role === "own" ? draft.iban : draft.account) || undefined,
      balance: draft.balance || undefined,
      status: draft.status === "pending" || draft.status === "unrecognized" ? draft.status : undefined,
      instructed: instructed && { amount: instructed.amount, currency: instructed.currency },
      isFee: type?.isFee,
      isReversal: type?.isReversal,
    };
  }

  addDraft(draft: Draft): void {
    const { sink } = this.#context;
    const entry = this.#createEntry(draft);
    const magnitude = toScaled(entry.amount);
    const change = entry.side === "credit" ? magnitude : -magnitude;
    const sums = this.#sums.getOrInsertComputed(entry.currency, () => ({
      all: 0n,
      section: 0n,
      debit: 0n,
      credit: 0n,
    }));
    if (draft.label === "opening" || draft.label === "closing") {
      if (this.#balanceRows.length < MAX_TRACKED_SERIES) {
        const isOverdrawn = draft.isNegative || (this.#profile.hasLabelledSides && entry.side === "debit");
        return void this.#balanceRows.push({
          label: draft.label,
          entry,
          balance: isOverdrawn ? -magnitude : magnitude,
        });
      }
    } else if (draft.label && Object.values(sums).some((sum) => sum === magnitude || sum === -magnitude)) {
      sums.section = 0n;
      return sink.skipRow(draft.line, SUMMARY_REASON);
    }
    if (entry.status !== "pending") {
      sums.all += change;
      sums.section += change;
      sums[entry.side ?? "debit"] += change;
      this.#trackBalance(entry, change);
    }
    if (draft.status !== "returned") return sink.addEntry(entry);
    // The status "returned" on a debit stands for the payment and its return.
    if (entry.side !== "credit") sink.addEntry(entry);
    sink.addEntry({ ...entry, side: "credit", isReversal: true });
  }

  #trackBalance({ line, balance, account = "", currency }: StatementEntry, change: bigint): void {
    const parsed = balance === undefined ? undefined : this.#parseOptionalMoney(balance, currency);
    if (!parsed || this.#runningBalances.size >= MAX_TRACKED_SERIES) return;
    const series = this.#runningBalances.getOrInsertComputed(`${currency} ${account}`, () => new RunningBalance());
    series.addRow({ line, change, balance: toScaled(parsed.amount) * (parsed.isNegative ? -1n : 1n) });
  }

  finish(): void {
    const { sink } = this.#context;
    if (this.#hasCardCharges)
      sink.addNote(
        `${this.#context.file} resembles a card export with positive charges, so both signs were counted as payments. Pass --payments positive or --payments negative.`,
      );
    for (const [key, series] of this.#runningBalances) series.reportMismatch(key.split(" ")[0]!, sink);
    for (const [currency, rows] of Map.groupBy(this.#balanceRows, ({ entry }) => entry.currency)) {
      const [opening, closing] = [
        rows.find(({ label }) => label === "opening"),
        rows.findLast(({ label }) => label === "closing"),
      ];
      const difference = opening && closing && closing.balance - opening.balance;
      const { all } = this.#sums.get(currency)!;
      const isConfirmed = difference === all || difference === -all;
      if (difference !== undefined && !isConfirmed)
        sink.addMismatch(closing!.entry.line, "The opening balance plus the rows is not the closing balance.");
      for (const row of rows) {
        // A payer chooses a payment's text, so a dated debit that is only labelled as a balance may be a payment.
        const isBalance =
          (isConfirmed && (row === opening || row === closing)) ||
          (row.entry.side === (this.#options.side === "credit" ? "debit" : "credit") && !row.entry.isSideAssumed) ||
          (row.entry.date === "" && this.#profile.hasDates);
        if (isBalance) sink.skipRow(row.entry.line, SUMMARY_REASON);
        else sink.addEntry(row.entry);
      }
    }
  }
}
