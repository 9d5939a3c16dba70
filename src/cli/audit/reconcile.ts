import { createReadStream, createWriteStream, statSync } from "node:fs";
import { mkdtempDisposable, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { parseEventStream } from "../../analysis/reconcile/event-stream.ts";
import { parseReconcileOptions, type ReconcileParameters } from "../../analysis/reconcile/options.ts";
import { reconcileStatements, type StatementFile } from "../../analysis/reconcile/reconcile.ts";
import { applyResolutions } from "../../analysis/reconcile/resolve.ts";
import { readPackEvents } from "../../audit/pack/read.ts";
import type { Event } from "../../gate/events.ts";
import { configureServerHeap, limitHeapGrowth } from "../../server/heap.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { createProgressReporter, setFindingExitCode, writeStdout, type OutputOptions } from "../output.ts";
import { formatCsvReport, formatJsonReport, formatTextReport } from "./reconcile-format.ts";

export interface ReconcileFlags extends OutputOptions, ReconcileParameters {
  csv?: boolean;
  pack?: string;
  resolveHolds?: boolean;
}

/** A compressed workbook of this size can have 50,000 rows. */
const LARGE_INPUT_BYTES = 2 ** 20;
const OUTPUT_CHUNK_LENGTH = 1 << 16;

async function* fetchServiceEvents(): AsyncGenerator<Event> {
  const { fetchApi } = await import("../api.ts");
  const { body } = await fetchApi("GET", "/v1/audit/events", { role: "auditor" });
  yield* parseEventStream(body as AsyncIterable<Uint8Array>);
}

/** A statement is read more than once, so a pipe is first copied to a temporary directory, which `cleanup` removes. */
async function prepareFile(name: string, cleanup: AsyncDisposableStack): Promise<StatementFile> {
  // Standard input may be a socket, which cannot be opened by its path.
  const isStdin = name === "-" || name === "/dev/stdin";
  const stats = isStdin
    ? undefined
    : await stat(name).catch((cause: unknown) => {
        throw new WardenError("file_unreadable", `${name}: cannot be read: ${getErrorMessage(cause)}`);
      });
  if (stats && !stats.isFIFO() && !stats.isSocket()) return { name, path: name };
  const path = join(cleanup.use(await mkdtempDisposable(join(tmpdir(), "warden-statement-"))).path, "statement");
  await pipeline(isStdin ? process.stdin : createReadStream(name), createWriteStream(path));
  return { name, path };
}

export async function runReconcile(names: string[], flags: ReconcileFlags): Promise<void> {
  // Validate the arguments first, because reading the log can take a long time.
  const options = parseReconcileOptions(flags, Date.now());
  await using cleanup = new AsyncDisposableStack();
  const files = await Array.fromAsync(names, (name) => prepareFile(name, cleanup));

  // Limiting V8's young generation restarts the process, which would lose a pipe and is not worth it for small files.
  const isRestartable = files.every(({ name, path }) => name === path && !name.startsWith("/dev/"));
  const byteCount = files.reduce((sum, { path }) => sum + statSync(path).size, 0);
  if (isRestartable && byteCount > LARGE_INPUT_BYTES) configureServerHeap();
  else limitHeapGrowth(30);
  const progress = createProgressReporter("events");
  const events = flags.pack === undefined ? fetchServiceEvents() : readPackEvents(flags.pack);
  using report = await reconcileStatements(files, events, {
    ...options,
    onProgress: (count) => progress.update(count),
  });
  progress.end();
  const resolved = flags.resolveHolds
    ? await applyResolutions(report.resolutions, async (decision, body) => {
        const { callApi } = await import("../api.ts");
        await callApi("POST", `/v1/holds/${decision}/resolve`, { role: "admin", body });
      })
    : undefined;
  if (!report.summary.ok || resolved?.refused.length) setFindingExitCode();
  let chunk = "";
  for (const text of (flags.csv ? formatCsvReport : flags.json ? formatJsonReport : formatTextReport)(
    report,
    resolved,
  )) {
    if ((chunk += text).length < OUTPUT_CHUNK_LENGTH) continue;
    await writeStdout(chunk);
    chunk = "";
  }
  await writeStdout(chunk);
}
