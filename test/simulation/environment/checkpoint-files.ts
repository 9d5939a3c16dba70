// Replaces src/journal/loss/checkpoint-files.ts with one directory in memory, which all replicas share.
import type { SavedCheckpoint } from "../../../src/journal/loss/checkpoint-files.ts";

/** By path. */
export const savedCheckpoints = new Map<string, SavedCheckpoint>();

export async function readCheckpointFiles() {
  return [...savedCheckpoints].map(([path, saved]) => ({ ...saved, path }));
}
