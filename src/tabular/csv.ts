import { pipeline, Readable } from "node:stream";
import { CsvError, parse as parseStream, type Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import {
  Header,
  HEADER_SEARCH_ROWS,
  createMissingHeaderError,
  createTableError,
  type Row,
  type TableSpec,
} from "./header.ts";
import { readPrefix } from "./text.ts";

export const SEPARATORS = [",", ";", "\t", "|"];
/** The delimiter for single-column files, in which a comma is part of the value. */
const NO_SEPARATOR = "\x1f";
const MAX_ROW_BYTES = 1 << 20;
const HEAD_CHARS = 1 << 16;
const LINE_END = /\r\n|\r|\n/g;

function createParserOptions(delimiter: string): Options {
  return {
    delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    relax_quotes: true,
    // Lets a quote open a cell when a space follows the separator.
    ltrim: true,
    max_record_size: MAX_ROW_BYTES,
  };
}

/** Parses one line into cells. Returns an empty array for invalid CSV, such as a title with an unmatched quote. */
export function splitLine(line: string, separator: string): string[] {
  try {
    return parse(line, createParserOptions(separator))[0] ?? [];
  } catch {
    return [];
  }
}

interface Layout<K extends string> {
  header: Header<K>;
  separator: string;
  /** The character offset of the header row. */
  offset: number;
}

function findLayout<K extends string>(head: string, file: string, spec: TableSpec<K>): Layout<K> {
  const candidates: Layout<K>[] = [];
  let line = 0;
  for (const match of head.slice(0, HEAD_CHARS).matchAll(/([^\r\n]*)(?:\r\n|\r|\n|$)/g)) {
    if (++line > HEADER_SEARCH_ROWS) break;
    const text = match[1]!;
    for (const separator of [...SEPARATORS.filter((candidate) => text.includes(candidate)), NO_SEPARATOR]) {
      const header = Header.from(splitLine(text, separator), line, spec);
      if (header) candidates.push({ header, separator, offset: match.index });
    }
  }
  const best = Header.selectBest(candidates);
  if (!best) throw createMissingHeaderError(file, spec);
  best.header.checkColumns(file, spec);
  spec.onHeader?.(best.header.headings, head.slice(0, best.offset));
  return best;
}

/** Tracks line numbers, because enabling them in csv-parse triples the parsing time. */
class LineCounter {
  line: number;

  constructor(line: number) {
    this.line = line;
  }

  /** Returns the line on which `record` starts. */
  advance(record: string[]): number {
    const start = this.line++;
    for (const cell of record) {
      if (cell.includes("\n") || cell.includes("\r")) this.line += cell.match(LINE_END)!.length;
    }
    return start;
  }
}

function toRow<K extends string>(layout: Layout<K>, record: string[], line: number, file: string): Row<K> | undefined {
  const { header, separator } = layout;
  const width = header.headings.length;
  if (record.length > width && record.slice(width).some((cell) => cell.trim() !== "")) {
    throw createTableError(
      file,
      line,
      `has ${record.length} cells, but the header has ${width}. Put quotes around a value that contains ${JSON.stringify(separator)}.`,
    );
  }
  // Two unmatched quotes merge all rows between them into one cell, which would silently drop those rows.
  // A separator followed by a space is treated as punctuation in free text, and is not counted.
  const containsMergedRows = (cell: string): boolean =>
    /[\r\n]/.test(cell) && cell.replaceAll(`${separator} `, "").split(separator).length >= width;
  if (width > 1 && record.some(containsMergedRows)) {
    throw createTableError(
      file,
      line,
      "a quote opens here and closes on a later row. Remove or double the stray quote.",
    );
  }
  return header.extractRow(record, line, file);
}

function toTableError(error: unknown, file: string, line: number): unknown {
  if (!(error instanceof CsvError)) return error;
  if (error.code === "CSV_QUOTE_NOT_CLOSED")
    return createTableError(file, line, "a quote opens here and is never closed.");
  if (error.code !== "CSV_MAX_RECORD_SIZE") return createTableError(file, line, error.message);
  return createTableError(file, line, `is longer than ${MAX_ROW_BYTES} bytes. A quote may have been left open.`);
}

export function parseCsv<K extends string>(text: string, file: string, spec: TableSpec<K>): Row<K>[] {
  const layout = findLayout(text, file, spec);
  const lineCounter = new LineCounter(layout.header.line);
  const body = text.slice(layout.offset);
  let records: string[][];
  try {
    records = parse(body, createParserOptions(layout.separator));
  } catch (error) {
    const validRecordCount = error instanceof CsvError ? Number(error["records"]) : 0;
    if (validRecordCount > 0)
      for (const record of parse(body, { ...createParserOptions(layout.separator), to: validRecordCount }))
        lineCounter.advance(record);
    throw toTableError(error, file, lineCounter.line);
  }
  return records.flatMap((record) => toRow(layout, record, lineCounter.advance(record), file) ?? []);
}

/** Yields each CSV record with its line number, without interpreting a header. */
export async function* streamRecords(
  chunks: AsyncIterable<string>,
  file: string,
  separator: string,
  firstLine = 1,
): AsyncGenerator<{ record: string[]; line: number }> {
  const lineCounter = new LineCounter(firstLine);
  // A stream discards its buffered records on error, so push each parse error as an item after those records.
  const parser = parseStream({ ...createParserOptions(separator), skip_records_with_error: true });
  parser.on("skip", (error: unknown) => parser.push(error));
  // The loop below receives any error.
  pipeline(Readable.from(chunks), parser, () => undefined);
  for await (const record of parser as AsyncIterable<string[] | CsvError>) {
    if (!Array.isArray(record)) throw toTableError(record, file, lineCounter.line);
    yield { record, line: lineCounter.advance(record) };
  }
}

export async function* streamCsv<K extends string>(
  chunks: AsyncGenerator<string>,
  file: string,
  spec: TableSpec<K>,
): AsyncGenerator<Row<K>> {
  const head = await readPrefix(chunks, HEAD_CHARS);
  try {
    const layout = findLayout(head, file, spec);
    const streamBody = async function* (): AsyncGenerator<string> {
      yield head.slice(layout.offset);
      yield* chunks;
    };
    for await (const { record, line } of streamRecords(streamBody(), file, layout.separator, layout.header.line)) {
      const row = toRow(layout, record, line, file);
      if (row) yield row;
    }
  } finally {
    await chunks.return(undefined);
  }
}
