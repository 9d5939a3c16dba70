import { isObject, resolveJsonPointer, type Json, type JsonObject } from "../../shared/json.ts";
import type { BatchItem, Payment, Reason } from "../call.ts";
import { createReason } from "../reasons.ts";
import type { Settings, Tool } from "../settings.ts";
import type { ExpressionScope, PaymentMapping } from "./expression.ts";
import { convertCurrency, formatMoney, getAsset, MAX_MINOR } from "./money.ts";
import { readPayment } from "./read-payment.ts";

export const MAX_BATCH_ITEMS = 1000;

/** The sum of a batch's payments in one currency. */
export type Total = Pick<Payment, "minor" | "currency" | "text" | "exponent">;

/** Returns the items of a batch. Undefined if the tool has no batch, or if the array is absent, empty or too long. */
export function getBatchArguments(args: Json, mapping: PaymentMapping | undefined): Json[] | undefined {
  const items = mapping?.items === undefined ? undefined : resolveJsonPointer(args, mapping.items);
  return Array.isArray(items) && items.length > 0 && items.length <= MAX_BATCH_ITEMS ? items : undefined;
}

/** Returns the invalid payment that stands for a batch whose items cannot be read from `pointer`. */
export function createInvalidBatchPayment(pointer: string): Payment {
  const problem = `The items (argument ${pointer}) must be an array of 1 to ${MAX_BATCH_ITEMS} payments.`;
  return { minor: 0, currency: "", text: "an invalid batch", account: "", payee: "", problem };
}

/**
 * Returns the shared facts merged with entry `index` of `facts.items`. `account` is always the shared one. `payee` and
 * `reference` are never shared, because one payee's name would then be screened for every account.
 */
export function getItemFacts({ items, payee, reference, ...shared }: JsonObject, index: number): JsonObject {
  const entry = Array.isArray(items) ? items[index] : undefined;
  if (!isObject(entry)) return shared;
  const { account, ...itemFacts } = entry;
  return { ...shared, ...itemFacts };
}

/** Returns the scope of each item's expressions. Undefined as for `getBatchArguments`. */
export function listItemScopes(
  { args, facts }: ExpressionScope,
  mapping: PaymentMapping | undefined,
): ExpressionScope[] | undefined {
  return getBatchArguments(args, mapping)?.map((item, index) => ({ args, facts: getItemFacts(facts, index), item }));
}

/** A shared `reference` fact applies to no item, so the invoice controls would skip an item without its own. */
function checkSharedReference(reference: Json | undefined, items: Json[]): Reason[] {
  if (reference == null || items.every((item) => isObject(item) && item.reference !== undefined)) return [];
  const message = "The fact reference applies to no payment of a batch. Send it in each entry of the fact items.";
  return [createReason("invalid_fact", message, "reference")];
}

/** Returns a reason unless `facts.items` has `itemCount` entries. With any other count, facts may be misaligned. */
export function checkItemFacts({ items, reference }: JsonObject, itemCount: number): Reason[] {
  if (Array.isArray(items) && items.length === itemCount) return checkSharedReference(reference, items);
  const message = `The fact items must be an array with one entry for each of the ${itemCount} payments, in order. The tool server or a fact source must supply it.`;
  return [{ code: "missing_fact", message, ref: "items" }];
}

export function isItemFactsProblem({ code, ref }: Reason): boolean {
  return code === "missing_fact" && ref === "items";
}

/** Reads the payment of each item, and checks the constraints between items. */
export function* readItemPayments(
  scopes: ExpressionScope[],
  mapping: PaymentMapping,
  tool: Tool,
  settings: Settings,
): Generator<[ExpressionScope, Payment]> {
  const totals = new Map<string, number>();
  let account: string | undefined;
  let fundingTotal = 0;
  for (const scope of scopes) {
    const payment = readPayment(scope, mapping, tool, settings);
    if (payment.minor <= 0) {
      yield [scope, payment];
      continue;
    }
    account ??= payment.account;
    const total = (totals.get(payment.currency) ?? 0) + payment.minor;
    fundingTotal += payment.funding?.minor ?? 0;
    let problem: string | undefined;
    // The funds of a second account would be checked against the first account's balance.
    if (!mapping.direction && payment.account !== account)
      problem = "The account differs from that of the first payment. Send one batch for each paying account.";
    else if (total > MAX_MINOR) problem = `The amount brings the total in ${payment.currency} to more than 15 digits.`;
    else if (payment.funding && fundingTotal > MAX_MINOR)
      problem = `The amount brings the total in ${payment.funding.currency}, the account's currency, to more than 15 digits.`;
    else totals.set(payment.currency, total);
    yield [scope, problem === undefined ? payment : { ...payment, minor: 0, problem }];
  }
}

/** Sums the positive amounts by currency, in order of first use. */
export function sumPayments(items: Pick<BatchItem, "payment">[]): Total[] {
  const totals = new Map<string, Omit<Total, "text">>();
  for (const { payment } of items) {
    const { minor, currency, exponent } = payment;
    if (minor > 0) totals.getOrInsertComputed(currency, () => ({ minor: 0, currency, exponent })).minor += minor;
  }
  return [...totals.values()].map((total) => ({
    ...total,
    text: formatMoney(total.minor, total.currency, total.exponent),
  }));
}

/**
 * Returns the value of the whole batch in each of its currencies, which thresholds are compared with. A currency that
 * `rates` cannot convert counts only toward its own total.
 */
export function combineTotals(totals: Total[], settings: Settings): Total[] {
  return totals.map(({ currency }) => {
    const sum = totals.reduce(
      (subtotal, total) => subtotal + (convertCurrency(total.minor, total.currency, currency, settings) ?? 0),
      0,
    );
    const minor = Math.min(sum, Number.MAX_SAFE_INTEGER);
    return { minor, currency, text: formatMoney(minor, currency, getAsset(currency, settings.currencies)?.precision) };
  });
}

/** Returns text such as "USD 1,800.00 and EUR 20.00". */
export function formatTotals(totals: Pick<Total, "text">[]): string {
  return totals.map(({ text }) => text).join(" and ");
}
