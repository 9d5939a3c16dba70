import { updateAgent } from "./agents.ts";
import type { Reason } from "../call.ts";
import type { Approval } from "../state/entries.ts";
import { WardenError } from "../../shared/errors.ts";
import type { ApprovalState, Event, Preconditions } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import { coversPayments, getDisplayedPayments } from "../payments/approved-payments.ts";
import type { PreparedCall } from "../decision/prepare.ts";
import { findVoteError, getRequirements, listUnfilledSeats } from "../people/quorum.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, formatCurrentTime, readEntry, writeEntry } from "../state/state.ts";
import { quoteValue } from "../../shared/text.ts";
import { buildApprovalKey } from "../state/keys.ts";

export interface VoteCommand {
  type: "approve" | "reject";
  approval: string;
  by: string;
  /** From the user's token. */
  groups: string[];
  comment?: string;
}

/** Returns the approval at `context.now`. Past `expires_at` it is expired, even if its timer has not fired. */
export function readApproval(context: Context, id: string): Approval | undefined {
  const approval = parseSeqFromId(id) === undefined ? undefined : readEntry(context, buildApprovalKey(id));
  return approval && isOpen(approval) && approval.expires_at <= formatCurrentTime(context)
    ? { ...approval, state: "expired" }
    : approval;
}

function isOpen({ state }: Approval): boolean {
  return state === "pending" || state === "approved";
}

/** Returns the status of `approval` for a call that is sent again under the same idempotency key. */
export function getApprovalStatus(
  context: Context,
  approval: Approval,
  prepared: PreparedCall,
): NonNullable<Preconditions["approval"]> {
  const { id, expires_at, reasons } = approval;
  const isSamePayee = coversPayments(approval, prepared);
  if (isSamePayee && approval.state === "pending") return { id, expires_at, state: "pending", reasons };
  const granted = isSamePayee && approval.state === "approved" && listUnfilledSeats(context, approval).length === 0;
  return { id, expires_at, state: granted ? "approved" : "void", reasons };
}

function saveApproval(context: Context, approval: Approval): Approval {
  const key = buildApprovalKey(approval.id);
  const pendingDelta = Number(approval.state === "pending") - Number(readEntry(context, key)?.state === "pending");
  if (pendingDelta !== 0) updateAgent(context, approval.agent, ({ pending }) => ({ pending: pending + pendingDelta }));
  writeEntry(context, key, approval);
  return approval;
}

function getNextEscalationTime(context: Context, escalationCount: number): string | undefined {
  const { escalate_after, escalate_to } = context.policy.settings.approvals;
  // If `escalate_to` is empty, the original approvers get one reminder.
  return escalationCount < Math.max(1, escalate_to.length)
    ? new Date(context.now + escalate_after.ms).toISOString()
    : undefined;
}

export function openApproval(
  context: Context,
  id: string,
  decision: string,
  prepared: PreparedCall,
  reasons: Reason[],
): Approval {
  const { settings } = context.policy;
  const { agent, agent_class, principal, run, tool, args, evidence } = prepared.call;
  const displayed = getDisplayedPayments(prepared);
  const expiresAtMs = context.now + settings.approvals.expire_after.ms;
  // The id is new. Marking its entry as absent saves the store a fetch.
  writeEntry(context, buildApprovalKey(id), undefined);
  return saveApproval(context, {
    id,
    state: "pending",
    decision,
    agent,
    agent_class,
    principal,
    run,
    tool,
    args,
    ...displayed,
    evidence,
    reasons,
    needs: getRequirements(settings, { tool, ...displayed }),
    approvers: [],
    escalated_to: [],
    escalates_at: getNextEscalationTime(context, 0),
    created_at: formatCurrentTime(context),
    expires_at: new Date(expiresAtMs).toISOString(),
    until: expiresAtMs + settings.retention.keys.ms,
  });
}

/** Closes an approval that a call has redeemed, or that a new approval replaces. */
export function closeApproval(context: Context, id: string, state: ApprovalState, used_by?: string): void {
  const approval = readApproval(context, id);
  if (approval) saveApproval(context, isOpen(approval) ? { ...approval, state, used_by } : approval);
}

export function castVote(
  { type, approval: id, by, groups, comment }: VoteCommand,
  context: Context,
): { event: Event; result: Approval } {
  const existing = readApproval(context, id);
  if (!existing) throw new WardenError("approval_not_found", `No approval has the id ${quoteValue(id)}.`, "not_found");
  const error = findVoteError(context, existing, { by, groups }, type);
  if (error) throw error;

  const approval = applyVote({ type, approval: id, by, groups, comment }, existing, context);
  const { decision, state } = approval;
  return {
    event: { ...createEnvelope(context, "approval"), approval: id, decision, act: type, by, groups, comment, state },
    result: approval,
  };
}

/** Adds a vote to `existing`, without checking who cast it. */
export function applyVote({ type, by, groups, comment }: VoteCommand, existing: Approval, context: Context): Approval {
  const { settings } = context.policy;
  const approval = { ...existing, needs: getRequirements(settings, existing) };
  if (type === "reject") return saveApproval(context, { ...approval, state: "rejected", rejected_by: by, comment });
  approval.approvers = [...existing.approvers, { by, at: formatCurrentTime(context), groups, comment }];
  if (listUnfilledSeats(context, approval).length === 0) approval.state = "approved";
  return saveApproval(context, approval);
}

/** Records an expiry, or escalates an approval that is pending past `escalates_at` to the next group. */
export function runApprovalTimer(context: Context, id: string): Event | undefined {
  const stored = readEntry(context, buildApprovalKey(id));
  const approval = readApproval(context, id);
  if (!stored || !approval || !isOpen(stored)) return undefined;
  const eventFields = { ...createEnvelope(context, "approval"), approval: id, decision: approval.decision };
  if (approval.state === "expired")
    return { ...eventFields, act: "expire", state: saveApproval(context, approval).state };
  if (approval.state !== "pending" || !approval.escalates_at || approval.escalates_at > formatCurrentTime(context))
    return undefined;

  const escalationCount = approval.escalated_to.length;
  const groups = context.policy.settings.approvals.escalate_to.slice(escalationCount, escalationCount + 1);
  const escalated_to = [...approval.escalated_to, ...groups];
  saveApproval(context, {
    ...approval,
    escalated_to,
    escalates_at: getNextEscalationTime(context, escalationCount + 1),
  });
  return { ...eventFields, act: "escalate", groups, state: "pending" };
}
