import { parentPort, workerData } from "node:worker_threads";
import { parseEventStream } from "./event-stream.ts";
import { WardenError, type ErrorKind } from "../../shared/errors.ts";
import { reconcileStatements, type ReconcileOptions, type StatementFile } from "./reconcile.ts";
import type { Finding, Resolution, SkippedRow, Summary } from "./schema.ts";

// Reconciles one upload on a worker thread. The log's events arrive on standard input.

export interface WorkerInput {
  file: StatementFile;
  options: ReconcileOptions;
  /** The most findings, skipped rows and resolutions to return, each. */
  maxListLength: number;
}

export interface WorkerReport {
  summary: Summary;
  findings: Finding[];
  skipped: SkippedRow[];
  resolutions: Resolution[];
}

export type WorkerOutput = WorkerReport | { error: { code: string; message: string; kind: ErrorKind } };

async function createOutput({ file, options, maxListLength }: WorkerInput): Promise<WorkerOutput> {
  try {
    using report = await reconcileStatements([file], parseEventStream(process.stdin), options);
    return {
      summary: report.summary,
      findings: report
        .listFindingTexts()
        .take(maxListLength)
        .map((text) => JSON.parse(text) as Finding)
        .toArray(),
      skipped: Iterator.from(report.skippedRows).take(maxListLength).toArray(),
      resolutions: Iterator.from(report.resolutions).take(maxListLength).toArray(),
    };
  } catch (error) {
    if (!(error instanceof WardenError)) throw error;
    return { error: { code: error.code, message: error.message, kind: error.kind } };
  }
}

parentPort!.postMessage(await createOutput(workerData as WorkerInput));
