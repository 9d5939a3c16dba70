import { isCall } from "../../audit-store/indexes/terms.ts";
import type { Page } from "../../audit/query/search.ts";
import { formatLocalTime } from "../../audit/query/time.ts";
import { summarizeEvent } from "../../audit/explain/summary.ts";
import type { Event } from "../../gate/events.ts";
import { toDecimal } from "../../gate/payments/money.ts";
import { callApi } from "../api.ts";
import { printNote, createProgressReporter, writeStdout, formatTable } from "../output.ts";
import { BOM, formatCsvRows } from "../../tabular/csv-writer.ts";
import type { BatchItem } from "../../gate/call.ts";
import { sumPayments } from "../../gate/payments/batch.ts";
import { getPayeeName, listPayments, type DecisionPayment } from "../../gate/payments/decision-payments.ts";

const PAGE_SIZE = 1000;
const DEFAULT_TABLE_ROWS = 50;
const MAX_CELL_WIDTH = 48;

export type Filters = Record<string, string | string[] | undefined>;

function buildSearchPath(filters: Filters): string {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(filters))
    for (const value of [values ?? []].flat()) query.append(name, value);
  return `/v1/audit/search?${query.toString()}`;
}

export async function countMatches(filters: Filters): Promise<Pick<Page, "total">> {
  const request = { role: "auditor", query: { count: true, limit: 1 } } as const;
  return { total: (await callApi<Page>("GET", buildSearchPath(filters), request)).total };
}

/** Yields pages until `remainingCount` events are read. Prefetches the next page while the caller handles this one. */
async function* searchPages(filters: Filters, remainingCount: number): AsyncGenerator<Page> {
  const fetchPage = (cursor: string | undefined): Promise<Page> =>
    callApi("GET", buildSearchPath(filters), {
      role: "auditor",
      query: { cursor, limit: Math.min(remainingCount, PAGE_SIZE) },
    });
  for (let next: Promise<Page> | undefined = fetchPage(undefined); next;) {
    const page: Page = await next;
    remainingCount -= page.items.length;
    next = page.next !== null && remainingCount > 0 ? fetchPage(page.next) : undefined;
    next?.catch(() => undefined);
    yield page;
  }
}

const COLUMNS = [
  ...["time", "seq", "id", "type", "outcome", "agent", "person", "run", "tool", "amount", "currency"],
  ...[
    "account",
    "payee",
    "payee_name",
    "reference",
    "reasons",
    "approval",
    "policy_version",
    "args",
    "summary",
    "item",
  ],
];

type Cells = Record<string, string | number | undefined>;

function toPaymentCells(entry: Pick<DecisionPayment, "payment" | "facts" | "item">): Cells {
  const { minor, currency, exponent, account, payee, reference, problem } = entry.payment;
  const amount = problem === undefined ? toDecimal(minor, currency, exponent) : undefined;
  return { amount, currency, account, payee, payee_name: getPayeeName(entry), reference, item: entry.item };
}

function toBatchCells(items: BatchItem[]): Cells {
  const totals = sumPayments(items);
  return {
    amount: totals.map(({ minor, currency, exponent }) => toDecimal(minor, currency, exponent)).join(" + "),
    currency: totals.map(({ currency }) => currency).join(" + "),
    payee: `(batch of ${items.length})`,
  };
}

/** A batch has one row for each payment. Only the first has `args`, which contains them all. */
function toCsvRows(event: Event, zone: string): Cells[] {
  const cells = toRowCells(event, zone);
  if (!isCall(event) || !event.items) return [cells];
  return listPayments(event).map((entry) => ({
    ...cells,
    ...toPaymentCells(entry),
    args: entry.item === 0 ? cells.args : undefined,
  }));
}

function toRowCells(event: Event, zone: string): Cells {
  const common = {
    time: formatLocalTime(event.at, zone),
    seq: event.seq,
    id: event.id,
    type: event.type,
    summary: summarizeEvent(event),
  };
  if (!isCall(event)) return { ...common, person: "by" in event ? event.by : undefined };
  const { outcome, agent, principal, run, tool, payment, items, policy_version } = event;
  return {
    ...{ ...common, outcome, agent, person: principal, run, tool, policy_version },
    ...(items ? toBatchCells(items) : payment && toPaymentCells({ payment, facts: event.facts })),
    reasons: [...new Set(event.reasons.map(({ code }) => code))].join(" "),
    approval: event.approval?.id,
    args: event.omitted ? undefined : JSON.stringify(event.args),
  };
}

function formatEventTable(events: Event[], zone: string): string {
  if (events.length === 0) return "No event matches.";
  const areAllCalls = events.every(isCall);
  const columns = areAllCalls
    ? ["time", "id", "outcome", "tool", "amount", "currency", "payee", "agent", "person", "reasons"]
    : ["time", "id", "summary"];
  const rows = events.map((event) => {
    const cells = toRowCells(event, zone);
    // Truncate cells, because one long cell would widen its column in every row.
    return columns.map((name, columnIndex) => {
      const text = String(cells[name] ?? "");
      return text.length > MAX_CELL_WIDTH && columnIndex < columns.length - 1
        ? `${text.slice(0, MAX_CELL_WIDTH - 1)}…`
        : text;
    });
  });
  return formatTable(
    columns.map((name) => name.toUpperCase()),
    rows,
  );
}

export async function runSearch(filters: Filters, format: string, limit: number | undefined): Promise<void> {
  const zone = String(filters["tz"] ?? "UTC");
  const tableEvents: Event[] = [];
  const progressReporter = createProgressReporter("events");
  let [eventCount, next] = [0, null as string | null];
  for await (const page of searchPages(filters, limit ?? (format === "table" ? DEFAULT_TABLE_ROWS : Infinity))) {
    if (format === "table") tableEvents.push(...page.items);
    else if (format === "csv") {
      const rows = page.items
        .flatMap((event) => toCsvRows(event, zone))
        .map((cells) => COLUMNS.map((name) => cells[name]));
      await writeStdout(eventCount === 0 ? BOM + formatCsvRows([COLUMNS, ...rows]) : formatCsvRows(rows));
    } else await writeStdout(page.items.map((event) => `${JSON.stringify(event)}\n`).join(""));
    next = page.next;
    eventCount += page.items.length;
    if (!process.stdout.isTTY) progressReporter.update(eventCount);
  }
  progressReporter.end();
  if (format === "table") await writeStdout(`${formatEventTable(tableEvents, zone)}\n`);
  if (next !== null) printNote(`There are more results: raise --limit, or continue with --cursor ${next}.`);
}
