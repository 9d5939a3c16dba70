// Decides whether a similarity that rests on one word is likely to be a coincidence. There are few short words, so a
// short name is close to some entry of any long list.
import { isDictionaryWord, isPronounceable } from "./dictionary.ts";
import { isSingleTypo } from "./distance.ts";
import type { Word } from "./words.ts";

/** From this length, two names that differ by one typo are rarely unrelated. */
const MIN_DISTINCTIVE_LENGTH = 7;
const MIN_UNIQUE_LENGTH = 9;
const MIN_TYPO_LENGTH = 4;
/** A sole word may have this edit cost for each letter above `MIN_TYPO_LENGTH`. */
const ERRORS_PER_EXTRA_LETTER = 0.22;

/** Replaces the letter pairs that resemble one letter, as in "Cirnex", by that letter. */
export function foldLetterPairs(text: string): string {
  return text.replaceAll("rn", "m").replaceAll("vv", "w");
}

/** Returns one spelling for all ASCII texts that look alike, such as "CIMEX", "ClMEX" and "Cirnex". */
function foldAsciiLookalikes(text: string): string {
  return foldLetterPairs(text).replace(/[l1]/g, "i").replaceAll("0", "o");
}

/** Whether `payee`, which is one typo away from `listed`, is more likely to be an unrelated name. */
export function isChanceTypo(payee: string, listed: string): boolean {
  if (listed.length >= MIN_DISTINCTIVE_LENGTH) return false;
  if (foldAsciiLookalikes(payee) === foldAsciiLookalikes(listed)) return false;
  if (listed.length < MIN_TYPO_LENGTH || isDictionaryWord(payee)) return true;
  const shorterLength = Math.min(payee.length, listed.length);
  if (shorterLength < MIN_TYPO_LENGTH) return true;
  // People seldom mistype the first letter.
  const hasOtherInitial = payee[0] !== listed[0] && payee.length === listed.length && payee[0] !== listed[1];
  return (shorterLength === MIN_TYPO_LENGTH || (hasOtherInitial && shorterLength === 5)) && isPronounceable(payee);
}

/** Whether the only shared word of two names, paired at the edit cost `cost`, is too weak to connect them. */
export function isChanceWord(payee: Word, listed: Word, cost: number, hasOtherWords: boolean): boolean {
  if (cost === 0) return false;
  // A transcription has no spelling of its own to compare, so only its length and its cost count.
  if (payee.transcription || listed.transcription) {
    return cost > ERRORS_PER_EXTRA_LETTER * (Math.min(payee.text.length, listed.text.length) - MIN_TYPO_LENGTH + 1);
  }
  const length = Math.min(payee.text.length, listed.text.length);
  if (foldAsciiLookalikes(payee.text) === foldAsciiLookalikes(listed.text)) return false;
  if (hasOtherWords && length < MIN_DISTINCTIVE_LENGTH) return true;
  if (isSingleTypo(payee.text, listed.text)) return isChanceTypo(payee.text, listed.text);
  if (length >= MIN_UNIQUE_LENGTH) return false;
  return isDictionaryWord(payee.text) || cost > ERRORS_PER_EXTRA_LETTER * (length - MIN_TYPO_LENGTH);
}
