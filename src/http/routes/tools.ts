import { z } from "zod";
import { authenticateAgent } from "../../app/calls/authenticate-agent.ts";
import { listPermittedTools } from "../../app/calls/list-tools.ts";
import { resolveContentKey } from "../../app/tools/content-key.ts";
import { reportToolChange } from "../../app/tools/report-change.ts";
import type * as wire from "../../client/wire.ts";
import { defineRoute, type Route } from "../route.ts";
import { AgentCredential } from "../schemas.ts";

const Tier = z.enum(["read", "draft", "write", "high_impact"]);

const ToolsResponse = z.object({
  tools: z.array(
    z.object({
      name: z.string(),
      tier: Tier,
      returns_outside_text: z.boolean(),
      returns_private_data: z.boolean(),
      needs_evidence: z.boolean(),
      has_secrets: z.boolean(),
      pin: z.string().optional(),
      variants: z
        .array(z.object({ when: z.record(z.string(), z.array(z.string().nullable())), tier: Tier }))
        .optional(),
    }),
  ),
  policy_tools: z.array(z.string()).optional(),
  run: z.string(),
  policy_version: z.string(),
}) satisfies z.ZodType<wire.ToolsAnswer>;

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/tools",
    summary: "List the tools that an agent and its principal may use",
    roles: ["tool-server"],
    body: z.strictObject({ credential: AgentCredential }),
    responseType: ToolsResponse,
    handle: async ({ services, caller, body }): Promise<wire.ToolsAnswer> =>
      listPermittedTools(services, await authenticateAgent(services, caller, body.credential)),
  }),
  defineRoute({
    method: "post",
    path: "/v1/tools/key",
    summary: "Get the current idempotency key of a call whose key is derived from its content",
    roles: ["tool-server"],
    body: z.strictObject({ credential: AgentCredential, content_key: z.string().min(1).max(200) }),
    responseType: z.object({ idempotency_key: z.string() }),
    handle: async ({ services, caller, body }) =>
      resolveContentKey(services, await authenticateAgent(services, caller, body.credential), body.content_key),
  }),
  defineRoute({
    method: "post",
    path: "/v1/tools/changes",
    summary: "Report the hash of a tool's definition, which raises an alert if it differs from the tool's pin",
    roles: ["tool-server"],
    body: z.strictObject({
      credential: AgentCredential,
      tool: z.string(),
      pin: z.string().regex(/^sha256:[\da-f]{64}$/),
    }),
    responseType: z.object({ changed: z.boolean() }),
    handle: async ({ services, caller, body }) =>
      reportToolChange(services, await authenticateAgent(services, caller, body.credential), body.tool, body.pin),
  }),
];
