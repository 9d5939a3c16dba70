import type { Message } from "../../kafka/records.ts";
import { encodeSeal, hashLeaf, packHashes, type Hash, type Tree } from "../../merkle/index.ts";

/** Every heartbeat contains these bytes, and searching for them is faster than parsing an envelope. */
const HEARTBEAT_MARKER = Buffer.from('heartbeat"');

/** Consecutive complete batches. The signature of the last seal, which is not verified yet, covers all of them. */
export interface BatchRun {
  /** One for each message of the run. */
  leaves: Hash[];
  /** The tree after the run. */
  tree: Tree;
  lastSeal: Buffer;
}

/** Returns the index of the first message after `start` that has a seal, or `messages.length`. */
export function findBatchEnd(messages: readonly Message[], start: number): number {
  let end = start + 1;
  while (end < messages.length && !messages[end]!.seal) end++;
  return end;
}

/**
 * Finds the batches from `messages[start]` on whose seals have exactly the hashes that follow from `previousTree` and
 * their own messages. The run ends before a heartbeat, which may change the keys that can sign the next batch.
 */
export function findBatchRun(messages: readonly Message[], start: number, previousTree: Tree): BatchRun | undefined {
  const tree = previousTree.copy();
  const leaves: Hash[] = [];
  let lastSeal: Buffer | undefined;
  for (let index = start; messages[index]?.seal; index = start + leaves.length) {
    const batch = messages.slice(index, findBatchEnd(messages, index));
    if (batch.some(({ value, decodeError }) => decodeError !== undefined || value.includes(HEARTBEAT_MARKER))) break;
    const seal = batch[0]!.seal!;
    const batchLeaves = batch.map(({ value }) => hashLeaf(value));
    const expectedPrefix = encodeSeal(tree.size, packHashes(tree.frontier), packHashes(batchLeaves), "");
    if (!expectedPrefix.equals(seal.subarray(0, expectedPrefix.length))) break;
    for (const leaf of batchLeaves) {
      tree.append(leaf);
      leaves.push(leaf);
    }
    lastSeal = seal;
  }
  return lastSeal && { leaves, tree, lastSeal };
}
