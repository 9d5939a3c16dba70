import { decodeXML } from "entities";
import { DAY_MS } from "../shared/duration.ts";
import { quoteValue } from "../shared/text.ts";
import { findCurrencyExponent, getMagnitude, parseDecimal } from "./decimal.ts";
import { collectRefs, createStatementError, joinText } from "./entry.ts";
import type { ReadContext, Statement, StatementEntry } from "./entry.ts";
import { createFieldLengthError, MAX_FIELD_LENGTH } from "./lines.ts";
import { formatEpochDay, getDayRange, parseCompactDate, toClockMs, type BookingTime } from "./time.ts";

/**
 * A tag, a CDATA section, a comment or a declaration. OFX 1 is SGML, in which an element with a value needs no end tag,
 * and many OFX 2 files omit them too. An XML parser would reject both.
 */
const MARKUP =
  /<(?:(\/?)([A-Za-z][\w.]{0,63})(?:\s[^<>]{0,256})?\/?>|!\[CDATA\[([^]*?)(\]\]>|$)|!--[^]*?(-->|$)|\?[^<>]*>|(![A-Za-z]))/g;
const STATEMENT_TAGS = new Set(["STMTRS", "CCSTMTRS", "INVSTMTRS", "LOANSTMTRS"]);
const TRANSACTION_TAGS = new Set(["STMTTRN", "STMTTRNP", "LOANSTMTTRN"]);
/** The aggregates whose elements are stored under the aggregate's name. */
const NESTED_TAGS = new Set(["CURRENCY", "ORIGCURRENCY", "BANKACCTTO", "CCACCTTO", "STATUS"]);
/** Transaction types that usually take money out of a bank account. */
const OUTGOING_TYPES = new Set(["CHECK", "PAYMENT", "REPEATPMT", "CASH", "ATM", "POS", "FEE", "SRVCHG"]);
/** Transaction types that bring money in. On a card account, so does PAYMENT, which pays off the card. */
const INCOMING_TYPES = new Set(["CREDIT", "DEP", "DIRECTDEP", "DIV"]);
/** Brazilian banks list balances as transactions with no id. */
const BALANCE_NAME = /^s ?a ?l ?d ?o(?: anterior| do dia| final| total)?$/i;
const MAX_DEFERRED_ENTRIES = 10_000;
const MAX_ELEMENTS_PER_TRANSACTION = 1000;
const DATE_TIME = /^(\d{8})(?:(\d\d)(\d\d)(\d\d)?(?:[.:]\d+)?)?\s*(?:\[([+-]?\d\d?(?:\.\d+)?)?[^\]]*\])?/;

function parseTime(text: string, zone: string): BookingTime | undefined {
  const [, date = "", hours = "0", minutes = "0", seconds = "0", offsetHours = "0"] =
    DATE_TIME.exec(text.replace(/^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d))?/, "$1$2$3$4$5")) ?? [];
  const day = parseCompactDate(date);
  const clockMs = toClockMs(Number(hours), Number(minutes), Number(seconds));
  if (day === undefined || clockMs === undefined) return undefined;
  // Many banks write a constant time such as noon, so the range covers both the whole day and the stated time.
  const range = getDayRange(day, zone);
  const statedMs = day * DAY_MS + clockMs - Number(offsetHours) * 3_600_000;
  return statedMs < range.toMs ? range : { ...range, toMs: statedMs + 60_000 };
}

class OfxReader {
  readonly #context: ReadContext;
  #line = 1;
  #element: string | undefined;
  #value = "";
  #nestedTag: string | undefined;
  #statement: Statement | undefined;
  #statementCount = 0;
  /** The values of the statement, or of the file outside any statement. */
  #header = new Map<string, string>();
  #transaction: { line: number; isPending: boolean; values: Map<string, string> } | undefined;
  #isComplete = false;
  #isBankAccount = false;
  #hasSignedDebits = false;
  /** Positive entries of an outgoing type. They are credits only if the file turns out to sign its debits. */
  #deferredEntries: StatementEntry[] = [];

  constructor(context: ReadContext) {
    this.#context = context;
  }

  #createError(problem: string, line = this.#line): Error {
    return createStatementError(this.#context.file, line, problem);
  }

  #countLines(text: string): void {
    for (let index = text.indexOf("\n"); index >= 0; index = text.indexOf("\n", index + 1)) this.#line++;
  }

  /** Processes `text` up to its last complete markup, and returns the rest. */
  write(text: string): string {
    let offset = 0;
    for (const match of text.matchAll(MARKUP)) {
      const [markup, slash, name, cdata, cdataEnd, commentEnd, declaration] = match;
      if (cdataEnd === "" || commentEnd === "") break;
      if (match.index > offset) {
        const content = text.slice(offset, match.index);
        this.#countLines(content);
        if (this.#element) this.#value += content.includes("&") ? decodeXML(content) : content;
      }
      offset = match.index + markup.length;
      if (declaration)
        throw this.#createError("the file has a DOCTYPE or an entity declaration, which a statement never needs.");
      if (name === undefined) {
        this.#countLines(markup);
        this.#value += cdata ?? "";
        if (this.#value.length > MAX_FIELD_LENGTH) throw createFieldLengthError(this.#context.file, this.#line);
        continue;
      }
      this.#endElement();
      if (slash) this.#closeTag(name.toUpperCase());
      else this.#openTag(name.toUpperCase());
    }
    if (text.length - offset > MAX_FIELD_LENGTH) throw createFieldLengthError(this.#context.file, this.#line);
    return text.slice(offset);
  }

  endFile(): void {
    if (!this.#isComplete) throw this.#createError("the file ends before </OFX>. It may be truncated.");
    if (this.#statementCount === 0) throw this.#createError("the OFX file contains no bank or credit card statement.");
  }

  #endElement(): void {
    const [element, value] = [this.#element, this.#value.trim()];
    this.#element = undefined;
    this.#value = "";
    if (element === undefined || value === "") return;
    const values = this.#transaction?.values ?? this.#header;
    const key = this.#nestedTag ? `${this.#nestedTag}/${element}` : element;
    if (!this.#transaction && (key === "TRNAMT" || key === "TOTAL")) {
      throw this.#createError(`<${key}> is outside a <STMTTRN>. Only bank and credit card transactions are supported.`);
    }
    if (key === "TRNAMT" && values.has(key)) throw this.#createError("the transaction has a second <TRNAMT>.");
    if (values.size >= MAX_ELEMENTS_PER_TRANSACTION)
      throw this.#createError(`an aggregate has over ${MAX_ELEMENTS_PER_TRANSACTION} different elements.`);
    if (this.#nestedTag === "STATUS" || !values.has(key)) values.set(key, value);
  }

  #openTag(name: string): void {
    this.#isComplete = false;
    if (TRANSACTION_TAGS.has(name)) {
      if (!this.#statement) throw this.#createError(`<${name}> is outside a statement.`);
      this.#endTransaction();
      this.#transaction = { line: this.#line, isPending: name === "STMTTRNP", values: new Map() };
    } else if (STATEMENT_TAGS.has(name)) {
      this.#checkStatementEnded();
      this.#statement = { format: "ofx", line: this.#line };
      this.#isBankAccount = name !== "CCSTMTRS";
      // A bank may sign its card statements differently from its account statements.
      this.#hasSignedDebits &&= this.#isBankAccount;
      this.#header = new Map();
      this.#nestedTag = undefined;
    } else if (NESTED_TAGS.has(name)) {
      this.#nestedTag = name;
    } else {
      this.#element = name;
    }
  }

  #closeTag(name: string): void {
    if (name === this.#nestedTag) {
      this.#nestedTag = undefined;
      if (name === "STATUS" && this.#header.get("STATUS/SEVERITY") === "ERROR") {
        throw this.#createError(
          `the bank sent the error ${quoteValue(this.#header.get("STATUS/CODE") ?? "")} in place of a statement.`,
        );
      }
    } else if (TRANSACTION_TAGS.has(name) || name === "BANKTRANLIST") {
      this.#endTransaction();
    } else if (STATEMENT_TAGS.has(name)) {
      this.#endStatement();
    } else if (name === "OFX") {
      this.#checkStatementEnded();
      this.#isComplete = true;
    }
  }

  #checkStatementEnded(): void {
    if (this.#statement)
      throw this.#createError(`the statement that starts at line ${this.#statement.line} has no end tag.`);
  }

  #endStatement(): void {
    this.#endTransaction();
    if (!this.#statement) throw this.#createError("a statement's end tag has no start tag.");
    this.#flushDeferredEntries();
    const parseDay = (key: string): number | undefined => parseCompactDate(this.#header.get(key)?.slice(0, 8) ?? "");
    this.#context.sink.endStatement({
      ...this.#statement,
      account: this.#header.get("ACCTID"),
      fromDay: parseDay("DTSTART"),
      toDay: parseDay("DTEND"),
    });
    this.#statement = undefined;
    this.#statementCount++;
  }

  #flushDeferredEntries(): void {
    for (const entry of this.#deferredEntries.splice(0))
      this.#context.sink.addEntry(this.#hasSignedDebits ? entry : { ...entry, side: undefined });
  }

  #endTransaction(): void {
    if (!this.#transaction) return;
    const { line, isPending, values } = this.#transaction;
    this.#transaction = this.#nestedTag = undefined;
    const amountText = values.get("TRNAMT") ?? "";
    // Some banks add thousands separators, which are unambiguous only beside a decimal mark.
    const amount = parseDecimal(amountText.replace(/\s|,(?=\d{3}(?:,\d{3})*\.)|\.(?=\d{3}(?:\.\d{3})*,)/g, ""));
    if (amount === undefined)
      throw this.#createError(`<TRNAMT> is ${quoteValue(amountText)}, not an amount such as -1250.00.`, line);
    const isBalance = !values.has("FITID") && BALANCE_NAME.test(values.get("NAME") ?? values.get("MEMO") ?? "");
    if (isBalance && !amount.startsWith("-") && values.get("TRNTYPE") !== "DEBIT")
      return this.#context.sink.skipRow(line, "a total or a balance");
    const dateText = values.get("DTPOSTED") ?? values.get("DTTRAN") ?? values.get("DTUSER") ?? "";
    const time = parseTime(dateText, this.#context.zone);
    if (!time) throw this.#createError(`<DTPOSTED> is ${quoteValue(dateText)}, not a date such as 20260331.`, line);
    const currency = (
      values.get("CURRENCY/CURSYM") ??
      this.#header.get("CURDEF") ??
      this.#context.currency ??
      ""
    ).toUpperCase();
    if (!/^[A-Z]{3}$/.test(currency))
      throw this.#createError(
        `the currency (<CURDEF>) is ${quoteValue(currency)}, not a code such as USD. If it is missing, pass --currency.`,
        line,
      );
    if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(amountText) && (findCurrencyExponent(currency) ?? 2) < 3)
      throw this.#createError(
        `<TRNAMT> is ${quoteValue(amountText)}, in which the comma could separate thousands or decimals.`,
        line,
      );
    const type = values.get("TRNTYPE")?.toUpperCase();
    const originalCurrency = values.get("ORIGCURRENCY/CURSYM");
    const [bankRef] = collectRefs([values.get("FITID")]);
    const isCorrection = values.has("CORRECTFITID");
    const entry: StatementEntry = {
      line,
      // The sign determines the side, but some banks omit it from debits.
      side: amount.startsWith("-") ? "debit" : type === "DEBIT" || type === "DIRECTDEBIT" ? undefined : "credit",
      amount: getMagnitude(amount),
      currency,
      date: formatEpochDay(time.day),
      time,
      refs: collectRefs([values.get("REFNUM"), bankRef, values.get("SRVRTID"), values.get("CHECKNUM")]),
      bankRef,
      // NAME is as often a description as a payee's name, so a different name in it is no evidence of another payee.
      text: joinText([values.get("NAME"), values.get("EXTDNAME"), values.get("MEMO")]),
      payeeAccount: values.get("BANKACCTTO/ACCTID") ?? values.get("CCACCTTO/ACCTID"),
      exchange: originalCurrency
        ? { currency: originalCurrency, rate: Number(values.get("ORIGCURRENCY/CURRATE")?.replace(",", ".")) }
        : undefined,
      status: isPending || type === "HOLD" ? "pending" : isCorrection ? "unrecognized" : undefined,
      isFee: type === "FEE" || type === "SRVCHG" || undefined,
    };
    const isIncomingType = INCOMING_TYPES.has(type ?? "") || (!this.#isBankAccount && type === "PAYMENT");
    // Some card issuers invert the signs, so a negative repayment does not show that debits are negative.
    this.#hasSignedDebits ||= entry.side === "debit" && !isIncomingType;
    const isOutgoingType = this.#isBankAccount ? OUTGOING_TYPES.has(type ?? "") : !isIncomingType;
    if (this.#hasSignedDebits || !isOutgoingType) this.#context.sink.addEntry(entry);
    else if (this.#deferredEntries.push(entry) >= MAX_DEFERRED_ENTRIES) this.#flushDeferredEntries();
  }
}

/** Reads the bank and credit card statements of an OFX 1 or OFX 2 file. */
export async function readOfx(chunks: AsyncIterable<string>, context: ReadContext): Promise<void> {
  const reader = new OfxReader(context);
  let remainder = "";
  for await (const chunk of chunks) remainder = reader.write(remainder + chunk);
  reader.endFile();
}
