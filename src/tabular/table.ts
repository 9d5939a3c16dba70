import { extname } from "node:path";
import { WardenError } from "../shared/errors.ts";
import { parseCsv, streamCsv } from "./csv.ts";
import { createTableError, type Row, type TableSpec } from "./header.ts";
import { streamChunks, streamText } from "./text.ts";

export { normalizeKeyword, type Row, type TableSpec } from "./header.ts";

const WORKBOOK_EXTENSIONS = [".xlsx", ".xlsm"];
const UNSUPPORTED_EXTENSIONS = [".xls", ".xlsb", ".ods", ".numbers"];

/** Parses the CSV rows below the header that `spec` describes. Title rows and blank rows are skipped. */
export function parseTable<K extends string>(text: string, file: string, spec: TableSpec<K>): Row<K>[] {
  return parseCsv(text.replace(/^\uFEFF/, ""), file, spec);
}

/** Like `parseTable`, but parses incrementally and yields to the event loop between chunks. */
export function streamTable<K extends string>(text: string, file: string, spec: TableSpec<K>): AsyncGenerator<Row<K>> {
  return streamCsv(streamChunks(text.replace(/^\uFEFF/, "")), file, spec);
}

export function isWorkbook(path: string): boolean {
  return WORKBOOK_EXTENSIONS.includes(extname(path).toLowerCase());
}

/** Yields the rows of a CSV file, in constant memory, or of every workbook sheet with a matching header. */
export async function* readTable<K extends string>(
  path: string,
  spec: TableSpec<K>,
  options: { encoding?: string | undefined } = {},
): AsyncGenerator<Row<K>> {
  const extension = extname(path).toLowerCase();
  if (UNSUPPORTED_EXTENSIONS.includes(extension)) {
    throw new WardenError("file_unreadable", `${path}: ${extension} files are not read. Save it as .xlsx or CSV.`);
  }
  if (isWorkbook(path)) yield* (await import("./workbook.ts")).streamWorkbook(path, spec);
  else yield* streamCsv(streamText(path, options.encoding), path, spec);
}

/** An error that names the file, the sheet and the row. */
export function createRowError(file: string, row: Pick<Row<string>, "line" | "sheet">, problem: string): WardenError {
  return createTableError(row.sheet === undefined ? file : `${file}: sheet "${row.sheet}"`, row.line, problem);
}

/** Whether a spreadsheet has rounded a long number into a form such as `1,23457E+17`. */
export function isRoundedNumber(cell: string): boolean {
  return /^[+-]?\d(?:[.,]\d+e[+-]?|e[+-])\d{1,3}$/i.test(cell);
}
