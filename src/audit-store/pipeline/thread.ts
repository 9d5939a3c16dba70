import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import type { PoolOptions } from "../../db/database.ts";
import type { TaskLogger } from "../../db/leader-task.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import type { PipelineOptions } from "./context.ts";
import type { PipelineTasks } from "./tasks.ts";

const ENTRY_URL = new URL(`./thread-main${extname(import.meta.url)}`, import.meta.url);
/** The archiver retains few objects, so a small young generation costs it little time. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };
const RESTART_DELAY_MS = 1000;

/** The arguments of `openPool`. A pool cannot be shared between threads. */
export interface PoolSettings {
  url: string;
  options: Omit<PoolOptions, "onError">;
}

export interface ThreadData extends Pick<PipelineOptions, "keys" | "kafka" | "tasks" | "checkpoints"> {
  pools: { journal: PoolSettings; audit: PoolSettings };
}

export type ThreadRequest = "wake" | "list_problems" | "stop";

export type ThreadMessage =
  | { type: "log"; level: keyof TaskLogger; fields: object; message: string }
  | { type: "alert"; alert: Parameters<NonNullable<PipelineOptions["alert"]>>[0] }
  | { type: "problems"; problems: string[] };

/** Runs the relay and the archiver on a worker thread, so that they delay no call. Restarts the thread if it fails. */
export class PipelineThread implements PipelineTasks {
  readonly #data: ThreadData;
  readonly #log: TaskLogger;
  readonly #alert: PipelineOptions["alert"];
  /** Undefined between a failure and the restart. */
  #worker: Worker | undefined;
  #exited: Promise<void> = Promise.resolve();
  #restartTimer: NodeJS.Timeout | undefined;
  #failure = "";
  #isStopping = false;
  readonly #problemResolvers: ((problems: string[]) => void)[] = [];

  constructor({ keys, kafka, tasks, checkpoints, log, alert }: PipelineOptions, pools: ThreadData["pools"]) {
    this.#data = { keys, kafka, tasks, checkpoints, pools };
    this.#log = log;
    this.#alert = alert;
    this.#startWorker();
  }

  wake(): void {
    this.#sendRequest("wake");
  }

  listProblems(): Promise<string[]> {
    if (!this.#worker) return Promise.resolve(this.#isStopping ? [] : [this.#failure]);
    this.#sendRequest("list_problems");
    return new Promise((resolve) => this.#problemResolvers.push(resolve));
  }

  stop(): Promise<void> {
    this.#isStopping = true;
    clearTimeout(this.#restartTimer);
    this.#sendRequest("stop");
    return this.#exited;
  }

  #sendRequest(request: ThreadRequest): void {
    this.#worker?.postMessage(request);
  }

  #startWorker(): void {
    const worker = (this.#worker = new Worker(ENTRY_URL, {
      name: "pipeline",
      workerData: this.#data,
      resourceLimits: RESOURCE_LIMITS,
    }));
    let cause: string | undefined;
    worker.on("message", (message: ThreadMessage) => this.#handleMessage(message));
    worker.on("error", (error) => (cause = getErrorMessage(error)));
    this.#exited = new Promise((resolve) => {
      worker.on("exit", (exitCode) => {
        this.#handleExit(cause ?? `exit code ${exitCode}`);
        resolve();
      });
    });
  }

  #handleMessage(message: ThreadMessage): void {
    if (message.type === "log") this.#log[message.level](message.fields, message.message);
    else if (message.type === "alert") this.#alert?.(message.alert);
    else this.#problemResolvers.shift()?.(message.problems);
  }

  #handleExit(cause: string): void {
    this.#worker = undefined;
    this.#failure = `The thread of the relay and the archiver failed: ${cause}`;
    for (const resolve of this.#problemResolvers.splice(0)) resolve(this.#isStopping ? [] : [this.#failure]);
    if (this.#isStopping) return;
    this.#log.error({ problem: cause }, "The thread of the relay and the archiver failed and will be restarted.");
    this.#restartTimer = setTimeout(() => this.#startWorker(), RESTART_DELAY_MS);
  }
}
