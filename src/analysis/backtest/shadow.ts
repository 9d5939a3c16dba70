import { fork, type ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { extname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { z } from "zod";
import { getErrorMessage } from "../../shared/errors.ts";
import { reportSchema, type Report } from "./report.ts";

// A shadow is a backtest that tails the log. Reading the log covers the calls of every replica and survives restarts.
// It runs in a child process, so that slow rules in a draft cannot delay live decisions.

const POLL_MS = 1000;
const LEASE_MS = 10_000;
const RETRY_MS = 15_000;

export const shadowSchema = z.object({
  version: z.string(),
  started_by: z.string(),
  started_at: z.string(),
  stopped_at: z.string().nullable(),
  behind: z.int().describe("The number of recorded events that the report does not cover yet."),
  problem: z.string().nullable().describe("Why it is not making progress."),
  report: reportSchema.nullable(),
});

export type Shadow = z.infer<typeof shadowSchema>;

export interface ShadowJob {
  journalUrl: string;
  auditUrl: string;
  version: string;
  fromSeq: number;
}

export type ShadowMessage = { position: number; report: string } | { problem: string };

interface ShadowRow {
  id: string;
  version: string;
  started_by: string;
  started_ms: number;
  from_seq: number;
  stopped_ms: number | null;
  position: number;
  report: string | null;
  problem: string | null;
}

/** Starts a shadow of `version` and replaces any other. Does nothing if a shadow of `version` is already running. */
export async function startShadow(pool: Pool, version: string, by: string): Promise<void> {
  await pool.query(
    `INSERT INTO shadow (version, started_by, from_seq, position) SELECT $1, $2, size, size FROM head
     ON CONFLICT (one) DO UPDATE SET
       (id, version, started_by, started_ms, from_seq, position, stopped_ms, report, problem, holder, lease_ms) =
       (excluded.id, $1, $2, excluded.started_ms, excluded.from_seq, excluded.position, NULL, NULL, NULL, NULL, 0)
     WHERE shadow.version <> $1 OR shadow.stopped_ms IS NOT NULL`,
    [version, by],
  );
}

/** Stops the running shadow and keeps its last report. */
export async function stopShadow(pool: Pool): Promise<void> {
  await pool.query("UPDATE shadow SET stopped_ms = clock_ms() WHERE stopped_ms IS NULL");
}

/** Reads the shadow's status. Waits up to `waitMs` for its report to cover all events committed so far. */
export async function readShadow(pool: Pool, waitMs = 0): Promise<Shadow | undefined> {
  const size = (await pool.query<{ size: number }>("SELECT size FROM head")).rows[0]?.size ?? 0;
  for (const deadline = Date.now() + waitMs; ; await sleep(100)) {
    const [row] = (await pool.query<ShadowRow>("SELECT * FROM shadow")).rows;
    if (!row) return undefined;
    const { version, started_by, started_ms, stopped_ms, problem, report } = row;
    const behind = stopped_ms === null ? Math.max(0, size - row.position) : 0;
    if (behind > 0 && problem === null && Date.now() < deadline) continue;
    const started_at = new Date(started_ms).toISOString();
    const stopped_at = stopped_ms === null ? null : new Date(stopped_ms).toISOString();
    return {
      version,
      started_by,
      started_at,
      stopped_at,
      behind,
      problem,
      report: JSON.parse(report ?? "null") as Report | null,
    };
  }
}

function startWorker(job: ShadowJob, onMessage: (message: ShadowMessage) => void): ChildProcess {
  const extension = extname(import.meta.url);
  const worker = fork(new URL(`./shadow-worker${extension}`, import.meta.url), {
    execArgv: [],
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  let hasReportedProblem = false;
  worker.on("message", (message: ShadowMessage) => {
    hasReportedProblem = "problem" in message;
    onMessage(message);
  });
  worker.on("error", (error) => onMessage({ problem: getErrorMessage(error) }));
  worker.on(
    "close",
    (code, signal) =>
      hasReportedProblem || onMessage({ problem: `The shadow worker exited with ${signal ?? `code ${code}`}.` }),
  );
  // The job contains database passwords. Other users of the host could read them from command-line arguments.
  worker.send(job);
  return worker;
}

export interface ShadowSupervisorOptions {
  pool: Pool;
  auditPool: Pool;
  onError: (error: unknown) => void;
}

/** Every replica runs this loop, and the lease holder runs the worker. Returns a function that stops the loop. */
export function startShadowSupervisor({ pool, auditPool, onError }: ShadowSupervisorOptions): () => Promise<void> {
  const urls = { journalUrl: pool.options.connectionString ?? "", auditUrl: auditPool.options.connectionString ?? "" };
  const holder = randomUUID();
  const stopController = new AbortController();
  let running: { id: string; worker: ChildProcess; failedAt?: number } | undefined;
  let pendingSave: Promise<unknown> = Promise.resolve();

  function saveMessage(id: string, message: ShadowMessage): void {
    if (running?.id !== id) return;
    if ("problem" in message) running.failedAt = Date.now();
    const { position = null, report = null, problem = null } = message as Partial<ShadowRow>;
    // A restarted worker processes old events first. Its reports must not replace one with a higher `position`.
    const sql = `UPDATE shadow SET position = coalesce($2::bigint, position), report = coalesce($3, report), problem = $4
                 WHERE id = $1 AND stopped_ms IS NULL AND coalesce($2::bigint >= position, true)`;
    pendingSave = pendingSave.then(() => pool.query(sql, [id, position, report, problem])).catch(onError);
  }

  function stopWorker(): void {
    running?.worker.removeAllListeners("close").removeAllListeners("message").kill("SIGKILL");
    running = undefined;
  }

  async function renewLeaseAndSyncWorker(): Promise<void> {
    const { rows } = await pool.query<ShadowRow>(
      `UPDATE shadow SET holder = $1, lease_ms = clock_ms() + $2
       WHERE stopped_ms IS NULL AND (holder = $1 OR lease_ms - clock_ms() NOT BETWEEN 0 AND 2 * $2)
       RETURNING id, version, from_seq`,
      [holder, LEASE_MS],
    );
    const [row] = rows;
    if (running?.id !== row?.id || Date.now() - (running?.failedAt ?? Infinity) > RETRY_MS) stopWorker();
    if (!row || running) return;
    const job = { ...urls, version: row.version, fromSeq: row.from_seq };
    running = { id: row.id, worker: startWorker(job, (message) => saveMessage(row.id, message)) };
  }

  const loop = (async () => {
    while (!stopController.signal.aborted) {
      await renewLeaseAndSyncWorker().catch(onError);
      await sleep(POLL_MS, undefined, { signal: stopController.signal }).catch(() => undefined);
    }
  })();

  return async () => {
    stopController.abort();
    await loop;
    const heldLease = running !== undefined;
    stopWorker();
    await pendingSave;
    if (heldLease) await pool.query("UPDATE shadow SET lease_ms = 0 WHERE holder = $1", [holder]).catch(onError);
  };
}
