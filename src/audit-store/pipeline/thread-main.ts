// The entry point of the worker thread that `PipelineThread` starts.
import { on } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import type pg from "pg";
import { openPool } from "../../db/database.ts";
import type { TaskLogger } from "../../db/leader-task.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { AuditStore } from "../store/store.ts";
import { startTasks } from "./tasks.ts";
import type { PoolSettings, ThreadData, ThreadMessage, ThreadRequest } from "./thread.ts";

function sendMessage(message: ThreadMessage): void {
  parentPort!.postMessage(message);
}

function createLogMethod(level: keyof TaskLogger): TaskLogger[keyof TaskLogger] {
  return (fields, message) => sendMessage({ type: "log", level, fields, message });
}

const log: TaskLogger = {
  info: createLogMethod("info"),
  warn: createLogMethod("warn"),
  error: createLogMethod("error"),
};

function openThreadPool({ url, options }: PoolSettings): pg.Pool {
  const onError = (error: Error): void => log.warn({ error: getErrorMessage(error) }, "A database connection was lost");
  return openPool(url, { ...options, onError });
}

const { pools, ...settings } = workerData as ThreadData;
const [journal, audit] = [openThreadPool(pools.journal), openThreadPool(pools.audit)];
const tasks = startTasks({
  ...settings,
  journal,
  store: new AuditStore(audit),
  log,
  alert: (alert) => sendMessage({ type: "alert", alert }),
});

for await (const [request] of on(parentPort!, "message") as AsyncIterable<[ThreadRequest]>) {
  if (request === "stop") break;
  if (request === "wake") tasks.wake();
  else sendMessage({ type: "problems", problems: await tasks.listProblems() });
}
await tasks.stop();
await Promise.all([journal.end(), audit.end()]);
// This ends only the thread. A socket to an unresponsive server would otherwise keep it running.
process.exit(0);
