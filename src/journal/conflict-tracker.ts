import { performance } from "node:perf_hooks";
import type { AppendReply } from "./append.ts";

/** Two conflicts within this time show that another replica commits steadily. */
const REPEAT_INTERVAL_MS = 100;
const CONTENTION_MS = 500;
/** After a key that was assumed absent has been found, such keys are fetched for this long. */
const FETCH_ALL_MS = 1000;

/** Decides from the recent failed appends how optimistic the next batch may be. */
export class ConflictTracker {
  #hasUnresolvedConflict = false;
  #repeatUntilMs = 0;
  #contendedUntilMs = 0;
  #fetchAllUntilMs = 0;

  /** After a conflict, only the lock on the head guarantees progress. */
  get needsLock(): boolean {
    return this.#hasUnresolvedConflict || performance.now() < this.#contendedUntilMs;
  }

  get assumesAbsence(): boolean {
    return performance.now() >= this.#fetchAllUntilMs;
  }

  recordOutcome(outcome: AppendReply["outcome"]): void {
    const nowMs = performance.now();
    if (outcome === "key_present") this.#fetchAllUntilMs = nowMs + FETCH_ALL_MS;
    else this.#hasUnresolvedConflict = outcome === "conflict";
    if (outcome !== "conflict") return;
    if (nowMs < this.#repeatUntilMs) this.#contendedUntilMs = nowMs + CONTENTION_MS;
    this.#repeatUntilMs = Math.max(nowMs, this.#contendedUntilMs) + REPEAT_INTERVAL_MS;
  }
}
