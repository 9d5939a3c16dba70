// The expressions with which the proxy's configuration builds a lookup's arguments and a fact's fields.
import { code as findCurrency } from "currency-codes";
import { getOwnProperty, isObject, parseJsonPointer, resolveJsonPointer } from "../shared/json.ts";
import type { Json, JsonObject } from "../shared/json.ts";

export type Field =
  | string
  | { value: Json }
  | { arg: string }
  | { fact: string }
  | { first: Field[] }
  | { text: Field; pattern: RegExp }
  | { minor: Field; currency: Field };

export interface FieldScope {
  /** The value that a plain pointer reads. */
  source: Json | undefined;
  args: JsonObject;
  facts: JsonObject;
  exponents?: Record<string, number>;
}

export function resolveField(field: Field, scope: FieldScope): Json | undefined {
  if (typeof field === "string") return resolveJsonPointer(scope.source, field);
  if ("value" in field) return field.value;
  if ("arg" in field) return resolveJsonPointer(scope.args, field.arg);
  if ("fact" in field) return resolveJsonPointer(scope.facts, field.fact);
  if ("first" in field) return field.first.map((option) => resolveField(option, scope)).find((value) => value != null);
  if ("text" in field) {
    const text = resolveField(field.text, scope);
    return typeof text === "string" ? field.pattern.exec(text)?.at(-1) : undefined;
  }
  return toMajorUnits(resolveField(field.minor, scope), resolveField(field.currency, scope), scope.exponents);
}

export function isConstant(field: Field): boolean {
  return typeof field === "object" && "value" in field;
}

export function listFactDependencies(field: Field): string[] {
  if (typeof field === "string" || "value" in field || "arg" in field) return [];
  if ("fact" in field) return parseJsonPointer(field.fact).slice(0, 1);
  const operands = "first" in field ? field.first : "text" in field ? [field.text] : [field.minor, field.currency];
  return operands.flatMap(listFactDependencies);
}

/** Returns the text of a string or a number, so that the id 7 equals the id "7". */
export function toScalarText(value: Json | undefined): string | undefined {
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function toMajorUnits(
  minor: Json | undefined,
  currency: Json | undefined,
  exponents: Record<string, number> = {},
): string | undefined {
  const [, sign, digits] = /^(-?)(\d+)$/.exec(toScalarText(minor) ?? "") ?? [];
  const code = typeof currency === "string" ? currency.toUpperCase() : "";
  const exponent = getOwnProperty(exponents, code) ?? findCurrency(code)?.digits;
  if (digits === undefined || exponent === undefined) return undefined;
  const padded = digits.padStart(exponent + 1, "0");
  const fraction = padded.slice(padded.length - exponent).replace(/0+$/, "");
  return `${sign}${padded.slice(0, padded.length - exponent)}${fraction && "."}${fraction}`;
}

/** Converts an argument name, or a JSON pointer to a nested argument, to its path. */
export function toArgumentPath(name: string): readonly string[] {
  return name.startsWith("/") ? parseJsonPointer(name) : [name];
}

/** Returns a copy of `target` with `value` at `path`. A `value` of undefined removes the property. */
export function setAtPath(target: Json | undefined, [key, ...rest]: readonly string[], value?: Json): JsonObject {
  const object = isObject(target) ? target : {};
  if (key === undefined) return object;
  const { [key]: previous, ...others } = object;
  if (value !== undefined) return { ...others, [key]: rest.length > 0 ? setAtPath(previous, rest, value) : value };
  if (rest.length === 0) return others;
  return isObject(previous) ? { ...others, [key]: setAtPath(previous, rest) } : object;
}
