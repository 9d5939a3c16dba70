import { z } from "zod";

const count = z.number().int();
const outcome = z.enum(["allow", "deny", "review", "duplicate"]);
const totals = z.array(z.object({ currency: z.string(), amount: z.string(), text: z.string() }));

export const CHANGE_KINDS = ["newly_denied", "newly_reviewed", "newly_allowed"] as const;
export type ChangeKind = (typeof CHANGE_KINDS)[number];

const difference = z.object({
  change: z.enum(CHANGE_KINDS),
  seq: count,
  id: z.string(),
  at: z.string(),
  agent: z.string(),
  principal: z.string(),
  tool: z.string(),
  recorded: outcome,
  draft: outcome,
  amount: z.string().optional().describe("In major units. For a batch in one currency, its total."),
  currency: z.string().optional(),
  payee: z.string().optional(),
  payee_name: z.string().optional(),
  item_count: count.optional().describe("The number of payments, for a batch."),
  reasons: z
    .array(z.object({ code: z.string(), message: z.string() }))
    .describe("The reasons under the draft or, for a newly allowed call, the recorded reasons."),
  uncertain: z.boolean().describe("The draft needs a fact that was never recorded."),
});

const group = z.object({
  calls: count,
  totals,
  reasons: z.array(z.object({ code: z.string(), calls: count })),
  payee_count: count.describe("The number of distinct payees, capped at 10,000."),
  payees: z
    .array(z.object({ payee: z.string(), name: z.string().optional(), calls: count, totals }))
    .describe("The 100 payees with the most calls."),
});

export const reportSchema = z.object({
  version: z.string(),
  first_at: z.string().nullable(),
  last_at: z.string().nullable(),
  decisions: count,
  difference_count: count,
  newly_denied: group,
  newly_reviewed: group,
  newly_allowed: group,
  already_live: count.describe("Calls excluded because the live policy changes their outcome in the same way."),
  approvals: z.object({
    before: count,
    draft: count,
    added: count,
    added_per_day: z.number().describe("A period under a day counts as one day."),
    busiest_day: z.object({ date: z.string(), approvals: count }).nullable(),
  }),
  degraded_agents: z
    .array(z.object({ agent: z.string(), at: z.string() }))
    .describe("The first 100 agents that only the draft degrades."),
  assumptions: z.array(z.string()),
  differences: z.array(difference).describe("The first 1,000 differences."),
});

export type Report = z.infer<typeof reportSchema>;
export type Difference = z.infer<typeof difference>;
export type DifferenceGroup = z.infer<typeof group>;
