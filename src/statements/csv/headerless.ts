import { SEPARATORS, splitLine, streamRecords } from "../../tabular/csv.ts";
import { createTableError } from "../../tabular/header.ts";
import type { Row, TableSpec } from "../../tabular/table.ts";
import { parseAmountCell } from "./amounts.ts";
import { locateColumns } from "./columns.ts";
import { isDateText } from "./layout.ts";

const SAMPLE_LINE_COUNT = 200;

function isDecimalAmount(cell: string): boolean {
  return /\d[.,]\d\d(?!\d)/.test(cell) && !isDateText(cell) && parseAmountCell(cell) !== undefined;
}

/**
 * Returns the number of the first line of `titleText` that is an entry of an earlier table, which has its own header.
 * Some exports list pending or card payments that way.
 */
export function findEntryAboveHeader(titleText: string): number | undefined {
  const lines = titleText.split(/\r\n|\r|\n/);
  for (const separator of SEPARATORS) {
    const records = lines.map((line) => splitLine(line, separator).map((cell) => cell.trim()));
    const headerIndex = records.findIndex((record) => locateColumns(record, {}) && !record.some(isDecimalAmount));
    const index = records.findIndex(
      (record, position) => position > headerIndex && record.some(isDateText) && record.some(isDecimalAmount),
    );
    if (headerIndex >= 0 && index >= 0) return index + 1;
  }
  return undefined;
}

export interface InferredHeader {
  separator: string;
  headings: string[];
}

/** Parses a column of amounts with two decimal places, as signed hundredths. */
function listHundredths(values: string[]): number[] {
  return values.map((value) => {
    const { negative, number } = parseAmountCell(value)!;
    return Number(number.replace(/\D/g, "")) * (/[.,]\d\d$/.test(number) ? 1 : NaN) * (negative ? -1 : 1);
  });
}

/** Whether each balance follows from its neighbour and an amount, in a table that is sorted in either direction. */
function isRunningBalance(amountValues: string[], balanceValues: string[]): boolean {
  const [amounts, balances] = [listHundredths(amountValues), listHundredths(balanceValues)];
  const steps = balances.slice(1).map((balance, index) => balance - balances[index]!);
  return (
    steps.length > 0 &&
    (steps.every((step, index) => step === amounts[index + 1]) ||
      steps.every((step, index) => -step === amounts[index]))
  );
}

function inferHeading(values: string[]): string {
  if (values.every(isDateText)) return "date";
  if (values.some(isDecimalAmount)) return values.every((value) => parseAmountCell(value)) ? "amount" : "other amount";
  if (values.every((value) => /^(?:debit|debet|credit|dr|cr|af|bij)$/i.test(value))) return "direction";
  return values.some((value) => /\p{L}{4}/u.test(value)) ? "description" : "";
}

function inferHeadings(records: string[][]): string[] | undefined {
  const width = records[0]?.length ?? 0;
  if (records.some((record) => record.length !== width)) return undefined;
  const columns = Array.from({ length: width }, (_, index) => records.map((record) => record[index]!.trim()));
  const headings = columns.map(inferHeading);
  const [first, last] = [headings.indexOf("amount"), headings.lastIndexOf("amount")];
  if (first < last && isRunningBalance(columns[first]!, columns[last]!)) headings[last] = "balance";
  if (!headings.includes("date") || headings.filter((heading) => heading.endsWith("amount")).join() !== "amount")
    return undefined;
  // Without signs or codes, nothing says which way the money went.
  const hasSides = headings.includes("direction") || columns[first]!.some((value) => parseAmountCell(value)!.negative);
  return hasSides ? headings : undefined;
}

/** Infers the header of a CSV file that has none, if every line has a date and one column has amounts with signs or codes. */
export function inferHeader(head: string): InferredHeader | undefined {
  const lines = head.split(/\r\n|\r|\n/, SAMPLE_LINE_COUNT).filter((line) => line.trim() !== "");
  for (const separator of SEPARATORS) {
    if (!splitLine(lines[0] ?? "", separator).some((cell) => isDateText(cell.trim()))) continue;
    const headings = inferHeadings(lines.map((line) => splitLine(line, separator)));
    if (headings) return { separator, headings };
  }
  return undefined;
}

export async function* streamHeaderlessRows(
  chunks: AsyncIterable<string>,
  file: string,
  { separator, headings }: InferredHeader,
  spec: TableSpec<string>,
): AsyncGenerator<Row<string>> {
  spec.onHeader?.(headings, "");
  for await (const { record, line } of streamRecords(chunks, file, separator)) {
    if (record.every((cell) => cell.trim() === "")) continue;
    if (record.length !== headings.length)
      throw createTableError(file, line, `has ${record.length} cells, but the first row has ${headings.length}.`);
    yield { line, cells: {}, record };
  }
}
