import type pg from "pg";
import type { IndexName } from "../gate/state/indexes.ts";
import type { StateEntry } from "../gate/state/entries.ts";

// Queries that find state entries through a secondary index or a key range.

export interface IndexQuery {
  indexNames: readonly IndexName[];
  owner?: string;
  before?: number;
  limit: number;
}

export interface IndexPage<T> {
  items: T[];
  next: number | null;
}

export async function queryIndexes<T extends StateEntry>(pool: pg.Pool, query: IndexQuery): Promise<IndexPage<T>> {
  const { indexNames, owner, before = Number.MAX_SAFE_INTEGER, limit } = query;
  const { rows } = await pool.query<{ value: string; rank: number }>(
    `SELECT value, rank FROM unnest($1::text[]) AS index_name, LATERAL (
       SELECT value, rank FROM cells WHERE shelf = index_name AND rank < $2 AND ($4::text IS NULL OR owner = $4)
       ORDER BY rank DESC LIMIT $3
     ) AS entries ORDER BY rank DESC LIMIT $3`,
    [indexNames, before, limit + 1, owner],
  );
  const page = rows.slice(0, limit);
  return {
    items: page.map(({ value }) => JSON.parse(value) as T),
    next: rows.length > limit ? (page.at(-1)?.rank ?? null) : null,
  };
}

export async function countIndexEntries(pool: pg.Pool, indexName: IndexName): Promise<number> {
  const { rows } = await pool.query<{ count: number }>("SELECT count(*) FROM cells WHERE shelf = $1", [indexName]);
  return rows[0]?.count ?? 0;
}

/**
 * Lists the ids whose timers are due. `limit` applies per index, so that many overdue holds do not delay an escalation.
 */
export async function listDueTimerIds(pool: pg.Pool, nowMs: number, limit: number): Promise<string[]> {
  const indexNames: IndexName[] = ["approval.pending", "approval.approved", "hold.unresolved", "hold.waiting"];
  const { rows } = await pool.query<{ value: string }>(
    `SELECT value FROM unnest($1::text[]) AS index_name, LATERAL (
       SELECT value FROM cells WHERE shelf = index_name AND due_ms <= $3
       ORDER BY due_ms LIMIT $2
     ) AS entries`,
    [indexNames, limit, nowMs],
  );
  return rows.map(({ value }) => (JSON.parse(value) as { id: string }).id);
}

const ENTRIES_PER_PAGE = 10_000;

/** Yields pages of the entries whose key equals `key`, or starts with `key` and a tab. Some may have expired recently. */
export async function* scanEntriesByPrefix<T extends StateEntry>(
  pool: pg.Pool,
  key: string,
): AsyncGenerator<[string, T][]> {
  for (let lastKey: string | undefined = ""; lastKey !== undefined;) {
    const { rows }: pg.QueryResult<{ key: string; value: string }> = await pool.query(
      `SELECT key, value FROM cells WHERE key >= $1 AND key > $2 AND key < $1 || E'\\n' AND until_ms > (SELECT at_ms FROM head)
       ORDER BY key LIMIT $3`,
      [key, lastKey, ENTRIES_PER_PAGE],
    );
    yield rows.map((row) => [row.key, JSON.parse(row.value) as T]);
    lastKey = rows[ENTRIES_PER_PAGE - 1]?.key;
  }
}
