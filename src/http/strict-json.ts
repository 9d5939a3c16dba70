import { isUtf8 } from "node:buffer";
import { WardenError } from "../shared/errors.ts";
import { escapeNonAscii } from "../shared/text.ts";

export const MAX_DEPTH = 32;
export const MAX_VALUES = 100_000;
/** A smaller body is cheap to parse whatever it contains, so its limits are not checked in advance. */
const PRECHECK_MIN_BYTES = 8192;

const [QUOTE, BACKSLASH, COMMA, MINUS, ZERO, NINE] = [0x22, 0x5c, 0x2c, 0x2d, 0x30, 0x39];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
const NUMBER = /[-+.\deE]+/y;
const MAX_ARRAY_KEYS = 16;
/** An object's keys, in lowercase. An array is faster for up to `MAX_ARRAY_KEYS` keys, and a set for more. */
type KeyCollection = string[] | Set<string>;

/**
 * Parses JSON and rejects any that parsers interpret differently. `JSON.parse` keeps the last duplicate key and rounds
 * long numbers, while a tool's parser may keep the first, ignore case or be exact. Errors name keys, never values.
 */
export function parseStrictJson(bytes: Buffer): unknown {
  if (!isUtf8(bytes)) throw new WardenError("invalid_json", "The body is not UTF-8.");
  if (bytes.length >= PRECHECK_MIN_BYTES) checkSizeLimits(bytes);
  const text = bytes.toString();
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new WardenError("invalid_json", `The body is not valid JSON${position ? ` ${position}` : ""}.`);
  }
  // Not `text.includes`: V8 treats that call as pure, and can move it into the loop that uses its result, which makes
  // the scan quadratic. See bench/strict-json.ts.
  checkUnambiguous(text, text.length === bytes.length, bytes.includes(BACKSLASH));
  return value;
}

function createDepthError(): WardenError {
  return new WardenError("too_deep", `The body nests more than ${MAX_DEPTH} levels deep.`);
}

/** Runs before `JSON.parse`, which needs tens of times a body's size in memory if the body is mostly brackets. */
function checkSizeLimits(bytes: Buffer): void {
  let [depth, valueCount] = [0, 1];
  for (let index = 0; index < bytes.length; index++) {
    const code = bytes[index];
    if (code === QUOTE) {
      for (index++; index < bytes.length && bytes[index] !== QUOTE;) index += bytes[index] === BACKSLASH ? 2 : 1;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) depth--;
    else if (code === COMMA || code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (code !== COMMA && ++depth > MAX_DEPTH) throw createDepthError();
      if (++valueCount > MAX_VALUES) {
        throw new WardenError("too_many_values", `The body holds more than ${MAX_VALUES} values.`);
      }
    }
  }
}

function quoteKey(key: string): string {
  return `"${escapeNonAscii(key.slice(0, 64))}"`;
}

/** Rejects duplicate keys, lone surrogates, inexact numbers and excessive depth. `text` must be valid JSON. */
function checkUnambiguous(text: string, isAscii: boolean, hasEscapes: boolean): void {
  const parentKeys: (KeyCollection | undefined)[] = [];
  /** The keys of the current object, or undefined inside an array. */
  let keys: KeyCollection | undefined;
  let key = "";
  let expectsKey = false;

  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      const start = index;
      index = hasEscapes ? findStringEnd(text, start) : text.indexOf('"', start + 1);
      if (!expectsKey && !hasEscapes) continue;
      const raw = text.slice(start + 1, index);
      const isEscaped = hasEscapes && raw.includes("\\");
      const string = isEscaped ? (JSON.parse(`"${raw}"`) as string) : raw;
      if (isEscaped && !string.isWellFormed()) {
        throw new WardenError(
          "invalid_text",
          `A string at or after the key ${quoteKey(key)} has half of a surrogate pair.`,
        );
      }
      if (expectsKey && keys) keys = addUniqueKey(keys, (key = string), isAscii && !isEscaped);
      expectsKey = false;
    } else if (code === COMMA) expectsKey = keys !== undefined;
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (parentKeys.push(keys) > MAX_DEPTH) throw createDepthError();
      expectsKey = code === OPEN_OBJECT;
      keys = expectsKey ? [] : undefined;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      keys = parentKeys.pop();
      expectsKey = false;
    } else if (code === MINUS || (code >= ZERO && code <= NINE)) {
      NUMBER.lastIndex = index;
      const number = NUMBER.exec(text)?.[0] ?? "";
      index += number.length - 1;
      if (!isExactNumber(number)) {
        throw new WardenError(
          "inexact_number",
          `The number at ${quoteKey(key)} cannot be read exactly. Send it as a string.`,
        );
      }
    }
  }
}

function findStringEnd(text: string, start: number): number {
  let index = start + 1;
  for (let code; (code = text.charCodeAt(index)) !== QUOTE;) index += code === BACKSLASH ? 2 : 1;
  return index;
}

function addUniqueKey(keys: KeyCollection, key: string, isAscii: boolean): KeyCollection {
  if (key === "__proto__") throw new WardenError("invalid_key", 'The key "__proto__" is not accepted.');
  const normalizedKey = (isAscii ? key : key.normalize("NFKC").toUpperCase()).toLowerCase();
  if (Array.isArray(keys) ? keys.includes(normalizedKey) : keys.has(normalizedKey)) {
    throw new WardenError(
      "duplicate_key",
      `The key ${quoteKey(key)} appears twice in one object, in the same or another letter case.`,
    );
  }
  if (!Array.isArray(keys)) return keys.add(normalizedKey);
  return keys.push(normalizedKey) > MAX_ARRAY_KEYS ? new Set(keys) : keys;
}

function getSignificantDigits(number: string): string {
  const digits = (number.split(/e/i)[0] ?? "").replace(/\D/g, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

function isExactNumber(number: string): boolean {
  if (number.length <= 15 && !/e/i.test(number)) return true;
  const value = Number(number);
  return (
    Math.abs(value) <= Number.MAX_SAFE_INTEGER && getSignificantDigits(number) === getSignificantDigits(String(value))
  );
}
