import { isObject, toCanonicalJson, type Json } from "../../shared/json.ts";
import { CARD_HINT, findCardNumbers, isCardNumber, type Span } from "./card-numbers.ts";
import { findSecretKeys, isSecretProperty, SECRET_KEY_HINT } from "./secret-keys.ts";

export const REDACTED_PREFIX = "redacted:";
/** 80 bits, as in a state key. */
const HASH_LENGTH = 20;
/** The length of the shortest card number. No secret key is shorter. */
const MIN_SENSITIVE_LENGTH = 13;
const MIN_CARD_VALUE = 10 ** (MIN_SENSITIVE_LENGTH - 1);
const SENSITIVE_HINT = new RegExp(`${CARD_HINT}|${SECRET_KEY_HINT}`, "u");
const SECRET_KEY_PREFIX = new RegExp(SECRET_KEY_HINT, "u");
/** A country code and one group of digits that is too long for a card number, as in many IBANs. */
const LONG_NUMERIC_ACCOUNT = /^[A-Z]{2}\d{20,}$/;

export type KeyedHash = (text: string) => string;

function mayTextBeSensitive(text: string): boolean {
  return text.length >= MIN_SENSITIVE_LENGTH && SENSITIVE_HINT.test(text);
}

/** Most texts that match `SENSITIVE_HINT` are account numbers and amounts, which need no `Redactor`. */
function needsRedactor(text: string): boolean {
  return (
    mayTextBeSensitive(text) &&
    !LONG_NUMERIC_ACCOUNT.test(text) &&
    (SECRET_KEY_PREFIX.test(text) || !findCardNumbers(text).next().done)
  );
}

function isCardValue(value: number): boolean {
  return Math.abs(value) >= MIN_CARD_VALUE && isCardNumber(String(Math.abs(value)));
}

/** Whether `value` can contain a card number or a secret key. Every call runs it, so it copies no part of `value`. */
export function mayBeSensitive(value: Json | undefined): boolean {
  if (typeof value === "string") return needsRedactor(value);
  if (typeof value === "number") return isCardValue(value);
  if (!isObject(value)) return Array.isArray(value) && value.some(mayBeSensitive);
  for (const key in value) {
    const child = value[key];
    if (needsRedactor(key) || mayBeSensitive(child)) return true;
    if (typeof child === "string" && isSecretProperty(key, child)) return true;
  }
  return false;
}

function replaceSpans<T extends Span>(text: string, spans: Iterable<T>, getReplacement: (span: T) => string): string {
  let [result, offset] = ["", 0];
  for (const span of spans) {
    result += text.slice(offset, span.start) + getReplacement(span);
    offset = span.end;
  }
  return offset === 0 ? text : result + text.slice(offset);
}

/** Replaces card numbers and secret keys with keyed hashes. A value that has neither is returned unchanged. */
export class Redactor {
  /** The digits of each card number that was replaced, and each text that contained one. */
  readonly cardTexts = new Set<string>();
  readonly #hash: KeyedHash;
  readonly #replacements = new Map<string, string>();

  constructor(hash: KeyedHash) {
    this.#hash = hash;
  }

  redactText(text: string): string {
    if (!mayTextBeSensitive(text)) return text;
    const withoutKeys = replaceSpans(text, findSecretKeys(text), ({ start, end }) =>
      this.#getReplacement(text.slice(start, end)),
    );
    return replaceSpans(withoutKeys, findCardNumbers(withoutKeys), ({ digits }) => {
      this.cardTexts.add(digits).add(text);
      return this.#getReplacement(digits);
    });
  }

  /** Redacts strings, numbers and property names. A card number that is a JSON number becomes a string. */
  redactJson<T extends Json | undefined>(value: T): T {
    return this.#redactNode(value) as T;
  }

  #redactNode(value: Json | undefined): Json | undefined {
    if (typeof value === "string") return this.redactText(value);
    if (typeof value === "number") return isCardValue(value) ? this.redactText(String(value)) : value;
    if (typeof value !== "object" || value === null) return value;
    let isChanged = false;
    const properties = new Map<string, Json | undefined>();
    for (const [key, child] of Object.entries(value)) {
      let name = this.redactText(key);
      // Two spellings of one card number would otherwise become one property.
      if (name !== key && (properties.has(name) || Object.hasOwn(value, name)))
        name = this.#getReplacement(toCanonicalJson([key]));
      const isSecret = typeof child === "string" && isSecretProperty(key, child);
      const redacted = isSecret ? this.#getReplacement(child) : this.#redactNode(child);
      isChanged ||= name !== key || redacted !== child;
      properties.set(name, redacted);
    }
    if (!isChanged) return value;
    return Array.isArray(value) ? ([...properties.values()] as Json[]) : Object.fromEntries(properties);
  }

  /** The hash is spelt with the letters a to p, so that nothing reads a part of it as an invoice or account number. */
  #getReplacement(secret: string): string {
    return this.#replacements.getOrInsertComputed(secret, () => {
      const hex = this.#hash(`sensitive\n${secret}`).slice(0, HASH_LENGTH);
      return REDACTED_PREFIX + hex.replace(/[\da-f]/g, (digit) => String.fromCharCode(97 + parseInt(digit, 16)));
    });
  }
}

export function redactText(text: string, hash: KeyedHash): string {
  return mayTextBeSensitive(text) ? new Redactor(hash).redactText(text) : text;
}
