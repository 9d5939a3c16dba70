import { WardenError } from "../../shared/errors.ts";
import { readWindow } from "../budgets/window.ts";
import type { Call, OmittedContent, Reason } from "../call.ts";
import { findStopReasons } from "../commands/stops.ts";
import { isObserving } from "../observe-mode.ts";
import { isWrite } from "../settings.ts";
import type { Context } from "../state/state.ts";
import type { PreparedCall } from "./prepare.ts";
import { readRun } from "./runs.ts";

// A stop or a call cap denies a call whatever its content is. Such a call can be decided with its arguments and facts
// omitted, which skips the fact sources, screening and the rules, and keeps its event small.

export const PRECHECK_OUTDATED = "precheck_outdated";

export function isStopOrCallCap({ code }: Reason): boolean {
  return code === "stopped" || code === "call_cap_exceeded";
}

/** The check of rego/warden/controls/call_cap.rego, for a call on which the rules do not run. */
export function checkCallCap({ call, tool, callWindow }: PreparedCall, context: Context): Reason | undefined {
  const cap = tool?.calls_per_minute;
  // Observe mode does not enforce the cap.
  if (cap === undefined || !callWindow || isObserving(context.policy.settings, call.tool, context.now))
    return undefined;
  if (readWindow(context, callWindow).count < cap) return undefined;
  const message = `This agent has used its ${cap} calls a minute to ${call.tool}. Wait before calling it again.`;
  return { code: "call_cap_exceeded", message };
}

export function isStoppedOrCapped(prepared: PreparedCall, context: Context): boolean {
  const { call, tool, runKey } = prepared;
  const stopReasons = findStopReasons(context, call, readRun(context, runKey), tool !== undefined && isWrite(tool));
  return stopReasons.length > 0 || checkCallCap(prepared, context) !== undefined;
}

/** Returns `call` with only its identity, its tool and its keys. */
export function omitContent(call: Call, omitted: OmittedContent): Call {
  const { agent, agent_class, principal, run, surface, caller, tool, idempotency_key, attempt, trace_id } = call;
  const identity = { agent, agent_class, principal, run, surface };
  const legacy = call.legacy && { key_digest: call.legacy.key_digest, fingerprint: call.legacy.fingerprint };
  return { ...identity, caller, tool, idempotency_key, attempt, trace_id, legacy, args: {}, facts: {}, omitted };
}

/** The submitter must submit the call again with its content. */
export function createPrecheckOutdatedError(): WardenError {
  const message = "The call was submitted without its content, but no stop or call cap denies it. It is decided again.";
  return new WardenError(PRECHECK_OUTDATED, message, "conflict");
}
