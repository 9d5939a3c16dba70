import type { DuplicateCandidate, DuplicateCandidates, HeldPayment, StateKey } from "../state/entries.ts";
import type { Invoice, InvoicePayment, Invoices } from "../state/entries.ts";
import { buildDuplicateCandidatesKey, buildInvoicesKey } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";
import { addDuplicateCandidate, readDuplicateCandidates, removeDuplicateCandidate } from "./duplicate-candidates.ts";
import type { ParsedReference, ReferenceRelation } from "./reference.ts";
import { compareReferences, formatReference, parseReference } from "./reference.ts";

// Stores the payments against invoices, so that every spelling of a reference finds them. Reference equality is not
// transitive, so no key can represent it. A key selects the few invoices with one signature, and each is then compared.
// A reference with a numeric suffix is also listed under its stems, in case the plain reference is paid later.

const MAX_INVOICES_PER_KEY = 32;
const MAX_EXTENSIONS = 32;
const MAX_LATER_PAYMENTS = 16;

/** Where a payment is stored or looked up. Without `reference`, all the payments in `scope` are of one invoice. */
export interface InvoiceLocation {
  scope: string;
  reference: ParsedReference | undefined;
  key: StateKey<Invoices>;
}

export interface InvoiceMatch {
  scope: string;
  invoice: Invoice;
  relation: Exclude<ReferenceRelation, "different">;
}

export function createInvoiceLocation(scope: string, reference?: ParsedReference): InvoiceLocation {
  return { scope, reference, key: buildInvoicesKey(scope, reference?.signature ?? "") };
}

function getOverflowKey(scope: string, { series, tokens, signature }: ParsedReference): StateKey<Invoices> {
  const ending = /\D*$/.exec(tokens.join(""))?.[0] ?? "";
  return buildInvoicesKey(scope, `${signature}\t${series}\t${ending}`);
}

function formatSpelling(reference: string | undefined): string {
  return reference === undefined ? "" : formatReference(parseReference(reference));
}

function getCandidatesKey(scope: string, invoice: Invoice, payment: HeldPayment): StateKey<DuplicateCandidates> {
  const identity = [scope, formatSpelling(invoice.reference), invoice.invoice_id, invoice.total].join("\t");
  return buildDuplicateCandidatesKey(payment, identity);
}

/** Returns the invoices that may be the one at `location`. */
export function findInvoices(context: Context, { scope, reference, key }: InvoiceLocation): InvoiceMatch[] {
  const ownEntry = readEntry(context, key);
  if (!reference) return ownEntry?.invoices.map((invoice) => ({ scope, invoice, relation: "same" })) ?? [];
  if (!ownEntry && reference.stems.length === 0) return [];

  const keys = new Set<StateKey<Invoices>>();
  const addKeys = (parsed: ParsedReference): void => {
    const signatureKey = buildInvoicesKey(scope, parsed.signature);
    keys.add(signatureKey);
    if (readEntry(context, signatureKey)?.full) keys.add(getOverflowKey(scope, parsed));
  };
  for (const signature of [reference.signature, ...reference.stems]) {
    addKeys({ ...reference, signature });
    for (const extension of readEntry(context, buildInvoicesKey(scope, signature))?.extensions ?? []) {
      const parsed = parseReference(extension);
      if (compareReferences(reference, parsed) !== "different") addKeys(parsed);
    }
  }
  return [...keys]
    .flatMap((invoicesKey) => readEntry(context, invoicesKey)?.invoices ?? [])
    .flatMap((invoice) => {
      const relation = compareReferences(reference, parseReference(invoice.reference ?? ""));
      return relation === "different" ? [] : [{ scope, invoice, relation }];
    });
}

/** Lists the payments against the matched invoice that have the currency and the amount of `payment`. */
export function listEqualPayments(
  context: Context,
  { scope, invoice }: InvoiceMatch,
  payment: HeldPayment,
): DuplicateCandidate[] {
  if (invoice.currency !== payment.currency) return [];
  const later = invoice.later ? readDuplicateCandidates(context, getCandidatesKey(scope, invoice, payment)) : [];
  return invoice.first?.minor === payment.minor ? [invoice.first, ...later] : later;
}

interface InvoiceSlot {
  key: StateKey<Invoices>;
  entry: Invoices | undefined;
  /** The index in `entry.invoices` of the invoice that the payment belongs to, or -1. */
  index: number;
}

function findSlot(context: Context, { scope, reference, key }: InvoiceLocation, payment: HeldPayment): InvoiceSlot {
  const readSlot = (slotKey: StateKey<Invoices>): InvoiceSlot => {
    const entry = readEntry(context, slotKey);
    const index = entry?.invoices.findIndex(
      (invoice) =>
        invoice.currency === payment.currency &&
        invoice.total === payment.total &&
        invoice.invoice_id === payment.invoice_id &&
        (!reference || formatSpelling(invoice.reference) === formatReference(reference)),
    );
    return { key: slotKey, entry, index: index ?? -1 };
  };
  const slot = readSlot(key);
  return slot.index < 0 && slot.entry?.full && reference ? readSlot(getOverflowKey(scope, reference)) : slot;
}

/** Keeps the latest payments. The oldest two are merged under the later time, which can only overestimate a sum. */
function appendLaterPayment(payments: InvoicePayment[], payment: InvoicePayment): InvoicePayment[] {
  const [oldest, next, ...rest] = payments;
  if (payments.length < MAX_LATER_PAYMENTS || !oldest || !next) return [...payments, payment];
  const minor = (oldest.approved ? 0 : oldest.minor) + (next.approved ? 0 : next.minor);
  return [{ id: next.id, at: next.at, minor }, ...rest, payment];
}

function addExtension(context: Context, key: StateKey<Invoices>, reference: string): void {
  const entry = readEntry(context, key) ?? { invoices: [] };
  if (entry.extensions?.includes(reference)) return;
  writeEntry(context, key, { ...entry, extensions: [...(entry.extensions ?? []), reference].slice(-MAX_EXTENSIONS) });
}

export function addInvoicePayment(
  context: Context,
  location: InvoiceLocation,
  payment: HeldPayment,
  record: InvoicePayment,
): void {
  const { key, entry, index } = findSlot(context, location, payment);
  const invoice = entry?.invoices[index];
  if (entry && invoice) {
    // A reference with no total can be paid indefinitely. The sum saturates far above any total that it is compared with.
    const paid = Math.min(invoice.paid + payment.minor, Number.MAX_SAFE_INTEGER);
    const later = appendLaterPayment(invoice.later ?? [], record);
    writeEntry(context, key, { ...entry, invoices: entry.invoices.with(index, { ...invoice, paid, later }) });
    return addDuplicateCandidate(context, getCandidatesKey(location.scope, invoice, payment), record);
  }
  const { reference, invoice_id, currency, total, minor } = payment;
  const invoices = [
    ...(entry?.invoices.slice(1 - MAX_INVOICES_PER_KEY) ?? []),
    { reference, invoice_id, currency, total, paid: minor, first: record },
  ];
  const full = entry?.full ?? (invoices.length === MAX_INVOICES_PER_KEY || undefined);
  writeEntry(context, key, { invoices, full, extensions: entry?.extensions });
  for (const stem of location.reference?.stems ?? [])
    addExtension(context, buildInvoicesKey(location.scope, stem), reference ?? "");
}

export function removeInvoicePayment(
  context: Context,
  location: InvoiceLocation,
  payment: HeldPayment,
  id: string,
): void {
  const { key, entry, index } = findSlot(context, location, payment);
  const invoice = entry?.invoices[index];
  if (!entry || !invoice) return;
  const wasFirst = invoice.first?.id === id;
  if (!wasFirst) removeDuplicateCandidate(context, getCandidatesKey(location.scope, invoice, payment), id);
  const remainder: Invoice = {
    ...invoice,
    paid: invoice.paid === Number.MAX_SAFE_INTEGER ? invoice.paid : invoice.paid - payment.minor,
    first: wasFirst ? undefined : invoice.first,
    // A merged record also contains other payments, so it stays.
    later: invoice.later?.filter((record) => record.id !== id || record.minor !== payment.minor),
  };
  const invoices = remainder.paid > 0 ? entry.invoices.with(index, remainder) : entry.invoices.toSpliced(index, 1);
  const isEmpty = invoices.length === 0 && !entry.full && !entry.extensions;
  writeEntry(context, key, isEmpty ? undefined : { ...entry, invoices });
}
