import type pg from "pg";
import { readOutbox } from "../../audit-store/pipeline/outbox.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import type { Event } from "../../gate/events.ts";
import { hashLeaf, packHashes, splitLines, Tree } from "../../merkle/index.ts";
import { WardenError } from "../../shared/errors.ts";

export interface LogSources {
  /** The journal's database. */
  pool: pg.Pool;
  audit: AuditStore;
}

export interface LogHead {
  size: number;
  frontier: Buffer;
}

/** Yields the lines from `first` on that the audit store has, and then the next lines that the outbox has. */
async function* readAvailableLines({ pool, audit }: LogSources, first: number, end: number): AsyncGenerator<Buffer> {
  // The outbox is read first: the archiver deletes a batch from it only after the audit store has that batch.
  const { messages } = await readOutbox(pool, first);
  let seq = first;
  for await (const block of audit.scanBlocks(first, end)) {
    if (block.first > seq) break;
    const lines = splitLines(block.events.subarray(0, -1)).slice(seq - block.first);
    yield* lines;
    seq += lines.length;
  }
  for (const message of messages) {
    if (message.seq !== seq) continue;
    yield message.value;
    seq++;
  }
}

function createIncompleteLogError(cause: string): WardenError {
  const message = `The upgrade rebuilds the state from the log, but ${cause}. The state was not changed. Check WARDEN_AUDIT_DATABASE_URL, or restore the audit store, and then run "warden migrate" again.`;
  return new WardenError("log_incomplete", message, "unprocessable");
}

/**
 * Yields every event up to `head`, from the audit store and the outbox. After the last one, throws unless they hash to
 * the journal's Merkle tree, because whoever can write to the audit store is not trusted.
 */
export async function* readVerifiedLog(sources: LogSources, head: LogHead): AsyncGenerator<Event> {
  const tree = new Tree();
  while (tree.size < head.size) {
    const first = tree.size;
    for await (const line of readAvailableLines(sources, first, head.size)) {
      tree.append(hashLeaf(line));
      yield JSON.parse(line.toString()) as Event;
    }
    if (tree.size === first)
      throw createIncompleteLogError(`neither the audit store nor the outbox has event ${first}`);
  }
  if (!packHashes(tree.frontier).equals(head.frontier)) {
    throw createIncompleteLogError("the events in the audit store do not hash to the journal's Merkle root");
  }
}
