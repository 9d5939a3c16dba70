// Patterns in which two similar names usually belong to different parties. Such a match is scored as chance, so it
// counts only if attributes such as a birth date agree.
import type { Name, Pair } from "./align.ts";
import { computeSkeleton } from "./phonetic.ts";
import { isRequired, type Word } from "./words.ts";

/** One name's part of an alignment. */
export interface Side {
  name: Name;
  spans: Pair["a"][];
  unmatched: Word[];
}

/** The cost of one typo, which a spelling variant stays below. */
const TYPO_COST = 1;
const MAX_SHORT_NAME_LENGTH = 3;

/** Whether both words of `pair` are single name words whose letters are reliable, unlike those of a transcription. */
function isSpelledPair({ a, b }: Pair): boolean {
  const isSpelled = ({ role, looseVowels, transcription }: Word): boolean =>
    role === "name" && !looseVowels && !transcription;
  const isSameForm = a.word.form !== undefined && a.word.form === b.word.form;
  return a.count + b.count === 2 && isSpelled(a.word) && isSpelled(b.word) && !isSameForm;
}

function hasOtherConsonants({ a, b }: Pair): boolean {
  return computeSkeleton(a.word.key).join() !== computeSkeleton(b.word.key).join();
}

function isOtherShortName({ a, b, cost }: Pair): boolean {
  return cost > TYPO_COST && Math.max(a.word.text.length, b.word.text.length) <= MAX_SHORT_NAME_LENGTH;
}

/**
 * A Chinese or Korean name has no middle name to omit, so a syllable that is missing from the payee, or inserted between
 * its matched syllables, makes it another name. Syllables before or after the name may be a title.
 */
function hasOtherSyllables(payee: Side, listed: Side): boolean {
  const { words } = payee.name;
  if (listed.name.organization || !words.every(({ syllable }) => syllable)) return false;
  if (listed.unmatched.some(isRequired)) return true;
  const isMatched = (word: Word): boolean => !payee.unmatched.includes(word);
  return !words.slice(words.findIndex(isMatched), words.findLastIndex(isMatched)).every(isMatched);
}

/** `pairs` are the paired words that identify a party. */
export function areDistinctParties(pairs: Pair[], payee: Side, listed: Side): boolean {
  if (hasOtherSyllables(payee, listed)) return true;
  if (pairs.length !== 2 || listed.name.organization) return false;
  const spelledPairs = pairs.filter(isSpelledPair);
  if (spelledPairs.some(isOtherShortName)) return true;
  // Romanizations of one name differ in vowels. With another consonant in each word, nothing identifies the person.
  return (
    spelledPairs.length === 2 &&
    spelledPairs.every((pair) => pair.full && pair.cost >= TYPO_COST && hasOtherConsonants(pair))
  );
}
