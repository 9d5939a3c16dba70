import type { Duplex } from "node:stream";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { DEADLINE_PASSED, STALE_POLICY, wasRecorded } from "../batch.ts";
import type { Head } from "../head.ts";
import { createJob } from "../job.ts";
import type { Sequencer } from "../sequencer.ts";
import { Channel } from "./channel.ts";
import { decodeCommand, REPLY_TIMEOUT_MS, type ForwardedCommand, type LeaderMessage } from "./protocol.ts";

function toErrorReply(id: number, thrown: unknown): LeaderMessage {
  if (thrown === STALE_POLICY || thrown === DEADLINE_PASSED) return { type: "declined", id };
  const error =
    thrown instanceof WardenError ? thrown : new WardenError("internal_error", getErrorMessage(thrown), "internal");
  const { code, message, kind } = error;
  // The follower logs an internal error.
  const cause = error.cause instanceof Error ? error.cause.stack : undefined;
  return { type: "error", id, code, message, kind, cause, isRecorded: wasRecorded(error) };
}

/** The leader's connection to one follower. It commits the forwarded commands in the same batches as its own. */
export class FollowerConnection {
  readonly closed: Promise<void>;
  readonly #channel: Channel<LeaderMessage, ForwardedCommand>;
  readonly #sequencer: Sequencer;
  #sentHead: Head | undefined;

  constructor(stream: Duplex, sequencer: Sequencer) {
    this.#sequencer = sequencer;
    this.#channel = new Channel(stream, (forwarded) => this.#submitCommand(forwarded));
    this.closed = this.#channel.closed;
  }

  /** Asks the follower to stop forwarding. Commands that it has already sent are still committed. */
  async drain(): Promise<void> {
    this.#channel.send({ type: "drain" });
    const timer = setTimeout(() => this.#channel.close(), REPLY_TIMEOUT_MS);
    await this.closed;
    clearTimeout(timer);
  }

  #submitCommand({ id, command: encoded, ...options }: ForwardedCommand): void {
    const { policy, isServing } = this.#sequencer;
    const command = policy && isServing ? decodeCommand(encoded, policy) : undefined;
    if (!command) return this.#channel.send({ type: "declined", id });
    const resolve = (result: unknown): void => this.#sendReply({ type: "result", id, result });
    const reject = (error: unknown): void => this.#sendReply(toErrorReply(id, error));
    this.#sequencer.add(createJob(command, options, resolve, reject));
  }

  #sendReply(reply: LeaderMessage): void {
    const head = this.#sequencer.committedHead;
    if (head && head !== this.#sentHead) {
      const { size, atMs, checkpoint, status } = (this.#sentHead = head);
      this.#channel.send({ type: "head", head: { size, atMs, checkpoint, status } });
    }
    this.#channel.send(reply);
  }
}
