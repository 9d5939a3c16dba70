import { gzipSync, zstdCompressSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import lz4 from "lz4js";
import { decodeBatches, encodeBatch, type OutgoingMessage } from "../../src/kafka/records.ts";

const RECORDS_OFFSET = 61;
const CODECS = {
  none: [0, (bytes: Buffer) => bytes],
  gzip: [1, gzipSync],
  lz4: [3, (bytes: Buffer) => lz4.compress(bytes)],
  zstd: [4, (bytes: Buffer) => zstdCompressSync(bytes)],
} as const;
type Codec = keyof typeof CODECS;

/** Builds a record batch as a broker stores it. */
function buildStoredBatch(messages: OutgoingMessage[], offset: number, codec: Codec): Buffer {
  const plain = encodeBatch(messages, 0);
  const [code, compress] = CODECS[codec];
  const batch = Buffer.concat([plain.subarray(0, RECORDS_OFFSET), compress(plain.subarray(RECORDS_OFFSET))]);
  batch.writeBigInt64BE(BigInt(offset), 0);
  batch.writeInt32BE(batch.length - 12, 8);
  batch.writeInt16BE(code, 21);
  return batch;
}

const codecs = Object.keys(CODECS) as Codec[];
const threeMessages = [0, 1, 2].map((seq) => ({
  seq,
  value: Buffer.from(`{"seq":${seq}}`.repeat(9)),
  seal: Buffer.from("s"),
}));
const bytes = fc.uint8Array({ maxLength: 200 }).map((array) => Buffer.from(array));

test("arbitrary messages round-trip under each codec", async () => {
  const message = fc.record({ seq: fc.nat(), value: bytes, seal: fc.option(bytes, { nil: undefined }) });
  await fc.assert(
    fc.property(fc.array(message, { minLength: 1 }), fc.nat(), fc.constantFrom(...codecs), (sent, from, codec) => {
      expect(decodeBatches(buildStoredBatch(sent, from, codec), from)).toEqual({
        messages: sent.map(({ value, seal }, index) => ({ offset: from + index, value, seal })),
        next: from + sent.length,
      });
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("an lz4 frame of several blocks round-trips", () => {
  const value = Buffer.from("warden ".repeat(700_000));
  expect(decodeBatches(buildStoredBatch([{ seq: 0, value }], 0, "lz4"), 0).messages[0]!.value.equals(value)).toBe(true);
});

test.each(["gzip", "zstd"] as const)(
  "a %s batch that decompresses to over 64 MiB is unreadable, and the next is read",
  (codec) => {
    const oversized = buildStoredBatch([{ seq: 0, value: Buffer.alloc(64 * 2 ** 20) }], 0, codec);
    const { messages, next } = decodeBatches(Buffer.concat([oversized, buildStoredBatch(threeMessages, 1, codec)]), 0);
    expect(messages[0]!.decodeError).toMatch(/offsets 0 to 0 cannot be read: .*67108864 bytes/);
    expect(messages.slice(1).map(({ value }) => value)).toEqual(threeMessages.map(({ value }) => value));
    expect(next).toBe(4);
  },
);

test.each(codecs)("decoding corrupt bytes never throws, hangs or returns an invalid offset: %s", async (codec) => {
  const validBytes = Buffer.concat([
    buildStoredBatch(threeMessages, 10, codec),
    buildStoredBatch(threeMessages, 13, codec),
  ]);
  const edit = fc.tuple(fc.nat(validBytes.length - 1), fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255)));
  await fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 4 }), fc.nat(40), (edits, truncatedCount) => {
      const corruptBytes = Buffer.from(
        validBytes.subarray(0, validBytes.length - (truncatedCount > 20 ? 0 : truncatedCount)),
      );
      for (const [index, byte] of edits) corruptBytes[index] = byte;
      const { messages, next } = decodeBatches(corruptBytes, 10);
      const areOffsetsValid = messages.every(
        ({ offset }) => Number.isSafeInteger(offset) && offset >= 0 && offset < next,
      );
      return areOffsetsValid && Number.isSafeInteger(next) && next >= 10;
    }),
    { seed: 1, numRuns: codec === "lz4" ? 500 : 2000 },
  );
});

test.each<[string, Codec, (batch: Buffer) => unknown]>([
  ["a length of zero", "none", (batch) => batch.writeInt32BE(0, 8)],
  ["a negative length", "none", (batch) => batch.writeInt32BE(-20, 8)],
  ["offsets before the requested one", "none", (batch) => batch.writeBigInt64BE(0n, 0)],
  ["too low a count", "none", (batch) => batch.writeInt32BE(2, 57)],
  ["a seal that runs past the end", "none", (batch) => batch.writeUInt8(40, batch.length - 2)],
  ["an lz4 block of 2 GiB", "lz4", (batch) => batch.writeInt32LE(2 ** 31 - 1, RECORDS_OFFSET + 7)],
])("a batch with %s is unreadable, and the next offset advances", (_, codec, corruptBatch) => {
  const batch = buildStoredBatch(threeMessages, 10, codec);
  corruptBatch(batch);
  const { messages, next } = decodeBatches(batch, 10);
  expect(messages).toEqual([expect.objectContaining({ decodeError: expect.stringContaining("The batch at") })]);
  expect(next).toBeGreaterThan(10);
});
