import { selectPermittedTools } from "../../gate/access.ts";
import type { Identity } from "../../gate/call.ts";
import type { Tier } from "../../gate/settings.ts";
import type { Dependencies } from "../dependencies.ts";
import { listNamedTools, listOperations } from "../../gate/variants.ts";
import type { Condition } from "../../shared/condition.ts";
import { UNLISTED_TOOL } from "../../shared/unlisted-tool.ts";

export interface ToolSummary {
  name: string;
  tier: Tier;
  returns_outside_text: boolean;
  returns_private_data: boolean;
  needs_evidence: boolean;
  has_secrets: boolean;
  pin?: string;
  /** In the order in which they are tried. `tier` is then the highest of theirs. */
  variants?: { when: Condition; tier: Tier }[];
}

/** Lists the tools that both the agent class and the principal of `identity` may use. */
export async function listPermittedTools(
  { journal, facts }: Dependencies<"journal" | "facts">,
  identity: Identity,
): Promise<{ tools: ToolSummary[]; policy_tools?: string[]; run: string; policy_version: string }> {
  const { settings, version } = await journal.readActivePolicy();
  const entitlements = await facts.getEntitlements(identity, settings);
  const permittedTools = selectPermittedTools(settings, identity, (key) => entitlements?.get(key));
  const tools = permittedTools.map(([name, tool]): ToolSummary => {
    const operations = listOperations(settings, name).map(([, operation]) => operation);
    return {
      name,
      tier: tool.tier,
      returns_outside_text: operations.some((operation) => operation.returns_outside_text),
      returns_private_data: operations.some((operation) => operation.returns_private_data),
      needs_evidence: operations.some((operation) => operation.evidence_max_age !== undefined),
      has_secrets: operations.some((operation) => operation.secret.length > 0),
      pin: tool.pin,
      variants: tool.variants && operations.map(({ when = {}, tier }) => ({ when, tier })),
    };
  });
  const allowsUnlisted = tools.some(({ name }) => name === UNLISTED_TOOL);
  const policyTools = allowsUnlisted ? listNamedTools(settings).map(([name]) => name) : undefined;
  return { tools, policy_tools: policyTools, run: identity.run, policy_version: version };
}
