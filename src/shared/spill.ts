import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import type { Codec } from "./record.ts";

/** Opens a database in an unlinked temporary file, with a page cache of `cacheMib`. Nothing in it has to survive a crash. */
export function openTemporaryDatabase(cacheMib: number): DatabaseSync {
  const database = new DatabaseSync("");
  database.exec(`PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA cache_size = -${cacheMib * 1024}; BEGIN`);
  return database;
}

const INSERT_ROW_COUNT = 64;

/** Inserts many rows with each statement, which is cheaper than one at a time. Call `flush` before reading the table. */
export class BatchInserter {
  readonly #database: DatabaseSync;
  readonly #table: string;
  readonly #statements = new Map<number, StatementSync>();
  #values: SQLInputValue[] = [];
  #rowCount = 0;

  constructor(database: DatabaseSync, table: string) {
    this.#database = database;
    this.#table = table;
  }

  addRow(...values: SQLInputValue[]): void {
    this.#values.push(...values);
    if (++this.#rowCount === INSERT_ROW_COUNT) this.flush();
  }

  flush(): void {
    if (this.#rowCount === 0) return;
    this.#statements
      .getOrInsertComputed(this.#rowCount, (rowCount) => {
        const placeholders = `(${Array(this.#values.length / rowCount)
          .fill("?")
          .join()})`;
        return this.#database.prepare(`INSERT INTO ${this.#table} VALUES ${Array(rowCount).fill(placeholders).join()}`);
      })
      .run(...this.#values);
    this.#values = [];
    this.#rowCount = 0;
  }
}

/** Stores a block of values as one JSON array. */
const JSON_CODEC: Codec<unknown[]> = {
  encode: (values) => JSON.stringify(values),
  decode: (text) => JSON.parse(text) as unknown[],
};

/** Stores a block of values as the lengths of their records, a semicolon, and the records. */
function createBlockCodec<T>(codec: Codec<T>): Codec<T[]> {
  return {
    encode(values) {
      const records = values.map((value) => codec.encode(value));
      return `${records.map(({ length }) => length).join()};${records.join("")}`;
    },
    decode(text) {
      let offset = text.indexOf(";") + 1;
      const lengths = text.slice(0, offset - 1).split(",");
      return lengths.map((length) => codec.decode(text.slice(offset, (offset += Number(length)))));
    },
  };
}

/** An append-only list, which keeps only its last block in memory. Without a `codec`, its values must be JSON. */
export class SpillList<T> {
  static #tableCount = 0;
  length = 0;
  readonly blockLength: number;
  readonly #codec: Codec<T[]>;
  readonly #insertBlock: StatementSync;
  readonly #selectBlock: StatementSync;
  #block: T[] = [];

  constructor(database: DatabaseSync, { codec, blockLength = 256 }: { codec?: Codec<T>; blockLength?: number } = {}) {
    const table = `spill_${SpillList.#tableCount++}`;
    database.exec(`CREATE TABLE ${table} (block TEXT)`);
    this.blockLength = blockLength;
    this.#codec = codec ? createBlockCodec(codec) : (JSON_CODEC as Codec<T[]>);
    this.#insertBlock = database.prepare(`INSERT INTO ${table} VALUES (?)`);
    this.#selectBlock = database.prepare(`SELECT block FROM ${table} WHERE rowid = ?`);
  }

  push(value: T): void {
    this.length++;
    if (this.#block.push(value) < this.blockLength) return;
    this.#insertBlock.run(this.#codec.encode(this.#block));
    this.#block = [];
  }

  /** Returns the values from `blockIndex * blockLength` on. The block must exist. */
  readBlock(blockIndex: number): T[] {
    if (blockIndex === Math.floor(this.length / this.blockLength)) return this.#block;
    return this.#codec.decode(this.#selectBlock.get(blockIndex + 1)!["block"] as string);
  }

  *[Symbol.iterator](): Generator<T> {
    for (let index = 0; index * this.blockLength < this.length; index++) yield* this.readBlock(index);
  }
}
