import { CONFUSABLE_CODE_POINTS } from "./confusables.ts";

const PROTOTYPES = new Map(
  Object.entries(CONFUSABLE_CODE_POINTS).flatMap(([prototype, codePoints]) =>
    codePoints.split(" ").map((hex) => [String.fromCodePoint(parseInt(hex, 16)), prototype] as const),
  ),
);

/** Returns the ASCII letter or digit that a non-ASCII character resembles, according to Unicode's confusables table. */
export function findLookalike(char: string): string | undefined {
  const prototype = PROTOTYPES.get(char);
  // The table maps "m" to "rn", and both "I" and "1" to "l".
  if (prototype === "rn") return "m";
  if (prototype === "l" && /\p{Lu}/u.test(char)) return "I";
  return prototype;
}

/** Like `findLookalike`, but tries both cases, because Cyrillic "к" resembles "k" as "К" resembles "K". */
export function findLookalikeInAnyCase(char: string): string | undefined {
  return findLookalike(char) ?? findLookalike(char.toUpperCase()) ?? findLookalike(char.toLowerCase());
}
