import { releaseFromCounters, restoreToCounters } from "../budgets/counters.ts";
import type { ItemResult } from "../events.ts";
import type { HeldItem, Hold } from "../state/entries.ts";
import type { Context } from "../state/state.ts";
import { mapItemsWithPrefetch, splitHold } from "./batch-hold.ts";
import { combineStates } from "./decision-payments.ts";
import { releasePayment, reopenPayment, returnPayment, settlePayment } from "./payment-state.ts";

// The effects of a result on a hold, its budgets and the payment state. Any transition is applied without checks.

export function isOpenState(state: Hold["state"]): state is "in_flight" | "unknown" {
  return state === "in_flight" || state === "unknown";
}

/** Undoes the definite result of `hold`, so that it is in flight again. */
function reopenHold(context: Context, hold: Hold, allowedAtMs: number): Hold {
  const { state, payment } = hold;
  if (isOpenState(state)) return hold;
  if (payment) reopenPayment(context, { ...hold, at: allowedAtMs }, payment, state);
  if (state === "succeeded") return { ...hold, state: "in_flight" };
  // All counters of a hold must have the same time, so those that still count a returned payment are released first.
  releaseFromCounters(context, hold, "failed");
  const reopened: Hold = { ...hold, state: "in_flight", at: context.now, counted_at: context.now };
  restoreToCounters(context, reopened, allowedAtMs);
  return reopened;
}

/** Applies `result` to `item`, which is a hold with at most one payment. */
function settleItem(context: Context, item: Hold, result: ItemResult | undefined, allowedAtMs: number): HeldItem {
  const { payment } = item;
  const { status: state = item.state, ledger_ref = item.ledger_ref } = result ?? {};
  if (state === item.state) return { payment, state, ledger_ref, counted_at: item.counted_at };
  const isReturn = item.state === "succeeded" && state === "returned";
  const current = isReturn ? item : reopenHold(context, item, allowedAtMs);
  if (state === "failed" || state === "returned") releaseFromCounters(context, current, state);
  if (payment) {
    if (state === "failed") releasePayment(context, current, payment);
    else if (!isOpenState(state) && !isReturn) settlePayment(context, payment);
    if (state === "returned") returnPayment(context, current, payment);
  }
  return { payment, state, ledger_ref, counted_at: current.counted_at };
}

/** Returns `hold` after `results`, which has one entry for each of its items. An undefined entry changes nothing. */
export function settleHold(
  context: Context,
  hold: Hold,
  results: (ItemResult | undefined)[],
  ledgerRef?: string,
): Hold {
  const settleAtIndex = (item: Hold, index: number, itemContext: Context): HeldItem =>
    settleItem(itemContext, item, results[index], hold.at);
  const items = hold.items
    ? mapItemsWithPrefetch(context, splitHold(hold), settleAtIndex)
    : splitHold(hold).map((item) => settleAtIndex(item, 0, context));
  const state = combineStates(items.map((item) => item.state));
  // An unknown result makes the hold unresolved immediately, unless its `unresolved` event was already written.
  const due = state === "unknown" && hold.due !== undefined ? context.now : hold.due;
  return {
    ...hold,
    ...(hold.items ? { items } : items[0]),
    state,
    // A batch with a result for only some items is still in flight, but its attempt must not be allowed again.
    attempt: undefined,
    ledger_ref: ledgerRef ?? hold.ledger_ref,
    due: isOpenState(state) ? due : undefined,
    until: isOpenState(state) ? undefined : context.now + context.policy.settings.retention.keys.ms,
  };
}
