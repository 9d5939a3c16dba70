import { WardenError } from "../../shared/errors.ts";
import { quoteValue } from "../../shared/text.ts";
import type { Row, TableSpec } from "../../tabular/table.ts";
import { createStatementError, type ReadContext } from "../entry.ts";
import { openTemporaryDatabase, SpillList } from "../../shared/spill.ts";
import { parseAmountCell } from "./amounts.ts";
import { checkColumnNames, locateColumns } from "./columns.ts";
import { DRAFT_CODEC } from "./draft-codec.ts";
import { DraftReader, type Draft } from "./drafts.ts";
import { EntryBuilder, type TableOptions } from "./entries.ts";
import { findEntryAboveHeader } from "./headerless.ts";
import { TableLayout } from "./layout.ts";
import { TableProfile } from "./profile.ts";

/** The number of rows whose values identify the columns with unknown headings. */
const SAMPLE_ROW_COUNT = 200;

/**
 * Reads a CSV file or a workbook as one statement. The first pass infers the file's conventions and spills its rows to
 * a temporary file. The second pass converts them.
 */
export async function readTableStatement(
  streamRows: (spec: TableSpec<string>) => AsyncIterable<Row<string>>,
  context: ReadContext,
  options: TableOptions,
): Promise<void> {
  const { file, sink } = context;
  const namedHeadings = options.columns ?? {};
  checkColumnNames(namedHeadings);
  using database = openTemporaryDatabase(2);
  const drafts = new SpillList<Draft>(database, { codec: DRAFT_CODEC });
  let header: { headings: readonly string[]; titleText: string } | undefined;
  const profile = new TableProfile(
    (account) => options.classifyAccount?.(account) ?? (header!.titleText.includes(account) ? "own" : undefined),
  );
  const reader = new DraftReader(context, (draft) => {
    profile.addDraft(draft);
    drafts.push(draft);
  });
  let layout: TableLayout | undefined;
  let sample: Row<string>[] = [];
  const flushSample = (): void => {
    if (!header || layout) return;
    const { headings, titleText } = header;
    layout = new TableLayout(
      headings,
      locateColumns([...headings], namedHeadings)!,
      titleText,
      sample.map(({ record }) => record!),
    );
    if (layout.unreadHeadings.length > 0)
      sink.addNote(
        `Columns that were not read: ${layout.unreadHeadings.map(quoteValue).join(", ")}. Use --column to map one.`,
      );
    for (const row of sample) reader.addRow(row, layout);
    sample = [];
  };
  const unusedSheets = new Map<string, { hasDate: boolean; hasNumber: boolean }>();
  const spec: TableSpec<string> = {
    columns: {},
    required: [],
    locateColumns: (headings) => locateColumns(headings, namedHeadings)?.map(({ index }) => [`column${index}`, index]),
    onHeader(headings, titleText) {
      flushSample();
      const entryLine = findEntryAboveHeader(titleText);
      if (entryLine !== undefined)
        throw createStatementError(
          file,
          entryLine,
          "this row belongs to a table above the main one, with other columns. Save each table as its own file.",
        );
      profile.signEvidence.addHeadings(headings);
      [header, layout] = [{ headings, titleText }, undefined];
    },
    checkUnusedSheet(name, cells) {
      const sheet = unusedSheets.getOrInsert(name, { hasDate: false, hasNumber: false });
      sheet.hasDate ||= cells.some((cell) => /^\d{1,4}[-/.]\d\d?[-/.]\d/.test(cell));
      sheet.hasNumber ||= cells.some((cell) => parseAmountCell(cell) !== undefined);
      return undefined;
    },
  };
  try {
    for await (const row of streamRows(spec)) {
      if (layout) reader.addRow(row, layout);
      else if (sample.push(row) >= SAMPLE_ROW_COUNT) flushSample();
    }
  } catch (error) {
    if (header || !(error instanceof WardenError) || !error.message.includes("no header row")) throw error;
    throw new WardenError(
      "invalid_table",
      `${file}: line 1: the file is not camt, MT940, BAI2 or OFX, and no header row was found. A table needs a column headed "amount" or "debit", and one headed "reference" or "payee". Name others with --column, as in --column amount=Net. If its headings have accents, check --encoding.`,
    );
  }
  flushSample();
  reader.flush();
  for (const [name, { hasDate, hasNumber }] of unusedSheets) {
    const message = `The sheet ${quoteValue(name)} has no header row, so it was not read.`;
    // A sheet of notes is harmless, but one with dates and numbers may list payments.
    if (hasDate && hasNumber) sink.addMismatch(1, message);
    else sink.addNote(message);
  }
  const builder = new EntryBuilder(context, options, profile);
  for (const draft of drafts) builder.addDraft(draft);
  builder.finish();
  sink.endStatement({
    format: "table",
    line: 1,
    sideSource: profile.hasLabelledSides ? "label" : profile.hasNegativeAmounts ? "sign" : undefined,
  });
}
