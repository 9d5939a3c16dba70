import type { DecisionEvent, Event } from "../../gate/events.ts";
import { parseSeqFromId } from "../../gate/events.ts";
import { findCandidateSeqs, type Criteria, type Range } from "../../audit-store/indexes/lookup.ts";
import { BLOCK_EVENTS } from "../../audit-store/indexes/offsets.ts";
import { visitAmounts, visitTerms } from "../../audit-store/indexes/terms.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";

export interface Search extends Criteria {
  first?: number | undefined;
  end?: number | undefined;
  newestFirst?: boolean;
  /** An additional filter, for conditions that are not indexed. */
  where?: (event: Event) => boolean;
}

export function matchesCriteria(event: Event, { clauses, amount }: Criteria): boolean {
  if (amount) {
    const { min = -Infinity, max = Infinity } = amount;
    let hasMatch = false;
    visitAmounts(event, (value) => (hasMatch ||= value >= min && value <= max));
    if (!hasMatch) return false;
  }
  const unmet = new Set(clauses);
  visitTerms(event, (field, value) => {
    for (const clause of unmet) if (clause.field === field && clause.values.includes(value)) unmet.delete(clause);
  });
  return unmet.size === 0;
}

/** Caches each store's events after its last complete block. Events are immutable, so a later view reads only new ones. */
const tailCache = new WeakMap<AuditStore, { first: number; events: Promise<Event[]>; end: number }>();

function readCachedTail(store: AuditStore, first: number, end: number): Promise<Event[]> {
  const cached = tailCache.get(store);
  const reusable = cached?.first === first && cached.end <= end ? cached : undefined;
  if (reusable?.end === end) return reusable.events;
  const readEvents = async (): Promise<Event[]> => {
    const events = [...((await reusable?.events) ?? [])];
    for await (const event of store.scanEvents(first + events.length, end)) events.push(event);
    return events;
  };
  const events = readEvents();
  tailCache.set(store, { first, end, events });
  events.catch(() => tailCache.delete(store));
  return events;
}

const MAX_EVENTS_PER_READ = 500;

/** A snapshot of the audit store at one size, so that all queries for one response are consistent. */
export class AuditView {
  readonly store: AuditStore;
  readonly size: number;
  /** The number of events in complete blocks. Only those events are indexed. */
  readonly indexedCount: number;

  private constructor(store: AuditStore, size: number) {
    this.store = store;
    this.size = size;
    this.indexedCount = size - (size % BLOCK_EVENTS);
  }

  static async create(store: AuditStore): Promise<AuditView> {
    return new AuditView(store, await store.readSize());
  }

  readTail(): Promise<Event[]> {
    return readCachedTail(this.store, this.indexedCount, this.size);
  }

  /** Reads the event at the position in `id`. For an approval or a stop, that can be the decision that created it. */
  async getEventById(id: string): Promise<Event | undefined> {
    const seq = parseSeqFromId(id);
    return seq === undefined || seq >= this.size ? undefined : (await this.store.get([seq]))[0];
  }

  /** Returns the positions of the events from `fromMs` up to, but excluding, `toMs`. */
  async findRange(fromMs: number | undefined, toMs: number | undefined): Promise<Range> {
    const first = fromMs === undefined ? 0 : await this.store.findSeqAtTime(fromMs);
    const end = toMs === undefined ? this.size : await this.store.findSeqAtTime(toMs);
    return { first, end: Math.min(end, this.size) };
  }

  /** Finds up to `limit` matching events, in the requested order. */
  async find(search: Search, limit: number): Promise<Event[]> {
    const { first = 0, end = this.size, newestFirst = false, where } = search;
    const isMatch = (event: Event): boolean => matchesCriteria(event, search) && (where?.(event) ?? true);
    const matches: Event[] = [];

    const searchTail = async (): Promise<void> => {
      if (matches.length >= limit || end <= this.indexedCount) return;
      const events = await this.#readTailRange({ first, end });
      for (const event of newestFirst ? events.reverse() : events) {
        if (isMatch(event) && matches.push(event) === limit) return;
      }
    };
    const searchBlocks = async (): Promise<void> => {
      if (matches.length >= limit) return;
      const pendingSeqs: number[] = [];
      // `where` may reject most candidates, so each read is twice as large as the previous one.
      let filteredReadSize = 8;
      const readEvents = async (minBatchSize: number): Promise<void> => {
        while (matches.length < limit && pendingSeqs.length >= minBatchSize) {
          const count = Math.min(
            where ? Math.max(limit - matches.length, (filteredReadSize *= 2)) : limit - matches.length,
            MAX_EVENTS_PER_READ,
          );
          matches.push(...(await this.store.get(pendingSeqs.splice(0, count))).filter(isMatch));
        }
      };
      const range = { first, end: Math.min(end, this.indexedCount) };
      for await (const seqs of findCandidateSeqs(this.store.pool, search, range, newestFirst)) {
        pendingSeqs.push(...seqs);
        await readEvents(Math.min(limit - matches.length, MAX_EVENTS_PER_READ));
        if (matches.length >= limit) return;
      }
      await readEvents(1);
    };

    for (const searchPart of newestFirst ? [searchTail, searchBlocks] : [searchBlocks, searchTail]) await searchPart();
    return matches.slice(0, limit);
  }

  /** Counts matching events without reading indexed ones. Two terms have the same hash with a probability of about 1e-9. */
  async count(criteria: Criteria, { first, end }: Range): Promise<number> {
    let count = (await this.#readTailRange({ first, end })).filter((event) => matchesCriteria(event, criteria)).length;
    const range = { first, end: Math.min(end, this.indexedCount) };
    for await (const seqs of findCandidateSeqs(this.store.pool, criteria, range, false)) count += seqs.length;
    return count;
  }

  /** Divides `range` into the indexed blocks that it contains entirely, and its remaining decisions on each side. */
  async splitRange({ first, end }: Range): Promise<{ before: DecisionEvent[]; blocks: Range; after: DecisionEvent[] }> {
    const firstBlock = Math.ceil(first / BLOCK_EVENTS);
    const endBlock = Math.max(firstBlock, Math.floor(end / BLOCK_EVENTS));
    const readDecisions = async (range: Range): Promise<DecisionEvent[]> => {
      if (range.first >= range.end) return [];
      const events = await (range.first >= this.indexedCount
        ? this.#readTailRange(range)
        : Array.fromAsync(this.store.scanEvents(range.first, range.end)));
      return events.filter((event): event is DecisionEvent => event.type === "decision");
    };
    const [before, after] = await Promise.all([
      readDecisions({ first, end: Math.min(end, firstBlock * BLOCK_EVENTS) }),
      readDecisions({ first: endBlock * BLOCK_EVENTS, end }),
    ]);
    return { before, blocks: { first: firstBlock, end: endBlock }, after };
  }

  async #readTailRange({ first, end }: Range): Promise<Event[]> {
    return (await this.readTail()).slice(Math.max(first - this.indexedCount, 0), Math.max(end - this.indexedCount, 0));
  }
}
