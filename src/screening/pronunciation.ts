// Compares a word in another script with a Latin word by sound. Letter-by-letter transliteration cannot connect
// "Джордж" with "George", because a transcription follows the pronunciation and not the spelling.
import { GRAPHEME_RULES, type WritingSystem } from "./graphemes.ts";

/** A word in a script other than Latin, in the form that the rules of `system` read. */
export interface Transcription {
  system: WritingSystem;
  text: string;
}

export interface SpokenWord {
  text: string;
  transcription: Transcription | undefined;
  /** The cache of `getPronunciation`. */
  pronunciation: Pronunciation | undefined;
}

/** A letter or letter group. The first three fields are bit sets over `SOUNDS`. */
interface Grapheme {
  sounds: number;
  /** `sounds` and the sounds that differ from them in one feature, such as voicing. */
  similarSounds: number;
  consonantClasses: number;
  gapCost: number;
  isVowel: boolean;
}

export interface Pronunciation {
  graphemes: Grapheme[];
  /** Whether the script omits short vowels. */
  isAbjad: boolean;
  /** The possible consonant sequences, with one octal digit for each class. Words that sound alike usually share one. */
  skeletons: number[];
  /** How much the pronunciation identifies a word, in letters. */
  evidence: number;
}

const VOWEL_SOUNDS = "aeiou";
const SOUNDS = `${VOWEL_SOUNDS}wyhbpfvkgtdszSCjTlrmnN`;
const SIMILAR_SOUNDS = ["aeiouy", "uow", "bp", "pf", "fv", "bvw", "kg", "kh", "td", "szT", "sSCT", "SCj", "jz", "mnN"];
/** A skeleton keeps only the class of each consonant. The first class holds the sounds that it omits. */
const CONSONANT_CLASSES = ["aeiouwyh", "bpfv", "kg", "td", "szSCjT", "lr", "mnN"];

// Costs are in hundredths of a typo.
const CONSONANT_COST = 110;
const SIMILAR_CONSONANT_COST = 45;
const VOWEL_COST = 25;
const VOWEL_GAP_COST = 30;
const UNWRITTEN_VOWEL_COST = 8;
/** A consonant with a gap cost up to this may be silent, so a skeleton may omit it. */
const MAX_SILENT_COST = 50;

/** In typos. Several spellings have one pronunciation, so even equal sounds are weaker evidence than equal letters. */
const TRANSCRIPTION_COST = 0.3;
const SOUND_COST_FACTOR = 1.5;

const MAX_GRAPHEMES = 32;
const MAX_SKELETONS = 12;
const MAX_SKELETON_LENGTH = 6;
const MAX_CACHED_WORDS = 20_000;

function toSoundSet(sounds: string): number {
  return [...sounds].reduce((set, sound) => set | (1 << SOUNDS.indexOf(sound)), 0);
}

function createGrapheme(letters: string, cost: string | undefined): Grapheme {
  const sounds = toSoundSet(letters);
  const isVowel = letters === "" || VOWEL_SOUNDS.includes(letters[0]!);
  const gapCost = cost === undefined ? (isVowel ? VOWEL_GAP_COST : CONSONANT_COST) : Number(cost);
  const similarSounds = SIMILAR_SOUNDS.map(toSoundSet).reduce((set, group) => (group & sounds ? set | group : set), 0);
  const consonantClasses = CONSONANT_CLASSES.reduce(
    (set, group, index) => (toSoundSet(group) & sounds ? set | (1 << index) : set),
    Number(gapCost <= MAX_SILENT_COST),
  );
  return { sounds, similarSounds, consonantClasses, gapCost, isVowel };
}

type RulesByLetter = Map<string, { pattern: RegExp; grapheme: Grapheme }[]>;

function parseRules(text: string): RulesByLetter {
  const rules = [...text.matchAll(/(\S+)=([A-Za-z]*)(?:\/(\d+))?(?=\s)/g)].map(([, pattern, sounds, cost]) => ({
    pattern: new RegExp(pattern!, "y"),
    grapheme: createGrapheme(sounds!, cost),
  }));
  return Map.groupBy(rules, ({ pattern }) => pattern.source[0]!);
}

const RULES = new Map(Object.entries(GRAPHEME_RULES).map(([system, text]) => [system, parseRules(text)]));
/** Digits, and letters that have no rule. */
const UNKNOWN_GRAPHEME = createGrapheme("", String(CONSONANT_COST));

function splitGraphemes({ system, text }: Transcription): Grapheme[] {
  // Latin "x" is usually two sounds. Its rule reads the "k".
  const letters = system === "latin" ? text.replace(/(?<=.)x/g, "xs") : text;
  const rules = RULES.get(system)!;
  const graphemes: Grapheme[] = [];
  for (let offset = 0; offset < letters.length && graphemes.length < MAX_GRAPHEMES;) {
    const rule = rules.get(letters[offset]!)?.find(({ pattern }) => {
      pattern.lastIndex = offset;
      return pattern.test(letters);
    });
    const grapheme = rule?.grapheme ?? UNKNOWN_GRAPHEME;
    // A consonant that can repeat the previous sound, as in "ll", "ck" or "cq", may be written once elsewhere.
    const isRepeat = !grapheme.isVowel && (graphemes.at(-1)?.sounds ?? 0) & grapheme.sounds;
    if (isRepeat) graphemes.push({ ...grapheme, gapCost: 0 });
    else if (grapheme.sounds !== 0 || grapheme.gapCost > 0) graphemes.push(grapheme);
    offset = rule ? rule.pattern.lastIndex : offset + 1;
  }
  return graphemes;
}

/** Adjacent equal classes count once. */
function computeSkeletons(graphemes: Grapheme[]): number[] {
  let sequences = [0];
  for (const { consonantClasses } of graphemes) {
    if (consonantClasses <= 1) continue;
    const extended = new Set<number>();
    for (const sequence of sequences) {
      for (let index = CONSONANT_CLASSES.length - 1; index >= 0; index--) {
        if (!(consonantClasses & (1 << index)) || extended.size >= MAX_SKELETONS) continue;
        const isOmitted = index === 0 || sequence % 8 === index || sequence >= 8 ** (MAX_SKELETON_LENGTH - 1);
        extended.add(isOmitted ? sequence : sequence * 8 + index);
      }
    }
    sequences = [...extended];
  }
  return sequences;
}

/** Cleared when full, which is cheaper than LRU bookkeeping. */
const pronunciations = new Map<string, Pronunciation>();

export function getPronunciation(word: SpokenWord): Pronunciation {
  return (word.pronunciation ??= computePronunciation(word));
}

function computePronunciation({ text, transcription }: SpokenWord): Pronunciation {
  if (pronunciations.size >= MAX_CACHED_WORDS) pronunciations.clear();
  return pronunciations.getOrInsertComputed(
    transcription ? `${transcription.system} ${transcription.text}` : text,
    () => {
      const graphemes = splitGraphemes(transcription ?? { system: "latin", text });
      const isAbjad = transcription?.system === "arabic" || transcription?.system === "hebrew";
      return { graphemes, isAbjad, skeletons: computeSkeletons(graphemes), evidence: computeSoundEvidence(graphemes) };
    },
  );
}

function getSubstitutionCost(a: Grapheme, b: Grapheme): number {
  if (a.sounds & b.sounds) return 0;
  if (a.similarSounds & b.sounds) return a.isVowel || b.isVowel ? VOWEL_COST : SIMILAR_CONSONANT_COST;
  return a.isVowel || b.isVowel ? 2 * CONSONANT_COST : CONSONANT_COST + VOWEL_COST;
}

const ROW = new Int32Array(MAX_GRAPHEMES + 1);
const GAP_COSTS = new Int32Array(MAX_GRAPHEMES);

/** Returns the weighted edit distance between two pronunciations in typos, or Infinity if it exceeds `limit`. */
function computeSoundDistance(native: Pronunciation, latin: Pronunciation, limit: number): number {
  const { length } = latin.graphemes;
  for (let column = 0; column < length; column++) {
    const { isVowel, gapCost } = latin.graphemes[column]!;
    GAP_COSTS[column] = native.isAbjad && isVowel ? Math.min(gapCost, UNWRITTEN_VOWEL_COST) : gapCost;
  }
  ROW[0] = 0;
  for (let column = 0; column < length; column++) ROW[column + 1] = ROW[column]! + GAP_COSTS[column]!;
  for (const grapheme of native.graphemes) {
    let diagonal: number = ROW[0];
    let rowMinimum = (ROW[0] = diagonal + grapheme.gapCost);
    for (let column = 0; column < length; column++) {
      const substituted: number = diagonal + getSubstitutionCost(grapheme, latin.graphemes[column]!);
      diagonal = ROW[column + 1]!;
      ROW[column + 1] = Math.min(substituted, diagonal + grapheme.gapCost, ROW[column]! + GAP_COSTS[column]!);
      rowMinimum = Math.min(rowMinimum, ROW[column + 1]!);
    }
    if (rowMinimum > 100 * limit) return Infinity;
  }
  return ROW[length]! <= 100 * limit ? ROW[length]! / 100 : Infinity;
}

/** Returns the cost of reading `native` as a transcription of `latin`, or Infinity above a sound distance of `limit`. */
export function computeTranscriptionCost(native: SpokenWord, latin: SpokenWord, limit: number): number {
  const distance = computeSoundDistance(getPronunciation(native), getPronunciation(latin), limit);
  return TRANSCRIPTION_COST + SOUND_COST_FACTOR * distance;
}

/** A vowel that may be an insertion does not count. */
function computeSoundEvidence(graphemes: Grapheme[]): number {
  return graphemes.reduce((sum, { isVowel, gapCost }) => sum + (gapCost === 0 ? 0 : isVowel ? 0.7 : 1.1), 0);
}
