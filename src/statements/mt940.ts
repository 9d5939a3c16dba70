import { DAY_MS } from "../shared/duration.ts";
import { quoteValue } from "../shared/text.ts";
import { findCurrencyExponent, negateDecimal, parseDecimal } from "./decimal.ts";
import { collectRefs, createStatementError } from "./entry.ts";
import type { Balance, ReadContext, Side, Statement, StatementEntry } from "./entry.ts";
import { createFieldLengthError, forEachLine, MAX_FIELD_LENGTH } from "./lines.ts";
import { mergeNarrative, parseNarrative } from "./narrative.ts";
import { formatEpochDay, getDayRange, parseCompactDate, toBankingDay } from "./time.ts";

const FIELD_START = /^\s*:(\d\d[A-Z]?|NS):/;
/** A line of only a hyphen, with any trailer, ends a message. */
const MESSAGE_END = /^-(?:\}.*|XXX)?\s*$/;
const BALANCE = /^([CD]) ?(\d{6})([A-Z]{3})? ?([\d.,]+)$/;
const KNOWN_TAG = /^(?:13|2[0158]|34|6[01245]|86|90|NS)/;
const CUSTOMER_REF_LENGTH = 16;
/** Value date, entry date, debit/credit mark, funds code, amount, transaction type, references. */
const STATEMENT_LINE = /^(\d{6})(\d{4}| {4})?([RE]?[CD])([A-Z])? *([\d.,]+)([A-Z][A-Z\d ]{3}|(?=\/\/| *$))(.*)$/;
const ENTRY_TOTAL = /^\d{0,9} ?[A-Z]{3} ?([\d.,]+)$/;
const FEE_TYPES = new Set(["CHG", "COM", "BRF"]);
/** Some banks put the counterparty's IBAN on the supplementary line of field 61. */
const IBAN = /^[A-Z]{2}\d\d[A-Z\d]{11,30}$/;
// eslint-disable-next-line no-control-regex -- SOH, ETX and SUB frame a message.
const FRAMING_CHARACTERS = /[\x01\x03\x1a]/g;

interface Field {
  tag: string;
  line: number;
  lines: string[];
  length: number;
}

class Mt940Reader {
  readonly #context: ReadContext;
  #field: Field | undefined;
  #statement: Statement | undefined;
  #currency: string | undefined;
  /** The last field 61, until its fields 86 have been read. */
  #entry: StatementEntry | undefined;
  /** The supplementary details of the last field 61. */
  #supplement = "";
  #narrativeLines: string[] = [];
  #narrativeLength = 0;

  constructor(context: ReadContext) {
    this.#context = context;
  }

  #createError(line: number, problem: string): Error {
    return createStatementError(this.#context.file, line, problem);
  }

  addLine(rawText: string, line: number): void {
    let text = rawText.replace(FRAMING_CHARACTERS, "");
    if (MESSAGE_END.test(text)) {
      // Some banks put a hyphen between the blocks of one statement.
      if (text.trimEnd() === "-" && this.#isBetweenBalances()) return;
      this.endMessage(line, true);
      if (!text.includes("{4:")) return;
    }
    if (!this.#field || text.startsWith("{1:") || text.startsWith("-}")) text = text.replace(/^.*\{4:/, "");
    const start = FIELD_START.exec(text);
    if (start && !this.#continuesNarrative(text, start[1]!)) {
      this.#endField();
      this.#field = { tag: start[1]!, line, lines: [text.slice(start[0].length)], length: text.length };
    } else if (this.#field) {
      this.#field.lines.push(text);
      if ((this.#field.length += text.length + 1) > MAX_FIELD_LENGTH)
        throw createFieldLengthError(this.#context.file, line);
    }
  }

  /** Text that wraps inside a narrative can resemble a tag, as a time of day does in "12" and ":20:15". */
  #continuesNarrative(text: string, tag: string): boolean {
    if (this.#field?.tag !== "86") return false;
    return !KNOWN_TAG.test(tag) || (/^:[0-5]\d:[0-5]\d(?![\w/-])/.test(text) && this.#isBetweenBalances());
  }

  /** Whether the statement's opening balance has started, and its closing balance is still to come. */
  #isBetweenBalances(): boolean {
    const tag = this.#field?.tag ?? "";
    if (tag.startsWith("60")) return true;
    return this.#statement?.opening !== undefined && !this.#statement.closing && !tag.startsWith("62");
  }

  endMessage(line: number, hasTerminator: boolean): void {
    this.#endField();
    this.#endEntry();
    const statement = this.#statement;
    if (!statement) return;
    const name = `the statement that starts at line ${statement.line}`;
    if (!statement.isInterim && !statement.closing) {
      throw this.#createError(line, `${name} has no closing balance (field 62F or 62M). The file may be truncated.`);
    }
    if (statement.isInterim && !hasTerminator && !statement.controlTotals && !statement.closing) {
      throw this.#createError(
        line,
        `${name} has no totals (field 90D or 90C) and no final "-". The file may be truncated.`,
      );
    }
    statement.toDay ??= statement.closing?.day;
    this.#context.sink.endStatement(statement);
    this.#statement = this.#currency = undefined;
  }

  #endField(): void {
    const field = this.#field;
    if (!field) return;
    this.#field = undefined;
    const { tag, line } = field;
    const value = field.lines[0]!.trim();
    if (tag === "86" || tag === "NS") return this.#addNarrative(field);
    this.#endEntry();
    // Some banks omit field 20 before each further account or page.
    if (tag === "20" || (this.#statement?.closing && /^(?:25|28|60)/.test(tag))) {
      const account = tag === "20" ? undefined : this.#statement?.account;
      this.endMessage(line, true);
      this.#statement = { format: "mt940", line, id: tag === "20" ? value : undefined, account };
    }
    const statement = this.#statement;
    if (!statement)
      throw this.#createError(line, `field ${tag} is outside a statement. A statement starts with field 20.`);
    switch (tag.slice(0, 2)) {
      case "25":
        this.#currency ??= findAccountCurrency(value) ?? this.#context.currency;
        statement.account = value.replace(/[/ ]?(?<=[\d/ ])[A-Z]{3}$/, "").replace(/^[A-Z]{6}[A-Z\d]{2,5}\//, "");
        break;
      case "28":
        [statement.sequence, statement.page] = value.split("/").map((part) => Number(part) || undefined);
        break;
      case "13":
        statement.isInterim = true;
        statement.toDay = parseCompactDate(value.slice(0, 6));
        statement.id = `${statement.id} ${value}`;
        break;
      case "34":
        statement.isInterim = true;
        this.#currency = /^[A-Z]{3}/.exec(value)?.[0];
        break;
      case "60":
        if (statement.opening)
          throw this.#createError(
            line,
            "a second opening balance comes before the closing balance (field 62F or 62M).",
          );
        statement.opening = this.#parseBalance(field);
        statement.isInterim = false;
        this.#currency = statement.opening.currency;
        break;
      case "61":
        if (statement.closing) throw this.#createError(line, "field 61 comes after the statement's closing balance.");
        this.#entry = this.#parseEntry(field);
        break;
      case "62":
        statement.closing = this.#parseBalance(field);
        break;
      case "90": {
        const total = parseDecimal(ENTRY_TOTAL.exec(value)?.[1] ?? "");
        if (total === undefined)
          throw this.#createError(line, `field ${tag} is ${quoteValue(value)}, not a count, a currency and an amount.`);
        (statement.controlTotals ??= {})[tag === "90D" ? "debit" : "credit"] = total;
        break;
      }
      case "20":
      case "21":
      case "64":
      case "65":
        break;
      default:
        throw this.#createError(line, `field ${tag} is not part of MT940 or MT942.`);
    }
  }

  #parseBalance({ tag, line, lines }: Field): Balance {
    const value = lines[0]!.trim();
    // Some banks omit the currency from the closing balance.
    const [, mark, date = "", currency = this.#currency, number = ""] = BALANCE.exec(value) ?? [];
    const amount = parseDecimal(number);
    if (amount === undefined || currency === undefined)
      throw this.#createError(line, `field ${tag} is ${quoteValue(value)}, not a balance such as "C260331EUR1250,00".`);
    return { amount: mark === "D" ? negateDecimal(amount) : amount, currency, day: parseCompactDate(date) };
  }

  #parseEntry({ line, lines }: Field): StatementEntry {
    // Some banks break the line before the amount.
    const lineCount = /^\d{6,10}[A-Z]{1,3}\s*$/.test(lines[0]!) && lines.length > 1 ? 2 : 1;
    const value = (lineCount === 1 ? lines[0]! : lines[0]!.trimEnd() + lines[1]!).trim();
    const [, valueDate = "", entryDate, mark = "", , number = "", type = "", references = ""] =
      STATEMENT_LINE.exec(`${value}   `) ?? [];
    const amount = parseDecimal(number);
    const day = getBookingDay(valueDate, entryDate?.trim());
    if (amount === undefined || day === undefined) {
      throw this.#createError(
        line,
        `field 61 is ${quoteValue(value)}, not a statement line such as "2603310331D1250,00NTRFREF-1".`,
      );
    }
    if (this.#currency === undefined)
      throw this.#createError(
        line,
        "field 61 has no currency, because no field 60F, 60M or 34F precedes it. Pass --currency.",
      );
    // RC reverses a credit, so it is a debit.
    const side: Side = mark.endsWith("D") === mark.startsWith("R") ? "credit" : "debit";
    const separatorIndex = references.indexOf("//");
    const customerRef = separatorIndex < 0 ? references : references.slice(0, separatorIndex);
    const [bankRef] = separatorIndex < 0 ? [] : collectRefs([references.slice(separatorIndex + 2)]);
    // Some banks pad the customer's reference to its full length, and append the counterparty's name.
    const hasName = customerRef[CUSTOMER_REF_LENGTH - 1] === " ";
    const entry: StatementEntry = {
      line,
      side,
      amount,
      currency: this.#currency,
      date: formatEpochDay(day),
      time: getDayRange(day, this.#context.zone),
      refs: collectRefs([hasName ? customerRef.slice(0, CUSTOMER_REF_LENGTH) : customerRef, bankRef]),
      bankRef,
      text: hasName ? customerRef.slice(CUSTOMER_REF_LENGTH).trim() : "",
      status: mark.startsWith("E") ? "pending" : undefined,
      isReversal: mark.startsWith("R") || type.slice(1) === "RTI" || undefined,
      isFee: FEE_TYPES.has(type.slice(1)) || undefined,
    };
    this.#supplement = lines.slice(lineCount).join("\n").trim();
    return entry;
  }

  #addNarrative({ tag, line, lines, length }: Field): void {
    if (!this.#entry) return;
    if ((this.#narrativeLength += length) > MAX_FIELD_LENGTH) throw createFieldLengthError(this.#context.file, line);
    // Each line of a non-SWIFT field starts with a two-digit code.
    for (const text of lines) this.#narrativeLines.push(tag === "NS" ? text.slice(2) : text);
  }

  #endEntry(): void {
    const entry = this.#entry;
    if (!entry) return;
    const narrative = parseNarrative(this.#narrativeLines, entry.side);
    mergeNarrative(entry, narrative, entry.currency);
    if (IBAN.test(this.#supplement)) entry.payeeAccount ??= this.#supplement;
    else if (this.#supplement) mergeNarrative(entry, parseNarrative([this.#supplement], entry.side), entry.currency);
    // Some banks put the statement's own account in subfield 31.
    if (entry.payeeAccount === this.#statement?.account?.split("/").at(-1)) entry.payeeAccount = undefined;
    entry.batchSize = narrative.batchSize;
    this.#context.sink.addEntry(entry);
    [this.#entry, this.#narrativeLines, this.#narrativeLength] = [undefined, [], 0];
  }
}

/** Returns the currency that some banks append to the account in field 25. */
function findAccountCurrency(account: string): string | undefined {
  const code = /[\d/ ]([A-Z]{3})$/.exec(account)?.[1];
  return code !== undefined && findCurrencyExponent(code) !== undefined ? code : undefined;
}

/** The entry date has no year, so it takes the one that puts it nearest to the value date. */
function getBookingDay(valueDate: string, entryDate: string | undefined): number | undefined {
  const valueDay = parseCompactDate(valueDate);
  if (valueDay === undefined || !entryDate || entryDate === "0000" || valueDate.endsWith(entryDate)) return valueDay;
  const month = Number(entryDate.slice(0, 2));
  const monthDifference = month - Number(valueDate.slice(2, 4));
  const year = new Date(valueDay * DAY_MS).getUTCFullYear() + (monthDifference > 6 ? -1 : monthDifference < -6 ? 1 : 0);
  return toBankingDay(year, month, Number(entryDate.slice(2)));
}

/** Reads SWIFT MT940 statements and MT942 interim reports, with or without their message blocks. */
export async function readMt940(chunks: AsyncIterable<string>, context: ReadContext): Promise<void> {
  const reader = new Mt940Reader(context);
  const lastLine = await forEachLine(chunks, context.file, (text, line) => {
    // The German BTX variant separates fields with "@@".
    if (text.includes("@@:")) for (const part of text.split("@@")) reader.addLine(part, line);
    else reader.addLine(text, line);
  });
  reader.endMessage(lastLine, false);
}
