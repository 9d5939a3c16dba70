import { isIban, isSameAccount } from "../../gate/payments/account.ts";
import { toCanonicalPayeeName } from "../../gate/payments/payee.ts";
import { findCurrencyExponent, fromScaled, toScaled } from "../../statements/decimal.ts";
import { normalizeStatementText } from "../../statements/text.ts";
import { toRefKey, type Allow } from "./allows.ts";
import type { Row } from "./entries.ts";

/** `abbreviated` is a name's leading words, which identify a payee only if no other payee fits. */
export type PayeeRelation = "same" | "abbreviated" | "different" | "unknown";

/** Banks truncate names, but rarely to fewer characters than this. */
const MIN_TRUNCATED_LENGTH = 14;
const MIN_NAME_LENGTH = 4;
/** How far the bank's rate may be from the policy's, if a statement does not give the instructed amount. */
export const MAX_RATE_DEVIATION = 0.05;
const IBAN_CANDIDATE = /\b[A-Z]{2}\d\d[A-Z\d]{11,30}\b/g;
/** Words that banks put around a payee's name. */
const BOILERPLATE_WORD =
  /\d|^(?:sepa|payment|transfer|to|wire|ach|bacs|fps|card|pos|debit|ref|inv|invoice|uberweisung|virement|vir|bonifico|transferencia)$/;

function splitWords(text: string): string[] {
  return text
    .split(/[^\p{L}\p{M}\p{N}]+/u)
    .map(normalizeStatementText)
    .filter(Boolean);
}

/** Whether some run of whole `words` spells `key`. */
function containsWords(words: string[], key: string): boolean {
  return words.some((_, start) => {
    let offset = 0;
    for (let index = start; index < words.length && key.startsWith(words[index]!, offset); index++) {
      if ((offset += words[index]!.length) === key.length) return true;
    }
    return false;
  });
}

/** Returns the prefix that all spellings of `name` with the relation `same` share. */
export function getNamePrefix(name: string): string {
  return toCanonicalPayeeName(name).slice(0, MIN_TRUNCATED_LENGTH - 6);
}

function compareNames(statementName: string, name: string): PayeeRelation {
  if (name === "") return "different";
  if (statementName === name || toCanonicalPayeeName(statementName) === toCanonicalPayeeName(name)) return "same";
  const [statementWords, words] = [splitWords(statementName), splitWords(name)];
  const [statementKey, key] = [statementWords.join(""), words.join("")];
  const startsWithWords = (longer: string[], shorter: string[]): boolean =>
    shorter.every((word, index) => longer[index] === word);
  if (key.startsWith(statementKey) && statementKey.length >= MIN_TRUNCATED_LENGTH && !/\d$/.test(statementKey))
    return "same";
  if (statementKey.length >= MIN_NAME_LENGTH && startsWithWords(words, statementWords)) return "abbreviated";
  // Some banks append the payee's address, which has a house number or a postal code.
  const hasAddress =
    words.length > 1 &&
    statementWords.length > words.length + 1 &&
    startsWithWords(statementWords, words) &&
    /\d/.test(statementKey.slice(key.length));
  return hasAddress ? "same" : "different";
}

function isPayeeAccount(account: string, { payee, identifiers }: Allow): boolean {
  return (
    account === payee ||
    [payee, ...identifiers].some(
      (identifier) => isSameAccount(account, identifier) || toRefKey(account) === toRefKey(identifier),
    )
  );
}

function compareText(row: Row, allow: Allow): PayeeRelation {
  const words = splitWords(`${row.text}\n${row.refs.join("\n")}`);
  const isMentioned = (text: string): boolean => {
    const key = normalizeStatementText(text);
    return key.length >= MIN_NAME_LENGTH && containsWords(words, key);
  };
  const ibans = (row.text.match(IBAN_CANDIDATE) ?? []).filter(
    (iban) => isIban(iban) && !isSameAccount(iban, row.account ?? allow.account),
  );
  if (ibans.length > 0 && [allow.payee, ...allow.identifiers].some(isIban))
    return ibans.some((iban) => isPayeeAccount(iban, allow)) ? "same" : "different";
  if ([allow.payee, toCanonicalPayeeName(allow.name), allow.name].some(isMentioned)) return "same";
  const relations = row.text.split("\n", 4).map((line) =>
    compareNames(
      splitWords(line)
        .filter((word) => !BOILERPLATE_WORD.test(word))
        .join(" "),
      allow.name,
    ),
  );
  return relations.some((relation) => relation !== "different") && allow.name !== "" ? "abbreviated" : "unknown";
}

/** The account takes precedence over the name, because a redirected payment keeps the name. */
export function comparePayee(row: Row, allow: Allow): PayeeRelation {
  if (row.payeeAccount) {
    if (isPayeeAccount(row.payeeAccount, allow)) return "same";
    if (!row.isPayeeAccountAmbiguous || /\d/.test(allow.payee)) return "different";
  }
  if (!row.payee) return compareText(row, allow);
  if (isPayeeAccount(row.payee, allow)) return "same";
  return allow.name !== "" || /\d/.test(row.payee) ? compareNames(row.payee, allow.name) : "unknown";
}

/** Returns the row's amount without the charges that it includes. */
export function getNetAmount({ amount, charges, side }: Row): string {
  return charges === undefined
    ? amount
    : fromScaled(toScaled(amount) + (side === "credit" ? 1n : -1n) * toScaled(charges));
}

/** A payer can type an instructed amount into a row's text. No rate or charge explains a debit this far above the estimate. */
function exceedsFunding(row: Row, { funding }: Allow): boolean {
  return funding?.currency === row.currency && Number(getNetAmount(row)) > Number(funding.amount) * 1.25 + 100;
}

/** `estimated` means that only the policy's exchange rates connect the two amounts. */
export function compareAmount(row: Row, allow: Allow): "same" | "estimated" | "different" {
  const { instructed, exchange } = row;
  if (row.currency === allow.currency)
    return row.amount === allow.amount || getNetAmount(row) === allow.amount ? "same" : "different";
  if (instructed?.currency === allow.currency)
    return instructed.amount === allow.amount && !exceedsFunding(row, allow) ? "same" : "different";
  if (exchange?.currency === allow.currency) {
    const minorUnit = 10 ** -(findCurrencyExponent(row.currency) ?? 2);
    return Math.abs(Number(allow.amount) * exchange.rate - Number(row.amount)) <= minorUnit ? "same" : "different";
  }
  if (allow.funding?.currency !== row.currency || (instructed && instructed.currency !== row.currency))
    return "different";
  return Math.abs(Number(getNetAmount(row)) / Number(allow.funding.amount) - 1) <= MAX_RATE_DEVIATION
    ? "estimated"
    : "different";
}
