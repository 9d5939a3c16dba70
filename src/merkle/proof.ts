import { HASH_BYTES, hashNode, type Hash } from "./hash.ts";
import { floorPowerOfTwo, type LeafRange } from "./tree.ts";

/**
 * Descends from the root toward leaf `boundary - 1` until `isTarget` is true. Returns the siblings on the path, lowest
 * first.
 */
function descendTree(
  boundary: number,
  size: number,
  isTarget: (node: LeafRange) => boolean,
): { node: LeafRange; siblings: LeafRange[] } {
  const siblings: LeafRange[] = [];
  let node = { first: 0, end: size };
  while (!isTarget(node)) {
    const middle = node.first + floorPowerOfTwo(node.end - node.first - 1);
    const left = { first: node.first, end: middle };
    const right = { first: middle, end: node.end };
    siblings.unshift(boundary <= middle ? right : left);
    node = boundary <= middle ? left : right;
  }
  return { node, siblings };
}

/** The nodes whose hashes are the inclusion proof of leaf `index`, which is below `size`. */
export function computeInclusionPath(index: number, size: number): LeafRange[] {
  return descendTree(index + 1, size, (node) => node.end - node.first === 1).siblings;
}

/** The nodes whose hashes are the consistency proof from `from` leaves to `size`, with 0 < from <= size. */
export function computeConsistencyPath(from: number, size: number): LeafRange[] {
  const { node, siblings } = descendTree(from, size, (candidate) => candidate.end === from);
  // The verifier already has the old root, so a node that is the whole old tree is omitted.
  return node.first === 0 ? siblings : [node, ...siblings];
}

export interface TreeHead {
  size: number;
  root: Hash;
}

const isCount = (n: number): boolean => Number.isSafeInteger(n) && n >= 0;
const isHash = (value: Hash): boolean => value.length === HASH_BYTES;

export function verifyInclusion(leaf: Hash, index: number, proof: readonly Hash[], head: TreeHead): boolean {
  if (!isCount(index) || !isCount(head.size) || index >= head.size || ![leaf, ...proof].every(isHash)) return false;
  const path = computeInclusionPath(index, head.size);
  if (path.length !== proof.length) return false;
  const root = proof.reduce(
    (node, sibling, i) => ((path[i] as LeafRange).first > index ? hashNode(node, sibling) : hashNode(sibling, node)),
    leaf,
  );
  return root === head.root;
}

export function verifyConsistency(oldHead: TreeHead, proof: readonly Hash[], head: TreeHead): boolean {
  if (!isCount(oldHead.size) || !isCount(head.size) || oldHead.size === 0 || oldHead.size > head.size) return false;
  if (oldHead.size === head.size) return proof.length === 0 && oldHead.root === head.root;
  const { node, siblings } = descendTree(oldHead.size, head.size, (candidate) => candidate.end === oldHead.size);
  const hashes = node.first === 0 ? [oldHead.root, ...proof] : proof;
  if (hashes.length !== siblings.length + 1 || !hashes.every(isHash)) return false;
  let oldRoot = hashes[0] as Hash;
  let newRoot = oldRoot;
  siblings.forEach((span, i) => {
    const sibling = hashes[i + 1] as Hash;
    if (span.first < oldHead.size) oldRoot = hashNode(sibling, oldRoot);
    newRoot = span.first < oldHead.size ? hashNode(sibling, newRoot) : hashNode(newRoot, sibling);
  });
  return oldRoot === oldHead.root && newRoot === head.root;
}
