import type { Reason } from "../call.ts";
import type { Usage } from "../input.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { readCounterIds } from "./counters.ts";
import type { PreparedCall } from "../decision/prepare.ts";
import { getCallWindows } from "../decision/prepare.ts";
import type { Context } from "../state/state.ts";
import { computeExpiryDelayMs, computeRetryDelayMs } from "./window.ts";

/** Returns the seconds until none of `denials` applies, or undefined if any of them does not end with time. */
export function computeRetryAfterSeconds(
  prepared: PreparedCall,
  usage: Usage,
  denials: Reason[],
  context: Context,
): number | undefined {
  let maxDelayMs = 0;
  for (const { code, ref } of denials) {
    let delayMs: number | undefined;
    if (code === "call_cap_exceeded") delayMs = computeCallCapDelayMs(prepared, usage, context);
    else if (code === "budget_exceeded") delayMs = computeBudgetDelayMs(prepared, usage, Number(ref), context);
    if (delayMs === undefined) return undefined;
    maxDelayMs = Math.max(maxDelayMs, delayMs);
  }
  return Math.max(1, Math.ceil(maxDelayMs / 1000));
}

/** `usage.calls` excludes the denied attempt and the retry, and both count toward the cap. */
function computeCallCapDelayMs({ tool, callWindow }: PreparedCall, usage: Usage, context: Context): number | undefined {
  return callWindow && tool?.calls_per_minute
    ? computeExpiryDelayMs(context, callWindow, usage.calls + 2 - tool.calls_per_minute)
    : undefined;
}

function computeBudgetDelayMs(
  prepared: PreparedCall,
  usage: Usage,
  index: number,
  context: Context,
): number | undefined {
  const { tool, held } = prepared;
  const [budget, used] = [tool?.budgets[index], usage.budgets?.[index]];
  const window = used && getCallWindows(prepared, readCounterIds(context)).budgets[index];
  if (!budget || !used || !window || budget.count === 0) return undefined;
  const limit = (held && budget.value && getOwnProperty(budget.value, held.currency)?.minor) ?? Infinity;
  const minor = held?.minor ?? 0;
  if (minor > limit) return undefined;
  if (budget.total && (used.total_with_call ?? 0) > budget.total.minor) return used.count > 0 ? window.ms : undefined;
  return computeRetryDelayMs(
    context,
    window,
    used.count + 1 - (budget.count ?? Infinity),
    used.minor + minor - limit,
    held?.currency,
  );
}
