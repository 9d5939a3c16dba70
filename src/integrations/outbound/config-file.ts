import { readFileSync } from "node:fs";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { z } from "zod";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { PolicyError, YamlFile } from "../../shared/yaml-file.ts";
import { parseDuration } from "../../shared/duration.ts";
import { createParsedSchema } from "../../shared/yaml-values.ts";

// Parses the YAML configuration files of the external systems that Warden calls. Error messages omit the values,
// because any value may be a secret.

/** Parses and validates the file at `path`. Numbers under `dataKeys` are parsed as numbers; others keep their source text. */
export function readConfigFile<T>(path: string, schema: z.ZodType<T>, dataKeys: readonly string[] = []): T {
  try {
    const bytes = readFileSync(path);
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
    const file = new YamlFile(text.replace(/\r\n?/g, "\n"), path, (keys) => keys.some((key) => dataKeys.includes(key)));
    // Reject an empty file, so that accidental truncation cannot disable a control.
    if (file.value === null) file.addProblem([], "The file is empty. Fill it, or unset the variable that names it.");
    const value = file.parse(schema, file.value ?? {});
    file.throwIfInvalid();
    return value as T;
  } catch (cause) {
    const message = cause instanceof PolicyError ? cause.message : `${path}: cannot be read: ${getErrorMessage(cause)}`;
    throw new WardenError("invalid_config", message);
  }
}

/** A string in which each `${NAME}` is replaced with the value of that environment variable. */
export const interpolatedString = z.string().transform((text, context) =>
  text.replace(/\$\{(\w+)\}/g, (_, name: string) => {
    const value = process.env[name]?.trim();
    if (!value)
      context.addIssue({ code: "custom", message: `needs the environment variable ${name}, which is not set.` });
    return value ?? "";
  }),
);

export const httpUrl = interpolatedString.pipe(
  z
    .string()
    .refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), {
      error: "must be an http or https URL.",
      abort: true,
    })
    .refine((url) => !new URL(url).username && !new URL(url).password, 'contains credentials. Move them to "headers".'),
);

export const headers = z
  .record(
    z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a name that HTTP allows for a header."),
    interpolatedString.pipe(z.string().regex(/^[\x20-\x7e]*$/, "has a character outside printable ASCII.")),
  )
  .default({});

/** Creates a schema that parses a duration such as 500ms, 2s or 1d into milliseconds, up to `maxMs`. */
export function createMillisecondsSchema(maxMs: number): z.ZodType<number> {
  return createParsedSchema((text) => {
    const duration = /^\d{1,9} ?ms$|^0s?$/i.test(text) ? { ms: parseInt(text) } : parseDuration(text);
    if (typeof duration === "string") return duration;
    return duration.ms > maxMs ? `must be at most ${maxMs / 1000}s.` : duration.ms;
  });
}

export function createTimeoutSchema(maxMs: number): z.ZodType<number> {
  return createMillisecondsSchema(maxMs).refine((ms) => ms > 0, "must be more than 0.");
}
