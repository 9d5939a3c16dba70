import { runTransaction } from "../../db/database.ts";
import { parseCheckpoint } from "../../merkle/index.ts";
import { AuditStore } from "../store/store.ts";
import { computeJournalRoot } from "./check.ts";
import type { PipelineOptions } from "./context.ts";
import { readPositions, type Positions } from "./outbox.ts";

const CHECKPOINTS_PER_QUERY = 100;

/** Returns the largest size at which the store has a checkpoint of the journal's log, or undefined if it has none. */
async function findCommonSize({ journal, store }: PipelineOptions, positions: Positions): Promise<number | undefined> {
  for (let endSeq = positions.size; ;) {
    const { rows } = await store.pool.query<{ first_seq: number; checkpoint: string }>(
      `SELECT first_seq, checkpoint FROM audit_blocks
       WHERE first_seq < $1 AND end_seq <= $1 AND checkpoint IS NOT NULL ORDER BY first_seq DESC LIMIT $2`,
      [endSeq, CHECKPOINTS_PER_QUERY],
    );
    if (rows.length === 0) return positions.outboxStart === 0 ? 0 : undefined;
    for (const row of rows) {
      const { size, root } = parseCheckpoint(row.checkpoint);
      const journalRoot = await computeJournalRoot(journal, positions, size);
      if (journalRoot === undefined) return undefined;
      if (journalRoot === root) return size;
      endSeq = row.first_seq;
    }
  }
}

/**
 * Abandons the events from `size` on, and throws instead unless the store still ends at `checkpoint`. A stale leader
 * would otherwise remove what the current one has archived since.
 */
export async function abandonIfUnchanged(store: AuditStore, size: number, checkpoint: string | null): Promise<void> {
  await runTransaction(store.pool, async (client) => {
    // This only takes the function's lock, which the archiver's role may not take directly.
    await client.query("SELECT audit_abandon($1)", [Number.MAX_SAFE_INTEGER]);
    if ((await new AuditStore(client).readHead()).checkpoint !== checkpoint)
      throw new Error(`Another archiver changed the audit store before the events from ${size} on were abandoned.`);
    await client.query("SELECT audit_abandon($1)", [size]);
  });
}

/**
 * If the store lacks the latest acknowledgement of a loss, moves the events that the journal lost out of the store's
 * log. Returns the size up to which the archiver must then read the outbox, because the topic has both histories.
 */
export async function abandonLostEvents(options: PipelineOptions): Promise<number | undefined> {
  const { journal, store, log } = options;
  const { size: storeSize, checkpoint } = await store.readHead();
  const positions = await readPositions(journal);
  const { acknowledged, loss } = positions.status;
  if (!acknowledged || loss || acknowledged.size <= positions.outboxStart) return undefined;
  const commonSize = await findCommonSize(options, positions);
  if (commonSize === undefined || commonSize >= acknowledged.size) return undefined;
  await abandonIfUnchanged(store, commonSize, checkpoint);
  if (storeSize > commonSize) {
    const message = `Events ${commonSize} to ${storeSize - 1} of the lost history were moved to audit_abandoned_log.`;
    log.warn({ task: "archiver" }, message);
  }
  return acknowledged.size;
}
