import type { Outcome } from "../../gate/call.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import type { Settings } from "../../gate/settings.ts";
import { isObject, parseJsonPointer, type Json } from "../../shared/json.ts";
import type { CallRequest } from "../calls/build-call.ts";
import { listArgumentPointers } from "../../gate/payments/expression.ts";
import { resolveTool } from "../../gate/variants.ts";

/** A field whose absence gives a refused call a more permissive outcome. */
export interface FailOpenField {
  /** A dotted path, such as `facts.payee.country`. */
  field: string;
  how: "left out" | "null";
  outcome: Outcome;
  /** The reason codes that no longer apply without the field. */
  lost: string[];
}

export interface FailOpenOptions {
  settings: Settings;
  /** Decides a request against the state before the call, without changing that state. */
  previewRequest: (request: CallRequest) => DecisionEvent;
  /** Paths that the case declares optional. */
  mayOmit: string[];
  isCustomRuleCode: (code: string) => boolean;
}

const STRICTNESS: Record<Outcome, number> = { allow: 0, review: 1, duplicate: 2, deny: 2 };

/** Facts that the shipped controls document as optional, and check only if present. */
const OPTIONAL_FACTS =
  /^facts\.(?:items\.\*\.)?(?:reference|payee\.(?:identifiers|bic|details|changed_at|id)|account\.as_of)(?:\.|$)/;

/** Returns the dotted path with `*` for each array index. */
function toFieldPattern(path: string[]): string {
  return path.map((segment) => (/^\d+$/.test(segment) ? "*" : segment)).join(".");
}

function* listPropertyPaths(value: Json | undefined, path: string[]): Generator<string[]> {
  if (typeof value !== "object" || value === null) return;
  for (const [key, child] of Object.entries(value)) {
    // Removing an array item makes a different call, not a call with a missing field.
    if (!Array.isArray(value)) yield [...path, key];
    yield* listPropertyPaths(child, [...path, key]);
  }
}

/** Returns a copy of `value` with `replacement` at the path. A `replacement` of undefined removes the property. */
function replaceAtPath(
  value: Json | undefined,
  [key, ...rest]: string[],
  replacement: null | undefined,
): Json | undefined {
  if (key === undefined) return replacement;
  if (Array.isArray(value))
    return value.with(Number(key), replaceAtPath(value[Number(key)], rest, replacement) ?? null);
  if (!isObject(value)) return value;
  const { [key]: child, ...siblings } = value;
  const newChild = replaceAtPath(child, rest, replacement);
  return newChild === undefined ? siblings : { ...siblings, [key]: newChild };
}

/** If `request` is denied or sent to review, previews it again with each argument and fact removed or set to null. */
export function findFailOpenFields(request: CallRequest, options: FailOpenOptions): FailOpenField[] {
  const { settings, previewRequest, mayOmit, isCustomRuleCode } = options;
  const decision = previewRequest(request);
  if (decision.outcome !== "deny" && decision.outcome !== "review") return [];
  // Changing an argument makes a different call, to which the idempotency key's history does not apply.
  if (decision.standing ?? decision.problems) return [];
  const { payment } = resolveTool(settings, request.tool, request.args).tool ?? {};
  const referencePointers = payment ? listArgumentPointers(payment, ["reference"]) : [];
  const referenceFields = referencePointers.map((pointer) => toFieldPattern(["args", ...parseJsonPointer(pointer)]));
  // Each preview decides the whole batch, so only the first item and the first that has a reason are changed.
  const checkedItems = new Set(["0", String(decision.reasons.find(({ item }) => item !== undefined)?.item)]);
  const itemArrays = payment?.items
    ? [
        ["facts", "items"],
        ["args", ...parseJsonPointer(payment.items)],
      ]
    : [];
  const isUnaffectedItem = (path: string[]): boolean =>
    itemArrays.some(
      (prefix) =>
        path.length > prefix.length &&
        prefix.every((key, index) => key === path[index]) &&
        !checkedItems.has(path[prefix.length] ?? ""),
    );
  const codes = new Set(decision.reasons.map(({ code }) => code));
  const inputs = { args: request.args, facts: request.facts };
  const failOpenFields: FailOpenField[] = [];
  for (const path of listPropertyPaths(inputs, [])) {
    const field = path.join(".");
    const pattern = toFieldPattern(path);
    const isOmittable = (name: string): boolean => [field, pattern].some((text) => `${text}.`.startsWith(`${name}.`));
    if (path.length === 1 || mayOmit.some(isOmittable) || isUnaffectedItem(path)) continue;
    for (const replacement of [undefined, null]) {
      const changedInputs = replaceAtPath(inputs, path, replacement) as typeof inputs;
      const { outcome, reasons } = previewRequest({ ...request, ...changedInputs });
      if (STRICTNESS[outcome] >= STRICTNESS[decision.outcome]) continue;
      const lost = [...codes].filter((code) => !reasons.some((reason) => reason.code === code));
      // The shipped controls intentionally allow a call that omits an optional path, URL or figure.
      const isIntended = path[0] === "args" ? !referenceFields.includes(pattern) : OPTIONAL_FACTS.test(pattern);
      if (!isIntended || lost.some(isCustomRuleCode)) {
        failOpenFields.push({ field, how: replacement === null ? "null" : "left out", outcome, lost });
      }
      break;
    }
  }
  return failOpenFields;
}
