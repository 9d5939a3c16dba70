import { performance } from "node:perf_hooks";
import type { Duplex } from "node:stream";
import { WardenError } from "../../shared/errors.ts";
import { MAX_CLOCK_LAG_MS } from "../append.ts";
import { markRecorded } from "../batch.ts";
import { createCommitError } from "../commit-error.ts";
import type { Job } from "../job.ts";
import type { Replica } from "../replica.ts";
import type { Sequencer } from "../sequencer.ts";
import { Channel } from "./channel.ts";
import { encodeCommand, REPLY_TIMEOUT_MS } from "./protocol.ts";
import type { ForwardableCommand, ForwardedCommand, LeaderMessage } from "./protocol.ts";

/** While a reply is this late, new commands are not forwarded. */
const STALL_MS = 1000;
const TIMEOUT_CHECK_INTERVAL_MS = 250;
const MAX_PENDING_JOBS = 4096;
const MAX_PENDING_BYTES = 32 * 2 ** 20;

/**
 * A follower's connection to the leader. A job whose reply is lost fails like one whose commit reply is lost. It is
 * not run again, because it may have committed.
 */
export class LeaderConnection {
  readonly closed: Promise<void>;
  readonly #channel: Channel<ForwardedCommand, LeaderMessage>;
  readonly #sequencer: Sequencer;
  /** The database connection on which the leader was found. After a failover, that leader may be on the old primary. */
  readonly #replica: Replica | undefined;
  /** The jobs that await a reply by id, oldest first. */
  readonly #pendingJobs = new Map<number, { job: Job; sentAtMs: number }>();
  #pendingBytes = 0;
  #nextId = 0;
  #isStalled = false;
  #isDraining = false;

  constructor(stream: Duplex, sequencer: Sequencer) {
    this.#sequencer = sequencer;
    this.#replica = sequencer.replica;
    this.#channel = new Channel(stream, (message) => this.#handleMessage(message));
    const timer = setInterval(() => this.#checkTimeouts(), TIMEOUT_CHECK_INTERVAL_MS);
    this.closed = this.#channel.closed.then(() => {
      clearInterval(timer);
      const error = createCommitError(`The leader's connection closed, or it did not reply in ${REPLY_TIMEOUT_MS} ms.`);
      for (const { job } of this.#pendingJobs.values()) job.reject(error);
    });
  }

  get isOpen(): boolean {
    return this.#channel.isOpen && !this.#isDraining;
  }

  /** Whether a command should be forwarded now. Otherwise this replica commits it. */
  get isAvailable(): boolean {
    const isFull = this.#pendingJobs.size >= MAX_PENDING_JOBS || this.#pendingBytes >= MAX_PENDING_BYTES;
    return this.isOpen && !this.#isStalled && !isFull && this.#isOnSameDatabase && this.#sequencer.isServing;
  }

  get #isOnSameDatabase(): boolean {
    return this.#sequencer.replica === this.#replica;
  }

  forwardJob(job: Job, command: ForwardableCommand): void {
    const id = this.#nextId++;
    // A batch commits within `MAX_CLOCK_LAG_MS` of its start, so a suspended leader cannot commit it late.
    const deadlineMs = this.#sequencer.clock.getNowMs() + REPLY_TIMEOUT_MS - MAX_CLOCK_LAG_MS;
    this.#channel.send({ id, command: encodeCommand(command), bytes: job.bytes, text: job.text, deadlineMs });
    this.#pendingJobs.set(id, { job, sentAtMs: performance.now() });
    this.#pendingBytes += job.bytes;
  }

  /** Stops forwarding, and closes the connection once every forwarded job has its reply. */
  drain(): Promise<void> {
    this.#isDraining = true;
    if (this.#pendingJobs.size === 0) this.#channel.close();
    return this.closed;
  }

  #checkTimeouts(): void {
    const [oldest] = this.#pendingJobs.values();
    const waitMs = oldest ? performance.now() - oldest.sentAtMs : 0;
    this.#isStalled = waitMs > STALL_MS;
    if (waitMs > REPLY_TIMEOUT_MS || !this.#isOnSameDatabase) this.#channel.close();
  }

  #handleMessage(message: LeaderMessage): void {
    if (!this.#isOnSameDatabase) return this.#channel.close();
    if (message.type === "drain") return void this.drain();
    // The checkpoint is saved before any caller receives its response, as for this replica's own commits.
    if (message.type === "head") return this.#sequencer.lossGuard.saveHead(message.head);
    const { job } = this.#pendingJobs.get(message.id)!;
    this.#pendingJobs.delete(message.id);
    this.#pendingBytes -= job.bytes;
    if (message.type === "result") job.resolve(message.result);
    else if (message.type === "declined") this.#sequencer.add(job);
    else {
      const error = new WardenError(message.code, message.message, message.kind, { cause: message.cause });
      if (message.isRecorded) markRecorded(error);
      job.reject(error);
    }
    if (this.#isDraining) void this.drain();
  }
}
