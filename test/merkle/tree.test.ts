import { createHash } from "node:crypto";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import {
  computeConsistencyPath,
  computeInclusionPath,
  hashLeaf,
  Tree,
  verifyConsistency,
  verifyInclusion,
} from "../../src/merkle/index.ts";

const computeSha256 = (...parts: Buffer[]) => createHash("sha256").update(Buffer.concat(parts)).digest();

/** A direct implementation of the definition in RFC 6962. */
function computeReferenceRoot(leaves: string[]): Buffer {
  if (leaves.length === 0) return computeSha256();
  if (leaves.length === 1) return computeSha256(Buffer.of(0), Buffer.from(leaves[0]!));
  const k = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  return computeSha256(Buffer.of(1), computeReferenceRoot(leaves.slice(0, k)), computeReferenceRoot(leaves.slice(k)));
}

const leaves = Array.from({ length: 70 }, (_, i) => `événement ${i}`);
const computeNodeHash = ({ first, end }) => computeReferenceRoot(leaves.slice(first, end)).toString("binary");
const getTreeHead = (size: number) => ({ size, root: computeNodeHash({ first: 0, end: size }) });
const sizePair = fc
  .tuple(fc.integer({ min: 1, max: 70 }), fc.integer({ min: 1, max: 70 }))
  .map((sizes) => sizes.sort((a, b) => a - b));
const corruptProof = (proof: string[], i: number) => proof.with(i % proof.length, hashLeaf("other"));

test("appending gives the same root as the reference implementation at every size", () => {
  const tree = new Tree();
  for (const leaf of leaves) {
    expect(tree.computeRoot()).toBe(getTreeHead(tree.size).root);
    tree.append(hashLeaf(leaf));
  }
});

test("a string and its bytes have the same leaf hash at any length", () => {
  for (const length of [0, 1, 65_534, 65_535, 65_536, 200_000]) {
    expect(hashLeaf(Buffer.alloc(length, "x"))).toBe(hashLeaf("x".repeat(length)));
  }
});

test("trees with more than 2^32 leaves have the correct frontier and proof length", () => {
  const tree = new Tree(2 ** 40 - 1, Array(40).fill(hashLeaf("a")));
  tree.append(hashLeaf("b"));
  expect(tree.frontier).toHaveLength(1);
  expect(computeInclusionPath(2 ** 40 - 1, 2 ** 40 + 1)).toHaveLength(41);
  expect(() => new Tree(3, [hashLeaf("a")])).toThrow(/does not match/);
});

test("an inclusion proof verifies only for its own leaf and index", async () => {
  const property = fc.property(sizePair, fc.nat(), ([leafNumber, size], proofIndex) => {
    const index = leafNumber - 1;
    const [leaf, proof] = [hashLeaf(leaves[index]!), computeInclusionPath(index, size).map(computeNodeHash)];
    expect(verifyInclusion(leaf, index, proof, getTreeHead(size))).toBe(true);
    expect(verifyInclusion(leaf, index + 1, proof, getTreeHead(size))).toBe(false);
    expect(verifyInclusion(hashLeaf("other"), index, proof, getTreeHead(size))).toBe(false);
    expect(verifyInclusion(leaf, index, [...proof, leaf], getTreeHead(size))).toBe(false);
    if (size > 1) expect(verifyInclusion(leaf, index, corruptProof(proof, proofIndex), getTreeHead(size))).toBe(false);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a consistency proof verifies only for its own two roots", async () => {
  const property = fc.property(sizePair, fc.nat(), ([from, size], proofIndex) => {
    const proof = computeConsistencyPath(from, size).map(computeNodeHash);
    expect(verifyConsistency(getTreeHead(from), proof, getTreeHead(size))).toBe(true);
    expect(verifyConsistency({ size: from, root: hashLeaf("other") }, proof, getTreeHead(size))).toBe(false);
    expect(verifyConsistency(getTreeHead(from), proof, { size, root: hashLeaf("other") })).toBe(false);
    if (from < size)
      expect(verifyConsistency(getTreeHead(from), corruptProof(proof, proofIndex), getTreeHead(size))).toBe(false);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
