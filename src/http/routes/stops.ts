import { z } from "zod";
import { findStoppedCall, measureStopCoverage } from "../../app/stops.ts";
import type * as wire from "../../client/wire.ts";
import { WardenError } from "../../shared/errors.ts";
import { STOP_KINDS } from "../../gate/events.ts";
import { Name } from "../../identity/index.ts";
import type { Route } from "../route.ts";
import { defineRoute } from "../route.ts";
import { createPageSchema, pagingFields, ActionReason } from "../schemas.ts";

const Stop = z.object({
  id: z.string(),
  kind: z.enum(STOP_KINDS),
  target: z.string(),
  by: z.string(),
  reason: z.string(),
  at: z.string(),
}) satisfies z.ZodType<wire.Stop>;

const target = Name.optional();

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/stops",
    summary: "Stop an agent, a class, a person, a run, a tool or all writes",
    roles: ["admin"],
    checksRevocation: true,
    body: z
      .strictObject({
        agent: target,
        agent_class: target,
        principal: target,
        run: target,
        tool: target,
        all_writes: z.literal(true).optional(),
        reason: ActionReason,
      })
      .describe("Exactly one target, and a reason."),
    responseType: Stop,
    handle({ services, caller, body }) {
      const [kind, secondKind] = STOP_KINDS.filter((name) => body[name] !== undefined);
      if (!kind || secondKind)
        throw new WardenError("invalid_request", `A stop names exactly one of: ${STOP_KINDS.join(", ")}.`);
      const targetName = kind === "all_writes" ? "" : (body[kind] ?? "");
      return services.journal.submit({
        type: "stop",
        kind,
        target: targetName,
        by: caller.subject,
        reason: body.reason,
        token: caller,
      });
    },
  }),
  defineRoute({
    method: "get",
    path: "/v1/stops",
    summary: "List the active stops",
    roles: ["admin", "auditor", "approver"],
    query: z.object({ kind: z.enum(STOP_KINDS).optional(), ...pagingFields }),
    responseType: createPageSchema(Stop),
    handle: ({ services, query: { kind, ...page } }) =>
      services.journal.list({ indexNames: ["stop"], owner: kind, ...page }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/stops/coverage",
    summary: "Count the latest calls that a stop would apply to, and list the known names of its kind",
    roles: ["admin", "auditor"],
    query: z.strictObject({
      kind: z.enum(STOP_KINDS).exclude(["all_writes"]),
      target: z.string().max(256).default(""),
    }),
    responseType: z.object({ names: z.array(z.string()), call_count: z.int(), scanned_count: z.int() }),
    handle: ({ services, query }) => measureStopCoverage(services, query),
  }),
  defineRoute({
    method: "get",
    path: "/v1/stops/{id}/recent-call",
    summary: "Find a recent call that a stop applies to",
    roles: ["admin", "auditor"],
    responseType: z.object({
      decision: z.string().nullable().describe("null if none was found, which suggests a misspelt target."),
    }),
    handle: ({ services, params: { id = "" } }) => findStoppedCall(services, id),
  }),
  defineRoute({
    method: "delete",
    path: "/v1/stops/{id}",
    summary: "Lift a stop",
    roles: ["admin"],
    body: z.strictObject({ reason: ActionReason.optional() }),
    responseType: Stop,
    handle: ({ services, caller, params: { id = "" }, body: { reason } }) =>
      services.journal.submit({ type: "lift", stop: id, by: caller.subject, reason }),
  }),
];
