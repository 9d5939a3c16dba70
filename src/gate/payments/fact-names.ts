import { distance } from "fastest-levenshtein";
import { toAlphanumeric } from "./account.ts";

/** The built-in facts and their fields. A tool server may send additional facts and fields. */
export const KNOWN_FACTS: Readonly<Record<string, string[]>> = {
  account: ["currency", "cleared", "as_of"],
  payee: ["exists", "name", "id", "identifiers", "bic", "details", "changed_at", "kind", "birth_date", "country"],
  reference: ["payee", "total", "currency", "id"],
};

/** Words with their own meaning that are within a typo of a built-in name. */
const DISTINCT_WORDS = new Set(
  `PAYER PAYED PREFERENCE PREFERENCES REFEREE INFERENCE DEFERENCE REFERENT COUNTY CHARGEDAT CHANGEDBY CHANGEDTO CHECKEDAT
  CREATEDAT BIRTHNAME`.split(/\s+/),
);
const MIN_LENGTH_FOR_ONE_TYPO = 5;
const MIN_LENGTH_FOR_TWO_TYPOS = 9;

function isTransposition(word: string, intended: string): boolean {
  const index = [...intended].findIndex((letter, position) => letter !== word[position]);
  return word === intended.slice(0, index) + intended[index + 1] + intended[index] + intended.slice(index + 2);
}

/** Whether `name` is not `intended`, and differs from it only in case, separators, look-alike letters or a typo. */
export function isNearMiss(name: string, intended: string): boolean {
  if (name === intended || name.length > 2 * intended.length + 4) return false;
  const [word, expected] = [toAlphanumeric(name), toAlphanumeric(intended)];
  if (word === expected) return true;
  // Numbered names, such as "limit1" and "limit2", are distinct.
  if (DISTINCT_WORDS.has(word) || [word, expected].some((text) => /\d$/.test(text))) return false;
  const maxTypos = [MIN_LENGTH_FOR_ONE_TYPO, MIN_LENGTH_FOR_TWO_TYPOS].filter((min) => expected.length >= min).length;
  return distance(word, expected) <= maxTypos || (expected.length > 2 && isTransposition(word, expected));
}
