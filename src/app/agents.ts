import { readAgent } from "../gate/commands/agents.ts";
import { parseSeqFromId, type DecisionEvent } from "../gate/events.ts";
import type { Agent } from "../gate/state/entries.ts";
import type { IndexPage } from "../journal/index-queries.ts";
import { listBudgets } from "../journal/budgets.ts";
import type { Dependencies } from "./dependencies.ts";

/** Returns the number of pending approvals of `agent`, and whether it is degraded. */
export function getAgentStatus(
  { journal }: Dependencies<"journal">,
  agent: string,
): Promise<ReturnType<typeof readAgent>> {
  return journal.read((context) => readAgent(context, agent));
}

/** Lists up to `limit` budgets, ordered by the fraction used, highest first. */
export function listBudgetUsage(
  { journal, pool }: Dependencies<"journal" | "pool">,
  { limit, agent }: { limit: number; agent?: string },
): ReturnType<typeof listBudgets> {
  return listBudgets(journal, pool, limit, agent);
}

/** Lists one page of the degraded agents. `call` is the call that exceeded the budget, once it is archived. */
export async function listDegradedAgents(
  { journal, audit }: Dependencies<"journal" | "audit">,
  paging: { limit: number; before?: number },
): Promise<IndexPage<Agent & { call?: Pick<DecisionEvent, "tool" | "principal" | "payment"> }>> {
  const { items, next } = await journal.list<Agent>({ indexNames: ["agent.degraded"], ...paging });
  const seqs = items.flatMap(({ degraded }) => parseSeqFromId(degraded?.decision ?? "") ?? []);
  // The list must stay available while the audit store is down.
  const events = (await audit.get(seqs).catch(() => [])) as DecisionEvent[];
  const callsById = new Map(events.map(({ id, tool, principal, payment }) => [id, { tool, principal, payment }]));
  return { items: items.map((item) => ({ ...item, call: callsById.get(item.degraded?.decision ?? "") })), next };
}
