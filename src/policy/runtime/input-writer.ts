import type { ReadSet } from "../bundle/outline.ts";

const [QUOTE, BACKSLASH, COMMA, COLON, SPACE, TILDE] = [0x22, 0x5c, 0x2c, 0x3a, 0x20, 0x7e];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
const FAST_PATH_MAX_LENGTH = 200;

// Serializes JSON directly into WASM memory, because filtering keys, JSON.stringify and a copy together take as long as
// evaluating the rules. Each function returns the offset after the last byte that it wrote.

function writeAscii(memory: Buffer, offset: number, text: string): number {
  for (let index = 0; index < text.length; index++) memory[offset + index] = text.charCodeAt(index);
  return offset + text.length;
}

function writeString(memory: Buffer, offset: number, text: string): number {
  let index = 0;
  if (text.length < FAST_PATH_MAX_LENGTH) {
    for (; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < SPACE || code > TILDE || code === QUOTE || code === BACKSLASH) break;
      memory[offset + 1 + index] = code;
    }
  }
  // OPA's parser aborts on a lone surrogate.
  if (index < text.length) return offset + memory.write(JSON.stringify(text.toWellFormed()), offset);
  memory[offset] = memory[offset + 1 + index] = QUOTE;
  return offset + index + 2;
}

function writeMember(memory: Buffer, start: number, key: string, value: unknown, reads: ReadSet): number {
  if (value === undefined) return start;
  let offset = writeString(memory, start, key);
  memory[offset] = COLON;
  offset = writeJson(memory, offset + 1, value, reads);
  memory[offset] = COMMA;
  return offset + 1;
}

/** Writes the closing `bracket`, overwriting the trailing comma if there is one. */
function writeClosingBracket(memory: Buffer, start: number, offset: number, bracket: number): number {
  const end = offset === start + 1 ? offset : offset - 1;
  memory[end] = bracket;
  return end + 1;
}

function writeObject(memory: Buffer, start: number, object: Record<string, unknown>, reads: ReadSet): number {
  memory[start] = OPEN_OBJECT;
  let offset = start + 1;
  if (reads === true) {
    for (const key of Object.keys(object)) offset = writeMember(memory, offset, key, object[key], true);
  } else {
    for (const read of reads) {
      if (Object.hasOwn(object, read[0])) offset = writeMember(memory, offset, read[0], object[read[0]], read[1]);
    }
  }
  return writeClosingBracket(memory, start, offset, CLOSE_OBJECT);
}

function writeArray(memory: Buffer, start: number, items: unknown[]): number {
  memory[start] = OPEN_ARRAY;
  let offset = start + 1;
  for (const item of items) {
    offset = writeJson(memory, offset, item, true);
    memory[offset++] = COMMA;
  }
  return writeClosingBracket(memory, start, offset, CLOSE_ARRAY);
}

/** Writes the parts of `value` that `reads` selects, starting at `offset`. */
export function writeJson(memory: Buffer, offset: number, value: unknown, reads: ReadSet): number {
  if (typeof value === "string") return writeString(memory, offset, value);
  if (typeof value === "boolean") return writeAscii(memory, offset, value ? "true" : "false");
  if (typeof value === "number" && Number.isFinite(value)) return writeAscii(memory, offset, String(value));
  if (typeof value !== "object" || value === null) return writeAscii(memory, offset, "null");
  if (Array.isArray(value)) return writeArray(memory, offset, value);
  return writeObject(memory, offset, value as Record<string, unknown>, reads);
}
