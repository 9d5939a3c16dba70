import type { Settings } from "../../gate/settings.ts";
import { resolveTool } from "../../gate/variants.ts";
import type { Json } from "../../shared/json.ts";
import type { Dependencies } from "../dependencies.ts";

const hasBatchToolBySettings = new WeakMap<Settings, boolean>();

function includesBatchTool({ tools }: Settings): boolean {
  return Object.values(tools).some(({ payment }) => payment?.items !== undefined);
}

/** Whether the active policy has a tool that takes a batch. Without one, no call needs the larger body limit. */
export function acceptsBatches({ journal }: Dependencies<"journal">): boolean {
  return hasBatchToolBySettings.getOrInsertComputed(journal.policy.settings, includesBatchTool);
}

export function isBatchCall({ journal }: Dependencies<"journal">, tool: string, args: unknown): boolean {
  return resolveTool(journal.policy.settings, tool, args as Json).tool?.payment?.items !== undefined;
}
