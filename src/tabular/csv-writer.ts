import { stringify } from "csv-stringify/sync";
import { escapeInvisible } from "../shared/text.ts";

/** The byte order mark. Without it, Excel decodes UTF-8 using the local code page. */
export const BOM = "\uFEFF";

/** Also matches after a semicolon or comma, where a spreadsheet with a different separator would start a new cell. */
const FORMULA_START = /(^|[;,])(?=[\s"]*[=+\-@＝＋－＠])/g;

function escapeCell(cell: string | number | null | undefined): string {
  const text = escapeInvisible(String(cell ?? ""));
  return /^-\d+(\.\d+)?$/.test(text) ? text : text.replace(FORMULA_START, "$1'");
}

/** Formats `rows` as CSV, escaping spreadsheet formulas and terminal control characters. */
export function formatCsvRows(rows: (string | number | null | undefined)[][]): string {
  return stringify(rows.map((row) => row.map(escapeCell)));
}
