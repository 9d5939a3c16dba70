import { hash } from "node:crypto";
import { configure } from "safe-stable-stringify";

export type Json = string | number | boolean | null | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const stringify = configure({ circularValue: Error });

/** JSON with sorted keys, so that equal values give equal text. */
export function toCanonicalJson(value: unknown): string {
  return stringify(value) ?? "";
}

/**
 * Returns the first 80 bits of the SHA-256 in hex: short enough for a state key, with a negligible chance of collision.
 */
export function computeShortDigest(text: string): string {
  return hash("sha256", text).slice(0, 20);
}

const MAX_CACHED_POINTERS = 10_000;
const pointerCache = new Map<string, readonly string[]>();

/** Returns the segments of an RFC 6901 pointer. They are cached, because every payment uses the same few pointers. */
export function parseJsonPointer(pointer: string): readonly string[] {
  let segments = pointerCache.get(pointer);
  if (!segments) {
    segments = pointer
      .split("/")
      .slice(1)
      .map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (pointerCache.size < MAX_CACHED_POINTERS) pointerCache.set(pointer, segments);
  }
  return segments;
}

/** Ignores inherited properties, because `name` comes from callers and may be `constructor`. */
export function getOwnProperty<T>(record: Readonly<Record<string, T>>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

export function resolveJsonPointer(root: Json | undefined, pointer: string): Json | undefined {
  let value = root;
  for (const segment of parseJsonPointer(pointer)) {
    if (typeof value !== "object" || value === null) return undefined;
    value = getOwnProperty(value as JsonObject, segment);
  }
  return value;
}
