import { PRINTABLE_ASCII } from "../../shared/text.ts";
import { toAlphanumeric } from "./account.ts";
import { LABEL, PART_WORD, REPEAT_WORD } from "./reference-words.ts";

// The canonical form of an invoice or charge reference, for state keys and reconciliation.

/** The most groups of digits that a suffix can have and still be found through `ParsedReference.stems`. */
const MAX_SUFFIX_GROUPS = 3;
/** A random id changes between letters and digits more often than a suffix such as "R2" or "2nd" does. */
const MAX_ATTACHED_SUFFIX_TOKENS = 2;
/** In a reference with more tokens, a zero is part of a random id and not padding. */
const MAX_UNPADDED_TOKENS = 7;
/** The most common form needs no tokenizer. */
const PLAIN_REFERENCE = /^(?:INV[- ]?)?(\d+)$/;
/** The length of an attached suffix such as "b" or "2nd". */
const MAX_SHORT_SUFFIX_LENGTH = 3;
const YEAR = /^(?:19|20)\d\d$/;

export interface ParsedReference {
  /** The letters before the first digit, without labels: "AB" in "Invoice no. AB-2027-0042". */
  series: string;
  /** The runs of digits and of letters from the first digit on, up to a word such as "retry" or "part". */
  tokens: string[];
  /** Whether no separator divides `series` from the first digit. */
  isSeriesAttached: boolean;
  /** For each of `tokens`, whether a separator precedes it. It may be shorter than `tokens`. */
  separators: boolean[];
  /** The suffix that names a part of the invoice, such as "PART2", or "". */
  part: string;
  /** The characters from the first digit that is not 0 to the last digit. Labels and separators do not change it. */
  signature: string;
  /** The other signatures that the reference has without its padding, or without a suffix that contains digits. */
  stems: string[];
}

/**
 * - `same`: they differ only in separators, padding, case, known labels and words such as "retry".
 * - `possible`: one adds an unknown label or a suffix to the other, or groups the same digits differently.
 * - `part`: they name different parts of one invoice, as "INV-7 part 1" and "INV-7 part 2" do.
 */
export type ReferenceRelation = "same" | "possible" | "part" | "different";

interface Token {
  text: string;
  followsSeparator: boolean;
}

function isNumeric(token: string | undefined): boolean {
  return token !== undefined && token.charCodeAt(0) <= 57;
}

function tokenizeReference(reference: string): Token[] {
  const text = PRINTABLE_ASCII.test(reference)
    ? reference.toUpperCase()
    : reference
        .normalize("NFKC")
        .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
        .replace(/[\p{L}\p{M}\p{N}]+|[^]/gu, (word) => toAlphanumeric(word) || " ");
  const tokens: Token[] = [];
  let end = 0;
  for (const match of text.matchAll(/\d+|[A-Z\x80-\uffff]+/g)) {
    tokens.push({ text: match[0], followsSeparator: match.index > end });
    end = match.index + match[0].length;
  }
  return tokens;
}

function computeSignature(tokens: string[]): string {
  return stripPadding(tokens.slice(0, tokens.findLastIndex(isNumeric) + 1).join(""));
}

function computeUnpaddedSignature(tokens: string[]): string {
  return computeSignature(tokens.length > MAX_UNPADDED_TOKENS ? tokens : tokens.map(stripPadding));
}

/** Whether the first `length` tokens are a year that a serial number follows. Such a number is no suffix. */
function isYearBeforeSerial(tokens: string[], length: number): boolean {
  const nextToken = tokens[length] ?? "";
  return length === 1 && nextToken.length >= 3 && isNumeric(nextToken) && YEAR.test(tokens[0] ?? "");
}

function listStems(body: Token[], tokens: string[], signature: string): string[] {
  const stems = new Set([computeUnpaddedSignature(tokens)]);
  let [groupCount, attachedCount] = [0, 0];
  for (let length = body.length - 1; length > 0 && groupCount < MAX_SUFFIX_GROUPS; length--) {
    if (!body[length]?.followsSeparator && ++attachedCount > MAX_ATTACHED_SUFFIX_TOKENS) break;
    if (!isNumeric(tokens[length]) || isYearBeforeSerial(tokens, length)) continue;
    groupCount++;
    const stem = tokens.slice(0, length);
    stems.add(computeSignature(stem)).add(computeUnpaddedSignature(stem));
  }
  stems.delete(signature);
  return [...stems];
}

function createPlainReference(tokens: string[], signature: string): ParsedReference {
  return { series: "", tokens, isSeriesAttached: false, separators: [], part: "", signature, stems: [] };
}

export function parseReference(reference: string): ParsedReference {
  const number = PLAIN_REFERENCE.exec(reference)?.[1];
  if (number !== undefined) return createPlainReference([number], stripPadding(number));
  const allTokens = tokenizeReference(reference);
  const firstNumberIndex = allTokens.findIndex(({ text }) => isNumeric(text));
  const words = (firstNumberIndex < 0 ? allTokens : allTokens.slice(0, firstNumberIndex))
    .map(({ text }) => text)
    // A single letter can be a series, unless it follows a label, as in "Fattura n. 7".
    .filter((text, index) => !LABEL.test(text) || (text.length === 1 && index === 0));
  if (firstNumberIndex < 0)
    return createPlainReference(words.length > 0 ? words : [toAlphanumeric(reference) || reference], "");
  const body = allTokens.slice(firstNumberIndex);
  const repeatIndex = body.findIndex(({ text }, index) => index > 0 && REPEAT_WORD.test(text));
  if (repeatIndex > 0) body.length = repeatIndex;
  const partIndex = body.findIndex(({ text }, index) => index > 0 && PART_WORD.test(text));
  const partTokens = partIndex > 0 ? body.splice(partIndex) : [];
  const tokens = body.map(({ text }) => text);
  const signature = computeSignature(tokens);
  return {
    series: words.join(""),
    tokens,
    isSeriesAttached: words.length > 0 && !body[0]!.followsSeparator,
    separators: body.map(({ followsSeparator }) => followsSeparator),
    part: partTokens.map(({ text }) => stripPadding(text)).join(""),
    signature,
    stems: tokens.length > 1 ? listStems(body, tokens, signature) : [],
  };
}

function stripPadding(token: string): string {
  return token.startsWith("0") ? token.replace(/^0+(?=\d)/, "") : token;
}

/** Joins `tokens` without padding, and keeps the boundaries between groups of digits: "2027.42". */
function joinGroups(tokens: string[]): string {
  return tokens
    .map((token, index) => (isNumeric(token) && isNumeric(tokens[index - 1]) ? "." : "") + stripPadding(token))
    .join("");
}

/** Joins `tokens` as if they had been written with no separator: "20270042". */
function joinCharacters(tokens: string[]): string {
  return stripPadding(tokens.join(""));
}

/** Returns a text that is equal only for references whose relation is `same`. */
export function formatReference({ series, tokens, part }: ParsedReference): string {
  return `${series} ${joinGroups(tokens)} ${part}`;
}

function hasEqualNumber(left: string[], right: string[]): boolean {
  return joinCharacters(left) === joinCharacters(right) || joinGroups(left) === joinGroups(right);
}

/** Whether `longer` is `shorter` and a suffix that starts at a token boundary. */
function hasAddedSuffix(shorter: ParsedReference, longer: ParsedReference): boolean {
  const { tokens } = longer;
  if (
    !joinCharacters(tokens).startsWith(joinCharacters(shorter.tokens)) &&
    !joinGroups(tokens).startsWith(joinGroups(shorter.tokens))
  )
    return false;
  const suffixIndex = tokens.findIndex(
    (_, length) =>
      length > 0 && !isYearBeforeSerial(tokens, length) && hasEqualNumber(shorter.tokens, tokens.slice(0, length)),
  );
  if (suffixIndex < 0) return false;
  if (shorter.series.length <= longer.series.length) return true;
  // One has a label and the other a suffix. Two random ids overlap like that by chance, as "fdeafd14" and "14c081fe" do,
  // so both additions must be distinct from the number.
  const isShortSuffix = tokens.slice(suffixIndex).join("").length <= MAX_SHORT_SUFFIX_LENGTH;
  return !shorter.isSeriesAttached && (isShortSuffix || longer.separators[suffixIndex] === true);
}

function hasAddedLabel(shorter: string, longer: string): boolean {
  return longer.endsWith(shorter) || longer.startsWith(shorter);
}

export function compareReferences(left: ParsedReference, right: ParsedReference): ReferenceRelation {
  if (!hasAddedLabel(left.series, right.series) && !hasAddedLabel(right.series, left.series)) return "different";
  if (!hasEqualNumber(left.tokens, right.tokens))
    return hasAddedSuffix(left, right) || hasAddedSuffix(right, left) ? "possible" : "different";
  if (left.part !== right.part && left.part !== "" && right.part !== "") return "part";
  const [leftGroups, rightGroups] = [joinGroups(left.tokens), joinGroups(right.tokens)];
  const isRegrouped = leftGroups !== rightGroups && leftGroups.includes(".") && rightGroups.includes(".");
  return left.series === right.series && !isRegrouped ? "same" : "possible";
}

/**
 * Whether one reference may be the other with other separators, a label or an added suffix. "INV-7" matches
 * "Rechnung Nr. 007" and "INV-7 retry", and neither "INV-8" nor "INV-71". The relation is not transitive.
 */
export function isSameReference(left: string, right: string): boolean {
  const relation = compareReferences(parseReference(left), parseReference(right));
  return relation === "same" || relation === "possible";
}
