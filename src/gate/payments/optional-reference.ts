import type { Json, JsonObject } from "../../shared/json.ts";
import { isObject, getOwnProperty, parseJsonPointer } from "../../shared/json.ts";
import type { Settings, Tool } from "../settings.ts";
import { listArgumentPointers, type Expression } from "./expression.ts";

/** Whether `reference` is a single argument, which a call may omit. Any other expression must have a value. */
export function isArgumentPointer(reference: Expression): boolean {
  return typeof reference === "string" || "arg" in reference;
}

/** Returns the schema of the property `segment` if it is required. `*` selects the items of an array. */
function getRequiredChild({ required, properties, items }: JsonObject, segment: string): Json | undefined {
  if (segment === "*") return items;
  const isRequired = Array.isArray(required) && required.includes(segment);
  return isRequired && isObject(properties) ? getOwnProperty(properties, segment) : undefined;
}

/** Whether every valid call has a reference. A requirement through `$ref` or `allOf` is not detected. */
export function requiresReference({ args, payment }: Tool): boolean {
  if (payment?.reference === undefined) return false;
  if (!isArgumentPointer(payment.reference)) return true;
  let schema: JsonObject = args;
  for (const segment of listArgumentPointers(payment, ["reference"]).flatMap(parseJsonPointer)) {
    const propertySchema = getRequiredChild(schema, segment);
    if (!isObject(propertySchema)) return false;
    if (
      propertySchema.type === undefined ||
      propertySchema.nullable === true ||
      [propertySchema.type].flat().includes("null")
    )
      return false;
    schema = propertySchema;
  }
  return true;
}

const isReferenceOptionalCache = new WeakMap<Settings, boolean>();

/** Whether some tool can pay with no reference. */
export function allowsNoReference(settings: Settings): boolean {
  let isOptional = isReferenceOptionalCache.get(settings);
  if (isOptional === undefined) {
    isOptional = Object.values(settings.tools).some((tool) => tool.payment && !requiresReference(tool));
    isReferenceOptionalCache.set(settings, isOptional);
  }
  return isOptional;
}
