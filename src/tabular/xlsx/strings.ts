import { LRUCache } from "lru-cache";
import { openTemporaryDatabase, SpillList } from "../../shared/spill.ts";
import { MAX_TEXT_LENGTH, type XmlHandler } from "./archive.ts";

const BLOCK_LENGTH = 32;
const MAX_CACHED_BYTES = 8 * 2 ** 20;
const STRING_OVERHEAD_BYTES = 24;

/** Collects the text of a shared string or a cell, without its formula and its phonetic guide. */
export class TextCollector {
  #text = "";
  #isCollecting = false;
  #isPhonetic = false;

  onOpen(name: string): void {
    if (name === "t" || name === "v") this.#isCollecting = !this.#isPhonetic;
    else if (name === "rPh") this.#isPhonetic = true;
  }

  onClose(name: string): void {
    this.#isCollecting = false;
    if (name === "rPh") this.#isPhonetic = false;
  }

  onText(text: string): void {
    if (this.#isCollecting && (this.#text += text).length > MAX_TEXT_LENGTH)
      throw new Error(`it has a cell of over ${MAX_TEXT_LENGTH} characters`);
  }

  /** Returns the text since the last call, with escapes such as "_x000D_" decoded. */
  takeText(): string {
    const text = this.#text;
    this.#text = "";
    return text.includes("_x")
      ? text.replace(/_x([\dA-Fa-f]{4})_/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
      : text;
  }
}

/** The table in which a workbook stores each distinct text once. It can be as large as the sheets, so it is kept on disk. */
export class SharedStrings extends TextCollector implements XmlHandler, Disposable {
  readonly #database = openTemporaryDatabase(2);
  readonly #strings = new SpillList<string>(this.#database, {
    codec: { encode: String, decode: String },
    blockLength: BLOCK_LENGTH,
  });
  /** Writers number the strings in order of first use, so adjacent indexes are read together. */
  readonly #blocks = new LRUCache<number, string[]>({
    maxSize: MAX_CACHED_BYTES,
    sizeCalculation: (block) => block.reduce((sum, text) => sum + text.length + STRING_OVERHEAD_BYTES, 0),
    memoMethod: (blockIndex) => this.#strings.readBlock(blockIndex),
  });

  override onClose(name: string): void {
    super.onClose(name);
    if (name === "si") this.#strings.push(this.takeText());
  }

  getString(index: number): string {
    if (!Number.isInteger(index) || index < 0 || index >= this.#strings.length)
      throw new Error(`a cell refers to the shared string ${index}, but there are ${this.#strings.length}`);
    const blockIndex = Math.floor(index / BLOCK_LENGTH);
    return (this.#blocks.get(blockIndex) ?? this.#blocks.memo(blockIndex))[index % BLOCK_LENGTH]!;
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }
}
