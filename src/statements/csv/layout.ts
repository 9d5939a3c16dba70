import { isIban, toIdentifierKey } from "../../gate/payments/account.ts";
import { getDecimalPlaces } from "../../gate/payments/money.ts";
import { parseStatus } from "../status.ts";
import { AMOUNT_COLUMNS, type LocatedColumn } from "./columns.ts";
import { parseTimeRange } from "./dates.ts";
import type { Column } from "./headings.ts";

const DIRECTION_CODE_PAIRS = new Set([
  "C D",
  "CR DR",
  "CR DB",
  "CRDT DBIT",
  "D K",
  "D H",
  "H S",
  "AF BIJ",
  "HABEN SOLL",
  "+ -",
]);
const EMPTY_CELL = /^(?:[-–—]|n\/a|null)$/i;

/** Removes the leading apostrophe or the formula that makes a spreadsheet keep a number as text. */
export function cleanCell(cell = ""): string {
  const text = cell.trim();
  if (text.length <= 4 && EMPTY_CELL.test(text)) return "";
  return text.startsWith("'") || text.startsWith("=") ? text.replace(/^'|^="(.*)"$/, "$1") : text;
}

/** Excludes plain numbers, which would parse as timestamps or serial dates. */
export function isDateText(value: string): boolean {
  return (
    !/^\d+(?:[.,]\d+)?$/.test(value) &&
    (["dmy", "mdy"] as const).some((order) => typeof parseTimeRange(value, "UTC", order) === "object")
  );
}

/** How the values of a column with an unknown heading identify it. */
const CONTENT_TESTS: [Column, (values: string[]) => boolean][] = [
  // Only a pair of codes is conclusive. The words "credit" and "debit" may be a card's type, and one letter a category.
  [
    "direction",
    (values) => DIRECTION_CODE_PAIRS.has([...new Set(values.map((value) => value.toUpperCase()))].sort().join(" ")),
  ],
  ["currency", (values) => values.every((value) => /^[A-Z]{3}$/.test(value) && getDecimalPlaces(value) !== undefined)],
  ["status", (values) => values.every((value) => parseStatus(value) !== "unrecognized")],
  ["date", (values) => values.every(isDateText)],
  ["iban", (values) => values.every((value) => isIban(toIdentifierKey(value)))],
];

/** The meaning of each cell index of one table, from its headings and from a sample of its rows. */
export class TableLayout {
  readonly amountColumns: LocatedColumn[];
  /** The currency that the title block or the balance's heading gives. */
  readonly currency: string | undefined;
  readonly unreadHeadings: string[] = [];
  readonly #indexes: Map<Column, number[]>;

  constructor(headings: readonly string[], located: LocatedColumn[], titleText: string, sample: string[][]) {
    const columns = [...located];
    for (const [index, heading] of headings.entries()) {
      const values = sample.map((record) => record[index]?.trim() ?? "").filter(Boolean);
      if (values.length === 0 || located.some((candidate) => candidate.index === index)) continue;
      const isMissing = (column: Column): boolean =>
        column === "iban" || !columns.some((candidate) => candidate.column === column);
      // A column that is mostly empty, such as the currency of foreign payments, does not describe every row.
      const isDense = values.length * 2 > sample.length;
      const [column] =
        CONTENT_TESTS.find(([name, test]) => isMissing(name) && (isDense || name === "iban") && test(values)) ?? [];
      if (column) columns.push({ column, index, rank: 0 });
      else if (heading) this.unreadHeadings.push(heading);
    }
    this.amountColumns = AMOUNT_COLUMNS.flatMap((column) => columns.filter((candidate) => candidate.column === column));
    this.#indexes = new Map(
      Map.groupBy(columns, ({ column }) => column)
        .entries()
        .map(([column, group]) => [column, group.map(({ index }) => index)]),
    );
    // Of two currency columns, as for the balance and the amount, the amount's is the nearer one.
    const amountIndex = this.amountColumns[0]!.index + 0.1;
    this.#indexes.get("currency")?.sort((a, b) => Math.abs(a - amountIndex) - Math.abs(b - amountIndex));
    const titleWords =
      titleText
        .replaceAll("€", " EUR ")
        .replaceAll("£", " GBP ")
        .match(/\b(?!ALL|TOP)[A-Z]{3}\b/g) ?? [];
    const titleCurrencies = new Set(titleWords.filter((word) => getDecimalPlaces(word) !== undefined));
    this.currency =
      columns.find(({ column }) => column === "balance")?.currency ??
      (titleCurrencies.size === 1 ? [...titleCurrencies][0] : undefined);
  }

  hasColumn(column: Column): boolean {
    return this.#indexes.has(column);
  }

  /** Returns the first cell of `column` that is not empty. */
  getCell(record: string[], column: Column): string {
    for (const index of this.#indexes.get(column) ?? []) {
      const cell = column === "direction" ? record[index]?.trim() : cleanCell(record[index]);
      if (cell) return cell;
    }
    return "";
  }

  /** Returns every cell of `columns` that is not empty. */
  listCells(record: string[], columns: Column[]): string[] {
    const cells: string[] = [];
    for (const column of columns) {
      for (const index of this.#indexes.get(column) ?? []) {
        const cell = cleanCell(record[index]);
        if (cell) cells.push(cell);
      }
    }
    return cells;
  }
}
