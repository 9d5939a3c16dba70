import anyAscii from "any-ascii";
import { findLookalike, findLookalikeInAnyCase } from "../shared/lookalikes.ts";
import type { Transcription } from "./pronunciation.ts";

/** A word as it is written, and in Latin letters. */
export interface Spelling {
  /** Lower case and without accents, but in its own script. Exact matches compare this. */
  written: string;
  /** Lower-case ASCII letters and digits. */
  latin: string;
  /** Whether the script omits or inserts vowels, which makes the vowels in `latin` unreliable. */
  looseVowels: boolean;
  /** Whether this is one Chinese or Korean character. A changed letter then means another character, not a typo. */
  syllable: boolean;
  /** Set for a whole word in a script other than Latin. */
  transcription?: Transcription | undefined;
}

/** The longest name on the published lists has under 400 characters. */
export const MAX_NAME_LENGTH = 1000;
/** Bounds the time spent removing invisible padding. */
const MAX_INPUT_LENGTH = 1 << 16;

const PRINTABLE_ASCII = /^[ -~]*$/;
const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\p{Cf}\u0640]|[^\P{Cc}\s]/gu;
const APOSTROPHES = /['`´‘’ʹ-ʿ′׳״]/g;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const SYLLABLES = /[\p{sc=Han}\p{sc=Hangul}]|[^\p{sc=Han}\p{sc=Hangul}]+/gu;
// eslint-disable-next-line no-misleading-character-class -- each combining mark is matched individually
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]/g;
const HANGUL = /\p{sc=Hangul}/u;
const KOREAN_SURNAME = /^[김이박최정강조윤장임림한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구]$/;
const KANA = /[\p{sc=Katakana}\p{sc=Hiragana}]/u;
const LATIN = /\p{sc=Latin}/u;
const NOT_LATIN = /[^\p{sc=Latin}\p{M}0-9]/gu;
const FULL_VOWELS =
  /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Armenian}\p{sc=Georgian}\p{sc=Han}\p{sc=Hangul}\p{N}\p{M}]*$/u;
/** A foreign name transcribed phonetically. Chinese separates its parts with dots, and native Korean names are shorter. */
const TRANSCRIBED = /\p{sc=Han}[·・‧•]\p{sc=Han}|\p{sc=Hangul}{5}/u;

/** Overrides for letters that the transliteration library drops, or spells differently from most names. */
const LETTER_OVERRIDES: Record<string, string> = {
  ا: "a", أ: "a", آ: "a", إ: "i", ع: "a", ة: "a", ى: "a", ئ: "i", ؤ: "u", ء: "", و: "w",
  א: "a", ע: "a", ב: "b", ו: "w", פ: "p",
}; // prettier-ignore
const OVERRIDDEN_LETTERS = new RegExp(`[${Object.keys(LETTER_OVERRIDES).join("")}]`, "g");

/** Maps each Latin letter to its homoglyph in `alphabet`. */
function mapHomoglyphs(alphabet: string): Map<string, string> {
  return new Map([...alphabet].reverse().map((char) => [findLookalike(char) ?? "", char]));
}
const HOMOGLYPHS_BY_SCRIPT: [RegExp, Map<string, string>][] = [
  [/\p{sc=Cyrillic}/u, mapHomoglyphs("аеорсухіјѕАВЕКМНОРСТХУІЈЅ")],
  [/\p{sc=Greek}/u, mapHomoglyphs("αονριυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ")],
];

/** Korean names are spelt "Kim Jong Un" and "Pak" far more often than the standard's "Gim Jeong Eun" and "Bag". */
function toCustomaryKorean(syllable: string): string {
  return syllable
    .replace("eo", "o")
    .replace("eu", "u")
    .replace(/^g|(?<!n)g$/g, "k")
    .replace(/^b|b$/g, "p")
    .replace(/^d/, "t");
}

/** Romanizes kana. The library reads a small kana as a full syllable, although it only modifies the previous one. */
function romanizeKana(word: string): string {
  return word
    .replace(/[ッっ]/g, "")
    .replace(/(.)([ァィゥェォャュョぁぃぅぇぉゃゅょ]?)/g, (_, kana: string, small: string) => {
      const syllable = anyAscii(kana);
      if (small === "") return syllable;
      const consonant = syllable === "u" ? "w" : syllable.slice(0, -1) || "y";
      return consonant + (/^(?:sh|ch|j|y)$/.test(consonant) ? anyAscii(small).slice(-1) : anyAscii(small));
    });
}

function toTranscription(written: string, latin: string): Transcription {
  if (HANGUL.test(written)) return { system: "hangul", text: written };
  if (/\p{sc=Arabic}/u.test(written)) return { system: "arabic", text: written };
  if (/\p{sc=Hebrew}/u.test(written)) return { system: "hebrew", text: written };
  return { system: KANA.test(written) ? "kana" : "romanized", text: latin };
}

function toSpelling(word: string, transcribed: boolean): Spelling {
  const lower = word.toLowerCase();
  const prepared = lower
    .replace(/(?<=.)[وו]/g, "u")
    .replace(OVERRIDDEN_LETTERS, (char) => LETTER_OVERRIDES[char]!)
    .replace(/ο[υύ]/g, "ou");
  const latin = anyAscii(KANA.test(prepared) ? romanizeKana(prepared) : prepared)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "");
  if (lower.search(NOT_LATIN) < 0 || /^\p{Nd}+$/u.test(word))
    return { written: latin, latin, looseVowels: false, syllable: false };
  const written = lower
    .normalize("NFD")
    .replace(ACCENTS, "")
    .replace(/ς/g, "σ")
    .replace(/[یى]/g, "ي")
    .replace(/ک/g, "ك");
  const syllable = !transcribed && /[\p{sc=Han}\p{sc=Hangul}]/u.test(word);
  return {
    written,
    latin: HANGUL.test(word) ? toCustomaryKorean(latin) : latin,
    looseVowels: transcribed || !FULL_VOWELS.test(word),
    syllable,
    transcription: syllable ? undefined : toTranscription(written, latin),
  };
}

/** Converts the homoglyphs in `word` to Latin, if `word` mixes scripts or if every letter has a Latin homoglyph. */
function toVisualReading(word: string): string {
  const converted = word
    .normalize("NFD")
    .replace(/[^\p{ASCII}\p{M}]/gu, (char) => findLookalikeInAnyCase(char) ?? char);
  return LATIN.test(word) || converted.search(NOT_LATIN) < 0 ? converted.normalize("NFC") : word;
}

/** Converts the Latin homoglyphs in a Cyrillic or Greek `word` to that script. */
function toPhoneticReading(word: string): string {
  const homoglyphs = HOMOGLYPHS_BY_SCRIPT.find(([script]) => script.test(word))?.[1];
  return homoglyphs
    ? word.replace(/[A-Za-z]/g, (char) => homoglyphs.get(char) ?? homoglyphs.get(char.toUpperCase()) ?? char)
    : word;
}

function toSpellings(words: string[], transcribed: boolean): Spelling[] {
  const tokens = transcribed ? words : words.flatMap((word) => word.match(SYLLABLES) ?? []);
  return tokens.map((word) => toSpelling(word, transcribed)).filter(({ written }) => written !== "");
}

/** Whether `words` have the form of a native Korean name: a common surname and short given names. */
function isKoreanName(words: string[]): boolean {
  if (words.length === 1) return words[0]!.length <= 3;
  return words.every(({ length }) => length <= 2) && words.some((word) => KOREAN_SURNAME.test(word));
}

/** Returns two readings if letters may be homoglyphs: Cyrillic "РЕХ" is "rekh" phonetically and "pex" visually. */
function getForwardReadings(name: string): Spelling[][] {
  if (name.length <= MAX_NAME_LENGTH && PRINTABLE_ASCII.test(name)) {
    const words =
      name
        .toLowerCase()
        .replace(APOSTROPHES, "")
        .match(/[a-z0-9]+/g) ?? [];
    return [words.map((word) => ({ written: word, latin: word, looseVowels: false, syllable: false }))];
  }
  const text = name
    .slice(0, MAX_INPUT_LENGTH)
    .replace(INVISIBLE, "")
    .replace(/\s+/g, " ")
    .slice(0, MAX_NAME_LENGTH)
    .replace(APOSTROPHES, "")
    .replace(/[™®©℠]/g, " ")
    .replace(/[\u{1f150}-\u{1f169}\u{1f170}-\u{1f189}]/gu, (boxed) => anyAscii(boxed))
    .normalize("NFKC")
    .slice(0, 2 * MAX_NAME_LENGTH);
  const words = text.match(WORD) ?? [];
  const transcribed = TRANSCRIBED.test(text);
  const [phonetic, visual] = [words.map(toPhoneticReading), words.map(toVisualReading)];
  // Beside other words of its script, a single letter is a preposition or an initial and not a homoglyph.
  if (visual.some((word) => word.search(NOT_LATIN) >= 0))
    words.forEach((word, index) => word.length === 1 && (visual[index] = phonetic[index]!));
  const differ = phonetic.some((word, index) => word !== visual[index]);
  const readings = (differ ? [phonetic, visual] : [phonetic]).map((reading) => toSpellings(reading, transcribed));
  if (transcribed || !HANGUL.test(text) || isKoreanName(words)) return readings;
  // Short Hangul words may be either the syllables of a Korean name or the words of a foreign one.
  const mayBeKorean =
    words.join("").length <= 4 || /\p{sc=Han}|[A-Za-z]/u.test(text) || KOREAN_SURNAME.test(words[0]![0]!);
  return [...(mayBeKorean ? readings : []), toSpellings(phonetic, true)];
}

/** A right-to-left override displays a name reversed. Words that end in capitals suggest that the override was stripped. */
const REVERSED_NAME = /\u202e|^(?:[a-z]+[A-Z](?: |$)){2,8}$/;

/** Returns the readings of `name`. A reading is one interpretation of its characters, as an array of words. */
export function getReadings(name: string): Spelling[][] {
  const forward = getForwardReadings(name);
  const prefix = name.slice(0, MAX_NAME_LENGTH);
  if (!REVERSED_NAME.test(prefix)) return forward;
  const displayed = prefix.replace(/\u202e([^\u202c]*)|^[^\u202e]*$/g, (run) => [...run].reverse().join(""));
  return [...forward, ...getForwardReadings(displayed)];
}
