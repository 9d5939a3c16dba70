import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readTable } from "../tabular/table.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { compareLists, type ListChanges } from "./changes.ts";
import { rowToEntries, formatList, LIST_TABLE, type ListEntry } from "./list.ts";
import { readSources, type Sources } from "./publishers/index.ts";

export interface ImportOptions {
  policy: string;
  name: string;
  encoding?: string | undefined;
  confirmRemovals?: boolean | undefined;
  dryRun?: boolean | undefined;
}

export interface ImportResult extends ListChanges, Omit<Sources, "entries"> {
  list: string;
  file: string;
  entries: number;
  names: number;
  accounts: number;
  /** Whether the list was left unchanged because its removals need confirmation. */
  held: boolean;
  written: boolean;
}

const LIST_NAME = /^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,63}$/u;

async function readCurrentList(file: string, options: ImportOptions): Promise<ListEntry[]> {
  const entries: ListEntry[] = [];
  try {
    for await (const row of readTable(file, LIST_TABLE)) entries.push(...rowToEntries(row, file));
    return entries;
  } catch (cause) {
    if (options.confirmRemovals) return [];
    const advice = "So the new list cannot be compared with it. Fix it, or replace it with --confirm-removals.";
    throw new WardenError("invalid_list", `${getErrorMessage(cause)} ${advice}`, "invalid", { cause });
  }
}

/** Replaces `file` atomically. Readers of the policy directory skip hidden files, so they never see the temporary file. */
async function replaceFile(directory: string, file: string, text: string): Promise<void> {
  const temporaryFile = join(directory, `.${randomUUID()}.tmp`);
  try {
    await mkdir(directory, { recursive: true });
    await writeFile(temporaryFile, text, { flush: true });
    await rename(temporaryFile, file);
  } catch (cause) {
    await rm(temporaryFile, { force: true }).catch(() => undefined);
    throw new WardenError("list_not_written", `${file} cannot be written: ${getErrorMessage(cause)}`, "invalid", {
      cause,
    });
  }
}

/** Converts `files` to `lists/NAME.csv` in the policy directory. Large removals require `options.confirmRemovals`. */
export async function importList(files: string[], options: ImportOptions): Promise<ImportResult> {
  const list = options.name.replace(/\.csv$/i, "");
  if (!LIST_NAME.test(list)) {
    const rule = "Use up to 64 letters, digits, spaces, dots, hyphens or underscores.";
    throw new WardenError("invalid_list_name", `${JSON.stringify(options.name)} is not a valid list name. ${rule}`);
  }
  const { entries, ...sources } = await readSources(files, options.encoding);
  const directory = join(options.policy, "lists");
  const listFileNames = (path: string): Promise<string[]> => readdir(path).catch(() => []);
  // File names are case-insensitive on Windows and macOS, so list names are case-insensitive on every platform.
  const existing = (await listFileNames(directory)).find((name) => name.toLowerCase() === `${list.toLowerCase()}.csv`);
  const file = join(directory, existing ?? `${list}.csv`);
  if (!(await listFileNames(options.policy)).includes("policy.yaml")) {
    sources.notes.push(`${options.policy} has no policy.yaml, so nothing uses this list yet. Check the path.`);
  }
  const changes = compareLists(existing ? await readCurrentList(file, options) : [], entries);
  const held = changes.shrunken !== undefined && !options.confirmRemovals;
  const written = !held && !options.dryRun;
  if (written) await replaceFile(directory, file, formatList(entries));
  return {
    list: existing?.slice(0, -".csv".length) ?? list,
    file,
    entries: new Set(entries.map(({ id }) => id)).size,
    names: entries.filter(({ name }) => name !== "").length,
    accounts: entries.filter(({ account }) => account !== "").length,
    held,
    written,
    ...sources,
    ...changes,
  };
}
