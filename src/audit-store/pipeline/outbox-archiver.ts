import type pg from "pg";
import type { LeaderTask } from "../../db/leader-task.ts";
import { Keyring } from "../../merkle/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { Archive } from "./archive.ts";
import { IDLE_MS, LINGER_MS, type PipelineOptions } from "./context.ts";
import { createMaintenanceStep } from "./maintenance.ts";
import { readOutbox, readPositions, type OutboxChunk, type Positions } from "./outbox.ts";

export function createStoreBehindError(size: number, { outboxStart }: Positions, advice: string): WardenError {
  const message = `The audit store ends at ${size} events, and the outbox was already pruned up to ${outboxStart}. ${advice}`;
  return new WardenError("store_behind", message, "internal");
}

/** `topicOffset` is where a later read of the topic must start, or null if there is no topic. */
export async function archiveOutboxChunk(
  journal: pg.Pool,
  archive: Archive,
  topicOffset: number | null,
): Promise<OutboxChunk> {
  const chunk = await readOutbox(journal, archive.size);
  const [rejected] = await archive.add(chunk.messages, topicOffset);
  if (archive.size < chunk.end) {
    const message = `The outbox's event ${archive.assembler.size} does not match its signed hash. ${rejected?.reason ?? ""}`;
    throw new WardenError("outbox_damaged", message.trim(), "internal");
  }
  return chunk;
}

export async function archiveFromOutbox(
  options: PipelineOptions,
  task: LeaderTask,
  signal: AbortSignal,
): Promise<void> {
  const { journal, store, keys } = options;
  const archive = await Archive.open(store, new Keyring(keys));
  const runMaintenance = createMaintenanceStep(options);
  const positions = await readPositions(journal);
  if (archive.size < positions.outboxStart)
    throw createStoreBehindError(archive.size, positions, "Restore the store, or rebuild it from the topic.");
  while (!signal.aborted) {
    const { messages, hasMore } = await archiveOutboxChunk(journal, archive, null);
    // A stale leader has archived and pruned the events at `archive.size`. The task restarts from the store's new end.
    if (messages.length === 0 && archive.size < (await readPositions(journal)).outboxStart) return;
    await runMaintenance(archive.size);
    task.markHealthy();
    if (!hasMore) await task.sleep(messages.length > 0 ? LINGER_MS : IDLE_MS);
  }
}
