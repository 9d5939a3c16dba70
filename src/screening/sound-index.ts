import type { TimeSlicer } from "../shared/time-slicer.ts";
import { IntVector, mixHash, toBuckets, type Buckets } from "./packed.ts";
import { getPronunciation } from "./pronunciation.ts";
import { isRequired, type Word } from "./words.ts";

/** The limit is a count and not a timeout, so that replay is deterministic. */
const MAX_CANDIDATES = 16;
/** A skeleton with at most this many names selects them even if no other word shares a skeleton. */
const MAX_RARE_SKELETON_NAMES = 12;
/** The smallest skeleton of three consonants. A shorter one is rare only because the list is short. */
const MIN_RARE_SKELETON = 0o111;
const MAX_QUERY_WORDS = 8;

/** Latin words and transcriptions have complementary keys, so that a lookup finds only words of the other kind. */
function toKey(skeleton: number, isTranscription: boolean): number {
  const hash = mixHash(mixHash(1, skeleton), 0);
  return isTranscription ? ~hash : hash;
}

/** Finds the names in another script whose words have the consonant skeletons of a query's words. */
export class SoundIndex {
  readonly #keys = new IntVector();
  readonly #rows = { key: new IntVector(), name: new IntVector() };
  readonly #wordCounts = new IntVector();
  #buckets: Buckets<"key" | "name"> | undefined;
  #hasTranscriptions = false;
  /** For each name, a bit set of the query words that have found it. All zero between lookups. */
  #queryMasks = new Uint8Array();

  /** Adds a name. Name ids are assigned in insertion order. */
  add(words: Word[]): void {
    const requiredWords = words.filter(isRequired);
    for (const word of requiredWords) {
      if (word.syllable) continue;
      this.#hasTranscriptions ||= word.transcription !== undefined;
      for (const skeleton of getPronunciation(word).skeletons) {
        const key = toKey(skeleton, word.transcription !== undefined);
        this.#keys.push(key);
        this.#rows.key.push(key);
        this.#rows.name.push(this.#wordCounts.length);
      }
    }
    this.#wordCounts.push(requiredWords.length);
  }

  async finish(slicer: TimeSlicer): Promise<void> {
    this.#buckets = await toBuckets(this.#keys, this.#rows, this.#keys.length / 8, slicer);
    this.#queryMasks = new Uint8Array(this.#wordCounts.finish().length);
  }

  /** Returns the ids of the candidate names for `words`, most likely first. */
  findCandidates(words: Word[]): number[] {
    if (!this.#hasTranscriptions && words.every(({ transcription }) => !transcription)) return [];
    const queryWords = words.filter((word) => isRequired(word) && !word.syllable).slice(0, MAX_QUERY_WORDS);
    const { starts, columns, mask } = this.#buckets!;
    const queryMasks = this.#queryMasks;
    const wordCounts = this.#wordCounts.values;
    const markedNames: number[] = [];
    const ranks = new Map<number, number>();
    queryWords.forEach((word, position) => {
      for (const skeleton of getPronunciation(word).skeletons) {
        const key = toKey(skeleton, word.transcription === undefined);
        const [start, end] = [starts[key & mask]!, starts[(key & mask) + 1]!];
        let nameCount = 0;
        for (let offset = start; offset < end; offset++) if (columns.key[offset] === key) nameCount++;
        for (let offset = start; offset < end; offset++) {
          const name = columns.name[offset]!;
          const previousMask = queryMasks[name]!;
          if (columns.key[offset] !== key || previousMask & (1 << position)) continue;
          if (previousMask === 0) markedNames.push(name);
          queryMasks[name] = previousMask | (1 << position);
          const isCompleteMatch = queryWords.length === 1 && wordCounts[name] === 1;
          if (
            previousMask === 0 &&
            (nameCount > MAX_RARE_SKELETON_NAMES || skeleton < MIN_RARE_SKELETON) &&
            !isCompleteMatch
          )
            continue;
          // A second shared skeleton ranks above any single one. Ties prefer equal word counts, then rare skeletons.
          const rank = ranks.get(name) ?? -Math.abs(wordCounts[name]! - queryWords.length);
          ranks.set(name, rank + (previousMask === 0 ? 0 : 3) + 1 / nameCount);
        }
      }
    });
    for (const name of markedNames) queryMasks[name] = 0;
    return [...ranks]
      .sort((a, b) => b[1] - a[1])
      .slice(0, MAX_CANDIDATES)
      .map(([name]) => name);
  }
}
