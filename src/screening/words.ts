import { COMMON_NAMES } from "./common-names.ts";
import { isCompoundNumber, parseNumberWord, parseRomanNumeral } from "./numerals.ts";
import type { SpokenWord, Transcription } from "./pronunciation.ts";
import type { Spelling } from "./scripts.ts";
import { computeLetterSet, computePhoneticKey } from "./phonetic.ts";
import {
  ABBREVIATIONS,
  FILLERS,
  LEGAL_FORMS,
  LEGAL_PHRASES,
  NAME_FORMS,
  SHORT_LEGAL_FORMS,
  TITLES,
  TRADE_WORDS,
} from "./vocabulary.ts";

/** The role of a word in a name. Only `name` and `trade` words must have a match in the other name. */
export type Role = "name" | "trade" | "number" | "initial" | "filler" | "title" | "legal";

export interface Word extends SpokenWord {
  key: string;
  letters: number;
  role: Role;
  looseVowels: boolean;
  syllable: boolean;
  common: boolean;
  /** Its digits, if it can be read as a number. */
  number: string | undefined;
  /** The index of its row in `NAME_FORMS`, if any. */
  form: number | undefined;
}

/** Near matching reads this many words of a name, legal forms and fillers included. */
export const MAX_WORDS = 30;
export const MAX_WORD_LENGTH = 60;

const ROLES = new Map<string, Role>([
  ...TRADE_WORDS.map((word) => [word, "trade"] as const),
  ...FILLERS.map((word) => [word, "filler"] as const),
  ...TITLES.map((word) => [word, "title"] as const),
  ...LEGAL_FORMS.map((word) => [word, "legal"] as const),
]);
/** Long legal forms are also matched by phonetic key, which covers most misspellings. */
const LEGAL_KEYS = new Set(LEGAL_FORMS.filter((word) => word.length > 8).map(computePhoneticKey));
const COMMON_NAME_KEYS = new Set(COMMON_NAMES.map(computePhoneticKey));
const SHORT_LEGAL_FORM_SET = new Set(SHORT_LEGAL_FORMS);
const FORMS = new Map(NAME_FORMS.flatMap((row, index) => row.map((word) => [word, index] as const)));
const PHRASES = new Map<string, string[][]>();
for (const phrase of LEGAL_PHRASES.map((words) => words.map(computePhoneticKey))) {
  PHRASES.set(phrase[0]!, [...(PHRASES.get(phrase[0]!) ?? []), phrase]);
}
const NUMBER_SIGNS = ["no", "nr", "number"];
const DIGIT_LETTERS = "oizeasgtbg";

export function isRequired(word: Word): boolean {
  return word.role === "name" || word.role === "trade";
}

/** Cleared when full, which is cheaper than LRU bookkeeping. */
const wordCache = new Map<string, Word>();
const MAX_CACHED_WORDS = 20_000;

export function toWord(latin: string, looseVowels: boolean, syllable = false, transcription?: Transcription): Word {
  const spelling = latin.slice(0, MAX_WORD_LENGTH);
  let entry = wordCache.get(spelling);
  if (!entry) {
    if (wordCache.size >= MAX_CACHED_WORDS) wordCache.clear();
    wordCache.set(spelling, (entry = parseWord(spelling)));
  }
  const { text, key, letters, role, common, number, form } = entry;
  return {
    text,
    key,
    letters,
    role,
    looseVowels,
    syllable,
    common: common || syllable,
    number,
    form,
    transcription,
    pronunciation: undefined,
  };
}

function parseWord(latin: string): Word {
  let text = ABBREVIATIONS[latin] ?? latin;
  const number = parseNumberWord(text);
  // A digit among letters, as in "Ig0r", is replaced by the letter that it resembles.
  if (
    number === undefined &&
    /\d/.test(text) &&
    !/\d{3}/.test(text) &&
    text.replace(/\d/g, "").length * 2 >= text.length
  ) {
    text = text.replace(/\d/g, (digit) => DIGIT_LETTERS[Number(digit)]!);
  }
  const key = computePhoneticKey(text);
  const listedRole = ROLES.get(text) ?? (LEGAL_KEYS.has(key) ? "legal" : undefined);
  const role = number !== undefined ? "number" : text.length === 1 ? "initial" : (listedRole ?? "name");
  return {
    text,
    key,
    letters: computeLetterSet(key),
    role,
    looseVowels: false,
    syllable: false,
    common: COMMON_NAME_KEYS.has(key),
    number,
    form: FORMS.get(text),
    transcription: undefined,
    pronunciation: undefined,
  };
}

/** Joins adjacent `words` into one, to compare names that differ in spacing. */
export function joinWords(words: Word[]): Word {
  const joined: Word = {
    text: "",
    key: "",
    letters: 0,
    role: "name",
    looseVowels: false,
    syllable: false,
    common: false,
    number: undefined,
    form: undefined,
    transcription: undefined,
    pronunciation: undefined,
  };
  for (const { text, key, letters, looseVowels, syllable, transcription } of words) {
    if (joined.text.length + text.length > MAX_WORD_LENGTH) break;
    const previous = joined.text === "" ? transcription && { ...transcription, text: "" } : joined.transcription;
    joined.transcription =
      previous && previous.system === transcription?.system
        ? { system: previous.system, text: previous.text + transcription.text }
        : undefined;
    joined.text += text;
    joined.key += joined.key.endsWith(key[0]!) ? key.slice(1) : key;
    joined.letters |= letters;
    joined.looseVowels ||= looseVowels;
    joined.syllable ||= syllable;
  }
  return joined;
}

function isLetter(spelling: Spelling | undefined): boolean {
  return spelling?.written.length === 1 && spelling.latin.length === 1 && spelling.latin > "9";
}

/** Reads "S.A.R.L." as one word, so that its letters keep their order. */
export function joinInitials(spellings: Spelling[]): Spelling[] {
  const joined: Spelling[] = [];
  spellings.forEach((next, index) => {
    const last = isLetter(next) && isLetter(spellings[index - 1]) ? joined.pop() : undefined;
    joined.push(
      last
        ? { ...last, written: last.written + next.written, latin: last.latin + next.latin, transcription: undefined }
        : next,
    );
  });
  return joined;
}

function markLegalForms(words: Word[]): void {
  words.forEach(({ key }, start) => {
    for (const phrase of PHRASES.get(key) ?? []) {
      if (!phrase.every((part, index) => words[start + index]?.key === part)) continue;
      for (const word of words.slice(start, start + phrase.length)) word.role = "legal";
    }
  });
  for (const [startIndex, step] of [
    [words.length - 1, -1],
    [0, 1],
  ] as const) {
    for (let index = startIndex; words[index]; index += step) {
      const word = words[index]!;
      if (SHORT_LEGAL_FORM_SET.has(word.text) && !word.looseVowels && !word.syllable) word.role = "legal";
      else if (word.role !== "legal") break;
    }
  }
}

/** The words of one reading of a name, each with its role. */
export function toWords(spellings: Spelling[]): Word[] {
  // Treat "A and B" like "A & B".
  const filtered = spellings.filter(
    ({ latin }, index) => latin !== "and" || !isLetter(spellings[index - 1]) || !isLetter(spellings[index + 1]),
  );
  const parts = joinInitials(filtered).filter(({ latin }) => latin !== "");
  const words: Word[] = [];
  for (let index = 0; index < parts.length && words.length < MAX_WORDS; index++) {
    const { latin, looseVowels, syllable, transcription } = parts[index]!;
    const next = parts[index + 1]?.latin ?? "";
    const word = toWord(latin, looseVowels, syllable, transcription);
    // As a first word, "Ben" is a given name more often than "son of".
    if (syllable || (index === 0 && latin === "ben")) word.role = "name";
    if (isCompoundNumber(latin, next)) {
      word.number = String(Number(word.number) + Number(parseNumberWord(next)));
      index++;
    } else if (index > 0 && !syllable && word.number === undefined) {
      word.number = parseRomanNumeral(latin);
      // "Xi" and "Vi" are also personal names, so they count as numerals only in names of more than three words.
      if (word.number !== undefined && (parts.length > 3 || !["xi", "vi"].includes(latin)) && word.role !== "initial")
        word.role = "number";
    }
    if (NUMBER_SIGNS.includes(latin) && parseNumberWord(next) !== undefined) word.role = "filler";
    words.push(word);
  }
  markLegalForms(words);
  // In "AB Holdings" the letters are the name.
  if (words[0] && SHORT_LEGAL_FORM_SET.has(words[0].text) && !words.some(({ role }) => role === "name"))
    words[0].role = "name";
  // A name such as "The One Company" has no required word, so its other words must identify it.
  if (!words.some(isRequired)) {
    const nonLegalWords = words.filter(({ role }) => role !== "legal");
    for (const word of nonLegalWords.length > 0 ? nonLegalWords : words) word.role = "name";
  }
  return words;
}

export function isOrganization(words: Word[]): boolean {
  return words.some(({ role }) => role === "legal" || role === "trade");
}
