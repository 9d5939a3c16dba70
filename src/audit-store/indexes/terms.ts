import type { DecisionEvent, Event } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { getDecimalPlaces } from "../../gate/payments/money.ts";
import { normalizeIdentifier } from "../../shared/text.ts";
import { getPayeeName, listPayments } from "../../gate/payments/decision-payments.ts";

/** These numbers seed the hashes in stored blocks, so a field's number must never change. */
const SEEDS = {
  type: 1,
  agent: 2,
  person: 3,
  run: 4,
  tool: 5,
  outcome: 6,
  reason: 7,
  payee: 8,
  currency: 9,
  version: 10,
  key: 11,
  ledger_ref: 12,
  /** The id of a decision, approval, stop or record that the event acts on or repeats. */
  about: 13,
  /** The outcome that enforcement would have given in observe mode. */
  observed: 14,
} as const;

export type Field = keyof typeof SEEDS;
export type TermVisitor = (field: Field, value: string) => void;

/**
 * FNV-1a, truncated to the 30 bits that V8 stores unboxed. Matches are rechecked, so a collision costs one extra read.
 */
export function hashTerm(field: Field, value: string): number {
  let hash = Math.imul(0x811c9dc5 ^ SEEDS[field], 0x01000193);
  for (let index = 0; index < value.length; index++) hash = Math.imul(hash ^ value.charCodeAt(index), 0x01000193);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

export function isCall(event: Event): event is DecisionEvent {
  return event.type === "decision" || event.type === "resend";
}

export { getPayeeName };

/**
 * Calls `visit` with the amount of each valid payment in major units. Decimals of up to 15 digits keep their order and
 * identity as doubles.
 */
export function visitAmounts(event: Event, visit: (amount: number) => void): void {
  for (const { payment } of isCall(event) ? listPayments(event) : []) {
    const { minor, currency, exponent, problem } = payment;
    if (problem === undefined) visit(minor / 10 ** (exponent ?? getDecimalPlaces(currency) ?? 0));
  }
}

function visitCall(event: DecisionEvent, visit: TermVisitor): void {
  visit("agent", event.agent);
  visit("person", event.principal);
  visit("run", event.run);
  visit("tool", event.tool);
  visit("outcome", event.outcome);
  visit("version", event.policy_version);
  for (const reason of event.reasons) visit("reason", reason.code);
  if (event.observed) {
    visit("observed", event.observed.outcome);
    for (const reason of event.observed.reasons) visit("reason", reason.code);
  }
  if (event.idempotency_key !== undefined) visit("key", event.idempotency_key);
  if (event.approval) visit("about", event.approval.id);
  if (event.original) visit("about", event.original.id);
  for (const entry of listPayments(event)) {
    visit("payee", entry.payment.payee);
    // Blocks of release 0.1.0 have only the term above, so a search looks for both.
    const account = toCanonicalAccount(entry.payment.payee);
    if (account !== entry.payment.payee) visit("payee", account);
    visit("currency", entry.payment.currency);
    const name = getPayeeName(entry);
    if (name !== undefined) visit("payee", normalizeIdentifier(name));
  }
}

/** Calls `visit` for every indexed term of `event`. The time and the amount are indexed separately. */
export function visitTerms(event: Event, visit: TermVisitor): void {
  visit("type", event.type);
  if (isCall(event)) return visitCall(event, visit);
  if ("by" in event && event.by !== undefined) visit("person", event.by);
  if ("agent" in event) visit("agent", event.agent);
  if ("decision" in event) visit("about", event.decision);
  switch (event.type) {
    case "result":
      for (const result of [event, ...(event.items ?? [])]) {
        if (result?.ledger_ref !== undefined) visit("ledger_ref", normalizeIdentifier(result.ledger_ref));
        if (result?.status === "returned" && !event.repeat) visit("type", "return");
      }
      if (event.correction && !event.repeat) visit("type", "correction");
      return;
    case "refusal":
      visit("reason", event.code);
      if (event.target !== undefined) visit("about", event.target);
      return;
    case "approval":
      return visit("about", event.approval);
    case "lift":
      return visit("about", event.stop);
    case "revocation":
      return visit("person", event.subject);
    case "erasure":
      return visit("about", event.record);
    case "unresolved":
      return visit("tool", event.tool);
    case "record":
      visit("type", event.kind);
      return visit("run", event.run);
    case "policy":
    case "withdrawal":
      return visit("version", event.version);
    default:
  }
}
