import { z } from "zod";
import { listProposals, proposeClearance } from "../../app/screening/clearances.ts";
import { publishClearances } from "../../app/screening/publish-clearances.ts";
import { screenAgainstActiveLists } from "../../app/screening/screen-active-lists.ts";
import { ATTRIBUTE_NAMES } from "../../gate/screening.ts";
import { defineRoute, type Route } from "../route.ts";
import { ActionReason, createPageSchema, pagingFields, PolicyEvent } from "../schemas.ts";

const ScreenRequest = z
  .strictObject({
    name: z.string().trim().max(1000).default("").describe("Without `account`, it is also screened as an identifier."),
    account: z.string().trim().max(512).default(""),
    kind: z.string().max(100).optional().describe("Like the fact `payee.kind`."),
    birth_date: z.string().max(100).optional().describe("Like the fact `payee.birth_date`."),
    country: z.string().max(100).optional().describe("Like the fact `payee.country`."),
  })
  .refine(({ name, account }) => name !== "" || account !== "", "needs a name or an account");

const ScreenResponse = z.object({
  outcome: z.enum(["allow", "deny", "review"]).describe("The outcome that the lists alone would give a payment."),
  matches: z.array(
    z.object({
      list: z.string(),
      id: z.string(),
      name: z.string(),
      score: z.number(),
      exact: z.boolean(),
      agreements: z.array(z.enum(ATTRIBUTE_NAMES)).optional(),
      conflicts: z.array(z.enum(ATTRIBUTE_NAMES)).optional(),
      cleared: z.boolean(),
    }),
  ),
  blocked: z.string().nullable().describe("The entry that lists the account, as list:id."),
  policy_version: z.string(),
});

const ProposalRequest = z.strictObject({
  approval: z.string().max(128).describe("An approval that has a `payee_near_match` reason."),
  ref: z.string().max(1100).optional().describe("The `ref` of that reason, if the approval has several."),
  item: z.int().min(0).optional().describe("The item of a batch, if several match that entry."),
  reason: ActionReason,
});

const Proposal = z.object({
  id: z.string(),
  at: z.string(),
  state: z.enum(["proposed", "published"]).describe("`published` if the active policy has this clearance."),
  decision: z.string(),
  payee: z.string().describe("The identifier key of the payee's account."),
  name: z.string(),
  list: z.string(),
  entry: z.string(),
  listed_name: z.string(),
  by: z.string(),
  reason: z.string(),
});

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/policy/screen",
    summary: "Screen a name or an account against the live lists",
    roles: ["admin", "auditor", "approver"],
    body: ScreenRequest,
    responseType: ScreenResponse,
    handle: ({ services, body }): Promise<z.infer<typeof ScreenResponse>> => screenAgainstActiveLists(services, body),
  }),
  defineRoute({
    method: "post",
    path: "/v1/clearances",
    summary: "Propose to clear a false near match. It has no effect until an admin publishes it",
    roles: ["approver", "admin"],
    body: ProposalRequest,
    responseType: Proposal,
    handle: ({ services, caller, body }) => proposeClearance(services, { ...body, by: caller.subject }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/clearances",
    summary: "The proposed clearances, newest first",
    roles: ["admin", "auditor", "approver"],
    query: z.strictObject(pagingFields),
    responseType: createPageSchema(Proposal),
    handle: ({ services, query }) => listProposals(services, query),
  }),
  defineRoute({
    method: "post",
    path: "/v1/clearances/publish",
    summary: "Publish the live policy with proposed clearances added",
    roles: ["admin"],
    body: z.strictObject({ proposals: z.array(z.string().max(128)).min(1).max(500), reason: ActionReason }),
    responseType: PolicyEvent,
    handle: ({ services, caller, body }) => publishClearances(services, { ...body, by: caller.subject }),
  }),
  defineRoute({
    method: "delete",
    path: "/v1/clearances/{id}",
    summary: "Dismiss a proposed clearance",
    roles: ["admin"],
    body: z.strictObject({ reason: ActionReason }),
    responseType: z.object({ id: z.string().describe("The dismissal's event."), proposal: z.string() }),
    async handle({ services, caller, params: { id: proposal = "" }, body: { reason } }) {
      const { id } = await services.journal.submit({
        type: "clearance",
        act: "dismiss",
        proposal,
        by: caller.subject,
        reason,
      });
      return { id, proposal };
    },
  }),
];
