import { LeaderTask } from "../../db/leader-task.ts";
import { runArchiver } from "./archiver.ts";
import type { PipelineOptions } from "./context.ts";

export type TaskName = "relay" | "archiver";

/** Controls the relay and the archiver of this process, on whichever thread they run. */
export interface PipelineTasks {
  /** Ends the delay between iterations. */
  wake(): void;
  /** The current error message of each failing task. */
  listProblems(): Promise<string[]>;
  /** Finishes the current iteration. Unprocessed events stay in the outbox. */
  stop(): Promise<void>;
}

/** Lists the tasks that `options` enable. The relay needs a broker. */
export function listEnabledTasks(options: Pick<PipelineOptions, "kafka" | "tasks">): TaskName[] {
  const { kafka, tasks = ["relay", "archiver"] } = options;
  return tasks.filter((name) => name === "archiver" || kafka);
}

/** Runs each enabled task on the calling thread while it holds its lock. Errors are logged and never thrown. */
export function startTasks(options: PipelineOptions): PipelineTasks {
  const tasks = listEnabledTasks(options).map((name) => {
    const task = new LeaderTask(name, options.journal, options.log);
    task.start(async (signal) => {
      if (name === "archiver") return runArchiver(options, task, signal);
      const { runRelay } = await import("./relay.ts");
      return runRelay(options, options.kafka!, task, signal);
    });
    return task;
  });
  return {
    wake: () => tasks.forEach((task) => task.wake()),
    listProblems: () => Promise.resolve([...new Set(tasks.flatMap((task) => task.lastError ?? []))]),
    async stop(): Promise<void> {
      await Promise.all(tasks.map((task) => task.stop()));
    },
  };
}
