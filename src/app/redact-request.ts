import { mayBeSensitive, Redactor, redactText, type KeyedHash } from "../gate/redaction/redactor.ts";
import { isObject } from "../shared/json.ts";

/** The request fields that the log records as free text. A call has its own redaction, in `redactCall`. */
const RECORDED_FIELDS = ["reason", "comment", "ledger_ref", "items", "source", "run", "id"];

/** Replaces the card numbers and secret keys in the recorded fields of a request's body or path parameters. */
export function redactRequestFields<T>(fields: T, hash: KeyedHash): T {
  if (!isObject(fields)) return fields;
  let redacted = fields;
  for (const name of RECORDED_FIELDS) {
    const value = fields[name];
    if (mayBeSensitive(value)) redacted = { ...redacted, [name]: new Redactor(hash).redactJson(value) };
  }
  return redacted;
}

const MAX_REFUSAL_TEXT_LENGTH = 1000;

/** Redacts a refusal's message or action, and then truncates it, so that no part of a card number remains. */
export function redactRefusalText(text: string, hash: KeyedHash): string {
  return redactText(text, hash).slice(0, MAX_REFUSAL_TEXT_LENGTH);
}
