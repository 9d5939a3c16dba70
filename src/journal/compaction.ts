import type pg from "pg";
import { getIndexFields } from "../gate/state/indexes.ts";
import type { StateEntry } from "../gate/state/entries.ts";
import { runTransaction } from "../db/database.ts";
import { SNAPSHOT_INTERVAL_EVENTS, takeSnapshot } from "../db/state-snapshots.ts";
import { LOCK_IDLE_TIMEOUT_MS } from "./head.ts";

/** Small enough that building one statement does not delay a batch. */
export const ROWS_PER_STATEMENT = 500;
const MIN_PURGE_ROWS = 10_000;
/**
 * A window's expiry changes with every call. Rounded up, it rarely changes, so a row update need not touch the indexes.
 */
const EXPIRY_GRANULARITY_MS = 300_000;
const COLUMNS = ["key", "value", "shelf", "rank", "owner", "made_ms", "due_ms", "until_ms"];

// Each column is sent as one newline-separated string, which is much cheaper to build and parse than an array literal.
const UPSERT_SQL = `
  INSERT INTO cells (${COLUMNS.join()}, since_seq)
  SELECT key, value, shelf, rank::bigint, owner, made_ms::bigint, due_ms::bigint, until_ms::bigint,
    (SELECT coalesce(max(seq), 0) FROM state_snapshots)
  FROM unnest(${COLUMNS.map((_, index) => `string_to_array($${index + 1}, E'\\n', '')`).join()}) AS row (${COLUMNS.join()})
  ON CONFLICT (key) DO UPDATE SET since_seq = excluded.since_seq, ${COLUMNS.slice(1)
    .map((column) => `${column} = excluded.${column}`)
    .join()}`;

const PURGE_SQL = `
  DELETE FROM cells WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM cells WHERE until_ms <= (SELECT at_ms FROM head) ORDER BY until_ms LIMIT $1
  ))`;

/** Upserts `changes` into the `cells` table in one statement. A null entry deletes its row. */
export async function writeEntries(client: pg.ClientBase, changes: [string, StateEntry | null][]): Promise<void> {
  const columns = COLUMNS.map((): (string | number | undefined)[] => []);
  const deletedKeys: string[] = [];
  for (const [key, entry] of changes) {
    if (!entry) {
      deletedKeys.push(key);
      continue;
    }
    const indexFields = getIndexFields(key, entry);
    const expiresAtMs =
      entry.until === undefined ? undefined : Math.ceil(entry.until / EXPIRY_GRANULARITY_MS) * EXPIRY_GRANULARITY_MS;
    const row = [
      key,
      JSON.stringify(entry),
      indexFields?.shelf,
      indexFields?.rank,
      indexFields?.owner,
      indexFields?.made,
      indexFields?.due,
      expiresAtMs,
    ];
    for (let index = 0; index < row.length; index++) columns[index]?.push(row[index]);
  }
  await client.query({ name: "fold", text: UPSERT_SQL, values: columns.map((column) => column.join("\n")) });
  if (deletedKeys.length > 0) await client.query("DELETE FROM cells WHERE key = ANY ($1)", [deletedKeys]);
}

/**
 * Compacts the state up to log position `size` and deletes expired entries. `changes` must contain every change before
 * `size` that the `cells` table may lack. Takes no lock that a decision needs.
 */
export async function compactChanges(
  pool: pg.Pool,
  size: number,
  changes: [string, StateEntry | null][],
): Promise<void> {
  await runTransaction(pool, async (client) => {
    await client.query(`SET LOCAL idle_in_transaction_session_timeout = ${LOCK_IDLE_TIMEOUT_MS}`);
    const { rows } = await client.query<{ seq: number }>("SELECT seq FROM cursors WHERE name = 'folded' FOR UPDATE");
    const compactedSeq = rows[0]?.seq ?? 0;
    if (compactedSeq < size) {
      for (let start = 0; start < changes.length; start += ROWS_PER_STATEMENT) {
        await writeEntries(client, changes.slice(start, start + ROWS_PER_STATEMENT));
      }
      await client.query("UPDATE cursors SET seq = $1 WHERE name = 'folded'", [size]);
      if (size - (size % SNAPSHOT_INTERVAL_EVENTS) > compactedSeq) await takeSnapshot(client, size);
      // Keep the changes since the previous compaction, so that a replica that lags slightly can keep its cache.
      await client.query("DELETE FROM changes WHERE first_seq < $1", [compactedSeq]);
    }
    await client.query(PURGE_SQL, [changes.length + MIN_PURGE_ROWS]);
  });
}
