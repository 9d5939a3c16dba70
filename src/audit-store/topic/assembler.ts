import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { parseEnvelope, parseHeartbeatKeys, hashLeaf, decodeSeal } from "../../merkle/index.ts";
import type { Checkpoint, Hash, Keyring, Seal, Tree } from "../../merkle/index.ts";
import type { Message } from "../../kafka/records.ts";
import { findBatchEnd, findBatchRun, type BatchRun } from "./batch-run.ts";
import { getVerifiedSeal } from "./keys.ts";

/** Consecutive events, from the end of the previous chunk to a signed checkpoint. */
export interface Chunk {
  /** The tree before the chunk. */
  previousTree: Tree;
  lines: Buffer[];
  leaves: Hash[];
  checkpoint: Checkpoint;
  heartbeats: { seq: number; keys: string[]; checkpoint: string }[];
}

export interface RejectedMessage {
  message: Message;
  reason: string;
}

/** A message or seal for a position that was already released. It is a duplicate if `leaf` equals the stored hash. */
export interface LateMessage {
  seq: number;
  leaf: Hash;
  message: Message;
  /** The hash comes from the message's seal rather than its value. */
  signed: boolean;
}

/** The log's key has signed two different events for one position. */
export class LogConflictError extends WardenError {
  readonly seq: number;
  readonly seal: Buffer;

  constructor(seq: number, seal: Buffer) {
    const cause =
      "The signing key is compromised, or the journal was restored or copied and continued from an earlier point.";
    super(
      "log_conflict",
      `Two validly signed versions of the log differ at or before event ${seq}. ${cause}`,
      "internal",
    );
    this.seq = seq;
    this.seal = seal;
  }
}

interface BufferedMessage {
  message: Message;
  seq: number;
  leaf: Hash;
}

/** Limits on what is buffered while a gap is open. Messages that arrive in order never count toward them. */
const MAX_WAITING_BYTES = 32 * 2 ** 20;
const MAX_LEAVES_AHEAD = 100_000;
const BUFFERED_OVERHEAD_BYTES = 300;
const UNSEALED_REASON = "No valid seal authenticates it.";

/** Turns messages that may be duplicated, reordered or invalid into ordered chunks of signed events. */
export class Assembler {
  /** The largest checkpoint size of any valid seal. If it exceeds `size`, events are missing. */
  signedEnd: number;
  readonly #keyring: Keyring | undefined;
  #tree: Tree;
  #releasedTree: Tree;
  /** Signed leaf hashes by position, from `size` on, and signed checkpoints by size. */
  readonly #leaves = new Map<number, Hash>();
  readonly #seals = new Map<number, { checkpoint: Checkpoint; bytes: Buffer }>();
  /** Messages that were appended to the tree but not released yet, in order. */
  readonly #appended: BufferedMessage[] = [];
  #lastVerified: { tree: Tree; checkpoint: Checkpoint } | undefined;
  readonly #heartbeats: { seq: number; keys: string[]; checkpoint: string }[] = [];
  readonly #waiting = new Map<Hash, BufferedMessage & { sinceMs: number }>();
  #waitingBytes = 0;
  #rejected: RejectedMessage[] = [];
  #lateMessages: LateMessage[] = [];

  /**
   * If `keyring` is undefined, seals are checked for consistency with each other but their signatures are not verified.
   */
  constructor(tree: Tree, keyring: Keyring | undefined) {
    this.#tree = tree.copy();
    this.#releasedTree = tree.copy();
    this.#keyring = keyring;
    this.signedEnd = tree.size;
  }

  /** The position of the first event that has not arrived. */
  get size(): number {
    return this.#tree.size;
  }

  /** The lowest offset of a buffered, unreleased message. A restart must read again from there. */
  get minBufferedOffset(): number {
    const [waiting] = this.#waiting.values();
    return this.#appended.reduce(
      (minOffset, { message }) => Math.min(minOffset, message.offset),
      waiting?.message.offset ?? Infinity,
    );
  }

  /** Batches that arrive complete and in order need only one signature verification for all of them. */
  addAll(messages: readonly Message[]): void {
    for (let index = 0; index < messages.length;) {
      const isInOrder = this.signedEnd === this.size && this.#waiting.size === 0;
      const run = isInOrder ? findBatchRun(messages, index, this.#tree) : undefined;
      const group = messages.slice(index, run ? index + run.leaves.length : findBatchEnd(messages, index));
      if (!run || !this.#appendRun(group, run)) for (const message of group) this.add(message);
      index += group.length;
    }
  }

  add(message: Message): void {
    if (message.decodeError) return void this.#rejected.push({ message, reason: message.decodeError });
    if (message.seal) this.#addSeal(message, message.seal);
    const leaf = hashLeaf(message.value);
    if (leaf === this.#leaves.get(this.size)) this.#appendToTree({ message, leaf, seq: this.size });
    else this.#bufferOutOfOrder(message, leaf);
    while (this.#waiting.size > 0) {
      const buffered = this.#waiting.get(this.#leaves.get(this.size) ?? "");
      if (!buffered) break;
      this.#removeWaiting(buffered);
      this.#appendToTree(buffered);
    }
  }

  /**
   * Returns and clears all final results. Messages that have waited since before `expireBeforeMs` are expired first.
   */
  take(expireBeforeMs = 0): { chunk?: Chunk; rejected: RejectedMessage[]; late: LateMessage[] } {
    for (const buffered of this.#waiting.values()) {
      if (buffered.sinceMs >= expireBeforeMs) break;
      this.#expireMessage(buffered);
    }
    const results = { chunk: this.#releaseChunk(), rejected: this.#rejected, late: this.#lateMessages };
    this.#rejected = [];
    this.#lateMessages = [];
    return results;
  }

  /** Returns false, and changes nothing, if the run's last seal is invalid. */
  #appendRun(messages: Message[], { leaves, tree, lastSeal }: BatchRun): boolean {
    const seal = getVerifiedSeal({ seal: lastSeal }, this.#keyring);
    if (!seal) return false;
    messages.forEach((message, index) =>
      this.#appended.push({ message, seq: this.size + index, leaf: leaves[index]! }),
    );
    this.#tree = tree;
    this.#lastVerified = { tree: tree.copy(), checkpoint: seal.checkpoint };
    this.signedEnd = tree.size;
    return true;
  }

  /** Returns undefined for a position that was released, or that no valid seal has covered yet. */
  #getSignedLeaf(seq: number): Hash | undefined {
    return seq < this.size ? this.#appended[seq - this.#releasedTree.size]?.leaf : this.#leaves.get(seq);
  }

  #addSeal(message: Message, bytes: Buffer): void {
    let seal: Seal;
    try {
      seal = decodeSeal(bytes);
    } catch (error) {
      return void this.#rejected.push({ message, reason: getErrorMessage(error) });
    }
    const { first, leaves, checkpoint } = seal;
    if (this.#keyring && !this.#keyring.findSigningKey(checkpoint)) {
      return void this.#rejected.push({ message, reason: `Its seal ${this.#keyring.describeRejection(checkpoint)}.` });
    }
    this.signedEnd = Math.max(this.signedEnd, checkpoint.size);
    if (first > this.size + MAX_LEAVES_AHEAD) return;
    leaves.forEach((leaf, i) => {
      const seq = first + i;
      if (seq < this.#releasedTree.size) this.#lateMessages.push({ seq, leaf, message, signed: true });
      else if ((this.#getSignedLeaf(seq) ?? leaf) !== leaf) throw new LogConflictError(seq, bytes);
      else if (seq >= this.size) this.#leaves.set(seq, leaf);
    });
    if (checkpoint.size > this.size) this.#seals.set(checkpoint.size, { checkpoint, bytes: Buffer.from(bytes) });
  }

  #appendToTree(buffered: BufferedMessage): void {
    this.#appended.push(buffered);
    this.#leaves.delete(this.size);
    this.#tree.append(buffered.leaf);
    const keys =
      parseEnvelope(buffered.message.value)?.type === "heartbeat" && parseHeartbeatKeys(buffered.message.value);
    if (keys) {
      this.#keyring?.trustSuccessorKeys(keys);
      this.#heartbeats.push({ seq: buffered.seq, keys, checkpoint: "" });
    }
    const seal = this.#seals.get(this.size);
    if (!seal) return;
    this.#seals.delete(this.size);
    if (this.#tree.computeRoot() !== seal.checkpoint.root) throw new LogConflictError(buffered.seq, seal.bytes);
    this.#lastVerified = { tree: this.#tree.copy(), checkpoint: seal.checkpoint };
    for (const heartbeat of this.#heartbeats) {
      if (heartbeat.checkpoint !== "") continue;
      heartbeat.checkpoint = seal.checkpoint.text;
      this.#keyring?.setRetiredKeys(heartbeat.keys);
    }
  }

  #bufferOutOfOrder(message: Message, leaf: Hash): void {
    const seq = parseEnvelope(message.value)?.seq;
    if (seq === undefined) return void this.#rejected.push({ message, reason: "It is not an event." });
    if (seq < this.#releasedTree.size) return void this.#lateMessages.push({ seq, leaf, message, signed: false });
    const signedLeaf = this.#getSignedLeaf(seq);
    if (signedLeaf !== undefined && signedLeaf !== leaf)
      return void this.#rejected.push({ message, reason: formatMismatchReason(seq) });
    if (seq < this.size || this.#waiting.has(leaf)) return;
    // Copy the value, because a slice would keep the whole fetch response in memory.
    const copy = { offset: message.offset, value: Buffer.from(message.value) };
    this.#waiting.set(leaf, { message: copy, seq, leaf, sinceMs: Date.now() });
    this.#waitingBytes += BUFFERED_OVERHEAD_BYTES + copy.value.length;
    if (this.#waitingBytes <= MAX_WAITING_BYTES) return;
    for (const buffered of this.#waiting.values()) {
      if (this.#waitingBytes <= MAX_WAITING_BYTES / 2) break;
      this.#expireMessage(buffered);
    }
  }

  #removeWaiting(buffered: BufferedMessage): void {
    this.#waiting.delete(buffered.leaf);
    this.#waitingBytes -= BUFFERED_OVERHEAD_BYTES + buffered.message.value.length;
  }

  /**
   * A message after a gap may be a valid event, so it is dropped but not rejected: the resend of the gap includes it.
   */
  #expireMessage(buffered: BufferedMessage): void {
    this.#removeWaiting(buffered);
    const signedLeaf = this.#getSignedLeaf(buffered.seq);
    const isAfterGap = signedLeaf === undefined && buffered.seq >= this.size && buffered.seq < this.signedEnd;
    if (signedLeaf !== buffered.leaf && !isAfterGap)
      this.#rejected.push({ message: buffered.message, reason: UNSEALED_REASON });
  }

  #releaseChunk(): Chunk | undefined {
    if (!this.#lastVerified) return undefined;
    const previousTree = this.#releasedTree;
    const { tree, checkpoint } = this.#lastVerified;
    this.#lastVerified = undefined;
    this.#releasedTree = tree;
    const buffered = this.#appended.splice(0, tree.size - previousTree.size);
    const heartbeats = this.#heartbeats.splice(0, this.#heartbeats.filter(({ seq }) => seq < tree.size).length);
    const lines = buffered.map(({ message }) => message.value);
    return { previousTree, lines, leaves: buffered.map(({ leaf }) => leaf), checkpoint, heartbeats };
  }
}

export function formatMismatchReason(seq: number): string {
  return `It differs from the event ${seq} that the log signed.`;
}
