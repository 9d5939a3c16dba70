import { performance } from "node:perf_hooks";
import { WardenError } from "./errors.ts";

/** The fraction of the event loop's time that one owner may use while a light owner is active. */
const TIME_SHARE = 0.25;
/** The capacity of an owner's token bucket, and the time that owners in debt may use in one event loop iteration. */
const BURST_MS = 10;
const MAX_DEBT_MS = 250;
/** An owner is heavy for this long after it was in debt. Otherwise it is light. */
const HEAVY_PERIOD_MS = 1000;
/** The time share applies for this long after a task of a light owner. */
const CONTENTION_PERIOD_MS = 2000;
const MAX_WAIT_MS = 10_000;
const MAX_OWNER_TASKS = 4096;
const MAX_OWNER_BYTES = 64 * 2 ** 20;
const MAX_TOTAL_BYTES = 128 * 2 ** 20;
const MIN_SWEEP_SIZE = 10_000;
/** Reading the CPU time is a system call, so it is sampled at this interval, and only limits the charge of longer tasks. */
const CPU_SAMPLE_INTERVAL_MS = 2;
const SPEED_SAMPLE_INTERVAL_MS = 250;
const MIN_CPU_SPEED = 0.05;

export interface Clock {
  getNowMs(): number;
  /** The CPU time of this thread. */
  getCpuMs(): number;
  /** The time that the event loop has waited for events. */
  getIdleMs(): number;
}

const SYSTEM_CLOCK: Clock = {
  getNowMs: () => performance.now(),
  getIdleMs: () => performance.nodeTiming.idleTime,
  getCpuMs() {
    const { user, system } = process.threadCpuUsage();
    return (user + system) / 1000;
  },
};

interface Task {
  work: () => unknown;
  extraCostMs: number;
  bytes: number;
  queuedAtMs: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Bucket {
  creditMs: number;
  refilledAtMs: number;
  inDebtAtMs: number;
  /** The later steps of requests that have started. They run before `newTasks`. */
  resumedTasks: Task[];
  newTasks: Task[];
  queuedBytes: number;
}

function createOverloadedError(cause: string): WardenError {
  const message = `This agent is over its share of the server's time, and ${cause}. Nothing was decided: send it again.`;
  return new WardenError("overloaded", message, "unavailable");
}

/**
 * Shares the event loop between owners, with a token bucket of time for each. A task runs synchronously while its owner
 * has credit, and is queued otherwise. If only heavy owners are active, they take turns and no time is left idle.
 */
export class FairScheduler {
  readonly #clock: Clock;
  #cpuSample = { cpuMs: 0, atMs: -Infinity };
  #speedSample = { cpuMs: 0, busyMs: 0 };
  /** The CPU time that the thread gets for each busy millisecond. It is below 1 on a busy host, or under a CPU quota. */
  #cpuSpeed = 1;
  readonly #buckets = new Map<string, Bucket>();
  /** The buckets that have queued tasks, in round-robin order. */
  readonly #waitingBuckets = new Set<Bucket>();
  #sweepSize = MIN_SWEEP_SIZE;
  #queuedBytes = 0;
  /** The time that owners in debt have used in this event loop iteration. */
  #borrowedMs = 0;
  #isDrainScheduled = false;
  #lightBucket: Bucket | undefined;
  #contendedUntilMs = -Infinity;

  constructor(clock: Clock = SYSTEM_CLOCK) {
    this.#clock = clock;
  }

  /**
   * Runs the first step of a request. `owner` is charged the synchronous time of `work`, plus `extraCostMs` for the work
   * that it causes elsewhere. `bytes` is the memory that the request retains while it is queued.
   */
  start<T>(owner: string, work: () => T, extraCostMs: number, bytes: number): T | Promise<Awaited<T>> {
    const nowMs = this.#clock.getNowMs();
    const bucket = this.#getBucket(owner, nowMs);
    if (!this.#waitingBuckets.has(bucket) && this.#canRun(bucket, nowMs))
      return this.#runWork(bucket, work, extraCostMs, nowMs);
    if (bucket.newTasks.length >= MAX_OWNER_TASKS) throw createOverloadedError(`${MAX_OWNER_TASKS} calls are waiting`);
    if (bucket.queuedBytes + bytes > MAX_OWNER_BYTES || this.#queuedBytes + bytes > MAX_TOTAL_BYTES)
      throw createOverloadedError(`${bucket.queuedBytes} bytes of its calls are waiting`);
    return this.#enqueueTask(bucket, bucket.newTasks, { work, extraCostMs, bytes, queuedAtMs: nowMs });
  }

  /** Runs a later step of a request. Only the owner of a request that gets this far counts as active. */
  resume<T>(owner: string, work: () => T, extraCostMs = 0): T | Promise<Awaited<T>> {
    const nowMs = this.#clock.getNowMs();
    const bucket = this.#getBucket(owner, nowMs);
    if (nowMs - bucket.inDebtAtMs > HEAVY_PERIOD_MS) this.#recordLightOwner(bucket, nowMs);
    if (bucket.resumedTasks.length === 0 && this.#canRun(bucket, nowMs))
      return this.#runWork(bucket, work, extraCostMs, nowMs);
    return this.#enqueueTask(bucket, bucket.resumedTasks, { work, extraCostMs, bytes: 0, queuedAtMs: nowMs });
  }

  #recordLightOwner(bucket: Bucket, nowMs: number): void {
    // An owner that becomes heavy must not be throttled for its own earlier tasks. Undefined stands for several owners.
    const isOnlyOwner = nowMs >= this.#contendedUntilMs || this.#lightBucket === bucket;
    this.#lightBucket = isOnlyOwner ? bucket : undefined;
    this.#contendedUntilMs = nowMs + CONTENTION_PERIOD_MS;
  }

  #getBucket(owner: string, nowMs: number): Bucket {
    let bucket = this.#buckets.get(owner);
    if (bucket) return bucket;
    if (this.#buckets.size >= this.#sweepSize) this.#deleteIdleBuckets(nowMs);
    bucket = {
      creditMs: BURST_MS,
      refilledAtMs: nowMs,
      inDebtAtMs: -Infinity,
      resumedTasks: [],
      newTasks: [],
      queuedBytes: 0,
    };
    this.#buckets.set(owner, bucket);
    return bucket;
  }

  #deleteIdleBuckets(nowMs: number): void {
    for (const [owner, bucket] of this.#buckets) {
      if (nowMs - bucket.refilledAtMs > CONTENTION_PERIOD_MS && !this.#waitingBuckets.has(bucket))
        this.#buckets.delete(owner);
    }
    this.#sweepSize = Math.max(MIN_SWEEP_SIZE, 2 * this.#buckets.size);
  }

  #isContended(bucket: Bucket, nowMs: number): boolean {
    return nowMs < this.#contendedUntilMs && this.#lightBucket !== bucket;
  }

  #canRun(bucket: Bucket, nowMs: number): boolean {
    bucket.creditMs = Math.min(BURST_MS, bucket.creditMs + (nowMs - bucket.refilledAtMs) * TIME_SHARE * this.#cpuSpeed);
    bucket.refilledAtMs = nowMs;
    if (bucket.creditMs > 0) return true;
    bucket.inDebtAtMs = nowMs;
    return this.#borrowedMs < BURST_MS && !this.#isContended(bucket, nowMs);
  }

  #runWork<T>(bucket: Bucket, work: () => T, extraCostMs: number, startedAtMs: number): T {
    if (startedAtMs - this.#cpuSample.atMs > CPU_SAMPLE_INTERVAL_MS) this.#sampleCpu(startedAtMs);
    try {
      return work();
    } finally {
      const nowMs = this.#clock.getNowMs();
      const elapsedMs = nowMs - startedAtMs;
      // An owner is not charged for time in which the system ran another process.
      const cpuMs = elapsedMs > CPU_SAMPLE_INTERVAL_MS ? this.#clock.getCpuMs() - this.#cpuSample.cpuMs : elapsedMs;
      this.#chargeBucket(bucket, Math.min(elapsedMs, cpuMs) + extraCostMs, nowMs);
    }
  }

  #sampleCpu(nowMs: number): void {
    const cpuMs = this.#clock.getCpuMs();
    this.#cpuSample = { cpuMs, atMs: nowMs };
    const busyMs = nowMs - this.#clock.getIdleMs();
    const busyIntervalMs = busyMs - this.#speedSample.busyMs;
    if (busyIntervalMs < SPEED_SAMPLE_INTERVAL_MS) return;
    this.#cpuSpeed = Math.max(MIN_CPU_SPEED, Math.min(1, (cpuMs - this.#speedSample.cpuMs) / busyIntervalMs));
    this.#speedSample = { cpuMs, busyMs };
  }

  #chargeBucket(bucket: Bucket, costMs: number, nowMs: number): void {
    if (bucket.creditMs <= 0) {
      this.#borrowedMs += costMs;
      this.#scheduleDrain();
    }
    // Time that no light owner needed does not accumulate as debt.
    bucket.creditMs = Math.max(Math.max(bucket.creditMs, 0) - costMs, -MAX_DEBT_MS);
    if (bucket.creditMs > 0) return;
    // A light owner's first debt is cancelled, because its cause may be a garbage collection or one large call.
    if (nowMs - bucket.inDebtAtMs > HEAVY_PERIOD_MS) bucket.creditMs = 0;
    bucket.inDebtAtMs = nowMs;
  }

  #enqueueTask<T>(bucket: Bucket, queue: Task[], task: Omit<Task, "resolve" | "reject">): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    queue.push({ ...task, resolve, reject });
    bucket.queuedBytes += task.bytes;
    this.#queuedBytes += task.bytes;
    this.#waitingBuckets.add(bucket);
    this.#scheduleDrain();
    return promise as Promise<T>;
  }

  #scheduleDrain(useTimer = false): void {
    if (this.#isDrainScheduled) return;
    this.#isDrainScheduled = true;
    if (useTimer) setTimeout(this.#drainQueues, 1);
    else setImmediate(this.#drainQueues);
  }

  /** Runs one task of each waiting owner in turn, until none may run. */
  readonly #drainQueues = (): void => {
    this.#isDrainScheduled = false;
    this.#borrowedMs = 0;
    const deadlineMs = this.#clock.getNowMs() + BURST_MS;
    let taskCount = 0;
    // The iteration also visits a bucket that is added again at the end of the set.
    for (const bucket of this.#waitingBuckets) {
      const nowMs = this.#clock.getNowMs();
      if (nowMs > deadlineMs) break;
      if (!this.#canRun(bucket, nowMs)) continue;
      this.#runNextTask(bucket, nowMs);
      taskCount++;
      this.#waitingBuckets.delete(bucket);
      if (bucket.resumedTasks.length + bucket.newTasks.length > 0) this.#waitingBuckets.add(bucket);
    }
    if (this.#waitingBuckets.size > 0) this.#scheduleDrain(taskCount === 0);
  };

  #runNextTask(bucket: Bucket, nowMs: number): void {
    const task = (bucket.resumedTasks.shift() ?? bucket.newTasks.shift())!;
    bucket.queuedBytes -= task.bytes;
    this.#queuedBytes -= task.bytes;
    try {
      if (nowMs - task.queuedAtMs > MAX_WAIT_MS) throw createOverloadedError(`the call waited over ${MAX_WAIT_MS} ms`);
      task.resolve(this.#runWork(bucket, task.work, task.extraCostMs, nowMs));
    } catch (error) {
      task.reject(error);
    }
  }
}
