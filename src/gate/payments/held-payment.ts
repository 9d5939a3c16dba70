import type { Call, Payment } from "../call.ts";
import type { Policy } from "../policy.ts";
import type { HeldPayment } from "../state/entries.ts";
import { shortenKeyPart } from "../state/keys.ts";
import { readFactAmount } from "./amount.ts";
import { toCanonicalPayeeName } from "./payee.ts";
import { getFact, normalizeValue } from "./read-payment.ts";

/**
 * Returns what a hold stores about `payment`, which is enough to release it or to restore it. `rawReference` is the
 * reference with its spaces, which separate a suffix from the number: "INV-7 2" is not "INV-72".
 */
export function createHeldPayment(call: Call, payment: Payment, policy: Policy, rawReference?: string): HeldPayment {
  const { minor, currency, account, direction, exponent, funding } = payment;
  const reference = payment.reference === undefined ? undefined : (rawReference ?? payment.reference);
  const invoice = getFact(call.facts, "reference");
  const total = readFactAmount(invoice.total, currency, policy.settings.currencies, "up");
  const { name } = getFact(call.facts, "payee");
  const canonicalName = reference !== undefined && typeof name === "string" ? toCanonicalPayeeName(name) : "";
  return {
    minor,
    currency,
    account,
    payee: call.screening?.identifiers[0] || payment.payee,
    reference,
    invoice_id: normalizeValue(invoice.id) || undefined,
    total: typeof total === "number" && total > 0 ? total : undefined,
    name: shortenKeyPart(canonicalName) || undefined,
    direction,
    exponent,
    funding,
  };
}
