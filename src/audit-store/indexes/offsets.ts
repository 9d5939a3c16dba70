export const BLOCK_EVENTS = 1024;
export const BUCKETS = 64;

/** A bitmap of offsets in a block. */
export type Mask = Uint8Array;

const MASK_BYTES = BLOCK_EVENTS / 8;
const BITMAP_PREFIX = "*";
/** From this many offsets on, a base64 bitmap is shorter than a list. */
const MIN_BITMAP_OFFSETS = 86;
const BASE_CHAR_CODE = "A".charCodeAt(0);
const ENCODED_OFFSETS = Array.from({ length: BLOCK_EVENTS }, (_, index) =>
  String.fromCharCode(BASE_CHAR_CODE + (index >> 5), BASE_CHAR_CODE + (index & 31)),
);

export function createEmptyMask(): Mask {
  // Use the Buffer pool: allocating a typed array with its own ArrayBuffer takes several times as long.
  return Buffer.allocUnsafe(MASK_BYTES).fill(0);
}

/** Encodes each offset as two characters, in the order given. */
export function encodeOffsetList(offsets: readonly number[]): string {
  let text = "";
  for (const offset of offsets) text += ENCODED_OFFSETS[offset]!;
  return text;
}

export function encodeOffsets(offsets: readonly number[]): string {
  if (offsets.length < MIN_BITMAP_OFFSETS) return encodeOffsetList(offsets);
  const mask = Buffer.alloc(MASK_BYTES);
  for (const offset of offsets) mask[offset >> 3]! |= 1 << (offset & 7);
  return BITMAP_PREFIX + mask.toString("base64");
}

/** Adds the offsets in `text`, the output of `encodeOffsets` or `encodeOffsetList`, to `mask`. */
export function addOffsets(mask: Mask, text: string): void {
  if (text.startsWith(BITMAP_PREFIX)) {
    const bits = Buffer.from(text.slice(1), "base64");
    for (let index = 0; index < MASK_BYTES; index++) mask[index]! |= bits[index]!;
    return;
  }
  for (let index = 0; index < text.length; index += 2) {
    const offset = ((text.charCodeAt(index) - BASE_CHAR_CODE) << 5) | (text.charCodeAt(index + 1) - BASE_CHAR_CODE);
    mask[offset >> 3]! |= 1 << (offset & 7);
  }
}

/** Intersects `mask` with `other` in place. Returns whether the result is non-empty. */
export function intersectMasks(mask: Mask, other: Mask): boolean {
  let combinedBits = 0;
  for (let index = 0; index < MASK_BYTES; index++) combinedBits |= mask[index]! &= other[index]!;
  return combinedBits !== 0;
}

export function maskToOffsets(mask: Mask): number[] {
  const offsets: number[] = [];
  for (let index = 0; index < MASK_BYTES; index++) {
    for (let bits = mask[index]!; bits !== 0; bits &= bits - 1) offsets.push(index * 8 + 31 - Math.clz32(bits & -bits));
  }
  return offsets;
}

/** Returns the prefix of a term's entry in the text of its bucket. */
export function formatTermMarker(hash: number): string {
  return ` ${hash >> 6}:`;
}

export function getBucketIndex(hash: number): number {
  return hash % BUCKETS;
}
