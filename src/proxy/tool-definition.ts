import type { Tool } from "@modelcontextprotocol/server";
import type { ToolListing } from "../client/index.ts";
import type { ToolConfig } from "./config.ts";
import { isWrite } from "./grants.ts";
import { REPEAT_ARG } from "./keys.ts";

export const EVIDENCE_ARG = "warden_evidence";

const REPEAT_SCHEMA = {
  type: "string",
  description: "Omit this, unless an earlier result gave a value for it and the same call must be executed twice.",
};
const EVIDENCE_SCHEMA = {
  type: "array",
  items: { type: "string" },
  description: "The ids of the recent evidence that this call relies on, from the tags around it.",
};

/** Converts an upstream tool definition to the definition that the agent receives. */
export function toAgentTool(tool: Tool, listing: ToolListing, { key_arg: keyArg }: ToolConfig): Tool {
  const { name, title, description, annotations, icons, inputSchema, outputSchema } = tool;
  const properties = Object.fromEntries(Object.entries(inputSchema.properties ?? {}).filter(([arg]) => arg !== keyArg));
  const required = inputSchema.required?.filter((arg) => arg !== keyArg) ?? [];
  if (isWrite(listing)) properties[REPEAT_ARG] = REPEAT_SCHEMA;
  if (listing.needs_evidence) {
    properties[EVIDENCE_ARG] = EVIDENCE_SCHEMA;
    required.push(EVIDENCE_ARG);
  }
  return {
    name,
    title,
    description,
    annotations,
    icons,
    inputSchema: { ...inputSchema, properties, required },
    // Untrusted text is returned only inside delimiter tags, never as structured content.
    outputSchema: listing.returns_outside_text ? undefined : outputSchema,
  };
}
