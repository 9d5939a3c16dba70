import { addSafeIntegers } from "../budgets/window.ts";
import type { Call } from "../call.ts";
import type { Account, HeldPayment, SettledPayments, StateKey } from "../state/entries.ts";
import { buildAccountKey, buildSettledPaymentsKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";
import { toCanonicalAccount } from "./account.ts";
import { parseInstant } from "./instant.ts";
import { getFact } from "./read-payment.ts";

// The payments that have left an account and are not yet in its cleared funds. An incoming payment is never counted.

const SETTLED_RETENTION_MS = 7 * 86_400_000;
const MAX_SETTLED_PAYMENTS = 24;

export function getAccountKey(payment: HeldPayment): StateKey<Account> {
  return buildAccountKey((payment.funding ?? payment).currency, toCanonicalAccount(payment.account));
}

export function getSettledPaymentsKey(payment: HeldPayment): StateKey<SettledPayments> {
  return buildSettledPaymentsKey((payment.funding ?? payment).currency, toCanonicalAccount(payment.account));
}

/** Returns the amount in the account's currency that its cleared funds do not reflect yet. */
export function readFundsInFlight(context: Context, call: Call, payment: HeldPayment, key: StateKey<Account>): number {
  if (payment.direction === "in") return 0;
  const inFlight = readEntry(context, key)?.in_flight ?? 0;
  const asOf = getFact(call.facts, "account").as_of ?? call.fact_origins?.account?.as_of;
  if (asOf == null) return inFlight;
  // A payment that succeeded after the balance was read is no longer in flight, and not yet in that balance.
  const readAt = parseInstant(asOf);
  const settled = readEntry(context, getSettledPaymentsKey(payment))?.payments ?? [];
  return settled.reduce((sum, [at, minor]) => (at < readAt ? sum : sum + minor), inFlight);
}

/** Adds the payment to the funds in flight if `sign` is 1, and removes it if `sign` is -1. */
export function changeFundsInFlight(
  context: Context,
  payment: HeldPayment,
  sign: 1 | -1,
  key: StateKey<Account> = getAccountKey(payment),
): void {
  if (payment.direction === "in") return;
  const { minor } = payment.funding ?? payment;
  writeEntry(context, key, { in_flight: addSafeIntegers(readEntry(context, key)?.in_flight ?? 0, sign * minor) });
}

export function addSettledPayment(context: Context, payment: HeldPayment): void {
  if (payment.direction === "in") return;
  const { now } = context;
  const key = getSettledPaymentsKey(payment);
  const payments = (readEntry(context, key)?.payments ?? []).filter(([at]) => at > now - SETTLED_RETENTION_MS);
  payments.push([now, (payment.funding ?? payment).minor]);
  if (payments.length > MAX_SETTLED_PAYMENTS) mergeSmallestPayments(payments);
  writeEntry(context, key, { payments, until: now + SETTLED_RETENTION_MS });
}

/** Removes the earliest settled payment of this amount since `sinceMs`. A merged one stays, which only overestimates. */
export function removeSettledPayment(context: Context, payment: HeldPayment, sinceMs: number): void {
  if (payment.direction === "in") return;
  const key = getSettledPaymentsKey(payment);
  const entry = readEntry(context, key);
  const amount = (payment.funding ?? payment).minor;
  const index = entry?.payments.findIndex(([at, minor]) => at >= sinceMs && minor === amount) ?? -1;
  if (entry && index >= 0) writeEntry(context, key, { ...entry, payments: entry.payments.toSpliced(index, 1) });
}

/**
 * Merges the two adjacent payments whose sum is smallest relative to the sum of all later payments. The merged payment
 * has the later time, so the funds in flight can be overestimated but never underestimated.
 */
function mergeSmallestPayments(payments: [number, number][]): void {
  const getAmount = (index: number): number => payments[index]?.[1] ?? 0;
  let [mergeIndex, minShare, laterTotal] = [1, Infinity, 0];
  for (let index = payments.length - 1; index > 0; laterTotal += getAmount(index--)) {
    const share = (getAmount(index - 1) + getAmount(index)) / laterTotal;
    if (share < minShare) [mergeIndex, minShare] = [index, share];
  }
  const mergedAmount = Math.min(getAmount(mergeIndex - 1) + getAmount(mergeIndex), Number.MAX_SAFE_INTEGER);
  payments.splice(mergeIndex - 1, 2, [payments[mergeIndex]?.[0] ?? 0, mergedAmount]);
}
