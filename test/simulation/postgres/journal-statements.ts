import type { Row, Session } from "./database.ts";
import { deleteRows, findBatch, limitPage, listBatches, selectColumns, sortRows } from "./rows.ts";
import type { Statement } from "./statements.ts";

const splitList = (text: string) => (text === "" ? [] : text.split("\n"));
const getHead = (session: Session) => session.getRow("head", 0)!;
const getCursor = (session: Session, name: string): number => session.getRow("cursors", name)?.seq ?? 0;

function readEntries(session: Session, keys: string): string | null {
  const cells = splitList(keys).flatMap((key) => session.getRow("cells", key) ?? []);
  return cells.map(({ key, value }) => `${key}\n${value}`).join("\n") || null;
}

function getReadings(session: Session, keys: string): Row {
  return {
    clock_ms: session.database.clockMs,
    folded: getCursor(session, "folded"),
    archived: getCursor(session, "archived"),
    cells: readEntries(session, keys),
  };
}

function appendBatch(session: Session, values: any[]): Row[] {
  const [first_seq, size, at_ms, frontier, checkpoint, previousFrontier, deadlineMs] = values;
  const [events, seal, cells, absentKeys, status, requestedKeys] = values.slice(7);
  const [head, { clockMs }] = [getHead(session), session.database];
  const key_exists = splitList(absentKeys).some((key) => session.getRow("cells", key));
  const head_updated =
    !key_exists &&
    head.size === first_seq &&
    head.frontier.equals(previousFrontier) &&
    clockMs < (deadlineMs ?? Infinity);
  if (head_updated) {
    session.acquireLock("head");
    session.writeRow("head", 0, { size, at_ms, frontier, checkpoint, status });
    session.insertRow("outbox", first_seq, { first_seq, end_seq: size, events, seal });
    session.insertRow("changes", first_seq, { first_seq, cells: cells.toString() });
  }
  return [{ head_updated, key_exists, ...getReadings(session, requestedKeys) }];
}

function readHead(session: Session, [fromSeq, keys]: any[]): Row[] {
  const head = getHead(session);
  const changes = head.size > fromSeq ? listBatches(session, "changes").filter((row) => row.first_seq >= fromSeq) : [];
  return [
    {
      ...head,
      ...getReadings(session, keys),
      changes: changes.map((row) => `${row.first_seq}\n${row.cells}`).join("\r") || null,
    },
  ];
}

function upsertCells(session: Session, values: string[]): void {
  const [keys, texts, shelves, , , madeTimes, dueTimes, untilTimes] = values.map(splitList);
  for (const [index, key] of keys!.entries()) {
    const [made_ms, due_ms, until_ms] = [madeTimes, dueTimes, untilTimes].map((times) => Number(times![index] || NaN));
    session.writeRow("cells", key, { key, value: texts![index], shelf: shelves![index], made_ms, due_ms, until_ms });
  }
}

function purgeCells(session: Session, [limit]: any[]): void {
  const { at_ms } = getHead(session);
  const expired = session.listRows("cells").filter(({ until_ms }) => until_ms <= at_ms);
  for (const { key } of sortRows(expired, "until_ms").slice(0, limit)) session.writeRow("cells", key, undefined);
}

function listDueCells(session: Session, [shelves, limit, nowMs]: any[]): Row[] {
  const dueCells = session.listRows("cells").filter(({ due_ms }) => due_ms <= nowMs);
  sortRows(dueCells, "due_ms");
  return (shelves as string[])
    .flatMap((shelf) => dueCells.filter((row) => row.shelf === shelf).slice(0, limit))
    .map(({ value }) => ({ value }));
}

function readPositions(session: Session): Row[] {
  const { size, checkpoint, status } = getHead(session);
  const outboxStart = listBatches(session, "outbox")[0]?.first_seq ?? size;
  const [relayed, relayedOffset] = [getCursor(session, "relayed"), getCursor(session, "relayed_offset")];
  const relayedEpoch = session.getRow("cursors", "relayed_epoch")?.seq ?? -1;
  return [{ size, checkpoint, status: JSON.parse(status), outboxStart, relayed, relayedOffset, relayedEpoch }];
}

/** Lists the batches from the one that contains `seq` on. */
function listOutbox(session: Session, seq: number): Row[] {
  const batches = listBatches(session, "outbox");
  return findBatch(batches, seq) ? batches.filter(({ end_seq }) => end_seq > seq) : [];
}

/** A NULL number is stored as NaN, which also fails every comparison. `notices` and `texts` are not stored. */
export const JOURNAL_STATEMENTS: Statement[] = [
  [/^WITH absence_check AS .* UPDATE head /, appendBatch],
  [/^SELECT size, at_ms, frontier, checkpoint, status, /, readHead],
  [/^SELECT FROM head FOR UPDATE$/, (session) => (session.acquireLock("head"), [{}])],
  [
    /^SELECT seq FROM cursors WHERE name = 'folded' FOR UPDATE$/,
    (session) => {
      session.acquireLock("folded");
      return [{ seq: getCursor(session, "folded") }];
    },
  ],
  [
    /^UPDATE cursors SET seq = \$1 WHERE name = '(folded|archived)'/,
    (session, [seq], [name]) => session.writeRow("cursors", name!, { seq }),
  ],
  [/^INSERT INTO cells /, upsertCells],
  [
    /^DELETE FROM cells WHERE key = ANY/,
    (session, [keys]) => keys.forEach((key: string) => session.writeRow("cells", key, undefined)),
  ],
  [/^DELETE FROM cells WHERE ctid = ANY/, purgeCells],
  [
    /^DELETE FROM changes WHERE first_seq < \$1$/,
    (session, [seq]) => deleteRows(session, "changes", "first_seq", ({ first_seq }) => first_seq < seq),
  ],
  [/^SELECT value FROM unnest.* due_ms <= \$3/, listDueCells],
  [
    /^SELECT (key, value) FROM cells WHERE key = ANY/,
    (session, [keys], [columns]) =>
      [...new Set<string>(keys)]
        .flatMap((key) => session.getRow("cells", key) ?? [])
        .map((row) => selectColumns(row, columns!)),
  ],
  [
    /^DECLARE holds .* WHERE made_ms > \$1 ORDER BY made_ms$/,
    (session, [sinceMs]) => {
      const holds = session.listRows("cells").filter(({ made_ms }) => made_ms > sinceMs);
      session.transaction.cursorRows = sortRows(holds, "made_ms").map(({ value }) => ({ value }));
    },
  ],
  [/^FETCH (\d+) FROM holds$/, ({ transaction }, _, [count]) => transaction.cursorRows!.splice(0, Number(count))],
  [/^SELECT size, checkpoint, status::json, /, readPositions],
  [
    /^SELECT first_seq, end_seq, .*events, seal FROM .* LIMIT (\d+).* WHERE before < (\d+)/,
    (session, [seq], [maxRows, maxBytes]) => limitPage(listOutbox(session, seq), maxRows!, maxBytes!),
  ],
  [
    /^SELECT seal FROM outbox /,
    (session, [seq]) =>
      listOutbox(session, seq)
        .slice(0, 1)
        .map(({ seal }) => ({ seal })),
  ],
  [
    /^WITH moved AS \(UPDATE cursors SET seq = \$2 WHERE name = 'relayed'/,
    (session, [from, to, offset, epoch, lastSeal]) => {
      const batches = listBatches(session, "outbox");
      const isOutsideOutbox = to <= Math.max(from, batches[0]?.first_seq ?? getHead(session).size);
      const hasSeal = lastSeal && findBatch(batches, to - 1)?.seal.equals(lastSeal);
      if (getCursor(session, "relayed") !== from || !(isOutsideOutbox || hasSeal)) return;
      session.writeRow("cursors", "relayed", { seq: to });
      session.writeRow("cursors", "relayed_offset", { seq: offset });
      session.writeRow("cursors", "relayed_epoch", { seq: epoch });
    },
  ],
  [
    /^DELETE FROM outbox WHERE first_seq >= \$1 /,
    (session, [from, to]) =>
      deleteRows(session, "outbox", "first_seq", ({ first_seq, end_seq }) => first_seq >= from && end_seq <= to),
  ],
];
