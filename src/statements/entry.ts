import { WardenError } from "../shared/errors.ts";
import type { Decimal } from "./decimal.ts";
import type { BookingTime } from "./time.ts";

export type Side = "debit" | "credit";
export type StatementFormat = "camt" | "mt940" | "bai2" | "ofx" | "table";

export interface Money {
  amount: Decimal;
  currency: string;
}

/** The fields that an entry shares with each transaction of a batch entry. */
export interface Transaction {
  /** The line of the file, or the row of the sheet, at which it starts. */
  line: number;
  /** Undefined if the file does not determine it. Such a transaction counts as a payment. */
  side: Side | undefined;
  /** Never negative, and in the entry's currency. */
  amount: Decimal;
  /** Values that may be a ledger reference or a decision id, most specific first. */
  refs: string[];
  /** Free text, which may mention a reference, an invoice or a payee. */
  text: string;
  /** The counterparty's name or account. */
  payee?: string | undefined;
  payeeAccount?: string | undefined;
  /** `payeeAccount` comes from a column that may hold the statement's own account instead. */
  isPayeeAccountAmbiguous?: true | undefined;
  /** What the payer ordered, before conversion and charges. */
  instructed?: Money | undefined;
  /** The original currency and its rate, where the format gives them in place of the instructed amount. */
  exchange?: { currency: string; rate: number } | undefined;
  /** Bank charges that are included in `amount`. */
  charges?: Decimal | undefined;
  /** The bank's transaction code marks it as a reversal or a return. */
  isReversal?: true | undefined;
  returnCode?: string | undefined;
  /** The bank's transaction code marks it as a fee. */
  isFee?: true | undefined;
}

/** One booking on an account, in any format. */
export interface StatementEntry extends Transaction {
  sheet?: string | undefined;
  currency: string;
  /** As the file writes it, or in ISO 8601. Empty if the file has no dates. */
  date: string;
  time: BookingTime | undefined;
  /** Absent for a booked entry. An unrecognized status counts as booked, but is no proof of a payment. */
  status?: "pending" | "unrecognized" | undefined;
  /** The bank's identifier of the booking. */
  bankRef?: string | undefined;
  /** The statement's own account, in a table that gives it for each row. */
  account?: string | undefined;
  /** The running balance, as a table writes it. */
  balance?: string | undefined;
  /** It is a credit only by the convention of bank accounts, which nothing in its table confirms. */
  isSideAssumed?: true | undefined;
  /** The number of payments in a batch entry, if the bank states it. */
  batchSize?: number | undefined;
  /** The parts of a batch entry. Their signed amounts add up to the entry's. */
  transactions?: Transaction[] | undefined;
}

export interface Balance extends Money {
  /** Days since 1970-01-01. */
  day: number | undefined;
}

/** The part of a file that covers one account and one period. */
export interface Statement {
  format: StatementFormat;
  line: number;
  id?: string | undefined;
  account?: string | undefined;
  /** An intraday report or a notification, whose entries a later statement repeats. */
  isInterim?: boolean | undefined;
  sequence?: number | undefined;
  page?: number | undefined;
  opening?: Balance | undefined;
  closing?: Balance | undefined;
  /** The first and last day that it covers, in days since 1970-01-01. */
  fromDay?: number | undefined;
  toDay?: number | undefined;
  /** The sums of its entries that the bank states. */
  controlTotals?: Partial<Record<Side, Decimal | undefined>> | undefined;
  /** How a table marks money going out. Absent for formats that define it. */
  sideSource?: "sign" | "label" | undefined;
}

/** Receives the content of one file. A statement's entries come before its `endStatement`. */
export interface StatementSink {
  addEntry(entry: StatementEntry): void;
  endStatement(statement: Statement): void;
  /** Reports a row that cannot be a payment. */
  skipRow(line: number, reason: string): void;
  /** Reports that the file disagrees with its own totals. `problem` is a sentence. */
  addMismatch(line: number, problem: string): void;
  addNote(note: string): void;
}

export interface ReadContext {
  /** The file's name, for messages. */
  file: string;
  /** The IANA time zone of dates and times that have no offset. */
  zone: string;
  /** The currency that the user gave for entries that name none. */
  currency?: string | undefined;
  sink: StatementSink;
}

export function createStatementError(file: string, line: number, problem: string): WardenError {
  return new WardenError("invalid_statement", `${file}: line ${line}: ${problem}`);
}

const PLACEHOLDER_REF = /^(?:NONREF|NOREF|NOT ?PROVIDED|NICHT ANGEGEBEN|N\/?A|[EKM]REF\+?|PREF|MARF|[-0 ]*)$/i;

/** Returns the distinct values of `candidates`, without the placeholders that banks write for a missing reference. */
export function collectRefs(candidates: (string | undefined)[]): string[] {
  const refs: string[] = [];
  for (const candidate of candidates) {
    const ref = candidate?.trim();
    if (ref && !refs.includes(ref) && !PLACEHOLDER_REF.test(ref)) refs.push(ref);
  }
  return refs;
}

/** Returns undefined for a placeholder such as "NOTPROVIDED", which banks also write for a missing name or account. */
export function omitPlaceholder(text: string | undefined): string | undefined {
  return text === undefined || PLACEHOLDER_REF.test(text) ? undefined : text;
}

export function joinText(parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join("\n");
}
