import type pg from "pg";
import { readPositions } from "../../audit-store/pipeline/outbox.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import type { ExternalCheckpoint } from "../../audit/verify/verdict.ts";
import { parseCheckpoint } from "../../merkle/index.ts";
import { CheckpointWitness } from "../journal/witness.ts";

export interface TailSources {
  journal: pg.Pool;
  store: AuditStore;
  /** The log's verifier keys. */
  keys: readonly string[];
  /** The directories that replicas save their checkpoints in. */
  directories: string[];
}

/**
 * Returns a checkpoint of this deployment that covers events which the archiver will never add to `store`. A saved
 * checkpoint is usually ahead of the store, so it counts only if the journal has lost its events too.
 */
export async function findMissingTail({
  journal,
  store,
  keys,
  directories,
}: TailSources): Promise<ExternalCheckpoint | undefined> {
  const { status, outboxStart, checkpoint } = await readPositions(journal);
  const origin = keys[0]?.split("+")[0] ?? "";
  const witness = new CheckpointWitness({ journal, store, origin, keys, directories, files: [] });
  const loss = status.loss ?? (await witness.compare()).loss;
  if (loss) return { name: "The checkpoint that a replica saved", checkpoint: parseCheckpoint(loss.checkpoint) };
  // A store in another database may be an older copy, so its size cannot be compared with `outboxStart`.
  if (store.pool !== journal || (await store.readSize()) >= outboxStart) return undefined;
  return { name: "The journal's newest checkpoint", checkpoint: parseCheckpoint(checkpoint) };
}
