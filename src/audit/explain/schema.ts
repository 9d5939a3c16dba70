import { z } from "zod";
import type { DecisionEvent, Event } from "../../gate/events.ts";

/** The OpenAPI schema of a logged event. Its other fields depend on `type`. */
const anyEvent = z.looseObject({ v: z.number(), seq: z.number(), at: z.string(), type: z.string(), id: z.string() });
export const eventSchema = anyEvent as unknown as z.ZodType<Event>;
const decisionSchema = anyEvent as unknown as z.ZodType<DecisionEvent>;

const userAction = z.object({ id: z.string(), at: z.string(), by: z.string(), reason: z.string() });

const runRecord = z.object({
  id: z.string(),
  seq: z.number(),
  at: z.string(),
  kind: z.enum(["prompt", "evidence", "artifact"]),
  by: z.string(),
  source: z.string().optional(),
  as_of: z.string().optional(),
  hash: z.string(),
  bytes: z.number(),
  classification: z
    .object({ untrusted: z.boolean(), private: z.boolean(), instructions: z.boolean(), findings: z.array(z.string()) })
    .optional(),
  cited: z.boolean().describe("The call named it as its evidence."),
  status: z
    .enum(["intact", "erased", "missing", "altered"])
    .describe("`missing`: the text is absent, and the log has no erasure. `altered`: its hash differs from the log's."),
  text: z.string().nullable().describe("Untrusted text from an agent or a third party. Null unless `intact`."),
  truncated: z.boolean(),
  erasure: userAction.optional(),
});

const result = z.object({
  state: z.enum(["in_flight", "succeeded", "failed", "unknown", "returned"]),
  ledger_ref: z.string().nullable(),
});

const limits = z.object({
  tier: z.string(),
  approval_above: z.string().nullable().describe("In the payment's currency."),
  calls_per_minute: z.object({ limit: z.number(), used: z.number() }).nullable(),
  budgets: z
    .array(
      z.object({
        per: z.array(z.string()),
        window: z.string(),
        all_tools: z.boolean(),
        count: z.object({ limit: z.number(), used: z.number().nullable() }).nullable(),
        value: z.object({ limit: z.string().nullable(), used: z.string().nullable() }).nullable(),
        total: z.object({ limit: z.string(), with_call: z.string().nullable() }).nullable(),
      }),
    )
    .describe("`used` is the usage before this call."),
  statements: z.array(z.string()).describe("All of the tool's settings, in words."),
});

const scope = z.object({
  needed: z.string(),
  agent_class: z.array(z.string()).describe("The class's scopes that grant it, with any bound."),
  person: z.array(z.string()),
  person_from: z.enum(["policy", "authorization_service"]),
});

export const explanationSchema = z.object({
  matched: z.enum(["decision", "approval", "ledger_ref"]),
  decision: decisionSchema,
  result: result
    .extend({
      decision: z.string(),
      items: z.array(result).optional().describe("For a batch: the result of each item."),
    })
    .nullable()
    .describe("The result of this allow, or of the allow that the call led to."),
  same_ledger_ref: z
    .array(z.string())
    .describe("Up to 50 other decisions whose results gave the same ledger reference. `omitted` reports any more."),
  policy: z.object({
    version: z.string(),
    time_zone: z.string(),
    published: userAction.extend({ proposed_by: z.string().optional() }).nullable(),
  }),
  scope: scope.nullable().describe("Null for a tool that the policy lacks."),
  limits: limits.nullable(),
  records: z.array(runRecord),
  timeline: z.array(
    z.object({
      kind: z.enum([
        ...["policy", "prompt", "evidence", "artifact", "erasure", "earlier_call", "related"],
        ...["attempt", "decision", "approval", "refusal", "result", "unresolved"],
      ] as const),
      summary: z.string(),
      event: eventSchema,
    }),
  ),
  omitted: z.array(z.string()).describe("What was omitted from a long explanation, and where to find it."),
});

export const contextSchema = z.object({
  approval: z.string(),
  decision: z.string(),
  run: z.string(),
  limits: limits.nullable(),
  records: z.array(runRecord).describe("The run's prompts and evidence up to the call."),
  recent_payments: z
    .array(
      result.extend({
        id: z.string(),
        at: z.string(),
        agent: z.string(),
        principal: z.string(),
        tool: z.string(),
        amount: z.string(),
        currency: z.string(),
        reference: z.string().nullable(),
        approved: z.boolean(),
      }),
    )
    .describe("The latest allowed payments to the same payee, newest first."),
  omitted: z.array(z.string()),
});

export type Explanation = z.output<typeof explanationSchema>;
export type TimelineStep = Explanation["timeline"][number];
export type ApprovalContext = z.output<typeof contextSchema>;
export type RunRecord = z.output<typeof runRecord>;
export type Limits = z.output<typeof limits>;
export type Scope = z.output<typeof scope>;
export type Result = z.output<typeof result>;
