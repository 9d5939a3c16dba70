import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { getErrorMessage } from "../shared/errors.ts";

export interface TaskLogger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

const STANDBY_POLL_MS = 500;
const PING_MS = 2000;
/**
 * After this idle time, Postgres terminates the session of a frozen or disconnected leader, which releases the lock.
 */
const IDLE_SESSION_TIMEOUT_MS = 10_000;
const MAX_RETRY_MS = 2000;

/** `client` is the connection that holds the lock. */
type LeaderWork = (signal: AbortSignal, client: pg.Client) => Promise<void>;

const LEADER_SESSION_SQL = `
  SELECT pid, application_name AS name FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE locktype = 'advisory' AND granted AND database = datid AND datname = current_database()
    AND classid = 'outbox'::regclass AND objid = hashtext($1)::oid AND objsubid = 2`;

/** Returns the process id and the `application_name` of the session that leads the task `taskName`. */
export async function findLeaderSession(
  client: pg.Pool | pg.ClientBase,
  taskName: string,
): Promise<{ pid: number; name: string } | undefined> {
  const query = { name: "find_leader", text: LEADER_SESSION_SQL, values: [taskName] };
  return (await client.query<{ pid: number; name: string }>(query)).rows[0];
}

/** A task that one process runs at a time. It restarts after every failure, and fails over if the leader is lost. */
export class LeaderTask {
  /** The message of the last failure. Cleared when the task makes progress again. */
  lastError: string | undefined;
  readonly #name: string;
  readonly #pool: pg.Pool;
  readonly #log: TaskLogger;
  readonly #stopController = new AbortController();
  #loopPromise: Promise<void> = Promise.resolve();
  #failureCount = 0;
  #cancelSleep: (() => void) | undefined;
  #isWakeRequested = false;

  constructor(name: string, pool: pg.Pool, log: TaskLogger) {
    this.#name = name;
    this.#pool = pool;
    this.#log = log;
  }

  /**
   * `work` must return when its signal aborts. It must tolerate a concurrent stale leader, which the lock cannot
   * prevent.
   */
  start(work: LeaderWork): void {
    this.#loopPromise = this.#runWithRetries(work);
  }

  async stop(): Promise<void> {
    this.#stopController.abort();
    this.wake();
    await this.#loopPromise;
  }

  /** The task calls this after each successful iteration. */
  markHealthy(): void {
    if (this.lastError !== undefined) this.#log.info({ task: this.#name }, `The ${this.#name} has recovered.`);
    this.lastError = undefined;
    this.#failureCount = 0;
  }

  /** Sleeps for `ms` milliseconds, or until `wake` is called. */
  async sleep(ms: number): Promise<void> {
    if (!this.#isWakeRequested) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, ms);
        this.#cancelSleep = (): void => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    this.#isWakeRequested = false;
  }

  wake(): void {
    this.#isWakeRequested = true;
    this.#cancelSleep?.();
  }

  async #runWithRetries(work: LeaderWork): Promise<void> {
    while (!this.#stopController.signal.aborted) {
      try {
        await this.#runAsLeader(work);
      } catch (error) {
        const problem = getErrorMessage(error);
        if (problem !== this.lastError)
          this.#log.error({ task: this.#name, problem }, `The ${this.#name} failed and will be retried.`);
        this.lastError = problem;
        await this.#sleepUnlessStopped(Math.min(MAX_RETRY_MS, 50 * 2 ** this.#failureCount++));
      }
    }
  }

  async #sleepUnlessStopped(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.#stopController.signal }).catch(() => undefined);
  }

  async #runAsLeader(work: LeaderWork): Promise<void> {
    // A dedicated connection, so that holding the lock does not occupy the pool that decides calls.
    const client = new pg.Client(this.#pool.options);
    const leadership = new AbortController();
    const abortLeadership = (): void => leadership.abort();
    client.on("error", abortLeadership);
    let pingTimer: NodeJS.Timeout | undefined;
    try {
      await client.connect();
      await client.query(`SET idle_session_timeout = ${IDLE_SESSION_TIMEOUT_MS}`);
      const lockSql = "SELECT pg_try_advisory_lock('outbox'::regclass::int, hashtext($1)) AS held";
      while (!(await client.query<{ held: boolean }>(lockSql, [this.#name])).rows[0]?.held) {
        this.lastError = undefined;
        await this.#sleepUnlessStopped(STANDBY_POLL_MS);
        if (this.#stopController.signal.aborted) return;
      }
      pingTimer = setInterval(() => void client.query("SELECT").catch(abortLeadership), PING_MS);
      this.#stopController.signal.addEventListener("abort", abortLeadership);
      if (!this.#stopController.signal.aborted) await work(leadership.signal, client);
    } finally {
      this.#stopController.signal.removeEventListener("abort", abortLeadership);
      clearInterval(pingTimer);
      // Not awaited: an unresponsive server would never complete the disconnect.
      void client.end().catch(() => undefined);
    }
  }
}
