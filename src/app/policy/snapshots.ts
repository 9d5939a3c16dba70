import { findSnapshotSeq, readSnapshotEntries, readSnapshotHolds, type SnapshotRow } from "../../db/state-snapshots.ts";
import type { Dependencies } from "../dependencies.ts";

/** An event costs about this many times as much to simulate on a snapshot, because its entries must be fetched. */
const FETCH_COST_FACTOR = 3;

export type SnapshotQuery = { seq: number } & ({ keys: string[] } | { holds_since_ms: number; after_key: string });

/** Selects the snapshot from which to backtest a period. `seq` is null if it is faster to read the log from its start. */
export async function selectSnapshot(
  { pool, audit, pipeline }: Dependencies<"pool" | "audit" | "pipeline">,
  { from_ms, to_ms }: { from_ms: number; to_ms?: number },
): Promise<{ seq: number | null }> {
  await pipeline.waitUntilArchived();
  const fromSeq = await audit.findSeqAtTime(from_ms);
  const endSeq = await (to_ms === undefined ? audit.readSize() : audit.findSeqAtTime(to_ms));
  const seq = await findSnapshotSeq(pool, fromSeq);
  return { seq: seq !== undefined && seq >= FETCH_COST_FACTOR * (endSeq - fromSeq) ? seq : null };
}

export async function querySnapshot(
  { pool }: Dependencies<"pool">,
  query: SnapshotQuery,
): Promise<{ rows: SnapshotRow[] }> {
  const rows = await ("keys" in query
    ? readSnapshotEntries(pool, query.seq, query.keys)
    : readSnapshotHolds(pool, query.seq, query.holds_since_ms, query.after_key));
  return { rows };
}
