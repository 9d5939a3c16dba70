import type { Hold } from "./entries.ts";
import { toHold } from "./indexes.ts";
import type { StateEntry } from "./entries.ts";
import type { State } from "./state.ts";

/** State with no database, for policy cases and small histories. */
export class MemoryState implements State {
  readonly entries = new Map<string, StateEntry>();

  get(key: string): StateEntry | undefined {
    return this.entries.get(key);
  }

  set(key: string, entry: StateEntry | undefined): void {
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
  }

  *listHolds(): Iterable<Hold> {
    for (const [key, entry] of this.entries) {
      const hold = toHold(key, entry);
      if (hold) yield hold;
    }
  }
}
