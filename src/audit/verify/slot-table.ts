import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HASH_BYTES, type Hash } from "../../merkle/index.ts";

const [HAS_LEAF, HAS_ROOT, SEEN] = [1, 2, 4];
const LEAF_OFFSET = 1;
const ROOT_OFFSET = LEAF_OFFSET + HASH_BYTES;
const TIME_OFFSET = ROOT_OFFSET + HASH_BYTES;
const SLOT_BYTES = TIME_OFFSET + 8;
const PAGE_SLOTS = 1024;
const PAGE_BYTES = PAGE_SLOTS * SLOT_BYTES;

/** Stores the verification state of each log position. Beyond `maxPages` (about 19 MB), it spills to a temporary file. */
export class SlotTable {
  readonly #maxPages: number;
  readonly #pages = new Map<number, Buffer>();
  /** The file offset of each spilled page, by page index. */
  readonly #spillOffsets = new Map<number, number>();
  #fileDescriptor: number | undefined;
  #pageIndex = -1;
  #page: Buffer = Buffer.alloc(0);

  constructor(maxPages = 256) {
    this.#maxPages = maxPages;
  }

  getLeaf(seq: number): Hash | undefined {
    return this.#readHash(seq, HAS_LEAF, LEAF_OFFSET);
  }

  setLeaf(seq: number, leaf: Hash): void {
    const slotOffset = this.#setFlag(seq, HAS_LEAF);
    this.#page.write(leaf, slotOffset + LEAF_OFFSET, "binary");
  }

  /** Returns the signed root of the tree whose last leaf is `seq`. */
  getRoot(seq: number): Hash | undefined {
    return this.#readHash(seq, HAS_ROOT, ROOT_OFFSET);
  }

  setRoot(seq: number, root: Hash): void {
    const slotOffset = this.#setFlag(seq, HAS_ROOT);
    this.#page.write(root, slotOffset + ROOT_OFFSET, "binary");
  }

  /** Returns the event's time, or undefined if the event has not been seen. */
  getEventTime(seq: number): number | undefined {
    const slotOffset = this.#findSlot(seq, SEEN);
    return slotOffset === undefined ? undefined : this.#page.readDoubleLE(slotOffset + TIME_OFFSET);
  }

  markSeen(seq: number, atMs: number): void {
    const slotOffset = this.#setFlag(seq, SEEN);
    this.#page.writeDoubleLE(atMs, slotOffset + TIME_OFFSET);
  }

  close(): void {
    if (this.#fileDescriptor !== undefined) closeSync(this.#fileDescriptor);
    this.#fileDescriptor = undefined;
  }

  #readHash(seq: number, flag: number, fieldOffset: number): Hash | undefined {
    const slotOffset = this.#findSlot(seq, flag);
    return slotOffset === undefined
      ? undefined
      : this.#page.toString("binary", slotOffset + fieldOffset, slotOffset + fieldOffset + HASH_BYTES);
  }

  /** Never allocates a page, so that looking up a forged `seq` uses no memory. */
  #findSlot(seq: number, flag: number): number | undefined {
    const pageIndex = Math.floor(seq / PAGE_SLOTS);
    if (pageIndex !== this.#pageIndex && !this.#pages.has(pageIndex) && !this.#spillOffsets.has(pageIndex))
      return undefined;
    const slotOffset = this.#selectSlot(seq);
    return (this.#page[slotOffset] as number) & flag ? slotOffset : undefined;
  }

  #setFlag(seq: number, flag: number): number {
    const slotOffset = this.#selectSlot(seq);
    (this.#page[slotOffset] as number) |= flag;
    return slotOffset;
  }

  #selectSlot(seq: number): number {
    const pageIndex = Math.floor(seq / PAGE_SLOTS);
    if (pageIndex !== this.#pageIndex) {
      this.#page = this.#pages.get(pageIndex) ?? this.#loadPage(pageIndex);
      this.#pageIndex = pageIndex;
    }
    return (seq % PAGE_SLOTS) * SLOT_BYTES;
  }

  #loadPage(pageIndex: number): Buffer {
    const page = this.#pages.size < this.#maxPages ? Buffer.alloc(PAGE_BYTES) : this.#spillOldestPage();
    const fileOffset = this.#spillOffsets.get(pageIndex);
    if (fileOffset === undefined) page.fill(0);
    else readSync(this.#fileDescriptor as number, page, 0, PAGE_BYTES, fileOffset);
    this.#pages.set(pageIndex, page);
    return page;
  }

  #spillOldestPage(): Buffer {
    if (this.#fileDescriptor === undefined) {
      const directory = mkdtempSync(join(tmpdir(), "warden-verify-"));
      this.#fileDescriptor = openSync(join(directory, "slots"), "w+");
      // Unlink the open file, so that it is removed even if the process crashes.
      rmSync(directory, { recursive: true });
    }
    const [pageIndex, page] = this.#pages.entries().next().value as [number, Buffer];
    const fileOffset = this.#spillOffsets.get(pageIndex) ?? this.#spillOffsets.size * PAGE_BYTES;
    if (writeSync(this.#fileDescriptor, page, 0, PAGE_BYTES, fileOffset) < PAGE_BYTES)
      throw new Error(`${tmpdir()} is full.`);
    this.#spillOffsets.set(pageIndex, fileOffset);
    this.#pages.delete(pageIndex);
    return page;
  }
}
