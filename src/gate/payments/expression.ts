import { resolveJsonPointer, type Json, type JsonObject } from "../../shared/json.ts";
import { addDecimals, multiplyDecimals, parseDecimal, type Decimal } from "./decimal.ts";
import type { Unit } from "./money.ts";

/** A field of a payment mapping. A string is a JSON pointer, relative to the current item if there is one. */
export type Expression =
  | string
  | { value: string }
  /** A pointer from the root of the arguments, also inside a batch item or a sum. */
  | { arg: string }
  | { fact: string }
  | { first: Expression[] }
  | { product: Expression[] }
  | { sum: Expression; over: string };

/** How the payments of a tool are read from a call. */
export interface PaymentMapping {
  amount: Expression;
  unit: Unit;
  currency: Expression;
  account: Expression;
  payee: Expression;
  reference?: Expression;
  /** The pointer to the array of a batch. */
  items?: string;
  /** The decimal places of the provider's minor unit, by currency. */
  exponents?: Record<string, number>;
  /** Absent for `out`. */
  direction?: "in";
  convert?: true;
}

export const PAYMENT_FIELDS = ["amount", "currency", "account", "payee", "reference"] as const;

/** The values that an expression reads. */
export interface ExpressionScope {
  args: Json;
  facts: JsonObject;
  /** The batch item or summed item that pointers are relative to. Without one, they are relative to `args`. */
  item?: Json | undefined;
}

/** The result of a product or a sum, or the reason why it has none. */
export class Computation {
  /** A string is an error message that names the operand. */
  readonly result: Decimal | string;

  constructor(result: Decimal | string) {
    this.result = result;
  }
}

/** Returns null or undefined if the expression has no value. */
export function evaluateExpression(expression: Expression, scope: ExpressionScope): Json | Computation | undefined {
  if (typeof expression === "string")
    return resolveJsonPointer(scope.item === undefined ? scope.args : scope.item, expression);
  if ("value" in expression) return expression.value;
  if ("arg" in expression) return resolveJsonPointer(scope.args, expression.arg);
  if ("fact" in expression) return resolveJsonPointer(scope.facts, expression.fact);
  if ("product" in expression) return computeProduct(expression.product, scope);
  if ("sum" in expression) return computeSum(expression.sum, expression.over, scope);
  for (const alternative of expression.first) {
    const value = evaluateExpression(alternative, scope);
    if (value != null) return value;
  }
  return undefined;
}

/** Evaluates an expression whose value is read as it is. A computed value counts as absent. */
export function evaluateField(expression: Expression, scope: ExpressionScope): Json | undefined {
  const value = evaluateExpression(expression, scope);
  return value instanceof Computation ? undefined : value;
}

/** A string result is an error message. */
function evaluateOperand(operand: Expression, scope: ExpressionScope): Decimal | string | undefined {
  const value = evaluateExpression(operand, scope);
  if (value == null) return undefined;
  if (value instanceof Computation) return value.result;
  const decimal = parseDecimal(value);
  if (!decimal) return `${formatExpression(operand)} is not a plain decimal number`;
  return decimal.units < 0n ? `${formatExpression(operand)} is negative` : decimal;
}

/** A product with an absent factor has no value, so that an enclosing `first` tries its next alternative. */
function computeProduct(factors: Expression[], scope: ExpressionScope): Computation | undefined {
  let product: Decimal | undefined = { units: 1n, scale: 0 };
  for (const factor of factors) {
    const operand = evaluateOperand(factor, scope);
    if (typeof operand === "string") return new Computation(operand);
    product = product && operand && multiplyDecimals(product, operand);
  }
  return product && new Computation(product);
}

/** An absent term is an error and not an absent sum: an enclosing `first` would otherwise ignore the other terms. */
function computeSum(term: Expression, arrayPointer: string, scope: ExpressionScope): Computation | undefined {
  const items = evaluateField(arrayPointer, scope);
  if (items == null) return undefined;
  if (!Array.isArray(items)) return new Computation(`${formatExpression(arrayPointer)} is not an array`);
  let sum: Decimal = { units: 0n, scale: 0 };
  for (const [index, item] of items.entries()) {
    const operand = evaluateOperand(term, { ...scope, item }) ?? `${formatExpression(term)} has no value`;
    if (typeof operand === "string") return new Computation(`in ${arrayPointer}/${index}, ${operand}`);
    sum = addDecimals(sum, operand);
  }
  return new Computation(sum);
}

/** Returns text such as "argument /qty times (first of argument /limit, fact /quote/price)". */
export function formatExpression(expression: Expression, isNested = false): string {
  if (typeof expression === "string") return `argument ${expression}`;
  if ("value" in expression) return expression.value;
  if ("arg" in expression) return `top-level argument ${expression.arg}`;
  if ("fact" in expression) return `fact ${expression.fact}`;
  const formatOperand = (operand: Expression): string => formatExpression(operand, true);
  let text: string;
  if ("first" in expression) text = `first of ${expression.first.map(formatOperand).join(", ")}`;
  else if ("product" in expression) text = expression.product.map(formatOperand).join(" times ");
  else text = `sum over ${expression.over} of ${formatOperand(expression.sum)}`;
  return isNested ? `(${text})` : text;
}

export interface ExpressionNode {
  expression: Expression;
  /** The location of the node below the walked expression, as keys and indexes. */
  path: (string | number)[];
  /** For a node that reads the arguments: its pointer from their root, with `*` for each item of an array. */
  pointer: string | undefined;
}

/** Yields `expression` and its descendants. `itemPointer` is the location that its pointers are relative to. */
export function* walkExpression(
  expression: Expression,
  itemPointer = "",
  path: ExpressionNode["path"] = [],
): Generator<ExpressionNode, void, void> {
  if (typeof expression === "string") return yield { expression, path, pointer: itemPointer + expression };
  if ("sum" in expression) {
    const pointer = itemPointer + expression.over;
    yield { expression, path, pointer };
    return yield* walkExpression(expression.sum, `${pointer}/*`, [...path, "sum"]);
  }
  yield { expression, path, pointer: "arg" in expression ? expression.arg : undefined };
  if (!("first" in expression || "product" in expression)) return;
  const [key, operands] = "first" in expression ? ["first", expression.first] : ["product", expression.product];
  for (const [index, operand] of operands.entries()) yield* walkExpression(operand, itemPointer, [...path, key, index]);
}

export function isSum(expression: Expression): expression is Extract<Expression, { sum: unknown }> {
  return typeof expression === "object" && "sum" in expression;
}

/** Lists the pointers of the single values that `fields` of `mapping` read, with `*` for each item of an array. */
export function listArgumentPointers(
  mapping: PaymentMapping,
  fields: readonly (typeof PAYMENT_FIELDS)[number][] = PAYMENT_FIELDS,
): string[] {
  const itemPointer = mapping.items === undefined ? "" : `${mapping.items}/*`;
  return fields
    .flatMap((field) => (mapping[field] === undefined ? [] : [...walkExpression(mapping[field], itemPointer)]))
    .flatMap(({ expression, pointer }) => (pointer === undefined || isSum(expression) ? [] : pointer));
}

/** Lists the pointers into the facts that `expression` reads. */
export function listFactPointers(expression: Expression): string[] {
  return [...walkExpression(expression)].flatMap(({ expression: node }) =>
    typeof node === "object" && "fact" in node ? node.fact : [],
  );
}
