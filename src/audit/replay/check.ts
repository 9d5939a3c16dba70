import { isCall } from "../../audit-store/indexes/terms.ts";
import { eventToCommand, executeCommand } from "../../gate/commands/execute.ts";
import { followEvent } from "../../gate/commands/follow.ts";
import { evaluateCall } from "../../gate/decision/evaluate.ts";
import { inspectCall } from "../../gate/decision/inspect.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import { ENGINE_VERSION, getEngineVersion, type DecisionEvent, type Event } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import { Overlay, type Context } from "../../gate/state/state.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { compareEvents, createDifference, type Difference } from "./compare.ts";

/** Why part of an event was taken as recorded. */
export type Gap = "redacted" | "policy_error";

export interface CheckResult {
  difference?: Difference | undefined;
  gap?: Gap | undefined;
}

export function isFromEarlierEngine(event: Event): boolean {
  return getEngineVersion(event) < ENGINE_VERSION;
}

/** Validates and screens the call again. The live call was screened before its secrets were replaced by hashes. */
function inspectRecordedCall(event: DecisionEvent, policy: Policy): { call: DecisionEvent; gap?: Gap } {
  const call = inspectCall(event, policy) as DecisionEvent;
  if (!compareEvents(event, call)) return { call: event };
  const tool = policy.settings.tools[event.variant ?? event.tool];
  const screened = [event.payment?.payee, event.facts["payee"], tool?.payment === undefined ? event.args : undefined];
  return /redacted:/i.test(JSON.stringify(screened)) ? { call: event, gap: "redacted" } : { call };
}

function hasPolicyError({ reasons }: Pick<DecisionEvent, "reasons">): boolean {
  return reasons.some(({ code }) => code === "policy_error");
}

/** A rule that timed out on a busy machine denied the call, and may finish in time during replay. */
function isTransientPolicyError(event: DecisionEvent, replayed: Pick<DecisionEvent, "reasons">): boolean {
  return event.outcome === "deny" && hasPolicyError(event) && !hasPolicyError(replayed);
}

function checkDecision(event: DecisionEvent, context: Context): CheckResult {
  const { call, gap } = inspectRecordedCall(event, context.policy);
  const overlay = new Overlay(context.state);
  const prepared = prepareCall(call, context.policy);
  const replayed = executeCommand({ type: "decide", prepared }, { ...context, state: overlay }).event as DecisionEvent;
  const difference = compareEvents(event, replayed);
  // The money moved as the log says, rightly or not. Following the log keeps one difference out of later events.
  if (difference) followEvent(event, context);
  else overlay.applyTo(context.state);
  return difference && isTransientPolicyError(event, replayed) ? { gap: "policy_error" } : { difference, gap };
}

/** Reports an event that the gate cannot run as a difference, so that replay continues. */
function runCheck(event: Event, check: () => CheckResult): CheckResult {
  try {
    return check();
  } catch (error) {
    // A system error, such as a full disk, says nothing about the log.
    if (error instanceof Error && "syscall" in error) throw error;
    const replayed = `cannot be run: ${getErrorMessage(error)}`;
    return { difference: createDifference(event, "event", { field: "type", recorded: event.type, replayed }) };
  }
}

/**
 * Checks `event` against the state that the earlier events produced, and updates that state. `namedPolicy` is the
 * version that a `policy` event names.
 */
export function checkWithState(event: Event, context: Context, namedPolicy = context.policy): CheckResult {
  return runCheck(event, () => {
    if (isFromEarlierEngine(event)) {
      followEvent(event, context, namedPolicy);
      return isCall(event) ? checkVerdict(event, context.policy) : {};
    }
    if (isCall(event)) return checkDecision(event, context);
    const { event: replayed, error } = executeCommand(eventToCommand(event, namedPolicy), context);
    if (replayed && !error) return { difference: compareEvents(event, replayed) };
    const refusal = error ? `refused: ${error.message}` : "no event: nothing was due";
    return { difference: createDifference(event, "event", { field: "type", recorded: event.type, replayed: refusal }) };
  });
}

/**
 * Evaluates a call again on the usage and preconditions that its event records. For an earlier engine version, the
 * recorded payment and screening are used too.
 */
export function checkVerdict(event: DecisionEvent, policy: Policy): CheckResult {
  return runCheck(event, () => {
    const isEarlier = isFromEarlierEngine(event);
    const { call, gap } = isEarlier ? { call: event, gap: undefined } : inspectRecordedCall(event, policy);
    const prepared = prepareCall(call, policy, isEarlier ? event.payment : undefined);
    const { outcome, reasons, observed } = evaluateCall(prepared, event.usage, event.standing, Date.parse(event.at));
    if (isTransientPolicyError(event, { reasons })) return { gap: "policy_error" };
    const derived = { payment: prepared.payment, scope: prepared.tool?.scope ?? null, policy_version: policy.version };
    return { difference: compareEvents(event, { ...call, ...derived, outcome, reasons, observed }), gap };
  });
}
