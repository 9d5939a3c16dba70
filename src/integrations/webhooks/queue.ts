import type pg from "pg";
import type { Event, Topic } from "../../gate/events.ts";
import { runTransaction } from "../../db/database.ts";
import type { Webhook } from "./config.ts";
import { createMessage, isSubscribed } from "./message.ts";
import type { FindApproval, Message } from "./message.ts";

const FAN_OUT_ROWS = 100;
export const MAX_QUEUED = 50_000;
const MAX_DELIVERY_AGE_MS = 3 * 86_400_000;
const MAX_NOTICE_AGE_MS = 3_600_000;

/** Every time in the queue is log time, so that a step of a wall clock neither drops nor delays a message. */
export interface Queue {
  pool: pg.Pool;
  getNowMs(): number;
}

function getTimeAfter(queue: Queue, delayMs: number): Date {
  return new Date(queue.getNowMs() + delayMs);
}

/** Moves a batch of notices to `deliveries`, one row per subscribed webhook. Returns true if more notices may remain. */
export async function fanOutNotices(queue: Queue, webhooks: Webhook[], findApproval: FindApproval): Promise<boolean> {
  const { pool } = queue;
  const { rows } = await pool.query<{ seq: number; topic: Topic; event: string }>(
    "SELECT seq, topic, event FROM notices ORDER BY seq LIMIT $1",
    [FAN_OUT_ROWS],
  );
  if (rows.length === 0) return false;
  const messages: Message[] = [];
  for (const { topic, event } of rows)
    messages.push(await createMessage(topic, JSON.parse(event) as Event, findApproval));
  const deliveries = messages.flatMap((message) =>
    webhooks.filter((webhook) => isSubscribed(webhook, message)).map(({ name }) => ({ name, message })),
  );
  // Only the replica whose DELETE removes a notice inserts its deliveries.
  await pool.query(
    `WITH deleted AS (
       DELETE FROM notices WHERE (seq, topic) IN (
         SELECT seq, topic FROM notices JOIN unnest($1::bigint[], $2::text[]) AS read (seq, topic) USING (seq, topic)
         FOR UPDATE OF notices SKIP LOCKED)
       RETURNING seq, topic)
     INSERT INTO deliveries (webhook, seq, topic, message, due_at, created_at)
     SELECT webhook, seq, topic, message, $7, $7
     FROM unnest($3::text[], $4::bigint[], $5::text[], $6::text[]) AS pending (webhook, seq, topic, message)
     JOIN deleted USING (seq, topic)
     ON CONFLICT DO NOTHING`,
    [
      rows.map(({ seq }) => seq),
      rows.map(({ topic }) => topic),
      deliveries.map(({ name }) => name),
      deliveries.map(({ message }) => message.data.seq),
      deliveries.map(({ message }) => message.type),
      deliveries.map(({ message }) => JSON.stringify(message)),
      getTimeAfter(queue, 0),
    ],
  );
  return rows.length === FAN_OUT_ROWS;
}

export interface Delivery {
  seq: number;
  topic: Topic;
  message: string;
  attempts: number;
}

export interface Lease {
  failures: number;
  deliveries: Delivery[];
}

/**
 * Leases `webhook` for `leaseMs`, if it is not leased or paused and has due messages. Returns up to `batchSize`
 * deliveries, or only one if the previous batch failed.
 */
export async function acquireLease(
  queue: Queue,
  webhook: string,
  batchSize: number,
  leaseMs: number,
): Promise<Lease | undefined> {
  const { pool } = queue;
  const now = getTimeAfter(queue, 0);
  const {
    rows: [lease],
  } = await pool.query<{ failures: number }>(
    `INSERT INTO webhooks (name, due_at)
     SELECT $1, $2
     WHERE EXISTS (SELECT FROM deliveries WHERE webhook = $1 AND due_at <= $3)
       AND NOT EXISTS (SELECT FROM webhooks WHERE name = $1 AND due_at > $3)
     ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at WHERE webhooks.due_at <= $3
     RETURNING failures`,
    [webhook, getTimeAfter(queue, leaseMs), now],
  );
  if (!lease) return undefined;
  // Use a separate statement: the snapshot of the previous one may predate the last lease holder's commit.
  const { rows: deliveries } = await pool.query<Delivery>(
    `SELECT seq, topic, message, attempts FROM deliveries WHERE webhook = $1 AND due_at <= $3
     ORDER BY due_at, seq LIMIT $2`,
    [webhook, lease.failures > 0 ? 1 : batchSize, now],
  );
  return { failures: lease.failures, deliveries };
}

export interface BatchResult {
  /** The deliveries that need no further attempt. */
  sent: Delivery[];
  failed: (Delivery & { retryMs: number })[];
  failures: number;
  pauseMs: number;
  error?: string;
}

/** Deletes the `sent` deliveries, reschedules the `failed` ones, and releases the lease after `pauseMs`. */
export function recordBatchResult(
  queue: Queue,
  webhook: string,
  { sent, failed, failures, pauseMs, error }: BatchResult,
): Promise<void> {
  return runTransaction(queue.pool, async (client) => {
    await client.query(
      "DELETE FROM deliveries WHERE webhook = $1 AND (seq, topic) IN (SELECT * FROM unnest($2::bigint[], $3::text[]))",
      [webhook, sent.map(({ seq }) => seq), sent.map(({ topic }) => topic)],
    );
    for (const { seq, topic, retryMs } of failed) {
      await client.query(
        `UPDATE deliveries SET attempts = attempts + 1, due_at = $4
         WHERE (webhook, seq, topic) = ($1, $2, $3)`,
        [webhook, seq, topic, getTimeAfter(queue, retryMs)],
      );
    }
    await client.query("UPDATE webhooks SET failures = $2, last_error = $3, due_at = $4 WHERE name = $1", [
      webhook,
      failures,
      error,
      getTimeAfter(queue, pauseMs),
    ]);
  });
}

/** Deletes deliveries that are older than three days or exceed `maxQueued` per webhook. Counts them by webhook. */
export async function pruneDeliveries(
  queue: Queue,
  maxQueued: number = MAX_QUEUED,
): Promise<{ webhook: string; count: number }[]> {
  const { rows } = await queue.pool.query<{ webhook: string; count: number }>(
    `WITH deleted AS (DELETE FROM deliveries WHERE ctid = ANY (ARRAY (
       SELECT ctid FROM (
         SELECT ctid, created_at, row_number() OVER (PARTITION BY webhook ORDER BY seq DESC) AS row_index FROM deliveries) AS queued
       WHERE row_index > $1 OR created_at < $2 LIMIT 100000)) RETURNING webhook)
     SELECT webhook, count(*)::int AS count FROM deleted GROUP BY webhook ORDER BY webhook`,
    [maxQueued, getTimeAfter(queue, -MAX_DELIVERY_AGE_MS)],
  );
  return rows;
}

/**
 * Deletes old notices on a replica with no webhooks. Up to `MAX_QUEUED` notices are retained for an hour, because
 * another replica may have webhooks, or the operator may be about to configure some.
 */
export async function pruneNotices(queue: Queue): Promise<void> {
  // `created_at` is by the database's clock, so this reads the time in the event's envelope.
  await queue.pool.query(
    `DELETE FROM notices WHERE ctid = ANY (ARRAY (
       SELECT ctid FROM notices WHERE substring(left(event, 96) FROM '"at":"([^"]+)"')::timestamptz < $2
         OR seq < (SELECT seq FROM notices ORDER BY seq DESC OFFSET $1 LIMIT 1) LIMIT 200000))`,
    [MAX_QUEUED, getTimeAfter(queue, -MAX_NOTICE_AGE_MS)],
  );
}

export interface Backlog {
  webhook: string;
  queued: number;
  oldest_s: number;
  last_error: string | null;
}

/** Returns queue statistics for each webhook that has undelivered messages. */
export async function getWebhookBacklog(queue: Queue): Promise<Backlog[]> {
  const { rows } = await queue.pool.query<Backlog>(
    `SELECT webhook, count(*) AS queued, extract(epoch FROM $1::timestamptz - min(created_at))::float8 AS oldest_s, last_error
     FROM deliveries LEFT JOIN webhooks ON name = webhook GROUP BY webhook, last_error ORDER BY webhook`,
    [getTimeAfter(queue, 0)],
  );
  return rows;
}
