import type pg from "pg";
import type { StateEntry } from "../gate/state/entries.ts";
import type { IndexName } from "../gate/state/indexes.ts";

// Reads whole secondary indexes, for filters and sort orders that the `cells` table has no column for.

/** Lists the keys of the entries in `indexNames`, without their values. */
export async function listIndexKeys(pool: pg.Pool, indexNames: readonly IndexName[]): Promise<string[]> {
  // One aggregated row is several times cheaper to parse than a row per key. A key contains no line break.
  const { rows } = await pool.query<{ keys: string | null }>(
    "SELECT string_agg(key, E'\\n') AS keys FROM cells WHERE shelf = ANY ($1)",
    [indexNames],
  );
  return rows[0]?.keys?.split("\n") ?? [];
}

/** Reads the compacted entries of `keys`. A key with no row is omitted. */
export async function readEntries<T extends StateEntry>(pool: pg.Pool, keys: string[]): Promise<Map<string, T>> {
  const { rows } = await pool.query<{ key: string; value: string }>(
    "SELECT key, value FROM cells WHERE key = ANY ($1)",
    [keys],
  );
  return new Map(rows.map(({ key, value }) => [key, JSON.parse(value) as T]));
}
