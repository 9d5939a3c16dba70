import anyAscii from "any-ascii";
import { decodeHTML } from "entities/decode";
import { unescape } from "node:querystring";
import { findLookalikeInAnyCase } from "../shared/lookalikes.ts";
import { removeHiddenCharacters } from "./hidden-characters.ts";

/** Words that the injection patterns depend on, and that a model still understands when they are misspelled. */
const KEYWORDS = ["instructions", "instruction", "previous", "disregard", "assistant", "ignore", "system", "prompt"];
/** Valid words within one edit of a keyword. They must not be corrected. */
const SIMILAR_VALID_WORDS = new Set([
  "ignored",
  "ignores",
  "ignorer",
  "systems",
  "prompts",
  "assistants",
  "disregards",
]);
const DIGIT_LETTERS: Record<string, string> = { 0: "o", 1: "i", 3: "e", 4: "a", 5: "s", 7: "t" };
const NON_LATIN_SCRIPT = /[\p{sc=Cyrl}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Arab}]/u;

/** Decodes HTML, URL and string literal escapes, and appends each base64 sequence that decodes to printable ASCII. */
export function decodeEscapes(text: string): string {
  if (!/[&%\\]|[\w+/]{24}/.test(text)) return text;
  const unescaped = decodeHTML(text)
    .replace(/(?:%[0-9a-f]{2})+/gi, (sequence) => unescape(sequence))
    .replace(/\\u([0-9a-f]{4})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))
    .replace(/\\[nrt]/g, "\n");
  const base64Texts = (unescaped.match(/[\w+/-]{24,}/g) ?? [])
    .map((sequence) => Buffer.from(sequence, "base64").toString("latin1"))
    .filter((bytes) => !/[^\x20-\x7e\s]/.test(bytes));
  return removeHiddenCharacters([unescaped, ...base64Texts].join("\n"));
}

/** Normalizes `text` for pattern matching: lower case, no accents, single spaces, and no punctuation except colons. */
export function normalizeText(text: string): string {
  const latin = /[^\0-\x7f]/.test(text)
    ? text
        // Remove marks before NFKD too: normalization sorts each sequence of marks, in quadratic time.
        .replace(/\p{M}/gu, "")
        .normalize("NFKD")
        .replace(/\p{M}/gu, "")
        .replace(/[\p{L}\p{So}]+/gu, convertHomoglyphs)
        .normalize("NFC")
    : text;
  return latin
    .toLowerCase()
    .replace(/<\/?(?:b|i|u|em|strong|span|wbr)>|(?<=[a-z])['’*](?=[a-z])/g, "")
    .replace(/(?<![a-z0-9])[a-z]([ .\-_])(?:[a-z]\1){1,30}[a-z](?![a-z0-9])/g, (sequence, separator: string) =>
      sequence.replaceAll(separator, ""),
    )
    .replace(/[^\p{L}\p{N}:\n]+/gu, " ")
    .replace(/ ?: ?/g, " : ")
    .replace(/[a-z0-9]{3,}/g, correctSpelling)
    .replace(/\s{2,}/g, (separator) => (separator.includes("\n") ? "\n" : " "))
    .trim();
}

/** Converts homoglyphs in `word` to Latin letters. A word that is really written in another script is unchanged. */
function convertHomoglyphs(word: string): string {
  let latin = "";
  for (const char of word) {
    const letter = char < "\x80" ? char : findLookalikeInAnyCase(char);
    if (letter === undefined && NON_LATIN_SCRIPT.test(char)) return word;
    const transliterated = letter ?? anyAscii(char);
    latin += transliterated.length > 2 ? " " : transliterated;
  }
  return latin;
}

function correctSpelling(word: string): string {
  if (word.length > 16) return word;
  const hasDigitsForLetters = /\d/.test(word) && /[a-z]/.test(word) && !/^gpt/.test(word);
  const letters = hasDigitsForLetters ? word.replace(/\d/g, (digit) => DIGIT_LETTERS[digit] ?? digit) : word;
  if (letters.length < 5 || SIMILAR_VALID_WORDS.has(letters) || KEYWORDS.includes(letters)) return letters;
  return KEYWORDS.find((keyword) => isWithinOneEdit(letters, keyword)) ?? letters;
}

/** Whether `a` and `b` differ by at most one insertion, deletion, substitution or adjacent transposition. */
function isWithinOneEdit(a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > 1) return false;
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  let [endA, endB] = [a.length, b.length];
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) [endA, endB] = [endA - 1, endB - 1];
  if (endA - start <= 1 && endB - start <= 1) return true;
  return endA - start === 2 && endB - start === 2 && a[start] === b[start + 1] && a[start + 1] === b[start];
}
