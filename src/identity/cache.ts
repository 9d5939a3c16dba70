import { LRUCache } from "lru-cache";

const MAX_ENTRIES = 50_000;
const MAX_CHARACTERS = 32_000_000;

/** The cache key is a suffix of the signature, which is faster to hash than the token. `get` compares the full token. */
const KEY_LENGTH = 12;

interface Entry<T> {
  token: string;
  value: T;
  expiresAtMs: number;
}

/** An LRU cache of token verification results. Each entry expires at `expiresAtMs`. */
export class TokenCache<T> {
  readonly #entries = new LRUCache<string, Entry<T>>({
    max: MAX_ENTRIES,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: ({ token }) => token.length,
  });

  get(token: string): T | undefined {
    const entry = this.#entries.get(token.slice(-KEY_LENGTH));
    return entry?.token === token && Date.now() < entry.expiresAtMs ? entry.value : undefined;
  }

  set(token: string, value: T, expiresAtMs: number): void {
    // Copy `token`, because a V8 sliced string would keep the entire request body in memory.
    this.#entries.set(token.slice(-KEY_LENGTH), { token: Buffer.from(token).toString(), value, expiresAtMs });
  }

  clear(): void {
    this.#entries.clear();
  }
}
