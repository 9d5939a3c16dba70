import { hash } from "node:crypto";
import type { Event } from "../../gate/events.ts";
import { runTransaction } from "../../db/database.ts";
import type { Keyring } from "../../merkle/index.ts";
import { indexEvents } from "../indexes/index.ts";
import type { Message } from "../../kafka/records.ts";
import type { AuditStore } from "../store/store.ts";
import { insertBlocks } from "../store/write.ts";
import {
  Assembler,
  LogConflictError,
  formatMismatchReason,
  type Chunk,
  type LateMessage,
  type RejectedMessage,
} from "../topic/assembler.ts";

const EXCERPT_BYTES = 1024;

/** Verifies messages and stores the signed events. An instance is unusable after it throws: open a new one. */
export class Archive {
  /** Every event before this position is committed. */
  size: number;
  readonly assembler: Assembler;
  readonly #store: AuditStore;
  #joinedKeys: string;

  private constructor(store: AuditStore, assembler: Assembler, keys: string) {
    this.size = assembler.size;
    this.assembler = assembler;
    this.#store = store;
    this.#joinedKeys = keys;
  }

  static async open(store: AuditStore, keyring: Keyring): Promise<Archive> {
    const tree = await store.readTree(await store.readSize());
    const changes = await store.listKeyChanges();
    for (const { keys } of changes) keyring.trustSuccessorKeys(keys);
    // The backlog may be signed by a key that this process no longer has.
    const keys = changes.at(-1)?.keys;
    if (keys) keyring.setRetiredKeys(keys);
    return new Archive(store, new Assembler(tree, keyring), keys?.join() ?? "");
  }

  /**
   * `nextOffset` is the topic offset after `messages`, or null if they come from the outbox. Returns the invalid
   * messages.
   */
  async add(messages: readonly Message[], nextOffset: number | null, expireBeforeMs = 0): Promise<RejectedMessage[]> {
    try {
      this.assembler.addAll(messages);
      const { chunk, rejected, late: lateMessages } = this.assembler.take(expireBeforeMs);
      // Both steps precede the commit, so that the stored offset never passes a conflict or an unrecorded invalid
      // message.
      const invalidMessages = [...rejected, ...(await this.#checkLateMessages(lateMessages))];
      if (nextOffset !== null) await this.#quarantineMessages(invalidMessages);
      if (chunk) await this.#commit(chunk, nextOffset && Math.min(nextOffset, this.assembler.minBufferedOffset));
      return invalidMessages;
    } catch (error) {
      if (error instanceof LogConflictError) {
        const sql = "INSERT INTO audit_conflicts (seq, seal) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        await this.#store.pool.query(sql, [error.seq, error.seal]);
      }
      throw error;
    }
  }

  async #checkLateMessages(lateMessages: LateMessage[]): Promise<RejectedMessage[]> {
    const storedLeaves = await this.#store.readLeafHashes(lateMessages.map(({ seq }) => seq));
    const mismatches = lateMessages.filter(({ seq, leaf }) => storedLeaves.get(seq) !== leaf);
    const signedMismatch = mismatches.find((mismatch) => mismatch.signed);
    if (signedMismatch) throw new LogConflictError(signedMismatch.seq, signedMismatch.message.seal as Buffer);
    return mismatches.map(({ seq, message }) => ({ message, reason: formatMismatchReason(seq) }));
  }

  async #quarantineMessages(invalidMessages: RejectedMessage[]): Promise<void> {
    if (invalidMessages.length === 0) return;
    await this.#store.pool.query(
      `INSERT INTO audit_quarantine (topic_offset, hash, reason, excerpt)
       SELECT * FROM unnest($1::bigint[], $2::bytea[], $3::text[], $4::bytea[]) ON CONFLICT DO NOTHING`,
      [
        invalidMessages.map(({ message }) => message.offset),
        invalidMessages.map(({ message }) => hash("sha256", message.value, "buffer")),
        invalidMessages.map(({ reason }) => reason),
        invalidMessages.map(({ message }) => message.value.subarray(0, EXCERPT_BYTES)),
      ],
    );
  }

  async #commit(chunk: Chunk, topicOffset: number | null): Promise<void> {
    await runTransaction(this.#store.pool, async (client) => {
      await insertBlocks(client, chunk, topicOffset);
      for (const { seq, keys, checkpoint } of chunk.heartbeats) {
        if (keys.join() === this.#joinedKeys) continue;
        await client.query("INSERT INTO audit_keys VALUES ($1, $2, $3)", [seq, keys, checkpoint]);
        this.#joinedKeys = keys.join();
      }
      // Parsed one at a time, so that no event survives a garbage collection.
      const events = chunk.lines.values().map((line) => JSON.parse(line.toString()) as Event);
      await indexEvents(client, events);
    });
    this.size = chunk.checkpoint.size;
  }
}
