import { z } from "zod";
import type { Outcome } from "../../gate/call.ts";
import { WardenError } from "../../shared/errors.ts";
import { formatAggregateAmount } from "../../audit-store/indexes/aggregates.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { periodShape } from "./search.ts";
import { sumAggregates, type AggregateSum } from "./aggregates.ts";
import { parsePeriod, toZonedTime, truncateTime } from "./time.ts";
import type { AuditView } from "./view.ts";

const MAX_SPANS = 1000;
const DAY_MS = 86_400_000;
const STEPS = ["hour", "day", "week", "month"] as const;

export const overviewQuerySchema = z.strictObject({
  ...periodShape,
  step: z.enum(STEPS).optional().describe("The default depends on the period. The default period is the last 30 days."),
  tool: z.string().optional(),
});

const createOutcomeSchema = <T extends z.ZodType>(value: T): z.ZodObject<Record<Outcome, T>> =>
  z.object({ allow: value, deny: value, review: value, duplicate: value });

const totalsSchema = z.object({
  calls: createOutcomeSchema(z.number()),
  value: z
    .record(z.string(), createOutcomeSchema(z.string()))
    .describe("The requested amounts, not the settled ones, by currency and as decimals."),
});

export const overviewResponseSchema = z.object({
  tz: z.string(),
  step: z.enum(STEPS),
  from: z.string().describe("The start of the first step."),
  to: z.string().describe("The end of the last step."),
  period: z
    .object({ from: z.string(), to: z.string() })
    .describe("The exact period whose calls are counted. The first and last steps may be partial."),
  total: totalsSchema,
  series: z.array(totalsSchema.extend({ start: z.string() })),
});

export type Overview = z.output<typeof overviewResponseSchema>;

function computeTotals(sums: AggregateSum<"currency">[]): z.output<typeof totalsSchema> {
  const calls = { allow: 0, deny: 0, review: 0, duplicate: 0 };
  const minor = new Map<string, Record<Outcome, bigint>>();
  for (const sum of sums) {
    calls[sum.outcome] += sum.calls;
    if (sum.currency === "") continue;
    minor.getOrInsert(sum.currency, { allow: 0n, deny: 0n, review: 0n, duplicate: 0n })[sum.outcome] += BigInt(
      sum.minor,
    );
  }
  const value: Record<string, Record<Outcome, string>> = {};
  for (const currency of [...minor.keys()].sort()) {
    const formatAmount = (outcome: Outcome): string => formatAggregateAmount(minor.get(currency)![outcome], currency);
    value[currency] = {
      allow: formatAmount("allow"),
      deny: formatAmount("deny"),
      review: formatAmount("review"),
      duplicate: formatAmount("duplicate"),
    };
  }
  return { calls, value };
}

/** Computes call counts and payment values by outcome, as a time series. */
export async function computeOverview(
  view: AuditView,
  query: z.output<typeof overviewQuerySchema>,
  nowMs = Date.now(),
): Promise<Overview> {
  const period = parsePeriod(query, query.tz, nowMs);
  const toMs = period.toMs ?? Math.max(nowMs, period.fromMs ?? 0) + 1;
  const fromMs = period.fromMs ?? toMs - 30 * DAY_MS;
  const days = (toMs - fromMs) / DAY_MS;
  const step = query.step ?? (days < 3.1 ? "hour" : days < 125 ? "day" : days < 750 ? "week" : "month");

  const edges = [truncateTime(toZonedTime(fromMs, query.tz), step)];
  while (edges.at(-1)!.epochMilliseconds < toMs) {
    if (edges.length > MAX_SPANS) {
      throw new WardenError(
        "invalid_query",
        `The period has more than ${MAX_SPANS} ${step}s. Shorten it or lengthen the step.`,
      );
    }
    const next = edges.at(-1)!.add({ [`${step}s`]: 1 });
    // If daylight saving time starts at midnight, that day starts at 01:00. The next day must start at 00:00 again.
    edges.push(step === "hour" ? next : truncateTime(next, step));
  }
  const tool = query.tool === undefined ? undefined : escapeInvisible(query.tool);
  const sums = await sumAggregates(
    view,
    edges.map((edge) => edge.epochMilliseconds),
    ["currency"],
    { tool, range: await view.findRange(fromMs, toMs) },
  );
  const spans = edges.slice(1).map((): AggregateSum<"currency">[] => []);
  for (const sum of sums) spans[sum.span]!.push(sum);
  const isUtc = /^(utc|gmt)$/i.test(query.tz);
  const starts = edges.map((edge) => (isUtc ? edge.toInstant().toString() : edge.toString({ timeZoneName: "never" })));
  return {
    tz: query.tz,
    step,
    from: starts[0]!,
    to: starts.at(-1)!,
    period: { from: new Date(fromMs).toISOString(), to: new Date(toMs).toISOString() },
    total: computeTotals(sums),
    series: spans.map((span, index) => ({ start: starts[index]!, ...computeTotals(span) })),
  };
}
