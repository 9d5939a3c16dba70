import { z } from "zod";
import { acceptClock, acknowledgeLoss } from "../../app/journal/acknowledge.ts";
import type { Route } from "../route.ts";
import { defineRoute } from "../route.ts";
import { ActionReason } from "../schemas.ts";

const Acknowledgement = z.looseObject({
  id: z.string(),
  at: z.string(),
  subject: z.enum(["lost_commits", "clock"]),
  by: z.string(),
  reason: z.string(),
  detail: z.string().describe("The condition that Warden had detected."),
});

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/journal/acknowledge-loss",
    summary: "Acknowledge that the database has lost commits, so that calls are decided again",
    roles: ["admin"],
    body: z.strictObject({ reason: ActionReason }),
    responseType: Acknowledgement,
    handle: ({ services, caller, body: { reason } }) => acknowledgeLoss(services, { by: caller.subject, reason }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/journal/accept-clock",
    summary: "Accept the database's clock, and advance log time to it",
    roles: ["admin"],
    body: z.strictObject({
      reason: ActionReason,
      ignore_host_clock: z.boolean().optional().describe("Advance log time even if the host's clock disagrees."),
    }),
    responseType: Acknowledgement,
    handle: ({ services, caller, body }) =>
      acceptClock(services, { by: caller.subject, reason: body.reason, ignoreHostClock: body.ignore_host_clock }),
  }),
];
