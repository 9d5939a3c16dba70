import { LRUCache } from "lru-cache";
import { getErrorLimit, getJoinedErrorLimit, pairWords, type Name, type Span } from "./align.ts";
import {
  getFirstLetterBit,
  HAS_MINOR_WORD,
  IS_ORGANIZATION,
  POSITION_BITS,
  RUN_BITS,
  computeSearchMask,
  type NameIndex,
} from "./name-index.ts";
import { CONSONANT_PENALTY, Pattern } from "./pattern.ts";
import { countBits } from "./phonetic.ts";
import { hasLooseVowels, computeSkeletonHashes, computeSignature, areSignaturesCompatible } from "./word-index.ts";
import { isRequired } from "./words.ts";

/** The maximum number of candidates. The limit is a count and not a timeout, so that replay is deterministic. */
const MAX_CANDIDATES = 400;
/** `SoundIndex` finds the more distant spellings of a word whose vowels are unreliable, with far fewer comparisons. */
const MAX_LOOSE_ERRORS = 1;
const CACHED_WORD_PAIRS = 200_000;
const POSITION_MASK = (1 << POSITION_BITS) - 1;
const RUN_MASK = (1 << RUN_BITS) - 1;
const MAX_RANK = 96;

// These slots are adjacent for each name, so that marking a name touches one cache line.
const QUERY_MASK_SLOT = 0;
const NAME_MASK_SLOT = 1;
const SCORE_SLOT = 2;
const SLOT_COUNT = 3;

interface Candidate {
  name: number;
  queryMask: number;
  nameMask: number;
}

/** Selects the candidates to score: names in which every word of one side has a counterpart in the other. */
export class Search {
  readonly #index: NameIndex;
  readonly #marks: Int32Array;
  readonly #marked: Int32Array;
  #markedCount = 0;
  readonly #seenNames: Int32Array;
  readonly #repeatedNames: Int32Array;
  readonly #oneWordNames: Int32Array;
  readonly #pattern = new Pattern();
  readonly #similarWordCache = new LRUCache<string, Map<number, number>>({
    maxSize: CACHED_WORD_PAIRS,
    sizeCalculation: (matches) => matches.size + 10,
  });

  constructor(index: NameIndex) {
    this.#index = index;
    this.#marks = new Int32Array(index.size * SLOT_COUNT);
    this.#marked = new Int32Array(index.size);
    this.#seenNames = new Int32Array((index.size >> 5) + 1);
    this.#repeatedNames = this.#seenNames.slice();
    this.#oneWordNames = this.#seenNames.slice();
    index.searchMasks.forEach((positionMask, name) => {
      if (countBits(positionMask) === 1) this.#oneWordNames[name >> 5]! |= 1 << name;
    });
  }

  /** Yields the ids of the candidate names for `query`, most likely first. */
  *findCandidates(query: Name): Generator<number> {
    const singles = query.singles.filter(({ word }) => isRequired(word));
    const spans = [...singles, ...query.joins];
    const searchMask = computeSearchMask(query.words);
    const matches = spans.map((span) => this.#findSimilarWords(span));
    this.#seenNames.fill(0);
    this.#repeatedNames.set(this.#oneWordNames);
    for (const words of matches) this.#recordOccurrences(words.keys());
    for (const span of spans) this.#markJoins(span);
    spans.forEach(({ positionMask }, index) =>
      this.#markWords(matches[index]!, positionMask, (searchMask & ~positionMask) === 0),
    );
    for (const candidate of this.#rankCandidates(query, searchMask)) {
      if (this.#isComplete(candidate, query, searchMask)) yield candidate.name;
    }
  }

  #markName(posting: number, wordCount: number, queryMask: number, errors: number): void {
    const marks = this.#marks;
    const name = posting >> POSITION_BITS;
    const offset = name * SLOT_COUNT;
    const nameMask = ((1 << wordCount) - 1) << (posting & POSITION_MASK);
    if (marks[offset + QUERY_MASK_SLOT] === 0) this.#marked[this.#markedCount++] = name;
    if (queryMask & ~marks[offset + QUERY_MASK_SLOT]! && nameMask & ~marks[offset + NAME_MASK_SLOT]!) {
      marks[offset + SCORE_SLOT]! += 10 - Math.round(4 * errors);
    }
    marks[offset + QUERY_MASK_SLOT]! |= queryMask;
    marks[offset + NAME_MASK_SLOT]! |= nameMask;
  }

  /** Maps the id of each listed word that could pair with the span to its edit distance. */
  #findSimilarWords({ word, count }: Span): Map<number, number> {
    const key = `${Number(word.looseVowels)}${word.text}`;
    const cached = count === 1 && this.#similarWordCache.get(key);
    if (cached) return cached;
    const matches = new Map<number, number>();
    const recordMatch = (id: number, errors: number): void =>
      void matches.set(id, Math.min(errors, matches.get(id) ?? errors));
    const { length } = word.text;
    const maxErrors = word.looseVowels ? MAX_LOOSE_ERRORS : Infinity;
    const getLimit = (letterCount: number): number =>
      Math.min(maxErrors, count > 1 ? getJoinedErrorLimit(letterCount) : getErrorLimit(letterCount));
    this.#index.words.visitNearWords(word, getLimit(length), getLimit(length + 1), recordMatch);
    if (count > 1) return matches;
    this.#index.words.visitRelatedWords(word, recordMatch);
    this.#similarWordCache.set(key, matches);
    return matches;
  }

  /** Records in two bit sets which names occur once and which repeatedly. Most occur once, and need not be marked. */
  #recordOccurrences(ids: Iterable<number>): void {
    const {
      starts,
      columns: { posting: postings },
    } = this.#index.postings;
    const [seenNames, repeatedNames] = [this.#seenNames, this.#repeatedNames];
    for (const id of ids) {
      for (let offset = starts[id]!, end = starts[id + 1]!; offset < end; offset++) {
        const name = postings[offset]! >> POSITION_BITS;
        repeatedNames[name >> 5]! |= seenNames[name >> 5]! & (1 << name);
        seenNames[name >> 5]! |= 1 << name;
      }
    }
  }

  #markWords(matches: Map<number, number>, positionMask: number, coversQuery: boolean): void {
    const {
      starts,
      columns: { posting: postings },
    } = this.#index.postings;
    const repeatedNames = this.#repeatedNames;
    for (const [id, errors] of matches) {
      for (let offset = starts[id]!, end = starts[id + 1]!; offset < end; offset++) {
        const name = postings[offset]! >> POSITION_BITS;
        if (coversQuery || repeatedNames[name >> 5]! & (1 << name))
          this.#markName(postings[offset]!, 1, positionMask, errors);
      }
    }
  }

  #markJoins({ word, positionMask, count }: Span): void {
    const { words, joins, nameStarts, nameWords, searchMasks } = this.#index;
    const { run: runs, signature: signatures } = joins.columns;
    const signature = computeSignature(word);
    // If both sides are joined words, allow at most one error: other true matches are found through single words.
    const limit = Math.min(getJoinedErrorLimit(word.text.length), count === 1 ? Infinity : 1);
    this.#pattern.set(word.key);
    computeSkeletonHashes(word.key, count === 1).forEach((key, shortened) => {
      for (
        let offset = joins.starts[key & joins.mask]!, end = joins.starts[(key & joins.mask) + 1]!;
        offset < end;
        offset++
      ) {
        if (!areSignaturesCompatible(signature, signatures[offset]!, shortened ? limit - CONSONANT_PENALTY : limit))
          continue;
        const posting = runs[offset]! >> RUN_BITS;
        const name = posting >> POSITION_BITS;
        const position = posting & POSITION_MASK;
        const length = runs[offset]! & RUN_MASK || Math.max(1, 32 - Math.clz32(searchMasks[name]!) - position);
        const start = nameStarts[name]! + position;
        const loose = word.looseVowels !== hasLooseVowels(signatures[offset]!);
        const errors = words.computeJoinedDistance(this.#pattern, nameWords, start, start + length, loose, limit);
        if (errors > limit) continue;
        this.#markName(posting, length, positionMask, errors);
        this.#repeatedNames[name >> 5]! |= 1 << name;
      }
    });
  }

  /** Returns the marked names that could match, best first, and clears the marks. */
  #rankCandidates(query: Name, searchMask: number): Candidate[] {
    const { searchMasks, flags } = this.#index;
    const marks = this.#marks;
    const minorWords = query.words.filter(
      ({ role }, position) => !(searchMask & (1 << position)) && role !== "legal" && role !== "filler",
    );
    const initials = minorWords.reduce((mask, word) => mask | getFirstLetterBit(word), 0);
    const isSurnameOnly = query.words.filter(isRequired).length === 1 && !query.organization;
    const ranks: Candidate[][] = [];
    for (let markedIndex = 0; markedIndex < this.#markedCount; markedIndex++) {
      const name = this.#marked[markedIndex]!;
      const offset = name * SLOT_COUNT;
      const queryMask = marks[offset + QUERY_MASK_SLOT]!;
      const nameMask = marks[offset + NAME_MASK_SLOT]!;
      let score = marks[offset + SCORE_SLOT]!;
      marks[offset + QUERY_MASK_SLOT] = marks[offset + NAME_MASK_SLOT] = marks[offset + SCORE_SLOT] = 0;
      const queryMissing = countBits(searchMask & ~queryMask);
      const nameMissing = countBits(searchMasks[name]! & ~nameMask);
      const matchedCount = Math.min(countBits(queryMask), countBits(nameMask));
      const missing = Math.min(queryMissing, nameMissing);
      // If two words matched, a third may still match at a distance beyond what the index can find.
      if (missing > (matchedCount > 1 ? 1 : 0)) continue;
      const matchesInitial = (initials & flags[name]!) !== 0;
      if (
        matchedCount === 1 &&
        nameMissing > 0 &&
        !(flags[name]! & IS_ORGANIZATION) &&
        !matchesInitial &&
        !isSurnameOnly
      )
        continue;
      if (matchedCount === 1 && queryMissing > 0 && !query.organization && !(flags[name]! & HAS_MINOR_WORD)) continue;
      score += 4 * Number(matchesInitial) - queryMissing - nameMissing - 10 * missing;
      const rank = (ranks[Math.max(0, Math.min(MAX_RANK, MAX_RANK - 16 - score))] ??= []);
      if (rank.length < MAX_CANDIDATES) rank.push({ name, queryMask, nameMask });
    }
    this.#markedCount = 0;
    const best: Candidate[] = [];
    for (const rank of Object.values(ranks)) best.push(...rank.slice(0, MAX_CANDIDATES - best.length));
    return best;
  }

  /** Compares the words that the index did not match, and returns whether one side can then be fully matched. */
  #isComplete({ name, queryMask, nameMask }: Candidate, query: Name, searchMask: number): boolean {
    const { nameStarts, nameWords, words, searchMasks } = this.#index;
    const [queryMissing, nameMissing] = [searchMask & ~queryMask, searchMasks[name]! & ~nameMask];
    if (queryMissing === 0 || nameMissing === 0) return true;
    return nameWords.subarray(nameStarts[name], nameStarts[name + 1]).some((id, position) => {
      if (!(nameMissing & (1 << position))) return false;
      const word = words.getWord(id);
      return query.singles.some((single) => single.positionMask & queryMissing && pairWords(single.word, word));
    });
  }
}
