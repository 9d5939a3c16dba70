import { randomInt, randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Records start at multiples of this many bytes, so a 32-bit address covers 64 GiB. */
const ALIGNMENT_BYTES = 16;
const HEADER_BYTES = 4;
const BUFFER_BYTES = 1 << 20;
/** Most records fit in one read of this size. */
const FIRST_READ_BYTES = 1024;

/**
 * A string map in a temporary file. It uses 11 to 22 bytes of memory per key, and is synchronous like the gate.
 * Keys must not contain a line break. The file is unlinked, so the system deletes it when the process exits.
 */
export class DiskMap {
  #fd: number | undefined;
  readonly #seed = randomInt(2 ** 32);
  /** Open addressing. A slot is the key's hash (its top 4 bits are from the first character) and the record address. */
  #slots = new Uint32Array(2 * 1024);
  #usedSlotCount = 0;
  readonly #pending = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  #pendingBytes = ALIGNMENT_BYTES;
  #writtenBytes = 0;
  #readBuffer = Buffer.allocUnsafeSlow(FIRST_READ_BYTES);
  /** The record that `#findSlot` read last. */
  #record = "";

  get(key: string): string | undefined {
    return this.#slots[this.#findSlot(key, this.#hashKey(key)) + 1] === 0
      ? undefined
      : this.#record.slice(key.length + 1);
  }

  set(key: string, value: string): void {
    const hash = this.#hashKey(key);
    const slot = this.#findSlot(key, hash);
    if (this.#slots[slot + 1] === 0) this.#usedSlotCount++;
    this.#slots[slot] = hash;
    this.#slots[slot + 1] = this.#appendRecord(`${key}\n${value}`);
    if (this.#usedSlotCount > this.#slots.length * 0.375) this.#growTable();
  }

  /** Yields the entries whose keys start with the ASCII character `initial`, or all entries if it is omitted. */
  *scanEntries(initial = ""): Generator<[string, string]> {
    const addresses = this.#slots.filter(
      (address, index, slots) =>
        index % 2 === 1 && address !== 0 && (!initial || slots[index - 1]! >>> 28 === (initial.charCodeAt(0) & 15)),
    );
    for (const address of addresses.sort()) {
      const record = this.#readRecord(address);
      const end = record.indexOf("\n");
      if (record.startsWith(initial)) yield [record.slice(0, end), record.slice(end + 1)];
    }
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  #hashKey(key: string): number {
    let hash = this.#seed;
    for (let index = 0; index < key.length; index++) {
      hash = Math.imul(hash ^ key.charCodeAt(index), 0x5bd1e995);
      hash ^= hash >>> 15;
    }
    return ((key.charCodeAt(0) << 28) | (hash & 0x0fffffff)) >>> 0;
  }

  /** Returns the slot of `key`, or the empty slot where it would be inserted. */
  #findSlot(key: string, hash: number): number {
    const slots = this.#slots;
    for (let slot = (hash * 2) & (slots.length - 1); ; slot = (slot + 2) & (slots.length - 1)) {
      const address = slots[slot + 1]!;
      if (address === 0) return slot;
      if (slots[slot] !== hash) continue;
      this.#record = this.#readRecord(address);
      if (this.#record[key.length] === "\n" && this.#record.startsWith(key)) return slot;
    }
  }

  #growTable(): void {
    const oldSlots = this.#slots;
    const slots = (this.#slots = new Uint32Array(oldSlots.length * 2));
    for (let index = 0; index < oldSlots.length; index += 2) {
      if (oldSlots[index + 1] === 0) continue;
      let slot = (oldSlots[index]! * 2) & (slots.length - 1);
      while (slots[slot + 1] !== 0) slot = (slot + 2) & (slots.length - 1);
      slots[slot] = oldSlots[index]!;
      slots[slot + 1] = oldSlots[index + 1]!;
    }
  }

  #appendRecord(record: string): number {
    const bytes = Buffer.byteLength(record);
    const size = Math.ceil((HEADER_BYTES + bytes) / ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    if (this.#pendingBytes + size > BUFFER_BYTES) {
      this.#writeBytes(this.#pending.subarray(0, this.#pendingBytes));
      this.#pendingBytes = 0;
    }
    const address = (this.#writtenBytes + this.#pendingBytes) / ALIGNMENT_BYTES;
    if (address >= 2 ** 32) throw new RangeError("The temporary file for the state exceeds its limit of 64 GiB.");
    const target = size > BUFFER_BYTES ? Buffer.alloc(size) : this.#pending;
    target.writeUInt32LE(bytes, this.#pendingBytes);
    target.write(record, this.#pendingBytes + HEADER_BYTES);
    if (target === this.#pending) this.#pendingBytes += size;
    else this.#writeBytes(target);
    return address;
  }

  #writeBytes(bytes: Buffer): void {
    if (this.#fd === undefined) {
      const path = join(tmpdir(), `warden-${randomUUID()}`);
      this.#fd = openSync(path, "ax+", 0o600);
      unlinkSync(path);
    }
    writeFileSync(this.#fd, bytes);
    this.#writtenBytes += bytes.length;
  }

  #readRecord(address: number): string {
    const position = address * ALIGNMENT_BYTES;
    if (position >= this.#writtenBytes) return decodeRecord(this.#pending, position - this.#writtenBytes);
    readSync(this.#fd!, this.#readBuffer, 0, FIRST_READ_BYTES, position);
    const size = HEADER_BYTES + this.#readBuffer.readUInt32LE(0);
    if (size > FIRST_READ_BYTES) {
      if (size > this.#readBuffer.length) this.#readBuffer = Buffer.allocUnsafeSlow(size);
      readSync(this.#fd!, this.#readBuffer, 0, size, position);
    }
    return decodeRecord(this.#readBuffer, 0);
  }
}

function decodeRecord(buffer: Buffer, index: number): string {
  return buffer.toString("utf8", index + HEADER_BYTES, index + HEADER_BYTES + buffer.readUInt32LE(index));
}
