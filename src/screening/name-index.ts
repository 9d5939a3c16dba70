import type { TimeSlicer } from "../shared/time-slicer.ts";
import { IntVector, toBuckets, type Buckets } from "./packed.ts";
import { computeSkeletonHashes, computeSignature, WordIndex } from "./word-index.ts";
import { isOrganization, isRequired, type Word } from "./words.ts";

/** A posting packs a name's id with a word position, which occupies this many low bits. */
export const POSITION_BITS = 5;
/** A run packs a posting with a word count in this many low bits. A count of 0 extends to the last required word. */
export const RUN_BITS = 2;
const MAX_RUN_WORDS = 3;
/** Flags stored above the 26 bits that record the first letters of a name's words. */
export const IS_ORGANIZATION = 1 << 26;
export const HAS_MINOR_WORD = 1 << 27;
/** Three words are joined only if their combined key is at most this long, as with three syllables. */
const MAX_SYLLABLE_RUN_LENGTH = 12;

/** Returns a mask of the words that a search must match. Words of one or two letters are too ambiguous to look up. */
export function computeSearchMask(words: Word[]): number {
  const buildMask = (predicate: (word: Word) => boolean): number =>
    words.reduce((mask, word, index) => (predicate(word) ? mask | (1 << index) : mask), 0);
  return buildMask((word) => isRequired(word) && word.text.length > 2) || buildMask(isRequired);
}

export function getFirstLetterBit(word: Word): number {
  const letter = word.text.charCodeAt(0) - 0x61;
  return letter < 0 ? 0 : 1 << letter;
}

/** The index that `Search` reads. Name ids are assigned in insertion order. */
export interface NameIndex {
  size: number;
  words: WordIndex;
  /** Name `n` has the words `nameWords[nameStarts[n]]` up to `nameWords[nameStarts[n + 1]]`. */
  nameStarts: Int32Array;
  nameWords: Int32Array;
  searchMasks: Int32Array;
  flags: Int32Array;
  /** Postings by word. */
  postings: Buckets<"posting">;
  /** Runs of adjacent words, keyed by their joined consonant skeleton, to match names typed without a space. */
  joins: Buckets<"run" | "signature">;
}

export class NameIndexBuilder {
  readonly #words: WordIndex;
  readonly #nameStarts = new IntVector();
  readonly #nameWords = new IntVector();
  readonly #searchMasks = new IntVector();
  readonly #flags = new IntVector();
  readonly #postingWords = new IntVector();
  readonly #postings = new IntVector();
  readonly #joinKeys = new IntVector();
  readonly #runs = new IntVector();
  readonly #joinSignatures = new IntVector();

  constructor(expectedNameCount: number) {
    this.#words = new WordIndex(expectedNameCount);
    this.#nameStarts.push(0);
  }

  add(words: Word[], organization: boolean): void {
    const base = this.#searchMasks.length << POSITION_BITS;
    const searchMask = computeSearchMask(words);
    let flags = organization || isOrganization(words) ? IS_ORGANIZATION : 0;
    words.forEach((word, index) => {
      const id = this.#words.add(word);
      this.#nameWords.push(id);
      flags |= getFirstLetterBit(word);
      if (isRequired(word)) {
        this.#postingWords.push(id);
        this.#postings.push(base | index);
      }
      if (!(searchMask & (1 << index)) && word.role !== "legal" && word.role !== "filler") flags |= HAS_MINOR_WORD;
      this.#addJoins(words, index, base);
    });
    this.#nameStarts.push(this.#nameWords.length);
    this.#searchMasks.push(searchMask);
    this.#flags.push(flags);
  }

  #addJoins(words: Word[], start: number, base: number): void {
    const first = words.findIndex(isRequired);
    const last = words.findLastIndex(isRequired);
    let { key, letters, looseVowels } = words[start]!;
    for (let end = start + 1; end < words.length && start <= last; end++) {
      const next = words[end]!;
      key += key.endsWith(next.key[0]!) ? next.key.slice(1) : next.key;
      letters |= next.letters;
      looseVowels ||= next.looseVowels;
      const count = end - start + 1;
      const isFullName = start === first && end === last;
      if (count === 2 || isFullName || (count === MAX_RUN_WORDS && key.length <= MAX_SYLLABLE_RUN_LENGTH)) {
        this.#joinKeys.push(computeSkeletonHashes(key, false)[0]!);
        this.#runs.push(((base | start) << RUN_BITS) | (count > MAX_RUN_WORDS ? 0 : count));
        this.#joinSignatures.push(computeSignature({ key, letters, looseVowels }));
      }
    }
  }

  async finish(slicer: TimeSlicer): Promise<NameIndex> {
    await this.#words.finish(slicer);
    return {
      size: this.#searchMasks.length,
      words: this.#words,
      nameStarts: this.#nameStarts.finish(),
      nameWords: this.#nameWords.finish(),
      searchMasks: this.#searchMasks.finish(),
      flags: this.#flags.finish(),
      postings: await toBuckets(this.#postingWords, { posting: this.#postings }, this.#words.size, slicer),
      joins: await toBuckets(
        this.#joinKeys,
        { run: this.#runs, signature: this.#joinSignatures },
        this.#joinKeys.length / 8,
        slicer,
      ),
    };
  }
}
