import { HOLD_PREFIX } from "../../gate/state/keys.ts";
import { toHold } from "../../gate/state/indexes.ts";
import type { Hold } from "../../gate/state/entries.ts";
import type { StateEntry } from "../../gate/state/entries.ts";
import type { State } from "../../gate/state/state.ts";
import { DiskMap } from "./disk-map.ts";

interface CachedEntry {
  entry: StateEntry | undefined;
  /** The file does not have this version of the entry. */
  isDirty: boolean;
}

/** The state of a history of any length. Recently used entries are in memory, and the others in a temporary file. */
export class DiskState implements State {
  readonly #file = new DiskMap();
  readonly #capacity: number;
  /** Two cache generations. When `#young` is full, `#old` is written to the file and `#young` replaces it. */
  #young = new Map<string, CachedEntry>();
  #old = new Map<string, CachedEntry>();

  constructor(capacity = 8192) {
    this.#capacity = capacity;
  }

  /** Safe to interrupt, so it may run under `Policy.runWithTimeout`. `set` is not: write to an `Overlay` there. */
  get(key: string): StateEntry | undefined {
    const cached = this.#young.get(key) ?? this.#old.get(key);
    if (cached) return cached.entry;
    const text = this.#file.get(key);
    if (!text) return undefined;
    const entry = JSON.parse(text) as StateEntry;
    if (this.#young.size < this.#capacity) this.#young.set(key, { entry, isDirty: false });
    return entry;
  }

  set(key: string, entry: StateEntry | undefined): void {
    const cached = this.#young.get(key);
    if (!cached) return this.#addToCache(key, { entry, isDirty: true });
    cached.entry = entry;
    cached.isDirty = true;
  }

  *listHolds(sinceMs: number): Iterable<Hold> {
    for (const [key, entry] of this.scanEntries(HOLD_PREFIX)) {
      const hold = toHold(key, entry);
      if (hold && hold.at >= sinceMs) yield hold;
    }
  }

  /** Yields the entries whose keys start with the character `prefix`, or all entries if it is omitted. */
  *scanEntries(prefix?: string): Generator<[string, StateEntry]> {
    this.#flushGeneration(this.#old);
    this.#flushGeneration(this.#young);
    for (const [key, text] of this.#file.scanEntries(prefix)) if (text) yield [key, JSON.parse(text) as StateEntry];
  }

  close(): void {
    this.#file.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #addToCache(key: string, cached: CachedEntry): void {
    this.#old.delete(key);
    this.#young.set(key, cached);
    if (this.#young.size < this.#capacity) return;
    this.#flushGeneration(this.#old);
    this.#old = this.#young;
    this.#young = new Map();
  }

  #flushGeneration(generation: Map<string, CachedEntry>): void {
    for (const [key, cached] of generation) {
      if (cached.isDirty) this.#file.set(key, cached.entry ? JSON.stringify(cached.entry) : "");
      cached.isDirty = false;
    }
  }
}
