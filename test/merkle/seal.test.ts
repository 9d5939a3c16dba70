import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { WardenError } from "../../src/shared/errors.ts";
import {
  parseEnvelope,
  createSigner,
  Keyring,
  hashLeaf,
  decodeSeal,
  parseCheckpoint,
  parseVerifierKey,
} from "../../src/merkle/index.ts";
import { generateLogKey, TestLog } from "../support/log.ts";

const log = new TestLog([generateLogKey(), generateLogKey()]).addBatches([5, 6]);
const { seal, checkpoint, lines } = log.batches[1]!;

/** Returns undefined if `work` throws a WardenError. Any other error fails the test. */
function catchWardenError<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof WardenError)) throw error;
    return undefined;
  }
}

test("a seal contains its leaves and a three-line checkpoint that each key signed", () => {
  expect(decodeSeal(seal)).toMatchObject({ first: 5, leaves: lines.map(hashLeaf), checkpoint: { size: 11 } });
  expect(checkpoint).toMatch(/^warden\.test\/log\n11\n[\w+/]{43}=\n\n(— warden\.test\/log [\w+/]{91}=\n){2}$/);
  for (const key of log.keys) expect(new Keyring([key]).findSigningKey(parseCheckpoint(checkpoint))?.text).toBe(key);
  expect(new Keyring(new TestLog().keys).findSigningKey(parseCheckpoint(checkpoint))).toBeUndefined();
});

test("a seal with any byte changed, or truncated at any length, is rejected", () => {
  const single = new TestLog().addBatches([5, 6]);
  const [bytes, keyring] = [single.batches[1]!.seal, new Keyring(single.keys)];
  for (let offset = 0; offset < bytes.length; offset++) {
    const changed = Buffer.from(bytes);
    changed[offset]! ^= 1 << (offset % 8);
    expect(catchWardenError(() => keyring.findSigningKey(decodeSeal(changed).checkpoint))).toBeUndefined();
    expect(catchWardenError(() => decodeSeal(bytes.subarray(0, offset)))).toBeUndefined();
  }
});

test("an edited checkpoint is either rejected or parsed to the signed values", async () => {
  const keyring = new Keyring(log.keys);
  const { size, root } = parseCheckpoint(checkpoint);
  const pieces = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("\n", "\n\n", "0", "— ", "\r", "\ud800"));
  const property = fc.property(fc.nat(checkpoint.length), fc.nat(5), pieces, (offset, deleteCount, piece) => {
    const parsed = catchWardenError(() =>
      parseCheckpoint(checkpoint.slice(0, offset) + piece + checkpoint.slice(offset + deleteCount)),
    );
    if (parsed && keyring.findSigningKey(parsed))
      expect(parsed).toMatchObject({ origin: "warden.test/log", size, root });
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("invalid keys and origins are rejected with the cause", () => {
  expect(() => parseVerifierKey(log.keys[0]!.replace("warden", "wardem"))).toThrow(/does not match its name/);
  expect(() => parseVerifierKey(log.keys[0]!.slice(0, -2))).toThrow(/NAME\+ID\+KEY/);
  expect(() => createSigner("two words", [generateLogKey()])).toThrow(/no space/);
  expect(() => createSigner("log", [generateKeyPairSync("x25519").privateKey])).toThrow(/Ed25519/);
});

test("a line's envelope is parsed in any field order", () => {
  const envelope = { seq: 5, at: "2026-01-01T00:00:05.000Z", type: "refusal" };
  expect(parseEnvelope(Buffer.from(lines[0]!))).toEqual(envelope);
  expect(parseEnvelope(Buffer.from(JSON.stringify({ id: "x", ...envelope })))).toEqual(envelope);
  for (const invalidLine of ["", "null", '{"seq":-1,"at":"","type":""}', '{"seq":'])
    expect(parseEnvelope(Buffer.from(invalidLine))).toBeUndefined();
});
