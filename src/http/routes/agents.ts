import { z } from "zod";
import type * as wire from "../../client/wire.ts";
import { getAgentStatus, listBudgetUsage, listDegradedAgents } from "../../app/agents.ts";
import { Name } from "../../identity/index.ts";
import { validateInput } from "../body.ts";
import type { Route } from "../route.ts";
import { defineRoute } from "../route.ts";
import { createPageSchema, pagingFields, ActionReason, Payment } from "../schemas.ts";

const Agent = z.object({
  agent: z.string(),
  pending: z.int(),
  degraded: z.object({ decision: z.string(), at: z.string(), reason: z.string() }).optional(),
}) satisfies z.ZodType<wire.Agent>;

const BudgetUsage = z.object({
  tool: z.string().nullable(),
  per: z.record(z.string(), z.string()),
  window: z.string(),
  limits: z.array(
    z.object({ unit: z.string(), used: z.number(), limit: z.number(), used_text: z.string(), limit_text: z.string() }),
  ),
  share: z.number(),
}) satisfies z.ZodType<wire.BudgetUse>;

function parseAgentParameter(params: Record<string, string>): string {
  return validateInput(z.object({ agent: Name }), params, "query").agent;
}

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/agents",
    summary: "List degraded agents",
    roles: ["admin", "auditor"],
    query: z.object(pagingFields),
    responseType: createPageSchema(
      Agent.extend({
        call: z.object({ tool: z.string(), principal: z.string(), payment: Payment.optional() }).optional(),
      }),
    ),
    handle: ({ services, query }) => listDegradedAgents(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/agents/{agent}",
    summary: "Read an agent's status",
    roles: ["admin", "auditor"],
    responseType: Agent,
    handle: ({ services, params }) => getAgentStatus(services, parseAgentParameter(params)),
  }),
  defineRoute({
    method: "post",
    path: "/v1/agents/{agent}/restore",
    summary: "End an agent's degraded mode",
    roles: ["admin"],
    body: z.strictObject({ reason: ActionReason }),
    responseType: Agent,
    handle: ({ services, caller, params, body: { reason } }) =>
      services.journal.submit({ type: "restore", agent: parseAgentParameter(params), by: caller.subject, reason }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/budgets",
    summary: "List budget usage against limits, highest first",
    roles: ["admin", "auditor"],
    query: z.object({ agent: Name.optional(), limit: pagingFields.limit }),
    responseType: z.object({ items: z.array(BudgetUsage) }),
    handle: async ({ services, query }) => ({ items: await listBudgetUsage(services, query) }),
  }),
];
