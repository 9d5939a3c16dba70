import { Webhook as Signer } from "standardwebhooks";
import { getErrorMessage } from "../../shared/errors.ts";
import { sendRequest } from "../outbound/request.ts";
import type { Webhook } from "./config.ts";
import type { Message } from "./message.ts";
import { acquireLease, recordBatchResult } from "./queue.ts";
import type { Delivery, Queue } from "./queue.ts";
import { createSlackPayload } from "./slack.ts";

const BATCH_SIZE = 8;
const LEASE_MARGIN_MS = 5000;
/** Slack's rate limit is about one message per second. */
const SLACK_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 60_000;
const MAX_RETRY_MS = 300_000;
const MAX_RETRY_AFTER_MS = 3_600_000;

interface DeliveryFailure {
  error: string;
  retryAfterMs: number;
  /** The receiver responded with 410, which asks for no retry. */
  isGone?: boolean;
}

/** Exponential backoff from about 1 s up to `maxMs`, with jitter so that retries are not synchronized. */
function computeBackoffMs(failures: number, maxMs: number): number {
  return Math.min(maxMs, 500 * 2 ** failures) * (0.75 + Math.random() / 4);
}

/** Sends one batch of the due messages of `webhook`. Returns undefined if nothing could be leased, or on abort. */
export async function deliverBatch(
  queue: Queue,
  webhook: Webhook,
  consoleUrl: string | undefined,
  signal: AbortSignal,
): Promise<{ error?: string; goneCount: number } | undefined> {
  const isSlack = webhook.format === "slack";
  const lease = await acquireLease(queue, webhook.name, isSlack ? 1 : BATCH_SIZE, webhook.timeout + LEASE_MARGIN_MS);
  if (!lease) return undefined;
  const { deliveries } = lease;
  const deliveryFailures = await Promise.all(
    deliveries.map((delivery) => postMessage(webhook, delivery, consoleUrl, signal)),
  );
  const sent = deliveries.filter((_, index) => !deliveryFailures[index]);
  const gone = deliveries.filter((_, index) => deliveryFailures[index]?.isGone);
  if (signal.aborted) {
    await recordBatchResult(queue, webhook.name, { sent, failed: [], failures: lease.failures, pauseMs: 0 });
    return undefined;
  }
  // Each failed message has its own backoff. The whole webhook backs off only if every message in the batch failed, so
  // a message that is always rejected does not block the others.
  const failed = deliveries
    .filter((delivery) => !sent.includes(delivery) && !gone.includes(delivery))
    .map((delivery) => ({ ...delivery, retryMs: computeBackoffMs(delivery.attempts + 1, MAX_RETRY_MS) }));
  const failures = sent.length === 0 && failed.length > 0 ? lease.failures + 1 : 0;
  const pauseMs = Math.max(
    failures > 0 ? computeBackoffMs(failures, MAX_PAUSE_MS) : 0,
    isSlack ? SLACK_PAUSE_MS : 0,
    ...deliveryFailures.map((failure) => failure?.retryAfterMs ?? 0),
  );
  const error = deliveryFailures.find(Boolean)?.error;
  await recordBatchResult(queue, webhook.name, { sent: [...sent, ...gone], failed, failures, pauseMs, error });
  return { error, goneCount: gone.length };
}

async function postMessage(
  webhook: Webhook,
  delivery: Delivery,
  consoleUrl: string | undefined,
  signal: AbortSignal,
): Promise<DeliveryFailure | undefined> {
  const message = JSON.parse(delivery.message) as Message;
  const body = webhook.format === "slack" ? JSON.stringify(createSlackPayload(message, consoleUrl)) : delivery.message;
  // The id is stable across attempts, so that a receiver can deduplicate. "." is the delimiter in the signed content.
  const id = `${message.data.event}_${message.type.replace(".", "_")}`;
  const now = new Date();
  const signatures = webhook.secret?.map((secret) => new Signer(secret).sign(id, now, body));
  const headers = {
    ...webhook.headers,
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    ...(signatures && { "webhook-signature": signatures.join(" ") }),
  };
  try {
    const response = await sendRequest({ url: webhook.url, headers, body, timeoutMs: webhook.timeout, signal });
    if (response.status >= 200 && response.status < 300) return undefined;
    const retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, Number(response.headers["retry-after"]) * 1000 || 0);
    return { error: `responded with HTTP status ${response.status}`, retryAfterMs, isGone: response.status === 410 };
  } catch (error) {
    return { error: getErrorMessage(error), retryAfterMs: 0 };
  }
}
