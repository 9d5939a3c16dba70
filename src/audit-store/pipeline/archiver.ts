import pg from "pg";
import type { LeaderTask } from "../../db/leader-task.ts";
import { WardenError } from "../../shared/errors.ts";
import { AuditStore } from "../store/store.ts";
import { compareWithStore } from "./check.ts";
import type { PipelineOptions } from "./context.ts";
import { archiveFromOutbox } from "./outbox-archiver.ts";
import { abandonLostEvents } from "./recovery.ts";

/** Error codes that need an operator's intervention, and so raise an alert. */
const ALERT_ERROR_CODES = ["log_conflict", "journal_behind", "journal_forked", "store_behind", "outbox_damaged"];

/** Fills the audit store from the topic, or from the outbox when there is no broker. */
export async function runArchiver(
  sharedOptions: PipelineOptions,
  task: LeaderTask,
  signal: AbortSignal,
): Promise<void> {
  // A dedicated connection: searches cannot starve it, and the indexer caches its incomplete block per connection.
  const pool = new pg.Pool({ ...sharedOptions.store.pool.options, max: 1 }).on("error", () => undefined);
  const options = { ...sharedOptions, store: new AuditStore(pool) };
  const { journal, store, kafka, alert } = options;
  try {
    const acknowledgedSize = await abandonLostEvents(options);
    await compareWithStore(journal, store);
    if (!kafka) return await archiveFromOutbox(options, task, signal);
    // Imported on demand, so that a thread with no broker does not load the Kafka client.
    const { archiveFromTopic } = await import("./topic-archiver.ts");
    await archiveFromTopic(options, kafka, acknowledgedSize, task, signal);
  } catch (error) {
    if (error instanceof WardenError && ALERT_ERROR_CODES.includes(error.code)) {
      const key = `${error.code}:${await store.readSize()}`;
      alert?.({ kind: error.code, key, message: `The archiver has halted. ${error.message}` });
    }
    throw error;
  } finally {
    await pool.end();
  }
}
