import { z } from "zod";
import { previewCall } from "../../app/calls/preview-call.ts";
import { Name } from "../../identity/index.ts";
import type { JsonObject } from "../../shared/json.ts";
import { defineRoute, type Route } from "../route.ts";
import { Observed, Reason } from "../schemas.ts";

const PreviewRequest = z.strictObject({
  agent_class: Name,
  principal: Name,
  tool: z.string().min(1).max(256),
  args: z.looseObject({}).default({}),
  facts: z.looseObject({}).default({}).describe("The configured fact sources are also queried."),
  agent: Name.default("preview").describe("Name a real agent to apply its budgets and stops."),
  run: Name.default("preview"),
  idempotency_key: z.string().min(1).max(255).optional().describe("Default: a new key."),
  evidence: z.array(z.string().max(64)).max(100).optional(),
});

const PreviewResponse = z.object({
  outcome: z.enum(["allow", "deny", "review", "duplicate"]),
  reasons: z.array(Reason),
  observed: Observed.optional(),
  policy_version: z.string(),
});

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/policy/preview",
    summary: "Preview the decision on a call, without changing any state",
    roles: ["admin", "auditor"],
    body: PreviewRequest,
    responseType: PreviewResponse,
    handle: ({ services, caller, body }): Promise<z.infer<typeof PreviewResponse>> =>
      previewCall(services, {
        ...body,
        args: body.args as JsonObject,
        facts: body.facts as JsonObject,
        caller: caller.subject,
      }),
  }),
];
