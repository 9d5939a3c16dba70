import { hash } from "node:crypto";

/**
 * A SHA-256 digest as a string of 32 characters, one per byte. Node creates these about three times as fast as Buffers,
 * and they compare with `===`.
 */
export type Hash = string;

export const HASH_BYTES = 32;
export const EMPTY_ROOT: Hash = hash("sha256", "", "binary");

// The first byte of each is RFC 6962's prefix: 0 for a leaf and 1 for a node.
const leafInput = Buffer.alloc(64 * 1024);
const nodeInput = Buffer.alloc(1 + 2 * HASH_BYTES, 1);

export function hashLeaf(leaf: string | Uint8Array): Hash {
  if (typeof leaf === "string") return hash("sha256", `\0${leaf}`, "binary");
  const input = leaf.length < leafInput.length ? leafInput : Buffer.alloc(1 + leaf.length);
  input.set(leaf, 1);
  return hash("sha256", new Uint8Array(input.buffer, input.byteOffset, 1 + leaf.length), "binary");
}

export function hashNode(left: Hash, right: Hash): Hash {
  for (let i = 0; i < HASH_BYTES; i++) {
    nodeInput[1 + i] = left.charCodeAt(i);
    nodeInput[1 + HASH_BYTES + i] = right.charCodeAt(i);
  }
  return hash("sha256", nodeInput, "binary");
}

export function packHashes(hashes: readonly Hash[]): Buffer {
  return Buffer.from(hashes.join(""), "binary");
}

export function unpackHashes(bytes: Buffer): Hash[] {
  const hashes: Hash[] = [];
  for (let offset = 0; offset < bytes.length; offset += HASH_BYTES)
    hashes.push(bytes.toString("binary", offset, offset + HASH_BYTES));
  return hashes;
}

export function toBase64(value: Hash): string {
  return Buffer.from(value, "binary").toString("base64");
}

export function fromBase64(text: string): Hash {
  return Buffer.from(text, "base64").toString("binary");
}
