const UNITS =
  "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
const ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";
const TENS = "ten twenty thirty forty fifty sixty seventy eighty ninety";
const ROMAN_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];

const NUMBER_WORDS = new Map<string, number>([
  ["fourty", 40],
  ...[UNITS, ORDINALS].flatMap((row) => row.split(" ").map((word, index) => [word, index + 1] as const)),
  ...TENS.split(" ").map((word, index) => [word, 10 * (index + 1)] as const),
]);
const ROMAN = new Map(
  Array.from({ length: 39 }, (_, index) => ["x".repeat((index + 1) / 10) + ROMAN_UNITS[(index + 1) % 10], index + 1]),
);

/** Returns the digits of the number that `word` represents, for words such as "44", "1st" or "three". */
export function parseNumberWord(word: string): string | undefined {
  if (word.charCodeAt(0) <= 0x39) return /^0*(\d+?)(?:st|nd|rd|th)?$/.exec(word)?.[1];
  return NUMBER_WORDS.get(word)?.toString();
}

export function parseRomanNumeral(word: string): string | undefined {
  return ROMAN.get(word)?.toString();
}

/** Whether two words make one number, as "forty" and "four" do. */
export function isCompoundNumber(tens: string, units: string): boolean {
  return tens.endsWith("ty") && NUMBER_WORDS.has(tens) && parseNumberWord(units)?.length === 1;
}
