import { LRUCache } from "lru-cache";
import { selectBestMatches, type NameMatch, type PayeeAttributes } from "../gate/screening.ts";
import { TimeSlicer } from "../shared/time-slicer.ts";
import { toName, type Name } from "./align.ts";
import { compareAttributes, MAX_ATTRIBUTE_GAIN, parseAttributes, type Attributes } from "./attributes.ts";
import { foldLetterPairs } from "./chance.ts";
import { computeSimilarity, computeTypoScore, MATCH_THRESHOLD } from "./compare.ts";
import { isSameName, differsBySingleTypo, hashLetters, listTypoHashes, getWrittenWords } from "./exact.ts";
import { isOrganizationKind, PARTY_KINDS } from "./kinds.ts";
import type { ListEntry } from "./list.ts";
import { NameIndexBuilder, type NameIndex } from "./name-index.ts";
import { HashFilter, IntVector, StringVector, toBuckets, type Buckets } from "./packed.ts";
import { MAX_NAME_LENGTH, getReadings, type Spelling } from "./scripts.ts";
import { Search } from "./search.ts";
import { SoundIndex } from "./sound-index.ts";
import { toWords } from "./words.ts";

export interface Screener {
  /**
   * Returns the listed names that match `name`, highest score first, with one match per entry. `attributes` raise or
   * lower the score of a near match.
   */
  screen(name: string, attributes?: PayeeAttributes): NameMatch[];
  /** Returns only the exact matches of `screen`. */
  findListedNames(name: string): NameMatch[];
}

const MAX_MATCHES = 100;
/** Larger than `MAX_MATCHES`, since several rows can be aliases of one entry. */
const MAX_RAW_MATCHES = 300;
/** A search ends after this many candidates score below the threshold, or after `MAX_WORD_COMPARISONS` word pairs. */
const MAX_MISSES = 80;
const MAX_WORD_COMPARISONS = 12_000;
const MAX_NEAR_SCORE = 0.99;
const CACHED_LISTED_NAMES = 5000;
const CACHED_NAMES = 50_000;
const CACHE_BYTES = 16 << 20;

/** The rows of all lists that have a name. Each row has one or more readings, and the indexes refer to readings by id. */
interface Rows {
  lists: { name: string; endRow: number }[];
  ids: StringVector;
  names: StringVector;
  /** The index of each row's kind in `PARTY_KINDS`. */
  kinds: Int32Array;
  birthDates: StringVector;
  countries: StringVector;
  rowByReading: Int32Array;
  byLetters: Buckets<"hash" | "reading">;
  /** Has the hashes of `byLetters`. */
  letterFilter: HashFilter;
}

/** A listed name that matches, or that agreeing attributes could turn into a match. */
interface Candidate {
  row: number;
  score: number;
  exact: boolean;
}

interface CachedResult {
  candidates: Candidate[];
  /** The matches for a payee with no attributes. */
  matches: NameMatch[];
}

function compareMatches(a: NameMatch, b: NameMatch): number {
  const compareStrings = (x: string, y: string): number => (x < y ? -1 : x > y ? 1 : 0);
  return (
    b.score - a.score || compareStrings(a.list, b.list) || compareStrings(a.id, b.id) || compareStrings(a.name, b.name)
  );
}

class IndexedScreener implements Screener {
  readonly #rows: Rows;
  readonly #search: Search;
  readonly #soundIndex: SoundIndex;
  readonly #threshold: number;
  readonly #cache = new LRUCache<string, CachedResult>({
    max: CACHED_NAMES,
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ candidates, matches }, name) =>
      200 + 2 * name.length + 60 * candidates.length + 200 * matches.length,
  });
  readonly #listedNames = new LRUCache<number, Name>({
    max: CACHED_LISTED_NAMES,
    memoMethod: (readingId) => {
      const { kinds, rowByReading } = this.#rows;
      return toName(toWords(this.#getReading(readingId)), PARTY_KINDS[kinds[rowByReading[readingId]!]!]);
    },
  });

  constructor(rows: Rows, index: NameIndex, soundIndex: SoundIndex, threshold: number) {
    this.#rows = rows;
    this.#search = new Search(index);
    this.#soundIndex = soundIndex;
    this.#threshold = threshold;
  }

  screen(name: string, attributes?: PayeeAttributes): NameMatch[] {
    if (this.#rows.rowByReading.length === 0) return [];
    let result = this.#cache.get(name);
    if (!result) {
      const candidates = getReadings(name).flatMap((reading) => [
        ...this.#findExactMatches(reading),
        ...this.#findNearMatches(reading),
      ]);
      result = { candidates, matches: this.#selectMatches(candidates) };
      if (name.length <= MAX_NAME_LENGTH) this.#cache.set(name, result);
    }
    if (attributes && result.candidates.length > 0)
      return this.#selectMatches(result.candidates, parseAttributes(attributes));
    return result.matches.map((match) => ({ ...match }));
  }

  findListedNames(name: string): NameMatch[] {
    return this.#selectMatches(getReadings(name).flatMap((reading) => this.#findExactMatches(reading)));
  }

  #getReading(readingId: number): Spelling[] {
    const { rowByReading, names } = this.#rows;
    let first = readingId;
    while (rowByReading[first - 1] === rowByReading[readingId]) first--;
    return getReadings(names.at(rowByReading[readingId]!))[readingId - first]!;
  }

  #getAttributes(row: number): Attributes {
    const { kinds, birthDates, countries } = this.#rows;
    const splitValues = (column: StringVector): string[] => column.at(row).split(";").filter(Boolean);
    return { kind: PARTY_KINDS[kinds[row]!]!, birthDates: splitValues(birthDates), countries: splitValues(countries) };
  }

  #selectMatches(candidates: Candidate[], payee?: Attributes): NameMatch[] {
    const { lists, ids, names } = this.#rows;
    const matches = candidates.flatMap(({ row, score: nameScore, exact }): NameMatch[] => {
      const { scoreChange, ...comparison } = payee
        ? compareAttributes(payee, this.#getAttributes(row))
        : { scoreChange: 0 };
      // A near match with a full score is the listed name in a disguise, such as "Ig0r", which no conflict excuses.
      const score = nameScore === 1 ? 1 : nameScore + scoreChange;
      if (score < this.#threshold) return [];
      const list = lists.find(({ endRow }) => row < endRow)!.name;
      const roundedScore = exact ? 1 : Math.min(Math.round(1000 * score) / 1000, MAX_NEAR_SCORE);
      return [{ list, id: ids.at(row), name: names.at(row), score: roundedScore, exact, ...comparison }];
    });
    return selectBestMatches(matches.sort(compareMatches)).slice(0, MAX_MATCHES);
  }

  #visitReadingsByHash(hash: number, visit: (readingId: number) => void): void {
    const { starts, columns, mask } = this.#rows.byLetters;
    for (let offset = starts[hash & mask]!, end = starts[(hash & mask) + 1]!; offset < end; offset++) {
      if (columns.hash[offset] === hash) visit(columns.reading[offset]!);
    }
  }

  /** Runs separately from the near-match search, so that its limits cannot exclude an exact match. */
  #findExactMatches(reading: Spelling[]): Candidate[] {
    return this.#findReadingIds(getWrittenWords(reading)).map((readingId) => ({
      row: this.#rows.rowByReading[readingId]!,
      score: 1,
      exact: true,
    }));
  }

  /** Returns the readings that equal `words`, ignoring spacing and word order. */
  #findReadingIds(words: string[]): number[] {
    const readingIds: number[] = [];
    this.#visitReadingsByHash(hashLetters(words), (readingId) => {
      if (readingIds.length < MAX_RAW_MATCHES && isSameName(words, getWrittenWords(this.#getReading(readingId))))
        readingIds.push(readingId);
    });
    return readingIds;
  }

  /** Scores the readings that are one typo away from `written`, or that it imitates with "rn" for "m" or "vv" for "w". */
  #scoreTypos(written: string[]): Map<number, number> {
    const scores = new Map<number, number>();
    const readingIds: number[] = [];
    for (const hash of listTypoHashes(written, this.#rows.letterFilter))
      this.#visitReadingsByHash(hash, (readingId) => void readingIds.push(readingId));
    for (const readingId of readingIds.slice(0, MAX_RAW_MATCHES)) {
      const listed = getWrittenWords(this.#getReading(readingId));
      if (differsBySingleTypo(written, listed))
        scores.set(readingId, computeTypoScore(written.join(""), listed.join("")));
    }
    if (written.some((word) => /rn|vv/.test(word))) {
      for (const readingId of this.#findReadingIds(written.map(foldLetterPairs))) scores.set(readingId, MAX_NEAR_SCORE);
    }
    return scores;
  }

  #findNearMatches(reading: Spelling[]): Candidate[] {
    const query = toName(toWords(reading));
    const scores = this.#scoreTypos(getWrittenWords(reading));
    const comparedIds = new Set<number>();
    for (const readingIds of [this.#search.findCandidates(query), this.#soundIndex.findCandidates(query.words)]) {
      let [hits, misses, comparisonCount] = [0, 0, 0];
      for (const readingId of readingIds) {
        if (comparedIds.has(readingId)) continue;
        comparedIds.add(readingId);
        const listed = this.#listedNames.get(readingId) ?? this.#listedNames.memo(readingId);
        const score = computeSimilarity(query, listed);
        scores.set(readingId, Math.max(score, scores.get(readingId) ?? 0));
        if (score >= this.#threshold) hits++;
        else misses++;
        comparisonCount += query.words.length * listed.words.length;
        if (hits >= MAX_RAW_MATCHES || misses >= MAX_MISSES || comparisonCount >= MAX_WORD_COMPARISONS) break;
      }
    }
    return [...scores]
      .filter(([, score]) => score >= this.#threshold - MAX_ATTRIBUTE_GAIN)
      .map(([readingId, score]) => ({ row: this.#rows.rowByReading[readingId]!, score, exact: false }));
  }
}

/** Maps each id to the birth dates and countries of all its rows, since any row of a party may state them. */
async function collectAttributes(
  entries: ListEntry[],
  slicer: TimeSlicer,
): Promise<Map<string, { birthDates: string; countries: string }>> {
  const attributesById = new Map<string, { birthDates: string; countries: string }>();
  const appendValues = (known: string, values = ""): string =>
    known === "" || known === values ? values : [...new Set(`${known};${values}`.split(";"))].join(";");
  for (const { id, birth_date, country } of entries) {
    if (slicer.shouldYield()) await slicer.yieldToEventLoop();
    if (!birth_date && !country) continue;
    const party = attributesById.getOrInsertComputed(id, () => ({ birthDates: "", countries: "" }));
    party.birthDates = appendValues(party.birthDates, birth_date);
    party.countries = appendValues(party.countries, country);
  }
  return attributesById;
}

/** Indexes `lists`, yielding to the event loop every few milliseconds. Only evaluations override `threshold`. */
export async function buildScreener(
  lists: Record<string, ListEntry[]>,
  threshold = MATCH_THRESHOLD,
): Promise<Screener> {
  const slicer = new TimeSlicer();
  const entryCount = Object.values(lists).reduce((sum, entries) => sum + entries.length, 0);
  const [builder, letterFilter] = [new NameIndexBuilder(entryCount), new HashFilter(entryCount)];
  const [ids, names, rowByReading, keys] = [new StringVector(), new StringVector(), new IntVector(), new IntVector()];
  const [kinds, birthDates, countries] = [new IntVector(), new StringVector(), new StringVector()];
  const soundIndex = new SoundIndex();
  const letters = { hash: new IntVector(), reading: new IntVector() };
  const listBoundaries: Rows["lists"] = [];
  let row = 0;
  for (const list of Object.keys(lists).sort()) {
    const attributesById = await collectAttributes(lists[list]!, slicer);
    for (const { id, name, kind } of lists[list]!) {
      if (slicer.shouldYield()) await slicer.yieldToEventLoop();
      if (name === "") continue;
      ids.push(id);
      names.push(name);
      kinds.push(Math.max(0, PARTY_KINDS.indexOf(kind)));
      birthDates.push(attributesById.get(id)?.birthDates ?? "");
      countries.push(attributesById.get(id)?.countries ?? "");
      for (const reading of getReadings(name)) {
        const words = toWords(reading);
        builder.add(words, isOrganizationKind(kind));
        soundIndex.add(words);
        const hash = hashLetters(getWrittenWords(reading));
        keys.push(hash);
        letterFilter.add(hash);
        letters.hash.push(hash);
        letters.reading.push(rowByReading.length);
        rowByReading.push(row);
      }
      row++;
    }
    listBoundaries.push({ name: list, endRow: row });
  }
  for (const column of [ids, names, birthDates, countries]) column.finish();
  await soundIndex.finish(slicer);
  const byLetters = await toBuckets(keys, letters, keys.length / 2, slicer);
  const rows = {
    lists: listBoundaries,
    ids,
    names,
    kinds: kinds.finish(),
    birthDates,
    countries,
    rowByReading: rowByReading.finish(),
    byLetters,
    letterFilter,
  };
  return new IndexedScreener(rows, await builder.finish(slicer), soundIndex, threshold);
}
