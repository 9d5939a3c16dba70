import type { Json } from "../../shared/json.ts";
import { isObject } from "../../shared/json.ts";
import type { BatchItem, Call, Reason, Screening } from "../call.ts";
import {
  checkItemFacts,
  getBatchArguments,
  isItemFactsProblem,
  listItemScopes,
  readItemPayments,
} from "../payments/batch.ts";
import { checkFacts } from "../payments/check-facts.ts";
import { evaluateField, type ExpressionScope, type PaymentMapping } from "../payments/expression.ts";
import { getFact } from "../payments/read-payment.ts";
import { getObserveUntil } from "../observe-mode.ts";
import type { Policy } from "../policy.ts";
import { createReason } from "../reasons.ts";
import type { Settings, Tool } from "../settings.ts";
import { createUnknownVariantReason, resolveTool } from "../variants.ts";
import { checkOmittedLocations, isLocationProblem } from "./locations.ts";
import type { KeyedHash } from "./redact.ts";
import { containsRedactedValue, redactCall } from "./redact.ts";
import { screenPayee } from "./screen-payee.ts";
import { isUnmappedListProblem, screenUnmappedCall } from "./screen-unmapped.ts";

/**
 * Returns the schema violations in `args`, and `unknown_variant` if they match no variant. An unknown tool has no
 * schema, and the rules deny it.
 */
export function checkArgs(name: string, args: Json, policy: Policy): Reason[] {
  const { tool, variant } = resolveTool(policy.settings, name, args);
  if (!tool) return [];
  if (!isObject(args)) return [createReason("invalid_args", "args must be an object.")];
  const violations = policy.validate(variant ?? name, args);
  return tool.variants ? [createUnknownVariantReason(policy.settings, name), ...violations] : violations;
}

/**
 * Whether the payment is read and the rules run, given the argument `problems`. Observe mode allows a call with invalid
 * arguments, so its payee must still be screened and its amount counted.
 */
export function canEvaluate(settings: Settings, name: string, problems: Reason[] = []): boolean {
  if (!problems.some(isArgumentProblem)) return true;
  return getObserveUntil(settings, name) !== undefined && !problems.some(({ code }) => code === "unknown_variant");
}

/** Whether `checkArgs` produces the reason. */
export function isArgumentProblem({ code }: Reason): boolean {
  return code === "invalid_args" || code === "unknown_variant";
}

/** Whether `inspectArguments` computes the reason from the policy, so that a recorded one does not carry over. */
function isRecomputedProblem(reason: Reason): boolean {
  return (
    isArgumentProblem(reason) ||
    isItemFactsProblem(reason) ||
    isLocationProblem(reason) ||
    isUnmappedListProblem(reason) ||
    reason.code === "invalid_fact"
  );
}

function screenPayment(scope: ExpressionScope, mapping: PaymentMapping, policy: Policy): Screening {
  return screenPayee(evaluateField(mapping.payee, scope), getFact(scope.facts, "payee"), policy);
}

/**
 * The first stage of `inspectCall`. For a batch, the result's `items` is empty, and `inspectItems` must be run on it.
 */
export function inspectArguments(call: Call, policy: Policy, hash?: KeyedHash, violations?: Reason[]): Call {
  if (call.omitted) return call;
  const { tool } = resolveTool(policy.settings, call.tool, call.args);
  // A hash cannot be validated against a schema, so a redacted call keeps the violations that were recorded with it.
  if (!violations && !hash && containsRedactedValue(call.args)) violations = listRecordedViolations(call, tool, policy);
  violations ??= checkArgs(call.tool, call.args, policy);
  const plainProblems = [...violations, ...(call.problems?.filter((reason) => !isRecomputedProblem(reason)) ?? [])];
  if (tool && violations.length === 0 && tool.paths.length + tool.urls.length > 0)
    plainProblems.push(...checkOmittedLocations(tool, call.args));
  const isUnmapped = !tool || tool.variants !== undefined || (tool.payment !== undefined && violations.length > 0);
  if (isUnmapped && getObserveUntil(policy.settings, call.tool) !== undefined)
    plainProblems.push(...screenUnmappedCall(call, policy));
  const matchedTool = violations.length === 0 ? tool : undefined;

  const plain = { ...call, problems: plainProblems };
  const inspected = hash ? redactCall(plain, matchedTool, policy, hash) : plain;
  const { args, facts, problems = [] } = inspected;
  // Redaction adds an argument problem if the redacted call cannot be evaluated in place of the plain one.
  const mapping = canEvaluate(policy.settings, call.tool, problems) ? tool?.payment : undefined;
  const batch = getBatchArguments(args, mapping);
  if (batch) problems.push(...checkItemFacts(facts, batch.length));
  if (tool && !problems.some(isArgumentProblem))
    problems.push(...checkFacts(facts, mapping !== undefined, policy.factNames));
  // `inspected` is a copy of `call`.
  return Object.assign(inspected, {
    problems: problems.length > 0 ? problems : undefined,
    screening: mapping && !batch ? screenPayment(inspected, mapping, policy) : undefined,
    items: batch && [],
  });
}

/** Reads and screens the items of a batch. It yields after each item, so that the caller can run other work. */
export function* inspectItems(call: Call, policy: Policy): Generator<BatchItem> {
  const { tool } = resolveTool(policy.settings, call.tool, call.args);
  if (!tool?.payment) return;
  const scopes = listItemScopes(call, tool.payment) ?? [];
  for (const [scope, payment] of readItemPayments(scopes, tool.payment, tool, policy.settings))
    yield { payment, screening: screenPayment(scope, tool.payment, policy) };
}

/**
 * Adds to `call` the results of the checks that need no state: schema validation, payee screening and the payments of a
 * batch. If `hash` is given, secret arguments and tokens are replaced with keyed hashes. A recorded call can be
 * inspected again under another policy. Pass `violations` if the arguments have already been validated.
 */
export function inspectCall(call: Call, policy: Policy, hash?: KeyedHash, violations?: Reason[]): Call {
  const inspected = inspectArguments(call, policy, hash, violations);
  return inspected.items ? { ...inspected, items: [...inspectItems(inspected, policy)] } : inspected;
}

/** Under another policy, a redacted call that had no violations may match no variant. */
function listRecordedViolations({ tool: name, problems = [] }: Call, tool: Tool | undefined, policy: Policy): Reason[] {
  const recorded = problems.filter(isArgumentProblem);
  return recorded.length === 0 && tool?.variants ? [createUnknownVariantReason(policy.settings, name)] : recorded;
}
