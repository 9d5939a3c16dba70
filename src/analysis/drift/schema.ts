import { z } from "zod";

export const driftQuerySchema = z.strictObject({
  weeks: z.coerce.number().int().min(2).max(104).default(8).describe("How many weeks, each from Monday."),
  to: z.string().optional().describe("A date in the last week. By default, today."),
  tz: z.string().optional().describe("The IANA zone of the weeks. By default, the policy's."),
  tool: z.string().optional(),
});

const proportion = z.object({ count: z.number(), calls: z.number() });

const breakdownEntry = z.object({
  name: z.string(),
  before: proportion.extend({ calls: z.number().nullable() }),
  after: proportion.extend({ calls: z.number().nullable() }),
});

const breakdown = z.object({
  reasons: z.array(breakdownEntry),
  agents: z
    .array(breakdownEntry)
    .describe("The agents with the largest increase. `calls` is counted only for a rise, or when `tool` is given."),
  policy_versions: z.array(breakdownEntry),
});

const monitoredOutcome = z.enum(["deny", "review"]);

const week = z.object({
  week: z.string().describe("The date of the week's Monday."),
  calls: z.number(),
  deny: z.number(),
  review: z.number(),
  deny_rate: z.number(),
  review_rate: z.number(),
  rose: z.array(monitoredOutcome).describe("The outcomes whose rate rose significantly."),
});

const rise = z.object({
  tool: z.string(),
  outcome: monitoredOutcome,
  week: z.string(),
  baseline_week: z.string(),
  before: proportion,
  after: proportion,
  p_value: z.number(),
  suspects: z.array(z.enum(["agents", "policy", "spread"])).describe("A few agents, a new policy, or neither."),
  agents: z.array(z.string()).describe("The suspected agents, if `suspects` has `agents`."),
  message: z.string(),
});

const tool = z.object({
  tool: z.string(),
  weeks: z.array(week),
  baseline_week: z
    .string()
    .nullable()
    .describe("The week that the last week is compared with: the latest earlier week with enough calls."),
  breakdown: z.object({ deny: breakdown, review: breakdown }),
});

export const driftResponseSchema = z.object({
  tz: z.string(),
  weeks: z.array(z.string()),
  tools: z.array(tool),
  rises: z.array(rise).describe("The significant rises in the last week."),
});

export type DriftQuery = z.output<typeof driftQuerySchema>;
export type DriftReport = z.output<typeof driftResponseSchema>;
export type Rise = z.output<typeof rise>;
export type Week = z.output<typeof week>;
export type Breakdown = z.output<typeof breakdown>;
export type BreakdownEntry = z.output<typeof breakdownEntry>;
export type MonitoredOutcome = z.output<typeof monitoredOutcome>;
