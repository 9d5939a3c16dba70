import { WardenError } from "../shared/errors.ts";
import { PRINTABLE_ASCII } from "../shared/text.ts";

/** Describes the columns to read from a table. */
export interface TableSpec<K extends string> {
  /** The accepted headings of each column, in order of preference. Case, accents, spacing and punctuation are ignored. */
  columns: Record<K, readonly string[]>;
  /** A header must contain at least one column from each group. */
  required: readonly (readonly NoInfer<K>[])[];
  /** Returns an error message if ignoring the column `heading` is unsafe. `matchedKeys` lists the matched columns. */
  checkUnused?(heading: string, matchedKeys: NoInfer<K>[]): string | undefined;
  /** Returns an error message if ignoring the non-empty `cell` of the column `heading` is unsafe. */
  checkUnusedCell?(heading: string, cell: string): string | undefined;
  /** Returns an error message if ignoring the sheet `name`, which has no matching header, is unsafe. It is called for each batch of the sheet's cells. */
  checkUnusedSheet?(name: string, cells: string[]): string | undefined;
  /** Called with the raw cells of each data row. */
  onRecord?(record: readonly string[], headings: readonly string[]): void;
  /**
   * Replaces the lookup by `columns` and `required`, for tables whose headings need more than a list. Returns the index
   * of each column that `headings` has, or undefined if the row is not a header.
   */
  locateColumns?(headings: string[]): [NoInfer<K>, number][] | undefined;
  /** Called for the header of the file or of each sheet, with the text of the rows above it. */
  onHeader?(headings: readonly string[], titleText: string): void;
  /** Called with a description of each ignored column and sheet. */
  onUnused?(description: string): void;
}

export interface Row<K extends string> {
  /** The 1-based line of the CSV file, or row of the sheet, where the row starts. */
  line: number;
  /** Trimmed text. A column that the file lacks is "". Empty for a spec with `locateColumns`. */
  cells: Record<K, string>;
  /** Every cell of the row, untrimmed. Present only for a spec with `locateColumns`. */
  record?: string[];
  /** The sheet's name, in a workbook. */
  sheet?: string;
}

/** The number of leading rows that are searched for the header. */
export const HEADER_SEARCH_ROWS = 50;

export function createTableError(file: string, line: number, problem: string): WardenError {
  return new WardenError("invalid_table", `${file}: row ${line}: ${problem}`);
}

export function createMissingHeaderError<K extends string>(file: string, spec: TableSpec<K>): WardenError {
  const expectedHeadings = spec.required.map((group) => group.map((key) => `"${spec.columns[key][0]}"`).join(" or "));
  return new WardenError(
    "invalid_table",
    `${file}: no header row in the first ${HEADER_SEARCH_ROWS} rows. Give the table a column headed ${expectedHeadings.join(", and one headed ")}.`,
  );
}

/** Reduces `text` to lowercase letters and digits, for comparing headings and keywords. */
export function normalizeKeyword(text: string): string {
  if (PRINTABLE_ASCII.test(text)) return text.toLowerCase().replace(/[^a-z0-9]+/g, "");
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}

/** A parsed header row. It extracts the requested columns from data rows. */
export class Header<K extends string> {
  readonly line: number;
  /** The number of requested columns that this header contains. */
  readonly matchCount: number;
  readonly headings: readonly string[];
  readonly #columnIndexes: [K, number][];
  readonly #spec: TableSpec<K>;

  private constructor(line: number, headings: string[], columnIndexes: [K, number][], spec: TableSpec<K>) {
    this.#spec = spec;
    this.line = line;
    this.headings = headings;
    this.#columnIndexes = columnIndexes;
    this.matchCount = columnIndexes.filter(([, index]) => index >= 0).length;
  }

  static from<K extends string>(record: string[], line: number, spec: TableSpec<K>): Header<K> | undefined {
    const headings = record.map(normalizeKeyword);
    // A data row can contain a word such as "Company", but a header never contains an account number or a date.
    if (headings.some((heading) => /\d{6}/.test(heading))) return undefined;
    if (spec.locateColumns) {
      const trimmedHeadings = record.map((cell) => cell.trim());
      const located = spec.locateColumns(trimmedHeadings);
      return located && new Header(line, trimmedHeadings, located, spec);
    }
    const columnIndexes = (Object.keys(spec.columns) as K[]).map((key): [K, number] => [
      key,
      spec.columns[key].map((name) => headings.indexOf(normalizeKeyword(name))).find((index) => index >= 0) ?? -1,
    ]);
    const hasColumn = (key: K): boolean => columnIndexes.some(([other, index]) => other === key && index >= 0);
    if (!spec.required.every((group) => group.some(hasColumn))) return undefined;
    return new Header(
      line,
      record.map((cell) => cell.trim()),
      columnIndexes,
      spec,
    );
  }

  /** Returns the candidate with the most matched columns, so that a title such as "Accounts" is not chosen. */
  static selectBest<H extends { header: Header<string> }>(candidates: H[]): H | undefined {
    return candidates.reduce<H | undefined>(
      (a, b) => (a && a.header.matchCount >= b.header.matchCount ? a : b),
      undefined,
    );
  }

  /** Throws if a requested heading appears twice, because one column would be ignored. Also reports unused columns. */
  checkColumns(file: string, spec: TableSpec<K>): void {
    if (this.#spec.locateColumns) return;
    const keys = this.headings.map(normalizeKeyword);
    for (const [, index] of this.#columnIndexes) {
      if (index >= 0 && keys.lastIndexOf(keys[index]!) !== index) {
        throw createTableError(
          file,
          this.line,
          `two columns are headed "${this.headings[index]}". Rename or remove one.`,
        );
      }
    }
    const matchedColumns = this.#columnIndexes.filter(([, index]) => index >= 0);
    for (const [index, heading] of this.headings.entries()) {
      if (heading === "" || matchedColumns.some(([, usedIndex]) => usedIndex === index)) continue;
      const problem = spec.checkUnused?.(
        heading,
        matchedColumns.map(([key]) => key),
      );
      if (problem) throw createTableError(file, this.line, problem);
      spec.onUnused?.(`the column "${heading}"`);
    }
  }

  /** Returns undefined for a blank row or a repeated header, such as one at the top of each page of a report. */
  extractRow(record: string[], line: number, file: string): Row<K> | undefined {
    if (record.every((cell) => cell.trim() === "")) return undefined;
    if (this.headings.every((heading, index) => heading === (record[index] ?? "").trim())) return undefined;
    this.#spec.onRecord?.(record, this.headings);
    for (let index = 0; this.#spec.checkUnusedCell && index < record.length; index++) {
      if (record[index]!.trim() === "" || this.#columnIndexes.some(([, usedIndex]) => usedIndex === index)) continue;
      const problem = this.#spec.checkUnusedCell(this.headings[index] ?? "", record[index]!.trim());
      if (problem) throw createTableError(file, line, problem);
    }
    const cells = {} as Record<K, string>;
    for (const [key, index] of this.#columnIndexes) {
      const cell = index < 0 ? "" : (record[index] ?? "");
      if (cell.includes("\uFFFD")) throw createEncodingError(file, line);
      if (!this.#spec.locateColumns) cells[key] = cell.trim();
    }
    return this.#spec.locateColumns ? { line, cells, record } : { line, cells };
  }
}

export function createEncodingError(file: string, line: number): WardenError {
  return createTableError(
    file,
    line,
    'the text is not UTF-8. Save the file as "CSV UTF-8", or import it with its encoding, such as --encoding windows-1252.',
  );
}
