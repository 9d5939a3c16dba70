import pg, { type Pool } from "pg";
import type { HeadStatus } from "../../db/head-status.ts";
import { splitLines } from "../../merkle/index.ts";
import type { PartitionEnd } from "../../kafka/driver.ts";
import type { Message, OutgoingMessage } from "../../kafka/records.ts";

/**
 * Small enough that a chunk fits one Kafka batch, including its seals and a last journal batch that exceeds this limit.
 */
const CHUNK_BYTES = 800_000;
const CHUNK_BATCHES = 500;

/** The archiver reads the outbox like a topic on which each message's offset is its `seq`. */
export type OutboxMessage = OutgoingMessage & Message;

export interface OutboxChunk {
  messages: OutboxMessage[];
  /** The position after the last message. */
  end: number;
  /** The read reached a limit, so more events are probably waiting. */
  hasMore: boolean;
}

export interface OutboxRow {
  first_seq: number;
  end_seq: number;
  events: Buffer;
  seal: Buffer;
}

export function batchToMessages(firstSeq: number, lines: Buffer[], seal: Buffer): OutboxMessage[] {
  return lines.map((value, i) => ({
    seq: firstSeq + i,
    offset: firstSeq + i,
    value,
    seal: i === 0 ? seal : undefined,
  }));
}

const buildBatchStartSql = (seq: string): string => `SELECT max(first_seq) FROM outbox WHERE first_seq <= ${seq}`;

const buildReadSql = (eventsSql: string): string => `
  SELECT first_seq, end_seq, ${eventsSql} AS events, seal FROM (
    SELECT *, sum(octet_length(events)) OVER (ORDER BY first_seq) - octet_length(events) AS before FROM (
      SELECT * FROM outbox WHERE first_seq >= (${buildBatchStartSql("$1")}) AND end_seq > $1
      ORDER BY first_seq LIMIT ${CHUNK_BATCHES}) o) o
  WHERE before < ${CHUNK_BYTES} ORDER BY first_seq`;

/** Converts each row's text as it arrives, so that the strings of a chunk do not fill the young generation. */
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TEXT, (text) => Buffer.from(text));

/** Postgres sends bytes as hex, which takes twice as long to send and to decode as text. */
const READ_TEXT_QUERY = { name: "read_outbox", text: buildReadSql("convert_from(events, 'UTF8')"), types };
const CHARACTER_NOT_IN_REPERTOIRE = "22021";

async function readBatches(journal: Pool, seq: number): Promise<OutboxRow[]> {
  try {
    return (await journal.query<OutboxRow>({ ...READ_TEXT_QUERY, values: [seq] })).rows;
  } catch (error) {
    if ((error as { code?: string }).code !== CHARACTER_NOT_IN_REPERTOIRE) throw error;
    // Only a damaged event is not UTF-8. The archiver needs its bytes to report which one it is.
    return (await journal.query<OutboxRow>(buildReadSql("events"), [seq])).rows;
  }
}

/** Reads complete batches, starting with the one that contains `seq`. Empty if `seq` is the log's end or was pruned. */
export async function readOutbox(journal: Pool, seq: number): Promise<OutboxChunk> {
  const rows = await readBatches(journal, seq);
  const messages: OutboxMessage[] = [];
  let bytes = 0;
  for (const row of rows) {
    messages.push(...batchToMessages(row.first_seq, splitLines(row.events), row.seal));
    bytes += row.events.length;
  }
  return { messages, end: rows.at(-1)?.end_seq ?? seq, hasMore: bytes >= CHUNK_BYTES || rows.length === CHUNK_BATCHES };
}

/** Returns the seal of the batch that contains `seq`, or undefined if the outbox does not have that batch. */
export async function readSeal(journal: Pool, seq: number): Promise<Buffer | undefined> {
  const sql = `SELECT seal FROM outbox WHERE first_seq = (${buildBatchStartSql("$1")}) AND end_seq > $1`;
  return (await journal.query<{ seal: Buffer }>(sql, [seq])).rows[0]?.seal;
}

export interface Positions {
  size: number;
  checkpoint: string;
  status: HeadStatus;
  /** The first event that the outbox still holds, or `size`. */
  outboxStart: number;
  relayed: number;
  /** The topic's end offset when the relay reached `relayed`. */
  relayedOffset: number;
  /** The topic's leader epoch at that time. It is negative if unknown. */
  relayedEpoch: number;
}

/** Reads all positions from one snapshot. */
export async function readPositions(journal: Pool): Promise<Positions> {
  const { rows } = await journal.query<Positions>({
    name: "read_positions",
    text: `SELECT size, checkpoint, status::json, coalesce((SELECT min(first_seq) FROM outbox), size) AS "outboxStart",
             (SELECT seq FROM cursors WHERE name = 'relayed') AS relayed,
             coalesce((SELECT seq FROM cursors WHERE name = 'relayed_offset'), 0) AS "relayedOffset",
             coalesce((SELECT seq FROM cursors WHERE name = 'relayed_epoch'), -1) AS "relayedEpoch"
           FROM head`,
  });
  return rows[0] as Positions;
}

/**
 * Moves the relay's cursor from `from` to `to` by compare-and-swap. Does nothing if the cursor is no longer at `from`.
 * The topic must have had every event before `to` when it ended at `topicEnd`. To advance within the outbox, `lastSeal`
 * must be the seal of the batch before `to`: after a failover, the journal may have other events than those sent.
 */
export async function moveRelayCursor(
  journal: Pool,
  from: number,
  to: number,
  topicEnd: PartitionEnd,
  lastSeal?: Buffer,
): Promise<void> {
  await journal.query({
    name: "move_relayed",
    text: `WITH moved AS (UPDATE cursors SET seq = $2 WHERE name = 'relayed' AND seq = $1 AND (
             $2 <= greatest($1, (SELECT coalesce((SELECT min(first_seq) FROM outbox), size) FROM head))
             OR $5 = (SELECT seal FROM outbox WHERE first_seq = (${buildBatchStartSql("$2 - 1")}))
           ) RETURNING 1)
           INSERT INTO cursors SELECT topic_end.*
           FROM moved, (VALUES ('relayed_offset', $3::bigint), ('relayed_epoch', $4::bigint)) AS topic_end
           ON CONFLICT (name) DO UPDATE SET seq = excluded.seq`,
    values: [from, to, topicEnd.offset, topicEnd.epoch, lastSeal ?? null],
  });
}

/** Makes the relay send the events from `seq` on again, unless its cursor has moved since `positions` were read. */
export function rewindRelayCursor(journal: Pool, positions: Positions, seq: number): Promise<void> {
  const { relayed, relayedOffset: offset, relayedEpoch: epoch } = positions;
  return moveRelayCursor(journal, relayed, seq, { offset, epoch });
}

export async function setArchiveCursor(journal: Pool, seq: number): Promise<void> {
  await journal.query("UPDATE cursors SET seq = $1 WHERE name = 'archived' AND seq <> $1", [seq]);
}

/** Deletes the batches that lie entirely between the positions `from` and `to`. */
export async function pruneOutbox(journal: Pool, from: number, to: number): Promise<void> {
  await journal.query("DELETE FROM outbox WHERE first_seq >= $1 AND first_seq < $2 AND end_seq <= $2", [from, to]);
}
