import type { Usage } from "../input.ts";
import type { Context } from "../state/state.ts";
import { evaluateCall, type Verdict } from "./evaluate.ts";
import type { PreparedCall } from "./prepare.ts";
import { readPreconditions, readUsage } from "./read-state.ts";
import { readRun } from "./runs.ts";

/** Returns the verdict that `prepared` would get now if its pending approval were granted. It changes no state. */
export function previewRedemption(prepared: PreparedCall, context: Context): { verdict: Verdict; usage: Usage } {
  const run = readRun(context, prepared.runKey);
  const preconditions = readPreconditions(prepared, run, context);
  if (preconditions?.approval?.state === "pending") preconditions.approval.state = "approved";
  const usage = readUsage(prepared, run, context, !preconditions?.original);
  return { verdict: evaluateCall(prepared, usage, preconditions, context.now), usage };
}
