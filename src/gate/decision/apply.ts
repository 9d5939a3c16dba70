import { readCounterIds, addToCounters } from "../budgets/counters.ts";
import { addToWindow } from "../budgets/window.ts";
import { updateAgent } from "../commands/agents.ts";
import { closeApproval, openApproval } from "../commands/approvals.ts";
import { saveStop } from "../commands/stops.ts";
import type { DecisionEvent } from "../events.ts";
import { isObserving } from "../observe-mode.ts";
import { holdPayment } from "../payments/payment-state.ts";
import { createId, writeEntry, type Context } from "../state/state.ts";
import { getCallWindows, type PreparedCall } from "./prepare.ts";
import { mergeExposure, readRun, advanceRun, writeRun } from "./runs.ts";
import { archiveFailedHold } from "../commands/holds.ts";
import { buildItemId, mapItemsWithPrefetch } from "../payments/batch-hold.ts";

const STOP_CONDITIONS = new Set(["run_too_many_calls", "run_too_many_denials", "run_too_long", "run_looping"]);

/**
 * Changes the state to match the outcome of `event`, without checking that outcome. Sets the fields of `event` that
 * describe those changes: `approval`, `degraded_agent` and `ended_run`.
 */
export function applyDecision(prepared: PreparedCall, event: DecisionEvent, context: Context): void {
  if (prepared.callWindow) addToWindow(context, prepared.callWindow);
  updateRun(prepared, event, context);
  if (event.type === "resend") return;
  if (event.outcome === "allow") applyAllow(prepared, event, context);
  else if (event.outcome === "review") applyReview(prepared, event, context);
  else if (event.outcome === "deny") applyDenial(event, context);
}

function updateRun({ call, tool, runKey, fingerprint }: PreparedCall, event: DecisionEvent, context: Context): void {
  const refusals = event.standing?.refusals;
  // A call that a stop denies does not count toward the run's limits, so a stop cannot cause the run to end.
  if (refusals?.some(({ code }) => code === "stopped")) return;
  const allowed = event.outcome === "allow" && tool;
  const run = readRun(context, runKey);
  const nextRun = advanceRun(context, run, {
    fingerprint,
    denied: event.outcome === "deny",
    waiting: event.standing?.approval !== undefined,
    exposure: allowed
      ? mergeExposure(run.exposure, { untrusted: tool.returns_outside_text, private: tool.returns_private_data })
      : run.exposure,
  });
  if (event.outcome === "review" && call.idempotency_key === undefined) nextRun.reviewed = true;
  writeRun(context, runKey, nextRun);

  const condition = refusals?.find(({ code }) => STOP_CONDITIONS.has(code));
  if (!condition) return;
  event.ended_run = createId(context, "stp");
  saveStop(context, event.ended_run, { kind: "run", target: call.run, by: "warden", reason: condition.message });
}

/** Counts one payment toward its budgets and the payment controls, under the id `id`. */
export function reservePayment(prepared: PreparedCall, id: string, approved: boolean, context: Context): void {
  const { held, paymentKeys } = prepared;
  if (!held || !paymentKeys) return;
  addToCounters(context, getCallWindows(prepared, readCounterIds(context)), approved, held);
  holdPayment(context, id, held, paymentKeys, approved);
}

function applyAllow(prepared: PreparedCall, event: DecisionEvent, context: Context): void {
  const { call, held, items, holdKey } = prepared;
  const approval = event.observed ? undefined : event.standing?.approval;
  // Observe mode allowed the call, so an approval from before it started is no longer needed.
  if (event.observed && event.standing?.approval) closeApproval(context, event.standing.approval.id, "replaced");
  if (approval) {
    closeApproval(context, approval.id, "used", event.id);
    event.approval = { id: approval.id, expires_at: approval.expires_at };
  }
  const approved = approval !== undefined;
  if (items) {
    mapItemsWithPrefetch(context, items, (item, index, itemContext) =>
      reservePayment(item, buildItemId(event.id, index), approved, itemContext),
    );
  } else if (held) reservePayment(prepared, event.id, approved, context);
  else if (event.usage.budgets) addToCounters(context, getCallWindows(prepared, readCounterIds(context)), approved);

  if (call.idempotency_key === undefined) {
    if (event.standing?.approval) writeEntry(context, holdKey, undefined);
    return;
  }
  archiveFailedHold(context, holdKey);
  writeEntry(context, holdKey, {
    id: event.id,
    state: "in_flight",
    fingerprint: prepared.fingerprint,
    attempt: call.attempt,
    at: context.now,
    agent: call.agent,
    principal: call.principal,
    surface: call.surface,
    tool: call.tool,
    variant: prepared.variant,
    payment: held,
    items: items?.map((item) => ({ payment: item.held, state: "in_flight" as const })),
    approved: approval && true,
    // A read needs no result, so its hold never becomes unresolved.
    due: prepared.tool?.tier === "read" ? undefined : context.now + context.policy.settings.holds.unresolved_after.ms,
    until: prepared.tool?.tier === "read" ? context.now + context.policy.settings.retention.keys.ms : undefined,
  });
}

function applyReview(prepared: PreparedCall, event: DecisionEvent, context: Context): void {
  const existingApproval = event.standing?.approval;
  if (existingApproval?.state === "pending") {
    event.approval = { id: existingApproval.id, expires_at: existingApproval.expires_at };
    return;
  }
  if (existingApproval) closeApproval(context, existingApproval.id, "replaced");
  const { id, expires_at, until } = openApproval(context, createId(context, "apr"), event.id, prepared, event.reasons);
  if (prepared.call.idempotency_key !== undefined) archiveFailedHold(context, prepared.holdKey);
  writeEntry(context, prepared.holdKey, { state: "review", fingerprint: prepared.fingerprint, approval: id, until });
  event.approval = { id, expires_at };
}

function applyDenial(event: DecisionEvent, context: Context): void {
  const breach = event.reasons.find(({ code }) => code === "budget_exceeded");
  if (!breach || event.usage.degraded || isObserving(context.policy.settings, event.tool, context.now)) return;
  updateAgent(context, event.agent, () => ({ degraded: { decision: event.id, at: event.at, reason: breach.message } }));
  event.degraded_agent = true;
}
