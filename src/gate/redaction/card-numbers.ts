import anyAscii from "any-ascii";
import { BbanStructure } from "ibankit";
import { isIban } from "../payments/account.ts";

/** A range of a text, from `start` up to but excluding `end`. */
export interface Span {
  start: number;
  end: number;
}

export interface CardNumber extends Span {
  /** In ASCII, without separators. */
  digits: string;
}

const MIN_DIGITS = 13;
const MAX_DIGITS = 19;

/** Matches every text that can contain a card number. */
export const CARD_HINT = String.raw`\p{Nd}(?:[^\p{L}\p{N}]{0,5}\p{Nd}){12}`;

/** The issuer prefixes, each with the lengths that it issues. */
const ISSUER_RANGE = new RegExp(
  `^(?:${[
    String.raw`4(?:\d{12}|\d{15}|\d{18})`, // Visa
    String.raw`(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}`, // Mastercard
    String.raw`3[47]\d{13}`, // American Express
    String.raw`(?:30[0-59]|3[689]\d)(?:\d{11}|\d{13})`, // Diners Club
    String.raw`(?:352[89]|35[3-8]\d|220[0-4])\d{12,15}`, // JCB, Mir
    String.raw`(?:6011|64[4-9]\d|6[25]\d\d|81[0-6]\d|817[01])\d{12,15}`, // Discover, UnionPay
    String.raw`(?:5018|5020|5038|5893|6304|6759|676[1-3]|677[01]|6799)\d{9,15}`, // Maestro
    String.raw`(?:50[0-9]\d|60\d\d|63[67]\d|82\d\d|9792)\d{12}`, // Dankort, Elo, Verve, RuPay, Hipercard, Troy
  ].join("|")})$`,
);

/** The group lengths in which card numbers are printed. */
const CARD_LAYOUT = /^(?:\d+|4,4,4,[1-4]|4,4,4,4,[1-3]|4,6,[45]|4,4,5|8,8)$/;
const THOUSANDS_LAYOUT = /^[1-3](?:,3)+$/;
/** A comma or semicolon with a space after it separates the items of a list. */
const SEPARATOR = /^(?![,;]\s)(?:[^\p{L}\p{N}]{1,5}|%2[0Dd])$/u;
const DIGIT_GROUP = /%2[0Dd]|\p{Nd}+/gu;
/** A UUID, or a hash or address in hex. One of its digit sequences can pass every test by chance. */
const HEX_IDENTIFIER = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![\da-f])(?=\d*[a-f])[\da-f]{20,}(?![a-z])/gi;
/** The id of an allow. Its sequence number and the start of its digest can pass every test too. */
const DECISION_ID = /\bdec_\d{1,12}_[\da-f]{20}\b/g;
const IBAN_START = /(?<![A-Z])(?:IBAN)?([A-Z]{2}[ -]?\d\d)/gi;
/** How far an IBAN or a hex identifier can extend beyond a card number inside it. */
const CONTEXT_LENGTH = 64;

function isLuhnValid(digits: string): boolean {
  let sum = 0;
  for (let index = digits.length - 1, isDoubled = false; index >= 0; index--, isDoubled = !isDoubled) {
    const digit = digits.charCodeAt(index) - 48;
    sum += isDoubled ? digit * 2 - (digit > 4 ? 9 : 0) : digit;
  }
  return sum % 10 === 0;
}

/** Whether the ASCII `digits` are in an issuer's range and pass the Luhn check. */
export function isCardNumber(digits: string): boolean {
  // A round number is an amount in minor units or a timestamp, except at the usual length of a card.
  if (digits.length !== 16 && digits.endsWith("00000")) return false;
  return ISSUER_RANGE.test(digits) && isLuhnValid(digits);
}

/** Whether `context` has a valid IBAN that contains the span. A word such as "at" before a card is not a country. */
function isInsideIban(context: string, { start, end }: Span): boolean {
  for (const match of context.slice(0, start + 2).matchAll(IBAN_START)) {
    const offset = match.index + match[0].length - match[1]!.length;
    const bbanLength = BbanStructure.forCountry(match[1]!.slice(0, 2).toUpperCase())?.getBbanLength();
    const isWordBeforeCard = /[ -]/.test(match[1]!) && start < match.index + match[0].length;
    if (bbanLength === undefined || isWordBeforeCard) continue;
    const characters = [
      ...context
        .slice(offset)
        .matchAll(/[A-Z\d]/gi)
        .take(4 + bbanLength),
    ];
    const iban = characters.join("").toUpperCase();
    if (iban.length === 4 + bbanLength && offset + characters.at(-1)!.index >= end - 1 && isIban(iban)) return true;
  }
  return false;
}

function isInsideIdentifier(text: string, card: Span): boolean {
  const offset = Math.max(0, card.start - CONTEXT_LENGTH);
  const context = text.slice(offset, card.end + CONTEXT_LENGTH);
  const [start, end] = [card.start - offset, card.end - offset];
  const isInsideMatch = (pattern: RegExp): boolean =>
    context.matchAll(pattern).some((match) => match.index <= start && match.index + match[0].length >= end);
  return isInsideMatch(HEX_IDENTIFIER) || isInsideMatch(DECISION_ID) || isInsideIban(context, { start, end });
}

/** Yields each sequence of digit groups that only separators divide, if it has enough digits for a card number. */
function* findDigitSequences(text: string): Generator<CardNumber[]> {
  let groups: CardNumber[] = [];
  let digitCount = 0;
  for (const { 0: group, index } of text.matchAll(DIGIT_GROUP)) {
    if (group.startsWith("%")) continue;
    if (groups.length > 0 && !SEPARATOR.test(text.slice(groups.at(-1)!.end, index))) {
      if (digitCount >= MIN_DIGITS) yield groups;
      [groups, digitCount] = [[], 0];
    }
    const digits = group.charCodeAt(0) < 128 && /^\d+$/.test(group) ? group : anyAscii(group);
    groups.push({ start: index, end: index + group.length, digits });
    digitCount += digits.length;
  }
  if (digitCount >= MIN_DIGITS) yield groups;
}

/**
 * Whether `groups` are written as a card number. Groups of unusual lengths count only if they are a whole sequence and
 * have one separator, so that dates with times, sort codes and lists of numbers are left alone.
 */
function hasCardLayout(text: string, groups: CardNumber[], isWholeSequence: boolean): boolean {
  const layout = groups.map(({ digits }) => digits.length).join();
  if (CARD_LAYOUT.test(layout)) return true;
  if (!isWholeSequence || THOUSANDS_LAYOUT.test(layout)) return false;
  const separators = new Set(groups.slice(1).map(({ start }, index) => text.slice(groups[index]!.end, start)));
  const isDecimal = groups.length === 2 && (separators.has(".") || separators.has(","));
  return separators.size === 1 && !isDecimal;
}

/** Returns the longest card number that starts at `groups[first]`, and the index of its last group. */
function findLongestCard(text: string, groups: CardNumber[], first: number): [CardNumber, number] | undefined {
  let found: [CardNumber, number] | undefined;
  let digits = "";
  for (let last = first; last < groups.length && digits.length < MAX_DIGITS; last++) {
    digits += groups[last]!.digits;
    if (digits.length < MIN_DIGITS || digits.length > MAX_DIGITS || !isCardNumber(digits)) continue;
    const card = { start: groups[first]!.start, end: groups[last]!.end, digits };
    const isWholeSequence = first === 0 && last === groups.length - 1;
    if (hasCardLayout(text, groups.slice(first, last + 1), isWholeSequence) && !isInsideIdentifier(text, card))
      found = [card, last];
  }
  return found;
}

/** Finds the card numbers in `text`, in order. Digits inside an IBAN, a hex identifier or a fraction are not one. */
export function* findCardNumbers(text: string): Generator<CardNumber> {
  for (const groups of findDigitSequences(text)) {
    if (groups.length === 2 && groups[0]!.digits.length <= 3 && text.slice(groups[0]!.end, groups[1]!.start) === ".")
      continue;
    for (let first = 0; first < groups.length; first++) {
      // Only the first group can start a card number that is written in groups of under four digits.
      if (first > 0 && groups[first]!.digits.length < 4) continue;
      const found = findLongestCard(text, groups, first);
      if (!found) continue;
      yield found[0];
      first = found[1];
    }
  }
}
