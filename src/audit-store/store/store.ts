import type { Pool } from "pg";
import type { Event } from "../../gate/events.ts";
import {
  computeConsistencyPath,
  computeInclusionPath,
  listPerfectSubtrees,
  computeRoot,
  unpackHashes,
} from "../../merkle/index.ts";
import type { Hash, LeafRange, Tree } from "../../merkle/index.ts";
import { buildBlockLookupSql, createStoreDamagedError, readBlocks, readTrees, type Block, type Db } from "./blocks.ts";

/** The end of the archived log. */
export interface StoreHead {
  size: number;
  /** The signed checkpoint for `size`, or null while the store is empty. */
  checkpoint: string | null;
  topicOffset: number | null;
}

/** Reads the archived log. Given a client in a transaction, such as the archiver's, it also sees uncommitted events. */
export class AuditStore<D extends Db = Pool> {
  readonly pool: D;

  constructor(pool: D) {
    this.pool = pool;
  }

  async readHead(): Promise<StoreHead> {
    const { rows } = await this.pool.query<{ end_seq: number; checkpoint: string | null; topic_offset: number | null }>(
      "SELECT end_seq, checkpoint, topic_offset FROM audit_blocks ORDER BY first_seq DESC LIMIT 1",
    );
    const { end_seq = 0, checkpoint = null, topic_offset = null } = rows[0] ?? {};
    return { size: end_seq, checkpoint, topicOffset: topic_offset };
  }

  async readSize(): Promise<number> {
    return (await this.readHead()).size;
  }

  /** Returns the exact text of each event, in the order of `seqs`. Positions that the store lacks are omitted. */
  async readLines(seqs: readonly number[]): Promise<string[]> {
    if (seqs.length === 0) return [];
    const { rows } = await this.pool.query<{ line: Buffer }>(
      `SELECT substring(events FROM start + 1 FOR line_ends[i] - start - 1) AS line
       FROM unnest($1::bigint[]) WITH ORDINALITY AS t (seq, n),
         LATERAL (${buildBlockLookupSql("seq", "first_seq, end_seq, line_ends, events")}) b,
         LATERAL (SELECT least(seq, end_seq) - first_seq + 1 AS i) line_index,
         LATERAL (SELECT coalesce(line_ends[i - 1], 0) AS start) line
       WHERE seq < end_seq ORDER BY n`,
      [seqs],
    );
    return rows.map(({ line }) => line.toString());
  }

  async get(seqs: readonly number[]): Promise<Event[]> {
    return (await this.readLines(seqs)).map((line) => JSON.parse(line) as Event);
  }

  /** The stored leaf hashes of the blocks that hold these positions, by position. */
  async readLeafHashes(seqs: readonly number[]): Promise<Map<number, Hash>> {
    if (seqs.length === 0) return new Map();
    const { rows } = await this.pool.query<{ first_seq: number; leaves: Buffer }>(
      `SELECT DISTINCT b.* FROM unnest($1::bigint[]) seq, LATERAL (${buildBlockLookupSql("seq", "first_seq, leaves")}) b`,
      [[...new Set(seqs)]],
    );
    return new Map(rows.flatMap((row) => unpackHashes(row.leaves).map((leaf, i) => [row.first_seq + i, leaf])));
  }

  scanBlocks(first = 0, end = Number.MAX_SAFE_INTEGER): AsyncGenerator<Block> {
    return readBlocks(this.pool, first, end);
  }

  /** Yields the events from `first` up to `end`, or up to the store's size at the time of the call. Throws at a gap. */
  async *scanEvents(first = 0, end?: number): AsyncGenerator<Event> {
    const endSeq = Math.min(end ?? Infinity, await this.readSize());
    let seq = first;
    for await (const block of this.scanBlocks(first, endSeq)) {
      if (block.first > seq) break;
      for (const line of block.events
        .toString()
        .split("\n")
        .slice(seq - block.first, -1)) {
        if (seq === endSeq) return;
        const event = JSON.parse(line) as Event;
        if (event.seq !== seq) throw createStoreDamagedError(seq);
        seq++;
        yield event;
      }
    }
    if (seq < endSeq) throw createStoreDamagedError(seq);
  }

  /** Returns the position of the first event at or after `atMs`, or the store's size if there is none. */
  async findSeqAtTime(atMs: number): Promise<number> {
    const size = await this.readSize();
    const { rows } = await this.pool.query<{ first_seq: number; end_seq: number }>(
      "SELECT first_seq, end_seq FROM audit_blocks WHERE last_at_ms >= $1 ORDER BY last_at_ms, first_seq LIMIT 1",
      [Math.ceil(atMs)],
    );
    if (!rows[0]) return size;
    for await (const event of this.scanEvents(rows[0].first_seq, rows[0].end_seq)) {
      if (Date.parse(event.at) >= atMs) return event.seq;
    }
    throw createStoreDamagedError(rows[0].first_seq);
  }

  /** Each heartbeat that changed the log's keys, oldest first, with the checkpoint of its own batch. */
  async listKeyChanges(): Promise<{ seq: number; keys: string[]; checkpoint: string }[]> {
    const sql = "SELECT seq, keys, checkpoint FROM audit_keys ORDER BY seq";
    return (await this.pool.query<{ seq: number; keys: string[]; checkpoint: string }>(sql)).rows;
  }

  /** Returns the Merkle tree of the first `size` events. */
  async readTree(size: number): Promise<Tree> {
    return ((await readTrees(this.pool, [size]))[0] as { tree: Tree }).tree;
  }

  /** Returns the Merkle hash of each span, in one query that reads O(log n) blocks for a proof. */
  async readNodeHashes(spans: readonly LeafRange[]): Promise<Hash[]> {
    const ends = [...new Set(spans.flatMap(listPerfectSubtrees).map((peak) => peak.end))];
    const trees = await readTrees(this.pool, ends);
    const getNodeHash = ({ first, end }: LeafRange): Hash => trees[ends.indexOf(end)]?.nodes.get(end - first) as Hash;
    return spans.map((span) => computeRoot(listPerfectSubtrees(span).map(getNodeHash)));
  }

  buildInclusionProof(seq: number, size: number): Promise<Hash[]> {
    return this.readNodeHashes(computeInclusionPath(seq, size));
  }

  async buildConsistencyProof(from: number, size: number): Promise<Hash[]> {
    return from === 0 ? [] : this.readNodeHashes(computeConsistencyPath(from, size));
  }
}
