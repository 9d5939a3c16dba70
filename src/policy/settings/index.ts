import { z } from "zod";
import { toCanonicalJson, isObject } from "../../shared/json.ts";
import type { Budget, Settings, Tool } from "../../gate/settings.ts";
import { toIdentifierKey } from "../../gate/payments/account.ts";
import { checkScopes, checkSections, checkTool, checkVariants } from "./checks.ts";
import { createSectionSchema, YamlFile, type Path } from "../../shared/yaml-file.ts";
import { SECTIONS, toolSchema, type BudgetSection, type Sections, type ToolSection } from "./schema.ts";
import { defaultToEmpty, toolNameSchema } from "../../shared/yaml-values.ts";
import { needsPayment, parseVariants, type ToolWithVariants } from "../mapping/variants.ts";
import { declaredAssets } from "./values.ts";
import { checkPeople } from "./people.ts";

export { PolicyError, type Problem } from "../../shared/yaml-file.ts";
export { buildEditorSchema } from "./schema.ts";

const TOP_LEVEL_SCHEMA = createSectionSchema(
  Object.fromEntries(["tools", ...Object.keys(SECTIONS)].map((key) => [key, z.unknown().optional()])),
);

function mapValues<From, To>(record: Record<string, From>, transform: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, transform(value)]));
}

function toScopeSet(scopes: string[]): Record<string, true> {
  return Object.fromEntries(scopes.map((scope) => [scope, true]));
}

function compileBudget(budget: BudgetSection, all_tools: boolean): Budget {
  return { ...budget, per: [...new Set(budget.per)].sort(), all_tools };
}

function compileSettings(
  { budgets, ...sections }: Sections,
  tools: Map<string, ToolSection>,
  variantTools: Map<string, ToolWithVariants>,
): Settings {
  const sharedBudgets = budgets.map((budget) => compileBudget(budget, true));
  const compileTool = ({ variants, ...tool }: ToolSection, inheritedBudgets: Budget[] = []): Tool => ({
    ...tool,
    unknown_payee: tool.unknown_payee ?? "deny",
    budgets: [
      ...tool.budgets.map((budget) => compileBudget(budget, false)),
      ...inheritedBudgets,
      ...(tool.payment ? sharedBudgets : []),
    ],
  });
  const compiledTools = mapValues(Object.fromEntries(tools), compileTool);
  for (const [name, { tool, variants }] of variantTools) {
    const toolBudgets = tool.budgets.map((budget) => ({ ...compileBudget(budget, false), tool: name }));
    compiledTools[name] = { ...compileTool(tool), budgets: toolBudgets, variants: variants.map(({ key }) => key) };
    for (const { key, when, section } of variants) {
      const inheritedBudgets = toolBudgets.filter((budget) => section.payment ?? !needsPayment(budget));
      compiledTools[key] = { ...compileTool(section, inheritedBudgets), when };
    }
  }
  const settings: Settings = {
    ...sections,
    agents: mapValues(sections.agents, toScopeSet),
    principals: mapValues(sections.principals, toScopeSet),
    tools: compiledTools,
    clearances: sections.clearances.map((clearance) => ({ ...clearance, payee: toIdentifierKey(clearance.payee) })),
  };
  // Round-trip through JSON to match the settings loaded from a bundle: no undefined, no shared objects, sorted keys.
  return JSON.parse(toCanonicalJson(settings)) as Settings;
}

export function openSettings(yaml: string, name: string): YamlFile {
  return new YamlFile(yaml, name, (keys) => keys[0] === "tools" && keys.includes("args", 2));
}

/** Validates and compiles policy.yaml. Throws one `PolicyError` with every problem and its line number. */
export function parseSettings(yaml: string, name = "policy.yaml"): Settings {
  const file = openSettings(yaml, name);
  if (file.value === null) file.addProblem([], 'The file is empty. A policy needs "agents" and "tools".');
  else file.parse(TOP_LEVEL_SCHEMA, file.value);
  if (!isObject(file.value)) file.throwIfInvalid();
  const rawSections = file.value as Record<string, unknown>;
  // The other sections may use the assets, so they are parsed first. Their errors are reported with the rest.
  const { data: assets } = SECTIONS.currencies.safeParse(rawSections.currencies);
  return declaredAssets.run(assets, () => parseSections(rawSections, file));
}

function parseSections(rawSections: Record<string, unknown>, file: YamlFile): Settings {
  const sections = Object.fromEntries(
    Object.entries(SECTIONS).map(([key, schema]) => [key, file.parse<unknown>(schema, rawSections[key], [key])]),
  ) as Partial<Sections>;
  const rawTools = file.parse(defaultToEmpty(z.record(z.string(), z.unknown())), rawSections.tools, ["tools"]) ?? {};
  const tools = new Map<string, ToolSection>();
  const variantTools = new Map<string, ToolWithVariants>();
  for (const [toolKey, value] of Object.entries(rawTools)) {
    file.parse(toolNameSchema, toolKey, ["tools", toolKey]);
    if (isObject(value) && value.variants !== undefined) {
      const parsed = parseVariants(toolKey, value, file);
      if (!parsed) continue;
      variantTools.set(toolKey, parsed);
      checkVariants(toolKey, parsed, sections, file);
      continue;
    }
    const tool = file.parse(toolSchema, value, ["tools", toolKey]);
    if (!tool) continue;
    tools.set(toolKey, tool);
    checkTool(toolKey, tool, sections, file);
  }
  const variants = [...variantTools.values()].flatMap((parsed) => parsed.variants);
  const operations = new Map([...tools, ...variants.map(({ key, section }) => [key, section] as const)]);
  const variantPaths = new Map<string, Path>(variants.map(({ key, path }) => [key, path]));
  checkScopes(sections, operations, new Set(Object.keys(rawTools)), file, variantPaths);
  checkPeople(sections, file);
  checkSections(sections, [...operations.values(), ...variantTools.values().map(({ tool }) => tool)], file);
  if (sections.budgets?.length && tools.size + variantTools.size === Object.keys(rawTools).length) {
    const hasPaymentTool = operations.values().some((tool) => tool.payment);
    if (!hasPaymentTool)
      file.addProblem(["budgets"], 'The top-level "budgets" count payments, and no tool has a "payment".');
  }
  file.throwIfInvalid();
  return compileSettings(sections as Sections, tools, variantTools);
}
