import { isIban } from "../gate/payments/account.ts";
import { parseCountries } from "./countries.ts";

// Only globally unique identifiers are imported. A passport or tax number could equal an unrelated account number.
const BIC = "[A-Z]{6}[A-Z0-9]{2}(?:[A-Z0-9]{3})?";
/** The punctuation between a label and its value. */
const SEPARATOR = String.raw`[\s:=#.()\-–—]{1,8}`;
const BIC_LABEL = String.raw`\b(?i:(?:SWIFT|BIC)(?:\s?[/-]?\s?(?:BIC|SWIFT))?(?: (?:codes?|number|no))?)`;
/** Ethereum, then Bitcoin's two formats and Tron. */
const WALLET = String.raw`0x[0-9a-fA-F]{40}|bc1[a-z0-9]{25,87}|[13T](?=\w{0,33}[a-z])[1-9A-HJ-NP-Za-km-z]{25,34}`;

const LABELLED_BICS = new RegExp(
  String.raw`${BIC_LABEL}${SEPARATOR}(${BIC}\b(?:\s?(?:[,/]|and) ?${BIC}\b){0,20})`,
  "g",
);
const IDENTIFIER_PATTERNS = [
  /Digital Currency Address - \w+ ([A-Za-z0-9:]{20,120})/g,
  new RegExp(String.raw`\bIBAN${SEPARATOR}([A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3})?)\b`, "g"),
  new RegExp(String.raw`\b(?i:Legal Entity (?:Number|Identifier)|LEI)${SEPARATOR}([A-Z0-9]{18}\d\d)\b`, "g"),
  /\bEmail Address ([^\s;@]{1,64}@[\w.-]{1,200}\w)/g,
  new RegExp(String.raw`\b(${WALLET})\b`, "g"),
];
const UNLABELLED_IDENTIFIER = new RegExp(String.raw`^(?:${WALLET}|[A-Z0-9]{4}(?=.*[A-Z])[A-Z0-9]{14}\d\d)$`);
const WHOLE_BIC = new RegExp(`^${BIC}$`);

/** Returns the bank codes, accounts and wallets that a publisher's free text mentions. */
export function extractIdentifiers(remarks: string): string[] {
  const text = remarks.replaceAll("\\n", " ");
  const listCaptures = (pattern: RegExp): string[] => [...text.matchAll(pattern)].map((match) => match[1]!);
  return [
    ...listCaptures(LABELLED_BICS).flatMap((codes) => codes.match(/[A-Z0-9]+/g)!),
    ...IDENTIFIER_PATTERNS.flatMap(listCaptures),
  ];
}

/** Whether `value`, which has no label, has the form of an IBAN, a BIC, an LEI or a wallet address. */
export function isGlobalIdentifier(value: string): boolean {
  if (WHOLE_BIC.test(value)) return parseCountries([value.slice(4, 6)]).length > 0;
  return UNLABELLED_IDENTIFIER.test(value) || isIban(value.replaceAll(" ", ""));
}

/** Like `extractIdentifiers`, for a field of identification numbers, in which a value may have no label. */
export function extractFromNumberField(field: string): string[] {
  const values = field.split(/[;,|\r\n]|\(\d+\)/).map((value) => value.trim());
  return [...extractIdentifiers(field), ...values.filter(isGlobalIdentifier)];
}
