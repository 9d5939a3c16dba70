import { once } from "node:events";
import { extname } from "node:path";
import { pipeline } from "node:stream/promises";
import { Worker } from "node:worker_threads";
import { WardenError } from "../../shared/errors.ts";
import type { WorkerInput, WorkerOutput, WorkerReport } from "./worker.ts";

const WORKER_URL = new URL(`./worker${extname(import.meta.url)}`, import.meta.url);
const MAX_WORKER_HEAP_MB = 1024;

/** Reconciles a file on a worker thread, so that the calling thread only forwards `eventBytes`. */
export async function reconcileInWorker(
  input: WorkerInput,
  eventBytes: AsyncIterable<Buffer>,
  signal: AbortSignal,
): Promise<WorkerReport> {
  const worker = new Worker(WORKER_URL, {
    workerData: input,
    stdin: true,
    resourceLimits: { maxOldGenerationSizeMb: MAX_WORKER_HEAP_MB },
  });
  const forwarding = new AbortController();
  try {
    const message = once(worker, "message", { signal }) as Promise<[WorkerOutput]>;
    const forwarded = pipeline(eventBytes, worker.stdin!, { signal: forwarding.signal }).then(() => message);
    const [output] = await Promise.race([message, forwarded]);
    if ("error" in output) throw new WardenError(output.error.code, output.error.message, output.error.kind);
    return output;
  } finally {
    forwarding.abort();
    await worker.terminate();
  }
}
