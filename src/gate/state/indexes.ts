import type { ApprovalState } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import type { Agent, Approval, StateEntry, Hold, Stop, ReviewBinding } from "./entries.ts";
import { KEY_PREFIX, parsePublicationSeq } from "./keys.ts";

/** The names of the secondary indexes. They are stored, so a change needs a migration. */
export type IndexName =
  `approval.${ApprovalState}` | "hold.waiting" | "hold.unresolved" | "stop" | "policy" | "clearance" | "agent.degraded";

/** The fields by which a store can query entries. The names follow the columns of the `cells` table. */
export interface IndexFields {
  /** The secondary index that lists the entry. */
  shelf?: IndexName;
  /** The sort key within the index. */
  rank?: number;
  /** The value by which an index can be filtered: an approval's agent, or a stop's kind. */
  owner?: string;
  /** When the `timer` command must run for the entry. */
  due?: number;
  /** When a hold was created. */
  made?: number;
}

/** Returns `entry` if it is a hold, and otherwise undefined. */
export function toHold(key: string, entry: StateEntry): Hold | undefined {
  return key.startsWith(KEY_PREFIX.hold) && (entry as Hold | ReviewBinding).state !== "review"
    ? (entry as Hold)
    : undefined;
}

export function getIndexFields(key: string, entry: StateEntry): IndexFields | undefined {
  switch (key[0]) {
    case KEY_PREFIX.hold: {
      const hold = toHold(key, entry);
      if (!hold) return undefined;
      // Only a hold that is waiting for its result has no expiry time.
      const isOpen = hold.until === undefined;
      const indexName = hold.due === undefined || hold.state === "unknown" ? "hold.unresolved" : "hold.waiting";
      return { shelf: isOpen ? indexName : undefined, rank: parseSeqFromId(hold.id), due: hold.due, made: hold.at };
    }
    case KEY_PREFIX.approval: {
      const { id, state, agent, expires_at, escalates_at } = entry as Approval;
      const nextTimerAt =
        state === "pending" && escalates_at !== undefined && escalates_at < expires_at ? escalates_at : expires_at;
      const due = state === "pending" || state === "approved" ? Date.parse(nextTimerAt) : undefined;
      return { shelf: `approval.${state}`, rank: parseSeqFromId(id), owner: agent, due };
    }
    case KEY_PREFIX.publication:
      return { shelf: "policy", rank: parsePublicationSeq(key) };
    case KEY_PREFIX.clearanceProposal:
      return { shelf: "clearance", rank: parseSeqFromId(key.slice(1)) };
    case KEY_PREFIX.stop:
      return { shelf: "stop", rank: parseSeqFromId((entry as Stop).id), owner: (entry as Stop).kind };
    case KEY_PREFIX.agent: {
      const { degraded } = entry as Agent;
      return degraded && { shelf: "agent.degraded", rank: parseSeqFromId(degraded.decision) };
    }
    default:
      return undefined;
  }
}
