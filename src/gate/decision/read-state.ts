import { readApproval, getApprovalStatus } from "../commands/approvals.ts";
import type { Reason } from "../call.ts";
import type { Hold, Run, ReviewBinding } from "../state/entries.ts";
import type { Preconditions } from "../events.ts";
import type { BudgetUsage, ItemUsage, Usage } from "../input.ts";
import { readCounterIds } from "../budgets/counters.ts";
import { isObserving } from "../observe-mode.ts";
import { convertCurrency } from "../payments/money.ts";
import { wouldOverflow } from "../payments/overflow.ts";
import { convertWindowTotals, readPayeeWindow, readPaymentUsage } from "../payments/payment-state.ts";
import type { PreparedCall } from "./prepare.ts";
import { getCallWindows } from "./prepare.ts";
import { createReason } from "../reasons.ts";
import { readCitedEvidence } from "../commands/records.ts";
import { checkStopConditions } from "./runs.ts";
import type { Budget } from "../settings.ts";
import { isWrite } from "../settings.ts";
import type { Context } from "../state/state.ts";
import { Overlay, readEntry } from "../state/state.ts";
import { findStopReasons } from "../commands/stops.ts";
import type { Series } from "../budgets/window.ts";
import { readWindow, getCurrencyTotal } from "../budgets/window.ts";
import { buildItemId, mapItemsWithPrefetch } from "../payments/batch-hold.ts";
import { checkCallCap } from "./early-denial.ts";
import { reservePayment } from "./apply.ts";

/** Reads the call's preconditions from the idempotency keys, stops and approvals. */
export function readPreconditions(prepared: PreparedCall, run: Run, context: Context): Preconditions | undefined {
  const { call, tool } = prepared;
  const isWriteCall = tool !== undefined && isWrite(tool);
  const preconditions: Preconditions = {};
  // Observe mode would allow an operation that the policy does not list, and it may be a write.
  const isUnlisted = (!tool || tool.variants) && isObserving(context.policy.settings, call.tool, context.now);
  const refusals = findStopReasons(context, call, run, isWriteCall || isUnlisted === true);

  if (tool && tool.surface !== call.surface) {
    refusals.push(
      createReason(
        "wrong_surface",
        `${call.tool} is on the ${tool.surface} surface. This credential is for ${call.surface}.`,
      ),
    );
  } else if (isWriteCall && call.idempotency_key === undefined) {
    const message = `${call.tool} needs an idempotency_key: one for each thing to be done, the same on every retry.`;
    refusals.push(createReason("idempotency_key_required", message));
  } else if (hasBinding(prepared, run)) {
    const binding = readEntry(context, prepared.holdKey);
    if (binding) applyBinding(binding, prepared, context, preconditions, refusals);
  }

  const condition = run.stops
    ? undefined
    : checkStopConditions(context, run, prepared.fingerprint, preconditions.approval !== undefined);
  if (condition) refusals.push(condition);
  const capReason = call.omitted && !preconditions.original ? checkCallCap(prepared, context) : undefined;
  if (capReason) refusals.push(capReason);
  if (refusals.length > 0) preconditions.refusals = refusals;
  const pending = readEntry(context, prepared.agentKey)?.pending ?? 0;
  if (pending >= context.policy.settings.approvals.max_pending_per_agent) preconditions.inbox_full = true;
  return (preconditions.refusals ?? preconditions.original ?? preconditions.approval ?? preconditions.inbox_full)
    ? preconditions
    : undefined;
}

/** A call with no idempotency key has a binding only if it went to review, so most runs skip the lookup. */
function hasBinding({ call }: PreparedCall, run: Run): boolean {
  return call.idempotency_key !== undefined || run.reviewed === true;
}

function applyBinding(
  binding: Hold | ReviewBinding,
  prepared: PreparedCall,
  context: Context,
  preconditions: Preconditions,
  refusals: Reason[],
): void {
  if (binding.fingerprint !== prepared.fingerprint) {
    const message =
      "This idempotency_key is bound to a call with another tool, person or arguments. Send that call unchanged, or use a new key for a new call.";
    refusals.push(createReason("idempotency_key_reused", message));
  } else if (binding.state === "review") {
    const approval = readApproval(context, binding.approval);
    if (approval?.state === "rejected") {
      const comment = approval.comment ? `: ${approval.comment}` : ".";
      refusals.push(
        createReason(
          "approval_rejected",
          `Do not retry. ${approval.rejected_by ?? "A person"} rejected this call${comment}`,
          approval.id,
        ),
      );
    } else if (approval) preconditions.approval = getApprovalStatus(context, approval, prepared);
  } else if (binding.state !== "failed") {
    preconditions.original = { id: binding.id, state: binding.state, ledger_ref: binding.ledger_ref ?? null };
    const { attempt } = prepared.call;
    if (binding.state === "in_flight" && attempt !== undefined && attempt === binding.attempt)
      preconditions.same_attempt = true;
  }
}

/** Reads the usage that the rules need. If `willEvaluateRules` is false, budgets, payments and evidence are skipped. */
export function readUsage(prepared: PreparedCall, run: Run, context: Context, willEvaluateRules: boolean): Usage {
  const { call, tool, items } = prepared;
  const usage: Usage = {
    calls: prepared.callWindow ? readWindow(context, prepared.callWindow).count : 0,
    degraded: readEntry(context, prepared.agentKey)?.degraded !== undefined,
    exposure: run.exposure,
    budgets: undefined,
    payment: undefined,
    evidence: undefined,
  };
  if (!willEvaluateRules || !tool || !prepared.isValid) return usage;
  if (call.evidence?.length) usage.evidence = readCitedEvidence(context, call.run, call.evidence);
  if (items) usage.items = readBatchUsage(items, context);
  else addItemUsage(usage, prepared, context);
  return usage;
}

/** Reads the usage of each item as if the items before it had been allowed. */
function readBatchUsage(items: PreparedCall[], context: Context): ItemUsage[] {
  const scratch = { ...context, state: new Overlay(context.state) };
  return mapItemsWithPrefetch(scratch, items, (item, index, itemContext) => {
    const usage: ItemUsage = {};
    addItemUsage(usage, item, itemContext);
    // The id omits the decision's id, so that a duplicate inside the batch has the same `ref` on every attempt.
    if (!usage.overflow) reservePayment(item, buildItemId("", index), false, itemContext);
    return usage;
  });
}

/** Sets `usage.budgets` and `usage.payment` for a call with at most one payment. */
function addItemUsage(usage: ItemUsage, prepared: PreparedCall, context: Context): void {
  const { call, tool, held, paymentKeys } = prepared;
  if (!tool || (tool.payment ? !held : tool.budgets.length === 0)) return;
  const windows = getCallWindows(prepared, readCounterIds(context));
  const { budgets, split } = windows;
  if (budgets.length > 0) {
    usage.budgets = budgets.map((window, index) =>
      computeBudgetUsage(
        context,
        prepared,
        tool.budgets[index],
        paymentKeys ? readPayeeWindow(context, window, paymentKeys) : readWindow(context, window),
      ),
    );
  }
  if (held && paymentKeys && split) usage.payment = readPaymentUsage(context, call, held, paymentKeys, split);
  if (held && wouldOverflow(context, held, usage, windows)) usage.overflow = true;
  if (usage.payment && call.legacy) {
    usage.payment.duplicate_of ||= call.legacy.duplicate_of ?? "";
    usage.payment.reference_paid = Math.max(usage.payment.reference_paid, call.legacy.reference_paid ?? 0);
  }
}

function computeBudgetUsage(
  context: Context,
  { held }: PreparedCall,
  budget: Budget | undefined,
  series: Series,
): BudgetUsage {
  const usage: BudgetUsage = { count: series.count, minor: held ? getCurrencyTotal(series, held.currency) : 0 };
  if (!held || !budget?.total) return usage;
  const windowTotal = convertWindowTotals(series, budget.total.currency, context.policy.settings);
  const callAmount = convertCurrency(held.minor, held.currency, budget.total.currency, context.policy.settings);
  if (windowTotal.complete && callAmount !== undefined)
    usage.total_with_call = Math.min(windowTotal.minor + callAmount, Number.MAX_SAFE_INTEGER);
  return usage;
}
