import type { Outcome } from "../../gate/call.ts";
import { DecisionAggregator, buildAggregateRowsSql, type AggregateRow } from "../../audit-store/indexes/aggregates.ts";
import type { Range } from "../../audit-store/indexes/lookup.ts";
import { OBSERVED_OUTCOME, ObservedAggregator, type ObservedSum } from "../../audit-store/indexes/observed.ts";
import type { AuditView } from "./view.ts";

type Column = "tool" | "policy_version" | "currency";

export type AggregateSum<C extends Column> = Pick<AggregateRow, C> & {
  /** The index of the interval between consecutive `edgesMs`. */
  span: number;
  outcome: Outcome;
  calls: number;
  minor: string;
  /** The `causes` of the summed rows as a JSON array, or null unless requested. */
  causes: string | null;
};

interface SumOptions {
  tool?: string | undefined;
  causes?: boolean;
  /** The positions of the events to include. Default: the whole view. */
  range?: Range;
}

/** Sums decisions by interval, outcome and `columns`. Each of `edgesMs` must be a multiple of 15 minutes. */
export async function sumAggregates<C extends Column>(
  view: AuditView,
  edgesMs: readonly number[],
  columns: readonly C[],
  { tool, causes = false, range = { first: 0, end: view.size } }: SumOptions = {},
): Promise<AggregateSum<C>[]> {
  const { before, blocks, after } = await view.splitRange(range);
  const remainder = new DecisionAggregator();
  for (const event of [...before, ...after]) remainder.add(event, Date.parse(event.at));
  const groupColumns = ["outcome", ...columns].join(", ");
  const { rows } = await view.store.pool.query<AggregateSum<C>>(
    `SELECT width_bucket(at_ms, $1::bigint[]) - 1 AS span, ${groupColumns}, sum(calls)::float8 AS calls, sum(minor)::text AS minor,
       ${causes ? "'[' || string_agg(causes, ',') || ']'" : "NULL"} AS causes
     FROM (
       SELECT at_ms, tool, policy_version, outcome, currency, calls, minor, causes FROM audit_tallies
       WHERE block >= $7 AND block < $4 AND outcome <> '${OBSERVED_OUTCOME}'
       UNION ALL SELECT * FROM ${buildAggregateRowsSql("$5")}
     ) AS tallies
     WHERE at_ms >= $2 AND at_ms < $3 AND ($6::text IS NULL OR tool = $6)
     GROUP BY span, ${groupColumns}`,
    [edgesMs, edgesMs[0], edgesMs.at(-1), blocks.end, JSON.stringify(remainder.toRows()), tool, blocks.first],
  );
  return rows;
}

/** Lists the sums of the calls in `range` that observe mode allowed, oldest first. A tool and reason can occur repeatedly. */
export async function listObservedSums(view: AuditView, range: Range): Promise<ObservedSum[]> {
  const { before, blocks, after } = await view.splitRange(range);
  const { rows } = await view.store.pool.query<{ causes: string }>(
    "SELECT causes FROM audit_tallies WHERE at_ms = 0 AND outcome = $1 AND block >= $2 AND block < $3 ORDER BY block",
    [OBSERVED_OUTCOME, blocks.first, blocks.end],
  );
  const sumEvents = (events: typeof before): ObservedSum[] => {
    const aggregator = new ObservedAggregator();
    for (const event of events) aggregator.add(event);
    return aggregator.listSums();
  };
  return [
    ...sumEvents(before),
    ...rows.flatMap(({ causes }) => JSON.parse(causes) as ObservedSum[]),
    ...sumEvents(after),
  ];
}
