import { WardenError } from "../shared/errors.ts";
import { isExclusive, type Job } from "./job.ts";

const MAX_BATCH_JOBS = 512;
const MAX_BATCH_BYTES = 4 * 2 ** 20;
const MAX_QUEUED_BYTES = 48 * 2 ** 20;

export class JobQueue {
  readonly #maxJobs: number;
  #priorityJobs: Job[] = [];
  #jobs: Job[] = [];
  #bytes = 0;
  readonly #jobCountsByOwner = new Map<string, number>();

  constructor(maxJobs: number) {
    this.#maxJobs = maxJobs;
  }

  get length(): number {
    return this.#priorityJobs.length + this.#jobs.length;
  }

  add(job: Job): void {
    if (job.owner === undefined) {
      this.#priorityJobs.push(job);
      return;
    }
    const ownerJobCount = this.#jobCountsByOwner.get(job.owner) ?? 0;
    const isFull = this.#jobs.length >= this.#maxJobs || this.#bytes > MAX_QUEUED_BYTES;
    if (isFull || ownerJobCount >= this.#maxJobs / 4) {
      const subject = isFull ? "Warden has" : "This caller has";
      throw new WardenError(
        "overloaded",
        `${subject} too many calls waiting. Nothing was decided: send it again.`,
        "unavailable",
      );
    }
    this.#jobCountsByOwner.set(job.owner, ownerJobCount + 1);
    this.#bytes += job.bytes;
    this.#jobs.push(job);
  }

  /** Returns dequeued jobs that could not run yet to the front of the queue. */
  retry(jobs: Job[]): void {
    if (jobs.length > 0) this.#priorityJobs = [...jobs, ...this.#priorityJobs];
  }

  /** Dequeues the next batch. An exclusive job is a batch of its own. */
  take(): Job[] {
    const exclusiveIndex = this.#priorityJobs.findIndex(isExclusive);
    if (exclusiveIndex >= 0) return this.#priorityJobs.splice(exclusiveIndex, 1);
    const batch = this.#priorityJobs.splice(0, MAX_BATCH_JOBS);
    let [count, bytes] = [0, 0];
    for (const job of this.#jobs) {
      if (batch.length >= MAX_BATCH_JOBS || bytes >= MAX_BATCH_BYTES) break;
      batch.push(job);
      count++;
      bytes += job.bytes;
      const ownerJobCount = this.#jobCountsByOwner.get(job.owner ?? "") ?? 1;
      if (ownerJobCount > 1) this.#jobCountsByOwner.set(job.owner ?? "", ownerJobCount - 1);
      else this.#jobCountsByOwner.delete(job.owner ?? "");
    }
    this.#jobs = this.#jobs.slice(count);
    this.#bytes -= bytes;
    return batch;
  }

  takeAll(): Job[] {
    const jobs = [...this.#priorityJobs, ...this.#jobs];
    [this.#priorityJobs, this.#jobs, this.#bytes] = [[], [], 0];
    this.#jobCountsByOwner.clear();
    return jobs;
  }
}
