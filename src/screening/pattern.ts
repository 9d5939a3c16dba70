import { MIN_EDIT_COST, MIN_LOOSE_EDIT_COST, computeKeyDistance, INTERCHANGEABLE_LETTERS } from "./distance.ts";
import { countBits } from "./phonetic.ts";

/** Each position in a key is one bit of an integer, so longer keys skip the prefilter. */
const MAX_BITS = 30;
/** The extra cost of editing an unrelated consonant, above the minimum edit cost. */
export const CONSONANT_PENALTY = 0.4;
const LOOSE_CONSONANT_PENALTY = 0.7;

/** Consonants that never become a vowel in another spelling, as "v" and "j" can, and have no reduced deletion cost. */
const IS_STABLE_CONSONANT = new Uint8Array(128).fill(1);
for (const letter of "aeiouhvj") IS_STABLE_CONSONANT[letter.charCodeAt(0)] = 0;
const EQUIVALENT_CODES = Array.from({ length: 128 }, (_, code) => [code]);
for (const pair of [...INTERCHANGEABLE_LETTERS, "lr"]) {
  EQUIVALENT_CODES[pair.charCodeAt(0)]!.push(pair.charCodeAt(1));
  EQUIVALENT_CODES[pair.charCodeAt(1)]!.push(pair.charCodeAt(0));
}

/**
 * A phonetic key, preprocessed for comparison with thousands of others. A bit-parallel longest common subsequence, at a
 * few operations per letter, rejects most of them before the edit distance is computed.
 */
export class Pattern {
  #key = "";
  /** For each letter, a mask of its positions in the key, and a mask that also includes interchangeable letters. */
  readonly #exactMasks = new Int32Array(128);
  readonly #equivalentMasks = new Int32Array(128);
  #stableCount = 0;

  set(key: string): void {
    this.#key = key;
    this.#exactMasks.fill(0);
    this.#equivalentMasks.fill(0);
    this.#stableCount = 0;
    for (let index = 0; index < Math.min(key.length, MAX_BITS); index++) {
      const code = key.charCodeAt(index);
      this.#exactMasks[code]! |= 1 << index;
      this.#stableCount += IS_STABLE_CONSONANT[code]!;
      for (const equivalent of EQUIVALENT_CODES[code]!)
        if (IS_STABLE_CONSONANT[equivalent] || IS_STABLE_CONSONANT[code])
          this.#equivalentMasks[equivalent]! |= 1 << index;
    }
  }

  /** Like `computeKeyDistance`, for the key passed to `set`. */
  computeDistance(codes: Uint8Array, start: number, end: number, loose: boolean, limit: number): number {
    const { length } = this.#key;
    if (length <= MAX_BITS) {
      const exactMasks = this.#exactMasks;
      const equivalentMasks = this.#equivalentMasks;
      let exact = -1;
      let stable = -1;
      let stableCount = 0;
      for (let index = start; index < end; index++) {
        const code = codes[index]!;
        const x = exact & exactMasks[code]!;
        exact = (exact + x) | (exact - x);
        const y = stable & equivalentMasks[code]!;
        stable = (stable + y) | (stable - y);
        stableCount += IS_STABLE_CONSONANT[code]!;
      }
      const edits = Math.max(length, end - start) - countBits(~exact);
      const stableEdits = Math.max(0, Math.max(this.#stableCount, stableCount) - countBits(~stable));
      const lowerBound = loose
        ? MIN_LOOSE_EDIT_COST * edits + LOOSE_CONSONANT_PENALTY * stableEdits
        : MIN_EDIT_COST * edits + CONSONANT_PENALTY * stableEdits;
      if (lowerBound > limit) return Infinity;
    }
    return computeKeyDistance(this.#key, codes, start, end, loose, limit);
  }
}
