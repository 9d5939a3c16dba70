import { basename } from "node:path";
import { WardenError } from "../../shared/errors.ts";
import { splitLine, streamRecords } from "../../tabular/csv.ts";
import { createTableError, createEncodingError } from "../../tabular/header.ts";
import { extractIdentifiers } from "../identifier.ts";
import { cleanCell } from "../list.ts";
import { parsePartyKind, type Party } from "./party.ts";

/** OFAC's files have no header, and differ in their number of columns. */
const COLUMN_COUNTS = { entries: 12, aliases: 5, addresses: 6, comments: 2 };
export type OfacPart = keyof typeof COLUMN_COUNTS;

/** OFAC ends each file with this byte, on a line of its own. */
const END_OF_FILE = "\x1a";

/** Detects which of OFAC's CSV files begins with `head`. Returns undefined for any other file. */
export function detectOfacPart(head: string, file: string): OfacPart | undefined {
  const cells = splitLine(/^[^\r\n]*/.exec(head)![0], ",");
  if (!/^\d+$/.test(cells[0] ?? "")) return undefined;
  const part = (Object.keys(COLUMN_COUNTS) as OfacPart[]).find(
    (candidate) => COLUMN_COUNTS[candidate] === cells.length,
  );
  return (part === "comments" ? /comments/i.test(basename(file)) : head.includes("-0-")) ? part : undefined;
}

interface SupplementRow {
  file: string;
  line: number;
  id: string;
  name: string;
  remarks: string;
  country: string;
}

/** Joins OFAC's files, which may be given in any order. */
export class OfacCsv {
  readonly parts = new Set<OfacPart>();
  readonly #entries = new Map<string, Party & { remarks: string }>();
  readonly #supplementRows: SupplementRow[] = [];

  async read(part: OfacPart, chunks: AsyncIterable<string>, file: string): Promise<void> {
    this.parts.add(part);
    let isComplete = false;
    for await (const { record, line } of streamRecords(chunks, file, ",")) {
      if (record.some((cell) => cell.trim() !== "")) isComplete = record.some((cell) => cell.includes(END_OF_FILE));
      if (record.every((cell) => cleanCell(cell) === "")) continue;
      if (record.length !== COLUMN_COUNTS[part]) {
        throw createTableError(
          file,
          line,
          `has ${record.length} cells where OFAC's file has ${COLUMN_COUNTS[part]}. It may be truncated.`,
        );
      }
      const id = cleanCell(record[0]!);
      const name = part === "entries" ? record[1]! : part === "aliases" ? record[3]! : "";
      if (name.includes("\uFFFD")) throw createEncodingError(file, line);
      if (part === "entries") {
        const names = [...(this.#entries.get(id)?.names ?? []), name];
        this.#entries.set(id, {
          id,
          kind: parsePartyKind(cleanCell(record[2]!)),
          names,
          accounts: [],
          birthDates: [],
          // The flag of a vessel.
          countries: [cleanCell(record[9]!)],
          remarks: record[11]!,
        });
      } else {
        const [remarks, country] = [part === "comments" ? record[1]! : "", part === "addresses" ? record[4]! : ""];
        this.#supplementRows.push({ file, line, id, name, remarks, country });
      }
    }
    if (!isComplete && part !== "comments") {
      throw new WardenError(
        "invalid_list",
        `${file}: the end-of-file byte (0x1A) that ends OFAC's files is missing, so the file is truncated or was edited. Fetch it again.`,
      );
    }
  }

  buildParties(): Party[] {
    for (const { file, line, id, name, remarks, country } of this.#supplementRows) {
      const entry = this.#entries.get(id);
      if (!entry) {
        throw createTableError(
          file,
          line,
          `entry ${id} is not in the main file. Import this together with the sdn.csv or cons_prim.csv of the same day.`,
        );
      }
      entry.names.push(name);
      entry.countries.push(cleanCell(country));
      // Remarks are truncated at 1,000 characters, even inside a word, and continue in the comments file.
      entry.remarks += remarks;
    }
    return [...this.#entries.values()].map(({ remarks, ...party }) => ({
      ...party,
      accounts: extractIdentifiers(remarks),
      birthDates: remarks.match(/(?<=\bDOB )[^;]+/g) ?? [],
      countries: [...party.countries, ...(remarks.match(/(?<=\b(?:[Nn]ationality|[Cc]itizen) )[^;.]+/g) ?? [])],
    }));
  }
}
