import { z } from "zod";
import { APPROVAL_READER_ROLES, listApprovals, submitVote, submitVotes, waitForApproval } from "../../app/approvals.ts";
import { getApprovalHistory } from "../../app/inbox/history.ts";
import { previewApproval } from "../../app/inbox/preview.ts";
import { approvalFacetsSchema, approvalHistorySchema } from "../../app/inbox/schema.ts";
import {
  APPROVAL_STATES,
  approvalFilterSchema,
  approvalSortSchema,
  listApprovalFacets,
} from "../../app/inbox/search.ts";
import { contextSchema } from "../../audit/explain/schema.ts";
import type * as wire from "../../client/wire.ts";
import { defineRoute, type Route } from "../route.ts";
import { Observed, pagingFields, Payment, Reason, Total } from "../schemas.ts";

const MAX_BULK_VOTES = 500;

const StateFilter = z.enum([...APPROVAL_STATES, "all"]).default("pending");
const Comment = z.string().max(2000).nullish();

const Requirements = z.array(z.object({ count: z.int(), groups: z.array(z.string()) }));
const VoteRefusal = z.object({ code: z.string(), message: z.string() }).optional();

const Approval = z.object({
  id: z.string(),
  state: z.enum(APPROVAL_STATES),
  decision: z.string(),
  agent: z.string(),
  agent_class: z.string(),
  principal: z.string(),
  run: z.string(),
  tool: z.string(),
  args: z.unknown(),
  payment: Payment.optional(),
  variant: z.string().optional(),
  items: z.array(z.object({ payment: Payment, payee: z.unknown() })).optional(),
  totals: z.array(Total).optional(),
  payee: z.unknown().optional(),
  evidence: z.array(z.string()).optional(),
  reasons: z.array(Reason),
  needs: Requirements,
  still_needed: Requirements.describe("The part of `needs` that no valid vote meets yet."),
  cannot_approve: VoteRefusal.describe("The error that the caller would get by approving now."),
  cannot_reject: VoteRefusal.describe("The error that the caller would get by rejecting now."),
  approvers: z.array(
    z.object({ by: z.string(), at: z.string(), groups: z.array(z.string()), comment: z.string().optional() }),
  ),
  rejected_by: z.string().optional(),
  comment: z.string().optional(),
  escalated_to: z.array(z.string()),
  escalates_at: z.string().optional(),
  created_at: z.string(),
  expires_at: z.string(),
  used_by: z.string().optional(),
}) satisfies z.ZodType<wire.Approval>;

function listStates(state: z.output<typeof StateFilter>): readonly wire.ApprovalState[] {
  return state === "all" ? APPROVAL_STATES : [state];
}

export const routes: Route[] = [
  defineRoute({
    method: "get",
    path: "/v1/approvals",
    summary: "List approvals",
    roles: APPROVAL_READER_ROLES,
    query: approvalFilterSchema.extend({ state: StateFilter, sort: approvalSortSchema, ...pagingFields }),
    responseType: z.object({
      items: z.array(
        Approval.extend({
          rejected_before: z
            .array(z.string())
            .describe("The latest rejected approvals with the same payee and the same amount or reference."),
        }),
      ),
      next: z.int().nullable(),
      total: z.int().describe("The number of matches on all pages."),
    }),
    handle: ({ services, caller, query: { state, ...query } }) =>
      listApprovals(services, caller, { states: listStates(state), ...query }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/approvals/facets",
    summary: "List the values by which approvals can be filtered",
    roles: APPROVAL_READER_ROLES,
    query: z.strictObject({ state: StateFilter }),
    responseType: approvalFacetsSchema,
    handle: ({ services, query }) => listApprovalFacets(services, listStates(query.state)),
  }),
  defineRoute({
    method: "get",
    path: "/v1/approvals/{id}/preview",
    summary: "Preview the decision that the call would get now if it were approved",
    roles: APPROVAL_READER_ROLES,
    responseType: z.object({
      outcome: z.enum(["allow", "deny", "review", "duplicate"]),
      reasons: z.array(Reason),
      observed: Observed.optional(),
      limits: contextSchema.shape.limits.describe("The limits of the active policy, with their current usage."),
    }),
    handle: ({ services, params: { id = "" } }) => previewApproval(services, id),
  }),
  defineRoute({
    method: "get",
    path: "/v1/approvals/{id}/history",
    summary: "Show an approval's payee changes, the rejections of the same payment, and what replaced it",
    roles: APPROVAL_READER_ROLES,
    responseType: approvalHistorySchema,
    handle: ({ services, params: { id = "" } }) => getApprovalHistory(services, id),
  }),
  defineRoute({
    method: "get",
    path: "/v1/approvals/{id}",
    summary: "Read an approval, or wait for it to be decided",
    roles: ["tool-server", ...APPROVAL_READER_ROLES],
    query: z.object({
      wait: z.coerce.number().min(0).max(60).default(0).describe("Seconds to wait while it is pending."),
    }),
    responseType: Approval,
    handle({ services, caller, params: { id = "" }, query, response }) {
      const isCanceled = (): boolean => response.closed || services.shutdownSignal.aborted;
      return waitForApproval(services, caller, id, { timeoutMs: query.wait * 1000, isCanceled });
    },
  }),
  ...(["approve", "reject"] as const).map((type) =>
    defineRoute({
      method: "post",
      path: `/v1/approvals/{id}/${type}`,
      summary: type === "approve" ? "Approve a pending call" : "Reject a pending call permanently",
      roles: ["approver"],
      checksRevocation: true,
      body: z.strictObject({ comment: Comment }),
      responseType: Approval,
      handle: ({ services, caller, params: { id = "" }, body }) =>
        submitVote(services, caller, { type, approval: id, comment: body.comment ?? undefined }),
    }),
  ),
  ...(["approve", "reject"] as const).map((type) =>
    defineRoute({
      method: "post",
      path: `/v1/approvals/${type}`,
      summary: `${type === "approve" ? "Approve" : "Reject"} several pending calls, with an event and a result for each`,
      roles: ["approver"],
      body: z.strictObject({ approvals: z.array(z.string().max(128)).min(1).max(MAX_BULK_VOTES), comment: Comment }),
      responseType: z.object({
        results: z.array(
          z.object({
            approval: z.string(),
            state: z.enum(APPROVAL_STATES).optional().describe("The state after the vote, if it was recorded."),
            error: VoteRefusal,
          }),
        ),
      }),
      handle: async ({ services, caller, body: { approvals, comment } }) => ({
        results: await submitVotes(services, caller, { type, approvals, comment: comment ?? undefined }),
      }),
    }),
  ),
];
