import { readAmount } from "../../gate/payments/amount.ts";
import { parseDecimal } from "../../gate/payments/decimal.ts";
import type { Expression, ExpressionNode, PaymentMapping } from "../../gate/payments/expression.ts";
import { formatExpression, isSum, PAYMENT_FIELDS, walkExpression } from "../../gate/payments/expression.ts";
import { getDecimalPlaces, type Assets } from "../../gate/payments/money.ts";
import { toCanonicalJson } from "../../shared/json.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import type { Path, YamlFile } from "../../shared/yaml-file.ts";

/** A setting that reads the arguments. */
export interface PointerUse {
  /** From the root of the arguments, with `*` for each item of an array. */
  pointer: string;
  settingPath: Path;
  /** The JSON Schema types that the value may have. Undefined accepts any. */
  types: string[] | undefined;
  /** Only the array's length is read through this pointer, so a value inside it may be secret. */
  isContainer?: boolean;
}

export const SCALAR_TYPES = ["string", "number", "integer"];

function listNodes(mapping: PaymentMapping): (ExpressionNode & { field: string })[] {
  const itemPointer = mapping.items === undefined ? "" : `${mapping.items}/*`;
  return PAYMENT_FIELDS.flatMap((field) => {
    const nodes = mapping[field] === undefined ? [] : [...walkExpression(mapping[field], itemPointer, [field])];
    return nodes.map((node) => ({ ...node, field }));
  });
}

export function listMappingPointers(mapping: PaymentMapping): PointerUse[] {
  const createArrayUse = (pointer: string, path: Path): PointerUse => ({
    pointer,
    settingPath: ["payment", ...path],
    types: ["array"],
    isContainer: true,
  });
  const uses = listNodes(mapping).flatMap(({ expression, pointer, path, field }): PointerUse[] => {
    if (pointer === undefined) return [];
    if (isSum(expression)) return [createArrayUse(pointer, [...path, "over"])];
    return [{ pointer, settingPath: ["payment", ...path], types: field === "currency" ? ["string"] : SCALAR_TYPES }];
  });
  return mapping.items === undefined ? uses : [createArrayUse(mapping.items, ["items"]), ...uses];
}

function getConstant(expression: Expression): string | undefined {
  return typeof expression === "object" && "value" in expression ? expression.value : undefined;
}

function findNodeError(
  { expression, path, field }: ExpressionNode & { field: string },
  assets?: Assets,
): string | undefined {
  if (typeof expression === "string") return undefined;
  if (("product" in expression || "sum" in expression) && field !== "amount")
    return `"${field}" is text, so it cannot be a product or a sum.`;
  if ("first" in expression && expression.first.slice(0, -1).some((operand) => getConstant(operand) !== undefined))
    return 'A constant always has a value, so it must be the last item of "first".';
  const constant = getConstant(expression);
  if (constant === undefined) return undefined;
  if (field === "currency" && getDecimalPlaces(constant, assets) === undefined)
    return `"${escapeNonAscii(constant)}" is not an ISO 4217 currency code, such as USD, or one of "currencies".`;
  if (field === "amount" && path.length > 1 && (parseDecimal(constant)?.units ?? -1n) < 0n)
    return `The constant "${escapeNonAscii(constant)}" is not a plain decimal number of zero or more.`;
  return undefined;
}

/** Reports the errors in `mapping`, which is at `path`, that do not depend on the schema of the arguments. */
export function checkMapping(mapping: PaymentMapping, assets: Assets | undefined, path: Path, file: YamlFile): void {
  const previousProblemCount = file.problemCount;
  for (const node of listNodes(mapping)) {
    const error = findNodeError(node, assets);
    if (error) file.addProblem([...path, ...node.path], error);
  }
  const reportError = (key: string, message: string): void => file.addProblem([...path, key], message);
  const amount = getConstant(mapping.amount);
  if (amount !== undefined && file.problemCount === previousProblemCount) {
    // CLF has the most decimal places of ISO 4217, so it accepts every amount that some currency does.
    const minor = readAmount(
      amount,
      getConstant(mapping.currency) ?? "CLF",
      { unit: mapping.unit, exponents: mapping.exponents },
      assets,
    );
    if (typeof minor === "string") reportError("amount", `The constant amount ${minor}.`);
  }
  const { payee, account } = mapping;
  if (getConstant(payee) === undefined && toCanonicalJson(payee) === toCanonicalJson(account)) {
    const source = typeof payee === "string" ? payee : formatExpression(payee);
    reportError("payee", `"payee" and "account" both point to ${source}. The account pays and the payee is paid.`);
  }
  if (mapping.exponents && mapping.unit !== "minor")
    reportError("exponents", '"exponents" gives the size of minor units, so it needs "unit: minor".');
  if (mapping.convert && mapping.direction)
    reportError("convert", 'An incoming payment draws on no account, so "convert" has no effect. Remove it.');
}
