import { computeWordDistance, hasGraphemeRules } from "./distance.ts";
import { computeTranscriptionCost, getPronunciation } from "./pronunciation.ts";
import { isOrganizationKind, type PartyKind } from "./kinds.ts";
import { isOrganization, isRequired, joinWords, type Word } from "./words.ts";

/** One word, or several adjacent words joined. `positionMask` has one bit for each word's index in the name. */
export interface Span {
  word: Word;
  positionMask: number;
  start: number;
  count: number;
}

/** A name prepared for comparison. */
export interface Name {
  words: Word[];
  singles: Span[];
  joins: Span[];
  organization: boolean;
  /** The kind that the list states. */
  kind: PartyKind;
}

export interface WordMatch {
  /** The edit cost, in units of one typo. */
  cost: number;
  /** How strongly the match identifies a party, in units of one letter of a rare name. */
  evidence: number;
  /** Whether the whole words match, rather than an initial or a short form. */
  full: boolean;
}

export interface Pair extends WordMatch {
  a: Span;
  b: Span;
}

const MAX_JOINED = 3;
const MAX_EVIDENCE = 9;
const TRADE_EVIDENCE = 3;
const FORM_EVIDENCE = 4;
const COMMON_NAME_WEIGHT = 0.6;

// Words whose edit distance exceeds these limits do not match, regardless of the length of the name.
const ERRORS_PER_LETTER = 0.3;
const ERRORS_PER_JOINED_LETTER = 0.2;
const ERRORS_IN_TWO_LETTERS = 0.6;
const ERRORS_IN_A_SHORT_WORD = 1.25;
const MAX_ERRORS = 2.3;

/** Short words up to this distance apart, such as "Min" and "Il", pair at a cost that only a long name can offset. */
const MAX_DISTANT_ERRORS = 1.7;
const DISTANT_MATCH_COST = 2;

const OTHER_FORM_COST = 1;
const OTHER_ROMANIZATION_COST = 0.3;
const TWO_INITIALS = /^[^aeiouy\d]{2}$/;
const INITIAL_COST = 0.5;
const TRUNCATION_COST = 1.3;
/** Two letters, such as the surname "He", are the start of too many unrelated words. */
const MIN_TRUNCATION_LENGTH = 3;

/** Allows one wrong consonant, at a cost that only a long name can offset. */
const MIN_SOUND_ERRORS = 1.7;
const SOUND_ERRORS_PER_LETTER = 0.3;

export function toName(words: Word[], kind: PartyKind = ""): Name {
  const createSpan = (start: number, count: number): Span => ({
    word: count === 1 ? words[start]! : joinWords(words.slice(start, start + count)),
    positionMask: ((1 << count) - 1) << start,
    start,
    count,
  });
  const joins: Span[] = [];
  for (let count = 2; count <= MAX_JOINED; count++) {
    for (let start = 0; start + count <= words.length; start++) joins.push(createSpan(start, count));
  }
  if (words.length > MAX_JOINED) joins.push(createSpan(0, words.length));
  const singles = words.map((_, index) => createSpan(index, 1));
  return { words, singles, joins, organization: isOrganizationKind(kind) || isOrganization(words), kind };
}

function computeEvidence({ role, text, number, common }: Word): number {
  if (role === "filler" || role === "legal" || role === "title") return 0;
  if (role === "number") return Math.min(number!.length + 1, MAX_EVIDENCE);
  return Math.min(text.length, role === "trade" ? TRADE_EVIDENCE : MAX_EVIDENCE) * (common ? COMMON_NAME_WEIGHT : 1);
}

/** Returns the largest edit distance at which words of `length` letters count as the same word. */
export function getErrorLimit(length: number): number {
  return length < 3
    ? ERRORS_IN_TWO_LETTERS
    : Math.min(MAX_ERRORS, Math.max(ERRORS_IN_A_SHORT_WORD, ERRORS_PER_LETTER * length));
}

export function getJoinedErrorLimit(length: number): number {
  return Math.min(MAX_ERRORS, ERRORS_PER_JOINED_LETTER * length);
}

/** Matches the transcription `native` with the word `latin` by pronunciation. */
function pairBySound(native: Word, latin: Word): WordMatch | undefined {
  if (latin.syllable || latin.text.length < 2 || !isRequired(latin)) return undefined;
  const letterCount = getPronunciation(native).evidence;
  const limit = Math.min(
    MAX_ERRORS,
    Math.max(letterCount < 4 ? 0 : MIN_SOUND_ERRORS, SOUND_ERRORS_PER_LETTER * letterCount),
  );
  const cost = computeTranscriptionCost(native, latin, limit);
  return cost === Infinity ? undefined : { cost, evidence: Math.min(letterCount, computeEvidence(latin)), full: true };
}

/** Returns the cost and evidence of matching `x` with `y`, or undefined if they cannot be the same word. */
export function pairWords(x: Word, y: Word): WordMatch | undefined {
  if (!x.transcription === !y.transcription) return pairBySpelling(x, y);
  const [native, latin] = x.transcription ? [x, y] : [y, x];
  const soundMatch = pairBySound(native, latin);
  // For such words `computeWordDistance` is never below the cost of the match by sound.
  const isSoundOnly =
    native.looseVowels &&
    hasGraphemeRules(native.transcription) &&
    latin.role === "name" &&
    latin.text.length > 2 &&
    native.text.length > 2 &&
    native.key !== latin.key;
  const spellingMatch = isSoundOnly ? undefined : pairBySpelling(x, y);
  return soundMatch && soundMatch.cost < (spellingMatch?.cost ?? Infinity) ? soundMatch : spellingMatch;
}

function pairBySpelling(x: Word, y: Word): WordMatch | undefined {
  const [short, long] = x.text.length <= y.text.length ? [x, y] : [y, x];
  const isWeakMatch = x.common || y.common || x.looseVowels !== y.looseVowels;
  const evidence = isWeakMatch
    ? Math.min(computeEvidence(x), computeEvidence(y))
    : (computeEvidence(x) + computeEvidence(y)) / 2;
  if (x.number === y.number && (x.number !== undefined || x.text === y.text)) return { cost: 0, evidence, full: true };
  if (!isRequired(x) && !isRequired(y)) return undefined;
  const limit = getErrorLimit(long.text.length);
  const extendedLimit =
    short.text.length > 2 && !short.looseVowels && !long.looseVowels ? Math.max(limit, MAX_DISTANT_ERRORS) : limit;
  const cost =
    short.text.length > 2 || isRequired(short) || x.text === y.text
      ? computeWordDistance(x, y, extendedLimit)
      : Infinity;
  if (x.form !== undefined && x.form === y.form && cost > OTHER_FORM_COST) {
    return {
      cost: x.syllable || y.syllable ? OTHER_ROMANIZATION_COST : OTHER_FORM_COST,
      evidence: Math.min(evidence, FORM_EVIDENCE),
      full: false,
    };
  }
  if (cost <= limit) return { cost, evidence, full: true };
  // "Putin V.V." gives an initial for a middle name that the other name may lack.
  if (
    short.text[0] === long.text[0] &&
    short.role === "name" &&
    long.text.length > 3 &&
    TWO_INITIALS.test(short.text)
  ) {
    return { cost: 2 * INITIAL_COST, evidence: 1, full: false };
  }
  if (x.looseVowels !== y.looseVowels && short.role !== "initial") return undefined;
  if (!long.text.startsWith(short.text))
    return cost <= extendedLimit ? { cost: DISTANT_MATCH_COST, evidence, full: false } : undefined;
  if (short.role === "legal" || short.role === "number") return undefined;
  if (short.role === "initial") return { cost: INITIAL_COST, evidence: 1, full: false };
  if (short.syllable || long.syllable) return undefined;
  if (short.role === "name" && short.text.length < MIN_TRUNCATION_LENGTH) return undefined;
  return { cost: TRUNCATION_COST, evidence: computeEvidence(short), full: false };
}

/** Matches `word` with several joined words: "Abdulrahman" with "Abdul Rahman", or "JC" with "Jean-Claude". */
function pairJoined(word: Word, join: Span, joined: Name): WordMatch | undefined {
  const { text } = word;
  const getParts = (): Word[] => joined.words.slice(join.start, join.start + join.count);
  if (
    text.length === join.count &&
    getParts().every((part, index) => part.text[0] === text[index] && isRequired(part))
  ) {
    return { cost: 2 * INITIAL_COST, evidence: join.count, full: false };
  }
  if (text.length < 3) return undefined;
  const cost = computeWordDistance(word, join.word, getJoinedErrorLimit(text.length));
  if (cost === Infinity) return undefined;
  // Without this limit, the omission of an entire short word could count as a typo.
  const maxCost = Math.max(ERRORS_IN_TWO_LETTERS, Math.min(...getParts().map((part) => part.text.length)) / 2);
  if (cost > maxCost && word.looseVowels === join.word.looseVowels) return undefined;
  return { cost, evidence: getParts().reduce((sum, part) => sum + computeEvidence(part), 0), full: true };
}

function computeGain({ evidence, cost, a, b }: Pair): number {
  return evidence - 3 * cost + (a.count + b.count) / 100;
}

/** Greedily pairs the words of `first` and `second`, in descending order of gain. */
export function alignNames(first: Name, second: Name): Pair[] {
  const candidates: Pair[] = [];
  const addCandidate = (a: Span, b: Span, match: WordMatch | undefined): void => {
    if (match) candidates.push({ a, b, cost: match.cost, evidence: match.evidence, full: match.full });
  };
  for (const a of first.singles) {
    for (const b of second.singles) addCandidate(a, b, pairWords(a.word, b.word));
    for (const b of second.joins) addCandidate(a, b, pairJoined(a.word, b, second));
  }
  for (const b of second.singles) for (const a of first.joins) addCandidate(a, b, pairJoined(b.word, a, first));
  let [usedA, usedB] = [0, 0];
  return candidates
    .sort((p, q) => computeGain(q) - computeGain(p))
    .filter(({ a, b }) => {
      if (usedA & a.positionMask || usedB & b.positionMask) return false;
      usedA |= a.positionMask;
      usedB |= b.positionMask;
      return true;
    });
}
