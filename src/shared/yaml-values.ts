import { z } from "zod";
import { parseDuration, type Duration } from "./duration.ts";
import { escapeNonAscii, escapeInvisible } from "./text.ts";

// Schemas for the values in policy.yaml and in policy cases. Numbers arrive as their source text.

/** A string schema that is transformed by `parse`, which returns the value or an error message. */
export function createParsedSchema<T>(parse: (text: string) => T | string, example?: string): z.ZodType<T> {
  const formatError = ({ input }: { input?: unknown }): string | undefined =>
    example && input != null ? `must be a single value, such as ${example}.` : undefined;
  return z.string({ error: formatError }).transform((value, context) => {
    const result = parse(value);
    if (typeof result !== "string") return result;
    context.addIssue({ code: "custom", message: result });
    return z.NEVER;
  });
}

/** JSON Schema metadata that lets editors accept an unquoted number. */
export const NUMERIC = { type: ["string", "number"] };

/** Accepts a list, or a single item in place of a list. */
export function createListSchema<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  const wrapInArray = (value: unknown): unknown => (Array.isArray(value) || value == null ? value : [value]);
  return z.preprocess(wrapInArray, z.array(item)).meta({ orItem: true });
}

/** Treats a null or absent value as `empty`. A YAML key whose children are all commented out is null. */
export function defaultToEmpty<T>(schema: z.ZodType<T>, empty: object = {}): z.ZodType<T> {
  return z.preprocess((value) => value ?? empty, schema).prefault(empty);
}

export function createPatternSchema(pattern: RegExp, description: string): z.ZodString {
  return z
    .string()
    .regex(pattern, { error: ({ input }) => `has "${escapeNonAscii(String(input))}", which is not ${description}.` });
}

export const createDurationSchema = (maxDays?: number): z.ZodType<Duration> =>
  createParsedSchema((text) => parseDuration(text, maxDays), "30d");

export const textSchema = z
  .string()
  .trim()
  .min(1, "is empty.")
  .max(1000, "is longer than 1,000 characters.")
  .meta(NUMERIC);

/** The name of an agent class, a principal, a group or a source. */
export const nameSchema = textSchema
  .refine((value) => !value.includes("*"), "is a wildcard. Name each one.")
  .refine((value) => escapeInvisible(value) === value, "has an invisible character.");

export const toolNameSchema = createPatternSchema(
  /^\w[\w.:/-]{0,127}$/,
  "a plain name: use up to 128 ASCII letters, digits and _ . : / -, with no wildcards",
);
