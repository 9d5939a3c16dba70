import { performance } from "node:perf_hooks";
import { setImmediate } from "node:timers/promises";
import type pg from "pg";
import type { Event } from "../gate/events.ts";
import type { Policy } from "../gate/policy.ts";
import type { Signer } from "../merkle/index.ts";
import { WardenError } from "../shared/errors.ts";
import { checkAdmission } from "./admission.ts";
import { buildAppend } from "./append.ts";
import { FILL_REQUIRED, runBatch, type Batch } from "./batch.ts";
import type { HostClocks } from "./clock/host-clocks.ts";
import { LogClock } from "./clock/log-clock.ts";
import { createCommitError } from "./commit-error.ts";
import { CommitPipeline } from "./commit-pipeline.ts";
import { ConflictTracker } from "./conflict-tracker.ts";
import { planFetch, type FetchPlan } from "./fetch-plan.ts";
import { LOCK_IDLE_TIMEOUT_MS, lockHead, unlockHead, type Head } from "./head.ts";
import { isExclusive, isStop, mayBeReadOnly, type Job } from "./job.ts";
import { LossGuard, type Witness } from "./loss/loss-guard.ts";
import { computeNextStatus } from "./next-status.ts";
import type { PolicyCache } from "./policy-cache.ts";
import { JobQueue } from "./queue.ts";
import { HEAD_REGRESSED, Replica } from "./replica.ts";

/** The queue returns an activation as a batch of its own, so only the first job can be one. */
function getActivatedPolicy(firstJob: Job | undefined): Policy | undefined {
  const work = firstJob?.work;
  return typeof work === "object" && work.type === "activate" ? work.policy : undefined;
}

function acceptsClock([job]: Job[]): boolean {
  return typeof job?.work === "object" && job.work.type === "acknowledgement" && job.work.subject === "clock";
}

export interface SequencerOptions {
  /** Its connections must be in pipeline mode. */
  pool: pg.Pool;
  getSigner(): Signer;
  policies: PolicyCache;
  witness: Witness;
  hostClocks?: HostClocks;
  maxQueue: number;
  /** How many events may wait for the archiver before write calls are refused. At twice this number, all calls are. */
  maxBacklog: number;
  /** Called with the events of each batch once it is durable. */
  onCommit?(events: Event[]): void;
  onError(error: unknown): void;
}

/**
 * Puts jobs in order and commits them in batches. A batch passes through these stages:
 *
 * 1. `JobQueue` collects the jobs that arrive while earlier batches are handled.
 * 2. `planFetch` finds the jobs whose state entries are not cached.
 * 3. `runBatch` executes the others, on the changes of the batches in flight.
 * 4. `buildAppend` signs the events. Its statement also fetches the missing entries, for the next batch.
 * 5. `CommitPipeline` sends the statement, and applies the changes once it has committed.
 *
 * The statement is a compare-and-swap on the head. `ConflictTracker` says when the head must be locked instead.
 */
export class Sequencer {
  readonly queue: JobQueue;
  replica: Replica | undefined;
  policy: Policy | undefined;
  readonly clock: LogClock;
  readonly lossGuard: LossGuard;
  /** The `performance.now()` of the last commit. -Infinity before the first, and undefined after a failed batch. */
  lastCommitMs: number | undefined = -Infinity;
  /** The head after this replica's last commit. */
  committedHead: Head | undefined;
  /** Called when this replica has detected lost commits. */
  onLoss: (() => void) | undefined;
  readonly #options: SequencerOptions;
  readonly #conflicts = new ConflictTracker();
  readonly #pipeline = new CommitPipeline(() => this.#wake?.());
  #running: Promise<void> | undefined;
  #wake: (() => void) | undefined;
  /** The queue's length when it last failed to yield a batch that can follow those in flight. */
  #blockedQueueLength = 0;

  constructor(options: SequencerOptions) {
    this.#options = options;
    this.queue = new JobQueue(options.maxQueue);
    this.clock = new LogClock(options.hostClocks);
    this.lossGuard = new LossGuard(options.witness);
  }

  /** Returns the error that refuses calls at `head`, if commits were lost or the clock cannot be trusted. */
  findRefusal(head: Head): WardenError | undefined {
    const lossRefusal = this.lossGuard.findRefusal(head);
    const problem = lossRefusal ? undefined : this.clock.findProblem();
    return problem?.code === "clock_untrusted"
      ? new WardenError(problem.code, problem.message, "unavailable")
      : lossRefusal;
  }

  /** Whether this replica is connected to the database and has no reason to refuse calls. */
  get isServing(): boolean {
    const head = this.replica?.head;
    return head !== undefined && !this.lossGuard.needsComparison && !this.findRefusal(head);
  }

  /** Queues `job`, or rejects it if a limit has been reached. */
  add(job: Job): void {
    try {
      if (this.replica) checkAdmission(job, this.replica, this.#options.maxBacklog);
      this.queue.add(job);
    } catch (error) {
      return job.reject(error);
    }
    this.#running ??= this.#processQueue();
    if (this.#canStartBatch()) this.#wake?.();
  }

  async close(): Promise<void> {
    await this.#running;
    this.#discardReplica(this.replica);
  }

  #canStartBatch(): boolean {
    const { length } = this.queue;
    return (this.#pipeline.isEmpty || length >= 2 * this.#blockedQueueLength) && this.#pipeline.canSendBatch(length);
  }

  async #processQueue(): Promise<void> {
    // Yield once, so that requests that are already readable join the first batch. Later batches start immediately, so
    // that the process writes responses and reads new requests while a batch waits for the database.
    await setImmediate();
    while (this.queue.length > 0 || !this.#pipeline.isEmpty) {
      let jobs: Job[] = [];
      try {
        if (this.#pipeline.hasReply) await this.#finishOldestBatch();
        else if (this.#canStartBatch()) await this.#startBatch((jobs = this.queue.take()));
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      } catch (cause) {
        // The batches may or may not have committed, so the cache must be discarded.
        const failedJobs = [...this.#pipeline.clear(), ...jobs];
        this.#discardReplica(this.replica);
        if (cause === HEAD_REGRESSED) this.queue.retry(failedJobs);
        else this.#rejectJobs(failedJobs, cause);
      }
      this.#wake = undefined;
    }
    this.#running = undefined;
  }

  async #startBatch(jobs: Job[]): Promise<void> {
    this.replica?.cache.trim();
    this.#blockedQueueLength = 0;
    if (this.#sendFromCache(jobs)) return;
    if (this.#pipeline.isEmpty) return this.#sendAfterRefresh(jobs, this.replica ?? (await this.#connect()));
    this.queue.retry(jobs);
    this.#blockedQueueLength = this.queue.length;
  }

  /** Sends a batch without reading the head, if its compare-and-swap can validate the cache. Returns whether it did. */
  #sendFromCache(jobs: Job[]): boolean {
    const { replica } = this;
    if (!replica?.head || this.#conflicts.needsLock || this.lossGuard.needsComparison) return false;
    // A follower saves the leader's heads, so it can know that its cache is behind.
    if (replica.head.size < this.lossGuard.savedSize) return false;
    // A stop is not sent behind a batch that may be blocked, because it would fail with that batch.
    if (!this.#pipeline.isEmpty && jobs.some(isStop)) return false;
    if (isExclusive(jobs[0]!) || replica.activePolicy?.version !== this.policy?.version) return false;
    const plan = planFetch(replica, jobs, this.#conflicts.assumesAbsence);
    if (plan.readyJobs.every(mayBeReadOnly)) return false;
    return this.#executeAndSend(replica, plan, false).lines.length > 0;
  }

  /** Reads the head and the entries that `jobs` need, and then runs them. No batch may be in flight. */
  async #sendAfterRefresh(jobs: Job[], replica: Replica): Promise<void> {
    const { client } = replica;
    if (this.lossGuard.needsComparison) await this.#checkForLostCommits(replica);
    const isLocked = isExclusive(jobs[0]!) || (this.#conflicts.needsLock && !jobs.every(mayBeReadOnly));
    const { missingKeys } = planFetch(replica, jobs, false);
    const { savedSize } = this.lossGuard;
    const [, head] = await Promise.all([isLocked && lockHead(client), replica.refresh(missingKeys)]);
    if (head.size < savedSize) throw HEAD_REGRESSED;
    this.lossGuard.saveHead(head);

    const version = replica.activePolicy?.version;
    if (version !== undefined && version !== this.policy?.version) {
      // Loading can be slow, so release the head lock for the other replicas.
      if (isLocked) await unlockHead(client);
      this.policy = await this.#options.policies.load(version);
      return this.#sendAfterRefresh(jobs, replica);
    }

    // The lock keeps further holds from committing between this step and the activation.
    const fill = jobs[0]?.fill;
    if (fill && !(await fill.finish(replica.cache))) {
      await client.query("ROLLBACK");
      return jobs[0]!.reject(FILL_REQUIRED);
    }

    const batch = this.#executeAndSend(replica, { readyJobs: jobs }, isLocked);
    if (batch.lines.length > 0) return;
    if (isLocked) await unlockHead(client);
    this.#resolveJobs(batch, replica);
  }

  /** Executes the ready jobs of `plan`, and sends the batch if it has an event. */
  #executeAndSend(replica: Replica, plan: Pick<FetchPlan, "readyJobs"> & Partial<FetchPlan>, isLocked: boolean): Batch {
    const { readyJobs, waitingJobs = [], missingKeys = new Set(), assumedAbsentKeys } = plan;
    const { policy } = this;
    const head = this.#pipeline.head ?? replica.head!;
    const clocks = this.clock.readClocks();
    const now = Math.max(this.clock.getNowMs(), acceptsClock(readyJobs) ? clocks.databaseMs : head.atMs);
    const refusal = this.findRefusal(head);
    const execute = (): Batch =>
      runBatch(readyJobs, { cache: replica.cache, assumedAbsentKeys, policy, seq: head.size, now, refusal });
    const batch = policy && !getActivatedPolicy(readyJobs[0]) ? policy.runWithTimeout(execute) : execute();
    if (batch.lines.length === 0) return batch;

    // A cached key is not fetched: if it were compacted and evicted before the reply, an old value would replace it.
    for (const [, keys] of batch.deferredJobs)
      for (const key of keys) if (replica.cache.getEntry(key).isMissing) missingKeys.add(key);
    for (const job of waitingJobs) batch.deferredJobs.push([job, []]);
    const status = computeNextStatus(
      head,
      { now, clocks, loss: this.lossGuard.getLoss(head) },
      batch.results[0]?.event,
    );
    const signer = this.#options.getSigner();
    const options = { head, assumedAbsentKeys, requestedKeys: missingKeys, now, status, isLocked, signer };
    this.#pipeline.send({ replica, batch, append: buildAppend(batch, options), isLocked });
    return batch;
  }

  async #finishOldestBatch(): Promise<void> {
    const { outcome, sent } = await this.#pipeline.receiveReply();
    this.#conflicts.recordOutcome(outcome);
    if (outcome !== "appended") return this.queue.retry(this.#pipeline.clear());
    this.committedHead = sent.append.head;
    this.lossGuard.saveHead(sent.append.head);
    this.lastCommitMs = performance.now();
    this.#resolveJobs(sent.batch, sent.replica);
    if (this.queue.length > 0 && this.#pipeline.isEmpty) await this.#waitForPendingRequests();
  }

  /** Lets the requests that are already readable join a small batch. Reading and preparing them takes two iterations. */
  async #waitForPendingRequests(): Promise<void> {
    for (let count = 0; count < 2 && !this.#pipeline.isFullBatch(this.queue.length); count++) await setImmediate();
  }

  /** Call only after the batch is durable. Jobs that need unfetched state entries go back to the queue. */
  #resolveJobs({ results, deferredJobs }: Batch, replica: Replica): void {
    const activatedPolicy = getActivatedPolicy(results[0]?.job);
    if (activatedPolicy && replica.activePolicy?.version === activatedPolicy.version) this.policy = activatedPolicy;
    for (const [job, keys] of deferredJobs) job.requiredKeys = [...(job.requiredKeys ?? []), ...keys];
    this.queue.retry(deferredJobs.map(([job]) => job));
    const events: Event[] = [];
    for (const { job, event, result, error } of results) {
      if (event) events.push(event);
      if (error === undefined) job.resolve(result);
      else job.reject(error);
    }
    if (events.length > 0) this.#options.onCommit?.(events);
  }

  /** Rejects failed jobs and the queue behind them. A queued stop stays, and is tried on a new connection. */
  #rejectJobs(jobs: Job[], cause: unknown): void {
    this.lastCommitMs = undefined;
    this.#options.onError(cause);
    const error = createCommitError(cause);
    const queued = this.queue.takeAll();
    this.queue.retry(queued.filter(isStop));
    for (const job of [...jobs, ...queued.filter((queuedJob) => !isStop(queuedJob))]) job.reject(error);
  }

  async #connect(): Promise<Replica> {
    const replica = (this.replica = new Replica(await this.#options.pool.connect(), this.clock));
    this.committedHead = undefined;
    this.lossGuard.invalidate();
    replica.client.on("error", () => this.#discardReplica(replica));
    // A prepared plan that was chosen while a table was small would keep using a sequential scan as the table grows.
    await replica.client.query("SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off");
    // No other timeout ends a session that is blocked sending to a replica that froze while holding the lock.
    await replica.client.query(`SET tcp_user_timeout = ${LOCK_IDLE_TIMEOUT_MS}`);
    await this.#options.policies.listen(replica.client);
    return replica;
  }

  #discardReplica(replica: Replica | undefined): void {
    if (!replica || replica !== this.replica) return;
    this.replica = undefined;
    replica.client.release(true);
  }

  async #checkForLostCommits(replica: Replica): Promise<void> {
    await replica.refresh(new Set());
    const comparison = await this.lossGuard.compare();
    if (!comparison) return;
    // An acknowledgement covers the checkpoints before it, so its time must be later than that of every lost event.
    this.clock.advanceTo(comparison.latestAtMs + Number(comparison.loss !== undefined));
    if (comparison.loss) this.onLoss?.();
  }
}
