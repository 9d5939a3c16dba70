import type pg from "pg";
import { findSnapshotSeq, readSnapshotEntries, readSnapshotHolds } from "../../db/state-snapshots.ts";
import type { Snapshot } from "./snapshot-state.ts";

/** Opens the newest snapshot at or before the position `maxSeq`, if the journal's database has one. */
export async function openSnapshot(pool: pg.Pool, maxSeq: number): Promise<Snapshot | undefined> {
  const seq = await findSnapshotSeq(pool, maxSeq);
  if (seq === undefined) return undefined;
  return {
    seq,
    readEntries: (keys) => readSnapshotEntries(pool, seq, keys),
    readHolds: (sinceMs, afterKey) => readSnapshotHolds(pool, seq, sinceMs, afterKey),
  };
}
