import { distance as computeEditDistance } from "fastest-levenshtein";
import { alignNames, type Name, type Pair, type Span } from "./align.ts";
import { isChanceTypo, isChanceWord } from "./chance.ts";
import { isDictionaryWord } from "./dictionary.ts";
import { computeWordDistance } from "./distance.ts";
import { areDistinctParties, type Side } from "./distinct-parties.ts";
import { isRequired, joinWords, type Role, type Word } from "./words.ts";

/** The minimum score that counts as a match. */
export const MATCH_THRESHOLD = 0.74;

/** The highest score of a similarity that is likely to be a coincidence. An agreeing birth date can still raise it. */
const CHANCE_SCORE = 0.65;

// Costs are in units of one typo.
const EXTRA_WORD_COST: Record<Role, number> = {
  name: 0.6,
  trade: 0.4,
  number: 0.3,
  initial: 0.3,
  filler: 0.1,
  title: 0.1,
  legal: 0,
};
const PATRONYMIC = /(?:vich|vych|vna)$/;
const PATRONYMIC_COST = 0.3;
/** Caps the cost of extra words, so that padding a listed name cannot lower its score below the threshold. */
const MAX_EXTRA_WORDS_COST = 1.5;
const LEGAL_FORM_COST = 0.1;
const WORD_ORDER_COST = 0.3;
const NUMBER_MISMATCH_COST = 1;
/** Middle names are often left out; first and last names seldom are. */
const FIRST_WORD_COST = 0.3;
const LAST_WORD_COST = 0.15;
const ONE_WORD_COST = 0.6;
/** Brand names are short and numerous, so a single word with several errors is usually a different word. */
const SOLE_WORD_COST = 0.3;
const SURNAME_COST = 0.4;
/** Added if a company is compared with a listed person, or any name with a listed vessel or aircraft. */
const OTHER_KIND_COST = 0.6;
/** Added if two words are all that the names share, and one name has more words while a shared word differs. */
const INEXACT_SUBSET_COST = 0.5;
/** Added if two words are all that the names share, for each of them that seems to be a different name. */
const OTHER_NAME_COST = 1.8;
const MAX_SUBSET_WORD_COST = 0.6;
/** Words that exceed both this cost and this number of unweighted edits are different names. */
const MAX_VARIANT_COST = 1.15;
const MAX_VARIANT_EDITS = 2;
const MIN_UNSPACED_LETTERS = 7;
const ERRORS_PER_UNSPACED_LETTER = 0.12;

function toSide(name: Name, spans: Span[]): Side {
  const positionMask = spans.reduce((mask, span) => mask | span.positionMask, 0);
  return { name, spans, unmatched: name.words.filter((_, index) => !(positionMask & (1 << index))) };
}

function hasRole(words: Word[], ...roles: Role[]): boolean {
  return words.some((word) => roles.includes(word.role));
}

/** Whether the pairs come in the same order in both names, allowing for a surname moved to the front. */
function isSameOrder(pairs: Pair[]): boolean {
  const starts = pairs.toSorted((p, q) => p.a.start - q.a.start).map((pair) => pair.b.start);
  return starts.filter((start, index) => start > starts[(index + 1) % starts.length]!).length <= 1;
}

/** Returns the cost of `part` matching only some words of `superset`, or Infinity if those words identify no party. */
function computeSubsetCost(superset: Side, part: Side, sharedWordCount: number, partIsPayee: boolean): number {
  const { words, organization } = superset.name;
  const lacksName = hasRole(superset.unmatched, "name");
  if (lacksName && !superset.spans.some(({ word }) => word.role === "name")) return Infinity;
  const hasFirst = !superset.unmatched.includes(words.find(isRequired)!);
  const hasLast = !superset.unmatched.includes(words.findLast(isRequired)!);
  const cost = (hasFirst ? 0 : FIRST_WORD_COST) + (hasLast ? 0 : LAST_WORD_COST);
  if (sharedWordCount > 1 || (organization && !lacksName)) return cost;
  // A single shared word counts only as the first word of an organization's name, or as a surname given alone.
  if (organization && hasFirst) return cost + ONE_WORD_COST;
  const isSurnameOnly = partIsPayee
    ? part.unmatched.every(({ role }) => role === "title")
    : hasRole(part.unmatched, "title");
  return isSurnameOnly && !organization && (hasFirst || hasLast) ? SURNAME_COST : Infinity;
}

/** Whether the words of `pair` are more likely to be two names than two spellings of one name. */
function isOtherName({ a: { word: x, count: xCount }, b: { word: y, count: yCount }, cost, full }: Pair): boolean {
  if (x.looseVowels || y.looseVowels || x.transcription || y.transcription || xCount + yCount > 2) return false;
  if (x.role !== "name" || y.role !== "name" || (x.form !== undefined && x.form === y.form)) return false;
  if (!full || x.key === y.key) return false;
  const hasOtherInitial = x.key[0] !== y.key[0] && Math.min(x.text.length, y.text.length) < 5;
  if ((x.common && y.common) || (hasOtherInitial && cost >= 1)) return true;
  return cost > MAX_VARIANT_COST && computeEditDistance(x.text, y.text) > MAX_VARIANT_EDITS;
}

/** Whether names that share only the word of `pair` are likely to do so by coincidence. */
function isChanceMatch(pair: Pair, payee: Side, listed: Side): boolean {
  const [payeeHasMore, listedHasMore] = [payee.unmatched.some(isRequired), listed.unmatched.some(isRequired)];
  const isCommonWord = pair.b.word.common || isDictionaryWord(pair.b.word.text);
  if (isCommonWord && (listedHasMore || (payeeHasMore && isCraft(listed.name)))) return true;
  return isChanceWord(pair.a.word, pair.b.word, pair.cost, payeeHasMore || listedHasMore);
}

function isCraft({ kind }: Name): boolean {
  return kind === "vessel" || kind === "aircraft";
}

function computeAlignedScore(payee: Name, listed: Name): number {
  const pairs = alignNames(payee, listed);
  const a = toSide(
    payee,
    pairs.map((pair) => pair.a),
  );
  const b = toSide(
    listed,
    pairs.map((pair) => pair.b),
  );
  const [aHasMore, bHasMore] = [a.unmatched.some(isRequired), b.unmatched.some(isRequired)];
  // Each name has a required word that the other lacks, as with two siblings or two branches of a bank.
  if (aHasMore && bHasMore) return 0;
  const significantPairs = pairs.filter((pair) => pair.evidence > 0);
  // Initials and short forms count only beside a fully matched name word. A trade word such as "Bank" is not enough.
  const identifyingRoles: Role[] = significantPairs.every((pair) => pair.full) ? ["name", "trade"] : ["name"];
  if (!significantPairs.some((pair) => pair.full && hasRole([pair.a.word, pair.b.word], ...identifyingRoles))) return 0;

  const unmatched = [...a.unmatched, ...b.unmatched];
  const extraWordsCost = unmatched.reduce(
    (sum, word) => sum + (PATRONYMIC.test(word.text) ? PATRONYMIC_COST : EXTRA_WORD_COST[word.role]),
    0,
  );
  let cost = pairs.reduce((sum, pair) => sum + pair.cost, Math.min(extraWordsCost, MAX_EXTRA_WORDS_COST));
  if (significantPairs.length === 1 && significantPairs[0]!.cost > 1) cost += SOLE_WORD_COST;
  if (!isSameOrder(significantPairs)) cost += WORD_ORDER_COST;
  if (hasRole(unmatched, "legal")) cost += LEGAL_FORM_COST;
  if (hasRole(a.unmatched, "number", "initial") && hasRole(b.unmatched, "number", "initial"))
    cost += NUMBER_MISMATCH_COST;
  if (aHasMore || bHasMore) {
    const sharedWordCount = significantPairs.length;
    cost += aHasMore ? computeSubsetCost(a, b, sharedWordCount, false) : computeSubsetCost(b, a, sharedWordCount, true);
  }
  if (significantPairs.length === 2) {
    cost += OTHER_NAME_COST * significantPairs.filter(isOtherName).length;
    if (
      (aHasMore || bHasMore) &&
      significantPairs.some((pair) => pair.evidence > 2 && pair.cost > MAX_SUBSET_WORD_COST)
    )
      cost += INEXACT_SUBSET_COST;
  }
  const isOtherKind = isCraft(listed) || (listed.kind === "person" && payee.organization && !listed.organization);
  if (isOtherKind && cost > LEGAL_FORM_COST) cost += OTHER_KIND_COST;
  const score = Math.max(0, 1 - cost / pairs.reduce((sum, pair) => sum + pair.evidence, 0));
  if (score <= CHANCE_SCORE) return score;
  const isChance =
    (significantPairs.length === 1 && isChanceMatch(significantPairs[0]!, a, b)) ||
    areDistinctParties(significantPairs, a, b);
  return isChance ? Math.min(score, CHANCE_SCORE) : score;
}

/** Returns the score with spacing ignored, for names whose word boundaries differ. */
function computeUnspacedScore(payee: Name, listed: Name): number {
  const [a, b] = [payee, listed].map(({ words }) => joinWords(words.filter(({ role }) => role !== "legal")));
  const length = Math.min(a!.text.length, b!.text.length);
  if (length < MIN_UNSPACED_LETTERS) return Number(length > 0 && a!.text === b!.text);
  return Math.max(0, 1 - computeWordDistance(a!, b!, Math.min(1, ERRORS_PER_UNSPACED_LETTER * length)) / length);
}

/** Returns the score of `payee`, which differs from `listed` by a single typo. Both are without spaces. */
export function computeTypoScore(payee: string, listed: string): number {
  const score = 1 - 1 / listed.length;
  return isChanceTypo(payee, listed) ? Math.min(score, CHANCE_SCORE) : Math.max(score, MATCH_THRESHOLD);
}

/**
 * Returns the similarity of `payee` and `listed`, from 0 to 1: one minus the edit cost per shared letter. It depends
 * only on the two names, so a score does not change when a list grows.
 */
export function computeSimilarity(payee: Name, listed: Name): number {
  const score = computeAlignedScore(payee, listed);
  return score >= MATCH_THRESHOLD ? score : Math.max(score, computeUnspacedScore(payee, listed));
}
