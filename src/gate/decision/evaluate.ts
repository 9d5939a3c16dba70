import type { Observed, Original, Preconditions } from "../events.ts";
import type { Outcome, Reason } from "../call.ts";
import type { Usage } from "../input.ts";
import { isObserving } from "../observe-mode.ts";
import { isItemFactsProblem } from "../payments/batch.ts";
import { hasOverflow, listOverflowReasons } from "../payments/overflow.ts";
import { createReason, sortReasons } from "../reasons.ts";
import type { PreparedCall } from "./prepare.ts";
import { isGrowthLimitProblem } from "./redact.ts";
import { getReasonIdentity, runRules } from "./run-rules.ts";
import { isUnmappedListProblem } from "./screen-unmapped.ts";
import { hasUnscreenedPayee } from "./unscreened-payee.ts";

export interface Verdict {
  outcome: Outcome;
  reasons: Reason[];
  /** For a denial: the deny reasons, without the review reasons. */
  denials?: Reason[];
  observed?: Observed;
}

/** Observe mode enforces these denials. After any but the first two, a list match might have gone unnoticed. */
const LIST_CODES = new Set(["payee_blocked", "payee_listed", "payee_name_too_long", "policy_error", "malformed_input"]);

function createDenial(denials: Reason[], reviews: Reason[] = []): Verdict {
  return { outcome: "deny", reasons: sortReasons([...denials, ...reviews]), denials };
}

function createDuplicateVerdict({ id, state }: Original): Verdict {
  const stateDescriptions = {
    in_flight: "its result has not come yet",
    succeeded: "it succeeded",
    unknown: "its result is unknown",
    returned: "the bank returned the money",
  };
  const message = `This call was already allowed as ${id}, and ${stateDescriptions[state]}. Do not execute it again.`;
  return { outcome: "duplicate", reasons: [createReason("already_allowed", message)] };
}

/** Computes the verdict on a call. It reads no state, so a decision can be checked from its event alone. */
export function evaluateCall(
  prepared: PreparedCall,
  usage: Usage,
  preconditions: Preconditions | undefined,
  now: number,
): Verdict {
  const isObserved = isObserving(prepared.policy.settings, prepared.call.tool, now);
  const verdict = computeEnforcedVerdict(prepared, usage, preconditions, now, isObserved);
  const { outcome, reasons } = verdict;
  if (!isObserved || outcome === "allow" || outcome === "duplicate" || preconditions?.refusals) return verdict;
  // The rules have not seen the content of these calls.
  if (prepared.call.omitted || reasons.some(isGrowthLimitProblem)) return verdict;
  if (reasons.some(isUnmappedListProblem) || hasOverflow(usage)) return verdict;
  if (prepared.tool?.payment && reasons.some(({ code }) => LIST_CODES.has(code))) return verdict;
  if (hasUnscreenedPayee(prepared)) return verdict;
  return { outcome: "allow", reasons: [], observed: { outcome, reasons } };
}

function computeEnforcedVerdict(
  prepared: PreparedCall,
  usage: Usage,
  preconditions: Preconditions | undefined,
  now: number,
  isObserved: boolean,
): Verdict {
  const { call, policy } = prepared;
  // A duplicate takes precedence over a stop, because an agent could read a denial as "the payment was never made".
  if (preconditions?.original) {
    if (!preconditions.same_attempt) return createDuplicateVerdict(preconditions.original);
    return preconditions.refusals ? createDenial(preconditions.refusals) : { outcome: "allow", reasons: [] };
  }

  const denials = [...(call.problems ?? []), ...(preconditions?.refusals ?? [])];
  if (call.omitted || (prepared.tool && !prepared.isValid)) return createDenial(denials);
  // The rules would repeat this problem as missing facts on every item. In observe mode they must still check the lists.
  if (prepared.items && !isObserved && denials.some(isItemFactsProblem)) return createDenial(denials);
  if (hasOverflow(usage)) denials.push(...listOverflowReasons(usage));
  const approval = preconditions?.approval;
  const approved = approval?.state === "approved";
  const ruleResult = runRules(prepared, usage, approved, now);
  denials.push(...ruleResult.deny);
  if (denials.length === 0 && (!ruleResult.grant || !prepared.tool))
    denials.push(createReason("not_granted", "No rule grants this call."));
  if (denials.length > 0) return createDenial(denials, ruleResult.review);

  const shownReasons = approval && new Set(approval.reasons.map(getReasonIdentity));
  const wasShownToApprover = (reason: Reason): boolean => shownReasons?.has(getReasonIdentity(reason)) === true;
  if (approval ? approved && ruleResult.review.every(wasShownToApprover) : ruleResult.review.length === 0)
    return { outcome: "allow", reasons: [] };
  // A call that has gone to review needs an approval even if its review reasons no longer apply. Waiting never allows
  // it.
  const reasons = ruleResult.review.length > 0 ? sortReasons([...ruleResult.review]) : (approval?.reasons ?? []);
  if (preconditions?.inbox_full && approval?.state !== "pending") {
    const message = `This call needs a person, and this agent already has ${policy.settings.approvals.max_pending_per_agent} calls waiting for one. Wait for those first.`;
    return createDenial([createReason("too_many_pending_approvals", message)], reasons);
  }
  return { outcome: "review", reasons };
}
