import type pg from "pg";
import type { HeadStatus } from "../db/head-status.ts";
import { ENGINE_VERSION, getEventTopics } from "../gate/events.ts";
import type { Signer } from "../merkle/index.ts";
import { sealBatch } from "../merkle/index.ts";
import type { Batch } from "./batch.ts";
import type { Change } from "./cache.ts";
import { buildMetadataSql, parseMetadata, type Head, type StatementMetadata, type MetadataRow } from "./head.ts";

/** The maximum time from a batch's timestamp to its commit, unless the head is locked and no job has a deadline. */
export const MAX_CLOCK_LAG_MS = 1000;

function buildAppendSql(extraClauses: string): string {
  return `
    WITH absence_check AS (SELECT EXISTS (SELECT FROM cells WHERE key = ANY (string_to_array($11, E'\\n'))) AS key_exists),
    head_updated AS (
      UPDATE head SET size = $2, at_ms = $3, frontier = $4, checkpoint = $5, status = $12
      WHERE size = $1 AND frontier = $6 AND ($7::bigint IS NULL OR clock_ms() < $7)
        AND NOT (SELECT key_exists FROM absence_check)
      RETURNING size
    ), events AS (INSERT INTO outbox SELECT $1, $2, $8, $9 FROM head_updated),
    changed AS (INSERT INTO changes SELECT $1, $10, ${ENGINE_VERSION} FROM head_updated) ${extraClauses}
    SELECT EXISTS (SELECT FROM head_updated) AS head_updated, key_exists, ${buildMetadataSql("$13")} FROM absence_check`;
}

const APPEND_SQL = buildAppendSql("");
const APPEND_WITH_EXTRAS_SQL = buildAppendSql(`,
    notified AS (INSERT INTO notices SELECT n.* FROM head_updated, unnest($14::bigint[], $15::text[], $16::text[]) n),
    stored AS (INSERT INTO texts SELECT t.* FROM head_updated, unnest($17::text[], $18::bytea[]) t),
    erased AS (DELETE FROM texts USING head_updated WHERE record = ANY ($19::text[]))`);

/** Returns the parameters for `notices` and `texts`, or undefined if the batch changes neither table. */
function collectExtraParameters({ results, lines }: Batch, firstSeq: number): unknown[] | undefined {
  const columns: [number[], string[], string[], string[], Buffer[], string[]] = [[], [], [], [], [], []];
  const [seqs, topics, events, records, texts, erasedRecordIds] = columns;
  for (const { job, event } of results) {
    if (!event) continue;
    for (const topic of getEventTopics(event)) {
      seqs.push(event.seq);
      topics.push(topic);
      events.push(lines[event.seq - firstSeq] ?? "");
    }
    if (event.type === "erasure") erasedRecordIds.push(event.record);
    if (event.type === "record" && job.text !== undefined) {
      records.push(event.id);
      texts.push(Buffer.from(job.text));
    }
  }
  return columns.some(({ length }) => length > 0) ? columns : undefined;
}

export interface AppendOptions {
  /** The head that the batch extends. It may belong to a batch in flight. */
  head: Head;
  assumedAbsentKeys: ReadonlySet<string> | undefined;
  /** The keys that the statement also fetches, for jobs that wait for a later batch. */
  requestedKeys: ReadonlySet<string>;
  now: number;
  status: HeadStatus;
  isLocked: boolean;
  signer: Signer;
}

/** A signed batch, as one statement that writes its events, its changes and the new head. */
export interface Append {
  query: pg.QueryConfig;
  firstSeq: number;
  /** The head after the batch. */
  head: Head;
  changes: Change[];
  requestedKeys: ReadonlySet<string>;
}

export interface AppendReply extends StatementMetadata {
  /**
   * Nothing was written unless this is `appended`. `key_present`: a key in `assumedAbsentKeys` exists. `conflict`: the
   * stored head is not the expected one, or the batch's timestamp is too old.
   */
  outcome: "appended" | "key_present" | "conflict";
}

export function buildAppend(batch: Batch, options: AppendOptions): Append {
  const { head, assumedAbsentKeys, requestedKeys, now, status, isLocked, signer } = options;
  const { frontier, seal, checkpoint } = sealBatch(head.frontier, head.size, batch.lines, signer);
  const size = head.size + batch.lines.length;
  const changeLines: string[] = [];
  const changes = batch.changed.map((entry): Change => {
    const text = entry.staged === null ? "" : JSON.stringify(entry.staged);
    changeLines.push(entry.key, text);
    return { entry, value: entry.staged, characterCount: text.length };
  });
  const hasTimeLimit = !isLocked || batch.results.some(({ job }) => job.deadlineMs !== undefined);
  const values = [
    head.size,
    size,
    now,
    frontier,
    checkpoint,
    head.frontier,
    hasTimeLimit && status.clocks ? status.clocks.databaseMs + MAX_CLOCK_LAG_MS : null,
    Buffer.from(batch.lines.join("\n")),
    seal,
    Buffer.from(changeLines.join("\n")),
    [...(assumedAbsentKeys ?? [])].join("\n"),
    JSON.stringify(status),
    [...requestedKeys].join("\n"),
  ];
  const extras = collectExtraParameters(batch, head.size);
  const query = extras
    ? { name: "append_full", text: APPEND_WITH_EXTRAS_SQL, values: [...values, ...extras] }
    : { name: "append", text: APPEND_SQL, values };
  const nextHead = { size, atMs: now, frontier, checkpoint, status };
  return { query, firstSeq: head.size, head: nextHead, changes, requestedKeys };
}

/** Outside a transaction, an appended batch is durable when the promise resolves. */
export async function sendAppend(client: pg.ClientBase, { query }: Append): Promise<AppendReply> {
  const row = (await client.query<MetadataRow & { head_updated: boolean; key_exists: boolean }>(query)).rows[0]!;
  const failure = row.key_exists ? "key_present" : "conflict";
  return { ...parseMetadata(row), outcome: row.head_updated ? "appended" : failure };
}
