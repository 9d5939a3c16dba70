import { CONSONANT_BITS, countBits } from "./phonetic.ts";
import { computeTranscriptionCost, type Transcription } from "./pronunciation.ts";
import { MAX_WORD_LENGTH, type Word } from "./words.ts";

// The cost tables are in hundredths of a typo: a substitution, deletion or insertion costs 100.
const TYPO_COST = 100;
const TRANSPOSITION_COST = 70;
const H_GAP_COST = 65;

export const MIN_EDIT_COST = 0.55;
export const MIN_LOOSE_EDIT_COST = 0.2;
const SAME_KEY_COST = 0.15;
const SYLLABLE_COST_FACTOR = 2;

const VOWELS = "aeiou";
/** Pairs of letters that different romanizations use for the same sound. */
export const INTERCHANGEABLE_LETTERS = "bp bv fv fp dt gk gh gj hk Ck Ch CS Cj Cs Cz Ss Sj sz jz ji mn vu vo dz".split(
  " ",
);

interface Costs {
  swap: Uint8Array;
  gap: Uint8Array;
}

function buildCostTables(
  vowelSwap: number,
  vowelGap: number,
  interchangeableSwap: number,
  interchangeablePairs: string[],
): Costs {
  const swap = new Uint8Array(128 * 128).fill(TYPO_COST);
  const gap = new Uint8Array(128).fill(TYPO_COST);
  const setSwapCost = (a: string, b: string, cost: number): void => {
    swap[a.charCodeAt(0) * 128 + b.charCodeAt(0)] = swap[b.charCodeAt(0) * 128 + a.charCodeAt(0)] = cost;
  };
  for (const a of VOWELS) for (const b of VOWELS) setSwapCost(a, b, vowelSwap);
  for (const [a, b] of interchangeablePairs)
    setSwapCost(a!, b!, VOWELS.includes(b!) ? Math.min(interchangeableSwap, vowelSwap) : interchangeableSwap);
  for (const vowel of VOWELS) gap[vowel.charCodeAt(0)] = vowelGap;
  gap["h".charCodeAt(0)] = H_GAP_COST;
  for (let code = 0; code < 128; code++) swap[code * 129] = 0;
  return { swap, gap };
}

const PHONETIC_COSTS = buildCostTables(55, 65, 60, INTERCHANGEABLE_LETTERS);
const LOOSE_VOWEL_COSTS = buildCostTables(25, 20, 55, [...INTERCHANGEABLE_LETTERS, "lr"]);

/** A key can be twice as long as its word, since "x" becomes "ks". */
export const MAX_KEY_LENGTH = 2 * MAX_WORD_LENGTH;
const WIDTH = MAX_KEY_LENGTH + 1;
const TABLE = new Int32Array(WIDTH * WIDTH);
const CODES = new Uint8Array(MAX_KEY_LENGTH);

/** A branchless minimum. The processor would mispredict a branch here about half the time. */
function selectMinimum(a: number, b: number): number {
  const difference = (a - b) | 0;
  return (b + (difference & (difference >> 31))) | 0;
}

/**
 * Returns the weighted edit distance, with transpositions, between the phonetic `key` and the key in `codes` from
 * `start` to `end`, or Infinity if it exceeds `limit`. If `loose` is set, vowel edits cost less.
 */
export function computeKeyDistance(
  key: string,
  codes: Uint8Array,
  start: number,
  end: number,
  loose: boolean,
  limit: number,
): number {
  const { swap, gap } = loose ? LOOSE_VOWEL_COSTS : PHONETIC_COSTS;
  const maxCost = Math.round(limit * TYPO_COST);
  const length = end - start;
  const table = TABLE;
  for (let j = 0; j < length; j++) table[j + 1] = table[j]! + gap[codes[start + j]!]!;
  let previousCode = 0;
  let previousRowMinimum = 0;
  for (let i = 0; i < key.length; i++) {
    const x = key.charCodeAt(i);
    const previousRowOffset = i * WIDTH;
    const gapX = gap[x]!;
    let cost = (table[previousRowOffset + WIDTH] = table[previousRowOffset]! + gapX);
    let rowMinimum = cost;
    let diagonal = table[previousRowOffset]!;
    for (let j = 0; j < length; j++) {
      const y = codes[start + j]!;
      const up = table[previousRowOffset + j + 1]!;
      cost = selectMinimum(cost + gap[y]!, selectMinimum(diagonal + swap[x * 128 + y]!, up + gapX));
      diagonal = up;
      if (y === previousCode && j > 0 && x === codes[start + j - 1]) {
        cost = Math.min(cost, table[previousRowOffset - WIDTH + j - 1]! + TRANSPOSITION_COST);
      }
      table[previousRowOffset + WIDTH + j + 1] = cost;
      rowMinimum = selectMinimum(rowMinimum, cost);
    }
    if (rowMinimum > maxCost && previousRowMinimum + TRANSPOSITION_COST > maxCost) return Infinity;
    previousRowMinimum = rowMinimum;
    previousCode = x;
  }
  const distance = table[key.length * WIDTH + length]!;
  return distance <= maxCost ? distance / TYPO_COST : Infinity;
}

/** A fast prefilter: an approximate lower bound on the distance between keys with the letter sets `a` and `b`. */
export function estimateMinDistance(a: number, b: number, lengthDifference: number, loose: boolean): number {
  const letterMask = loose ? CONSONANT_BITS : -1;
  const onlyA = countBits(a & ~b & letterMask);
  const onlyB = countBits(b & ~a & letterMask);
  if (loose) return Math.max(MIN_EDIT_COST * Math.max(onlyA, onlyB), MIN_LOOSE_EDIT_COST * Math.abs(lengthDifference));
  // Each letter missing from the longer key needs one edit in addition to those that equalize the lengths.
  return MIN_EDIT_COST * Math.max(onlyA + Math.max(0, -lengthDifference), onlyB + Math.max(0, lengthDifference));
}

/** Whether `a` and `b` differ by at most one typo. Phonetic keys can count it twice: "ph" is one symbol, "pj" two. */
export function isSingleTypo(a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > 1) return false;
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  let end = 0;
  while (end < Math.min(a.length, b.length) - start && a[a.length - 1 - end] === b[b.length - 1 - end]) end++;
  const differingLength = Math.max(a.length, b.length) - start - end;
  return (
    differingLength <= 1 ||
    (differingLength === 2 && a.length === b.length && a[start] === b[start + 1] && a[start + 1] === b[start])
  );
}

/** A romanization of another script with unreliable vowels, such as Khmer, says little about the pronunciation. */
export function hasGraphemeRules(transcription: Transcription | undefined): boolean {
  return transcription?.system !== "romanized";
}

/** Returns the distance between `a` and `b` in typos, or Infinity above `limit`. Common spelling variants cost less. */
export function computeWordDistance(a: Word, b: Word, limit: number): number {
  if (a.text === b.text) return 0;
  if (a.key === b.key) return SAME_KEY_COST;
  const loose = a.looseVowels !== b.looseVowels;
  let distance = Infinity;
  if (estimateMinDistance(a.letters, b.letters, a.key.length - b.key.length, loose) <= limit) {
    for (let index = 0; index < b.key.length; index++) CODES[index] = b.key.charCodeAt(index);
    distance = computeKeyDistance(a.key, CODES, 0, b.key.length, loose, limit);
  }
  // Ignoring vowels makes many unrelated words close, so the pronunciations must be close too.
  if (
    loose &&
    distance <= limit &&
    !a.transcription !== !b.transcription &&
    hasGraphemeRules(a.transcription ?? b.transcription)
  ) {
    const soundCost = a.transcription ? computeTranscriptionCost(a, b, limit) : computeTranscriptionCost(b, a, limit);
    return soundCost <= limit ? Math.max(distance, soundCost) : Infinity;
  }
  if (distance > 1 && !loose && isSingleTypo(a.text, b.text)) distance = 1;
  if (a.syllable || b.syllable) distance *= SYLLABLE_COST_FACTOR;
  return distance <= limit ? distance : Infinity;
}
