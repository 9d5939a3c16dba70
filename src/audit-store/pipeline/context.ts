import type { Pool } from "pg";
import type { KafkaSettings } from "../../kafka/settings.ts";
import type { AuditStore } from "../store/store.ts";
import type { TaskLogger } from "../../db/leader-task.ts";

/**
 * The delay after a partial batch, so that more events accumulate. Each iteration has a fixed cost of a few
 * milliseconds.
 */
export const LINGER_MS = 100;
export const IDLE_MS = 250;

export interface PipelineOptions {
  journal: Pool;
  store: AuditStore;
  /** The log's verifier keys. */
  keys: readonly string[];
  kafka?: KafkaSettings;
  log: TaskLogger;
  /** The tasks that this process may lead. Default: both. The relay runs only if `kafka` is set. */
  tasks?: readonly ("relay" | "archiver")[];
  /** Where the archiver copies checkpoints, and how often. */
  checkpoints?: { dir: string; everyMs: number };
  /** Called for conflicts, invalid messages and gaps on the topic. The same `key` may be reported repeatedly. */
  alert?: (alert: { kind: string; key: string; message: string }) => void;
}
