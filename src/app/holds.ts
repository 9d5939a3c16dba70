import type { Payment } from "../gate/call.ts";
import { describeOpenPayments, toPayment, type RecordedResult, type ResultCommand } from "../gate/commands/holds.ts";
import type { ResultStatus } from "../gate/events.ts";
import type { Total } from "../gate/payments/batch.ts";
import { isOpenState } from "../gate/payments/settlement.ts";
import type { Settings } from "../gate/settings.ts";
import { WardenError } from "../shared/errors.ts";
import type { HeldItem, Hold } from "../gate/state/entries.ts";
import type { Dependencies } from "./dependencies.ts";
import type { CallerToken } from "../gate/commands/revocations.ts";

export interface OpenHold extends Pick<Hold, "id" | "agent" | "principal" | "tool" | "ledger_ref"> {
  state: "in_flight" | "unknown";
  /** Whether the result was reported as unknown or is overdue. */
  unresolved: boolean;
  at: string;
  payment?: Payment;
  totals?: Total[];
  items?: (Pick<HeldItem, "state" | "ledger_ref"> & { payment?: Payment })[];
}

/** Returns the payment of `item` with its reference, unless it has a definite result. */
function describeOpenPayment({ payment, state }: HeldItem, settings: Settings): Payment | undefined {
  return payment && isOpenState(state) ? { ...toPayment(payment, settings), reference: payment.reference } : undefined;
}

function toOpenHold(hold: Hold, settings: Settings): OpenHold {
  const { id, agent, principal, tool, ledger_ref } = hold;
  const state = hold.state === "unknown" ? "unknown" : "in_flight";
  const unresolved = state === "unknown" || hold.due === undefined;
  const at = new Date(hold.at).toISOString();
  const items = hold.items?.map((item) => ({
    state: item.state,
    ledger_ref: item.ledger_ref,
    payment: describeOpenPayment(item, settings),
  }));
  return {
    id,
    state,
    unresolved,
    at,
    agent,
    principal,
    tool,
    payment: describeOpenPayment(hold, settings),
    totals: describeOpenPayments(hold, settings).totals,
    items,
    ledger_ref,
  };
}

/** Lists one page of the holds that have no definite result. */
export async function listOpenHolds(
  { journal }: Dependencies<"journal">,
  { state, limit, before }: { state: "open" | "unresolved"; limit: number; before?: number },
): Promise<{ items: OpenHold[]; next: number | null }> {
  const indexNames = state === "open" ? (["hold.unresolved", "hold.waiting"] as const) : (["hold.unresolved"] as const);
  const { items, next } = await journal.list<Hold>({ indexNames, limit, before });
  return { items: items.map((hold) => toOpenHold(hold, journal.policy.settings)), next };
}

/** A result as the API receives it. Null means the same as absent. */
export interface ReportedResult {
  status?: ResultStatus | null;
  ledger_ref?: string | null;
  item?: number | null;
  items?: ({ status: ResultStatus; ledger_ref?: string | null } | null)[] | null;
}

/** Records a tool server's report, or an admin's resolution or correction, and resolves once its event is durable. */
export function submitResult(
  { journal }: Dependencies<"journal">,
  { status, ledger_ref, item, items }: ReportedResult,
  origin: Omit<ResultCommand, "type" | keyof ReportedResult> & { token?: CallerToken },
): Promise<RecordedResult> {
  if (!status && !items) throw new WardenError("invalid_request", "status: required, unless a batch reports items.");
  if (item != null && items) throw new WardenError("invalid_request", "Give item or items, not both.");
  return journal.submit({
    type: "result",
    ...origin,
    status: status ?? undefined,
    ledger_ref: ledger_ref ?? undefined,
    item: item ?? undefined,
    items: items?.map((entry) => entry && { status: entry.status, ledger_ref: entry.ledger_ref ?? undefined }),
  });
}
