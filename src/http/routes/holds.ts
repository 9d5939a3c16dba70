import { z } from "zod";
import type * as wire from "../../client/wire.ts";
import { listOpenHolds, submitResult } from "../../app/holds.ts";
import type { Route } from "../route.ts";
import { defineRoute } from "../route.ts";
import { createPageSchema, pagingFields, Payment, ActionReason, Total } from "../schemas.ts";

/** Enough for a full batch whose ledger references have the maximum length. */
const MAX_RESULT_BYTES = 512 * 1024;

const Status = z.enum(["succeeded", "failed", "unknown", "returned"]);
const LedgerRef = z.string().min(1).max(255).nullish().describe("The provider's or the ledger's own reference.");
const ItemState = z.object({ state: z.enum([...Status.options, "in_flight"]), ledger_ref: z.string().optional() });
const Result = ItemState.extend({
  id: z.string(),
  items: z.array(ItemState).optional(),
}) satisfies z.ZodType<wire.ResultAnswer>;

function createResultFields<Schema extends z.ZodType>(status: Schema) {
  return {
    status: status.nullish().describe("Required, unless the call is a batch and `items` is given."),
    ledger_ref: LedgerRef,
    item: z.int().min(0).nullish().describe("For a batch: the index of the only item that `status` applies to."),
    items: z
      .array(z.strictObject({ status, ledger_ref: LedgerRef }).nullable())
      .nullish()
      .describe("For a batch: the result of each item, in order. Null leaves an item unchanged."),
  };
}

const OpenHold = z.object({
  id: z.string(),
  state: z.enum(["in_flight", "unknown"]),
  unresolved: z.boolean(),
  at: z.string(),
  agent: z.string(),
  principal: z.string(),
  tool: z.string(),
  payment: Payment.optional(),
  totals: z.array(Total).optional(),
  items: z
    .array(ItemState.extend({ payment: Payment.optional().describe("Set if the item has no definite result.") }))
    .optional(),
  ledger_ref: z.string().optional(),
}) satisfies z.ZodType<wire.Hold>;

export const routes: Route[] = [
  defineRoute({
    method: "post",
    path: "/v1/decisions/{id}/result",
    summary: "Report the result of an allowed call",
    roles: ["tool-server"],
    checksRevocation: true,
    body: z.strictObject(createResultFields(Status)),
    maxBodyBytes: MAX_RESULT_BYTES,
    responseType: Result,
    handle: ({ services, caller, params: { id = "" }, body }) =>
      submitResult(services, body, { decision: id, by: caller.subject, surface: caller.surface ?? "", token: caller }),
  }),
  defineRoute({
    method: "post",
    path: "/v1/decisions/{id}/correction",
    summary: "Correct the result of an allowed call",
    roles: ["admin"],
    body: z.strictObject({ ...createResultFields(Status), reason: ActionReason }),
    maxBodyBytes: MAX_RESULT_BYTES,
    responseType: Result,
    handle: ({ services, caller, params: { id = "" }, body }) =>
      submitResult(services, body, { decision: id, by: caller.subject, reason: body.reason, correction: true }),
  }),
  defineRoute({
    method: "get",
    path: "/v1/holds",
    summary: "List holds that have no definite result",
    roles: ["admin", "auditor"],
    query: z.object({ state: z.enum(["open", "unresolved"]).default("open"), ...pagingFields }),
    responseType: createPageSchema(OpenHold),
    handle: ({ services, query }): Promise<wire.Page<wire.Hold>> => listOpenHolds(services, query),
  }),
  defineRoute({
    method: "post",
    path: "/v1/holds/{id}/resolve",
    summary: "Resolve a hold whose result was never reported",
    roles: ["admin"],
    body: z.strictObject({
      ...createResultFields(Status.exclude(["unknown"])),
      reason: ActionReason,
      statement: z.hash("sha256").optional().describe("The SHA-256 of the bank statement that proves the result."),
    }),
    maxBodyBytes: MAX_RESULT_BYTES,
    responseType: Result,
    handle: ({ services, caller, params: { id = "" }, body }) =>
      submitResult(services, body, {
        decision: id,
        by: caller.subject,
        reason: body.reason,
        statement: body.statement,
      }),
  }),
];
