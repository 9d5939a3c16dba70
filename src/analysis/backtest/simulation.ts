import { addToWindow } from "../../gate/budgets/window.ts";
import type { Call, Outcome } from "../../gate/call.ts";
import type { Hold, Run, ReviewBinding } from "../../gate/state/entries.ts";
import type { ApprovalBody, DecisionEvent, Event } from "../../gate/events.ts";
import { eventToCommand, executeCommand, type Command } from "../../gate/commands/execute.ts";
import { inspectCall } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import type { Context } from "../../gate/state/state.ts";
import { getOwnProperty } from "../../shared/json.ts";
import type { PreparedCall } from "../../gate/decision/prepare.ts";
import { readEntry, writeEntry } from "../../gate/state/state.ts";
import type { StateEntry, StateKey } from "../../gate/state/entries.ts";
import { KEY_PREFIX, buildApprovalKey, buildHoldKey } from "../../gate/state/keys.ts";

/** The assumed vote on an approval that the recorded history does not contain. */
export type AssumedVote = "granted" | "rejected";

export interface SimulationOptions {
  assume: AssumedVote;
  /** Policy versions that validate and screen like the simulated policy. Their calls need no second inspection. */
  equivalentVersions: ReadonlySet<string>;
}

/** The simulated policy's result for one recorded event. It is empty for most events that are not calls. */
export interface SimulationResult {
  decision?: DecisionEvent;
  /** The outcome differs from the recorded one, and has not been counted under the call's idempotency key before. */
  differs?: true;
  /** The number of synthetic votes. */
  voteCount?: number;
  /** A synthetic `succeeded` result was reported. */
  settled?: true;
  /** The recorded event rejects a call that this policy allows without approval. */
  overruled?: true;
  /** The call was logged without its content, and no stop or call cap of this policy denies it. */
  unevaluated?: true;
}

// The simulation stores its own entries in the gate's state, so that they are discarded with an abandoned batch and
// spill to disk with the other entries.

/** The entry lists the outcomes that have been counted as differences for one idempotency key and fingerprint. */
function buildCountedOutcomesKey({
  keyDigest,
  fingerprint,
}: PreparedCall): StateKey<StateEntry & { outcomes: Outcome[] }> {
  return `${KEY_PREFIX.simulation}${buildHoldKey(keyDigest)}${fingerprint}`;
}

/** The entry has the id of the approval that replaces a recorded one, or no id if the call was allowed without one. */
function buildSubstituteApprovalKey(approval: string): StateKey<StateEntry & { id?: string }> {
  return `${KEY_PREFIX.simulation}${buildApprovalKey(approval)}`;
}

/** The entry lists the agent's approvals whose expiry has no recorded event. */
function buildUntimedApprovalsKey(agent: string): StateKey<StateEntry & { open: { id: string; expires: number }[] }> {
  return `${KEY_PREFIX.simulation}${KEY_PREFIX.agent}${agent}`;
}

function decideCall(prepared: PreparedCall, context: Context): DecisionEvent {
  return executeCommand({ type: "decide", prepared }, context).event as DecisionEvent;
}

function expireUntimedApprovals(agent: string, context: Context): void {
  const { open } = readEntry(context, buildUntimedApprovalsKey(agent)) ?? {};
  if (!open?.some(({ expires }) => expires <= context.now)) return;
  for (const { id, expires } of open) if (expires <= context.now) executeCommand({ type: "timer", id }, context);
  writeEntry(context, buildUntimedApprovalsKey(agent), { open: open.filter(({ expires }) => expires > context.now) });
}

/** Casts synthetic votes until `approval` is no longer pending. Returns the number of votes. */
function grantApproval(approval: string, { tool }: PreparedCall, context: Context): number {
  const groups = tool?.approvers.flatMap((rule) => rule.groups) ?? [];
  for (let voteCount = 1; ; voteCount++) {
    const command: Command = { type: "approve", approval, by: `assumed approver ${voteCount}`, groups };
    if (executeCommand(command, context).result?.state !== "pending") return voteCount;
  }
}

/** Decides a call. If it needs an approval for which the history has no vote, votes according to `assume`. */
function decideWithAssumedVotes(
  recorded: DecisionEvent,
  prepared: PreparedCall,
  context: Context,
  assume: AssumedVote,
): SimulationResult {
  const callWindowBefore = prepared.callWindow && context.state.get(prepared.callWindow.key);
  const run = context.state.get(prepared.runKey) as Run | undefined;
  const decision = decideCall(prepared, context);
  const simulated: SimulationResult = { decision };
  let finalDecision = decision;
  if (decision.outcome === "review" && decision.approval && recorded.outcome !== "review") {
    const approval = decision.approval.id;
    if (assume === "rejected" && !recorded.approval) {
      const groups = prepared.tool?.approvers.flatMap((rule) => rule.groups) ?? [];
      executeCommand({ type: "reject", approval, by: "assumed approver", groups }, context);
      return { decision, voteCount: 1 };
    }
    simulated.voteCount = grantApproval(approval, prepared, context);
    // The call that redeems the approval is synthetic too, so it must not count toward the call cap or the run's
    // limits.
    if (prepared.callWindow) context.state.set(prepared.callWindow.key, callWindowBefore);
    const runBefore = run ?? { calls: 0, denials: 0, recent: [], repeats: 0 };
    writeEntry(context, prepared.runKey, { ...runBefore, reviewed: readEntry(context, prepared.runKey)?.reviewed });
    finalDecision = decideCall(prepared, context);
  }
  // The history has no result for a call that was not allowed, so its amount would stay in flight forever.
  if (
    finalDecision.outcome === "allow" &&
    finalDecision.type === "decision" &&
    recorded.outcome !== "allow" &&
    finalDecision.idempotency_key
  ) {
    executeCommand({ type: "result", decision: finalDecision.id, status: "succeeded", by: "backtest" }, context);
    simulated.settled = true;
  }
  return simulated;
}

/**
 * Maps the recorded approval to the simulated one: recorded votes use the recorded id, and the expiry times may differ.
 */
function mapRecordedApproval(recorded: DecisionEvent, decision: DecisionEvent, context: Context): void {
  const [recordedApproval, simulatedApproval] = [recorded.approval, decision.approval];
  if (recorded.outcome !== "review" || !recordedApproval) return;
  if (decision.outcome === "allow") writeEntry(context, buildSubstituteApprovalKey(recordedApproval.id), {});
  if (
    decision.outcome !== "review" ||
    !simulatedApproval ||
    (simulatedApproval.id === recordedApproval.id && simulatedApproval.expires_at === recordedApproval.expires_at)
  )
    return;
  writeEntry(context, buildSubstituteApprovalKey(recordedApproval.id), { id: simulatedApproval.id });
  const open = readEntry(context, buildUntimedApprovalsKey(recorded.agent))?.open ?? [];
  if (open.some(({ id }) => id === simulatedApproval.id)) return;
  writeEntry(context, buildUntimedApprovalsKey(recorded.agent), {
    open: [...open, { id: simulatedApproval.id, expires: Date.parse(simulatedApproval.expires_at) }],
  });
}

function simulateOmittedCall(prepared: PreparedCall, context: Context): SimulationResult {
  const { result } = executeCommand({ type: "decide", prepared }, context);
  if (result) return { decision: result };
  if (prepared.callWindow) addToWindow(context, prepared.callWindow);
  return { unevaluated: true };
}

function simulateCall(
  recorded: DecisionEvent,
  context: Context,
  { assume, equivalentVersions }: SimulationOptions,
): SimulationResult {
  const { policy } = context;
  if (recorded.omitted) return simulateOmittedCall(prepareCall(recorded, policy), context);
  const call: Call = equivalentVersions.has(recorded.policy_version) ? recorded : inspectCall(recorded, policy);
  const prepared = prepareCall(call, policy);
  const isBound = call.idempotency_key !== undefined || recorded.approval !== undefined;
  const countedOutcomes = isBound ? readEntry(context, buildCountedOutcomesKey(prepared))?.outcomes : undefined;
  if (countedOutcomes && recorded.standing?.original) {
    // The agent would not have repeated the call if the first attempt had not been allowed.
    const binding = readEntry<Hold | ReviewBinding>(context, prepared.holdKey);
    if (!binding || binding.state === "review") return {};
  }
  expireUntimedApprovals(call.agent, context);
  const simulated = decideWithAssumedVotes(recorded, prepared, context, assume);
  const decision = simulated.decision as DecisionEvent;
  mapRecordedApproval(recorded, decision, context);

  const { outcome } = decision;
  // A call that was allowed after approval would be approved under this policy too.
  const isSameOutcome =
    outcome === recorded.outcome || (outcome === "review" && recorded.outcome === "allow" && recorded.approval);
  // A payment counts as one difference, regardless of how often it was sent.
  const isAlreadyCounted =
    countedOutcomes && (countedOutcomes.includes(outcome) || outcome === "duplicate" || recorded.standing?.original);
  if (
    isSameOutcome ||
    isAlreadyCounted ||
    (countedOutcomes && decision.reasons.some(({ code }) => code === "approval_rejected"))
  )
    return simulated;
  if (isBound)
    writeEntry(context, buildCountedOutcomesKey(prepared), { outcomes: [...(countedOutcomes ?? []), outcome] });
  return { ...simulated, differs: true };
}

function simulateVote(recorded: Event & ApprovalBody, context: Context): SimulationResult {
  const substitute = readEntry(context, buildSubstituteApprovalKey(recorded.approval));
  if (substitute && substitute.id === undefined) return recorded.act === "reject" ? { overruled: true } : {};
  const command = eventToCommand({ ...recorded, approval: substitute?.id ?? recorded.approval }, context.policy);
  // If this policy requires other approvers, assume that one of them would also have rejected the call.
  if (command.type === "reject" && executeCommand(command, context).error?.code === "not_an_approver") {
    const { tool = "", variant = tool } = readEntry(context, buildApprovalKey(command.approval)) ?? {};
    const groups =
      getOwnProperty(context.policy.settings.tools, variant)?.approvers.flatMap((rule) => rule.groups) ?? [];
    executeCommand({ ...command, groups }, context);
  } else if (command.type !== "reject") executeCommand(command, context);
  return {};
}

/**
 * Executes a recorded event under `context.policy`. An inapplicable event, such as a denied call's result, is refused.
 */
export function simulateEvent(recorded: Event, context: Context, terms: SimulationOptions): SimulationResult {
  switch (recorded.type) {
    case "decision":
    case "resend":
      return simulateCall(recorded, context, terms);
    case "approval":
      return simulateVote(recorded, context);
    case "policy":
    case "withdrawal":
    case "refusal":
    case "alert":
    case "heartbeat":
      return {};
    default:
      executeCommand(eventToCommand(recorded, context.policy), context);
      return {};
  }
}
