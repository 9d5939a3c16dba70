import { decodeXML } from "entities";
import { isDateFormat } from "numfmt";
import { DAY_MS } from "../../shared/duration.ts";
import type { XmlHandler } from "./archive.ts";

/** Spreadsheets store 15 significant digits. Further digits are floating-point error. */
const SIGNIFICANT_DIGITS = 15;
/** Excel allows 65,490 cell styles, and formats of 255 characters. */
const MAX_STYLE_COUNT = 1 << 17;
const MAX_FORMAT_LENGTH = 255;
/** A later serial date has a five-digit year in one of the two date systems. */
const MAX_SERIAL_DATE = 2_957_000;
/** The ids of the built-in date and time formats, including those of East Asian locales. */
const BUILT_IN_DATE_ID = /^(?:1[4-9]|2[0-27-9]|3[0-6]|4[5-7]|5[0-8])$/;

/** A date, or the width to which a number is padded with zeros, such as 8 for "00000000" and "0000 0000". */
type CellFormat = "date" | number;

function parseFormatCode(code: string): CellFormat {
  const digits = code.replace(/["\\\s-]/g, "");
  return /^0{2,}$/.test(digits) ? digits.length : isDateFormat(code) ? "date" : 0;
}

/** A number with over 15 digits keeps its exponent, so that callers can detect rounding. */
function formatNumber(value: number): string {
  const rounded = Number(value.toPrecision(SIGNIFICANT_DIGITS));
  return Math.abs(rounded) >= 10 ** SIGNIFICANT_DIGITS ? rounded.toExponential().toUpperCase() : String(rounded);
}

/** Reads a workbook's styles, and converts its numeric cells to text. */
export class CellFormats implements XmlHandler {
  readonly #epochMs: number;
  readonly #customFormats = new Map<string, CellFormat>();
  readonly #formatsByStyle: CellFormat[] = [];
  #section = "";
  /** Consecutive rows mostly have the same date. */
  #lastDate = { serial: NaN, text: "" };

  /** `uses1904Dates` is the date system of early Excel versions for the Mac. */
  constructor(uses1904Dates: boolean) {
    this.#epochMs = uses1904Dates ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, 30);
  }

  onOpen(name: string, getAttributes: () => Record<string, string> | false): void {
    if (name === "numFmts" || name === "cellXfs") this.#section = name;
    const { numFmtId = "0", formatCode = "" } = getAttributes() || {};
    if (name === "numFmt" && this.#section === "numFmts")
      this.#customFormats.set(numFmtId, parseFormatCode(decodeXML(formatCode).slice(0, MAX_FORMAT_LENGTH)));
    if (name === "xf" && this.#section === "cellXfs")
      this.#formatsByStyle.push(this.#customFormats.get(numFmtId) ?? (BUILT_IN_DATE_ID.test(numFmtId) ? "date" : 0));
    if (this.#customFormats.size + this.#formatsByStyle.length > MAX_STYLE_COUNT)
      throw new Error(`it has more than ${MAX_STYLE_COUNT} styles`);
  }

  onClose(name: string): void {
    if (name === this.#section) this.#section = "";
  }

  /** Returns a time of day, a date, or both, in ISO 8601 with no zone. */
  #formatDate(serial: number): string {
    if (serial === this.#lastDate.serial) return this.#lastDate.text;
    const iso = new Date(this.#epochMs + Math.round((serial * DAY_MS) / 1000) * 1000).toISOString().slice(0, 19);
    this.#lastDate = { serial, text: serial < 1 ? iso.slice(11) : iso.replace("T00:00:00", "") };
    return this.#lastDate.text;
  }

  /** Formats the `stored` number of a cell. It keeps the zeros of a padding format, as in the account 00123456. */
  formatCell(stored: string, styleIndex: number): string {
    const value = Number(stored);
    if (stored.trim() === "" || !Number.isFinite(value)) return stored;
    const format = this.#formatsByStyle[styleIndex] ?? 0;
    if (format === "date" && value >= 0 && value < MAX_SERIAL_DATE) return this.#formatDate(value);
    const text = stored.length < SIGNIFICANT_DIGITS && Math.abs(value) < 1e14 ? String(value) : formatNumber(value);
    return format !== "date" && format > 0 && /^\d+$/.test(text) ? text.padStart(format, "0") : text;
  }
}
