import type { XmlHandler } from "./archive.ts";
import type { CellFormats } from "./cell-formats.ts";
import { TextCollector, type SharedStrings } from "./strings.ts";

const MAX_COLUMN_COUNT = 16_384;
const ROW_END = "</row>";
/** A row's start and a cell as Excel writes them: with no formula, entity or white space. */
const PLAIN_ROW_START = /<row r="(\d+)"[^<>/]*>/y;
const PLAIN_CELL = /<c r="([A-Z]{1,3})\d+"(?: s="(\d+)")?(?: t="([sn])")?(?:\/>|><v>([-+.\dE]+)<\/v><\/c>)/y;

export interface SheetRow {
  /** The 1-based row number. */
  line: number;
  /** The trimmed text of each cell, up to the last one that is not empty. */
  record: string[];
}

/** Returns the 0-based column of an address such as "AB12". */
function parseColumnIndex(address: string): number {
  let column = 0;
  for (let index = 0; address.charCodeAt(index) >= 65; index++) column = column * 26 + (address.charCodeAt(index) & 31);
  return column - 1;
}

/** Converts a worksheet's XML to rows of text. Empty rows are omitted. */
export class SheetReader extends TextCollector implements XmlHandler {
  /** The characters and cells of all rows so far. Shared strings and sparse rows make it exceed the XML's size. */
  outputLength = 0;
  readonly #strings: SharedStrings;
  readonly #formats: CellFormats;
  #rows: SheetRow[] = [];
  #row: SheetRow = { line: 0, record: [] };
  #columnIndex = -1;
  #closedRowCount = 0;
  #cellAttributes: Record<string, string> = {};

  constructor(strings: SharedStrings, formats: CellFormats) {
    super();
    this.#strings = strings;
    this.#formats = formats;
  }

  /** Reads plain rows with two patterns, which is faster than the parser. It passes on all other text. */
  onChunk(chunk: string, parse: (text: string) => void): void {
    let [offset, isAfterRow] = [0, false];
    for (let end: number; (end = chunk.indexOf(ROW_END, offset)) >= 0; offset = end + ROW_END.length) {
      if (isAfterRow && this.#readPlainRow(chunk, offset, end)) continue;
      parse(chunk.slice(offset, end));
      // The parser does not close a row if the tag is inside a comment or a CDATA section.
      const closedCount = this.#closedRowCount;
      parse(ROW_END);
      isAfterRow = this.#closedRowCount > closedCount;
    }
    parse(chunk.slice(offset));
  }

  /** Returns false, and adds no row, unless the text from `start` to `end` is a plain row without its end tag. */
  #readPlainRow(chunk: string, start: number, end: number): boolean {
    PLAIN_ROW_START.lastIndex = start;
    const rowStart = PLAIN_ROW_START.exec(chunk);
    if (!rowStart) return false;
    this.#startRow(rowStart[1]);
    for (PLAIN_CELL.lastIndex = PLAIN_ROW_START.lastIndex; PLAIN_CELL.lastIndex < end;) {
      const cell = PLAIN_CELL.exec(chunk);
      if (!cell) return false;
      this.#startCell(cell[1]);
      this.#addCell(cell[4] ?? "", cell[3], cell[2]);
    }
    this.#endRow();
    return true;
  }

  override onOpen(name: string, getAttributes?: () => Record<string, string> | false): void {
    if (name === "c") this.#startCell((this.#cellAttributes = getAttributes!() || {})["r"]);
    else if (name === "row") this.#startRow((getAttributes!() || {})["r"]);
    else super.onOpen(name);
  }

  override onClose(name: string): void {
    super.onClose(name);
    if (name === "c") this.#addCell(this.takeText(), this.#cellAttributes["t"], this.#cellAttributes["s"]);
    else if (name === "row") this.#endRow();
  }

  /** Rows and cells may omit their address, which then follows the previous one. */
  #startRow(address: string | undefined): void {
    this.#row = { line: Number(address) || this.#row.line + 1, record: [] };
    this.#columnIndex = -1;
  }

  #startCell(address: string | undefined): void {
    this.#columnIndex = address ? parseColumnIndex(address) : this.#columnIndex + 1;
    if (this.#columnIndex < this.#row.record.length || this.#columnIndex >= MAX_COLUMN_COUNT)
      throw new Error(`row ${this.#row.line} has a cell that is out of order or beyond column XFD`);
  }

  #addCell(stored: string, type = "n", style = "0"): void {
    const text = stored && this.#formatCell(stored, type, style).trim();
    if (text === "") return;
    const { record } = this.#row;
    this.outputLength += text.length + this.#columnIndex - record.length;
    while (record.length < this.#columnIndex) record.push("");
    record.push(text);
  }

  #endRow(): void {
    this.#closedRowCount++;
    if (this.#row.record.length > 0) this.#rows.push(this.#row);
  }

  #formatCell(stored: string, type: string, style: string): string {
    if (type === "s") return this.#strings.getString(Number(stored));
    if (type === "n") return this.#formats.formatCell(stored, Number(style));
    if (type === "b") return String(stored === "1");
    return type === "d" ? stored.replace(/(?:T00:00:00(?:\.0+)?)?Z?$/, "") : stored;
  }

  /** Returns the rows that were completed since the last call. */
  takeRows(): SheetRow[] {
    return this.#rows.splice(0);
  }
}
