import anyAscii from "any-ascii";
import { BbanStructure } from "ibankit";
import { LRUCache } from "lru-cache";
import { findLookalikeInAnyCase } from "../../shared/lookalikes.ts";
import { PRINTABLE_ASCII } from "../../shared/text.ts";

// The canonical forms of an account, for state keys, lists, search and reconciliation.

const NORMALIZED = /^[A-Z0-9]*$/;
const HEAD_OFFICE_BIC = /^[A-Z]{6}[A-Z0-9]{2}XXX$/;
const IBAN_LABEL = /^IBAN(?=[A-Z]{2}\d{2})/;
// Hangul fillers are classified as letters, but are invisible.
const IGNORED_CHARACTERS = /[^\p{L}\p{N}]|\p{Default_Ignorable_Code_Point}|\p{Lm}/gu;
const IBAN_SHAPE = /^[A-Z]{2}\d\d[A-Z\d]{11,30}$/;
const LABEL = "(?:SORT(?:CODE)?|SC|BLZ|BANKLEITZAHL|KONTO|KTO|ACCOUNT|ACCT?|AC|NUMBER|NUMMER|NO|NR|RIB|BBAN)";
const LABELLED_NATIONAL_NUMBER = new RegExp(`^${LABEL}{0,3}\\d+(?:${LABEL}{1,3}\\d+)?$`);
/** The value of ibankit's `PartType.ACCOUNT_NUMBER`, which the package does not export. */
const ACCOUNT_NUMBER_PART = 2;
/** A shorter number does not identify an account without its bank code. */
const MIN_NATIONAL_NUMBER_LENGTH = 7;
const MAX_CACHED_ACCOUNT_LENGTH = 128;

/** By country: the length of the BBAN prefix that domestic payments omit, which is a BIC prefix or a check letter. */
const OMITTED_PREFIX_LENGTHS: Record<string, number> = { GB: 4, IE: 4, NL: 4, IT: 1, SM: 1 };
/** By country: the length of the prefix, before the BBAN, that is not part of the domestic number. The default is 4. */
const IBAN_PREFIX_LENGTHS: Record<string, number> = { PL: 2 };
/**
 * By the length of a numeric national number: the offset of the zeros that pad the account number, which domestic
 * payments omit. The layouts are those of Denmark (14), Austria (16), Switzerland (17) and Germany (18).
 */
const PADDING_OFFSETS: Record<number, number> = { 14: 4, 16: 5, 17: 5, 18: 8 };

function normalizeCharacter(char: string): string {
  if (/\p{Nd}/u.test(char)) return anyAscii(char);
  return findLookalikeInAnyCase(char) ?? (/\p{Script=Latin}/u.test(char) ? anyAscii(char) : char);
}

/**
 * Returns the letters and digits of `text` in upper case, with homoglyphs from other scripts converted to Latin. ASCII
 * characters are never merged, so "O" differs from "0".
 */
export function toAlphanumeric(text: string): string {
  if (NORMALIZED.test(text)) return text;
  const latinText = PRINTABLE_ASCII.test(text)
    ? text
    : text
        .normalize("NFKD")
        .replace(IGNORED_CHARACTERS, "")
        .replace(/\P{ASCII}/gu, normalizeCharacter);
  return latinText.replace(/[^A-Za-z0-9\x80-\uffff]/g, "").toUpperCase();
}

/** Returns the letters and digits of an account or other identifier, without an "IBAN" label. An IBAN stays an IBAN. */
export function toIdentifierKey(text: string): string {
  const key = toAlphanumeric(text);
  // A head office has two equivalent BICs: eight characters, and the same eight followed by "XXX".
  if (key.length === 11 && HEAD_OFFICE_BIC.test(key)) return key.slice(0, 8);
  return key.startsWith("IBAN") ? key.replace(IBAN_LABEL, "") : key;
}

/**
 * Whether the identifier key `key` has the shape and the ISO 7064 check digits of an IBAN. The library's validator
 * would also reject an unknown country and wrong national check digits, and such an IBAN still contains its account.
 */
export function isIban(key: string): boolean {
  if (!IBAN_SHAPE.test(key)) return false;
  const digits = (key.slice(4) + key.slice(0, 4)).replace(/[A-Z]/g, (letter) => String(parseInt(letter, 36)));
  return BigInt(digits) % 97n === 1n;
}

function stripLeadingZeros(text: string): string {
  return text.replace(/^0+(?=.)/, "");
}

function getNationalNumber(iban: string): string {
  const country = iban.slice(0, 2);
  return iban.slice((IBAN_PREFIX_LENGTHS[country] ?? 4) + (OMITTED_PREFIX_LENGTHS[country] ?? 0));
}

/** Removes padding until none is left, so that a padded number and its unpadded spelling reach the same result. */
function removePadding(digits: string): string {
  const offset = PADDING_OFFSETS[digits.length];
  if (offset === undefined || digits[offset] !== "0") return stripLeadingZeros(digits);
  return removePadding(digits.slice(0, offset) + stripLeadingZeros(digits.slice(offset)));
}

function computeCanonicalAccount(text: string): string {
  const key = toIdentifierKey(text);
  let number = isIban(key) ? getNationalNumber(key) : key;
  // An Italian national number may be written with its check letter.
  if (/^[A-Z]\d{10}[A-Z\d]{12}$/.test(number)) number = number.slice(1);
  if (!LABELLED_NATIONAL_NUMBER.test(number)) return number || text;
  const digits = number.replace(/\D/g, "");
  return digits.length < MIN_NATIONAL_NUMBER_LENGTH ? number : removePadding(digits);
}

const canonicalAccounts = new LRUCache<string, string>({
  max: 20_000,
  maxEntrySize: MAX_CACHED_ACCOUNT_LENGTH,
  sizeCalculation: (_, text) => text.length + 1,
  memoMethod: computeCanonicalAccount,
});

/**
 * Returns the one key that every spelling of an account shares: an IBAN, and its national number with the bank code.
 * The key is for comparison and not for display. Text with no letter or digit is its own key.
 */
export function toCanonicalAccount(text: string): string {
  return canonicalAccounts.get(text) ?? canonicalAccounts.memo(text);
}

/** Lists the spellings of the BBAN of `iban` that its country's layout gives, down to the account number alone. */
function listNationalForms(iban: string): string[] {
  const bban = iban.slice(4);
  const forms = [bban, getNationalNumber(iban)];
  const country = iban.slice(0, 2) as Parameters<typeof BbanStructure.forCountry>[0];
  let offset = 0;
  for (const part of BbanStructure.forCountry(country)?.getParts() ?? []) {
    if (Number(part.getPartType()) === ACCOUNT_NUMBER_PART) {
      const bankCode = bban.slice(OMITTED_PREFIX_LENGTHS[iban.slice(0, 2)] ?? 0, offset);
      // The national check digits that follow the account number are optional.
      for (const number of [bban.slice(offset), bban.slice(offset, offset + part.getLength())])
        forms.push(number, bankCode + number, bankCode + stripLeadingZeros(number));
    }
    offset += part.getLength();
  }
  // Czech and Slovak accounts are written as prefix-number/bank.
  if (/^(?:CZ|SK)/.test(iban))
    forms.push(bban.slice(4, 10).replace(/^0+/, "") + stripLeadingZeros(bban.slice(10)) + bban.slice(0, 4));
  return forms;
}

/**
 * Lists the keys under which the account `text` may be written elsewhere. The first is its identifier key, and
 * `toCanonicalAccount(text)` is among them. An IBAN adds its national forms. A number that is written as a bank code
 * and an account number adds the account number.
 */
export function listAccountForms(text: string): string[] {
  const key = toIdentifierKey(text);
  if (key === "") return [];
  let partialForms: string[] = [];
  if (isIban(key)) partialForms = listNationalForms(key);
  else if (LABELLED_NATIONAL_NUMBER.test(key)) {
    const digits = key.replace(/\D/g, "");
    const lastGroup = toAlphanumeric(/(?<!\p{N})\p{N}+(?=\P{N}*$)/u.exec(text)?.[0] ?? "");
    // Fourteen digits are the layout of a British or Irish sort code and account number.
    partialForms = [digits, lastGroup, digits.length === 14 ? digits.slice(6) : ""];
  }
  const forms = partialForms
    .flatMap((form) => [form, stripLeadingZeros(form)])
    .filter((form) => form.length >= MIN_NATIONAL_NUMBER_LENGTH);
  return [...new Set([key, toCanonicalAccount(text), ...forms])];
}

/**
 * Whether two spellings may be one account: one of them is a form of the other. Two different IBANs are never one
 * account, and neither are equal account numbers with different bank codes.
 */
export function isSameAccount(left: string, right: string): boolean {
  const [leftKey, rightKey] = [toIdentifierKey(left), toIdentifierKey(right)];
  if (leftKey === rightKey) return leftKey !== "" || left === right;
  if (isIban(leftKey) && isIban(rightKey)) return false;
  const isFormOf = (text: string, key: string, other: string): boolean =>
    listAccountForms(other).some((form) => form === key || form === toCanonicalAccount(text));
  return isFormOf(left, leftKey, right) || isFormOf(right, rightKey, left);
}
