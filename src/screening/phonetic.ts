// Spellings of one name differ mostly by romanization convention. Phonetic keys remove the most common differences.

/** Upper case stands for a sound with no letter of its own: S for "sh", C for "ch". */
const SOUNDS: Record<string, string> = {
  shch: "S", tsch: "C", sch: "S", tch: "C", dzh: "j", sh: "S", ch: "C", zh: "j", dj: "j", kh: "h", gh: "g", ph: "f",
  th: "t", dh: "d", ck: "k", tz: "z", ts: "z", ou: "u", oo: "u", ee: "i", x: "ks", q: "k", w: "v", y: "i", c: "k",
}; // prettier-ignore
const SPELLINGS = new RegExp(Object.keys(SOUNDS).join("|"), "g");

/** Returns the phonetic key of `latin`. "Youssef" and "Yusef" have the same key. */
export function computePhoneticKey(latin: string): string {
  return latin
    .replace(/^(?:x|hs)(?=[iu])/, "sh")
    .replace(/c(?=[eiy])/g, "s")
    .replace(SPELLINGS, (spelling) => SOUNDS[spelling]!)
    .replace(/(\D)\1+/g, "$1");
}

const CONSONANT_CLASSES = ["bp", "fv", "kg", "td", "szSCj", "l", "r", "m", "n", ..."0123456789"];
const CLASS_BY_CODE = new Uint8Array(128);
CONSONANT_CLASSES.forEach((letters, index) =>
  [...letters].forEach((letter) => (CLASS_BY_CODE[letter.charCodeAt(0)] = index + 1)),
);

/** Returns the consonant skeleton of `key`: its consonant classes in order. Similar words differ by at most one class. */
export function computeSkeleton(key: string): number[] {
  const classes: number[] = [];
  for (let index = 0; index < key.length; index++) {
    const consonantClass = CLASS_BY_CODE[key.charCodeAt(index)]!;
    if (consonantClass !== 0 && (index === 0 || consonantClass !== CLASS_BY_CODE[key.charCodeAt(index - 1)]))
      classes.push(consonantClass);
  }
  return classes;
}

/** Every letter that a key can contain, vowels first. All digits share the next bit. */
const ALPHABET = "aeiouvbpfkgtdszSCjlrmnh";
/** Excludes "v", since it also represents "w", which may be a vowel. */
export const CONSONANT_BITS = ~0b111111;
const BIT_BY_CODE = new Int32Array(128).fill(1 << ALPHABET.length);
[...ALPHABET].forEach((letter, index) => (BIT_BY_CODE[letter.charCodeAt(0)] = 1 << index));
export const LETTER_SET_BITS = ALPHABET.length + 1;

/** Returns a bit set of the letters in `key`. */
export function computeLetterSet(key: string): number {
  let set = 0;
  for (let index = 0; index < key.length; index++) set |= BIT_BY_CODE[key.charCodeAt(index)]!;
  return set;
}

export function countBits(bits: number): number {
  const pairs = bits - ((bits >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
