import type { JsonObject } from "../../shared/json.ts";
import type { Payment, Screening } from "../call.ts";
import type { DecisionBody, HoldState, ItemResult, ResultBody } from "../events.ts";
import { getItemFacts } from "./batch.ts";
import { getFact } from "./read-payment.ts";

// Reads payments and their results from events, in one form for single payments and for batches.

export interface DecisionPayment {
  payment: Payment;
  /** For a batch: the item's facts, merged with the shared ones. */
  facts: JsonObject;
  screening: Screening | undefined;
  /** The index in the batch. Absent for a single payment. */
  item?: number;
}

/** Lists the payments of a decision, including invalid ones, whose `problem` is set. */
export function listPayments(
  event: Pick<DecisionBody, "payment" | "items" | "facts" | "screening">,
): DecisionPayment[] {
  const { payment, items, facts, screening } = event;
  if (items) return items.map((entry, item) => ({ ...entry, facts: getItemFacts(facts, item), item }));
  return payment ? [{ payment, facts, screening }] : [];
}

/** Returns the result that `event` gives the payment with the index `item`, or undefined if it leaves it unchanged. */
export function getItemResult(
  { status, ledger_ref, items, repeat }: Pick<ResultBody, "status" | "ledger_ref" | "items" | "repeat">,
  item = 0,
): ItemResult | undefined {
  if (repeat) return undefined;
  if (!items) return { status, ledger_ref };
  const result = items[item];
  return result ? { status: result.status, ledger_ref: result.ledger_ref ?? ledger_ref } : undefined;
}

const STATES_BY_PRECEDENCE = ["unknown", "in_flight", "succeeded", "returned"] as const;

/** Returns the state of a batch. It is `failed`, which releases its idempotency key, only if every item failed. */
export function combineStates<State extends HoldState>(states: State[]): State | "failed" {
  return (STATES_BY_PRECEDENCE.find((state) => states.includes(state as State)) as State | undefined) ?? "failed";
}

export function getPayeeName({ facts }: Pick<DecisionPayment, "facts">): string | undefined {
  const { name } = getFact(facts, "payee");
  return typeof name === "string" ? name : undefined;
}
