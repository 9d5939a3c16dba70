import { isObject, resolveJsonPointer } from "../../shared/json.ts";
import { listItemScopes } from "../payments/batch.ts";
import { evaluateField } from "../payments/expression.ts";
import { findUnreadItem } from "../payments/unread-items.ts";
import { listOperations } from "../variants.ts";
import type { PreparedCall } from "./prepare.ts";

/** Whether the arguments may name a payee that screening did not read. Observe mode must not allow such a call. */
export function hasUnscreenedPayee({ call, tool, items, policy }: PreparedCall): boolean {
  // This includes arguments that redaction replaced with one hash, which match no variant.
  if (!isObject(call.args)) return listOperations(policy.settings, call.tool).some(([, { payment }]) => payment);
  const mapping = tool?.payment;
  if (!mapping) return false;
  if (mapping.items !== undefined && !items) {
    const invalidBatch = resolveJsonPointer(call.args, mapping.items) ?? [];
    return !Array.isArray(invalidBatch) || invalidBatch.length > 0;
  }
  return (listItemScopes(call, mapping) ?? [call]).some(
    (scope) =>
      typeof (evaluateField(mapping.payee, scope) ?? "") === "object" || findUnreadItem(scope, mapping) !== undefined,
  );
}
