import type { PoolClient } from "pg";
import { HASH_BYTES, parseEnvelope, packHashes, type Hash, type Tree } from "../../merkle/index.ts";

// Small enough that fetching one event decompresses little else, and that a row's hashes fit in its Postgres page.
const BLOCK_EVENTS = 64;
const BLOCK_BYTES = 64 * 1024;
const PARTITION_EVENTS = 10_000_000;

// The bytes of all blocks are concatenated in three parameters, which pg sends as binary. It would encode an array of
// Buffers as hex, and a parameter for each value would need a new plan for each statement.
const INSERT_SQL = `
  INSERT INTO audit_blocks
    (first_seq, end_seq, last_at_ms, topic_offset, checkpoint, frontier, leaves, line_ends, events)
  SELECT first_seq, end_seq, last_at_ms, topic_offset, checkpoint,
    substring($2::bytea FROM frontier_start + 1 FOR frontier_end - frontier_start),
    substring($3::bytea FROM leaves_start + 1 FOR leaves_end - leaves_start),
    line_ends::integer[],
    substring($4::bytea FROM events_start + 1 FOR events_end - events_start)
  FROM json_to_recordset($1::json) AS block (first_seq bigint, end_seq bigint, last_at_ms bigint, topic_offset bigint,
    checkpoint text, line_ends text, frontier_start integer, frontier_end integer, leaves_start integer,
    leaves_end integer, events_start integer, events_end integer)`;

export interface SignedChunk {
  previousTree: Tree;
  lines: Buffer[];
  leaves: Hash[];
  checkpoint: { text: string };
}

/** Returns the parameters of `INSERT_SQL`. */
function buildInsertValues(
  { previousTree, lines, leaves, checkpoint }: SignedChunk,
  topicOffset: number | null,
): unknown[] {
  const tree = previousTree.copy();
  const events = Buffer.allocUnsafe(lines.reduce((sum, line) => sum + line.length + 1, 0));
  const frontiers: Hash[] = [];
  const blocks: object[] = [];
  for (let from = 0, position = 0; from < lines.length;) {
    const eventsStart = position;
    const lineEnds: number[] = [];
    for (const line of lines.slice(from, from + BLOCK_EVENTS)) {
      if (position > eventsStart && position - eventsStart + line.length >= BLOCK_BYTES) break;
      events.set(line, position);
      position += line.length;
      events[position++] = 10;
      lineEnds.push(position - eventsStart);
    }
    const to = from + lineEnds.length;
    const isLast = to === lines.length;
    const frontierStart = frontiers.length * HASH_BYTES;
    frontiers.push(...tree.frontier);
    blocks.push({
      first_seq: previousTree.size + from,
      end_seq: previousTree.size + to,
      last_at_ms: Date.parse(parseEnvelope(lines[to - 1] as Buffer)?.at ?? ""),
      topic_offset: isLast ? topicOffset : null,
      checkpoint: isLast ? checkpoint.text : null,
      line_ends: `{${lineEnds.join()}}`,
      frontier_start: frontierStart,
      frontier_end: frontiers.length * HASH_BYTES,
      leaves_start: from * HASH_BYTES,
      leaves_end: to * HASH_BYTES,
      events_start: eventsStart,
      events_end: position,
    });
    if (!isLast) for (const leaf of leaves.slice(from, to)) tree.append(leaf);
    from = to;
  }
  return [JSON.stringify(blocks), packHashes(frontiers), packHashes(leaves), events];
}

/** The primary key rejects a concurrent writer, because both would insert a block at the same position. */
export async function insertBlocks(client: PoolClient, chunk: SignedChunk, topicOffset: number | null): Promise<void> {
  const first = chunk.previousTree.size;
  const last = first + chunk.lines.length - 1;
  if (Math.floor((first - 1) / PARTITION_EVENTS) < Math.floor(last / PARTITION_EVENTS)) {
    await client.query("SELECT audit_partition($1)", [last]);
  }
  await client.query({ name: "insert_blocks", text: INSERT_SQL, values: buildInsertValues(chunk, topicOffset) });
}
