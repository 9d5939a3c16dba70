import { configure } from "safe-stable-stringify";

const SURROGATE = /[\ud800-\udfff]/;

function compareByCodePoint(a: string, b: string): number {
  if (SURROGATE.test(a) || SURROGATE.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

const stringify = configure({ deterministic: compareByCodePoint, circularValue: Error });

/**
 * Serializes `value` in the canonical form that OPA hashes for signatures: keys sorted by code point, and U+2028 and
 * U+2029 escaped as in Go. The digest is then the same whether the file is hashed as bytes or as a JSON document.
 */
export function toOpaJson(value: unknown): string {
  return (stringify(value) ?? "").replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}
