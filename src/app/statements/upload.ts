import { mkdtempDisposable, open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseReconcileOptions, type ReconcileParameters } from "../../analysis/reconcile/options.ts";
import { applyResolutions, type ResolutionSummary } from "../../analysis/reconcile/resolve.ts";
import { reconcileInWorker } from "../../analysis/reconcile/run-worker.ts";
import type { SkippedRow } from "../../analysis/reconcile/schema.ts";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { exportEvents } from "../audit/export.ts";
import type { Dependencies } from "../dependencies.ts";
import { submitResult } from "../holds.ts";
import { addFindingKeys, raiseAlerts } from "./alerts.ts";
import { saveReport, type KeyedFinding, type StoredReport } from "./reports.ts";

export const MAX_STATEMENT_BYTES = 2 ** 30;
const MAX_LIST_LENGTH = 10_000;
const MAX_CONCURRENT_UPLOADS = 4;

export interface StatementUpload {
  name: string;
  content: AsyncIterable<Buffer>;
  /** The Content-Length, if the request has one. */
  byteCount: number | undefined;
  parameters: ReconcileParameters;
  resolveHolds: boolean;
  caller: { subject: string; roles: readonly string[] };
  signal: AbortSignal;
}

export interface UploadReport extends StoredReport {
  findings: KeyedFinding[];
  skipped: SkippedRow[];
  alerts_raised: number;
  resolved?: ResolutionSummary | undefined;
}

let activeUploadCount = 0;

function checkSize(byteCount: number): void {
  if (byteCount <= MAX_STATEMENT_BYTES) return;
  throw new WardenError(
    "body_too_large",
    `The statement is over ${MAX_STATEMENT_BYTES} bytes. Split it, or use \`warden audit reconcile\`.`,
    "too_large",
  );
}

async function writeContent(content: AsyncIterable<Buffer>, path: string): Promise<void> {
  await using file = await open(path, "wx", 0o600);
  let byteCount = 0;
  for await (const chunk of content) {
    checkSize((byteCount += chunk.length));
    await file.appendFile(chunk);
  }
}

/** Reconciles an uploaded statement with the whole log, stores the report and raises its alerts. */
export async function reconcileUpload(
  dependencies: Dependencies<"pool" | "journal" | "audit" | "pipeline">,
  upload: StatementUpload,
): Promise<UploadReport> {
  const { caller, resolveHolds, signal } = upload;
  if (resolveHolds && !caller.roles.includes("admin"))
    throw new WardenError("forbidden", "resolve_holds needs the role admin.", "forbidden");
  const options = parseReconcileOptions(upload.parameters, Date.now());
  checkSize(upload.byteCount ?? 0);
  if (activeUploadCount >= MAX_CONCURRENT_UPLOADS) {
    throw new WardenError(
      "overloaded",
      `${MAX_CONCURRENT_UPLOADS} statements are being reconciled. Nothing was done: send it again.`,
      "unavailable",
    );
  }
  activeUploadCount++;
  try {
    await using directory = await mkdtempDisposable(join(tmpdir(), "warden-statement-"));
    const file = { name: escapeInvisible(upload.name), path: join(directory.path, "statement") };
    await writeContent(upload.content, file.path);
    const { summary, skipped, resolutions, ...output } = await reconcileInWorker(
      { file, options: { ...options, maxWorkbookBytes: MAX_STATEMENT_BYTES }, maxListLength: MAX_LIST_LENGTH },
      await exportEvents(dependencies, {}),
      signal,
    );
    if (summary.finding_count > MAX_LIST_LENGTH)
      summary.notes.push(
        `Only the first ${MAX_LIST_LENGTH} findings are listed. \`warden audit reconcile\` lists all.`,
      );
    if (resolveHolds && resolutions.length === MAX_LIST_LENGTH)
      summary.notes.push(`One upload records at most ${MAX_LIST_LENGTH} results. Send the file again for the rest.`);
    const findings = addFindingKeys(output.findings);
    const report = await saveReport(dependencies.pool, caller.subject, summary, findings);
    const alertCount = await raiseAlerts(dependencies, report, findings);
    const resolved = resolveHolds
      ? await applyResolutions(resolutions, (decision, { reason, statement, ...result }) =>
          submitResult(dependencies, result, { decision, by: caller.subject, reason, statement }),
        )
      : undefined;
    return { ...report, findings, skipped, alerts_raised: alertCount, resolved };
  } finally {
    activeUploadCount--;
  }
}
