import type { Call } from "../call.ts";
import type { DecisionEvent, Preconditions } from "../events.ts";
import { ENGINE_VERSION, EVENT_VERSION } from "../events.ts";
import type { Usage } from "../input.ts";
import type { Verdict } from "./evaluate.ts";
import { evaluateCall } from "./evaluate.ts";
import { readPreconditions, readUsage } from "./read-state.ts";
import type { PreparedCall } from "./prepare.ts";
import { prepareCall } from "./prepare.ts";
import { computeRetryAfterSeconds } from "../budgets/retry-delay.ts";
import { readRun } from "./runs.ts";
import type { Context } from "../state/state.ts";
import { formatCurrentTime, createId, Overlay } from "../state/state.ts";
import { createPrecheckOutdatedError } from "./early-denial.ts";
import { applyDecision } from "./apply.ts";

/**
 * Reads the state, evaluates the call and applies the verdict. `prepared` must have been built with `context.policy`.
 */
export function executeDecision(prepared: PreparedCall, context: Context): DecisionEvent {
  const run = readRun(context, prepared.runKey);
  const preconditions = readPreconditions(prepared, run, context);
  const usage = readUsage(prepared, run, context, !preconditions?.original);
  const verdict = evaluateCall(prepared, usage, preconditions, context.now);
  if (prepared.call.omitted && verdict.outcome !== "duplicate" && !preconditions?.refusals)
    throw createPrecheckOutdatedError();
  const event = createDecisionEvent(prepared, usage, preconditions, verdict, context);
  applyDecision(prepared, event, context);
  if (verdict.denials) event.retry_after_s = computeRetryAfterSeconds(prepared, usage, verdict.denials, context);
  return event;
}

/** Returns the decision that `call` would get now, without changing the state. */
export function previewDecision(call: Call, context: Context): DecisionEvent {
  return executeDecision(prepareCall(call, context.policy), { ...context, state: new Overlay(context.state) });
}

function createDecisionEvent(
  prepared: PreparedCall,
  usage: Usage,
  preconditions: Preconditions | undefined,
  verdict: Verdict,
  context: Context,
): DecisionEvent {
  const { call } = prepared;
  const resend = verdict.outcome === "allow" && preconditions?.original !== undefined;
  let suffix: string | undefined;
  if (verdict.outcome === "allow" && !resend) {
    suffix = call.idempotency_key === undefined ? `r${prepared.keyDigest.slice(0, 8)}` : prepared.keyDigest;
  }
  // One literal with every field gives all decisions the same V8 object shape, which is the fastest to build and
  // serialize.
  return {
    v: EVENT_VERSION,
    seq: context.seq,
    at: formatCurrentTime(context),
    type: resend ? "resend" : "decision",
    id: createId(context, "dec", suffix),
    engine: ENGINE_VERSION,
    outcome: verdict.outcome,
    reasons: verdict.reasons,
    observed: verdict.observed,
    agent: call.agent,
    agent_class: call.agent_class,
    principal: call.principal,
    run: call.run,
    surface: call.surface,
    caller: call.caller,
    tool: call.tool,
    scope: prepared.tool?.scope ?? null,
    variant: prepared.variant,
    args: call.args,
    omitted: call.omitted,
    idempotency_key: call.idempotency_key,
    attempt: call.attempt,
    evidence: call.evidence,
    trace_id: call.trace_id,
    legacy: call.legacy,
    facts: call.facts,
    fact_origins: call.fact_origins,
    entitlements: call.entitlements,
    figures: call.figures,
    problems: call.problems,
    screening: call.screening,
    payment: prepared.payment,
    items: call.items,
    usage,
    standing: preconditions,
    policy_version: prepared.policy.version,
    retry_after_s: undefined,
    approval: undefined,
    original: preconditions?.original,
    degraded_agent: undefined,
    ended_run: undefined,
  };
}
