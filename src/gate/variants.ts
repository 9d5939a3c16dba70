import { getOwnProperty, type Json } from "../shared/json.ts";
import { matchesCondition, type Condition } from "../shared/condition.ts";
import type { Reason } from "./call.ts";
import { createReason } from "./reasons.ts";
import type { Settings, Tool } from "./settings.ts";

// Each variant is compiled to a complete entry of `Settings.tools`. Its key contains characters that a tool's name
// cannot, and the tool's own entry lists the keys in `variants`.

export interface ResolvedTool {
  /** The settings of the matching variant, or else those of the tool. Undefined for an unknown tool. */
  tool: Tool | undefined;
  /** The key of the matching variant in `Settings.tools`. */
  variant: string | undefined;
}

/** Returns text such as "/service=payments /method=list|get". */
export function formatCondition(when: Condition): string {
  return Object.entries(when)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([pointer, values]) => `${pointer}=${values.map((value) => value ?? "(absent)").join("|")}`)
    .join(" ");
}

/** The key does not depend on the order of the variants, so reordering them keeps their budget counters. */
export function buildVariantKey(toolName: string, when: Condition): string {
  return `${toolName} [${formatCondition(when) || "otherwise"}]`;
}

/** Lists the tools that can be called by name, without the entries of variants. */
export function listNamedTools({ tools }: Pick<Settings, "tools">): [string, Tool][] {
  return Object.entries(tools).filter(([, { when }]) => !when);
}

/** Lists the keys and settings that can apply to a call of the tool `name`: its variants, or else the tool itself. */
export function listOperations({ tools }: Pick<Settings, "tools">, name: string): [string, Tool][] {
  return (getOwnProperty(tools, name)?.variants ?? [name]).flatMap((key) => {
    const operation = getOwnProperty(tools, key);
    return operation ? [[key, operation]] : [];
  });
}

/** Finds the settings for a call. The first variant whose condition `args` meets applies. */
export function resolveTool({ tools }: Pick<Settings, "tools">, name: string, args: Json): ResolvedTool {
  const tool = getOwnProperty(tools, name);
  if (!tool?.variants) return { tool: tool?.when ? undefined : tool, variant: undefined };
  const variant = tool.variants.find((key) => matchesCondition(tools[key]?.when ?? {}, args));
  return { tool: variant === undefined ? tool : tools[variant], variant };
}

export function createUnknownVariantReason(settings: Pick<Settings, "tools">, name: string): Reason {
  const pointers = new Set(listOperations(settings, name).flatMap(([, { when = {} }]) => Object.keys(when)));
  const message = `The policy has no variant of ${name} for these values of ${[...pointers].join(", ")}. Call only the operations that it lists.`;
  return createReason("unknown_variant", message);
}
