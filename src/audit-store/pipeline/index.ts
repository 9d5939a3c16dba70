import { setTimeout as sleep } from "node:timers/promises";
import { WardenError } from "../../shared/errors.ts";
import { readKafkaSettings } from "../../kafka/settings.ts";
import type { PipelineOptions } from "./context.ts";
import type { PipelineEnv } from "./env.ts";
import { readPositions } from "./outbox.ts";
import { startTasks, type PipelineTasks } from "./tasks.ts";

export type { PipelineOptions } from "./context.ts";

export interface Lag {
  /** Events in the journal. */
  size: number;
  /** Null if no broker is configured. */
  relayed: number | null;
  archived: number;
  /** Events that the outbox holds. */
  backlog: number;
  /** The number of quarantined topic messages, capped at 10,000. */
  quarantined: number;
  /** Positions with two validly signed versions. */
  conflicts: number;
  /** The current error messages of this process's relay and archiver. */
  problems: string[];
}

export interface Pipeline {
  /**
   * Resolves with the journal's size at the time of the call, once the store has that many events. Throws
   * `audit_behind` if the store makes no progress for `stallTimeoutMs`.
   */
  waitUntilArchived(stallTimeoutMs?: number): Promise<number>;
  /** The journal's newest signed checkpoint, or "" before its first event. */
  readCheckpoint(): Promise<string>;
  readLag(): Promise<Lag>;
  /** Finishes the current iteration. Unprocessed events stay in the outbox. */
  stop(): Promise<void>;
}

/** The options that come from the environment. */
export function readPipelineSettings(env: PipelineEnv): Pick<PipelineOptions, "kafka" | "tasks" | "checkpoints"> {
  const { WARDEN_PIPELINE: mode, WARDEN_CHECKPOINT_DIR: directory, WARDEN_CHECKPOINT_EVERY_S: intervalSeconds } = env;
  return {
    kafka: readKafkaSettings(env),
    tasks: (["relay", "archiver"] as const).filter((task) => mode === "all" || mode === task),
    checkpoints: directory === undefined ? undefined : { dir: directory, everyMs: intervalSeconds * 1000 },
  };
}

/** Reports the progress of `tasks`. By default, it starts the relay and the archiver on the calling thread. */
export function startPipeline(options: PipelineOptions, tasks: PipelineTasks = startTasks(options)): Pipeline {
  const { journal, store, kafka } = options;
  return {
    async waitUntilArchived(stallTimeoutMs = 15_000): Promise<number> {
      const { size } = await readPositions(journal);
      let archived = await store.readSize();
      if (archived < size) tasks.wake();
      for (let delayMs = 2, lastProgressMs = Date.now(); archived < size; delayMs = Math.min(100, delayMs * 1.3)) {
        if (Date.now() - lastProgressMs > stallTimeoutMs) {
          const explanation =
            (await tasks.listProblems()).join(" ") || "Check that the relay and the archiver are running.";
          throw new WardenError(
            "audit_behind",
            `The audit store has ${archived} of ${size} events. ${explanation}`,
            "unavailable",
          );
        }
        await sleep(delayMs);
        const currentSize = await store.readSize();
        if (currentSize > archived) lastProgressMs = Date.now();
        archived = currentSize;
      }
      return size;
    },

    readCheckpoint: async (): Promise<string> => (await readPositions(journal)).checkpoint,

    async readLag(): Promise<Lag> {
      const archived = await store.readSize();
      const { size, relayed, outboxStart } = await readPositions(journal);
      const { rows } = await store.pool.query<Pick<Lag, "quarantined" | "conflicts">>(
        `SELECT (SELECT count(*) FROM (SELECT FROM audit_quarantine LIMIT 10000) q) AS quarantined,
                (SELECT count(*) FROM audit_conflicts) AS conflicts`,
      );
      const counts = rows[0] as Pick<Lag, "quarantined" | "conflicts">;
      return {
        size,
        relayed: kafka ? relayed : null,
        archived,
        backlog: size - outboxStart,
        ...counts,
        problems: await tasks.listProblems(),
      };
    },

    stop: () => tasks.stop(),
  };
}
