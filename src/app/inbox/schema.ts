import { z } from "zod";
import type { Limits } from "../../audit/explain/schema.ts";
import type { Outcome, Reason } from "../../gate/call.ts";
import type { ApprovalState, Observed } from "../../gate/events.ts";

// The responses of the inbox's routes. The console imports these types, so this file imports no server code.

/** Each costs a search of the log. */
export const MAX_PAYEE_CHANGES = 25;

const payeeDetails = z.object({ account: z.string(), payee: z.unknown().describe("The payee facts.") });

export const approvalHistorySchema = z.object({
  payee_changes: z
    .array(
      z.object({
        item: z.int().optional(),
        previous: payeeDetails
          .extend({ decision: z.string(), at: z.string() })
          .nullable()
          .describe("The details at the last allowed payment. Null if the payee has never been paid."),
        current: payeeDetails,
      }),
    )
    .describe(`One entry for each of the first ${MAX_PAYEE_CHANGES} \`payee_changed\` reasons.`),
  rejections: z
    .array(
      z.object({
        id: z.string(),
        agent: z.string(),
        created_at: z.string(),
        amount: z.string().optional(),
        reference: z.string().optional(),
        rejected_by: z.string().optional(),
        comment: z.string().optional(),
      }),
    )
    .describe("The approvals in `rejected_before`."),
  replacement: z
    .object({
      cause: z.enum(["payee_changed", "payment_changed", "new_reasons", "approvers_changed", "votes_void", "observed"]),
      approval: z.string().optional().describe("The approval that replaced this one."),
      reasons: z.array(z.string()).describe("For `new_reasons`: the messages that the approvers had not seen."),
    })
    .nullable(),
});

export type ApprovalHistory = z.output<typeof approvalHistorySchema>;
export type PayeeDetails = z.output<typeof payeeDetails>;

export const approvalFacetsSchema = z.object({
  agent: z.array(z.string()),
  principal: z.array(z.string()),
  tool: z.array(z.string()),
  reason: z.array(z.string()),
  currency: z.array(z.string()),
});

export type ApprovalFacets = z.output<typeof approvalFacetsSchema>;

export interface ApprovalPreview {
  outcome: Outcome;
  reasons: Reason[];
  observed?: Observed;
  limits: Limits | null;
}

/** Has the approval's `state` after a recorded vote, or the `error` that refused the vote. */
export interface VoteResult {
  approval: string;
  state?: ApprovalState;
  error?: { code: string; message: string };
}
