import { join } from "node:path";
import { z } from "zod";
import { isObject, getOwnProperty, type Json, type JsonObject } from "../../shared/json.ts";
import { listPolicyFiles, collectProblems, readSource } from "../../policy/directory.ts";
import { PolicyError, createSectionSchema, YamlFile, type Path, type Problem } from "../../shared/yaml-file.ts";
import { createCountSchema, decimal, pointer } from "../../policy/settings/values.ts";
import {
  createListSchema,
  createPatternSchema,
  defaultToEmpty,
  createDurationSchema,
  textSchema,
} from "../../shared/yaml-values.ts";

const MAX_REPEAT = 10_000;

const jsonObject = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;

const callFields = {
  agent: textSchema.optional(),
  agent_class: textSchema.optional(),
  principal: textSchema.optional(),
  run: textSchema.optional(),
  surface: textSchema.optional(),
  tool: textSchema.optional(),
  args: jsonObject.optional(),
  facts: jsonObject.optional(),
  entitlements: createListSchema(textSchema).optional(),
  figures: z.record(pointer, createPatternSchema(/^-?\d+(?:\.\d+)?$/, "a plain decimal").or(decimal)).optional(),
  cites: createListSchema(textSchema).optional(),
  may_omit: createListSchema(createPatternSchema(/^(?:args|facts)\../, "a field such as args.memo")).optional(),
};

const defaults = createSectionSchema(callFields);

const callStepSchema = createSectionSchema({
  ...callFields,
  key: textSchema.nullable().optional(),
  resend: textSchema.optional(),
  repeat: createCountSchema()
    .refine((repeatCount) => repeatCount <= MAX_REPEAT, "is more than 10,000.")
    .default(1),
  expect: createListSchema(z.enum(["allow", "deny", "review", "duplicate"])).refine(
    (outcomes) => outcomes.length > 0,
    "is empty.",
  ),
  reasons: createListSchema(textSchema).prefault([]),
});

/** The error code with which the gate is expected to refuse the step. */
const refused = textSchema.optional();
const voteFields = { by: textSchema.default("approver"), groups: createListSchema(textSchema).prefault([]), refused };

const status = z.enum(["succeeded", "failed", "unknown", "returned"]);
/** `items` has the status of each item of a batch, or null for an item that is unchanged. */
const resultFields = { status: status.optional(), items: z.array(status.nullable()).optional(), refused };
const NO_RESULT = { path: ["status"], error: 'is missing. Give it, or "items" for a batch.' };

function hasResult(step: { status?: unknown; items?: unknown }): boolean {
  return (step.status ?? step.items) !== undefined;
}

const ACTION_SCHEMAS = {
  approve: createSectionSchema({ approve: textSchema, ...voteFields }),
  reject: createSectionSchema({ reject: textSchema, ...voteFields }),
  result: createSectionSchema({ result: textSchema, ...resultFields }).refine(hasResult, NO_RESULT),
  correct: createSectionSchema({ correct: textSchema, ...resultFields }).refine(hasResult, NO_RESULT),
  restore: createSectionSchema({ restore: textSchema, refused }),
  wait: createSectionSchema({ wait: createDurationSchema(3660) }),
  evidence: createSectionSchema({
    evidence: textSchema,
    run: textSchema.optional(),
    age: createDurationSchema(3660).optional(),
    private: z.boolean().default(false),
    instructions: z.boolean().default(false),
  }),
};

const headerFields = {
  name: textSchema,
  at: z.iso.datetime({ offset: true, error: "is not a time such as 2026-03-31T09:00:00Z." }).optional(),
};
const singleCallCase = createSectionSchema({ ...headerFields, ...callStepSchema.shape });
const multiStepCase = createSectionSchema({
  ...headerFields,
  ...callFields,
  steps: z.array(z.unknown()).min(1, "is empty."),
});
const fileSchema = createSectionSchema({ defaults: z.unknown().optional(), cases: z.unknown().optional() });

export type CallFields = z.output<typeof defaults>;
export type CallStep = z.output<typeof callStepSchema> & { line: number };
export type ActionStep = z.output<(typeof ACTION_SCHEMAS)[keyof typeof ACTION_SCHEMAS]> & { line: number };

export interface Case {
  name: string;
  file: string;
  line: number;
  at?: string | undefined;
  /** The default fields of every call in the case. */
  defaults: CallFields;
  steps: (CallStep | ActionStep)[];
}

/** Merges objects recursively. In `overrides`, null removes a property and any other value replaces it. */
export function mergeFields<T extends object>(base: T, overrides: object): T {
  const result: JsonObject = { ...(base as JsonObject) };
  for (const [key, value] of Object.entries(overrides) as [string, Json | undefined][]) {
    const baseValue = getOwnProperty(result, key);
    if (value === null) delete result[key];
    else if (value !== undefined)
      result[key] = isObject(value) ? mergeFields(isObject(baseValue) ? baseValue : {}, value) : value;
  }
  return result as T;
}

function readStep(file: YamlFile, value: unknown, path: Path): Case["steps"] {
  const [, actionSchema] = Object.entries(ACTION_SCHEMAS).find(([key]) => isObject(value) && key in value) ?? [];
  const step = file.parse<Omit<CallStep | ActionStep, "line">>(actionSchema ?? callStepSchema, value, path);
  return step ? [{ ...step, line: file.findLine(path) } as CallStep | ActionStep] : [];
}

/** Throws a `PolicyError` that lists every problem with its line number. */
export function parseCases(yaml: string, name: string): Case[] {
  const file = new YamlFile(yaml, name, (keys) => keys.includes("args") || keys.includes("facts"));
  const document = file.value ?? {};
  file.parse(fileSchema, document);
  if (!isObject(document)) file.throwIfInvalid();
  const { defaults: sharedDefaults, cases: rows } = document as JsonObject;
  const base = file.parse(defaultToEmpty(defaults), sharedDefaults, ["defaults"]) ?? {};
  const cases = (file.parse(z.array(z.unknown()), rows, ["cases"]) ?? []).flatMap((row, index): Case[] => {
    const path = ["cases", index];
    const location = { file: name, line: file.findLine(path) };
    if (!isObject(row) || !("steps" in row)) {
      const { name: title = "", at, ...step } = file.parse(singleCallCase, row, path) ?? {};
      return [{ ...location, name: title, at, defaults: base, steps: [{ ...step, line: location.line } as CallStep] }];
    }
    const { name: title = "", at, steps: _, ...fields } = file.parse(multiStepCase, row, path) ?? {};
    const rawSteps = Array.isArray(row.steps) ? row.steps : [];
    const steps = rawSteps.flatMap((step, stepIndex) => readStep(file, step, [...path, "steps", stepIndex]));
    if (title && !steps.some((step) => "expect" in step) && steps.length === rawSteps.length) {
      file.addProblem(path, 'No step of this case has "expect", so it would check nothing.');
    }
    return [{ ...location, name: title, at, defaults: mergeFields(base, fields), steps }];
  });
  file.throwIfInvalid();
  return cases;
}

export async function readCases(directory: string): Promise<Case[]> {
  const problems: Problem[] = [];
  const cases: Case[][] = [];
  for (const path of (await listPolicyFiles(directory)).cases) {
    const file = join(directory, path);
    cases.push((await collectProblems(problems, file, async () => parseCases(await readSource(file), file))) ?? []);
  }
  if (problems.length > 0) throw new PolicyError(problems);
  return cases.flat();
}
