import type { DatabaseSync } from "node:sqlite";
import { hashKey, KeyIndex, type KeyQuery } from "./key-index.ts";

/** The hash table takes 16 MiB: a hash and an allow index for each slot. */
const SLOT_COUNT = 1 << 21;
const MAX_PROBE_COUNT = 16;

/**
 * Maps references to allow indexes. Most references belong to one allow, so the first allow of each is in a hash table of
 * fixed size. Further allows, and references that find no free slot, go to disk. The caller must verify each result's
 * reference and amount.
 */
export class RefIndex {
  /** Empty until the first `add`. */
  #slots = new Uint32Array();
  readonly #overflow: KeyIndex;

  constructor(database: DatabaseSync) {
    this.#overflow = new KeyIndex(database, "ref_keys");
  }

  /** Returns the offset of the slot that has `hash` or is free, or -1. */
  #findSlot(hash: number): number {
    for (let probe = 0; probe < MAX_PROBE_COUNT; probe++) {
      const offset = ((hash + probe) & (SLOT_COUNT - 1)) * 2;
      if (this.#slots[offset + 1] === 0 || this.#slots[offset] === hash) return offset;
    }
    return -1;
  }

  /** Returns the first allow under `key`, or -1 if the hash table has none. */
  #findFirst(key: string): number {
    const offset = this.#slots.length > 0 ? this.#findSlot(hashKey(key)) : -1;
    return offset < 0 ? -1 : this.#slots[offset + 1]! - 1;
  }

  add(key: string, amountKey: string, atMs: number, allowIndex: number): void {
    if (this.#slots.length === 0) this.#slots = new Uint32Array(SLOT_COUNT * 2);
    const hash = hashKey(key);
    const offset = this.#findSlot(hash);
    if (offset < 0 || this.#slots[offset + 1] !== 0) return this.#overflow.add(key, amountKey, atMs, allowIndex);
    this.#slots[offset] = hash;
    this.#slots[offset + 1] = allowIndex + 1;
  }

  /** Must be called after the last `add`. */
  build(): void {
    this.#overflow.build();
  }

  mayHave(key: string): boolean {
    return this.#findFirst(key) >= 0 || this.#overflow.mayHave(key);
  }

  *findUnused(query: KeyQuery, isUsed: (allowIndex: number) => boolean): Generator<number> {
    const first = this.#findFirst(query.key);
    if (first >= 0 && !isUsed(first)) yield first;
    yield* this.#overflow.findUnused(query, isUsed);
  }

  *findAll(query: KeyQuery): Generator<number> {
    const first = this.#findFirst(query.key);
    if (first >= 0) yield first;
    yield* this.#overflow.findAll(query);
  }
}
