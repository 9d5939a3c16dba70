import { posix } from "node:path";
import { decodeXML } from "entities";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { WorkbookArchive } from "./archive.ts";
import { CellFormats } from "./cell-formats.ts";
import { SheetReader, type SheetRow } from "./sheet.ts";
import { SharedStrings } from "./strings.ts";

export type { SheetRow };

// The streaming .xlsx packages hold all shared strings in memory, and ignore the number formats that keep an account's
// leading zeros. So this reader combines a ZIP library and a SAX parser.

const MAX_RELATIONSHIP_COUNT = 10_000;

interface Manifest {
  sheets: { name: string; path: string }[];
  stylesPath: string;
  stringsPath: string;
  uses1904Dates: boolean;
}

async function readManifest(archive: WorkbookArchive): Promise<Manifest> {
  const manifest: Manifest = {
    sheets: [],
    stylesPath: "xl/styles.xml",
    stringsPath: "xl/sharedStrings.xml",
    uses1904Dates: false,
  };
  const relationships = new Map<string | undefined, { kind: string; path: string }>();
  await archive.readPart("xl/_rels/workbook.xml.rels", {
    onOpen(_, getAttributes) {
      const { Id: id, Type: type = "", Target: target = "" } = getAttributes() || {};
      const [kind, path] = [posix.basename(type), posix.resolve("/xl", decodeXML(target)).slice(1)];
      if (relationships.set(id, { kind, path }).size > MAX_RELATIONSHIP_COUNT)
        throw new Error(`it has more than ${MAX_RELATIONSHIP_COUNT} sheets and links`);
      if (kind === "styles") manifest.stylesPath = path;
      if (kind === "sharedStrings") manifest.stringsPath = path;
    },
  });
  await archive.readPart("xl/workbook.xml", {
    onOpen(element, getAttributes) {
      const attributes = getAttributes() || {};
      if (element === "workbookPr") manifest.uses1904Dates ||= /^(?:1|true)$/.test(attributes["date1904"] ?? "");
      if (element !== "sheet") return;
      const name = decodeXML(attributes["name"] ?? "");
      const id = Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1];
      const relationship = id === undefined ? undefined : relationships.get(id);
      if (!relationship || manifest.sheets.some(({ path }) => path === relationship.path))
        throw new Error(`the sheet ${JSON.stringify(name)} has no part of its own`);
      // A chart sheet has no cells.
      if (relationship.kind !== "chartsheet") manifest.sheets.push({ name, path: relationship.path });
    },
  });
  return manifest;
}

/** Yields the rows of each sheet in batches, in constant memory. The last batch of a sheet may be empty. */
export async function* streamSheets(
  path: string,
  file: string,
  maxUnpackedBytes: number,
): AsyncGenerator<{ sheet: string; rows: SheetRow[]; isLastBatch: boolean }> {
  try {
    using archive = await WorkbookArchive.open(path, maxUnpackedBytes);
    using strings = new SharedStrings();
    const { sheets, stylesPath, stringsPath, uses1904Dates } = await readManifest(archive);
    const formats = new CellFormats(uses1904Dates);
    if (archive.hasPart(stylesPath)) await archive.readPart(stylesPath, formats);
    if (archive.hasPart(stringsPath)) await archive.readPart(stringsPath, strings);
    let remainingLength = maxUnpackedBytes;
    for (const { name: sheet, path: sheetPath } of sheets) {
      const reader = new SheetReader(strings, formats);
      await using steps = archive.streamPart(sheetPath, reader);
      while (!(await steps.next()).done) {
        if (reader.outputLength > remainingLength)
          throw new Error(`its cells have more than ${maxUnpackedBytes / 2 ** 20} MiB of text`);
        yield { sheet, rows: reader.takeRows(), isLastBatch: false };
      }
      remainingLength -= reader.outputLength;
      yield { sheet, rows: reader.takeRows(), isLastBatch: true };
    }
  } catch (cause) {
    const problem = `cannot be read as an .xlsx workbook: ${getErrorMessage(cause)}`;
    throw new WardenError("file_unreadable", `${file}: ${problem}`, "invalid", { cause });
  }
}
