import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { AlertBody } from "../../gate/events.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { readWebhooks } from "./config.ts";
import { deliverBatch } from "./deliver.ts";
import type { WebhooksConfig } from "./env.ts";
import type { FindApproval } from "./message.ts";
import { fanOutNotices, MAX_QUEUED, pruneDeliveries, pruneNotices, type Queue } from "./queue.ts";

export { readWebhooks } from "./config.ts";
export { getWebhookBacklog } from "./queue.ts";

const POLL_INTERVAL_MS = 250;
const PRUNE_INTERVAL_MS = 60_000;
const ERROR_DELAY_MS = 2000;

export interface NotifierOptions {
  queue: Queue;
  log: Logger;
  config: WebhooksConfig & { WARDEN_CONSOLE_URL?: string };
  /** Loads an approval's groups and details, which not every approval event contains. */
  findApproval: FindApproval;
  submitAlert: (alert: AlertBody) => Promise<unknown>;
}

/** Delivers the rows of `notices` to the configured webhooks, at least once each. Safe to run on every replica. */
export function startNotifier({ queue, log, config, findApproval, submitAlert }: NotifierOptions): {
  stop(): Promise<void>;
} {
  const webhooks = readWebhooks(config.WARDEN_WEBHOOKS);
  const abortController = new AbortController();
  const { signal } = abortController;
  setMaxListeners(0, signal);

  /** Runs `step` until the notifier stops. Waits `idleDelayMs` after each run that returns false. */
  async function runLoop(idleDelayMs: number, step: () => Promise<boolean>): Promise<void> {
    while (!signal.aborted) {
      const waitMs = await step().then(
        (hasMoreWork) => (hasMoreWork ? 0 : idleDelayMs),
        (error: unknown) => {
          log.warn({ error: getErrorMessage(error) }, "The webhook queue is unavailable");
          return Math.max(idleDelayMs, ERROR_DELAY_MS);
        },
      );
      if (waitMs > 0) await sleep(waitMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Raises one alert a day for each webhook. The alert is a message too, so one for each loss would never end. */
  async function reportDroppedMessages(webhook: string, count: number, cause: string): Promise<void> {
    const message = `Dropped ${count} undelivered ${count === 1 ? "message" : "messages"} of the webhook "${webhook}", because ${cause}.`;
    log.error({ webhook, dropped: count }, message);
    const key = `webhook ${webhook} ${Temporal.Now.plainDateISO("UTC").toString()}`;
    await submitAlert({ type: "alert", kind: "webhook_dropped", key, message });
  }

  const loops = [
    runLoop(PRUNE_INTERVAL_MS, async () => {
      if (webhooks.length === 0) await pruneNotices(queue);
      for (const { webhook, count } of await pruneDeliveries(queue))
        await reportDroppedMessages(webhook, count, `of the limits of 3 days and ${MAX_QUEUED} waiting messages`);
      return false;
    }),
    ...(webhooks.length > 0 ? [runLoop(POLL_INTERVAL_MS, () => fanOutNotices(queue, webhooks, findApproval))] : []),
    ...webhooks.map((webhook) =>
      runLoop(POLL_INTERVAL_MS, async () => {
        const batchResult = await deliverBatch(queue, webhook, config.WARDEN_CONSOLE_URL, signal);
        if (batchResult?.goneCount)
          await reportDroppedMessages(webhook.name, batchResult.goneCount, "it responded with HTTP status 410 (Gone)");
        else if (batchResult?.error)
          log.warn({ webhook: webhook.name, error: batchResult.error }, "A webhook failed, and will be retried");
        return batchResult !== undefined;
      }),
    ),
  ];
  return {
    async stop() {
      abortController.abort();
      await Promise.all(loops);
    },
  };
}
