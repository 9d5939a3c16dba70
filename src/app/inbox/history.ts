import type { Clause } from "../../audit-store/indexes/lookup.ts";
import { isCall } from "../../audit-store/indexes/terms.ts";
import { readApproval } from "../../gate/commands/approvals.ts";
import { getReasonIdentity } from "../../gate/decision/run-rules.ts";
import type { DecisionEvent, Event } from "../../gate/events.ts";
import { toCanonicalAccount } from "../../gate/payments/account.ts";
import { formatTotals } from "../../gate/payments/batch.ts";
import { getPayeeName, listPayments, type DecisionPayment } from "../../gate/payments/decision-payments.ts";
import { getFact, normalizeValue } from "../../gate/payments/read-payment.ts";
import type { Approval } from "../../gate/state/entries.ts";
import { buildPayeeKey } from "../../gate/state/keys.ts";
import { readEntry } from "../../gate/state/state.ts";
import { toCanonicalJson } from "../../shared/json.ts";
import { normalizeIdentifier } from "../../shared/text.ts";
import type { Dependencies } from "../dependencies.ts";
import { findRejectionIds } from "./rejections.ts";
import { MAX_PAYEE_CHANGES, type ApprovalHistory, type PayeeDetails } from "./schema.ts";
import { loadStoredCall, type StoredCall } from "./stored-call.ts";

type Replacement = NonNullable<ApprovalHistory["replacement"]>;

function getPayeeKey({ payment, facts }: DecisionPayment): ReturnType<typeof buildPayeeKey> {
  return buildPayeeKey(normalizeValue(getFact(facts, "payee").id), toCanonicalAccount(payment.payee));
}

function getPayeeDetails({ payment, facts }: DecisionPayment): PayeeDetails {
  return { account: payment.payee, payee: { ...getFact(facts, "payee"), as_of: undefined } };
}

async function findPayeeChange(
  { journal }: Dependencies<"journal">,
  { event, view }: StoredCall,
  current: DecisionPayment,
): Promise<ApprovalHistory["payee_changes"][number]> {
  const key = getPayeeKey(current);
  const accounts = (await journal.read((context) => readEntry(context, key)))?.accounts ?? [];
  const { payee } = current.payment;
  const name = normalizeIdentifier(getPayeeName(current) ?? payee);
  const clauses: Clause[] = [
    { field: "payee", values: [...new Set([...accounts, payee, toCanonicalAccount(payee), name])] },
    { field: "outcome", values: ["allow"] },
    { field: "type", values: ["decision"] },
  ];
  const findPayment = (allow: Event): DecisionPayment | undefined =>
    isCall(allow) ? listPayments(allow).findLast((entry) => getPayeeKey(entry) === key) : undefined;
  const hasPayment = (allow: Event): boolean => findPayment(allow) !== undefined;
  const [allow] = await view.find({ clauses, end: event.seq, newestFirst: true, where: hasPayment }, 1);
  return {
    item: current.item,
    previous: allow ? { decision: allow.id, at: allow.at, ...getPayeeDetails(findPayment(allow)!) } : null,
    current: getPayeeDetails(current),
  };
}

async function listRejections(
  { journal, pool }: Dependencies<"journal" | "pool">,
  { approval }: StoredCall,
): Promise<ApprovalHistory["rejections"]> {
  await journal.compact();
  const [ids = []] = await findRejectionIds(pool, [approval]);
  const rejected = await journal.read((context) => ids.flatMap((id) => readApproval(context, id) ?? []));
  return rejected.map(({ id, agent, created_at, payment, totals, rejected_by, comment }) => ({
    id,
    agent,
    created_at,
    amount: payment?.text ?? (totals && formatTotals(totals)),
    reference: payment?.reference,
    rejected_by,
    comment,
  }));
}

/** Returns why the gate found `approval` void when it opened `successor`. */
function findVoidCause(approval: Approval, successor: Approval): Replacement["cause"] {
  const hasChanged = (select: (item: Pick<Approval, "payment" | "payee">) => unknown): boolean => {
    const [before, after] = [approval, successor].map((entry) => toCanonicalJson((entry.items ?? [entry]).map(select)));
    return before !== after;
  };
  if (hasChanged(({ payment, payee }) => [payment?.payee, payee])) return "payee_changed";
  if (hasChanged(({ payment }) => [payment?.text, payment?.account, payment?.reference])) return "payment_changed";
  return toCanonicalJson(approval.needs) === toCanonicalJson(successor.needs) ? "votes_void" : "approvers_changed";
}

async function findReplacement(
  { journal }: Dependencies<"journal">,
  { approval, event, view }: StoredCall,
): Promise<Replacement | null> {
  const { agent, run, idempotency_key: key } = event;
  const clauses: Clause[] = [
    { field: "agent", values: [agent] },
    key === undefined ? { field: "run", values: [run] } : { field: "key", values: [key] },
    { field: "outcome", values: ["review", "allow"] },
  ];
  const isReplacement = (call: Event): boolean =>
    isCall(call) && call.standing?.approval?.id === approval.id && call.approval?.id !== approval.id;
  const [call] = (await view.find({ clauses, first: event.seq, where: isReplacement }, 1)) as DecisionEvent[];
  if (!call) return null;
  const createReplacement = (cause: Replacement["cause"], reasons: string[] = []): Replacement => ({
    cause,
    approval: call.approval?.id,
    reasons,
  });
  if (call.observed) return createReplacement("observed");
  if (call.standing?.approval?.state === "approved") {
    const shownReasons = new Set(approval.reasons.map(getReasonIdentity));
    const newReasons = call.reasons.filter((reason) => !shownReasons.has(getReasonIdentity(reason)));
    return createReplacement(
      "new_reasons",
      newReasons.map(({ message }) => message),
    );
  }

  const successor = await journal.read((context) => readApproval(context, call.approval?.id ?? ""));
  return successor ? createReplacement(findVoidCause(approval, successor)) : null;
}

/** Returns what the log and other approvals say about approval `id`: payee changes, rejections and its replacement. */
export async function getApprovalHistory(
  dependencies: Dependencies<"journal" | "pipeline" | "audit" | "pool">,
  id: string,
): Promise<ApprovalHistory> {
  const stored = await loadStoredCall(dependencies, id);
  const { reasons, state } = stored.approval;
  const changedItems = new Set(reasons.filter(({ code }) => code === "payee_changed").map(({ item }) => item));
  const changedPayments = listPayments(stored.event)
    .filter(({ item }) => changedItems.has(item))
    .slice(0, MAX_PAYEE_CHANGES);
  return {
    payee_changes: await Array.fromAsync(changedPayments, (entry) => findPayeeChange(dependencies, stored, entry)),
    rejections: await listRejections(dependencies, stored),
    replacement: state === "replaced" ? await findReplacement(dependencies, stored) : null,
  };
}
