import type { Expression } from "../../gate/payments/expression.ts";
import type { Tool } from "../../gate/settings.ts";
import { isPlainObject, removeThousandsSeparators } from "../format.ts";
import { listArgumentFields, mergeObjects, parseFieldValue, resolvePointer } from "./argument-fields.ts";

type Values = Record<string, string | undefined>;

/** Lists the pointers of the arguments that `expression` reads. */
function listPointers(expression: Expression | undefined): string[] {
  if (expression === undefined) return [];
  if (typeof expression === "string") return [expression];
  if ("arg" in expression) return [expression.arg];
  if ("first" in expression) return expression.first.flatMap(listPointers);
  return "product" in expression ? expression.product.flatMap(listPointers) : [];
}

function parseObjectField(text = "{}", label: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    if (isPlainObject(value)) return value;
  } catch {
    // A syntax error gets the same message as a value of another type.
  }
  throw new Error(`${label} must be a JSON object, such as {"a": "b"}.`);
}

function buildArguments(values: Values, { args, payment }: Tool): unknown {
  const amountPointers = listPointers(payment?.amount);
  let result: unknown = {};
  for (const field of listArgumentFields(args)) {
    const text = values[field.pointer];
    if (text === undefined) continue;
    const plainText = removeThousandsSeparators(text);
    const value = parseFieldValue(field, amountPointers.includes(field.pointer) ? plainText : text, plainText);
    result = mergeObjects(
      result,
      field.path.reduceRight((child, name) => ({ [name]: child }), value),
    );
  }
  return mergeObjects(result, parseObjectField(values.args, "Other arguments"));
}

function buildPaymentFacts(values: Values, payment: NonNullable<Tool["payment"]>, args: unknown): object {
  const items = payment.items === undefined ? undefined : resolvePointer(args, payment.items);
  const scopes = Array.isArray(items) ? [items[0] as unknown, args] : [args];
  const [paymentCurrency] =
    typeof payment.currency === "object" && "value" in payment.currency
      ? [payment.currency.value]
      : listPointers(payment.currency)
          .flatMap((pointer) => scopes.map((scope) => resolvePointer(scope, pointer)))
          .filter((value) => typeof value === "string");
  const account = values.cleared && {
    currency: (values.currency ?? paymentCurrency)?.toUpperCase(),
    cleared: removeThousandsSeparators(values.cleared),
  };
  const payee = { exists: values.exists === "yes", name: values.payee };
  return Array.isArray(items) ? { account, items: items.map(() => ({ payee })) } : { account, payee };
}

/** Builds the body of `POST /v1/policy/preview` from the form's `values`. `operation` is the tool or its variant. */
export function buildPreviewRequest(values: Values, operation: Tool): object {
  const { tool, agent_class, principal, agent } = values;
  const args = buildArguments(values, operation);
  const paymentFacts = operation.payment ? buildPaymentFacts(values, operation.payment, args) : {};
  const facts = mergeObjects(paymentFacts, parseObjectField(values.facts, "Other facts"));
  return { tool, agent_class, principal, agent, args, facts };
}
