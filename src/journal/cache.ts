import type { StateEntry } from "../gate/state/entries.ts";

const MAX_ENTRIES = 50_000;
const MAX_CHARACTERS = 16_000_000;
const COMPACTED = -1;

/** The value that one batch gives to an entry. Null deletes the entry. */
export interface Change {
  entry: CacheEntry;
  value: StateEntry | null;
  characterCount: number;
}

/** The cached state of one key. It is mutated in place, so that a call needs only one map lookup per key. */
export class CacheEntry {
  readonly key: string;
  /** The committed value: null if absent, a JSON string until first read, and undefined if it must be fetched. */
  value: StateEntry | string | null | undefined;
  characterCount = 0;
  /** The first sequence number of the batch that last changed the entry, or `COMPACTED` once `cells` has the change. */
  changedSeq = COMPACTED;
  /** How many values the entry has had. */
  versionCount = 0;
  isRecentlyUsed = true;
  /** The uncommitted value, written by the batch attempt whose number is `stagedBy`. */
  staged: StateEntry | null = null;
  stagedBy = 0;
  /** The latest change by a batch that has been sent to the database and has no reply yet. */
  inFlight: Change | undefined;

  constructor(key: string) {
    this.key = key;
  }

  get isMissing(): boolean {
    return this.value === undefined && this.inFlight === undefined;
  }

  get parsedValue(): StateEntry | null | undefined {
    if (typeof this.value === "string") this.value = JSON.parse(this.value) as StateEntry;
    return this.value;
  }
}

/**
 * A partial copy of the state at one head. It contains every change that has not been compacted, so any other key can
 * be fetched from the `cells` table. Compacted entries stay cached while they are in use.
 */
export class StateCache {
  readonly #entries = new Map<string, CacheEntry>();
  #uncompacted: CacheEntry[] = [];
  /** If set, it is called with each committed change. */
  onChange: ((key: string, value: StateEntry | string | null) => void) | undefined;
  #compactedSeq = 0;
  #evictedSeq = 0;
  #characterCount = 0;
  #trimThresholds = { entries: MAX_ENTRIES, characters: MAX_CHARACTERS };

  get uncompactedCount(): number {
    return this.#uncompacted.length;
  }

  get #evictableCount(): number {
    return this.#entries.size - this.#uncompacted.length;
  }

  /** Returns the current value of every entry whose last change may be missing from the `cells` table. */
  listUncompacted(): [string, StateEntry | null][] {
    const pending = this.#uncompacted.filter(({ changedSeq: changedAt }) => changedAt >= this.#compactedSeq);
    return pending.map((entry) => [entry.key, entry.parsedValue ?? null]);
  }

  getEntry(key: string): CacheEntry {
    let entry = this.#entries.get(key);
    if (entry) entry.isRecentlyUsed = true;
    else this.#entries.set(key, (entry = new CacheEntry(key)));
    return entry;
  }

  /**
   * Caches a row of `cells`, or its absence if `text` is undefined. A cached value may be newer and is not replaced.
   */
  fillEntry(key: string, text: string | undefined): void {
    const entry = this.getEntry(key);
    if (entry.value !== undefined) return;
    if (text === undefined) entry.value = null;
    else this.#setValue(entry, JSON.parse(text) as StateEntry, text.length);
  }

  applyChange(entry: CacheEntry, value: StateEntry | string | null, characterCount: number, seq: number): void {
    if (entry.changedSeq === COMPACTED) this.#uncompacted.push(entry);
    entry.changedSeq = seq;
    this.onChange?.(entry.key, value);
    this.#setValue(entry, value, characterCount);
    if (entry.versionCount === 1) entry.isRecentlyUsed = false;
  }

  #setValue(entry: CacheEntry, value: StateEntry | string | null, characterCount: number): void {
    this.#characterCount += characterCount - entry.characterCount;
    entry.value = value;
    entry.characterCount = characterCount;
    entry.versionCount++;
  }

  /** Applies a row of `changes`: a key and its JSON on alternate lines, with an empty line for a deletion. */
  applyRow(seq: number, row: string): void {
    const lines = row.split("\n");
    for (let index = 0; index + 1 < lines.length; index += 2) {
      const text = lines[index + 1] ?? "";
      this.applyChange(this.getEntry(lines[index] ?? ""), text || null, text.length, seq);
    }
  }

  /** Records that the `cells` table contains every change before `seq`. */
  markCompacted(seq: number): void {
    this.#compactedSeq = Math.max(this.#compactedSeq, seq);
  }

  #evictCompacted(): void {
    this.#evictedSeq = this.#compactedSeq;
    this.#uncompacted = this.#uncompacted.filter((entry) => {
      if (entry.changedSeq >= this.#compactedSeq) return true;
      entry.changedSeq = COMPACTED;
      // An entry that was written once and not read since, such as a new key's hold, is rarely read again. An unparsed
      // value is a slice of a `changes` row, and would prevent garbage collection of the whole row.
      if ((entry.versionCount === 1 && !entry.isRecentlyUsed) || typeof entry.value === "string") this.#evict(entry);
      return false;
    });
  }

  #evict(entry: CacheEntry): void {
    if (entry.inFlight) return;
    this.#entries.delete(entry.key);
    this.#characterCount -= entry.characterCount;
  }

  /**
   * Evicts entries that were not used since the previous sweep. No other method evicts. Call it only between batches.
   */
  trim(): void {
    if (this.#evictedSeq < this.#compactedSeq) this.#evictCompacted();
    if (this.#evictableCount < this.#trimThresholds.entries && this.#characterCount < this.#trimThresholds.characters)
      return;
    for (const entry of this.#entries.values()) {
      if (!entry.isRecentlyUsed && entry.changedSeq === COMPACTED) this.#evict(entry);
      entry.isRecentlyUsed = false;
    }
    // If most entries are in use, raise the thresholds so that the next sweep does not run immediately.
    this.#trimThresholds = {
      entries: Math.max(MAX_ENTRIES, this.#evictableCount + MAX_ENTRIES / 4),
      characters: Math.max(MAX_CHARACTERS, this.#characterCount + MAX_CHARACTERS / 4),
    };
  }
}
