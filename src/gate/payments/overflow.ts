import type { CallWindows } from "../budgets/counters.ts";
import { getCurrencyTotal, readWindow } from "../budgets/window.ts";
import type { Reason } from "../call.ts";
import type { ItemUsage, Usage } from "../input.ts";
import { createReason } from "../reasons.ts";
import type { HeldPayment } from "../state/entries.ts";
import type { Context } from "../state/state.ts";

// Totals are exact only up to 2^53 minor units, so a payment that would take one beyond that is denied.

const EXPLANATION =
  "would take a budget window, or the account's funds in flight, above 2^53 minor units, the most that Warden can count. Wait for earlier payments to settle or leave the window.";

/** Whether adding `payment` would overflow a window or the account's funds in flight. `usage` must be its usage. */
export function wouldOverflow(
  context: Context,
  payment: HeldPayment,
  usage: ItemUsage,
  { budgets, split }: CallWindows,
): boolean {
  const { in_flight = 0, unapproved = 0 } = usage.payment ?? {};
  if (in_flight > Number.MAX_SAFE_INTEGER - (payment.funding ?? payment).minor) return true;
  // The usage can include other currencies and accounts, so it is only an upper bound of a window's own total.
  const maxTotal = Number.MAX_SAFE_INTEGER - payment.minor;
  if (unapproved <= maxTotal && !usage.budgets?.some(({ minor }) => minor > maxTotal)) return false;
  return [...budgets, split].some(
    (window) => window && getCurrencyTotal(readWindow(context, window), payment.currency) > maxTotal,
  );
}

export function hasOverflow(usage: Usage): boolean {
  return usage.items ? usage.items.some(({ overflow }) => overflow) : usage.overflow === true;
}

/** Returns the denial for a `usage` that has an overflow. In a batch it names the first such item. */
export function listOverflowReasons({ items }: Usage): Reason[] {
  if (!items) return [createReason("total_too_large", `This payment ${EXPLANATION}`)];
  const item = items.findIndex(({ overflow }) => overflow);
  return [{ ...createReason("total_too_large", `Item ${item}: This payment ${EXPLANATION}`), item }];
}
