import { performance } from "node:perf_hooks";
import { sendAppend, type Append, type AppendReply } from "./append.ts";
import type { Batch } from "./batch.ts";
import { unlockHead, type Head } from "./head.ts";
import type { Job } from "./job.ts";
import type { Replica } from "./replica.ts";

const MAX_BATCHES_IN_FLIGHT = 3;
/** With each batch, the peak number of jobs in flight decays by this factor. */
const PEAK_DECAY = 0.98;
/** A smaller batch costs more CPU time than it saves, unless the one in flight has taken `SLOW_COMMIT_MS`. */
const MIN_PIPELINED_JOBS = 16;
const SLOW_COMMIT_MS = 5;

export interface SentBatch {
  replica: Replica;
  batch: Batch;
  append: Append;
  /** Whether the batch ends a transaction that has locked the head. */
  isLocked: boolean;
}

interface InFlightBatch extends SentBatch {
  reply: Promise<AppendReply>;
  sentAtMs: number;
  isSettled: boolean;
}

function listJobs({ results, deferredJobs }: Batch): Job[] {
  return [...results.map(({ job }) => job), ...deferredJobs.map(([job]) => job)];
}

/**
 * The batches that have been sent on one connection and whose replies have not been handled, oldest first. Each was
 * evaluated on the changes of those before it and expects their head, so it cannot commit unless they do.
 */
export class CommitPipeline {
  #batches: InFlightBatch[] = [];
  #peakJobCount = 0;
  readonly #onReply: () => void;

  constructor(onReply: () => void) {
    this.#onReply = onReply;
  }

  get isEmpty(): boolean {
    return this.#batches.length === 0;
  }

  get hasReply(): boolean {
    return this.#batches[0]?.isSettled === true;
  }

  /** The head once every batch in flight has committed. */
  get head(): Head | undefined {
    return this.#batches.at(-1)?.append.head;
  }

  /**
   * A statement costs as much as several calls, so a batch should have half of the concurrent jobs. The process then
   * handles one half while the database commits the other.
   */
  isFullBatch(jobCount: number): boolean {
    return jobCount >= this.#peakJobCount / 2;
  }

  /** Whether a batch of `jobCount` jobs may be sent now. Only a full batch may follow one in flight. */
  canSendBatch(jobCount: number): boolean {
    const last = this.#batches.at(-1);
    if (!last) return jobCount > 0;
    if (last.isLocked || this.#batches.length >= MAX_BATCHES_IN_FLIGHT || !this.isFullBatch(jobCount)) return false;
    return jobCount >= MIN_PIPELINED_JOBS || performance.now() - last.sentAtMs >= SLOW_COMMIT_MS;
  }

  send(sent: SentBatch): void {
    const { replica, append, isLocked } = sent;
    let reply = sendAppend(replica.client, append);
    if (isLocked) reply = Promise.all([reply, unlockHead(replica.client)]).then(([appendReply]) => appendReply);
    const inFlight = { ...sent, reply, sentAtMs: performance.now(), isSettled: false };
    this.#batches.push(inFlight);
    const jobCount = this.#batches.reduce(
      (sum, { batch }) => sum + batch.results.length + batch.deferredJobs.length,
      0,
    );
    this.#peakJobCount = Math.max(this.#peakJobCount * PEAK_DECAY, jobCount);
    for (const change of append.changes) change.entry.inFlight = change;
    const markSettled = (): void => {
      inFlight.isSettled = true;
      this.#onReply();
    };
    reply.then(markSettled, markSettled);
  }

  /**
   * Handles the reply of the oldest batch. If that batch was appended, it is applied to its replica and removed.
   * Otherwise this waits until the later batches have failed too, and the caller must call `clear`.
   */
  async receiveReply(): Promise<{ outcome: AppendReply["outcome"]; sent: SentBatch }> {
    const [sent, ...laterBatches] = this.#batches as [InFlightBatch, ...InFlightBatch[]];
    const reply = await sent.reply;
    if (reply.outcome === "appended") {
      sent.replica.applyCommit(sent.append, reply);
      for (const change of sent.append.changes) if (change.entry.inFlight === change) change.entry.inFlight = undefined;
      this.#batches = laterBatches;
    } else if (
      (await Promise.all(laterBatches.map((later) => later.reply))).some(({ outcome }) => outcome === "appended")
    )
      throw new Error(`Another replica committed the same events from the sequence number ${sent.append.firstSeq}.`);
    return { outcome: reply.outcome, sent };
  }

  /** Drops every batch with its uncommitted changes, and returns their jobs. */
  clear(): Job[] {
    const batches = this.#batches.splice(0);
    for (const { append } of batches) for (const { entry } of append.changes) entry.inFlight = undefined;
    return batches.flatMap(({ batch }) => listJobs(batch));
  }
}
