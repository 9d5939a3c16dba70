import type { DuplicateCandidate, HeldPayment, Invoice, InvoicePayment } from "../state/entries.ts";
import type { Context } from "../state/state.ts";
import type { InvoiceMatch } from "./invoice-store.ts";
import { listEqualPayments } from "./invoice-store.ts";

// Weighs the earlier invoices that a payment matches. A certain match counts against the total, which no approval can
// exceed. An uncertain one only sends the payment to a person.

/** A supplier that restarts its numbers every year can reuse a number after this long. */
const NUMBER_REUSE_MS = 270 * 86_400_000;

export interface InvoiceUsage {
  /** Paid for certain against this invoice. */
  paid: number;
  /** Paid against it with no approval, within the split window. */
  unapproved: number;
  /** A decision that exhausts the total if it paid the same invoice. */
  conflict: string | undefined;
}

function listPayments({ first, later = [] }: Invoice): InvoicePayment[] {
  return first ? [first, ...later] : later;
}

function hasOtherInvoiceId(invoice: Invoice, { invoice_id }: HeldPayment): boolean {
  return invoice_id !== undefined && invoice.invoice_id !== undefined && invoice.invoice_id !== invoice_id;
}

function classifyMatch(
  { now, policy }: Context,
  { invoice, relation }: InvoiceMatch,
  payment: HeldPayment,
): "certain" | "uncertain" | "unrelated" {
  if (hasOtherInvoiceId(invoice, payment)) return "unrelated";
  const isSameCurrency = invoice.currency === payment.currency;
  if (payment.invoice_id !== undefined && invoice.invoice_id !== undefined)
    return isSameCurrency ? "certain" : "uncertain";
  const ageMs = now - (listPayments(invoice).at(-1)?.at ?? now);
  const hasOtherTotal = invoice.total !== undefined && payment.total !== undefined && invoice.total !== payment.total;
  if (invoice.reference === undefined) {
    // Only the payee and the total identify this invoice. Once it is paid in full, the next one can have the same total.
    const isRecent = ageMs < policy.settings.controls.duplicate.window_without_reference.ms;
    return isRecent || (invoice.paid % (invoice.total ?? 1) !== 0 && ageMs < NUMBER_REUSE_MS)
      ? "uncertain"
      : "unrelated";
  }
  if (!isSameCurrency) return "uncertain";
  if (hasOtherTotal) return relation === "same" ? "uncertain" : "unrelated";
  return relation === "possible" || ageMs > NUMBER_REUSE_MS ? "uncertain" : "certain";
}

export function sumInvoiceUsage(context: Context, matches: InvoiceMatch[], payment: HeldPayment): InvoiceUsage {
  const usage: InvoiceUsage = { paid: 0, unapproved: 0, conflict: undefined };
  const splitCutoffMs = context.now - context.policy.settings.controls.split.window.ms;
  let uncertainAmount = 0;
  for (const match of matches) {
    const certainty = classifyMatch(context, match, payment);
    if (certainty === "unrelated") continue;
    const { invoice } = match;
    const payments = listPayments(invoice);
    const isSameCurrency = invoice.currency === payment.currency;
    if (certainty === "certain") usage.paid += invoice.paid;
    else {
      const paid = invoice.reference === undefined && invoice.total ? invoice.paid % invoice.total : 0;
      // The total is in one of the two currencies, and the facts do not say which.
      uncertainAmount += isSameCurrency ? paid || invoice.paid : Infinity;
      usage.conflict = payments.at(-1)?.id ?? usage.conflict ?? "";
    }
    for (const { at, minor, approved } of isSameCurrency ? payments : [])
      if (!approved && at > splitCutoffMs) usage.unapproved += minor;
  }
  if (usage.paid + uncertainAmount + payment.minor <= (payment.total ?? Infinity)) usage.conflict = undefined;
  return usage;
}

/**
 * Returns the earliest payment that `payment` repeats within `windowMs`. A payment of the same invoice in another
 * currency is a repeat at any amount, unless `requiresEqualAmount` is true.
 */
export function findRepeatedPayment(
  context: Context,
  matches: InvoiceMatch[],
  payment: HeldPayment,
  { windowMs, requiresEqualAmount }: { windowMs: number; requiresEqualAmount: boolean },
): DuplicateCandidate | undefined {
  const retryWindowMs = Math.min(windowMs, context.policy.settings.controls.duplicate.window_without_reference.ms);
  const candidates = matches.flatMap((match) => {
    const { invoice, relation } = match;
    // The ids say that these are two invoices, so only an immediate repeat of the same reference is suspect.
    const isOtherInvoice = hasOtherInvoiceId(invoice, payment);
    if (relation === "part" || (isOtherInvoice && relation !== "same")) return [];
    const isOtherCurrency = invoice.currency !== payment.currency && !requiresEqualAmount && !isOtherInvoice;
    const payments = isOtherCurrency ? listPayments(invoice) : listEqualPayments(context, match, payment);
    return payments.filter(({ at }) => at > context.now - (isOtherInvoice ? retryWindowMs : windowMs));
  });
  return candidates.sort((a, b) => a.at - b.at)[0];
}
