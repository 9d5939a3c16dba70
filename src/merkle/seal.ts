import { WardenError } from "../shared/errors.ts";
import { parseCheckpoint, signCheckpoint, type Checkpoint } from "./checkpoint.ts";
import { HASH_BYTES, hashLeaf, packHashes, unpackHashes, type Hash } from "./hash.ts";
import type { Signer } from "./note.ts";
import { listPerfectSubtrees, Tree } from "./tree.ts";

const VERSION = 1;
const HEADER_BYTES = 1 + 8 + 4;

/**
 * Appending `leaves` to the tree of `first` leaves gives the checkpoint's root, so one signature authenticates each
 * leaf's index.
 */
export interface Seal {
  first: number;
  frontier: Hash[];
  leaves: Hash[];
  checkpoint: Checkpoint;
}

export function encodeSeal(first: number, frontier: Buffer, leaves: Buffer, checkpoint: string): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header.writeUInt8(VERSION, 0);
  header.writeBigUInt64BE(BigInt(first), 1);
  header.writeUInt32BE(leaves.length / HASH_BYTES, 9);
  return Buffer.concat([header, frontier, leaves, Buffer.from(checkpoint)]);
}

/** Appends a batch of events to the tree and signs the result. An empty `frontier` is the empty tree. */
export function sealBatch(
  frontier: Buffer,
  firstSeq: number,
  lines: string[],
  signer: Signer,
): { frontier: Buffer; seal: Buffer; checkpoint: string } {
  const tree = new Tree(firstSeq, unpackHashes(frontier));
  const leaves = lines.map(hashLeaf);
  for (const leaf of leaves) tree.append(leaf);
  const checkpoint = signCheckpoint({ size: tree.size, root: tree.computeRoot() }, signer);
  return {
    frontier: packHashes(tree.frontier),
    seal: encodeSeal(firstSeq, frontier, packHashes(leaves), checkpoint),
    checkpoint,
  };
}

/** Parses a seal and checks that its hashes produce its checkpoint's root. Use a `Keyring` to verify the signature. */
export function decodeSeal(bytes: Buffer): Seal {
  const createParseError = (detail: string): WardenError => new WardenError("bad_seal", `Not a seal: ${detail}.`);
  if (bytes.length < HEADER_BYTES || bytes[0] !== VERSION)
    throw createParseError("its header is incomplete or has an unknown version");
  const first = Number(bytes.readBigUInt64BE(1));
  const count = bytes.readUInt32BE(9);
  if (count === 0 || !Number.isSafeInteger(first + count))
    throw createParseError(`its range of ${count} leaves from index ${first} is invalid`);
  const leavesOffset = HEADER_BYTES + listPerfectSubtrees({ first: 0, end: first }).length * HASH_BYTES;
  const checkpointOffset = leavesOffset + count * HASH_BYTES;
  if (checkpointOffset >= bytes.length) throw createParseError(`it is truncated at ${bytes.length} bytes`);
  const checkpoint = parseCheckpoint(bytes.toString("utf8", checkpointOffset));
  const frontier = unpackHashes(bytes.subarray(HEADER_BYTES, leavesOffset));
  const leaves = unpackHashes(bytes.subarray(leavesOffset, checkpointOffset));
  const tree = new Tree(first, frontier);
  for (const leaf of leaves) tree.append(leaf);
  if (tree.size !== checkpoint.size || tree.computeRoot() !== checkpoint.root) {
    throw createParseError("its hashes do not produce its checkpoint's size and root");
  }
  return { first, frontier, leaves, checkpoint };
}
