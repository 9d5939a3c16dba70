import { performance } from "node:perf_hooks";
import type { Duplex } from "node:stream";
import type pg from "pg";
import type { ClockReadings, Loss } from "../db/head-status.ts";
import type { ActivateCommand } from "../gate/commands/activate.ts";
import type { CommandResult, Command } from "../gate/commands/execute.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import type { Policy } from "../gate/policy.ts";
import type { StateEntry } from "../gate/state/entries.ts";
import type { Context } from "../gate/state/state.ts";
import { SINGLETON_KEYS } from "../gate/state/keys.ts";
import { readEntry } from "../gate/state/state.ts";
import { computeShortDigest } from "../shared/json.ts";
import { withTimeout } from "../shared/timeout.ts";
import { checkCapacity } from "./admission.ts";
import { FILL_REQUIRED } from "./batch.ts";
import type { ClockProblem } from "./clock/log-clock.ts";
import { probeCommit } from "./commit-probe.ts";
import { compactChanges } from "./compaction.ts";
import { CounterFill } from "./counter-fill.ts";
import { FollowerConnection } from "./forwarding/follower-connection.ts";
import { LeaderConnection } from "./forwarding/leader-connection.ts";
import { isForwardable } from "./forwarding/protocol.ts";
import type { Head } from "./head.ts";
import { createJob, type JobOptions } from "./job.ts";
import { formatLossMessage } from "./loss/loss-guard.ts";
import type { Replica } from "./replica.ts";
import type { SequencerOptions } from "./sequencer.ts";
import { Sequencer } from "./sequencer.ts";
import type { IndexPage, IndexQuery } from "./index-queries.ts";
import { queryIndexes } from "./index-queries.ts";

const MAX_FILL_ATTEMPTS = 3;
/** A commit this recent shows that commits work. */
const RECENT_COMMIT_MS = 250;
const READINESS_TIMEOUT_MS = 2500;
const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];

export interface Health {
  loss: Loss | undefined;
  clockProblem: ClockProblem | undefined;
  /** The error with which calls are refused, if they are. */
  refusal: WardenError | undefined;
  clocks: ClockReadings;
  clockDescription: string;
}

export interface JournalOptions extends SequencerOptions {
  /** The pool for all queries except those on the sequencer's connection. */
  queryPool: pg.Pool;
}

/** The interface through which commands and reads reach the state and the log. */
export class Journal {
  readonly #sequencer: Sequencer;
  readonly #options: JournalOptions;
  #leader: LeaderConnection | undefined;
  #lastCompaction: Promise<unknown> = Promise.resolve();
  #lastFill: Promise<unknown> = Promise.resolve();

  constructor(options: JournalOptions) {
    this.#options = options;
    this.#sequencer = new Sequencer(options);
    // The alert's commit also shares the loss with the other replicas. If it fails, maintenance retries it.
    this.#sequencer.onLoss = () => void this.raiseHealthAlerts().catch(() => undefined);
  }

  /** Log time. Use it instead of a wall clock for anything that expires. */
  get nowMs(): number {
    return this.#sequencer.clock.getNowMs();
  }

  /** The active policy as this replica last saw it. `readActivePolicy` checks the database for a newer one. */
  get policy(): Policy {
    if (!this.#sequencer.policy) throw new WardenError("no_policy", "No policy has been published.", "unavailable");
    return this.#sequencer.policy;
  }

  readActivePolicy(): Promise<Policy> {
    return this.read(({ policy }) => policy);
  }

  /** Whether this replica forwards its calls to a leader. */
  get isFollower(): boolean {
    return this.#leader?.isAvailable === true;
  }

  /** The connection on which this replica commits. */
  get commitClient(): pg.ClientBase | undefined {
    return this.#sequencer.replica?.client;
  }

  get queuedJobCount(): number {
    return this.#sequencer.queue.length;
  }

  /** The number of changed state entries that have not been compacted. */
  get uncompactedCount(): number {
    return this.#sequencer.replica?.cache.uncompactedCount ?? 0;
  }

  /** The number of events that the audit store does not have yet. */
  get backlog(): number {
    return this.#sequencer.replica?.backlog ?? 0;
  }

  /** The time since the last event in the log. */
  get idleMs(): number {
    const { replica } = this.#sequencer;
    return replica?.head ? this.nowMs - replica.head.atMs : 0;
  }

  /** Resolves once the command's event is durable. A refusal is recorded too, and then rejects with its error. */
  submit<C extends Command>(command: C, options?: JobOptions): Promise<CommandResult<C>> {
    if (command.type !== "activate") return this.#enqueueCommand(command, options);
    return this.#activatePolicy(command) as Promise<CommandResult<C>>;
  }

  /** Fills any new budget counters first, while other commands continue to commit. */
  async #activatePolicy(command: ActivateCommand): Promise<CommandResult<ActivateCommand>> {
    for (let attempt = 0; ; attempt++) {
      try {
        if (attempt === 0) return await this.#enqueueCommand(command);
        const activation = this.#lastFill.then(() => this.#fillAndActivate(command));
        this.#lastFill = activation.catch(() => undefined);
        return await activation;
      } catch (error) {
        if (error !== FILL_REQUIRED || attempt === MAX_FILL_ATTEMPTS) throw error;
      }
    }
  }

  async #fillAndActivate(command: ActivateCommand): Promise<CommandResult<ActivateCommand>> {
    const active = await this.read((context) => readEntry(context, SINGLETON_KEYS.policy));
    using fill = new CounterFill({
      pool: this.#options.queryPool,
      cache: this.#getReplica().cache,
      policy: command.policy,
      activeCounterIds: active?.meters ?? {},
      getNowMs: () => this.nowMs,
    });
    await this.compact();
    await fill.run(() => this.readActivePolicy());
    return await this.#enqueueCommand(command, { fill });
  }

  #enqueueCommand<C extends Command>(command: C, options: JobOptions = {}): Promise<CommandResult<C>> {
    return new Promise((resolve, reject) => {
      const job = createJob(command, options, resolve, reject);
      if (isForwardable(command) && this.#leader?.isAvailable) this.#leader.forwardJob(job, command);
      else this.#sequencer.add(job);
    });
  }

  /** Forwards the frequent commands to the leader at the other end of `stream`, for as long as it replies. */
  followLeader(stream: Duplex): LeaderConnection {
    return (this.#leader = new LeaderConnection(stream, this.#sequencer));
  }

  /** Commits the commands that the follower at the other end of `stream` forwards. */
  serveFollower(stream: Duplex): FollowerConnection {
    return new FollowerConnection(stream, this.#sequencer);
  }

  /**
   * Runs `reader` on the latest state committed by any replica. It may run more than once, and its writes are
   * discarded.
   */
  read<T>(reader: (context: Context) => T): Promise<T> {
    return new Promise((resolve, reject) => this.#sequencer.add(createJob(reader, {}, resolve, reject)));
  }

  async readHealth(): Promise<Health> {
    await this.readActivePolicy();
    const { clock, lossGuard } = this.#sequencer;
    const { head } = this.#getReplica();
    return {
      loss: lossGuard.getLoss(head),
      clockProblem: clock.findProblem(),
      refusal: this.#sequencer.findRefusal(head),
      clocks: clock.readClocks(),
      clockDescription: clock.describeClocks(),
    };
  }

  /** Raises one alert for each loss, and one a day for each clock error. Returns the health that it found. */
  async raiseHealthAlerts(): Promise<Health> {
    const health = await this.readHealth();
    const { loss, clockProblem } = health;
    if (loss) {
      const key = `commits_lost ${computeShortDigest(loss.checkpoint)}`;
      await this.submit({ type: "alert", kind: "commits_lost", key, message: formatLossMessage(loss) });
    }
    if (clockProblem) {
      const { code: kind, message, skewMs } = clockProblem;
      const key = `${kind} ${Math.round(skewMs / MINUTE_MS)} ${Math.floor(this.nowMs / DAY_MS)}`;
      await this.submit({ type: "alert", kind, key, message });
    }
    return health;
  }

  /** Throws an `unavailable` error that names the cause, unless a write call could be decided and committed now. */
  async checkReadiness(): Promise<void> {
    try {
      await withTimeout(this.#checkCommits(), READINESS_TIMEOUT_MS, "A test commit");
    } catch (cause) {
      if (cause instanceof WardenError && cause.code !== "unavailable") throw cause;
      const message = `Commits are failing: ${getErrorMessage((cause instanceof WardenError && cause.cause) || cause)}`;
      throw new WardenError("unavailable", message, "unavailable", { cause });
    }
  }

  async #checkCommits(): Promise<void> {
    const { refusal } = await this.readHealth();
    if (refusal) throw refusal;
    checkCapacity(this.#getReplica(), this.#options.maxBacklog, true);
    const { lastCommitMs } = this.#sequencer;
    // After a failure only a real commit is proof, because the probe's rows may fit where a batch's do not.
    if (lastCommitMs === undefined)
      await this.submit({ type: "heartbeat", keys: this.#options.getSigner().verifierKeys });
    else if (performance.now() - lastCommitMs > RECENT_COMMIT_MS) await probeCommit(this.#options.queryPool);
  }

  #getReplica(): Replica & { head: Head } {
    const { replica } = this.#sequencer;
    if (!replica?.head) throw new WardenError("unavailable", "The database connection was lost.", "unavailable");
    return replica as Replica & { head: Head };
  }

  async list<T extends StateEntry>(query: IndexQuery): Promise<IndexPage<T>> {
    await this.compact();
    return queryIndexes(this.#options.queryPool, query);
  }

  /**
   * Compacts all committed changes into the `cells` table. With `purge`, deletes expired entries even if nothing
   * changed.
   */
  async compact(purge = false): Promise<void> {
    await this.readActivePolicy();
    const compaction = this.#lastCompaction.then(async () => {
      const { cache, head } = this.#getReplica();
      const changes = cache.listUncompacted();
      if (changes.length === 0 && !purge) return;
      await compactChanges(this.#options.queryPool, head.size, changes);
      cache.markCompacted(head.size);
    });
    this.#lastCompaction = compaction.catch(() => undefined);
    await compaction;
  }

  /** Finishes the queued jobs, then releases the database connection. */
  async close(): Promise<void> {
    await this.#lastCompaction;
    await this.#sequencer.close();
  }
}
