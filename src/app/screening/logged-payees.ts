import type { Screening } from "../../gate/call.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import { listPayments } from "../../gate/payments/decision-payments.ts";
import { getFact } from "../../gate/payments/read-payment.ts";
import type { JsonObject } from "../../shared/json.ts";

/** The payee of one payment of a decision. */
export interface LoggedPayee {
  /** The identifier key of the account. */
  key: string;
  /** The account as the payment records it. */
  account: string;
  /** The name in the payee fact, or "". */
  name: string;
  fact: JsonObject;
  screening: Screening;
}

/** Returns the payee of a payment, or one for each item of a batch. */
export function listLoggedPayees(event: DecisionEvent): LoggedPayee[] {
  return listPayments(event).flatMap(({ payment, facts, screening }) => {
    if (!screening) return [];
    const fact = getFact(facts, "payee");
    const key = screening.identifiers[0] ?? "";
    const name = typeof fact["name"] === "string" ? fact["name"] : "";
    return [{ key, account: payment.payee || key, name, fact, screening }];
  });
}
