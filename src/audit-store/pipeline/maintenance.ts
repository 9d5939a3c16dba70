import { getErrorMessage } from "../../shared/errors.ts";
import { compareWithStore } from "./check.ts";
import { saveCheckpoint } from "./checkpoints.ts";
import type { PipelineOptions } from "./context.ts";
import { pruneOutbox, setArchiveCursor } from "./outbox.ts";

const PRUNE_INTERVAL_MS = 1000;
const PRUNE_EVENTS = 20_000;

/**
 * Returns the function to run between iterations. It advances the cursor, prunes the outbox and exports a checkpoint.
 */
export function createMaintenanceStep({
  journal,
  store,
  kafka,
  checkpoints,
  log,
}: PipelineOptions): (size: number) => Promise<void> {
  let lastPruneMs = 0;
  let lastExportMs = 0;
  let fullyPrunedSize = -1;
  return async (size) => {
    if (size !== fullyPrunedSize && Date.now() - lastPruneMs >= PRUNE_INTERVAL_MS) {
      // Prune only up to the size at which the store's root hash matches the journal's.
      const { verifiedSize, positions } = await compareWithStore(journal, store);
      await setArchiveCursor(journal, size);
      const end = Math.min(verifiedSize, kafka ? positions.relayed : Infinity, positions.outboxStart + PRUNE_EVENTS);
      if (end > positions.outboxStart) await pruneOutbox(journal, positions.outboxStart, end);
      if (end === size) fullyPrunedSize = size;
      if (end < positions.outboxStart + PRUNE_EVENTS) lastPruneMs = Date.now();
    }
    if (checkpoints && size > 0 && Date.now() - lastExportMs >= checkpoints.everyMs) {
      lastExportMs = Date.now();
      await saveCheckpoint(checkpoints.dir, (await store.readHead()).checkpoint ?? "").catch((error: unknown) => {
        log.error(
          { task: "archiver", problem: getErrorMessage(error) },
          `A checkpoint could not be written to ${checkpoints.dir}.`,
        );
      });
    }
  };
}
