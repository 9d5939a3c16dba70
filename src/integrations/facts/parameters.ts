import type { Identity } from "../../gate/call.ts";
import { parseJsonPointer, resolveJsonPointer } from "../../shared/json.ts";
import type { Json, JsonObject } from "../../shared/json.ts";
import type { Settings, Tool } from "../../gate/settings.ts";
import { Computation, evaluateExpression, listFactPointers, type Expression } from "../../gate/payments/expression.ts";
import { toDecimal } from "../../gate/payments/money.ts";

/** A call whose arguments have been validated against the tool's schema. */
export interface FactRequest {
  identity: Identity;
  tool: string;
  settings: Settings;
  args: Json;
  /** The facts that the tool server sent in the request. */
  facts: JsonObject;
  /** For a lookup about one item of a batch: that item. The payment's parameters are read from it. */
  item?: Json;
}

export type ParameterValue = string | number | boolean;

const PAYMENT_PARAMETERS = ["account", "payee", "reference", "amount", "currency"] as const;
/** In a batch, this prefix makes a pointer relative to the current item, as in `item/invoice`. */
const ITEM_PREFIX = "item";
const IDENTITY_PARAMETERS = ["agent", "agent_class", "principal", "run", "surface"] as const;

/** The named parameters that a source query can use. It can also use JSON pointers into the arguments. */
export const PARAMETERS: readonly string[] = [...PAYMENT_PARAMETERS, ...IDENTITY_PARAMETERS, "tool", "as_of"];

export function isParameter(text: string): boolean {
  return PARAMETERS.includes(text) || text.startsWith("/") || text.startsWith(`${ITEM_PREFIX}/`);
}

/** Returns the value without normalization, because the tool acts on that value. Undefined if it is absent or empty. */
export function getParameterValue(parameter: string, request: FactRequest, tool: Tool, asOf: string): Json | undefined {
  if (parameter === "as_of") return asOf;
  if (parameter === "tool") return request.tool;
  const identityField = IDENTITY_PARAMETERS.find((name) => name === parameter);
  if (identityField) return request.identity[identityField];
  const field = getPaymentExpression(parameter, tool);
  let value: Json | undefined;
  if (field !== undefined) value = toParameterValue(evaluateExpression(field, request));
  else if (parameter.startsWith("/")) value = resolveJsonPointer(request.args, parameter);
  else if (parameter.startsWith(ITEM_PREFIX))
    value = resolveJsonPointer(request.item, parameter.slice(ITEM_PREFIX.length));
  return value === null || value === "" ? undefined : value;
}

function getPaymentExpression(parameter: string, tool: Tool): Expression | undefined {
  const paymentField = PAYMENT_PARAMETERS.find((name) => name === parameter);
  return paymentField && tool.payment?.[paymentField];
}

/** A computed amount is passed as a decimal string. */
function toParameterValue(value: Json | Computation | undefined): Json | undefined {
  if (!(value instanceof Computation)) return value;
  return typeof value.result === "string" ? undefined : toDecimal(value.result.units, "", value.result.scale);
}

/** Lists the names of the facts that the tool's mapping reads to give `parameter` its value. */
export function listRequiredFacts(parameter: string, tool: Tool): string[] {
  const field = getPaymentExpression(parameter, tool);
  return field === undefined ? [] : listFactPointers(field).flatMap((pointer) => parseJsonPointer(pointer)[0] ?? []);
}

/** Whether the value of `parameter` can differ between the items of a batch. */
export function isItemParameter(parameter: string): boolean {
  return (
    parameter.startsWith(ITEM_PREFIX) ||
    (parameter !== "account" && PAYMENT_PARAMETERS.some((name) => name === parameter))
  );
}

const MAX_VALUE_LENGTH = 1024;

export function isParameterValue(value: Json | undefined): value is ParameterValue {
  if (typeof value !== "string") return typeof value === "number" || typeof value === "boolean";
  return value.length <= MAX_VALUE_LENGTH && value.isWellFormed() && !value.includes("\0");
}

/** `{payee}` or `{/customer/id}` in a URL. */
export const PLACEHOLDER = /\{([^{}]*)\}/g;

export function listPlaceholders(url: string): string[] {
  return Array.from(url.matchAll(PLACEHOLDER), ([, name = ""]) => name);
}
