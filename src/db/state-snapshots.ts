import type pg from "pg";
import { WardenError } from "../shared/errors.ts";

// Taking a snapshot copies nothing. A trigger saves a row of `cells` when it first changes after the snapshot.

/** A backtest follows about this many events before its period at most. A smaller value saves busy rows more often. */
export const SNAPSHOT_INTERVAL_EVENTS = 20_000;
const RETENTION_MS = 90 * 86_400_000;
const HOLDS_PER_PAGE = 2000;

/** A state key and its entry as JSON text. */
export interface SnapshotRow {
  key: string;
  value: string;
}

/** Takes a snapshot. The transaction must have compacted the state up to exactly the log position `size`. */
export async function takeSnapshot(client: pg.ClientBase, size: number): Promise<void> {
  await client.query("INSERT INTO state_snapshots SELECT $1, at_ms, engine FROM head ON CONFLICT DO NOTHING", [size]);
  // Deleting two for each new snapshot clears a backlog, and keeps the transaction short.
  await client.query(
    `WITH expired AS (
       DELETE FROM state_snapshots WHERE seq IN (
         SELECT seq FROM state_snapshots WHERE at_ms < (SELECT at_ms FROM head) - $1 ORDER BY seq LIMIT 2
       ) RETURNING seq
     )
     DELETE FROM cell_versions WHERE until_seq <= (SELECT max(seq) FROM expired)`,
    [RETENTION_MS],
  );
}

/** Returns the position of the newest snapshot at or before `maxSeq` that has the keys of the current engine version. */
export async function findSnapshotSeq(pool: pg.Pool, maxSeq: number): Promise<number | undefined> {
  const { rows } = await pool.query<{ seq: number | null }>(
    "SELECT max(seq) AS seq FROM state_snapshots WHERE seq <= $1 AND engine = (SELECT engine FROM head)",
    [maxSeq],
  );
  return rows[0]?.seq ?? undefined;
}

/** Selects up to `limit` rows of the snapshot `seq` in key order. The parameters of `condition` start at $3. */
async function selectRows(
  pool: pg.Pool,
  seq: number,
  limit: number,
  condition: string,
  values: unknown[],
): Promise<SnapshotRow[]> {
  const filter = `since_seq < $1 AND ${condition} ORDER BY key LIMIT $2`;
  const { rows } = await pool.query<SnapshotRow>(
    `(SELECT key, value FROM cells WHERE ${filter})
     UNION ALL (SELECT key, value FROM cell_versions WHERE until_seq >= $1 AND ${filter})
     ORDER BY key LIMIT $2`,
    [seq, limit, ...values],
  );
  // Checked afterwards, because the snapshot could expire between the check and the query.
  if ((await findSnapshotSeq(pool, seq)) === seq) return rows;
  const message = `There is no state snapshot at position ${seq}. It may have expired: run the backtest again.`;
  throw new WardenError("snapshot_not_found", message, "not_found");
}

/** Omits the keys that have no entry. */
export function readSnapshotEntries(pool: pg.Pool, seq: number, keys: string[]): Promise<SnapshotRow[]> {
  return selectRows(pool, seq, keys.length, "key = ANY ($3)", [keys]);
}

/** Returns the next page of the holds created since `sinceMs`. The last page is empty. */
export function readSnapshotHolds(
  pool: pg.Pool,
  seq: number,
  sinceMs: number,
  afterKey: string,
): Promise<SnapshotRow[]> {
  return selectRows(pool, seq, HOLDS_PER_PAGE, "made_ms >= $3 AND key > $4", [sinceMs, afterKey]);
}
