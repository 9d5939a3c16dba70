import { estimateMinDistance, MAX_KEY_LENGTH } from "./distance.ts";
import type { TimeSlicer } from "../shared/time-slicer.ts";
import { hashText, IntVector, computeBucketMask, mixHash, StringVector, toBuckets, type Buckets } from "./packed.ts";
import { CONSONANT_PENALTY, Pattern } from "./pattern.ts";
import { LETTER_SET_BITS, computeSkeleton } from "./phonetic.ts";
import { toWord, type Word } from "./words.ts";

/** Further consonants would add index keys with little gain in selectivity. */
const SKELETON_LENGTH = 7;
const PREFIX_LENGTH = 3;
const RELATED_ERRORS = 1.3;
const LETTER_MASK = (1 << LETTER_SET_BITS) - 1;
const LENGTH_MASK = 63;
const LOOSE_VOWELS_FLAG = 1 << 30;
const [SKELETON_SEED, PREFIX_SEED, FORM_SEED, TEXT_SEED] = [101, 20_011, 3_000_017, 400_000_009];

/** Hashes the skeleton of `key` and, if `shortened`, the skeleton without each consonant. Similar words share a hash. */
export function computeSkeletonHashes(key: string, shortened = true): number[] {
  const classes = computeSkeleton(key).slice(0, SKELETON_LENGTH);
  const hashes: number[] = [];
  for (let skippedIndex = -1; skippedIndex < (shortened ? classes.length : 0); skippedIndex++) {
    if (skippedIndex > 0 && classes[skippedIndex] === classes[skippedIndex - 1]) continue;
    let hash = SKELETON_SEED;
    for (let index = 0; index < classes.length; index++)
      if (index !== skippedIndex) hash = mixHash(hash, classes[index]!);
    hashes.push(hash);
  }
  return hashes;
}

/** Packs a word's letter set, key length and `looseVowels` flag into one integer, its signature. */
export function computeSignature({ letters, key, looseVowels }: Pick<Word, "letters" | "key" | "looseVowels">): number {
  return letters | (Math.min(key.length, LENGTH_MASK) << LETTER_SET_BITS) | (looseVowels ? LOOSE_VOWELS_FLAG : 0);
}

function getKeyLength(signature: number): number {
  return (signature >> LETTER_SET_BITS) & LENGTH_MASK;
}

/** Whether words with the signatures `a` and `b` could be within `limit` errors of each other. */
export function areSignaturesCompatible(a: number, b: number, limit: number): boolean {
  return (
    estimateMinDistance(
      a & LETTER_MASK,
      b & LETTER_MASK,
      getKeyLength(a) - getKeyLength(b),
      ((a ^ b) & LOOSE_VOWELS_FLAG) !== 0,
    ) <= limit
  );
}

export function hasLooseVowels(signature: number): boolean {
  return (signature & LOOSE_VOWELS_FLAG) !== 0;
}

export type Visitor = (id: number, errors: number) => void;

/** Assigns an id to each distinct word in the lists, and finds words by similarity. */
export class WordIndex {
  readonly #texts = new StringVector();
  readonly #phoneticKeys = new StringVector();
  readonly #joined = new Uint8Array(MAX_KEY_LENGTH);
  readonly #hashes = new IntVector();
  readonly #signatures = new IntVector();
  /** A chained hash table of words, keyed by text. Each link is a word id plus one. */
  readonly #chainHeads: Int32Array;
  readonly #chainLinks = new IntVector();
  readonly #keys = new IntVector();
  /** A link is twice the word id, plus one for any key other than the word's full skeleton. */
  readonly #links = { link: new IntVector(), signature: new IntVector() };
  #byKey: Buckets<"link" | "signature"> | undefined;
  readonly #pattern = new Pattern();
  /** For each word, the sequence number of the last lookup that compared it. */
  #lastLookups = new Float64Array();
  #lookupCount = 0;

  constructor(nameCount: number) {
    this.#chainHeads = new Int32Array(computeBucketMask(nameCount) + 1);
  }

  get size(): number {
    return this.#signatures.length;
  }

  #findWordId(text: string, loose: boolean): number {
    const hash = hashText(text, TEXT_SEED + Number(loose));
    for (
      let link = this.#chainHeads[hash & (this.#chainHeads.length - 1)]!;
      link > 0;
      link = this.#chainLinks.values[link - 1]!
    ) {
      if (this.#hashes.values[link - 1] === hash && this.#texts.equals(link - 1, text)) return link - 1;
    }
    return -1;
  }

  /** Adds `word` if it is new, and returns its id. */
  add(word: Word): number {
    const existingId = this.#findWordId(word.text, word.looseVowels);
    if (existingId >= 0) return existingId;
    const id = this.size;
    const hash = hashText(word.text, TEXT_SEED + Number(word.looseVowels));
    const chain = hash & (this.#chainHeads.length - 1);
    this.#chainLinks.push(this.#chainHeads[chain]!);
    this.#chainHeads[chain] = id + 1;
    this.#hashes.push(hash);
    this.#texts.push(word.text);
    this.#phoneticKeys.push(word.key);
    this.#signatures.push(computeSignature(word));
    const keys = computeSkeletonHashes(word.key);
    if (word.text.length > PREFIX_LENGTH) keys.push(hashText(word.text.slice(0, PREFIX_LENGTH), PREFIX_SEED));
    if (word.form !== undefined) keys.push(mixHash(FORM_SEED, word.form));
    keys.forEach((key, index) => {
      this.#keys.push(key);
      this.#links.link.push(2 * id + Number(index > 0));
      this.#links.signature.push(computeSignature(word));
    });
    return id;
  }

  async finish(slicer: TimeSlicer): Promise<void> {
    this.#byKey = await toBuckets(this.#keys, this.#links, this.#keys.length / 2, slicer);
    this.#lastLookups = new Float64Array(this.size);
    for (const store of [this.#texts, this.#phoneticKeys, this.#hashes, this.#signatures, this.#chainLinks])
      store.finish();
  }

  getWord(id: number): Word {
    return toWord(this.#texts.at(id), (this.#signatures.values[id]! & LOOSE_VOWELS_FLAG) !== 0);
  }

  #visitBucket(key: number, visit: (id: number) => void): void {
    const { starts, columns, mask } = this.#byKey!;
    for (let index = starts[key & mask]!, end = starts[(key & mask) + 1]!; index < end; index++)
      visit(columns.link[index]! >> 1);
  }

  /** Visits the words within `ownLimit` errors of `word`, or within `longerLimit` if they are longer than `word`. */
  visitNearWords(word: Word, ownLimit: number, longerLimit: number, visit: Visitor): void {
    const {
      starts,
      columns: { link: links, signature: signatures },
      mask,
    } = this.#byKey!;
    const {
      bytes,
      ends: { values: ends },
    } = this.#phoneticKeys;
    const signature = computeSignature(word);
    const lookup = ++this.#lookupCount;
    const [lastLookups, pattern] = [this.#lastLookups, this.#pattern];
    pattern.set(word.key);
    const keys = computeSkeletonHashes(word.key);
    for (let shortened = 0; shortened < keys.length; shortened++) {
      const bucket = keys[shortened]! & mask;
      for (let index = starts[bucket]!, end = starts[bucket + 1]!; index < end; index++) {
        const limit = getKeyLength(signatures[index]!) > word.key.length ? longerLimit : ownLimit;
        const sameSkeleton = shortened === 0 && (links[index]! & 1) === 0;
        if (!areSignaturesCompatible(signature, signatures[index]!, sameSkeleton ? limit : limit - CONSONANT_PENALTY))
          continue;
        const id = links[index]! >> 1;
        if (lastLookups[id] === lookup) continue;
        lastLookups[id] = lookup;
        const loose = word.looseVowels !== hasLooseVowels(signatures[index]!);
        const errors = pattern.computeDistance(bytes, ends[id]!, ends[id + 1]!, loose, limit);
        if (errors <= limit) visit(id, errors);
      }
    }
  }

  /** Returns the distance between `pattern` and the concatenation of the words from `ids[start]` up to `ids[end]`. */
  computeJoinedDistance(
    pattern: Pattern,
    ids: Int32Array,
    start: number,
    end: number,
    loose: boolean,
    limit: number,
  ): number {
    const {
      bytes,
      ends: { values: ends },
    } = this.#phoneticKeys;
    const joined = this.#joined;
    let length = 0;
    for (let wordIndex = start; wordIndex < end; wordIndex++) {
      for (let index = ends[ids[wordIndex]!]!; index < ends[ids[wordIndex]! + 1]! && length < joined.length; index++) {
        if (length === 0 || bytes[index] !== joined[length - 1]) joined[length++] = bytes[index]!;
      }
    }
    return pattern.computeDistance(joined, 0, length, loose, limit);
  }

  /** Visits the words with the same `form`, the words that start with `text`, and the prefixes of `text`. */
  visitRelatedWords({ text, form, looseVowels }: Word, visit: Visitor): void {
    if (form !== undefined) this.#visitBucket(mixHash(FORM_SEED, form), (id) => visit(id, RELATED_ERRORS));
    if (text.length < PREFIX_LENGTH) return;
    this.#visitBucket(hashText(text.slice(0, PREFIX_LENGTH), PREFIX_SEED), (id) => {
      if (this.#texts.startsWith(id, text)) visit(id, RELATED_ERRORS);
    });
    for (let length = PREFIX_LENGTH; length < text.length; length++) {
      const id = this.#findWordId(text.slice(0, length), looseVowels);
      if (id >= 0) visit(id, RELATED_ERRORS);
    }
  }
}
