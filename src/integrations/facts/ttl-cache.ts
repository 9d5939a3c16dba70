import { LRUCache } from "lru-cache";

interface Entry<T> {
  requestedMs: number;
  value: T | Promise<T>;
}

/**
 * Caches values, and loads that are in progress, for `ttlMs`. An entry's age is measured from the start of its load,
 * because the value may have changed since then. A failed load is evicted.
 */
export class TtlCache<T> {
  readonly #ttlMs: number;
  readonly #entries: LRUCache<string, Entry<T>>;

  constructor(ttlMs: number, maxEntries: number) {
    this.#ttlMs = ttlMs;
    this.#entries = new LRUCache({ max: maxEntries });
  }

  get(key: string, load: () => Promise<T>): T | Promise<T> {
    if (this.#ttlMs === 0) return load();
    const requestedMs = performance.now();
    const cached = this.#entries.get(key);
    if (cached && requestedMs - cached.requestedMs < this.#ttlMs) return cached.value;
    const pendingValue = load();
    const entry: Entry<T> = { requestedMs, value: pendingValue };
    this.#entries.set(key, entry);
    pendingValue.then(
      (value) => (entry.value = value),
      () => this.#entries.peek(key) === entry && this.#entries.delete(key),
    );
    return pendingValue;
  }
}
