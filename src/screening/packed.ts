// Typed-array storage. As objects and Maps, 500,000 names would take several hundred megabytes, and rehashing a large
// Map blocks the event loop.
import type { TimeSlicer } from "../shared/time-slicer.ts";

const INITIAL_CAPACITY = 256;

/** A growable array of 32-bit integers. */
export class IntVector {
  values = new Int32Array(INITIAL_CAPACITY);
  length = 0;

  push(value: number): void {
    if (this.length === this.values.length) {
      const larger = new Int32Array(Math.ceil(this.length * 1.5) + 1);
      larger.set(this.values);
      this.values = larger;
    }
    this.values[this.length++] = value;
  }

  /** Releases the unused capacity, and returns the values. */
  finish(): Int32Array {
    return (this.values = this.values.slice(0, this.length));
  }

  clear(): void {
    this.values = new Int32Array(INITIAL_CAPACITY);
    this.length = 0;
  }
}

/** A growable array of strings, stored as UTF-8. */
export class StringVector {
  bytes = Buffer.alloc(1024);
  /** String `n` runs from `ends[n]` to `ends[n + 1]`. */
  readonly ends = new IntVector();

  constructor() {
    this.ends.push(0);
  }

  push(text: string): void {
    const start = this.ends.values[this.ends.length - 1]!;
    const requiredBytes = start + 3 * text.length;
    if (requiredBytes > this.bytes.length) this.bytes = Buffer.concat([this.bytes], Math.ceil(requiredBytes * 1.5));
    this.ends.push(start + this.bytes.write(text, start));
  }

  finish(): void {
    this.bytes = Buffer.concat([this.bytes], this.ends.finish().at(-1));
  }

  at(index: number): string {
    return this.bytes.toString("utf8", this.ends.values[index], this.ends.values[index + 1]);
  }

  /** Compares in place, without allocating a string. */
  startsWith(index: number, ascii: string): boolean {
    const start = this.ends.values[index]!;
    if (start + ascii.length > this.ends.values[index + 1]!) return false;
    for (let offset = 0; offset < ascii.length; offset++)
      if (this.bytes[start + offset] !== ascii.charCodeAt(offset)) return false;
    return true;
  }

  equals(index: number, ascii: string): boolean {
    return this.ends.values[index + 1]! - this.ends.values[index]! === ascii.length && this.startsWith(index, ascii);
  }
}

/** Rows grouped by bucket: those of bucket `b` are from `starts[b]` up to `starts[b + 1]` in each column. */
export interface Buckets<K extends string> {
  starts: Int32Array;
  columns: Record<K, Int32Array>;
  /** `hash & mask` is the bucket index. */
  mask: number;
}

const CHUNK_SIZE = 4096;

async function iterateInChunks(count: number, slicer: TimeSlicer, step: (offset: number) => void): Promise<void> {
  for (let chunkStart = 0; chunkStart < count; chunkStart += CHUNK_SIZE) {
    for (let offset = chunkStart; offset < Math.min(count, chunkStart + CHUNK_SIZE); offset++) step(offset);
    if (slicer.isSliceExpired()) await slicer.yieldToEventLoop();
  }
}

/** Stably sorts `rows` into at least `minBucketCount` buckets by the low bits of `keys`. Clears `keys` and `rows`. */
export async function toBuckets<K extends string>(
  keys: IntVector,
  rows: Record<K, IntVector>,
  minBucketCount: number,
  slicer: TimeSlicer,
): Promise<Buckets<K>> {
  const mask = computeBucketMask(minBucketCount);
  const starts = new Int32Array(mask + 3);
  const { values: positions, length } = keys;
  await iterateInChunks(length, slicer, (offset) => starts[(positions[offset]! & mask) + 2]!++);
  await iterateInChunks(mask + 2, slicer, (offset) => (starts[offset + 1]! += starts[offset]!));
  await iterateInChunks(length, slicer, (offset) => (positions[offset] = starts[(positions[offset]! & mask) + 1]!++));
  const columns = {} as Record<K, Int32Array>;
  for (const name of Object.keys(rows) as K[]) {
    const column = (columns[name] = new Int32Array(length));
    const { values } = rows[name];
    await iterateInChunks(length, slicer, (offset) => (column[positions[offset]!] = values[offset]!));
    rows[name].clear();
  }
  keys.clear();
  return { starts, columns, mask };
}

export function computeBucketMask(bucketCount: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(bucketCount, 16))) - 1;
}

const FILTER_BITS_PER_HASH = 16;

/** A Bloom filter with one bit for each hash. It rejects most absent hashes with a single memory access. */
export class HashFilter {
  readonly #bits: Int32Array;
  readonly #mask: number;

  constructor(capacity: number) {
    this.#mask = computeBucketMask(FILTER_BITS_PER_HASH * capacity);
    this.#bits = new Int32Array((this.#mask >> 5) + 1);
  }

  add(hash: number): void {
    this.#bits[(hash & this.#mask) >> 5]! |= 1 << (hash & this.#mask);
  }

  mayContain(hash: number): boolean {
    return (this.#bits[(hash & this.#mask) >> 5]! & (1 << (hash & this.#mask))) !== 0;
  }
}

export function mixHash(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

export function hashText(text: string, seed: number): number {
  let hash = seed;
  for (let offset = 0; offset < text.length; offset++) hash = mixHash(hash, text.charCodeAt(offset));
  return hash;
}
