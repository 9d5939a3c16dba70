import type { Agent } from "../state/entries.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Event, RestoreBody } from "../events.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, readEntry, writeEntry } from "../state/state.ts";
import { isSamePerson } from "../people/person.ts";
import { quoteValue } from "../../shared/text.ts";
import { buildAgentKey } from "../state/keys.ts";

export function readAgent(context: Context, agent: string): Agent {
  return readEntry(context, buildAgentKey(agent)) ?? { agent, pending: 0 };
}

export function updateAgent(context: Context, name: string, getChanges: (agent: Agent) => Partial<Agent>): Agent {
  const before = readAgent(context, name);
  const agent = { ...before, ...getChanges(before) };
  writeEntry(context, buildAgentKey(name), agent.pending > 0 || agent.degraded ? agent : undefined);
  return agent;
}

export function restoreAgent({ agent, by, reason }: RestoreBody, context: Context): { event: Event; result: Agent } {
  if (isSamePerson(context.policy.settings, by, agent))
    throw new WardenError("self_restore", `Agent ${quoteValue(agent)} cannot restore itself.`, "forbidden");
  if (!readAgent(context, agent).degraded)
    throw new WardenError("not_degraded", `Agent ${quoteValue(agent)} is not degraded.`, "conflict");
  const result = updateAgent(context, agent, () => ({ degraded: undefined }));
  return { event: { ...createEnvelope(context, "restore"), agent, by, reason }, result };
}
