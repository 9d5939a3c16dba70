import type { DatabaseSync, StatementSync } from "node:sqlite";
import { BatchInserter } from "../../shared/spill.ts";

/** FNV-1a. For short keys it is several times faster than a call to a native hash function. */
export function hashKey(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return (hash ^ (hash >>> 15)) >>> 0;
}

/** A Bloom filter of 8 MiB with one hash function. `has` may be true for a key that was not added. */
export class KeyFilter {
  #words: Uint32Array | undefined;

  add(key: string): void {
    const hash = hashKey(key);
    this.#words ??= new Uint32Array(1 << 21);
    this.#words[hash >>> 11]! |= 1 << (hash & 31);
  }

  has(key: string): boolean {
    if (!this.#words) return false;
    const hash = hashKey(key);
    return (this.#words[hash >>> 11]! & (1 << (hash & 31))) !== 0;
  }
}

export interface KeyQuery {
  key: string;
  /** Restricts the result to the allows that were added with this amount key. */
  amountKey?: string | undefined;
  fromMs?: number;
  toMs?: number;
}

const PAGE_LENGTH = 16;

/** Maps keys to allow indexes, on disk. Only hashes are stored, so the caller must verify each result. */
export class KeyIndex {
  readonly #database: DatabaseSync;
  readonly #table: string;
  readonly #filter = new KeyFilter();
  readonly #statements = new Map<string, StatementSync>();
  readonly #inserter: BatchInserter;

  constructor(database: DatabaseSync, table: string) {
    this.#database = database;
    this.#table = table;
    this.#inserter = new BatchInserter(database, table);
    database.exec(`CREATE TABLE ${table} (hash INTEGER, amount INTEGER, at INTEGER, allow INTEGER)`);
  }

  #prepare(name: string, buildSql: () => string): StatementSync {
    return this.#statements.getOrInsertComputed(name, () => this.#database.prepare(buildSql(), { returnArrays: true }));
  }

  add(key: string, amountKey: string, atMs: number, allowIndex: number): void {
    const hash = hashKey(key);
    this.#filter.add(key);
    this.#inserter.addRow(hash, hashKey(amountKey), atMs, allowIndex);
  }

  /** Must be called after the last `add`. One sort is much faster than keeping the index up to date. */
  build(): void {
    this.#inserter.flush();
    this.#database.exec(`CREATE INDEX ${this.#table}_index ON ${this.#table} (hash, amount, at, allow)`);
  }

  mayHave(key: string): boolean {
    return this.#filter.has(key);
  }

  *#scan(
    hash: number,
    { amountKey, fromMs = 0, toMs = Number.MAX_SAFE_INTEGER }: KeyQuery,
  ): Generator<[allowIndex: number, rowId: number]> {
    const columns = `SELECT allow, rowid, at, amount FROM ${this.#table} WHERE hash = ?1 AND at < ?5 AND at >= ?6`;
    const select =
      amountKey === undefined
        ? this.#prepare(
            "any",
            () => `${columns} AND (amount, at, allow) > (?2, ?3, ?4) ORDER BY amount, at, allow LIMIT ${PAGE_LENGTH}`,
          )
        : this.#prepare(
            "exact",
            () =>
              `${columns.replace("at >= ?6", "?6 = ?6")} AND amount = ?2 AND (at, allow) > (?3, ?4) ORDER BY at, allow LIMIT ${PAGE_LENGTH}`,
          );
    let cursor = [amountKey === undefined ? -1 : hashKey(amountKey), fromMs, -1];
    for (;;) {
      const rows = select.all(hash, cursor[0]!, cursor[1]!, cursor[2]!, toMs, fromMs) as unknown as [
        number,
        number,
        number,
        number,
      ][];
      for (const [allowIndex, rowId] of rows) yield [allowIndex, rowId];
      if (rows.length < PAGE_LENGTH) return;
      const [allowIndex, , atMs, amount] = rows.at(-1)!;
      cursor = [amount, atMs, allowIndex];
    }
  }

  /** Yields the allows under a key that `isUsed` rejects, oldest first for each amount. */
  *findUnused(query: KeyQuery, isUsed: (allowIndex: number) => boolean): Generator<number> {
    if (!this.#filter.has(query.key)) return;
    const hash = hashKey(query.key);
    for (const [allowIndex, rowId] of this.#scan(hash, query)) {
      if (!isUsed(allowIndex)) yield allowIndex;
      // Moving a used allow to the complement of its hash keeps a run of equal payments linear.
      else this.#prepare("retire", () => `UPDATE ${this.#table} SET hash = ? WHERE rowid = ?`).run(-1 - hash, rowId);
    }
  }

  /** Yields the allows under a key, used or not. */
  *findAll(query: KeyQuery): Generator<number> {
    if (!this.#filter.has(query.key)) return;
    const hash = hashKey(query.key);
    for (const part of [hash, -1 - hash]) for (const [allowIndex] of this.#scan(part, query)) yield allowIndex;
  }
}
