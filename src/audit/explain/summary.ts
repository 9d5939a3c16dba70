import type { DecisionEvent, Event, ResultBody } from "../../gate/events.ts";
import { describeStop } from "../../gate/commands/stops.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { formatTotals, sumPayments } from "../../gate/payments/batch.ts";
import { getPayeeName, type DecisionPayment } from "../../gate/payments/decision-payments.ts";

/** Quotes user-supplied text, so that it cannot be mistaken for Warden's own output. */
function formatQuotedSuffix(text: string | undefined): string {
  return text ? `: ${JSON.stringify(text)}` : "";
}

/** Returns text such as `USD 420.00 to DE89 ("Acme Ltd")`. */
export function describePayment(entry: Pick<DecisionPayment, "payment" | "facts">): string {
  const { text, direction, payee } = entry.payment;
  const name = getPayeeName(entry);
  return `${text} ${direction ? "from" : "to"} ${payee}${name === undefined ? "" : ` (${JSON.stringify(name)})`}`;
}

/** Returns text such as "as failed" or "with 2 succeeded, 1 failed of 3 items". */
function describeStatus({ status, items }: ResultBody): string {
  if (!items) return `as ${status}`;
  const byStatus = Map.groupBy(
    items.flatMap((item) => item?.status ?? []),
    (itemStatus) => itemStatus,
  );
  return `with ${[...byStatus].map(([name, { length }]) => `${length} ${name}`).join(", ")} of ${items.length} items`;
}

function summarizeCall(event: DecisionEvent): string {
  const { payment, items, facts, outcome, observed } = event;
  const { reasons } = observed ?? event;
  const verbs = { allow: "Allowed", deny: "Denied", review: "Sent to review", duplicate: "Answered as a duplicate" };
  const verb = event.type === "resend" ? "Gave a lost allow again" : verbs[outcome];
  const observedText = observed ? ` in observe mode, instead of ${observed.outcome}` : "";
  let paymentText = payment ? ` of ${describePayment({ payment, facts })}` : "";
  if (items) paymentText = ` of ${formatTotals(sumPayments(items)) || "no valid amount"} in a batch of ${items.length}`;
  const codes = reasons.length > 0 ? `: ${[...new Set(reasons.map(({ code }) => code))].join(", ")}` : "";
  return `${verb}${observedText}: ${event.variant ?? event.tool}${paymentText}, by ${event.agent} for ${event.principal}${codes}${event.omitted ? " (arguments not recorded)" : ""}`;
}

function describeEvent(event: Event): string {
  switch (event.type) {
    case "decision":
    case "resend":
      return summarizeCall(event);
    case "result": {
      const ref = event.ledger_ref === undefined ? "" : `, ledger reference ${JSON.stringify(event.ledger_ref)}`;
      const verb = event.correction ? "corrected" : event.surface === undefined ? "resolved" : "reported";
      return `${event.by} ${verb} ${event.decision} ${describeStatus(event)}${event.repeat ? " again" : ""}${ref}${formatQuotedSuffix(event.reason)}`;
    }
    case "approval":
      if (event.act === "expire") return `${event.approval} expired`;
      if (event.act === "escalate")
        return `${event.approval} was escalated${event.groups?.length ? ` to ${event.groups.join(", ")}` : ""}`;
      return `${event.by} ${event.act === "approve" ? "approved" : "rejected"} ${event.approval}${event.state === "pending" ? ", which still needs another person" : ""}${formatQuotedSuffix(event.comment)}`;
    case "refusal":
      return `Refused ${event.action}${event.by === undefined ? "" : ` by ${event.by}`}${event.count === undefined ? "" : `, ${event.count} times`} (${event.code}): ${event.message}`;
    case "stop":
      return `${describeStop(event)} by ${event.by}${formatQuotedSuffix(event.reason)}`;
    case "lift":
      return `${event.by} lifted ${event.stop}${formatQuotedSuffix(event.reason)}`;
    case "restore":
      return `${event.by} restored ${event.agent}${formatQuotedSuffix(event.reason)}`;
    case "revocation":
      return `${event.by} revoked the tokens and sessions of ${event.subject}${formatQuotedSuffix(event.reason)}`;
    case "preview":
      return `${event.by} previewed a call to ${event.tool} by ${event.agent} that has secret values: ${event.outcome}`;
    case "unresolved":
      return `${event.decision} had no definite result in time, and stays held`;
    case "record":
      return `${event.by} recorded ${event.kind === "evidence" ? "evidence" : event.kind === "prompt" ? "a prompt" : "an artifact"} in run ${event.run}`;
    case "erasure":
      return `${event.by} erased the text of ${event.record}${formatQuotedSuffix(event.reason)}`;
    case "policy": {
      const proposer = event.proposed_by === undefined ? "" : `, proposed by ${event.proposed_by}`;
      return `${event.by} ${event.state === "active" ? "published" : "proposed"} policy ${event.version}${proposer}${formatQuotedSuffix(event.reason)}`;
    }
    case "withdrawal":
      return `${event.by} withdrew the proposal of policy ${event.version}${formatQuotedSuffix(event.reason)}`;
    case "clearance":
      return `${event.by} ${event.act === "propose" ? `proposed to clear ${event.payee} against ${event.list}:${event.entry}` : `dismissed ${event.proposal}`}${formatQuotedSuffix(event.reason)}`;
    case "alert":
      return `Alert (${event.kind}): ${event.message}`;
    case "acknowledgement":
      return `${event.by} ${event.subject === "clock" ? "accepted the clock" : "acknowledged lost commits"}: ${event.reason}`;
    case "heartbeat":
      return "Heartbeat";
  }
}

/** Summarizes an event in one line, with control and invisible characters escaped. */
export function summarizeEvent(event: Event): string {
  return escapeInvisible(describeEvent(event));
}
