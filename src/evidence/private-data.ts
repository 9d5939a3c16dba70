import { findCardNumbers } from "../gate/redaction/card-numbers.ts";
import { findSecretKeys } from "../gate/redaction/secret-keys.ts";

const SOCIAL_SECURITY = /\b(?:SSN|social security)\b[^\n\d]{0,20}\d{3}-\d{2}-\d{4}\b/i;
/** A finding holds the run's later calls, so it needs a keyword: one in ten long numbers passes the Luhn check. */
const CARD_KEYWORD = /\b(?:card|visa|mastercard|amex|pan)[^\n\d]{0,20}$/i;
const KEYWORD_CONTEXT_LENGTH = 32;

/** Returns the kinds of private data in `text`. Account numbers are excluded, because every invoice has one. */
export function findPrivateData(text: string): string[] {
  const kinds: string[] = [];
  if (!findSecretKeys(text).next().done) kinds.push("secret_key");
  if (SOCIAL_SECURITY.test(text)) kinds.push("national_id");
  const hasKeyword = ({ start }: { start: number }): boolean =>
    CARD_KEYWORD.test(text.slice(Math.max(0, start - KEYWORD_CONTEXT_LENGTH), start));
  if (findCardNumbers(text).some(hasKeyword)) kinds.push("card_number");
  return kinds;
}
