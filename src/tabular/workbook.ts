import { WardenError } from "../shared/errors.ts";
import { Header, HEADER_SEARCH_ROWS, createMissingHeaderError, type Row, type TableSpec } from "./header.ts";
import { streamSheets, type SheetRow } from "./xlsx/index.ts";

/** A sheet of 500,000 list rows unpacks to about 120 MiB. */
const MAX_UNPACKED_BYTES = 400 * 2 ** 20;

/** Finds the header among a sheet's `leadingRows`, and reports it, or its absence, to `spec`. */
function findHeader<K extends string>(
  leadingRows: SheetRow[],
  spec: TableSpec<K>,
  sheet: string,
  location: string,
): Header<K> | undefined {
  const candidates = leadingRows.flatMap(({ record, line }) => {
    const header = line <= HEADER_SEARCH_ROWS && Header.from(record, line, spec);
    return header ? [{ header }] : [];
  });
  const header = Header.selectBest(candidates)?.header;
  if (!header) {
    if (leadingRows.length > 0) spec.onUnused?.(`the sheet "${sheet}"`);
    return undefined;
  }
  header.checkColumns(location, spec);
  const titleLines = Array<string>(header.line - 1).fill("");
  for (const { record, line } of leadingRows) if (line < header.line) titleLines[line - 1] = record.join("\t");
  spec.onHeader?.(header.headings, titleLines.join("\n"));
  return header;
}

/** Yields the rows of every sheet whose header matches `spec`. */
export async function* streamWorkbook<K extends string>(
  path: string,
  spec: TableSpec<K>,
  file = path,
  maxUnpackedBytes = MAX_UNPACKED_BYTES,
): AsyncGenerator<Row<K>> {
  let hasHeader = false;
  let header: Header<K> | undefined;
  /** The rows of the current sheet, until there are enough to search for its header. */
  let leadingRows: SheetRow[] | undefined = [];
  for await (const { sheet, isLastBatch, ...batch } of streamSheets(path, file, maxUnpackedBytes)) {
    const location = `${file}: sheet "${sheet}"`;
    let { rows } = batch;
    if (leadingRows) {
      rows = leadingRows = leadingRows.concat(rows);
      if (rows.length < HEADER_SEARCH_ROWS && !isLastBatch) continue;
      header = findHeader(rows, spec, sheet, location);
      if (header) rows = rows.slice(rows.findIndex(({ line }) => line === header!.line) + 1);
    }
    leadingRows = isLastBatch ? [] : undefined;
    if (!header) {
      const cells = rows.flatMap(({ record }) => record);
      const problem = cells.length > 0 && spec.checkUnusedSheet?.(sheet, cells);
      if (problem) throw new WardenError("invalid_table", `${location} ${problem}`);
      continue;
    }
    hasHeader = true;
    for (const { record, line } of rows) {
      const row = header.extractRow(record, line, location);
      if (!row) continue;
      row.sheet = sheet;
      yield row;
    }
  }
  if (!hasHeader) throw createMissingHeaderError(file, spec);
}
