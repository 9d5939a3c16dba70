import type { Payment } from "../call.ts";
import type { Json, JsonObject } from "../../shared/json.ts";
import { isObject, getOwnProperty } from "../../shared/json.ts";
import { readAmount } from "./amount.ts";
import type { Expression, ExpressionScope, PaymentMapping } from "./expression.ts";
import { Computation, evaluateExpression, evaluateField, formatExpression } from "./expression.ts";
import { convertCurrency, getAsset, getDecimalPlaces, formatMoney, MAX_MINOR, type Assets } from "./money.ts";
import { isArgumentPointer, requiresReference } from "./optional-reference.ts";
import type { Settings, Tool } from "../settings.ts";
import { normalizeIdentifier, escapeNonAscii } from "../../shared/text.ts";
import { findUnreadItem } from "./unread-items.ts";

const MAX_FIELD_LENGTH = 512;
const SEPARATED_IBAN = /^(?:IBAN:?)?([A-Z]{2}\d\d(?:[-.]?[A-Z\d]{4}){2,7}[-.]?[A-Z\d]{1,4})$/;
const CURRENCY_CODE = /^[A-Za-z][A-Za-z\d.]{1,11}$/;
const EMPTY_FACT: JsonObject = {};

function describeField(role: string, field: Expression): string {
  return typeof field === "object" && "value" in field ? `The ${role}` : `The ${role} (${formatExpression(field)})`;
}

/** Normalizes an account or reference for comparison. Returns "" for a value of the wrong type or length. */
export function normalizeValue(value: Json | undefined): string {
  if (typeof value === "string") return value.length > MAX_FIELD_LENGTH ? "" : normalizeIdentifier(value);
  return Number.isSafeInteger(value) ? (value as number).toString() : "";
}

/**
 * Like `normalizeValue`, but also removes the separators from an IBAN. In other accounts a separator can be
 * significant.
 */
export function normalizeAccount(value: Json | undefined): string {
  const account = normalizeValue(value);
  return SEPARATED_IBAN.exec(account)?.[1]?.replace(/[-.]/g, "") ?? account;
}

/** Whether `name` has a visible letter or digit. */
export function isScreenable(name: string): boolean {
  return /(?!\p{Default_Ignorable_Code_Point})[\p{L}\p{N}]/u.test(name);
}

function formatValue(value: Json | undefined): string {
  return escapeNonAscii(JSON.stringify(value ?? null).slice(0, 40));
}

function normalizeCurrency(code: Json | undefined): string {
  return typeof code === "string" && CURRENCY_CODE.test(code) ? code.toUpperCase() : "";
}

function describeCurrencyProblem(field: Expression, code: Json | undefined, assets: Assets | undefined): string {
  const assetHint = assets ? ", or one of the policy's currencies" : "";
  return `${describeField("currency", field)}, ${formatValue(code)}, is not an ISO 4217 code such as USD${assetHint}.`;
}

function describeAmountProblem(field: Expression, amount: Json | Computation | undefined, error: string): string {
  const subject = describeField("amount", field);
  if (amount instanceof Computation) return `${subject} ${error}.`;
  return amount == null && typeof field !== "string"
    ? `${subject} has no value.`
    : `${subject}, ${formatValue(amount)}, ${error}.`;
}

/** Returns the amount that leaves an account in another currency, or undefined if `rates` cannot convert to it. */
function computeFunding({ minor, currency }: Payment, facts: JsonObject, settings: Settings): Payment["funding"] {
  const accountCurrency = normalizeCurrency(getFact(facts, "account").currency);
  const converted =
    accountCurrency === currency ? undefined : convertCurrency(minor, currency, accountCurrency, settings);
  // An amount above the limit exceeds every balance, and the cap keeps the account's total in flight a safe integer.
  return converted === undefined ? undefined : { currency: accountCurrency, minor: Math.min(converted, MAX_MINOR + 1) };
}

export function readPayment(scope: ExpressionScope, fields: PaymentMapping, tool: Tool, settings: Settings): Payment {
  const assets = settings.currencies;
  const amount = evaluateExpression(fields.amount, scope);
  const code = evaluateField(fields.currency, scope);
  const currency = normalizeCurrency(code);
  const account = normalizeAccount(evaluateField(fields.account, scope));
  const payee = normalizeAccount(evaluateField(fields.payee, scope));
  const rawReference = fields.reference && evaluateField(fields.reference, scope);
  const reference = normalizeValue(rawReference) || undefined;
  const minor = readAmount(amount, currency, fields, assets);
  const unreadPointer = findUnreadItem(scope, fields);

  const invalidFieldSuffix = `is missing, empty or over ${MAX_FIELD_LENGTH} characters.`;
  let problem: string;
  if (getDecimalPlaces(currency, assets) === undefined)
    problem = describeCurrencyProblem(fields.currency, code, assets);
  else if (typeof minor === "string") problem = describeAmountProblem(fields.amount, amount, minor);
  else if (!account) problem = `${describeField("account", fields.account)} ${invalidFieldSuffix}`;
  else if (!payee) problem = `${describeField("payee", fields.payee)} ${invalidFieldSuffix}`;
  else if (unreadPointer)
    problem = `The argument ${unreadPointer} is part of a second payment. Send one payment in each call.`;
  else if (fields.reference && rawReference == null && !isArgumentPointer(fields.reference))
    problem = `${describeField("reference", fields.reference)} has no value.`;
  else if (fields.reference && !reference && rawReference != null && (rawReference !== "" || requiresReference(tool))) {
    problem = `${describeField("reference", fields.reference)} must be text of 1 to ${MAX_FIELD_LENGTH} characters.`;
  } else {
    const exponent = getAsset(currency, assets)?.precision;
    const payment: Payment = {
      minor,
      currency,
      text: formatMoney(minor, currency, exponent),
      account,
      payee,
      reference,
    };
    if (exponent !== undefined) payment.exponent = exponent;
    if (fields.direction) payment.direction = fields.direction;
    else if (fields.convert) payment.funding = computeFunding(payment, scope.facts, settings);
    return payment;
  }
  const text = amount instanceof Computation ? "a computed amount" : formatValue(amount);
  return { minor: 0, currency, text, account, payee, reference, problem };
}

/** Returns a fact that the shipped controls read, or an empty object if it is absent or not an object. */
export function getFact(facts: JsonObject, name: "account" | "payee" | "reference"): JsonObject {
  const fact = getOwnProperty(facts, name);
  return isObject(fact) ? fact : EMPTY_FACT;
}
