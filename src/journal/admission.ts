import type { Command } from "../gate/commands/execute.ts";
import { isWrite } from "../gate/settings.ts";
import { WardenError } from "../shared/errors.ts";
import type { Job } from "./job.ts";
import type { Replica } from "./replica.ts";

/** Above this many uncompacted entries, compaction is not keeping up and memory use would grow without bound. */
const MAX_UNCOMPACTED_ENTRIES = 400_000;

/** Commands that grant nothing: they restrict, report or resolve. */
const ALWAYS_ADMITTED = new Set(["stop", "revocation", "refusal", "alert", "heartbeat", "acknowledgement"]);

/** Whether `command` may run while the journal has lost commits or the clock cannot be trusted. */
export function isAlwaysAdmitted(command: Command): boolean {
  // The service cannot start without its first policy, or without upgrading the active one.
  if (command.type === "activate") return command.expected === null || command.upgrade === true;
  if (command.type === "result") return command.status === "succeeded" || command.status === "unknown";
  return ALWAYS_ADMITTED.has(command.type);
}

/** Throws if the archiver or compaction is too far behind for a call. Read calls get twice `maxBacklog`. */
export function checkCapacity({ backlog, cache }: Replica, maxBacklog: number, isWriteCall: boolean): void {
  if (backlog >= maxBacklog * (isWriteCall ? 1 : 2)) {
    const message = `${backlog} events are waiting for the audit store. Nothing was decided.`;
    throw new WardenError("audit_backlog", message, "unavailable");
  }
  if (cache.uncompactedCount > MAX_UNCOMPACTED_ENTRIES) {
    const message = `The database is not keeping up: ${cache.uncompactedCount} state entries await compaction. Nothing was decided: send it again.`;
    throw new WardenError("overloaded", message, "unavailable");
  }
}

/** Applies `checkCapacity` to calls and records. */
export function checkAdmission({ work }: Job, replica: Replica, maxBacklog: number): void {
  if (typeof work === "function" || (work.type !== "decide" && work.type !== "record")) return;
  const tool = work.type === "decide" ? work.prepared.tool : undefined;
  checkCapacity(replica, maxBacklog, tool !== undefined && isWrite(tool));
}
