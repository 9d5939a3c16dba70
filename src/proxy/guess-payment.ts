// Guesses a tool's payment mapping from the names and descriptions in its input schema.
import type { Tool } from "@modelcontextprotocol/client";
import { isObject, resolveJsonPointer, type Json, type JsonObject } from "../shared/json.ts";

export interface Guess {
  value: Json;
  reason: string;
}

/** The guess for each key of the policy's `payment` section. */
export type PaymentGuess = Record<string, Guess> & { currency: Guess };

interface Argument {
  pointer: string;
  /** The path in snake case, such as `amount_money_amount`. */
  name: string;
  schema: JsonObject;
}

const MAX_DEPTH = 3;
const MAX_PROPERTIES = 2000;
const READ_TOOL = /(?:^|_)(?:get|list|read|search|find|fetch|retrieve|show|query|describe|quote|estimate)(?:_|$)/;
const INCOMING_TOOL = /(?:^|_)(?:charges?|invoices?|collect|checkout|payment_links?|payment_intents?)(?:_|$)/;
const OUTGOING_TOOL = /(?:^|_)(?:pay|refunds?|payouts?|transfers?)(?:_|$)/;
const MINOR_UNIT = /cents|pence|minor|smallest/i;
/** For each role, the patterns of an argument's name, from the most to the least certain. */
const NAMES = {
  amount: [/(?:^|_)amount(?:_(?:value|cents|minor|in_cents))?$/, /^(?:notional|total|total_amt|sum|cents|value)$/],
  quantity: [/^(?:qty|quantity|shares|units)$/],
  price: [/^(?:(?:limit|unit)_)?price$|^unit_(?:amount|cost)$|^item_cost$/],
  currency: [/(?:^|_)(?:currency(?:_code)?|ccy)$/],
  account: [
    /^(?:from|source|debit|debtor|payer|originating)(?:_account)?(?:_id|_iban)?$/,
    /^(?:bank_)?account(?:_id)?$/,
  ],
  payee: [
    /^(?:to|payee|recipient|receiver|receiving|beneficiary|creditor|destination)(?:_account|_address)?(?:_id|_iban|_number)?$/,
    /^(?:iban|vendor|supplier|counterparty|contact|customer|symbol|ticker)(?:_id)?$/,
  ],
  reference: [/^(?:invoice|bill|charge|payment_intent|payment|capture)(?:_id|_number)?$/, /^(?:reference|ref)$/],
};

function toSnakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|[\W_]+/g, "_").replace(/^_/, "").toLowerCase(); // prettier-ignore
}

/** Follows one local `$ref`, and skips the null alternative of an optional value. */
function resolveSchema(schema: Json | undefined, root: JsonObject): JsonObject {
  if (!isObject(schema)) return {};
  const alternatives = [schema.anyOf, schema.oneOf].flat().filter(isObject);
  const chosen = alternatives.find(({ type }) => type !== "null") ?? schema;
  const target = typeof chosen.$ref === "string" ? resolveJsonPointer(root, chosen.$ref.slice(1)) : undefined;
  return { description: schema.description, ...chosen, ...(isObject(target) && target) };
}

/** Lists the properties of `schema` and of its nested objects, breadth first. */
function listArguments(schema: JsonObject, root: JsonObject): Argument[] {
  const queue: Argument[] = [{ pointer: "", name: "", schema }];
  for (const parent of queue) {
    const { properties } = parent.schema;
    if (!isObject(properties) || parent.pointer.split("/").length > MAX_DEPTH || queue.length > MAX_PROPERTIES)
      continue;
    for (const [key, child] of Object.entries(properties)) {
      const pointer = `${parent.pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      const name = toSnakeCase(pointer).replace(/^(?:params|request|body|input)_/, "");
      queue.push({ pointer, name, schema: resolveSchema(child, root) });
    }
  }
  return queue.slice(1);
}

function findArgument(args: Argument[], role: keyof typeof NAMES): Argument | undefined {
  const scalars = args.filter(({ schema }) =>
    [schema.type].flat().some((type) => type === "string" || type === "number" || type === "integer"),
  );
  return NAMES[role].map((pattern) => scalars.find(({ name }) => pattern.test(name))).find(Boolean);
}

function guessAmount(args: Argument[]): (Guess & { argument: Argument }) | undefined {
  const [amount, quantity, price] = (["amount", "quantity", "price"] as const).map((role) => findArgument(args, role));
  const product = quantity && price && { product: [quantity.pointer, price.pointer] };
  if (product && amount && amount !== price) {
    const value = { first: [product, amount.pointer] };
    return { value, argument: price, reason: "a quantity times a price, or else an amount" };
  }
  if (product) return { value: product, argument: price, reason: "a quantity times a price" };
  return amount && { value: amount.pointer, argument: amount, reason: "from the argument's name" };
}

function guessUnit({ name, schema }: Argument): Guess {
  if (MINOR_UNIT.test(name) || (typeof schema.description === "string" && MINOR_UNIT.test(schema.description)))
    return { value: "minor", reason: "the schema mentions minor units" };
  return { value: "major", reason: "the schema does not mention minor units" };
}

/** Returns undefined if the tool appears to move no money, or if its arguments do not identify a payee. */
export function guessPayment(tool: Tool): PaymentGuess | undefined {
  const toolName = toSnakeCase(tool.name);
  if (tool.annotations?.readOnlyHint || (READ_TOOL.test(toolName) && !OUTGOING_TOOL.test(toolName))) return undefined;
  const root = tool.inputSchema as JsonObject;
  const topArgs = listArguments(root, root);
  const array = topArgs
    .filter(({ schema }) => isObject(schema.items))
    .map(({ pointer, schema }) => ({ pointer, args: listArguments(resolveSchema(schema.items, root), root) }))
    .find(({ args }) => guessAmount(args));
  const batch = array && findArgument(array.args, "payee") ? array : undefined;

  const guessField = (role: keyof typeof NAMES): Guess | undefined => {
    const itemPointer = batch && findArgument(batch.args, role)?.pointer;
    const topPointer = findArgument(topArgs, role)?.pointer;
    const value = itemPointer ?? (batch && topPointer ? { arg: topPointer } : topPointer);
    return value === undefined ? undefined : { value, reason: "from the argument's name" };
  };
  let amount = guessAmount(batch?.args ?? topArgs);
  const lineAmount = !amount && array && guessAmount(array.args);
  if (lineAmount)
    amount = { ...lineAmount, value: { sum: lineAmount.value, over: array.pointer }, reason: "the sum of the lines" };
  const reference = guessField("reference");
  const payee =
    guessField("payee") ??
    (reference && { value: reference.value, reason: "no argument names the payee; use { fact: /reference/payee }" });
  if (!amount || !payee) return undefined;
  const isIncoming =
    INCOMING_TOOL.test(toolName) && !OUTGOING_TOOL.test(toolName) && !/(?:^|_)payments?$/.test(toolName);
  return {
    ...(batch && { items: { value: batch.pointer, reason: "each item has an amount and a payee" } }),
    ...(isIncoming && { direction: { value: "in", reason: "from the tool's name" } }),
    amount: { value: amount.value, reason: amount.reason },
    unit: guessUnit(amount.argument),
    currency: guessField("currency") ?? { value: { value: "USD" }, reason: "no argument names the currency" },
    account: guessField("account") ?? { value: { value: "default" }, reason: "no argument names the paying account" },
    payee,
    ...(reference && { reference }),
  };
}
