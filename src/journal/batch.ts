import type { Hold } from "../gate/state/entries.ts";
import type { Execution } from "../gate/commands/execute.ts";
import { executeCommand, createRefusal } from "../gate/commands/execute.ts";
import { WardenError } from "../shared/errors.ts";
import type { Event } from "../gate/events.ts";
import type { Policy } from "../gate/policy.ts";
import type { StateEntry } from "../gate/state/entries.ts";
import type { Context, State } from "../gate/state/state.ts";
import { Overlay } from "../gate/state/state.ts";
import { isAlwaysAdmitted } from "./admission.ts";
import type { StateCache, CacheEntry } from "./cache.ts";
import { checkEventSize } from "./event-size.ts";
import type { Job } from "./job.ts";

/** Aborts a command that needs data from the database. It is thrown often and needs no stack, so it is a singleton. */
const CACHE_MISS = new Error("The command read a state entry that has not been fetched from the database.");

/** The call was prepared under a policy that is no longer active. The submitter must prepare it again. */
export const STALE_POLICY = new WardenError(
  "policy_changing",
  "The policy is changing. Send the call again.",
  "unavailable",
);

/** An activation adds a budget counter that has not been filled. The submitter must fill it and submit again. */
export const FILL_REQUIRED = new WardenError(
  "policy_changing",
  "The new budget counters could not be filled, because the journal kept changing. Publish the policy again.",
  "unavailable",
);

/** The job did not start before its `deadlineMs`, and changed nothing. */
export const DEADLINE_PASSED = new WardenError(
  "overloaded",
  "The call waited too long for a commit. Nothing was decided: send it again.",
  "unavailable",
);

const recordedErrors = new WeakSet<object>();

/** Whether the journal has already recorded a `refusal` event for `error`. */
export function wasRecorded(error: object): boolean {
  return recordedErrors.has(error);
}

export function markRecorded(error: object): void {
  recordedErrors.add(error);
}

/** A command that reads this many entries is expiring a large part of a rolling window. */
const LONG_SCAN_READ_COUNT = 1000;

let attemptCount = 0;

/** The uncommitted changes of one batch attempt, layered over the cache and the batches in flight. The current command can be rolled back. */
class StagedState implements State {
  /** The new value of each entry is in its `staged` property. */
  readonly changed: CacheEntry[] = [];
  missingKeys: string[] = [];
  readCount = 0;
  readonly #attempt = ++attemptCount;
  readonly #cache: StateCache;
  readonly #assumedAbsentKeys: ReadonlySet<string> | undefined;
  /** How many entries of `changed` belong to earlier commands, and the staged values that this command overwrote. */
  #acceptedCount = 0;
  #overwrittenValues: [CacheEntry, StateEntry | null][] = [];

  constructor({ cache, assumedAbsentKeys }: BatchInput) {
    this.#cache = cache;
    this.#assumedAbsentKeys = assumedAbsentKeys;
  }

  get(key: string, listPrefetchKeys?: () => string[]): StateEntry | undefined {
    this.readCount++;
    const entry = this.#cache.getEntry(key);
    if (entry.stagedBy === this.#attempt) return entry.staged ?? undefined;
    const value = entry.inFlight ? entry.inFlight.value : entry.parsedValue;
    if (value !== undefined) return value ?? undefined;
    if (this.#assumedAbsentKeys?.has(key)) return undefined;
    this.missingKeys = [key, ...(listPrefetchKeys?.() ?? [])];
    throw CACHE_MISS;
  }

  set(key: string, value: StateEntry | undefined): void {
    const entry = this.#cache.getEntry(key);
    if (entry.stagedBy === this.#attempt) this.#overwrittenValues.push([entry, entry.staged]);
    else this.changed.push(entry);
    entry.stagedBy = this.#attempt;
    entry.staged = value ?? null;
  }

  listHolds(): Iterable<Hold> {
    throw FILL_REQUIRED;
  }

  acceptCommand(): void {
    this.#acceptedCount = this.changed.length;
    if (this.#overwrittenValues.length > 0) this.#overwrittenValues = [];
  }

  rollBackCommand(): void {
    for (const [entry, staged] of this.#overwrittenValues.splice(0).reverse()) entry.staged = staged;
    for (const entry of this.changed.splice(this.#acceptedCount)) entry.stagedBy = 0;
  }
}

export interface JobResult {
  job: Job;
  event: Event | undefined;
  result: unknown;
  error: unknown;
}

export interface Batch {
  results: JobResult[];
  /** Jobs that cannot run until state entries are fetched, each with the missing keys. */
  deferredJobs: [Job, string[]][];
  /** The serialized events, as they are written to the log. */
  lines: string[];
  changed: CacheEntry[];
}

export interface BatchInput {
  cache: StateCache;
  /** Keys that are assumed absent without a fetch. The commit must verify the assumption. */
  assumedAbsentKeys: ReadonlySet<string> | undefined;
  /** Undefined until a policy has been activated. */
  policy: Policy | undefined;
  seq: number;
  now: number;
  /** If set, every command that could grant something is rejected with this error. */
  refusal: WardenError | undefined;
}

/** Runs `jobs` in order. It modifies no committed state, so the result can be discarded and the batch run again. */
export function runBatch(jobs: Job[], input: BatchInput): Batch {
  const { policy, seq, now, refusal } = input;
  const state = new StagedState(input);
  const batch: Batch = {
    results: [],
    deferredJobs: [],
    lines: [],
    changed: state.changed,
  };
  for (const job of jobs) {
    const { work } = job;
    const activePolicy = policy ?? (typeof work !== "function" && work.type === "activate" ? work.policy : undefined);
    if (!activePolicy) {
      const error = new WardenError("no_policy", "No policy has been published.", "unavailable");
      batch.results.push({ job, event: undefined, result: undefined, error });
      continue;
    }
    if (refusal && typeof work !== "function" && !isAlwaysAdmitted(work)) {
      batch.results.push({ job, event: undefined, result: undefined, error: refusal });
      continue;
    }
    if (job.deadlineMs !== undefined && now > job.deadlineMs) {
      batch.results.push({ job, event: undefined, result: undefined, error: DEADLINE_PASSED });
      continue;
    }
    const context: Context = { state, policy: activePolicy, seq: seq + batch.lines.length, now };
    if (job.fill) context.filledCounterIds = job.fill.counterIds;
    state.readCount = 0;
    let execution: { event: Event | undefined; result?: unknown; error?: unknown };
    try {
      execution =
        typeof work === "function"
          ? { event: undefined, result: work({ ...context, state: new Overlay(state) }) }
          : executeUnlessStale(work, context);
    } catch (error) {
      state.rollBackCommand();
      if (error === CACHE_MISS) {
        batch.deferredJobs.push([job, state.missingKeys]);
        if (state.readCount < LONG_SCAN_READ_COUNT) continue;
        // Defer the remaining jobs: each one that shares the window would repeat the scan and miss the same key.
        for (const laterJob of jobs.slice(jobs.indexOf(job) + 1)) batch.deferredJobs.push([laterJob, []]);
        break;
      }
      // An error in one command refuses only that command, not the batch.
      const internalError = new WardenError(
        "internal_error",
        "Warden failed on this request, and changed nothing.",
        "internal",
        {
          cause: error,
        },
      );
      execution =
        typeof work === "function" || error === FILL_REQUIRED
          ? { event: undefined, error }
          : createRefusal(work, internalError, context);
    }
    let line = execution.event && JSON.stringify(execution.event);
    const sizeError = line && checkEventSize(line);
    if (sizeError && typeof work !== "function") {
      state.rollBackCommand();
      execution = createRefusal(work, sizeError, context);
      line = JSON.stringify(execution.event);
    }
    state.acceptCommand();
    if (line) batch.lines.push(line);
    if (execution.event && execution.error) markRecorded(execution.error);
    batch.results.push({ job, event: execution.event, result: execution.result, error: execution.error });
  }
  return batch;
}

function executeUnlessStale(
  command: Exclude<Job["work"], (context: Context) => unknown>,
  context: Context,
): Execution | { event: undefined; error: WardenError } {
  const isStale = command.type === "decide" && command.prepared.policy.version !== context.policy.version;
  return isStale ? { event: undefined, error: STALE_POLICY } : executeCommand(command, context);
}
