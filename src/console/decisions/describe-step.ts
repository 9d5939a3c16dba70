import type { DecisionEvent, Event, ResultBody } from "../../gate/events.ts";
import { formatCode, formatCount, shortenVersion } from "../format.ts";

// The timeline's text is derived from the events that the browser proves. The service's summaries are not proved.

const OUTCOME_LABELS = {
  allow: "Allowed",
  deny: "Denied",
  review: "Sent to review",
  duplicate: "Answered as a duplicate",
};
const ACT_LABELS = { approve: "approved", reject: "rejected", escalate: "escalated", expire: "expired" };
const ENVELOPE_FIELDS = new Set(["v", "engine", "seq", "id", "at", "type", "by", "decision", "body_hash"]);

const formatQuotedSuffix = (text: string | undefined): string => (text ? `: ${JSON.stringify(text)}` : "");

/** Lists the scalar fields of `event`, without its envelope, user and decision. */
export function formatEventFields(event: Event): string {
  return Object.entries(event)
    .filter(([name, value]) => !ENVELOPE_FIELDS.has(name) && typeof value !== "object" && value !== "")
    .map(([name, value]) => `${formatCode(name)}: ${String(value)}`)
    .join(" · ");
}

function describeCall(event: DecisionEvent): string {
  const { payment, items, observed } = event;
  const codes = [...new Set((observed ?? event).reasons.map(({ code }) => code))].join(", ");
  return [
    event.type === "resend" ? "Gave a lost allow again" : OUTCOME_LABELS[event.outcome],
    observed && ` in observe mode, instead of ${observed.outcome}`,
    `: ${event.variant ?? event.tool}`,
    payment && ` of ${payment.text} ${payment.direction ? "from" : "to"} ${payment.payee}`,
    items && ` of ${formatCount(items.length, "payment")}`,
    `, by ${event.agent} for ${event.principal} in run ${event.run}`,
    codes && `: ${codes}`,
    event.omitted && " (arguments not recorded)",
  ].join("");
}

function describeResult({
  by,
  decision,
  status,
  items,
  correction,
  surface,
  repeat,
  ledger_ref,
  reason,
}: ResultBody): string {
  const verb = correction ? "corrected" : surface === undefined ? "resolved" : "reported";
  const itemsByStatus = Map.groupBy(items?.flatMap((item) => item ?? []) ?? [], (item) => item.status);
  const counts = [...itemsByStatus].map(([name, { length }]) => `${length} ${name}`).join(", ");
  const reference = ledger_ref === undefined ? "" : `, ledger reference ${JSON.stringify(ledger_ref)}`;
  return `${by} ${verb} ${decision} ${items ? `with ${counts}` : `as ${status}`}${repeat ? " again" : ""}${reference}${formatQuotedSuffix(reason)}`;
}

export function describeStep(event: Event): string {
  switch (event.type) {
    case "decision":
    case "resend":
      return describeCall(event);
    case "result":
      return describeResult(event);
    case "approval":
      if (event.by === undefined) return `${event.approval} ${ACT_LABELS[event.act]}`;
      return `${event.by} ${ACT_LABELS[event.act]} ${event.approval}${event.state === "pending" ? ", which still needs another person" : ""}${formatQuotedSuffix(event.comment)}`;
    case "policy":
      return `${event.by} published policy ${shortenVersion(event.version)}${event.proposed_by ? `, proposed by ${event.proposed_by}` : ""}${formatQuotedSuffix(event.reason)}`;
    case "unresolved":
      return `${event.decision} had no definite result in time, and stays held`;
    default:
      return `${"by" in event && event.by ? `By ${event.by} · ` : ""}${formatEventFields(event)}`;
  }
}
