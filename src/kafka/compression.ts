import { gunzipSync, zstdDecompressSync } from "node:zlib";
import lz4 from "lz4js";
import snappy from "snappyjs";

export const MAX_DECOMPRESSED_BYTES = 64 * 2 ** 20;
export const CODEC = { none: 0, gzip: 1, snappy: 2, lz4: 3, zstd: 4 };
const LZ4 = { magic: 0x184d2204, contentSize: 0x08, blockChecksum: 0x10 };
/** The Java client writes snappy blocks in a stream with this header. Other clients write one bare block. */
const SNAPPY_STREAM = { magic: Buffer.from("\x82SNAPPY\0", "latin1"), headerBytes: 16 };

function decompressSnappy(bytes: Buffer): Buffer {
  const { magic, headerBytes } = SNAPPY_STREAM;
  if (!bytes.subarray(0, magic.length).equals(magic))
    return Buffer.from(snappy.uncompress(bytes, MAX_DECOMPRESSED_BYTES));
  const blocks: Uint8Array[] = [];
  let remainingBytes = MAX_DECOMPRESSED_BYTES;
  for (let position = headerBytes; position < bytes.length;) {
    const end = position + 4 + bytes.readUInt32BE(position);
    const block = snappy.uncompress(bytes.subarray(position + 4, end), remainingBytes);
    blocks.push(block);
    remainingBytes -= block.length;
    position = end;
  }
  return Buffer.concat(blocks);
}

/**
 * lz4js trusts the sizes in a frame, and would take a minute on a block that declares 2 GiB. So the frame is parsed
 * here.
 */
function decompressLz4(frame: Buffer): Buffer {
  if (frame.readUInt32LE(0) !== LZ4.magic) throw new Error("it is not an lz4 frame");
  const flags = frame.readUInt8(4);
  const blockBytes = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7));
  const blocks: { bytes: Buffer; isUncompressed: boolean }[] = [];
  let capacity = 0;
  for (let position = flags & LZ4.contentSize ? 15 : 7; frame.readUInt32LE(position) !== 0;) {
    const isUncompressed = frame.readInt32LE(position) < 0;
    const length = frame.readInt32LE(position) & 0x7fffffff;
    if (length > blockBytes || position + 4 + length > frame.length)
      throw new Error(`an lz4 block declares an invalid length of ${length} bytes`);
    blocks.push({ bytes: frame.subarray(position + 4, position + 4 + length), isUncompressed });
    position += length + (flags & LZ4.blockChecksum ? 8 : 4);
    capacity += blockBytes;
    if (capacity > MAX_DECOMPRESSED_BYTES) throw new Error("it decompresses to more than 64 MiB");
  }
  const output = Buffer.alloc(capacity);
  let end = 0;
  for (const { bytes, isUncompressed } of blocks) {
    end = isUncompressed ? end + bytes.copy(output, end) : lz4.decompressBlock(bytes, output, 0, bytes.length, end);
    if (!(end <= capacity)) throw new Error("an lz4 block is corrupt");
  }
  return output.subarray(0, end);
}

export function decompressRecords(codec: number, bytes: Buffer): Buffer {
  switch (codec) {
    case CODEC.none:
      return bytes;
    case CODEC.gzip:
      return gunzipSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES });
    case CODEC.lz4:
      return decompressLz4(bytes);
    case CODEC.zstd:
      return zstdDecompressSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES });
    case CODEC.snappy:
      return decompressSnappy(bytes);
    default:
      throw new Error(`it is compressed with the unknown codec ${codec}`);
  }
}
