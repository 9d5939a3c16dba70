import type { JsonObject } from "../../shared/json.ts";
import type { Reason } from "../call.ts";
import type { BatchInput, RuleResult, Usage } from "../input.ts";
import { combineTotals, getBatchArguments, sumPayments } from "../payments/batch.ts";
import { getFact, isScreenable } from "../payments/read-payment.ts";
import { createReason } from "../reasons.ts";
import type { PreparedCall } from "./prepare.ts";
import { buildRuleInput } from "./rule-input.ts";

const MAX_PAYEE_NAME_LENGTH = 1000;

/** The codes of the shipped controls that do not depend on the payment. A batch has each such reason once. */
const CALL_LEVEL_CODES = new Set(
  `agent_scope_missing principal_scope_missing call_cap_exceeded high_impact agent_degraded instructions_in_run
  exfiltration_risk figure_mismatch figure_unverified evidence_invalid evidence_required evidence_stale path_not_allowed url_not_allowed`.split(
    /\s+/,
  ),
);

/** Returns the reasons why the payee's name cannot be screened. The Rego rules deny an absent or blank name. */
function checkPayeeName({ name, exists }: JsonObject): Reason[] {
  if (typeof name !== "string") return [];
  if (name.length > MAX_PAYEE_NAME_LENGTH) {
    return [
      createReason(
        "payee_name_too_long",
        `facts.payee.name is over ${MAX_PAYEE_NAME_LENGTH} characters, too long to screen.`,
      ),
    ];
  }
  if (exists === false || isScreenable(name) || /^[ \t\r\n]*$/.test(name)) return [];
  const message = "The fact payee.name has no letter or digit, so it cannot be screened.";
  return [{ code: "missing_fact", message, ref: "payee.name" }];
}

function runRulesOnce(
  prepared: PreparedCall,
  usage: Usage,
  approved: boolean,
  now: number,
  batch?: BatchInput,
): RuleResult {
  const result = prepared.policy.evaluate(buildRuleInput(prepared, usage, approved, now, batch));
  const nameProblems = prepared.payment && checkPayeeName(getFact(prepared.call.facts, "payee"));
  return nameProblems?.length ? { ...result, deny: [...nameProblems, ...result.deny] } : result;
}

/** An approval waives the reasons with the same identity. */
export function getReasonIdentity({ code, ref, item }: Reason): string {
  return JSON.stringify([code, ref, item]);
}

/** A `ref` such as "#3" is an earlier item of the same batch, which the rules describe as a decision. */
function describeItemReason({ code, ref, message }: Reason): string {
  if (!ref?.startsWith("#")) return message;
  if (code === "duplicate_payment") return `This payment repeats item ${ref.slice(1)} of the same batch.`;
  return message.replace(`Decision ${ref}`, `Item ${ref.slice(1)} of the same batch`);
}

/** Adds the reasons of the item with the index `item` to `reasons`, whose keys remove repetitions. */
function addItemReasons(reasons: Map<string, Reason>, itemReasons: Reason[], item: number): void {
  for (const reason of itemReasons) {
    const { code, ref } = reason;
    const isAboutTotal = code === "approval_required" && ref === "total";
    const isCallLevel = isAboutTotal || CALL_LEVEL_CODES.has(code);
    const message = describeItemReason(reason);
    // Every item after the first that exceeds a budget exceeds it too, so only the first is reported.
    const key = JSON.stringify([code, ref, message, isCallLevel || code === "budget_exceeded" ? null : item]);
    reasons.getOrInsert(key, isCallLevel ? reason : { ...reason, message: `Item ${item}: ${message}`, item });
  }
}

/** Evaluates the rules on a call. A batch is evaluated once for each item, and is granted only if every item is. */
export function runRules(prepared: PreparedCall, usage: Usage, approved: boolean, now: number): RuleResult {
  const { call, items, tool, policy } = prepared;
  if (!items) return runRulesOnce(prepared, usage, approved, now);
  const itemArguments = getBatchArguments(call.args, tool?.payment) ?? [];
  const totals = combineTotals(sumPayments(call.items ?? []), policy.settings);
  const { items: itemUsages = [], ...sharedUsage } = usage;
  const [deny, review] = [new Map<string, Reason>(), new Map<string, Reason>()];
  let grant = items.length > 0;
  for (const [index, item] of items.entries()) {
    const total = totals.find(({ currency }) => currency === item.held?.currency);
    const batch = { index, count: items.length, item: itemArguments[index] ?? null, total };
    const result = runRulesOnce(item, { ...sharedUsage, ...itemUsages[index] }, approved, now, batch);
    grant &&= result.grant;
    addItemReasons(deny, result.deny, index);
    addItemReasons(review, result.review, index);
    // A rule that times out would otherwise block the journal for its timeout on each remaining item.
    if (result.deny.some(({ code }) => code === "policy_error")) break;
  }
  return { grant, deny: [...deny.values()], review: [...review.values()] };
}
