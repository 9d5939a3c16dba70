import type { StateEntry, Hold, StateKey } from "./entries.ts";
import type { Envelope } from "../events.ts";
import { ENGINE_VERSION, EVENT_VERSION } from "../events.ts";
import type { Policy } from "../policy.ts";

/** A key contains no line break. Its first character identifies the entry type: see `KEY_PREFIX`. */
export interface State {
  /** A store that has to fetch the entry may prefetch the keys from `listPrefetchKeys` in the same query. */
  get(key: string, listPrefetchKeys?: () => string[]): StateEntry | undefined;
  set(key: string, entry: StateEntry | undefined): void;
  /**
   * Returns at least the holds created since `sinceMs`, in any order. Called only when a policy adds a budget counter.
   */
  listHolds(sinceMs: number): Iterable<Hold>;
}

/** Everything that a command may depend on. */
export interface Context {
  state: State;
  policy: Policy;
  /** The sequence number that the command's event will have. */
  seq: number;
  now: number;
  /** For an activation: the ids of the new budget counters that the store has already filled, by signature. */
  filledCounterIds?: Record<string, string>;
}

export function readEntry<T extends StateEntry>(
  context: Context,
  key: StateKey<T>,
  listPrefetchKeys?: () => string[],
): T | undefined {
  const entry = context.state.get(key, listPrefetchKeys);
  return entry?.until !== undefined && entry.until <= context.now ? undefined : (entry as T | undefined);
}

export function writeEntry<T extends StateEntry>(
  context: Context,
  key: StateKey<T>,
  entry: NoInfer<T> | undefined,
): void {
  context.state.set(key, entry);
}

let cachedTime = { ms: NaN, iso: "", base36: "" };

/** All commands in a batch share one timestamp, so its formatted forms are cached. */
function getTimeFormats(ms: number): typeof cachedTime {
  if (ms !== cachedTime.ms) cachedTime = { ms, iso: new Date(ms).toISOString(), base36: ms.toString(36) };
  return cachedTime;
}

export function formatCurrentTime(context: Context): string {
  return getTimeFormats(context.now).iso;
}

/** The default suffix is the time, so that an id from one database does not match a different event in another. */
export function createId(context: Context, kind: string, suffix: string = getTimeFormats(context.now).base36): string {
  return `${kind}_${context.seq}_${suffix}`;
}

export function createEnvelope<T extends string>(context: Context, type: T, kind = "evt"): Envelope & { type: T } {
  return {
    v: EVENT_VERSION,
    seq: context.seq,
    at: formatCurrentTime(context),
    type,
    id: createId(context, kind),
    engine: ENGINE_VERSION,
  };
}

/** Buffers writes in memory. Reads fall through to `base`, which is never changed. */
export class Overlay implements State {
  readonly changes = new Map<string, StateEntry | null>();
  readonly #base: Omit<State, "set">;

  constructor(base: Omit<State, "set">) {
    this.#base = base;
  }

  get(key: string, listPrefetchKeys?: () => string[]): StateEntry | undefined {
    const entry = this.changes.get(key);
    return entry === undefined ? this.#base.get(key, listPrefetchKeys) : (entry ?? undefined);
  }

  set(key: string, entry: StateEntry | undefined): void {
    this.changes.set(key, entry ?? null);
  }

  listHolds(sinceMs: number): Iterable<Hold> {
    return this.#base.listHolds(sinceMs);
  }

  /** Copies the buffered writes to `target`. */
  applyTo(target: State): void {
    for (const [key, entry] of this.changes) target.set(key, entry ?? undefined);
  }
}
