import type { HeldPayment, PayeeName, StateKey } from "../state/entries.ts";
import { buildPayeeNameKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";
import { toCanonicalAccount } from "./account.ts";
import type { InvoiceLocation, InvoiceMatch } from "./invoice-store.ts";
import { createInvoiceLocation, findInvoices } from "./invoice-store.ts";
import { parseReference } from "./reference.ts";

// The scopes within which invoices are stored. Suppliers number their own invoices, so a reference is scoped to the
// account that is paid. An invoice id is unique across payees. Most names have one account, so a payment is also
// stored under the payee's name only if its account is not the first one that was paid under that name.

export interface InvoiceKeys {
  /** Set if the payment has a reference, or only a total. */
  byAccount: InvoiceLocation | undefined;
  byInvoiceId: InvoiceLocation | undefined;
  payeeName: StateKey<PayeeName> | undefined;
}

/** Incoming payments have their own scopes, because a refund is no duplicate of its charge. */
export function buildScope(payment: HeldPayment, kind: "a" | "i" | "n" | "t" | "*" | "-", value: string): string {
  return `${payment.direction === "in" ? "<" : ""}${kind}${value}`;
}

function locateByAccount(payment: HeldPayment, account: string, known?: InvoiceLocation): InvoiceLocation | undefined {
  if (payment.reference !== undefined)
    return createInvoiceLocation(
      buildScope(payment, "a", account),
      known?.reference ?? parseReference(payment.reference),
    );
  if (payment.total === undefined || payment.invoice_id !== undefined) return undefined;
  return createInvoiceLocation(buildScope(payment, "t", `${account}\t${payment.currency}\t${payment.total}`));
}

function locateByName(payment: HeldPayment, { byAccount }: InvoiceKeys): InvoiceLocation {
  return createInvoiceLocation(buildScope(payment, "n", payment.name ?? ""), byAccount?.reference);
}

export function buildInvoiceKeys(payment: HeldPayment): InvoiceKeys {
  const { invoice_id, name } = payment;
  return {
    byAccount: locateByAccount(payment, toCanonicalAccount(payment.payee)),
    byInvoiceId: invoice_id === undefined ? undefined : createInvoiceLocation(buildScope(payment, "i", invoice_id)),
    payeeName: name === undefined ? undefined : buildPayeeNameKey(name),
  };
}

/** Returns the earlier invoices with this invoice id, or with this reference and any of the payee's accounts. */
export function findPayeeInvoices(
  context: Context,
  payment: HeldPayment,
  { byAccount, byInvoiceId }: InvoiceKeys,
  otherAccounts: readonly string[],
): InvoiceMatch[] {
  const matches = byAccount ? findInvoices(context, byAccount) : [];
  for (const account of otherAccounts) {
    const location = locateByAccount(payment, account, byAccount);
    if (location) matches.push(...findInvoices(context, location));
  }
  if (!byInvoiceId) return matches;
  const withoutThisId = matches.filter(({ invoice }) => invoice.invoice_id !== payment.invoice_id);
  return [...findInvoices(context, byInvoiceId), ...withoutThisId];
}

/** Returns the earlier invoices with this reference that were paid to other accounts under the payee's name. */
export function findNamesakeInvoices(context: Context, payment: HeldPayment, keys: InvoiceKeys): InvoiceMatch[] {
  const entry = keys.payeeName === undefined ? undefined : readEntry(context, keys.payeeName);
  if (!entry) return [];
  const matches = entry.shared ? findInvoices(context, locateByName(payment, keys)) : [];
  if (entry.account === toCanonicalAccount(payment.payee)) return matches;
  const location = locateByAccount(payment, entry.account, keys.byAccount);
  return location ? [...findInvoices(context, location), ...matches] : matches;
}

/** Records that the payment's account was paid under the payee's name. */
export function savePayeeName(context: Context, payment: HeldPayment, { payeeName }: InvoiceKeys): void {
  if (payeeName === undefined) return;
  const [entry, account] = [readEntry(context, payeeName), toCanonicalAccount(payment.payee)];
  if (!entry) writeEntry(context, payeeName, { account });
  else if (entry.account !== account && !entry.shared) writeEntry(context, payeeName, { ...entry, shared: true });
}

/** Lists where `payment` is stored. After `savePayeeName`, the result never changes. */
export function listStorageLocations(context: Context, payment: HeldPayment, keys: InvoiceKeys): InvoiceLocation[] {
  const locations = [keys.byAccount, keys.byInvoiceId].filter((location) => location !== undefined);
  const entry = keys.payeeName === undefined ? undefined : readEntry(context, keys.payeeName);
  if (entry && entry.account !== toCanonicalAccount(payment.payee)) locations.push(locateByName(payment, keys));
  return locations;
}
