import { BLOCK_EVENTS, BUCKETS, encodeOffsets, formatTermMarker, getBucketIndex } from "./offsets.ts";

/**
 * The terms of one block. They are held in one typed array, because an object for each term would outlive the young
 * generation and cause frequent full garbage collections.
 */
export class PostingList {
  /** Each is `hash * BLOCK_EVENTS + offset`, so that sorting groups them by term. */
  #postings = new Float64Array(12 * BLOCK_EVENTS);
  #count = 0;

  add(hash: number, offset: number): void {
    if (this.#count === this.#postings.length) {
      const larger = new Float64Array(2 * this.#count);
      larger.set(this.#postings);
      this.#postings = larger;
    }
    this.#postings[this.#count++] = hash * BLOCK_EVENTS + offset;
  }

  /** Returns the `entries` column of `audit_postings` for each bucket. */
  formatBuckets(): string[] {
    const postings = this.#postings.subarray(0, this.#count).sort();
    const buckets = new Array<string>(BUCKETS).fill("");
    for (let index = 0; index < postings.length;) {
      const hash = Math.floor(postings[index]! / BLOCK_EVENTS);
      const base = hash * BLOCK_EVENTS;
      const offsets: number[] = [];
      for (; index < postings.length && postings[index]! < base + BLOCK_EVENTS; index++) {
        if (index === 0 || postings[index] !== postings[index - 1]) offsets.push((postings[index]! - base) | 0);
      }
      buckets[getBucketIndex(hash)] += formatTermMarker(hash) + encodeOffsets(offsets);
    }
    return buckets;
  }
}
