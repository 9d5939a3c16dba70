import type { Row, Session } from "./database.ts";
import { deleteRows, findBatch, limitPage, listBatches, selectColumns, sortRows } from "./rows.ts";
import type { Statement } from "./statements.ts";

const TABLE_LOCK = "audit_blocks";

const listBlocks = (session: Session) => listBatches(session, "audit_blocks");

function insertBlocks(session: Session, [json, frontiers, leaves, events]: any[]): void {
  const blocks: Row[] = JSON.parse(json).map((block: Row) => ({
    ...selectColumns(block, "first_seq, end_seq, last_at_ms, topic_offset, checkpoint"),
    frontier: frontiers.subarray(block.frontier_start, block.frontier_end),
    leaves: leaves.subarray(block.leaves_start, block.leaves_end),
    line_ends: block.line_ends.slice(1, -1).split(",").map(Number),
    events: events.subarray(block.events_start, block.events_end),
  }));
  if (session.database.lockHolders.has(TABLE_LOCK)) session.acquireLock(TABLE_LOCK);
  // An insert waits for another transaction's uncommitted row with the same primary key.
  for (const { first_seq } of blocks) session.acquireLock(`audit_blocks ${first_seq}`);
  for (const block of blocks) session.insertRow("audit_blocks", block.first_seq, block);
}

function readBlockPage(session: Session, [from, end]: any[], [lowerBound, maxRows, maxBytes]: string[]): Row[] {
  const blocks = listBlocks(session);
  const start = lowerBound === "$1" ? from : (findBatch(blocks, from)?.first_seq ?? 0);
  const matches = blocks.filter(({ first_seq }) => first_seq >= start && first_seq < end);
  return limitPage(matches, maxRows!, maxBytes!).map(({ topic_offset: _, ...columns }) => columns);
}

function readLines(session: Session, [seqs]: number[][]): Row[] {
  const blocks = listBlocks(session);
  return seqs!.flatMap((seq) => {
    const block = findBatch(blocks, seq);
    if (!block || seq >= block.end_seq) return [];
    const index = seq - block.first_seq;
    return { line: block.events.subarray(block.line_ends[index - 1] ?? 0, block.line_ends[index] - 1) };
  });
}

function abandonBlocks(session: Session, [size]: any[]): Row[] {
  // LOCK TABLE waits for every transaction that has inserted a block, and blocks later inserts.
  for (const name of session.database.lockHolders.keys())
    if (name.startsWith("audit_blocks")) session.acquireLock(name);
  session.acquireLock(TABLE_LOCK);
  deleteRows(session, "audit_blocks", "first_seq", ({ first_seq }) => first_seq >= size);
  for (const table of ["audit_keys", "audit_conflicts"]) deleteRows(session, table, "seq", ({ seq }) => seq >= size);
  return [{ audit_abandon: "" }];
}

/** The search indexes and the quarantine are not stored, because the pipeline never reads them. */
export const AUDIT_STATEMENTS: Statement[] = [
  [/^INSERT INTO audit_blocks /, insertBlocks],
  [/^SELECT audit_partition/, () => [{ audit_partition: "" }]],
  [/^(WITH postings AS|INSERT INTO audit_quarantine)/, () => []],
  [
    /^INSERT INTO audit_keys /,
    (session, [seq, keys, checkpoint]) => session.insertRow("audit_keys", seq, { seq, keys, checkpoint }),
  ],
  [/^SELECT seq, keys, checkpoint FROM audit_keys/, (session) => sortRows(session.listRows("audit_keys"), "seq")],
  [/^INSERT INTO audit_conflicts /, (session, [seq]) => session.writeRow("audit_conflicts", seq, { seq })],
  [
    /^SELECT ([\w, ]+) FROM audit_blocks ORDER BY first_seq DESC LIMIT 1$/,
    (session, _, [columns]) =>
      listBlocks(session)
        .slice(-1)
        .map((block) => selectColumns(block, columns!)),
  ],
  [
    /^SELECT first_seq, end_seq, frontier, .*? WHERE first_seq >= (\$1|coalesce).* LIMIT (\d+)\) b\) b WHERE before < (\d+)/,
    readBlockPage,
  ],
  [
    /^SELECT b\.\* FROM unnest.* LEFT JOIN LATERAL \(SELECT ([\w, ]+) FROM audit_blocks/,
    (session, [sizes], [columns]) => {
      const blocks = listBlocks(session);
      const missing = { first_seq: null, frontier: null, leaves: null };
      return sizes.map((size: number) => selectColumns(findBatch(blocks, size - 1) ?? missing, columns!));
    },
  ],
  [
    /^SELECT DISTINCT b\.\* FROM unnest.* LATERAL \(SELECT ([\w, ]+) FROM audit_blocks/,
    (session, [seqs], [columns]) => {
      const blocks = listBlocks(session);
      const matches = new Set<Row>(seqs.flatMap((seq: number) => findBatch(blocks, seq) ?? []));
      return [...matches].map((block) => selectColumns(block, columns!));
    },
  ],
  [
    /^SELECT (first_seq, checkpoint) FROM audit_blocks WHERE first_seq < \$1 AND end_seq <= \$1/,
    (session, [endSeq, limit], [columns]) =>
      listBlocks(session)
        .filter(({ end_seq, checkpoint }) => end_seq <= endSeq && checkpoint !== null)
        .reverse()
        .slice(0, limit)
        .map((block) => selectColumns(block, columns!)),
  ],
  [/^SELECT substring\(events /, readLines],
  [/^SELECT audit_abandon/, abandonBlocks],
];
