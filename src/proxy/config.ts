import { parse } from "yaml";
import { z } from "zod";
import { matchesCondition } from "../shared/condition.ts";
import { parseDuration } from "../shared/duration.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { getOwnProperty, type JsonObject } from "../shared/json.ts";
import { listFactDependencies, type Field } from "./fields.ts";

const pointer = z.string().regex(/^\//, "must be a JSON pointer, such as /amount");

const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? (value as unknown[]) : [value]);

const pattern = z
  .string()
  .min(1)
  .transform((source, context) => {
    try {
      // Text pasted from a web page can contain no-break spaces.
      return new RegExp(source.replaceAll("\u00a0", "\\s"));
    } catch (error) {
      context.addIssue({ code: "custom", message: getErrorMessage(error) });
      return z.NEVER;
    }
  });

const duration = z.string().transform((text, context) => {
  const parsed = parseDuration(text, 1);
  if (typeof parsed !== "string") return parsed;
  context.addIssue({ code: "custom", message: parsed });
  return z.NEVER;
});

const field: z.ZodType<Field> = z.lazy(() =>
  z.union(
    [
      pointer,
      z.strictObject({ value: z.json() }),
      z.strictObject({ arg: pointer }),
      z.strictObject({ fact: pointer }),
      z.strictObject({ first: z.array(field).min(1) }),
      z.strictObject({ text: field, pattern }),
      z.strictObject({ minor: field, currency: field }),
    ],
    {
      error:
        "must be a JSON pointer, such as /amount, a constant, such as { value: USD }, or an expression with the key " +
        "arg, fact, first, text or minor",
    },
  ),
);
const fields = z.record(z.string(), field);
const recordSelector = { in: pointer.optional(), where: z.record(pointer, field).default({}) };

const lookup = z.strictObject({
  tool: z.string().optional(),
  args: fields.default({}),
  format: z.enum(["json", "lines", "text"]).default("json"),
  find: z
    .strictObject({
      ...recordSelector,
      page_arg: z.string().optional(),
      max_pages: z.int().min(1).max(100).default(10),
    })
    .optional(),
  fields,
  not_found: z.record(z.string(), z.json()).optional(),
});

/** Each fact has one lookup, or several that are tried in order. */
const facts = z
  .record(z.string(), z.preprocess(toArray, z.array(lookup).min(1)))
  .superRefine((lookupsByFact, context) => {
    const names = Object.keys(lookupsByFact);
    for (const [index, name] of names.entries()) {
      const dependency = (lookupsByFact[name] ?? [])
        .flatMap(listLookupDependencies)
        .find((other) => !names.slice(0, index).includes(other));
      if (dependency === undefined) continue;
      context.addIssue({
        code: "custom",
        path: [name],
        message: `reads the fact "${dependency}", which is not above it`,
      });
    }
  });

const itemResults = z.strictObject({
  ...recordSelector,
  status: pointer,
  succeeded_when: pattern,
  failed_when: pattern.optional(),
  ledger_ref: pointer.optional(),
});

const settings = z
  .strictObject({
    facts,
    items: z.strictObject({ over: pointer, facts: facts.optional(), results: itemResults.optional() }),
    exponents: z.record(z.string().regex(/^[A-Z]{3,10}$/), z.int().min(0).max(18)),
    not_found_when: pattern,
    failed_when: pattern,
    succeeded_when: pattern,
    verify_failure: z.strictObject({
      when: pattern,
      unchanged: z.array(pointer).min(1),
      after: duration.prefault("5m"),
    }),
    ledger_ref: z.union([pointer, z.strictObject({ pattern })]),
    key_arg: z.string(),
  })
  .partial();

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String).nullable();
const variant = settings.extend({ when: z.record(pointer, z.preprocess(toArray, z.array(scalar))) });

const schema = z.strictObject({
  allow_missing_tools: z.boolean().optional(),
  defaults: settings.omit({ facts: true, items: true }).optional(),
  tools: z.record(z.string(), settings.extend({ variants: z.array(variant).optional() })),
});

export type Lookup = z.output<typeof lookup>;
export type ItemResults = z.output<typeof itemResults>;
export type ToolConfig = z.output<typeof settings>;
export type ProxyConfig = z.output<typeof schema>;

export function listLookupDependencies({ args, find, fields }: Lookup): string[] {
  return [args, find?.where ?? {}, fields].flatMap((group) => Object.values(group)).flatMap(listFactDependencies);
}

export function parseConfig(yaml: string, file: string): ProxyConfig {
  let document: unknown;
  try {
    document = parse(yaml, { merge: true, maxAliasCount: 10_000 });
  } catch (error) {
    throw new WardenError("invalid_proxy_config", `${file}: ${getErrorMessage(error)}`);
  }
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${file}: ${path.join(".") || "top"}: ${message}`);
  throw new WardenError("invalid_proxy_config", problems.join("\n"));
}

/** Merges the defaults, the tool's settings and the first variant that matches `args`. */
export function resolveToolConfig(config: ProxyConfig, tool: string, args?: JsonObject): ToolConfig {
  const { variants, ...toolSettings } = getOwnProperty(config.tools, tool) ?? {};
  return {
    ...config.defaults,
    ...toolSettings,
    ...(args && variants?.find(({ when }) => matchesCondition(when, args))),
  };
}

export function listLookupTools({ facts = {}, items }: ToolConfig): string[] {
  return [...Object.values(facts), ...Object.values(items?.facts ?? {})].flat().flatMap(({ tool }) => tool ?? []);
}

/** Rejects a tool name that is not in `upstreamToolNames`, because settings under a misspelled name would be ignored. */
export function checkToolNames(config: ProxyConfig, upstreamToolNames: string[]): void {
  if (config.allow_missing_tools) return;
  const configuredNames = Object.entries(config.tools).flatMap(([name, tool]) => [
    name,
    ...[tool, ...(tool.variants ?? [])].flatMap(listLookupTools),
  ]);
  const missingName = configuredNames.find((name) => !upstreamToolNames.includes(name));
  if (missingName === undefined) return;
  const message = `The proxy's settings name the tool "${missingName}", but the server offers only: ${upstreamToolNames.join(", ")}.`;
  throw new WardenError("invalid_proxy_config", message);
}
