import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type pg from "pg";
import { initializeCounters } from "../gate/budgets/counters.ts";
import { addToWindow, releaseFromWindow, type Window } from "../gate/budgets/window.ts";
import type { Policy } from "../gate/policy.ts";
import type { ActivePolicy, Hold, StateEntry } from "../gate/state/entries.ts";
import { toHold } from "../gate/state/indexes.ts";
import { HOLD_PREFIX } from "../gate/state/keys.ts";
import { Overlay } from "../gate/state/state.ts";
import { FILL_REQUIRED } from "./batch.ts";
import type { StateCache } from "./cache.ts";
import { writeEntries } from "./compaction.ts";

/** Small enough that one chunk does not delay a batch. */
const HOLDS_PER_CHUNK = 500;
const MAX_CATCH_UP_ROUNDS = 20;
const SCAN_TIMEOUT_MS = 300_000;
/** Counter ids start with a sequence number. These are above any real one. */
const MIN_ID_SEQ = 2 ** 47;
const ENTRY_MISSING = new Error("The fill read a state entry that it has not fetched.");

/** One hold's usage in one window, to add or to release. */
interface Usage {
  window: Window;
  at: number;
  minor: number | undefined;
  currency: string | undefined;
  isRelease?: true;
}

export interface CounterFillOptions {
  pool: pg.Pool;
  /** The replica's cache, through which the fill sees every later change of a hold. */
  cache: StateCache;
  /** The policy that is about to be activated. */
  policy: Policy;
  activeCounterIds: ActivePolicy["meters"];
  getNowMs(): number;
}

function parseHold(key: string, value: StateEntry | string | null | undefined): Hold | undefined {
  return value ? toHold(key, typeof value === "string" ? (JSON.parse(value) as StateEntry) : value) : undefined;
}

async function fetchEntries(client: pg.ClientBase, keys: string[]): Promise<Map<string, StateEntry>> {
  const { rows } = await client.query<{ key: string; value: string }>(
    "SELECT key, value FROM cells WHERE key = ANY ($1)",
    [keys],
  );
  return new Map(rows.map(({ key, value }) => [key, JSON.parse(value) as StateEntry]));
}

/**
 * Fills the budget counters that a policy adds, without the head lock. It streams a snapshot of the holds, and then
 * applies the holds that changed meanwhile. The windows are written directly to `cells`, under counter ids that no
 * replica reads before the activation. Those of an abandoned fill expire.
 */
export class CounterFill {
  /** The ids of the new counters, by signature. */
  readonly counterIds: ActivePolicy["meters"] = {};
  readonly #options: CounterFillOptions;
  readonly #idSeq = MIN_ID_SEQ + randomInt(MIN_ID_SEQ);
  readonly #cleanup = new DisposableStack();
  #clients: { snapshot: pg.PoolClient; writer: pg.PoolClient } | undefined;
  /** The committed changes of holds that are not applied yet. */
  #changedHolds = new Map<string, StateEntry | string | null>();
  /** The applied version of each hold that has changed since the snapshot. */
  readonly #appliedHolds = new Map<string, Hold | undefined>();
  #latestUsageMs = 0;
  #sinceMs = 0;

  /** Compact the journal between this and `run`, so that the snapshot has every change that is not tracked. */
  constructor(options: CounterFillOptions) {
    this.#options = options;
    options.cache.onChange = (key, value) => void (key.startsWith(HOLD_PREFIX) && this.#changedHolds.set(key, value));
    this.#cleanup.defer(() => (options.cache.onChange = undefined));
  }

  [Symbol.dispose](): void {
    this.#cleanup.dispose();
  }

  /** `refreshCache` must bring the cache up to the latest commit of any replica. */
  async run(refreshCache: () => Promise<unknown>): Promise<void> {
    const openConnection = async (): Promise<pg.PoolClient> =>
      this.#cleanup.adopt(await this.#options.pool.connect(), (client) => client.release(true));
    const { snapshot } = (this.#clients = { snapshot: await openConnection(), writer: await openConnection() });
    // With no holds, this only finds the counter ids and the start of the longest new window.
    this.#listUsage([], this.#options.getNowMs());
    await snapshot.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = ${SCAN_TIMEOUT_MS}`);
    await snapshot.query(
      "DECLARE holds NO SCROLL CURSOR FOR SELECT value FROM cells WHERE made_ms > $1 ORDER BY made_ms",
      [this.#sinceMs],
    );
    const fetchQuery = { text: `FETCH ${HOLDS_PER_CHUNK} FROM holds`, query_timeout: SCAN_TIMEOUT_MS };
    for (let rows; (rows = (await snapshot.query<{ value: string }>(fetchQuery)).rows).length > 0;) {
      const holds = rows.map(({ value }) => JSON.parse(value) as Hold);
      await this.#applyUsage(this.#listUsage(holds, this.#options.getNowMs()));
      // A follower's cache would otherwise fall behind the leader's compactions, and be discarded.
      await refreshCache();
    }
    for (let round = 0; round < MAX_CATCH_UP_ROUNDS; round++) {
      await refreshCache();
      if (this.#changedHolds.size <= HOLDS_PER_CHUNK) return;
      if (!(await this.#applyChangedHolds())) throw FILL_REQUIRED;
    }
  }

  /** Call with the head locked. Returns false if the fill is incomplete and must be started again. */
  async finish(cache: StateCache): Promise<boolean> {
    // A replica that reconnected or fell behind has a new cache, and has skipped changes.
    return cache === this.#options.cache && this.#applyChangedHolds();
  }

  /** Lists the usage of `holds` in the new counters, as the gate would add it during an activation at `now`. */
  #listUsage(holds: Hold[], now: number): Usage[] {
    const { policy, activeCounterIds } = this.#options;
    const usages: Usage[] = [];
    const listHolds = (sinceMs: number): Hold[] => ((this.#sinceMs = sinceMs), holds);
    const context = { state: { get: () => undefined, set() {}, listHolds }, policy, seq: this.#idSeq, now };
    const ids = initializeCounters(
      context,
      policy.settings,
      { version: "", meters: activeCounterIds },
      ({ now: at }, window, minor, currency) => void usages.push({ window, at, minor, currency }),
    );
    for (const [signature, id] of Object.entries(ids)) {
      if (!Object.hasOwn(activeCounterIds, signature)) this.counterIds[signature] = id;
    }
    return usages;
  }

  /** Returns false if a change adds usage before the end of a window, which is ordered by time. */
  async #applyChangedHolds(): Promise<boolean> {
    const changedHolds = this.#changedHolds;
    this.#changedHolds = new Map();
    const usages: Usage[] = [];
    for (const chunk of splitIntoChunks([...changedHolds])) {
      const snapshotEntries = await fetchEntries(
        this.#clients!.snapshot,
        chunk.map(([key]) => key),
      );
      const now = this.#options.getNowMs();
      for (const [key, value] of chunk) {
        const previous = this.#appliedHolds.has(key)
          ? this.#appliedHolds.get(key)
          : parseHold(key, snapshotEntries.get(key));
        const current = parseHold(key, value);
        this.#appliedHolds.set(key, current);
        usages.push(
          ...diffUsage(
            this.#listUsage(previous ? [previous] : [], now),
            this.#listUsage(current ? [current] : [], now),
          ),
        );
      }
    }
    if (usages.some(({ at, isRelease }) => !isRelease && at < this.#latestUsageMs)) return false;
    for (const chunk of splitIntoChunks(usages.sort((a, b) => a.at - b.at))) await this.#applyUsage(chunk);
    return true;
  }

  async #applyUsage(usages: Usage[]): Promise<void> {
    if (usages.length === 0) return setImmediate();
    const { writer } = this.#clients!;
    const fetched = new Map<string, StateEntry | undefined>();
    let missingKeys: string[] = [...new Set(usages.map(({ window }) => window.key))];
    const get = (key: string): StateEntry | undefined => {
      if (fetched.has(key)) return fetched.get(key);
      missingKeys = [key];
      throw ENTRY_MISSING;
    };
    const state = new Overlay({ get, listHolds: () => [] });
    for (let index = 0; index < usages.length;) {
      if (missingKeys.length > 0) {
        const entries = await fetchEntries(writer, missingKeys);
        for (const key of missingKeys.splice(0)) fetched.set(key, entries.get(key));
      }
      const { window, at, minor, currency, isRelease } = usages[index]!;
      const context = { state: new Overlay(state), policy: this.#options.policy, seq: this.#idSeq, now: at };
      try {
        if (isRelease) releaseFromWindow(context, window, at, minor, currency);
        else addToWindow(context, window, minor, currency);
      } catch (error) {
        if (error === ENTRY_MISSING) continue;
        throw error;
      }
      context.state.applyTo(state);
      this.#latestUsageMs = Math.max(this.#latestUsageMs, at);
      index++;
    }
    if (state.changes.size > 0) await writeEntries(writer, [...state.changes]);
  }
}

function* splitIntoChunks<T>(items: T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += HOLDS_PER_CHUNK) yield items.slice(start, start + HOLDS_PER_CHUNK);
}

/** Returns the releases and additions that turn `previous` into `current`. */
function diffUsage(previous: Usage[], current: Usage[]): Usage[] {
  const formatUsage = (usage: Usage): string => JSON.stringify(usage);
  const unmatched = Map.groupBy(previous, formatUsage);
  const additions = current.filter((usage) => !unmatched.get(formatUsage(usage))?.pop());
  return [...[...unmatched.values()].flat().map((usage): Usage => ({ ...usage, isRelease: true })), ...additions];
}
