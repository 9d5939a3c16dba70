import { z } from "zod";
import { issueAgentCredential } from "../../app/credentials.ts";
import { revokeSubject } from "../../app/revocations.ts";
import { CallerSchema, IdentitySchema, MAX_CREDENTIAL_TTL_S, Name, ROLES } from "../../identity/index.ts";
import { defineRoute } from "../route.ts";
import type { Route } from "../route.ts";
import { ActionReason } from "../schemas.ts";

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/credentials",
    summary: "Issue a short-lived credential for one agent, person, run and tool surface",
    roles: ["orchestrator"],
    body: IdentitySchema.extend({
      ttl_s: z
        .int()
        .min(1)
        .max(MAX_CREDENTIAL_TTL_S)
        .optional()
        .describe("The lifetime in seconds. Default: the maximum."),
    }),
    responseType: z.object({ credential: z.string(), expires_at: z.iso.datetime() }),
    handle: ({ services, caller, body: { ttl_s, ...identity } }) =>
      issueAgentCredential(services, caller, identity, ttl_s),
  }),
  defineRoute({
    method: "get",
    path: "/v1/me",
    summary: "Show the caller's subject and roles",
    roles: ROLES,
    responseType: CallerSchema,
    handle: ({ caller: { subject, roles, surface, groups } }) => ({ subject, roles, surface, groups }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/revocations",
    summary: "Revoke every caller token and console session issued to a subject until now",
    roles: ["admin"],
    body: z.strictObject({ subject: Name, reason: ActionReason }),
    responseType: z.object({
      id: z.string(),
      seq: z.int(),
      at: z.string(),
      subject: z.string(),
      issued_until: z.string(),
      by: z.string(),
      reason: z.string(),
    }),
    handle: ({ services, caller, body }) => revokeSubject(services, { ...body, by: caller.subject }),
  }),
];
