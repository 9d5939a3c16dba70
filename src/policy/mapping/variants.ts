import { z } from "zod";
import type { Tier } from "../../gate/settings.ts";
import { buildVariantKey } from "../../gate/variants.ts";
import type { Condition } from "../../shared/condition.ts";
import { getOwnProperty, isObject, parseJsonPointer, type JsonObject } from "../../shared/json.ts";
import { createSectionSchema, type Path, type YamlFile } from "../../shared/yaml-file.ts";
import { findPointerError } from "../settings/arguments.ts";
import { conditionSchema, toolSchema, VARIANT_KEYS, type BudgetSection, type ToolSection } from "../settings/schema.ts";

export const MAX_VARIANTS = 500;

const TIERS_BY_RISK: Tier[] = ["high_impact", "write", "draft", "read"];
const PAYMENT_SETTINGS = ["approval_above", "unknown_payee", "require_reference"] as const;

/** The settings in a variant are validated after they are merged with those of its tool. */
const rawVariantSchema = createSectionSchema({
  ...Object.fromEntries(VARIANT_KEYS.map((key) => [key, z.unknown().optional()])),
  when: conditionSchema,
});

export interface ParsedVariant {
  /** The key in `Settings.tools`. */
  key: string;
  path: Path;
  when: Condition;
  /** The variant's settings merged with the tool's. `budgets` has only the variant's own. */
  section: ToolSection;
  /** The settings that the variant itself gives. */
  ownKeys: Set<string>;
}

export interface ToolWithVariants {
  /** The tool's own entry, which has no payment and the highest tier of its variants. */
  tool: ToolSection;
  variants: ParsedVariant[];
}

export function needsPayment({ per, value, total }: BudgetSection): boolean {
  return Boolean(value ?? total) || per.some((dimension) => dimension !== "agent" && dimension !== "principal");
}

/** A schema that lists properties refuses others, so the properties that select the variant are added to its list. */
function addConditionProperties(args: JsonObject, when: Condition, toolArgs: JsonObject): JsonObject {
  if (!isObject(args.properties)) return args;
  const toolProperties = isObject(toolArgs.properties) ? toolArgs.properties : {};
  const selectors = Object.keys(when).map((pointer) => {
    const [name = ""] = parseJsonPointer(pointer);
    return [name, getOwnProperty(toolProperties, name) ?? {}] as const;
  });
  return { ...args, properties: { ...Object.fromEntries(selectors), ...args.properties } };
}

function mergeSettings(rawTool: JsonObject, rawVariant: JsonObject): JsonObject {
  const { variants, budgets, ...inherited } = rawTool;
  if (rawVariant.tier === "read" || rawVariant.tier === "draft") delete inherited.payment;
  if ((rawVariant.payment ?? inherited.payment) === undefined) {
    for (const key of PAYMENT_SETTINGS) delete inherited[key];
    const approvers = [inherited.approvers ?? []].flat();
    inherited.approvers = approvers.filter((rule) => !isObject(rule) || rule.above === undefined);
  }
  return { ...inherited, ...rawVariant };
}

/** Whether every call that meets `later` also meets `earlier`. */
function includesCondition(earlier: Condition, later: Condition): boolean {
  return Object.entries(earlier).every(([pointer, values]) => later[pointer]?.every((value) => values.includes(value)));
}

/** Parses a tool that has `variants`. Returns undefined, and records the problems in `file`, if any part is invalid. */
export function parseVariants(name: string, rawTool: JsonObject, file: YamlFile): ToolWithVariants | undefined {
  const toolPath = ["tools", name];
  // Each variant may give the tier and the scope instead.
  const tool = file.parse(toolSchema, { tier: "high_impact", scope: name, ...rawTool }, toolPath);
  if (!tool?.variants) return undefined;
  const previousProblemCount = file.problemCount;
  if (tool.variants.length === 0 || tool.variants.length > MAX_VARIANTS) {
    file.addProblem([...toolPath, "variants"], `"variants" must be a list of 1 to ${MAX_VARIANTS} variants.`);
    return undefined;
  }
  const variants: ParsedVariant[] = [];
  for (const [index, value] of tool.variants.entries()) {
    const path = [...toolPath, "variants", index];
    const { when, ...own } = file.parse(rawVariantSchema, value, path) ?? {};
    const section = when && file.parse(toolSchema, mergeSettings(rawTool, own), path);
    if (!when || !section) continue;
    const key = buildVariantKey(name, when);
    const earlier = variants.find((variant) => variant.key === key || includesCondition(variant.when, when));
    if (earlier)
      file.addProblem(
        path,
        `This variant never applies: the one on line ${file.findLine(earlier.path)} matches first.`,
      );
    const ownKeys = new Set(Object.keys(own));
    if (ownKeys.has("args") || rawTool.args === undefined)
      section.args = addConditionProperties(section.args, when, tool.args);
    // An inherited rule may be about an argument that only other variants have.
    for (const rule of [...section.paths, ...section.urls])
      if (findPointerError(section.args, rule.arg) !== undefined) rule.optional = true;
    section.secret = [...new Set([...section.secret, ...tool.secret])];
    variants.push({ key, path, when, section, ownKeys });
  }
  if (file.problemCount > previousProblemCount) return undefined;

  const hasPaymentSettings =
    PAYMENT_SETTINGS.some((key) => tool[key]) ||
    tool.budgets.some(needsPayment) ||
    tool.approvers.some(({ above }) => above);
  if ((hasPaymentSettings || tool.payment) && !variants.some(({ section }) => section.payment))
    file.addProblem(toolPath, `${name} has settings for payments, and none of its variants makes a payment.`);
  const tier = TIERS_BY_RISK.find((candidate) => variants.some(({ section }) => section.tier === candidate));
  return { tool: { ...tool, tier: tier ?? tool.tier, payment: undefined }, variants };
}
