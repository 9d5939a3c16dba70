import { isSingleTypo } from "./distance.ts";
import { mixHash, type HashFilter } from "./packed.ts";
import type { Spelling } from "./scripts.ts";
import { joinInitials, MAX_WORDS } from "./words.ts";

const MAX_ARRANGEMENT_STEPS = 2000;

/** The words that exact matching compares. */
export function getWrittenWords(spellings: Spelling[]): string[] {
  return joinInitials(spellings).map(({ written }) => written);
}

function hashLetter(code: number): number {
  return mixHash(mixHash(1, code), 0);
}

const ALPHANUMERIC_HASHES = Int32Array.from("abcdefghijklmnopqrstuvwxyz0123456789", (char) =>
  hashLetter(char.charCodeAt(0)),
);

/** Returns a hash of the letters in `words` that is independent of their order and spacing. */
export function hashLetters(words: string[]): number {
  let hash = 0;
  for (const word of words) {
    for (let offset = 0; offset < word.length; offset++) hash = (hash + hashLetter(word.charCodeAt(offset))) | 0;
  }
  return hash;
}

/**
 * Lists the hashes of `words` with one Latin letter or digit inserted, deleted or replaced, without those that `filter`
 * excludes. The hash is a sum, so each is O(1).
 */
export function listTypoHashes(words: string[], filter: HashFilter): number[] {
  const hash = hashLetters(words);
  const letters = new Set(words.join("").match(/[a-z0-9]/g));
  const hashes: number[] = [];
  if (letters.size === 0) return hashes;
  for (const deletedHash of [0, ...[...letters].map((letter) => hashLetter(letter.charCodeAt(0)))]) {
    const shortenedHash = (hash - deletedHash) | 0;
    if (filter.mayContain(shortenedHash)) hashes.push(shortenedHash);
    for (let index = 0; index < ALPHANUMERIC_HASHES.length; index++) {
      const insertedHash = ALPHANUMERIC_HASHES[index]!;
      const typoHash = (shortenedHash + insertedHash) | 0;
      if (filter.mayContain(typoHash) && insertedHash !== deletedHash) hashes.push(typoHash);
    }
  }
  return hashes;
}

/** Whether `text` is the concatenation of `words` in some order. */
function isConcatenation(words: string[], text: string): boolean {
  let steps = 0;
  const matchesFrom = (offset: number, remainingWords: string[]): boolean =>
    remainingWords.length === 0
      ? offset === text.length
      : remainingWords.some(
          (word, index) =>
            text.startsWith(word, offset) &&
            remainingWords.indexOf(word) === index &&
            ++steps < MAX_ARRANGEMENT_STEPS &&
            matchesFrom(offset + word.length, remainingWords.toSpliced(index, 1)),
        );
  return matchesFrom(0, words);
}

/** Whether `a` and `b` are equal, ignoring spacing and word order. */
export function isSameName(a: string[], b: string[]): boolean {
  const [textA, textB] = [a.join(""), b.join("")];
  if (textA === "" || textA.length !== textB.length) return false;
  return (
    textA === textB ||
    a.toSorted().join(" ") === b.toSorted().join(" ") ||
    isConcatenation(a, textB) ||
    isConcatenation(b, textA)
  );
}

/** Whether `a` and `b` differ by at most one typo, ignoring spacing and the position of the surname. */
export function differsBySingleTypo(a: string[], b: string[]): boolean {
  const matchesRotation = (text: string, words: string[]): boolean =>
    words
      .slice(0, MAX_WORDS)
      .some((_, offset) => isSingleTypo(text, [...words.slice(offset), ...words.slice(0, offset)].join("")));
  return matchesRotation(a.join(""), b) || matchesRotation(b.join(""), a);
}
