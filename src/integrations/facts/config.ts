import { z } from "zod";
import {
  headers,
  httpUrl,
  createMillisecondsSchema,
  readConfigFile,
  createTimeoutSchema,
  interpolatedString,
} from "../outbound/config-file.ts";
import { createSectionSchema, formatSuggestion } from "../../shared/yaml-file.ts";
import {
  createListSchema,
  createPatternSchema,
  nameSchema,
  defaultToEmpty,
  toolNameSchema,
} from "../../shared/yaml-values.ts";
import { isParameter, PARAMETERS, listPlaceholders } from "./parameters.ts";

const DAY_MS = 86_400_000;

/** A revocation must take effect within 5 s: 2 s of caching, 1 s in the journal's queue and a 2 s margin. */
const MAX_ENTITLEMENT_CACHE_MS = 2000;

const PARAMETER_HINT = `Use a JSON pointer into the arguments, or one of ${PARAMETERS.join(", ")}.`;
const parameter = z.string().refine(isParameter, `is not a parameter. ${PARAMETER_HINT}`);
const responsePointer = createPatternSchema(/^\//, "a JSON pointer into the response, such as /data");
const object = z.record(z.string(), z.json());

const Http = createSectionSchema({
  url: httpUrl.pipe(
    z
      .string()
      .refine(
        (url) => /^https?:\/\/[^/?#{}\\]+([/?][^#]*)?$/i.test(url),
        "may have {parameters} only in its path and query.",
      )
      .refine((url) => listPlaceholders(url).every(isParameter), `has an unknown {parameter}. ${PARAMETER_HINT}`),
  ),
  headers,
  post: z.record(z.string(), parameter).optional(),
  pick: responsePointer.optional(),
  fields: z
    .record(
      z.string(),
      z.union(
        [responsePointer, createSectionSchema({ value: z.json() })],
        "must map each name to a JSON pointer, or to {value: ...}.",
      ),
    )
    .optional(),
});

const Sql = createSectionSchema({
  url: interpolatedString.pipe(z.string().regex(/^postgres(ql)?:\/\//, "must start with postgres://.")),
  query: z.string().trim().min(1, "is empty."),
  params: createListSchema(parameter).default([]),
});

const BUILT_IN_FACTS = ["account", "payee", "reference"];

/** A misspelled built-in fact would be treated as a custom fact, so the value in the request would not be overridden. */
const fact = createPatternSchema(/^[a-z][a-z0-9_]*$/, "a fact's name, such as account or payee").superRefine(
  (text, context) => {
    const hint = BUILT_IN_FACTS.includes(text) ? "" : formatSuggestion(text, BUILT_IN_FACTS);
    if (hint) context.addIssue({ code: "custom", message: `is too similar to the name of a built-in fact.${hint}` });
  },
);

const Source = createSectionSchema({
  fact: fact.optional(),
  tools: createListSchema(toolNameSchema)
    .refine((tools) => tools.length > 0, "is empty. Leave it out to mean every tool that makes a payment.")
    .optional(),
  http: Http.optional(),
  sql: Sql.optional(),
  not_found: object.optional(),
  timeout: createTimeoutSchema(10_000).default(2000),
  max_age: createTimeoutSchema(366 * DAY_MS).default(300_000),
  cache: createMillisecondsSchema(DAY_MS).default(0),
}).superRefine(
  (source, context) => {
    const addIssue = (message: string): void => context.addIssue({ code: "custom", message });
    if (!source.http === !source.sql) addIssue('needs either "http" or "sql".');
    if (source.cache > source.max_age) addIssue('has a "cache" longer than its "max_age".');
    if (source.fact) return;
    if (source.tools) addIssue('has "tools" but gives no "fact".');
    else if (source.cache > 0) addIssue('recomputes figures, which cannot have a "cache".');
    else if (!listSourceParameters(source).includes("as_of")) {
      addIssue('gives no "fact". If it recomputes figures, it must take the parameter as_of, to leave out later rows.');
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

const Entitlements = createSectionSchema({
  url: httpUrl,
  headers,
  subject_type: nameSchema.default("user"),
  subject_properties: object.optional(),
  timeout: createTimeoutSchema(2000).default(2000),
  cache: createMillisecondsSchema(MAX_ENTITLEMENT_CACHE_MS).default(MAX_ENTITLEMENT_CACHE_MS),
});

const SourcesFile = createSectionSchema({
  sources: defaultToEmpty(
    z.record(
      nameSchema.refine((text) => text !== "request", "cannot be a source's name."),
      Source,
    ),
  ),
  entitlements: Entitlements.optional(),
}).superRefine(
  ({ sources }, context) => {
    const sourceByFactAndTool = new Map<string, string>();
    for (const [key, { fact, tools }] of Object.entries(sources)) {
      for (const tool of fact ? new Set(tools ?? ["every payment tool"]) : []) {
        const conflictingSource = sourceByFactAndTool.get(`${fact} ${tool}`);
        const message = `gives the fact ${fact} for ${tool}, and so does "${conflictingSource}".`;
        if (conflictingSource) context.addIssue({ code: "custom", path: ["sources", key], message });
        sourceByFactAndTool.set(`${fact} ${tool}`, key);
      }
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

export type HttpConfig = z.infer<typeof Http>;
export type SqlConfig = z.infer<typeof Sql>;
export type SourceConfig = z.infer<typeof Source>;
export type EntitlementsConfig = z.infer<typeof Entitlements>;
export type SourcesFile = z.infer<typeof SourcesFile>;

export function listSourceParameters({ http, sql }: { http?: HttpConfig; sql?: SqlConfig }): string[] {
  return [...new Set(http ? [...listPlaceholders(http.url), ...Object.values(http.post ?? {})] : sql?.params)];
}

export function readSourcesFile(path: string): SourcesFile {
  return readConfigFile(path, SourcesFile, ["not_found", "subject_properties", "value"]);
}
