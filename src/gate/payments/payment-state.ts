import type { Series, Window } from "../budgets/window.ts";
import type { Call } from "../call.ts";
import type { PaymentUsage } from "../input.ts";
import type { Settings } from "../settings.ts";
import type { Account, DuplicateCandidate, DuplicateCandidates, HeldPayment, Hold } from "../state/entries.ts";
import type { StateKey } from "../state/entries.ts";
import { buildDuplicateCandidatesKey, buildInvoicesKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { isSameAccount, toCanonicalAccount } from "./account.ts";
import { removeItemIndex } from "./batch-hold.ts";
import { addDuplicateCandidate, readDuplicateCandidates, removeDuplicateCandidate } from "./duplicate-candidates.ts";
import { addSettledPayment, changeFundsInFlight, getAccountKey } from "./funds.ts";
import { readFundsInFlight, removeSettledPayment } from "./funds.ts";
import type { InvoiceKeys } from "./invoice-locations.ts";
import { buildInvoiceKeys, buildScope, findNamesakeInvoices, findPayeeInvoices } from "./invoice-locations.ts";
import { listStorageLocations, savePayeeName } from "./invoice-locations.ts";
import { addInvoicePayment, removeInvoicePayment } from "./invoice-store.ts";
import { findRepeatedPayment, sumInvoiceUsage } from "./invoice-usage.ts";
import { convertCurrency, type ExchangeRates } from "./money.ts";
import { allowsNoReference } from "./optional-reference.ts";
import type { PayeeKeys } from "./payee-state.ts";
import { buildPayeeKeys, hasPayeeChanged, listOtherAccounts, readPayeeWindow, savePayee } from "./payee-state.ts";
import { getFact, normalizeAccount } from "./read-payment.ts";
import { findRecurrenceMs } from "./recurring.ts";

export { createHeldPayment } from "./held-payment.ts";
export { readPayeeWindow };

// The state of the payment controls over a payment's life: its usage, its hold, and the effect of each result.

export interface PaymentKeys extends PayeeKeys {
  account: StateKey<Account>;
  invoice: InvoiceKeys;
}

export function buildPaymentKeys(payment: HeldPayment, call: Call): PaymentKeys {
  const { payee, payeeAccount, paidAccount, hasPayeeId, details } = buildPayeeKeys(payment, call);
  return {
    payee,
    payeeAccount,
    paidAccount,
    hasPayeeId,
    details,
    account: getAccountKey(payment),
    invoice: buildInvoiceKeys(payment),
  };
}

/** Sums the window's totals in `currency`. A currency with no rate is skipped, and `complete` is then false. */
export function convertWindowTotals(
  series: Series,
  currency: string,
  rates: ExchangeRates,
): { minor: number; complete: boolean } {
  const sum = { minor: 0, complete: true };
  series.currencies.forEach((from, currencyIndex) => {
    const total = series.totals[currencyIndex] ?? 0;
    const minor = total === 0 ? 0 : convertCurrency(total, from, currency, rates);
    if (minor === undefined) sum.complete = false;
    else sum.minor = Math.min(sum.minor + minor, Number.MAX_SAFE_INTEGER);
  });
  return sum;
}

function isReferenced({ reference, invoice_id }: HeldPayment): boolean {
  return reference !== undefined || invoice_id !== undefined;
}

/**
 * Returns the key of the payments of this amount to `account` that have any reference, or that have none. The former
 * are stored only if the policy makes a reference optional, to detect a retry that drops or adds its reference.
 */
function getCandidatesKey(payment: HeldPayment, account: string, referenced: boolean): StateKey<DuplicateCandidates> {
  return buildDuplicateCandidatesKey(payment, buildScope(payment, referenced ? "*" : "-", account));
}

/** Calls `visitKey` with the keys that a decision on `payment` reads, except those that depend on other entries. */
export function forEachPaymentKey(
  settings: Settings,
  payment: HeldPayment,
  keys: PaymentKeys,
  visitKey: (key: string, isLikelyAbsent?: boolean) => void,
): void {
  const { byAccount, byInvoiceId, payeeName } = keys.invoice;
  visitKey(keys.account);
  visitKey(keys.payee);
  if (payeeName !== undefined) visitKey(payeeName);
  if (byInvoiceId) visitKey(byInvoiceId.key, true);
  if (byAccount) {
    visitKey(byAccount.key, true);
    for (const stem of byAccount.reference?.stems ?? []) visitKey(buildInvoicesKey(byAccount.scope, stem));
  }
  if (!allowsNoReference(settings)) return;
  visitKey(getCandidatesKey(payment, keys.payeeAccount, true));
  visitKey(getCandidatesKey(payment, keys.payeeAccount, false));
}

/** Returns the earliest payment of this amount to any of `accounts`, where either payment has no reference. */
function findUnreferencedRepeat(
  context: Context,
  payment: HeldPayment,
  accounts: string[],
  windowMs: number,
): DuplicateCandidate | undefined {
  return (isReferenced(payment) ? [false] : [false, true])
    .flatMap((referenced) => accounts.map((account) => getCandidatesKey(payment, account, referenced)))
    .flatMap((key) => readDuplicateCandidates(context, key))
    .find(({ at }) => at > context.now - windowMs);
}

/** Whether the fact spells the paid account in another way. In a mail address, punctuation is significant. */
function isReferencePayeeRespelled({ facts }: Call, payment: HeldPayment, { payeeAccount }: PaymentKeys): boolean {
  const { payee } = getFact(facts, "reference");
  if (payee == null || payee === payment.payee) return false;
  const account = normalizeAccount(payee);
  if (account === "" || account.includes("@") || toCanonicalAccount(account) !== payeeAccount) return false;
  // IBANs of different banks or countries can share a canonical account.
  return isSameAccount(account, payment.payee);
}

export function readPaymentUsage(
  context: Context,
  call: Call,
  payment: HeldPayment,
  keys: PaymentKeys,
  split: Window,
): PaymentUsage {
  const { settings } = context.policy;
  const otherAccounts = listOtherAccounts(context, keys);
  const matches = findPayeeInvoices(context, payment, keys.invoice, otherAccounts);
  const invoice = sumInvoiceUsage(context, matches, payment);

  const { window, window_without_reference: shortWindow } = settings.controls.duplicate;
  const recurrenceMs = findRecurrenceMs(settings, payment, call);
  const isVerified = payment.total !== undefined && isReferenced(payment);
  const isInstalment =
    isVerified && invoice.paid > 0 && invoice.conflict === undefined && invoice.paid + payment.minor <= payment.total!;
  const windowMs = recurrenceMs ?? (isInstalment || !isReferenced(payment) ? shortWindow.ms : window.ms);
  let duplicate: DuplicateCandidate | undefined;
  if (matches.length > 0)
    duplicate = findRepeatedPayment(context, matches, payment, { windowMs, requiresEqualAmount: false });
  const namesakeMatches = duplicate ? [] : findNamesakeInvoices(context, payment, keys.invoice);
  if (namesakeMatches.length > 0)
    duplicate = findRepeatedPayment(context, namesakeMatches, payment, { windowMs, requiresEqualAmount: true });
  if (!duplicate && (!isReferenced(payment) || allowsNoReference(settings))) {
    const accounts = [keys.payeeAccount, ...otherAccounts];
    duplicate = findUnreferencedRepeat(context, payment, accounts, recurrenceMs ?? shortWindow.ms);
  }

  return {
    in_flight: readFundsInFlight(context, call, payment, keys.account),
    reference_paid: invoice.paid,
    unapproved: convertWindowTotals(readPayeeWindow(context, split, keys), payment.currency, settings).minor,
    duplicate_of: duplicate ? removeItemIndex(duplicate.id) : "",
    payee_changed: hasPayeeChanged(context, call, keys),
    reference_unapproved: isVerified ? invoice.unapproved : undefined,
    reference_conflict: invoice.conflict && removeItemIndex(invoice.conflict),
    reference_payee_matches: isReferencePayeeRespelled(call, payment, keys) || undefined,
  };
}

type HoldIdentity = Pick<Hold, "id" | "at" | "approved">;

/** Makes later payments count this one against its invoice, and as a possible duplicate. */
function registerPayment(
  context: Context,
  { id, at, approved }: HoldIdentity,
  payment: HeldPayment,
  keys: InvoiceKeys,
): void {
  savePayeeName(context, payment, keys);
  const record = { id, at, minor: payment.minor, approved };
  for (const location of listStorageLocations(context, payment, keys))
    addInvoicePayment(context, location, payment, record);
  const referenced = isReferenced(payment);
  if (!referenced || allowsNoReference(context.policy.settings))
    addDuplicateCandidate(context, getCandidatesKey(payment, toCanonicalAccount(payment.payee), referenced), record);
}

export function holdPayment(
  context: Context,
  id: string,
  payment: HeldPayment,
  keys: PaymentKeys,
  approved = false,
): void {
  changeFundsInFlight(context, payment, 1, keys.account);
  savePayee(context, keys);
  registerPayment(context, { id, at: context.now, approved: approved || undefined }, payment, keys.invoice);
}

/** Frees the invoice of a payment that succeeded and was then returned, so that it can be paid again. */
export function returnPayment(context: Context, { id }: Pick<Hold, "id">, payment: HeldPayment): void {
  for (const location of listStorageLocations(context, payment, buildInvoiceKeys(payment)))
    removeInvoicePayment(context, location, payment, id);
  const account = toCanonicalAccount(payment.payee);
  removeDuplicateCandidate(context, getCandidatesKey(payment, account, isReferenced(payment)), id);
}

/** Reverses the hold of a payment that failed. */
export function releasePayment(context: Context, hold: Pick<Hold, "id">, payment: HeldPayment): void {
  changeFundsInFlight(context, payment, -1);
  returnPayment(context, hold, payment);
}

/** Records that a payment succeeded. A balance that is read from now on includes it. */
export function settlePayment(context: Context, payment: HeldPayment): void {
  changeFundsInFlight(context, payment, -1);
  addSettledPayment(context, payment);
}

/** Undoes the result `from`, so that the payment is in flight again and a correction can apply another result. */
export function reopenPayment(
  context: Context,
  hold: HoldIdentity,
  payment: HeldPayment,
  from: "succeeded" | "failed" | "returned",
): void {
  changeFundsInFlight(context, payment, 1);
  if (from !== "failed") removeSettledPayment(context, payment, hold.at);
  if (from !== "succeeded") registerPayment(context, hold, payment, buildInvoiceKeys(payment));
}
