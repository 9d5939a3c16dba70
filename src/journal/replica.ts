import type pg from "pg";
import type { ActivePolicy } from "../gate/state/entries.ts";
import { SINGLETON_KEYS } from "../gate/state/keys.ts";
import type { Append } from "./append.ts";
import { StateCache } from "./cache.ts";
import type { LogClock } from "./clock/log-clock.ts";
import type { Head, StatementMetadata } from "./head.ts";
import { readHead } from "./head.ts";

/** The head does not extend the one that was last read on the same connection. */
export const HEAD_REGRESSED = new Error("The head of the journal has moved backwards.");

/** This process's view of the committed journal, tied to one connection. It is discarded when that connection fails. */
export class Replica {
  readonly client: pg.PoolClient;
  cache = new StateCache();
  /** Undefined until the first read. */
  head: Head | undefined;
  #archivedSeq = 0;
  readonly #clock: LogClock;

  constructor(client: pg.PoolClient, clock: LogClock) {
    this.client = client;
    this.#clock = clock;
  }

  /** The number of events that the audit store does not have yet. */
  get backlog(): number {
    return this.head ? this.head.size - this.#archivedSeq : 0;
  }

  get activePolicy(): ActivePolicy | undefined {
    return (this.cache.getEntry(SINGLETON_KEYS.policy).parsedValue ?? undefined) as ActivePolicy | undefined;
  }

  /**
   * Applies the changes that other replicas have committed, and fetches `requestedKeys` into the cache. No batch may be
   * in flight.
   */
  async refresh(requestedKeys: Set<string>): Promise<Head> {
    const previousSize = this.head?.size ?? 0;
    // Always fetch the policy entry, because this read may show that the cache is too old and must be discarded.
    requestedKeys.add(SINGLETON_KEYS.policy);
    const snapshot = await readHead(this.client, previousSize, requestedKeys);
    const { head, changes } = snapshot;
    if (this.head && head.size <= previousSize && !head.frontier.equals(this.head.frontier)) throw HEAD_REGRESSED;
    if (head.size > previousSize && changes[0]?.[0] !== previousSize) this.cache = new StateCache();
    for (const [seq, row] of changes) this.cache.applyRow(seq, row);
    this.#advanceTo(head, requestedKeys, snapshot);
    return head;
  }

  applyCommit({ firstSeq, head, changes, requestedKeys }: Append, metadata: StatementMetadata): void {
    for (const { entry, value, characterCount } of changes)
      this.cache.applyChange(entry, value, characterCount, firstSeq);
    this.#advanceTo(head, requestedKeys, metadata);
  }

  /** The cache must already have every change up to `head`, so that no fetched value hides a newer one. */
  #advanceTo(head: Head, requestedKeys: ReadonlySet<string>, metadata: StatementMetadata): void {
    this.cache.markCompacted(metadata.compactedSeq);
    for (const key of requestedKeys) this.cache.fillEntry(key, metadata.entries.get(key));
    this.#archivedSeq = metadata.archivedSeq;
    this.#clock.synchronize(head, metadata.clockMs);
    this.head = head;
  }
}
