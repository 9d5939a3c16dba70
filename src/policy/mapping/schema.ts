import { z } from "zod";
import { walkExpression, type Expression, type PaymentMapping } from "../../gate/payments/expression.ts";
import { isObject } from "../../shared/json.ts";
import { createSectionSchema, formatSuggestion } from "../../shared/yaml-file.ts";
import { textSchema } from "../../shared/yaml-values.ts";
import { createCountSchema, currency, pointer } from "../settings/values.ts";

// The schema of a tool's `payment`.

export const MAX_EXPRESSION_DEPTH = 8;
export const MAX_EXPRESSION_NODES = 64;
export const MAX_EXPONENT = 36;

const OPERATORS = ["value", "arg", "fact", "first", "product", "sum"];
const FORMS =
  "a JSON pointer into the arguments, such as /amount, a constant, such as { value: USD }, or one of fact, arg, first, product and sum.";

/** Reports `message` at `path` below the expression. */
type AddIssue = (path: PropertyKey[], message: string) => void;

function parsePointer(value: unknown, path: PropertyKey[], addIssue: AddIssue): string {
  const { data = "", success } = pointer.safeParse(value);
  if (!success)
    addIssue(path, `${value === undefined ? "is missing. Give" : "must be"} a JSON pointer, such as /lines.`);
  return data;
}

/** The result is meaningful only if no issue is reported. */
function parseExpression(value: unknown, path: PropertyKey[], depth: number, addIssue: AddIssue): Expression {
  const rejectExpression = (message: string, ...keys: string[]): string => (addIssue([...path, ...keys], message), "");
  if (depth > MAX_EXPRESSION_DEPTH) return rejectExpression(`is nested more than ${MAX_EXPRESSION_DEPTH} levels deep.`);
  if (!isObject(value)) {
    // The empty pointer is the current item itself, for an array of single values.
    if (value === "" || pointer.safeParse(value).success) return value as string;
    return rejectExpression(`${value === undefined ? "is missing. Give" : "must be"} ${FORMS}`);
  }
  const keys = Object.keys(value).filter((key) => key !== "over" || !("sum" in value));
  const unknownKey = keys.find((key) => !OPERATORS.includes(key));
  if (unknownKey === "over") return rejectExpression('needs a "sum" beside it.', unknownKey);
  if (unknownKey !== undefined) {
    const hint = formatSuggestion(unknownKey, [...OPERATORS, "over"]) || ` The operators are ${OPERATORS.join(", ")}.`;
    return rejectExpression(`is not an operator.${hint}`, unknownKey);
  }
  const [operator] = keys;
  if (operator === undefined) return rejectExpression(`is empty. Give ${FORMS}`);
  if (keys.length > 1) return rejectExpression(`has several operators: ${keys.join(", ")}. Nest one inside the other.`);

  const [operand, operandPath] = [value[operator], [...path, operator]];
  if (operator === "fact") return { fact: parsePointer(operand, operandPath, addIssue) };
  if (operator === "arg") return { arg: parsePointer(operand, operandPath, addIssue) };
  if (operator === "sum") {
    const over = parsePointer(value.over, [...path, "over"], addIssue);
    return { sum: parseExpression(operand, operandPath, depth + 1, addIssue), over };
  }
  if (operator === "value") {
    const { data } = textSchema.safeParse(operand);
    return data === undefined
      ? rejectExpression("must be text or a number of 1 to 1,000 characters.", operator)
      : { value: data };
  }
  if (!Array.isArray(operand) || operand.length === 0 || operand.length > MAX_EXPRESSION_NODES)
    return rejectExpression(`must be a list of 1 to ${MAX_EXPRESSION_NODES} expressions.`, operator);
  const operands = operand.map((item, index) => parseExpression(item, [...operandPath, index], depth + 1, addIssue));
  return operator === "first" ? { first: operands } : { product: operands };
}

const expression = z
  .unknown()
  .transform((value, context): Expression => {
    const addIssue: AddIssue = (path, message) => context.addIssue({ code: "custom", path, message });
    const parsed = parseExpression(value, [], 1, addIssue);
    if (!walkExpression(parsed).drop(MAX_EXPRESSION_NODES).next().done)
      addIssue([], `has more than ${MAX_EXPRESSION_NODES} operators and operands.`);
    return parsed;
  })
  .meta({ type: ["string", "object"] });

export const exponentSchema = createCountSchema(0).refine(
  (places) => places <= MAX_EXPONENT,
  `is more than ${MAX_EXPONENT}.`,
);

/** The `account` of an incoming payment whose mapping names none. */
const INCOMING_ACCOUNT = { value: "incoming" };

export const paymentSchema = createSectionSchema({
  items: pointer.optional().describe("For a batch: the array of payments. Pointers are then relative to each item."),
  amount: expression,
  unit: z.enum(["major", "minor"]).default("major").describe("major is dollars, minor is cents."),
  exponents: z
    .record(currency, exponentSchema)
    .optional()
    .describe("The decimal places of the provider's minor unit, where they may differ from ISO 4217."),
  currency: expression,
  account: expression.optional().describe("The account that pays. Optional for an incoming payment."),
  payee: expression.describe("The account that is paid or, for an incoming payment, the payer."),
  reference: expression.optional().describe("The invoice or charge."),
  direction: z.enum(["out", "in"]).optional().describe("in: money comes in, so no funds are checked. Default: out."),
  convert: z
    .boolean()
    .optional()
    .describe("The paying account may be in another currency. Funds are checked through `rates`."),
}).transform(({ account, direction, convert, ...fields }, context): PaymentMapping => {
  if (account === undefined && direction !== "in")
    context.addIssue({ code: "custom", path: ["account"], message: `is missing. Give ${FORMS}` });
  return {
    ...fields,
    account: account ?? INCOMING_ACCOUNT,
    direction: direction === "in" ? direction : undefined,
    convert: convert || undefined,
  };
});
