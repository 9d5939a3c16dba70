import { quoteValue } from "../shared/text.ts";
import { findCurrencyExponent, fromScaled, getMagnitude, type Decimal } from "./decimal.ts";
import { collectRefs, createStatementError } from "./entry.ts";
import type { ReadContext, Side, Statement, StatementEntry } from "./entry.ts";
import { createFieldLengthError, forEachLine, MAX_FIELD_LENGTH } from "./lines.ts";
import { mergeNarrative, parseNarrative } from "./narrative.ts";
import { formatEpochDay, getDayRange, parseCompactDate } from "./time.ts";

const RECORD_START = /^\s*(\d\d),|^(88):/;
/** A "/" ends a record, and some banks put the next record on the same line. Text may contain "/" too. */
const RECORD_BOUNDARY =
  /(?<=\/)\s*(?=16,\d{3},|(?:49|98|99),[+-]?\d+,\d|03,[^,/]+,(?:[A-Z]{3})?,|02,[^,/]*,[^,/]*,[1-4],\d{6},)|(?<=\/)\s+(?=88,)/;
const RETURN_TYPE_CODES = new Set([
  168, 252, 255, 257, 258, 261, 266, 395, 423, 468, 552, 555, 557, 558, 561, 566, 694,
]);
const FEE_TYPE_CODES = new Set([524, 564, 567, 661, 698]);
const NON_MONETARY_TYPE_CODE = 890;

/**
 * Returns the side of a detail type code, if it is certain. Banks define the codes from 900 on. The specification reserves
 * 920 to 959 for credits, but National Australia Bank uses 950 to 956 for debits.
 */
function getSide(typeCode: number): Side | undefined {
  const isBetween = (low: number, high: number): boolean => typeCode >= low && typeCode <= high;
  if (isBetween(100, 399) || isBetween(720, 728) || isBetween(920, 949)) return "credit";
  return isBetween(400, 699) || typeCode === 760 || isBetween(960, 999) ? "debit" : undefined;
}

/** A record with its continuations, read one field at a time. */
class LogicalRecord {
  readonly code: string;
  readonly line: number;
  readonly #segments: string[] = [];
  #length = 0;
  #segmentIndex = 0;
  #offset = 0;

  constructor(code: string, line: number) {
    this.code = code;
    this.line = line;
  }

  /** Adds a physical record, and returns the total length. */
  addSegment(text: string): number {
    this.#segments.push(text.trimEnd().replace(/\/$/, ""));
    return (this.#length += text.length + 1);
  }

  get hasMoreFields(): boolean {
    return this.#segmentIndex < this.#segments.length;
  }

  /** Returns "" for a field that is defaulted or omitted. */
  readField(): string {
    const segment = this.#segments[this.#segmentIndex] ?? "";
    const commaIndex = segment.indexOf(",", this.#offset);
    const field = segment.slice(this.#offset, commaIndex < 0 ? undefined : commaIndex);
    if (commaIndex < 0) this.#segmentIndex++;
    this.#offset = commaIndex + 1;
    return field.trim();
  }

  readFields(count: number): string[] {
    return Array.from({ length: count }, () => this.readField());
  }

  /** Returns the lines of the text field, which takes the rest of the record. */
  readText(): string[] {
    return this.#segments
      .slice(this.#segmentIndex)
      .map((segment, index) => (index === 0 ? segment.slice(this.#offset) : segment));
  }
}

interface Group {
  day: number;
  currency: string;
  isInterim: boolean;
  /** The group's status is "deletion" or "test only". */
  isVoid: boolean;
}

class Bai2Reader {
  readonly #context: ReadContext;
  #record: LogicalRecord | undefined;
  #fileId: string | undefined;
  #group: Group | undefined;
  #account: { statement: Statement; currency: string; exponent: number } | undefined;
  /** The sums that the trailers are compared with. A group's and a file's are the sums of the trailers inside it. */
  readonly #sums = { account: 0n, group: 0n, file: 0n };

  constructor(context: ReadContext) {
    this.#context = context;
  }

  #createError(line: number, problem: string): Error {
    return createStatementError(this.#context.file, line, problem);
  }

  addPhysicalRecord(text: string, line: number): void {
    // eslint-disable-next-line no-control-regex -- SUB marks the end of a DOS file.
    if (/^[\s\x1a]*$/.test(text)) return;
    const start = RECORD_START.exec(text);
    const code = start?.[1] ?? start?.[2];
    if (code !== undefined && code !== "88") {
      this.#endRecord();
      this.#record = new LogicalRecord(code, line);
    } else if (!this.#record || (code === undefined && this.#record.code !== "16")) {
      throw this.#createError(line, `${quoteValue(text)} does not start a BAI2 record.`);
    }
    if (this.#record.addSegment(text.slice(start?.[0].length)) > MAX_FIELD_LENGTH)
      throw createFieldLengthError(this.#context.file, line);
  }

  endFile(lastLine: number): void {
    if (this.#record?.code !== "99")
      throw this.#createError(lastLine, "the file ends with no file trailer (record 99). It may be truncated.");
    this.#endRecord();
  }

  #endRecord(): void {
    const record = this.#record;
    if (!record) return;
    const expectedCodes = this.#account
      ? ["16", "49"]
      : this.#group
        ? ["03", "98"]
        : this.#fileId === undefined
          ? ["01"]
          : ["02", "99"];
    if (!expectedCodes.includes(record.code)) {
      throw this.#createError(
        record.line,
        `expected record ${expectedCodes.join(" or ")}, but found record ${record.code}.`,
      );
    }
    switch (record.code) {
      case "01":
        this.#fileId = record.readFields(5).join(" ");
        break;
      case "02":
        return this.#startGroup(record);
      case "03":
        return this.#startAccount(record);
      case "16":
        return this.#addDetail(record);
      case "49":
        this.#sums.group += this.#checkControlTotal(record, "account");
        this.#context.sink.endStatement(this.#account!.statement);
        this.#account = undefined;
        break;
      case "98":
        this.#sums.file += this.#checkControlTotal(record, "group");
        this.#group = undefined;
        break;
      default:
        this.#checkControlTotal(record, "file");
        this.#fileId = undefined;
    }
  }

  #parseInteger(record: LogicalRecord, text: string): bigint {
    if (!/^[+-]?0{0,20}\d{1,18}$/.test(text))
      throw this.#createError(record.line, `the amount ${quoteValue(text)} is not a whole number of minor units.`);
    return BigInt(text);
  }

  #checkControlTotal(record: LogicalRecord, level: "account" | "group" | "file"): bigint {
    const [text, actual] = [record.readField(), this.#sums[level]];
    const stated = text === "" ? actual : this.#parseInteger(record, text);
    if (stated !== actual) {
      this.#context.sink.addMismatch(
        record.line,
        `The ${level} control total is ${stated}, but its amounts add up to ${actual}.`,
      );
    }
    this.#sums[level] = 0n;
    return stated;
  }

  #startGroup(record: LogicalRecord): void {
    const [, , status, date = "", , currency, dateModifier = ""] = record.readFields(7);
    const day = parseCompactDate(date);
    if (day === undefined)
      throw this.#createError(record.line, `the as-of date ${quoteValue(date)} is not a date such as 260331.`);
    this.#group = {
      day,
      currency: currency || "USD",
      isInterim: /^[134]$/.test(dateModifier),
      isVoid: status === "2" || status === "4",
    };
  }

  /** Reads an amount and adds it to the account's control sum. */
  #readAmount(record: LogicalRecord): Decimal | undefined {
    const text = record.readField();
    if (text === "") return undefined;
    const minor = this.#parseInteger(record, text);
    this.#sums.account += minor;
    return fromScaled(minor, this.#account!.exponent);
  }

  #skipFundsType(record: LogicalRecord): void {
    const fundsType = record.readField().toUpperCase();
    if (fundsType === "S") record.readFields(3);
    else if (fundsType === "V") record.readFields(2);
    else if (fundsType === "D") {
      const distributionCount = Number(record.readField());
      for (let index = 0; index < distributionCount && record.hasMoreFields; index++) record.readFields(2);
    } else if (!/^[012Z]?$/.test(fundsType)) {
      throw this.#createError(record.line, `the funds type ${quoteValue(fundsType)} is not 0, 1, 2, S, V, D or Z.`);
    }
  }

  #startAccount(record: LogicalRecord): void {
    const { day, isInterim, currency: groupCurrency } = this.#group!;
    const account = record.readField();
    const currency = record.readField() || groupCurrency;
    const exponent = findCurrencyExponent(currency);
    if (exponent === undefined)
      throw this.#createError(record.line, `${quoteValue(currency)} is not an ISO 4217 currency such as USD.`);
    const statement: Statement = {
      format: "bai2",
      line: record.line,
      id: this.#fileId,
      account,
      isInterim,
      fromDay: day,
      toDay: day,
    };
    this.#account = { statement, currency, exponent };
    while (record.hasMoreFields) {
      const typeCode = record.readField();
      // A continuation may follow a trailing comma.
      if (typeCode === "") continue;
      if (!/^\d{3}$/.test(typeCode))
        throw this.#createError(record.line, `the type code ${quoteValue(typeCode)} is not three digits.`);
      const amount = this.#readAmount(record);
      record.readField();
      this.#skipFundsType(record);
      if (amount === undefined) continue;
      if (typeCode === "010") statement.opening = { amount, currency, day };
      if (typeCode === "015") statement.closing = { amount, currency, day };
      if (typeCode === "100" || typeCode === "400")
        (statement.controlTotals ??= {})[typeCode === "100" ? "credit" : "debit"] = amount;
    }
  }

  #addDetail(record: LogicalRecord): void {
    const { day, isVoid } = this.#group!;
    const { currency } = this.#account!;
    const typeText = record.readField();
    if (!/^\d{3}$/.test(typeText))
      throw this.#createError(record.line, `the type code ${quoteValue(typeText)} is not three digits.`);
    const typeCode = Number(typeText);
    const amount = this.#readAmount(record);
    if (typeCode === NON_MONETARY_TYPE_CODE && (amount ?? "0") === "0")
      return this.#context.sink.skipRow(record.line, "no amount");
    if (amount === undefined)
      return this.#context.sink.addMismatch(
        record.line,
        `The transaction with the type code ${typeText} has no amount.`,
      );
    this.#skipFundsType(record);
    const [bankRef] = collectRefs([record.readField()]);
    const codedSide = getSide(typeCode);
    const isNegative = amount.startsWith("-");
    const entry: StatementEntry = {
      line: record.line,
      // The specification has no negative details. A negative debit could be a reversal or a redundant sign.
      side: !isNegative ? codedSide : codedSide === "credit" ? "debit" : undefined,
      amount: getMagnitude(amount),
      currency,
      date: formatEpochDay(day),
      time: getDayRange(day, this.#context.zone),
      refs: collectRefs([record.readField(), bankRef]),
      bankRef,
      text: "",
      status: isVoid ? "unrecognized" : undefined,
      isReversal: RETURN_TYPE_CODES.has(typeCode) || undefined,
      isFee: FEE_TYPE_CODES.has(typeCode) || undefined,
    };
    mergeNarrative(entry, parseNarrative(record.readText(), entry.side), currency);
    this.#context.sink.addEntry(entry);
  }
}

/** Reads a BAI2 cash management file. Each account of each group is one statement. */
export async function readBai2(chunks: AsyncIterable<string>, context: ReadContext): Promise<void> {
  const reader = new Bai2Reader(context);
  const lastLine = await forEachLine(chunks, context.file, (text, line) => {
    const slashIndex = text.indexOf("/");
    if (slashIndex < 0 || slashIndex === text.length - 1) reader.addPhysicalRecord(text, line);
    else for (const part of text.split(RECORD_BOUNDARY)) reader.addPhysicalRecord(part, line);
  });
  reader.endFile(lastLine);
}
