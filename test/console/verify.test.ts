import { generateKeyPairSync, hash } from "node:crypto";
import { expect, test } from "@jest/globals";
import { isIncluded, findSigningKey } from "../../src/console/decisions/verify.ts";
import { createSigner } from "../../src/merkle/index.ts";

const computeSha256 = (prefix: number, ...parts: Buffer[]) =>
  hash("sha256", Buffer.concat([Buffer.of(prefix), ...parts]), "buffer");
const computeSplitIndex = (itemCount: number) => 2 ** Math.floor(Math.log2(itemCount - 1));

// A direct implementation of the recursive definitions in RFC 6962, section 2.1.
function computeRoot(lines: string[]): Buffer {
  const splitIndex = computeSplitIndex(lines.length);
  return lines.length === 1
    ? computeSha256(0, Buffer.from(lines[0]!))
    : computeSha256(1, computeRoot(lines.slice(0, splitIndex)), computeRoot(lines.slice(splitIndex)));
}

function computeAuditPath(index: number, lines: string[]): string[] {
  if (lines.length === 1) return [];
  const splitIndex = computeSplitIndex(lines.length);
  const [left, right] = [lines.slice(0, splitIndex), lines.slice(splitIndex)];
  return index < splitIndex
    ? [...computeAuditPath(index, left), computeRoot(right).toString("base64")]
    : [...computeAuditPath(index - splitIndex, right), computeRoot(left).toString("base64")];
}

test("inclusion proofs verify for all leaves of trees up to size 13, and altered proofs fail", async () => {
  for (let size = 1; size <= 13; size++) {
    const lines = Array.from({ length: size }, (_, seq) => `{"seq":${seq},"memo":"März"}`);
    const checkpoint = { origin: "log", size, root: computeRoot(lines).toString("base64") };
    for (const [seq, line] of lines.entries()) {
      const proof = computeAuditPath(seq, lines);
      expect(await isIncluded(line, seq, proof, checkpoint)).toBe(true);
      const altered = await Promise.all([
        isIncluded(`${line} `, seq, proof, checkpoint),
        isIncluded(line, seq + 1, proof, checkpoint),
        isIncluded(line, seq, [...proof, checkpoint.root], checkpoint),
        isIncluded(line, seq, proof, { ...checkpoint, size: size * 2 }),
        isIncluded(line, seq, proof, { ...checkpoint, size: NaN }),
        size > 1 && isIncluded(line, seq, proof.slice(0, -1), checkpoint),
      ]);
      expect(altered).not.toContain(true);
    }
  }
});

test("a checkpoint signature verifies only with a key of the same origin and unmodified text", async () => {
  const createRandomSigner = (origin: string, itemCount: number) =>
    createSigner(
      origin,
      Array.from({ length: itemCount }, () => generateKeyPairSync("ed25519").privateKey),
    );
  const [trustedSigner, untrustedSigner, otherLogSigner] = [
    createRandomSigner("log/a", 2),
    createRandomSigner("log/a", 1),
    createRandomSigner("log/b", 1),
  ];
  const text = `log/a\n7\n${Buffer.alloc(32).toString("base64")}\n`;
  const note = trustedSigner.sign(text);
  expect(await findSigningKey(note, [...untrustedSigner.verifierKeys, trustedSigner.verifierKeys[1]!])).toBe(
    trustedSigner.verifierKeys[1],
  );
  expect(await findSigningKey(note, [...untrustedSigner.verifierKeys, "not a key"])).toBeUndefined();
  expect(await findSigningKey(note.replace("\n7\n", "\n8\n"), trustedSigner.verifierKeys)).toBeUndefined();
  expect(await findSigningKey(otherLogSigner.sign(text), otherLogSigner.verifierKeys)).toBeUndefined();
  expect(await findSigningKey(text, trustedSigner.verifierKeys)).toBeUndefined();
});
