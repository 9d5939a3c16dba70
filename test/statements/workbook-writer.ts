import { strToU8, Zip, ZipDeflate } from "fflate";

const RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const CHUNK_LENGTH = 1 << 16;

/** Joins short texts into chunks that are efficient to write. */
export function* joinChunks(texts: Iterable<string>): Generator<string> {
  let chunk = "";
  for (const text of texts) {
    if ((chunk += text).length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

/** Yields an .xlsx file with one sheet named "March". `parts` maps further paths to their XML, and is written in order. */
export function* writeWorkbookParts(parts: Record<string, Iterable<string>>): Generator<Uint8Array> {
  const output: Uint8Array[] = [];
  const zip = new Zip((_, bytes) => output.push(bytes));
  const allParts = {
    "xl/workbook.xml": [
      `<workbook xmlns:r="${RELATIONSHIPS}"><sheets><sheet name="March" sheetId="1" r:id="r1"/></sheets></workbook>`,
    ],
    "xl/_rels/workbook.xml.rels": [
      `<Relationships><Relationship Id="r1" Type="${RELATIONSHIPS}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`,
    ],
    ...parts,
  };
  for (const [path, texts] of Object.entries(allParts)) {
    const part = new ZipDeflate(path, { level: 1 });
    zip.add(part);
    for (const chunk of joinChunks(texts)) {
      part.push(strToU8(chunk));
      yield* output.splice(0);
    }
    part.push(new Uint8Array(), true);
  }
  zip.end();
  yield* output;
}

/** Yields a workbook as Excel saves it: texts are shared strings that follow the sheet, and dates are styled numbers. */
export function writeWorkbookRows(rows: Iterable<(string | number | Date)[]>): Generator<Uint8Array> {
  const stringIndexes = new Map<string, number>();
  const formatCell = (value: string | number | Date, address: string) => {
    if (value instanceof Date) return `<c r="${address}" s="1"><v>${value.getTime() / 86_400_000 + 25_569}</v></c>`;
    if (typeof value === "number") return `<c r="${address}"><v>${value}</v></c>`;
    return value && `<c r="${address}" t="s"><v>${stringIndexes.getOrInsert(value, stringIndexes.size)}</v></c>`;
  };
  function* writeSheet() {
    yield "<worksheet><sheetData>";
    let line = 0;
    for (const cells of rows) {
      yield `<row r="${++line}">${cells.map((value, column) => formatCell(value, String.fromCharCode(65 + column) + line)).join("")}</row>`;
    }
    yield "</sheetData></worksheet>";
  }
  function* writeStrings() {
    yield "<sst>";
    for (const text of stringIndexes.keys()) yield `<si><t>${text}</t></si>`;
    yield "</sst>";
  }
  return writeWorkbookParts({
    "xl/worksheets/sheet1.xml": writeSheet(),
    "xl/styles.xml": ['<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'],
    "xl/sharedStrings.xml": writeStrings(),
  });
}
