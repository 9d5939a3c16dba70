// A codec for Kafka record batches (magic 2). The kafkajs codec takes about 25 µs per message, longer than deciding a
// call, and fails the whole fetch if it cannot decompress one batch.
import { gzipSync } from "node:zlib";
import crc32c from "crc-32/crc32c.js";
import { getErrorMessage } from "../shared/errors.ts";
import { CODEC, decompressRecords, MAX_DECOMPRESSED_BYTES } from "./compression.ts";

export const SEAL_HEADER = "warden-seal";

export interface OutgoingMessage {
  seq: number;
  value: Buffer;
  seal?: Buffer;
}

export interface Message {
  offset: number;
  value: Buffer;
  seal?: Buffer;
  /**
   * The reason that a batch could not be decoded. Set on one placeholder message, with an empty value, per such batch.
   */
  decodeError?: string;
}

const LENGTH_OFFSET = 8;
const EPOCH_OFFSET = 12;
const MAGIC_OFFSET = 16;
const CRC_OFFSET = 17;
const ATTRIBUTES_OFFSET = 21;
const LAST_DELTA_OFFSET = 23;
const TIMESTAMPS_OFFSET = 27;
const PRODUCER_OFFSET = 43;
const COUNT_OFFSET = 57;
const RECORDS_OFFSET = 61;
const CODEC_MASK = 0x07;
const CONTROL_FLAG = 0x20;
const EMPTY = Buffer.alloc(0);
const sealName = Buffer.from(SEAL_HEADER);

/** An upper bound on the bytes that a record needs in addition to its value and seal. */
export const RECORD_OVERHEAD_BYTES = 64;

function getVarintSize(n: number): number {
  return n < 2 ** 6 ? 1 : n < 2 ** 13 ? 2 : n < 2 ** 20 ? 3 : n < 2 ** 27 ? 4 : 5;
}

const getFieldSize = (length: number): number => getVarintSize(length) + length;

/** Encodes `messages` as one batch. Its records are compressed with gzip if it would exceed `maxPlainBytes`. */
export function encodeBatch(messages: readonly OutgoingMessage[], nowMs: number, maxPlainBytes = Infinity): Buffer {
  const capacity = messages.reduce(
    (n, message) => n + RECORD_OVERHEAD_BYTES + message.value.length + (message.seal?.length ?? 0),
    RECORDS_OFFSET,
  );
  let output = Buffer.allocUnsafe(capacity).fill(0, 0, RECORDS_OFFSET);
  let position = RECORDS_OFFSET;
  const writeVarint = (n: number): void => {
    let rest = n * 2;
    for (; rest > 0x7f; rest >>>= 7) output[position++] = (rest & 0x7f) | 0x80;
    output[position++] = rest;
  };
  const writeField = (bytes: Buffer): void => {
    writeVarint(bytes.length);
    output.set(bytes, position);
    position += bytes.length;
  };
  messages.forEach(({ seq, value, seal }, i) => {
    const key = String(seq);
    const headerBytes = seal ? getFieldSize(sealName.length) + getFieldSize(seal.length) : 0;
    // The attributes, the timestamp delta and the header count take one byte each.
    writeVarint(3 + getVarintSize(i) + getFieldSize(key.length) + getFieldSize(value.length) + headerBytes);
    output[position++] = 0;
    writeVarint(0);
    writeVarint(i);
    writeVarint(key.length);
    for (let k = 0; k < key.length; k++) output[position++] = key.charCodeAt(k);
    writeField(value);
    writeVarint(seal ? 1 : 0);
    if (seal) [sealName, seal].forEach(writeField);
  });
  if (position > maxPlainBytes) {
    output = Buffer.concat([output.subarray(0, RECORDS_OFFSET), gzipSync(output.subarray(RECORDS_OFFSET, position))]);
    output.writeInt16BE(CODEC.gzip, ATTRIBUTES_OFFSET);
    position = output.length;
  }
  output.writeInt32BE(position - EPOCH_OFFSET, LENGTH_OFFSET);
  output.writeInt32BE(-1, EPOCH_OFFSET);
  output[MAGIC_OFFSET] = 2;
  output.writeInt32BE(messages.length - 1, LAST_DELTA_OFFSET);
  output.writeBigInt64BE(BigInt(nowMs), TIMESTAMPS_OFFSET);
  output.writeBigInt64BE(BigInt(nowMs), TIMESTAMPS_OFFSET + 8);
  // No producer id, epoch or sequence: readers deduplicate by `seq`, which also works across a relay failover.
  output.fill(0xff, PRODUCER_OFFSET, COUNT_OFFSET);
  output.writeInt32BE(messages.length, COUNT_OFFSET);
  output.writeInt32BE(crc32c.buf(output.subarray(ATTRIBUTES_OFFSET, position)), CRC_OFFSET);
  return output.subarray(0, position);
}

function decodeRecords(bytes: Buffer, count: number, baseOffset: number, lastOffset: number): Message[] {
  let position = 0;
  const readVarint = (): number => {
    let n = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[position++];
      if (byte === undefined) throw new Error("a record is truncated");
      n += (byte & 0x7f) * scale;
      if (byte < 0x80) return n % 2 === 0 ? n / 2 : -(n + 1) / 2;
    }
  };
  const skipField = (): number => {
    const length = Math.max(0, readVarint());
    position += length;
    if (!(position <= bytes.length)) throw new Error("a record is truncated");
    return position - length;
  };
  const readField = (): Buffer => bytes.subarray(skipField(), position);
  const messages: Message[] = [];
  for (let i = 0; i < count; i++) {
    readVarint();
    position++;
    readVarint();
    const offset = baseOffset + readVarint();
    if (!(offset >= baseOffset && offset <= lastOffset))
      throw new Error(`a record has the offset ${offset}, which is outside the batch`);
    skipField();
    const value = readField();
    let seal: Buffer | undefined;
    for (let headers = readVarint(); headers > 0; headers--) {
      if (readField().equals(sealName)) seal = readField();
      else skipField();
    }
    messages.push({ offset, value, seal });
  }
  if (position !== bytes.length) throw new Error(`it has trailing bytes after its ${count} records`);
  return messages;
}

/** Returns the messages from offset `from` on, and the next offset to fetch. `bytes` may end with a partial batch. */
export function decodeBatches(bytes: Buffer, from: number): { messages: Message[]; next: number } {
  const messages: Message[] = [];
  let next = from;
  let decompressedBytes = 0;
  for (let position = 0; position + RECORDS_OFFSET <= bytes.length && decompressedBytes < MAX_DECOMPRESSED_BYTES / 8;) {
    const end = position + EPOCH_OFFSET + bytes.readInt32BE(position + LENGTH_OFFSET);
    if (end > bytes.length) break;
    const batch = bytes.subarray(position, Math.max(position, end));
    position = end;
    const baseOffset = batch.length < RECORDS_OFFSET ? NaN : Number(batch.readBigInt64BE(0));
    const lastOffset = Number.isNaN(baseOffset) ? NaN : baseOffset + batch.readInt32BE(LAST_DELTA_OFFSET);
    const isHeaderValid = baseOffset >= 0 && lastOffset >= baseOffset && Number.isSafeInteger(lastOffset + 1);
    // A response may start with batches from before the requested offset, but never ends with one.
    if (isHeaderValid && lastOffset < next && end < bytes.length) continue;
    if (!isHeaderValid || lastOffset < next) {
      // The start of the next batch is unknown. Advancing by one offset keeps the reader from refetching this one
      // forever.
      messages.push({ offset: next, value: EMPTY, decodeError: `The batch at offset ${next} has a corrupt header.` });
      return { messages, next: next + 1 };
    }
    next = lastOffset + 1;
    const attributes = batch.readInt16BE(ATTRIBUTES_OFFSET);
    if (attributes & CONTROL_FLAG) continue;
    try {
      const records = decompressRecords(attributes & CODEC_MASK, batch.subarray(RECORDS_OFFSET));
      decompressedBytes += records.length;
      for (const message of decodeRecords(records, batch.readInt32BE(COUNT_OFFSET), baseOffset, lastOffset)) {
        if (message.offset >= from) messages.push(message);
      }
    } catch (error) {
      const unreadable = `The batch at offsets ${baseOffset} to ${next - 1} cannot be read: ${getErrorMessage(error)}.`;
      messages.push({ offset: baseOffset, value: EMPTY, decodeError: unreadable });
    }
  }
  return { messages, next };
}
