import type pg from "pg";
import type { HeadStatus } from "../db/head-status.ts";

/** Postgres releases the locks of a replica that has been unresponsive for this long. */
export const LOCK_IDLE_TIMEOUT_MS = 4000;

export interface Head {
  size: number;
  atMs: number;
  frontier: Buffer;
  checkpoint: string;
  status: HeadStatus;
}

/** What every statement of the sequencer returns in addition to its result. */
export interface StatementMetadata {
  clockMs: number;
  compactedSeq: number;
  archivedSeq: number;
  /** The JSON of each requested key that exists. */
  entries: Map<string, string>;
}

export interface Snapshot extends StatementMetadata {
  head: Head;
  /** The rows of `changes` from the requested position on. */
  changes: [number, string][];
}

export interface MetadataRow {
  clock_ms: number;
  folded: number;
  archived: number;
  cells: string | null;
}

/** Returns the SQL columns of a `MetadataRow`. `keysParameter` has the requested keys, one on each line. */
export function buildMetadataSql(keysParameter: string): string {
  return `clock_ms() AS clock_ms,
    (SELECT seq FROM cursors WHERE name = 'folded') AS folded,
    (SELECT seq FROM cursors WHERE name = 'archived') AS archived,
    (SELECT string_agg(requested || E'\\n' || (SELECT value FROM cells WHERE key = requested), E'\\n')
     FROM string_to_table(${keysParameter}, E'\\n') AS requested) AS cells`;
}

export function parseMetadata(row: MetadataRow): StatementMetadata {
  const entries = new Map<string, string>();
  const lines = row.cells?.split("\n") ?? [];
  for (let index = 0; index < lines.length; index += 2) entries.set(lines[index] ?? "", lines[index + 1] ?? "");
  return { clockMs: row.clock_ms, compactedSeq: row.folded, archivedSeq: row.archived, entries };
}

// One statement, so that the head, the changes and the state entries come from the same snapshot.
const READ_HEAD_SQL = `
  SELECT size, at_ms, frontier, checkpoint, status, ${buildMetadataSql("$2")},
    CASE WHEN size > $1 THEN (
      SELECT string_agg(first_seq || E'\\n' || convert_from(cells, 'UTF8'), E'\\r' ORDER BY first_seq)
      FROM changes WHERE first_seq >= $1
    ) END AS changes
  FROM head`;

interface HeadRow extends MetadataRow {
  size: number;
  at_ms: number;
  frontier: Buffer;
  checkpoint: string;
  status: string;
  changes: string | null;
}

export async function readHead(
  client: pg.ClientBase | pg.Pool,
  fromSeq: number,
  keys: Iterable<string>,
): Promise<Snapshot> {
  const { rows } = await client.query<HeadRow>({
    name: "read_head",
    text: READ_HEAD_SQL,
    values: [fromSeq, [...keys].join("\n")],
  });
  const [row] = rows;
  if (!row) throw new Error('The journal table "head" has no row.');
  const changes = (row.changes?.split("\r") ?? []).map((text): [number, string] => {
    const end = text.indexOf("\n");
    return [Number(text.slice(0, end)), text.slice(end + 1)];
  });
  const { size, frontier, checkpoint } = row;
  const head = { size, atMs: row.at_ms, frontier, checkpoint, status: JSON.parse(row.status) as HeadStatus };
  return { ...parseMetadata(row), head, changes };
}

/**
 * Begins a transaction and locks the `head` row. Read the head in a separate statement: under READ COMMITTED, a
 * statement that waited for the row lock keeps its earlier snapshot.
 */
export async function lockHead(client: pg.ClientBase): Promise<void> {
  await client.query("BEGIN; SELECT FROM head FOR UPDATE");
}

/** Commits the transaction of `lockHead`. */
export async function unlockHead(client: pg.ClientBase): Promise<void> {
  // After a failed statement, COMMIT returns the command tag ROLLBACK and does not throw.
  if ((await client.query("COMMIT")).command !== "COMMIT") throw new Error("The batch's transaction was rolled back.");
}
