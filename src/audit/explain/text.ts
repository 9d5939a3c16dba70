import type { DecisionEvent } from "../../gate/events.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { formatLocalTime } from "../query/time.ts";
import type { Limits, RunRecord, TimelineStep, Explanation } from "./schema.ts";
import { listPayments } from "../../gate/payments/decision-payments.ts";
import { describePayment } from "./summary.ts";

const MAX_LINES = 40;
const LABEL_WIDTH = 11;

function formatField(label: string, values: string[]): string[] {
  return values.map((value, index) => (index === 0 ? label : "").padEnd(LABEL_WIDTH) + value);
}

function formatKeyValues(value: unknown): string[] {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [JSON.stringify(value ?? null)];
  return Object.entries(value).map(
    ([key, item]) => `${/^[\w.-]+$/.test(key) ? key : JSON.stringify(key)}: ${JSON.stringify(item)}`,
  );
}

function formatArguments({ args, omitted }: DecisionEvent): string[] {
  if (!omitted) return formatKeyValues(args);
  return [
    "not recorded, nor are the facts: a stop or a call cap applied whatever they were",
    `the request had ${omitted.bytes} bytes and the fingerprint ${omitted.fingerprint}`,
  ];
}

function formatLimits({ tier, approval_above, calls_per_minute: calls, budgets }: Limits): string[] {
  const lines = [`tier ${tier}${approval_above === null ? "" : `; a person approves above ${approval_above}`}`];
  if (calls) lines.push(`${calls.used} of ${calls.limit} calls a minute used before this one`);
  for (const { per, window, all_tools, count, value, total } of budgets) {
    const parts = [
      count && `${count.used ?? "?"} of ${count.limit} calls used`,
      value && (value.limit === null ? "nothing in this currency" : `${value.used ?? "?"} of ${value.limit} used`),
      total && `${total.with_call ?? "?"} of ${total.limit} over all currencies, with this call`,
    ];
    const budgetScope = per.length > 0 ? `per ${per.join(" and ")}` : "shared by all";
    lines.push(
      `budget ${budgetScope} over ${window}${all_tools ? ", all payment tools" : ""}: ${parts.filter(Boolean).join(", ")}`,
    );
  }
  return lines;
}

function formatReasons({ reasons }: DecisionEvent): string[] {
  return reasons.map(({ code, message }) => `${code}: ${message}`);
}

/** Lists each payment of a batch with its result. */
function formatItems(call: DecisionEvent, result: Explanation["result"]): string[] {
  return (call.items ? listPayments(call) : []).map((entry, index) => {
    const { state, ledger_ref } = result?.items?.[index] ?? {};
    const reference = entry.payment.reference && `for ${entry.payment.reference}`;
    const notes = [reference, state?.replace("_", " "), ledger_ref && `ledger reference ${JSON.stringify(ledger_ref)}`];
    return [`${index}: ${describePayment(entry)}`, ...notes].filter(Boolean).join(", ");
  });
}

function formatMatches(call: DecisionEvent): string[] {
  return listPayments(call).flatMap(({ screening, item }) =>
    (screening?.matches ?? []).map((match) => `${item === undefined ? "" : `item ${item}: `}${JSON.stringify(match)}`),
  );
}

function formatDecision({ decision: call, scope, limits, policy, result }: Explanation, zone: string): string[] {
  const formatScopes = (scopes: string[]): string => scopes.join(", ") || "no scope that grants it";
  const origins = Object.entries(call.fact_origins ?? {}).map(
    ([fact, { origin, as_of }]) => `${fact} came from ${origin}${as_of === undefined ? "" : ` as of ${as_of}`}`,
  );
  const { published } = policy;
  return [
    ...formatField("Agent", [`${call.agent}, of class ${call.agent_class}, through ${call.caller} on ${call.surface}`]),
    ...formatField("Person", [call.principal]),
    ...formatField("Run", [call.run]),
    ...formatField(
      "Scope",
      scope
        ? [
            `needs ${scope.needed}`,
            `the class has ${formatScopes(scope.agent_class)}`,
            `the person has ${formatScopes(scope.person)}, says the ${scope.person_from.replace("_", " ")}`,
          ]
        : ["none: the policy has no such tool"],
    ),
    ...formatField("Arguments", formatArguments(call)),
    ...formatField("Key", call.idempotency_key === undefined ? [] : [JSON.stringify(call.idempotency_key)]),
    ...formatField("Facts", [...formatKeyValues(call.facts), ...origins]),
    ...formatField(
      "Figures",
      (call.figures ?? []).map(
        (figure) => `${figure.arg}: claimed ${figure.claimed}, ${figure.source} gave ${figure.actual}`,
      ),
    ),
    ...formatField("Payments", formatItems(call, result)),
    ...formatField("Screening", formatMatches(call)),
    ...formatField("Limits", limits ? formatLimits(limits) : []),
    ...formatField(
      "Standing",
      call.usage.degraded ? ["the agent was degraded"] : call.degraded_agent ? ["this call degraded the agent"] : [],
    ),
    ...formatField("Policy", [
      policy.version + (published ? `, published by ${published.by} at ${formatLocalTime(published.at, zone)}` : ""),
    ]),
    ...formatField("Approval", call.approval ? [call.approval.id] : []),
    ...formatField("Reasons", formatReasons(call)),
  ];
}

function formatRecord(record: RunRecord, zone: string): string[] {
  const { classification, erasure } = record;
  const notes = [
    record.cited && "cited by the call",
    record.source !== undefined && `from ${JSON.stringify(record.source)}`,
    record.as_of !== undefined && `as of ${record.as_of}`,
    classification?.untrusted && "untrusted",
    classification?.private && "private",
    classification?.instructions && "holds instructions to the model",
  ].filter(Boolean);
  const lines = notes.length > 0 ? [notes.join(", ")] : [];
  if (erasure)
    return [
      ...lines,
      `Erased by ${erasure.by} at ${formatLocalTime(erasure.at, zone)}. Its SHA-256 was ${record.hash}.`,
    ];
  if (record.status === "missing") return [...lines, "WARNING: its text is gone, and the log has no erasure."];
  if (record.text === null) return [...lines, "WARNING: its stored text does not have the hash in the log."];
  const text = record.text.trimEnd().replaceAll("\t", "    ").split(/\r?\n/);
  const truncationNote = record.truncated || text.length > MAX_LINES ? [`(The start of ${record.bytes} bytes.)`] : [];
  return [...lines, ...text.slice(0, MAX_LINES).map((line) => `| ${line}`), ...truncationNote];
}

function formatStepDetails({ kind, event }: TimelineStep, explanation: Explanation, zone: string): string[] {
  if (kind === "decision") return formatDecision(explanation, zone);
  if (kind === "attempt") return formatReasons(event as DecisionEvent);
  const record = explanation.records.find(({ id }) => id === event.id);
  return record ? formatRecord(record, zone) : [];
}

function formatResult({ result, decision }: Explanation): string {
  if (!result)
    return decision.outcome === "review" ? "It has not been allowed since." : "This decision released nothing.";
  const states = {
    in_flight: "No result has been reported",
    succeeded: "It succeeded",
    failed: "It failed",
    unknown: "Its result is unknown",
    returned: "It succeeded, and the money was returned",
  };
  const allowed = result.decision === decision.id ? "" : `The call was allowed as ${result.decision}. `;
  if (result.items) {
    const byState = Map.groupBy(result.items, ({ state }) => state.replace("_", " "));
    return `${allowed}Its payments: ${[...byState].map(([state, { length }]) => `${length} ${state}`).join(", ")}.`;
  }
  return `${allowed}${states[result.state]}${result.ledger_ref === null ? "" : `, under ledger reference ${JSON.stringify(result.ledger_ref)}`}.`;
}

/** Formats an explanation for a terminal. Invisible characters are escaped, and lines of record text start with "|". */
export function formatExplanation(explanation: Explanation, zone = explanation.policy.time_zone): string {
  const lines = [explanation.timeline.find(({ kind }) => kind === "decision")!.summary, formatResult(explanation)];
  if (explanation.same_ledger_ref.length > 0)
    lines.push(`The same ledger reference was also reported for ${explanation.same_ledger_ref.join(", ")}.`);
  const { run } = explanation.decision;
  if (
    !explanation.timeline.some(({ event }) => event.type === "record" && event.kind === "prompt" && event.run === run)
  )
    lines.push("No prompt was recorded for its run before it.");
  for (const step of explanation.timeline) {
    const title = step.kind === "decision" ? "THIS DECISION" : step.kind.replace("_", " ");
    lines.push("", `${formatLocalTime(step.event.at, zone)}  ${title}  ${step.event.id}`);
    lines.push(...[step.summary, ...formatStepDetails(step, explanation, zone)].map((line) => `    ${line}`));
  }
  if (explanation.omitted.length > 0) lines.push("", ...explanation.omitted);
  return lines.map(escapeInvisible).join("\n");
}
