import { DiskState } from "../../audit/replay/state.ts";
import type { SnapshotRow } from "../../db/state-snapshots.ts";
import type { Hold, StateEntry } from "../../gate/state/entries.ts";
import { HOLD_PREFIX } from "../../gate/state/keys.ts";
import { Overlay, type State } from "../../gate/state/state.ts";

export const MAX_KEYS_PER_READ = 2000;

/** The state before the event `seq`, which is read on demand. */
export interface Snapshot {
  seq: number;
  readEntries(keys: string[]): Promise<SnapshotRow[]>;
  /** Returns the next page of the holds created since `sinceMs`, in key order. The last page is empty. */
  readHolds(sinceMs: number, afterKey: string): Promise<SnapshotRow[]>;
}

/** Stored for a key that is known to have no entry, so that it is not fetched again. */
const TOMBSTONE = { isTombstone: true } as StateEntry;

/** The state of a backtest: its own writes, over a snapshot if it has one. It fetches only the entries that are read. */
export class SnapshotState implements State {
  readonly #local = new DiskState();
  readonly #snapshot: Snapshot | undefined;
  readonly #missingKeys = new Set<string>();
  #fetchedHoldsSinceMs = Infinity;

  constructor(snapshot?: Snapshot) {
    this.#snapshot = snapshot;
  }

  /** An entry that has not been fetched reads as absent. Only `mapItems` corrects for that. */
  get(key: string, listPrefetchKeys?: () => string[]): StateEntry | undefined {
    const entry = this.#local.get(key);
    if (entry) return "isTombstone" in entry ? undefined : entry;
    if (!this.#snapshot || this.#missingKeys.has(key)) return undefined;
    for (const missingKey of [key, ...(listPrefetchKeys?.() ?? [])]) this.#missingKeys.add(missingKey);
    return undefined;
  }

  set(key: string, entry: StateEntry | undefined): void {
    this.#local.set(key, entry ?? (this.#snapshot && TOMBSTONE));
  }

  /** Call `fetchHolds` first. */
  listHolds(sinceMs: number): Iterable<Hold> {
    return this.#local.listHolds(sinceMs);
  }

  async fetchHolds(sinceMs: number): Promise<void> {
    if (!this.#snapshot || sinceMs >= this.#fetchedHoldsSinceMs) return;
    for (let afterKey: string | undefined = HOLD_PREFIX; afterKey !== undefined;) {
      const rows: SnapshotRow[] = await this.#snapshot.readHolds(sinceMs, afterKey);
      for (const { key, value } of rows)
        if (!this.#local.get(key)) this.#local.set(key, JSON.parse(value) as StateEntry);
      afterKey = rows.at(-1)?.key;
    }
    this.#fetchedHoldsSinceMs = sinceMs;
  }

  /**
   * Runs `applyItem` on each item and commits the writes. If it read entries that had not been fetched, the attempt is
   * discarded, they are fetched together, and all items run again. `runAttempt` may interrupt an attempt at any point.
   */
  async mapItems<Item, Result>(
    items: Item[],
    applyItem: (item: Item, state: State) => Result,
    runAttempt: <T>(attempt: () => T) => T = (attempt) => attempt(),
  ): Promise<Result[]> {
    for (this.#missingKeys.clear(); ; await this.#fetchMissingKeys()) {
      const { overlay, results } = runAttempt(() => {
        const overlay = new Overlay(this);
        const results = items.map((item) => {
          try {
            return applyItem(item, overlay);
          } catch (error) {
            // A missing entry can cause an error. Continuing finds the keys that the later items need.
            if (this.#missingKeys.size === 0) throw error;
            return undefined as Result;
          }
        });
        return { overlay, results };
      });
      if (this.#missingKeys.size > 0) continue;
      overlay.applyTo(this);
      return results;
    }
  }

  close(): void {
    this.#local.close();
  }

  async #fetchMissingKeys(): Promise<void> {
    const missingKeys = [...this.#missingKeys].filter((key) => !this.#local.get(key));
    this.#missingKeys.clear();
    while (missingKeys.length > 0) {
      const keys = missingKeys.splice(-MAX_KEYS_PER_READ);
      const values = new Map((await this.#snapshot!.readEntries(keys)).map(({ key, value }) => [key, value]));
      for (const key of keys) this.set(key, (JSON.parse(values.get(key) ?? "null") as StateEntry | null) ?? undefined);
    }
  }
}
