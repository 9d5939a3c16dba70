import type { Command } from "../gate/commands/execute.ts";
import type { Context } from "../gate/state/state.ts";
import type { CounterFill } from "./counter-fill.ts";

export interface Job {
  /** A command, or a function that only reads. */
  work: Command | ((context: Context) => unknown);
  /**
   * The caller whose quota the job counts against. Operator actions and timers have none: they run first and are never
   * rejected.
   */
  owner: string | undefined;
  /** The size of the request that produced the command. */
  bytes: number;
  /** A record's text, stored with its event. */
  text: string | undefined;
  /** Keys that an earlier attempt read and the cache did not have. */
  requiredKeys: string[] | undefined;
  /** For a forwarded command: the log time after which it must not run, because its sender no longer waits for it. */
  deadlineMs: number | undefined;
  /** For an activation: the new budget counters, filled in advance. */
  fill: CounterFill | undefined;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Whether the job changes the policy or the `head` status that the other jobs of a batch would run under. */
export function isExclusive({ work }: Job): boolean {
  return typeof work !== "function" && (work.type === "activate" || work.type === "acknowledgement");
}

/** Whether the job may finish without an event, in which case no compare-and-swap validates what it read. */
export function mayBeReadOnly({ work }: Job): boolean {
  return typeof work === "function" || work.type === "timer" || work.type === "alert";
}

export function isStop({ work }: Job): boolean {
  return typeof work === "object" && work.type === "stop";
}

/** Returns the caller whose queue quota `command` counts against. Operator actions and timers have no quota. */
function getQueueOwner(command: Command): string | undefined {
  switch (command.type) {
    case "decide":
      return command.prepared.call.agent;
    case "result":
      return command.surface === undefined ? undefined : `\n${command.by}`;
    case "record":
    case "refusal":
      return `\n${command.type} ${command.by ?? ""}`;
    default:
      return undefined;
  }
}

export type JobOptions = Partial<Pick<Job, "bytes" | "text" | "fill" | "deadlineMs">>;

export function createJob(work: Job["work"], options: JobOptions, resolve: Job["resolve"], reject: Job["reject"]): Job {
  const { text, bytes = text?.length ?? 0, fill, deadlineMs } = options;
  const owner = typeof work === "function" ? undefined : getQueueOwner(work);
  return { work, owner, bytes, text, requiredKeys: undefined, deadlineMs, fill, resolve, reject };
}
