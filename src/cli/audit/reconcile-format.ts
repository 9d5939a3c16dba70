import type { Reconciliation } from "../../analysis/reconcile/reconcile.ts";
import type { ResolutionSummary } from "../../analysis/reconcile/resolve.ts";
import type { Finding, FindingKind } from "../../analysis/reconcile/schema.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { BOM, formatCsvRows } from "../../tabular/csv-writer.ts";
import { formatTable } from "../output.ts";

const TITLES: Record<FindingKind, string> = {
  no_decision: "Paid with no decision",
  double_execution: "Executed twice",
  amount_changed: "Amount changed",
  payee_changed: "Payee changed",
  paid_but_failed: "Paid, but reported as failed",
  never_settled: "Allowed, never settled",
  returned: "Returned",
  unconfirmed: "Not confirmed as booked",
  balance_mismatch: "Statement does not add up",
  statement_gap: "Gap between statements",
};
const TOTAL_TITLES: Record<string, string> = { paid: "Paid", matched: "Matched", fees: "Bank fees", ...TITLES };
const MAX_LISTED_ROWS = 10;
const CSV_HEADINGS =
  "kind row date reference payee amount currency decision allowed_at agent allowed_payee allowed_amount allowed_currency state message".split(
    " ",
  );

function* formatSkippedRows({ skippedRows }: Reconciliation): Generator<string> {
  const groups = new Map<string, { count: number; lines: number[] }>();
  for (const { file, line, why } of skippedRows) {
    const group = groups.getOrInsertComputed(`(${why})${file === undefined ? "" : ` in ${file}`}`, () => ({
      count: 0,
      lines: [],
    }));
    if (++group.count <= MAX_LISTED_ROWS) group.lines.push(line);
  }
  for (const [label, { count, lines }] of groups) {
    yield `Skipped ${escapeInvisible(label)}: row ${lines.join(", ")}${count > lines.length ? ` and ${count - lines.length} more` : ""}.\n`;
  }
}

export function* formatTextReport(report: Reconciliation, resolved: ResolutionSummary | undefined): Generator<string> {
  const { ok, payments, matched, period, totals, notes, finding_count } = report.summary;
  let previousKind: FindingKind | undefined;
  for (const text of report.listFindingTexts()) {
    const { kind, message } = JSON.parse(text) as Finding;
    if (kind !== previousKind) yield `${previousKind ? "\n" : ""}${TITLES[kind]} (${report.findingCounts.get(kind)})\n`;
    previousKind = kind;
    yield `  ${message}\n`;
  }
  if (previousKind) yield "\n";
  const totalRows = Object.entries(totals).flatMap(([currency, byName]) =>
    Object.entries(byName).flatMap(([name, { count, amount }]) =>
      count > 0 ? [[currency, TOTAL_TITLES[name], count, amount]] : [],
    ),
  );
  if (totalRows.length > 0) yield `${formatTable(["CURRENCY", "", "COUNT", "AMOUNT"], totalRows)}\n\n`;
  yield `${matched} of ${payments} payments match their decisions. ${ok ? "No findings" : `Findings: ${finding_count}`}.\n`;
  yield `Allows were expected from ${period.from ?? "the log's start"} up to ${period.to ?? "its end"}.\n`;
  for (const note of notes) yield `${note}\n`;
  yield* formatSkippedRows(report);
  if (!resolved) return;
  yield `Holds settled as succeeded: ${resolved.succeeded}. Returns recorded: ${resolved.returned}.\n`;
  for (const { decision, message } of resolved.refused)
    yield `Not recorded for ${decision}: ${escapeInvisible(message)}\n`;
}

function* joinWithCommas(texts: Iterable<string>): Generator<string> {
  let separator = "";
  for (const text of texts) {
    yield separator + text;
    separator = ",";
  }
}

export function* formatJsonReport(report: Reconciliation, resolved: ResolutionSummary | undefined): Generator<string> {
  yield `${JSON.stringify({ ...report.summary, resolved }).slice(0, -1)},"findings":[`;
  yield* joinWithCommas(report.listFindingTexts());
  yield '],"skipped":[';
  yield* joinWithCommas(Iterator.from(report.skippedRows).map((row) => JSON.stringify(row)));
  yield "]}\n";
}

export function* formatCsvReport(report: Reconciliation): Generator<string> {
  yield BOM + formatCsvRows([CSV_HEADINGS]);
  for (const text of report.listFindingTexts()) {
    const { kind, message, row, decision: allow } = JSON.parse(text) as Finding;
    const rowCells = [row?.line, row?.date, row?.reference, row?.payee, row?.amount, row?.currency];
    yield formatCsvRows([
      [
        kind,
        ...rowCells,
        allow?.id,
        allow?.at,
        allow?.agent,
        allow?.payee,
        allow?.amount,
        allow?.currency,
        allow?.state,
        message,
      ],
    ]);
  }
}
