import { getDecimalPlaces } from "../../gate/payments/money.ts";
import { WardenError } from "../../shared/errors.ts";
import { normalizeKeyword } from "../../tabular/table.ts";
import { HEADINGS, type Column } from "./headings.ts";

/** A column that a header contains. */
export interface LocatedColumn {
  column: Column;
  index: number;
  /** The position of its heading among the column's headings. Lower is preferred. */
  rank: number;
  /** The currency in a heading such as "Amount (EUR)". */
  currency?: string | undefined;
}

export const AMOUNT_COLUMNS: Column[] = ["debit", "credit", "amount", "amount_minor"];
const IDENTIFYING_COLUMNS: Column[] = [
  "ledger_ref",
  "transaction",
  "reference",
  "decision",
  "payee",
  "payee_account",
  "iban",
  "description",
  "memo",
  "date",
];

const KNOWN_HEADINGS = new Map(
  Object.entries(HEADINGS).flatMap(([column, headings]) =>
    headings
      .split(",")
      .map((heading, rank) => [normalizeKeyword(heading), { column: column as Column, rank }] as const),
  ),
);

function recognizeHeading(heading: string): Omit<LocatedColumn, "index"> | undefined {
  const key = normalizeKeyword(heading);
  const symbol = /[€£]/.exec(heading)?.[0];
  const known = KNOWN_HEADINGS.get(key);
  if (known) return { ...known, currency: symbol && (symbol === "€" ? "EUR" : "GBP") };
  // Canadian banks head one amount column for each currency, as in "CAD$".
  const dollarCurrency = /^([A-Z]{2}D) ?\$$/.exec(heading)?.[1];
  if (dollarCurrency) return { column: "amount", rank: 0, currency: dollarCurrency };
  // A text column may be split into numbered parts, such as "VWZ1" to "VWZ14".
  const numbered = KNOWN_HEADINGS.get(key.replace(/\d{1,2}$/, ""));
  if (numbered && ["description", "memo", "reference"].includes(numbered.column)) return numbered;
  const [, stem = "", code = ""] = /^(.+?)(euros?|[a-z]{3})$/.exec(key.replace(/euros?$/, "eur")) ?? [];
  const currency = code.toUpperCase();
  const base = KNOWN_HEADINGS.get(stem) ?? KNOWN_HEADINGS.get(stem.replace(/(?:in|en|em)$/, ""));
  const isMoney = base && (AMOUNT_COLUMNS.includes(base.column) || base.column === "balance");
  return isMoney && getDecimalPlaces(currency) !== undefined ? { ...base, currency } : undefined;
}

export function checkColumnNames(namedHeadings: Record<string, string>): void {
  const unknownColumn = Object.keys(namedHeadings).find((column) => !Object.hasOwn(HEADINGS, column));
  if (unknownColumn === undefined) return;
  throw new WardenError(
    "invalid_column",
    `There is no column "${unknownColumn}". Name one of: ${Object.keys(HEADINGS).join(", ")}.`,
  );
}

/**
 * Returns the columns that `headings` has, in order of preference, or undefined if it is not a statement's header.
 * `namedHeadings` maps a column to the heading that the user gave for it.
 */
export function locateColumns(headings: string[], namedHeadings: Record<string, string>): LocatedColumn[] | undefined {
  const namedColumns = new Map(
    Object.entries(namedHeadings).map(([column, heading]) => [normalizeKeyword(heading), column as Column]),
  );
  const located = headings.flatMap((heading, index): LocatedColumn[] => {
    const [recognized, namedColumn] = [recognizeHeading(heading), namedColumns.get(normalizeKeyword(heading))];
    if (namedColumn) return [{ column: namedColumn, index, rank: -1, currency: recognized?.currency }];
    return recognized && !Object.hasOwn(namedHeadings, recognized.column) ? [{ ...recognized, index }] : [];
  });
  const hasColumn = (column: string): boolean => located.some((candidate) => candidate.column === column);
  const isHeader =
    AMOUNT_COLUMNS.some(hasColumn) &&
    IDENTIFYING_COLUMNS.some(hasColumn) &&
    Object.keys(namedHeadings).every(hasColumn);
  if (!isHeader) return undefined;
  // Beside a column for the counterparty's name, a plain "Name" is the account holder's.
  const isPlainName = ({ column, index, rank }: LocatedColumn): boolean =>
    column === "payee" && rank >= 0 && /^(?:name|naam)$/.test(normalizeKeyword(headings[index]!));
  const hasCounterpartyName = located.some(
    ({ index }) => /tegenpartij|counter ?party/i.test(headings[index]!) && /na(?:me|am)/i.test(headings[index]!),
  );
  return located.filter((column) => !hasCounterpartyName || !isPlainName(column)).sort((a, b) => a.rank - b.rank);
}
