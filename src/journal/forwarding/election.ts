import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { findLeaderSession, LeaderTask, type TaskLogger } from "../../db/leader-task.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import type { Journal } from "../journal.ts";
import type { FollowerConnection } from "./follower-connection.ts";
import type { LeaderConnection } from "./leader-connection.ts";
import { connectToLeader, listenForFollowers, type PeerAddress } from "./transport.ts";

const TASK_NAME = "leader election";
const POLL_INTERVAL_MS = 500;
/** The leader publishes its address as the name of the session that holds its lock, so the address cannot outlive it. */
const SESSION_NAME = /^warden leader (\S+) (\d+)$/;

export interface ElectionOptions {
  journal: Journal;
  pool: pg.Pool;
  log: TaskLogger;
  /** Where to listen as the leader. With no `host`, the local address of the database connection is used. */
  address: { host: string | undefined; port: number };
  /** Returns the key that replicas share while the database session `leaderPid` is the leader. */
  deriveKey(leaderPid: number): Buffer;
}

/**
 * Elects one replica as the leader through a Postgres advisory lock, and connects the others to it. Every commit is
 * still a compare-and-swap, so two leaders or none only cost time.
 */
export class Election {
  readonly #options: ElectionOptions;
  readonly #task: LeaderTask;
  readonly #stopController = new AbortController();
  readonly #followLoopPromise: Promise<void>;
  /** The database session with which this replica last held the lock. */
  #ownPid: number | undefined;
  #leader: { pid: number; connection: LeaderConnection } | undefined;
  #lastFailure: string | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#task = new LeaderTask(TASK_NAME, options.pool, options.log);
    this.#task.start((signal, client) => this.#serveFollowers(signal, client));
    this.#followLoopPromise = this.#followLeaders(this.#stopController.signal);
  }

  /** Resolves once every forwarded command has its reply. */
  async stop(): Promise<void> {
    this.#stopController.abort();
    await Promise.all([this.#task.stop(), this.#followLoopPromise]);
  }

  async #serveFollowers(signal: AbortSignal, client: pg.Client): Promise<void> {
    const { journal, address: requested } = this.#options;
    const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
    this.#ownPid = rows[0]!.pid;
    const host = requested.host ?? (client.connection.stream as Socket).localAddress ?? "127.0.0.1";
    const followers = new Set<FollowerConnection>();
    const key = this.#options.deriveKey(this.#ownPid);
    const { server, address } = await listenForFollowers({ host, port: requested.port }, key, (stream) => {
      if (signal.aborted) return void stream.destroy();
      const follower = journal.serveFollower(stream);
      followers.add(follower);
      void follower.closed.then(() => followers.delete(follower));
    });
    try {
      const sessionName = `warden leader ${address.host} ${address.port}`;
      await client.query("SELECT set_config('application_name', $1, false)", [sessionName]);
      this.#task.markHealthy();
      this.#options.log.info(address, "This replica is the leader.");
      if (!signal.aborted) await once(signal, "abort");
    } finally {
      server.close();
      await Promise.all([...followers].map((follower) => follower.drain()));
    }
  }

  async #followLeaders(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The sequencer reports an outage of the database.
      await this.#updateLeader(signal).catch(() => undefined);
      await sleep(POLL_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
    }
    await this.#leader?.connection.drain();
  }

  async #updateLeader(signal: AbortSignal): Promise<void> {
    const session = await findLeaderSession(this.#options.pool, TASK_NAME);
    if (this.#leader?.connection.isOpen && this.#leader.pid === session?.pid) return;
    void this.#leader?.connection.drain();
    const [, host, port] = SESSION_NAME.exec(session?.name ?? "") ?? [];
    if (session && host && session.pid !== this.#ownPid && !signal.aborted)
      await this.#connect(session.pid, { host, port: Number(port) });
  }

  async #connect(pid: number, address: PeerAddress): Promise<void> {
    const { journal, log } = this.#options;
    // After a failover, a pooled connection can still be on the old primary, which has another leader.
    const client = journal.commitClient;
    if (!client || (await findLeaderSession(client, TASK_NAME))?.pid !== pid) return;
    try {
      const stream = await connectToLeader(address, this.#options.deriveKey(pid));
      if (journal.commitClient !== client) return void stream.destroy();
      this.#leader = { pid, connection: journal.followLeader(stream) };
      this.#lastFailure = undefined;
      log.info(address, "This replica forwards calls to the leader.");
    } catch (error) {
      const problem = getErrorMessage(error);
      if (problem !== this.#lastFailure)
        log.warn({ ...address, problem }, "The leader cannot be reached, so this replica commits its own calls.");
      this.#lastFailure = problem;
    }
  }
}
