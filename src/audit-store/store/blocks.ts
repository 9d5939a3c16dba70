import type { Pool, PoolClient } from "pg";
import { WardenError } from "../../shared/errors.ts";
import { HASH_BYTES, Tree, unpackHashes, type Hash } from "../../merkle/index.ts";

export type Db = Pool | PoolClient;

/** A stored range of consecutive events, with the hashes needed to prove them. */
export interface Block {
  first: number;
  end: number;
  frontier: Hash[];
  leaves: Hash[];
  /** The signed checkpoint of size `end`. Only the last block of each archived chunk has one. */
  checkpoint: string | null;
  /** The events, each with its newline. */
  events: Buffer;
  lineEnds: number[];
  lastAtMs: number;
}

interface BlockRow {
  first_seq: number;
  end_seq: number;
  frontier: Buffer;
  leaves: Buffer;
  checkpoint: string | null;
  events: Buffer;
  line_ends: number[];
  last_at_ms: number;
}

// A block holds up to 64 KiB of events, or one larger event, so a page is limited by bytes as well as by rows.
const PAGE_BLOCKS = 100;
const PAGE_BYTES = 2 ** 21;

/** SQL for the row of the block that would hold the event at `seq`, which is an SQL expression. */
export function buildBlockLookupSql(seq: string, columns: string): string {
  return `SELECT ${columns} FROM audit_blocks WHERE first_seq <= ${seq} ORDER BY first_seq DESC LIMIT 1`;
}

/** Yields the blocks that contain the events from `first` up to `end`, in order and without verifying them. */
export async function* readBlocks(db: Db, first: number, end: number): AsyncGenerator<Block> {
  const readPage = async (from: number, lowerBoundSql: string): Promise<BlockRow[]> => {
    const { rows } = await db.query<BlockRow>(
      `SELECT first_seq, end_seq, frontier, leaves, checkpoint, events, to_json(line_ends) AS line_ends, last_at_ms
       FROM (
         SELECT *, sum(octet_length(events)) OVER (ORDER BY first_seq) - octet_length(events) AS before FROM (
           SELECT * FROM audit_blocks WHERE first_seq >= ${lowerBoundSql} AND first_seq < $2
           ORDER BY first_seq LIMIT ${PAGE_BLOCKS}) b) b
       WHERE before < ${PAGE_BYTES} ORDER BY first_seq`,
      [from, end],
    );
    return rows;
  };
  let nextPage = first < end ? readPage(first, `coalesce((${buildBlockLookupSql("$1", "first_seq")}), 0)`) : undefined;
  while (nextPage) {
    const rows: BlockRow[] = await nextPage;
    const lastRow = rows.at(-1);
    // Prefetch while the caller processes this page. The caller may stop iterating, so the rejection is handled here.
    nextPage = lastRow && lastRow.end_seq < end ? readPage(lastRow.first_seq + 1, "$1") : undefined;
    nextPage?.catch(() => undefined);
    for (const row of rows) {
      yield {
        first: row.first_seq,
        end: row.end_seq,
        frontier: unpackHashes(row.frontier),
        leaves: unpackHashes(row.leaves),
        checkpoint: row.checkpoint,
        events: row.events,
        lineEnds: row.line_ends,
        lastAtMs: row.last_at_ms,
      };
    }
  }
}

export function createStoreDamagedError(seq: number): WardenError {
  const message = `The audit store lacks event ${seq}, or its copy is corrupt. Run \`warden audit verify\`.`;
  return new WardenError("store_damaged", message, "internal");
}

/** For each of `sizes`, returns the tree at that size and the last completed node of each width. */
export async function readTrees(db: Db, sizes: number[]): Promise<{ tree: Tree; nodes: Map<number, Hash> }[]> {
  const { rows } = await db.query<Pick<BlockRow, "first_seq" | "frontier" | "leaves">>(
    `SELECT b.* FROM unnest($1::bigint[]) WITH ORDINALITY AS t (size, n)
     LEFT JOIN LATERAL (${buildBlockLookupSql("size - 1", "first_seq, frontier, leaves")}) b ON true ORDER BY n`,
    [sizes],
  );
  return sizes.map((size, i) => {
    const nodes = new Map<number, Hash>();
    if (size === 0) return { tree: new Tree(), nodes };
    const row = rows[i];
    if (!row?.leaves) throw createStoreDamagedError(size - 1);
    const tree = new Tree(row.first_seq, unpackHashes(row.frontier));
    for (const leaf of unpackHashes(row.leaves).slice(0, size - tree.size)) {
      tree.append(leaf, (width, node) => nodes.set(width, node));
    }
    if (tree.size !== size) throw createStoreDamagedError(tree.size);
    return { tree, nodes };
  });
}

/** Reads leaf hashes from `first` on. Stops at `end`, at a gap, or after 500 blocks. */
export async function readLeaves(db: Db, first: number, end: number): Promise<Buffer> {
  const { rows } = await db.query<Pick<BlockRow, "first_seq" | "leaves">>(
    `SELECT first_seq, leaves FROM audit_blocks WHERE first_seq >= (${buildBlockLookupSql("$1", "first_seq")}) AND first_seq < $2
     ORDER BY first_seq LIMIT 500`,
    [first, end],
  );
  const parts: Buffer[] = [];
  let seq = first;
  for (const { first_seq, leaves } of rows) {
    if (first_seq > seq) break;
    const part = leaves.subarray((seq - first_seq) * HASH_BYTES, (end - first_seq) * HASH_BYTES);
    parts.push(part);
    seq += part.length / HASH_BYTES;
  }
  return Buffer.concat(parts);
}
