import type { ValidateFunction } from "ajv";
import { LRUCache } from "lru-cache";
import type { Reason } from "../../gate/call.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { toCanonicalJson, type Json, type JsonObject } from "../../shared/json.ts";
import { TIMED_OUT } from "../runtime/deadline.ts";
import { createAjv } from "./dialect.ts";
import { createInvalidArgsReason, toValidationReasons } from "./reasons.ts";
import { runWithLazyDeadline, VALIDATION_TIMEOUT_MS, runWithDeadline } from "./patterns.ts";
import { createUnlistedFinder } from "./unlisted.ts";

export type Validator = (args: Json) => Reason[];

const SCHEMA_KEY = "args";
/** Keywords whose validation time can be superlinear in the size of the arguments. */
const EXPENSIVE_KEYWORDS = /"(?:format|pattern|patternProperties|uniqueItems|\$\w*[rR]ef)":/;
const SMALL_INPUT_LIMITS = { size: 1024, depth: 6 };

function estimateSize(value: Json | undefined, depth: number): number {
  if (typeof value === "string") return value.length + 4;
  if (typeof value !== "object" || value === null) return 4;
  if (depth === SMALL_INPUT_LIMITS.depth) return Infinity;
  return Object.values(value).reduce<number>((sum, child) => sum + estimateSize(child, depth + 1), 4);
}

function compileValidator(schema: JsonObject, isExpensive: boolean): Validator {
  const ajv = createAjv(schema, SCHEMA_KEY);
  const getPredicate = (pointer: string): ValidateFunction =>
    ajv.getSchema(`${SCHEMA_KEY}#${pointer.split("/").map(encodeURIComponent).join("/")}`) as ValidateFunction;
  const findUnlisted = createUnlistedFinder(schema, getPredicate);
  const isValid = getPredicate("");
  const validateArgs = (args: Json): Reason[] => {
    const errors = isValid(args) ? [] : (isValid.errors ?? []);
    // If no branch of an anyOf or oneOf matches, no subschema applies, and every property would be reported as unlisted.
    const unlisted = errors.some(({ keyword }) => /^(?:anyOf|oneOf)$/.test(keyword)) ? [] : findUnlisted(args);
    return errors.length + unlisted.length === 0 ? [] : toValidationReasons(errors, unlisted);
  };
  if (!isExpensive) return validateArgs;
  return (args) => {
    const reasons = (estimateSize(args, 0) > SMALL_INPUT_LIMITS.size ? runWithDeadline : runWithLazyDeadline)(() =>
      validateArgs(args),
    );
    if (reasons !== TIMED_OUT) return reasons;
    return [
      createInvalidArgsReason(
        "",
        `took more than ${VALIDATION_TIMEOUT_MS} ms to check against the tool's schema. Send less text`,
      ),
    ];
  };
}

const validators = new LRUCache<string, Validator>({ max: 2000 });

/** Returns the cached validator for `schema`, compiling it on first use. Throws if the schema is invalid. */
export function getValidator(schema: JsonObject): Validator {
  const text = toCanonicalJson(schema);
  const validator = validators.get(text) ?? compileValidator(schema, EXPENSIVE_KEYWORDS.test(text));
  validators.set(text, validator);
  return validator;
}

/** Returns an error message if `schema` is invalid, and otherwise undefined. */
export function checkSchema(schema: JsonObject): string | undefined {
  try {
    getValidator(schema);
    return undefined;
  } catch (error) {
    return `The JSON Schema is not valid: ${getErrorMessage(error)}.`;
  }
}
