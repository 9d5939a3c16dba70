import type { DecisionEvent, Envelope, ResultBody } from "../../gate/events.ts";
import type { Payment } from "../../gate/call.ts";
import { getItemResult, listPayments } from "../../gate/payments/decision-payments.ts";
import type { AuditView } from "./view.ts";

export interface ResultChange {
  event: Envelope & ResultBody;
  tool: string;
  /** The payments whose result `event` changed. `item` is the index in a batch. */
  payments: { item?: number | undefined; payment: Payment; status: ResultBody["status"] }[];
}

/** Adds the affected payments to each of the result `events`. */
export async function describeResultChanges(view: AuditView, events: ResultChange["event"][]): Promise<ResultChange[]> {
  const ids = [...new Set(events.map(({ decision }) => decision))];
  const decisions = (await Promise.all(ids.map((id) => view.getEventById(id)))) as DecisionEvent[];
  return events.map((event) => {
    const decision = decisions[ids.indexOf(event.decision)]!;
    const payments = listPayments(decision).flatMap(({ item, payment }) => {
      const result = getItemResult(event, item);
      return result ? { item, payment, status: result.status } : [];
    });
    return { event, tool: decision.tool, payments };
  });
}
