import { stat } from "node:fs/promises";
import { isWorkbook, readTable } from "../../tabular/table.ts";
import { streamText, readPrefix } from "../../tabular/text.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { toIdentifierKey } from "../../gate/payments/account.ts";
import {
  cleanCell,
  rowToEntries,
  LIST_TABLE,
  MAX_CELL_LENGTH,
  formatAttributes,
  toEntries,
  type ListEntry,
} from "../list.ts";
import { OfacCsv, detectOfacPart } from "./ofac-csv.ts";
import type { Party } from "./party.ts";
import { readPublishedTable } from "./tables.ts";
import { readXmlList } from "./xml-lists.ts";

const MAX_FILE_BYTES = 512 * 2 ** 20;
const HEAD_CHARS = 4096;
const USER_TABLE_FORMAT = "table";

export interface Sources {
  entries: ListEntry[];
  /** Each file with its detected format: a publisher's name, or "table". */
  files: { file: string; format: string }[];
  /** Warnings that do not stop the import. */
  notes: string[];
}

async function checkFile(file: string): Promise<void> {
  const createError = (problem: string): WardenError => new WardenError("file_unreadable", `${file}: ${problem}`);
  const stats = await stat(file).catch((cause: unknown) => {
    throw createError(`cannot be read: ${getErrorMessage(cause)}`);
  });
  if (!stats.isFile()) throw createError("is not a regular file.");
  if (stats.size === 0) throw createError("is empty. The download or export may have failed.");
  if (stats.size > MAX_FILE_BYTES) throw createError(`is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB.`);
}

async function readHead(file: string, encoding: string | undefined): Promise<string> {
  if (isWorkbook(file)) return "";
  const chunks = streamText(file, encoding);
  const head = await readPrefix(chunks, HEAD_CHARS);
  await chunks.return(undefined);
  return head.slice(0, HEAD_CHARS);
}

interface MergedParty extends Pick<Party, "kind" | "birthDates" | "countries"> {
  format: string;
  names: Set<string>;
  /** By identifier key. */
  accounts: Map<string, string>;
}

/** Merges the names, accounts and attributes of each party id across files. */
class PartyMerger {
  readonly #byId = new Map<string, MergedParty>();

  add(format: string, { id: rawId, kind, names, accounts, birthDates, countries }: Party): void {
    const id = cleanCell(rawId);
    const party = this.#byId.getOrInsertComputed(id, () => ({
      format,
      kind,
      names: new Set(),
      accounts: new Map(),
      birthDates: [],
      countries: [],
    }));
    // A clearance for one of two parties with the same id would clear the other too.
    if (party.format !== format) {
      throw new WardenError(
        "invalid_list",
        `The id ${id} is in both the ${party.format} and the ${format} file. Import them as two lists.`,
      );
    }
    party.kind ||= kind;
    for (const date of birthDates) if (!party.birthDates.includes(date)) party.birthDates.push(date);
    for (const country of countries) if (!party.countries.includes(country)) party.countries.push(country);
    for (const name of names) party.names.add(cleanCell(name.slice(0, MAX_CELL_LENGTH)));
    party.names.delete("");
    for (const account of accounts.filter(Boolean)) {
      if (!party.accounts.has(toIdentifierKey(account))) party.accounts.set(toIdentifierKey(account), account);
    }
  }

  getEntries(): ListEntry[] {
    return [...this.#byId].flatMap(([id, { kind, names, accounts, birthDates, countries }]) =>
      toEntries({ id, kind, ...formatAttributes(birthDates, countries) }, [...names], [...accounts.values()]),
    );
  }
}

/** Reads publishers' files and users' own tables into one list. The format of each file is detected from its content. */
export async function readSources(files: string[], encoding?: string): Promise<Sources> {
  const parties = new PartyMerger();
  const ofac = new OfacCsv();
  const notes: string[] = [];
  const readFile = async (file: string): Promise<string> => {
    await checkFile(file);
    const head = await readHead(file, encoding);
    const part = detectOfacPart(head, file);
    if (part) {
      await ofac.read(part, streamText(file, encoding), file);
      return `OFAC ${part}`;
    }
    const isXml = /^\s*</.test(head);
    const published = await (isXml
      ? readXmlList(streamText(file, encoding), file)
      : readPublishedTable(head, file, () => streamText(file, encoding)));
    if (published) {
      for (const party of published.parties) parties.add(published.publisher, party);
      notes.push(...published.notes);
      return published.publisher;
    }
    const unused = new Set<string>();
    const table = { ...LIST_TABLE, onUnused: (description: string): void => void unused.add(description) };
    for await (const row of readTable(file, table, { encoding })) {
      for (const { id, kind, name, account, birth_date = "", country = "" } of rowToEntries(row, file)) {
        const attributes = { birthDates: birth_date.split(";"), countries: country.split(";") };
        parties.add(USER_TABLE_FORMAT, { id, kind, names: [name], accounts: [account], ...attributes });
      }
    }
    if (unused.size > 0) notes.push(`${file}: not read: ${[...unused].join(", ")}.`);
    return USER_TABLE_FORMAT;
  };
  const fileFormats: Sources["files"] = [];
  for (const file of files) fileFormats.push({ file, format: await readFile(file) });
  for (const party of ofac.buildParties()) parties.add("OFAC", party);
  if (ofac.parts.has("entries") && !ofac.parts.has("aliases")) {
    notes.push("OFAC's aliases are in a separate file (alt.csv), which was not given. They will not be screened.");
  }
  return { entries: parties.getEntries(), files: fileFormats, notes };
}
