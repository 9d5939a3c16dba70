import type { ListEntry } from "../../screening/list.ts";
import { createBundleError, getBundleFile, type Bundle } from "./format.ts";

const LIST_PATH_PATTERN = /^lists\/([^/]+)\.jsonl$/;

type ListLine = [id: string, name: string, account: string, ListEntry["kind"], birthDate?: string, country?: string];

export function isListPath(path: string): boolean {
  return LIST_PATH_PATTERN.test(path);
}

/** Serializes a list as JSON Lines, so that a long list can be parsed incrementally. */
export function serializeListFile(name: string, entries: readonly ListEntry[]): [path: string, text: string] {
  const lines = entries.map(({ id, name, account, kind, birth_date = "", country = "" }) => {
    const attributes = birth_date === "" && country === "" ? [] : [birth_date, country];
    return `${JSON.stringify([id, name, account, kind, ...attributes])}\n`;
  });
  return [`lists/${name}.jsonl`, lines.join("")];
}

function* parseListEntries(path: string, bytes: Buffer): Generator<ListEntry> {
  for (let start = 0, end; start < bytes.length; start = end + 1) {
    end = bytes.indexOf("\n", start);
    let fields: unknown;
    try {
      fields = JSON.parse(bytes.toString("utf8", start, end));
    } catch (cause) {
      throw createBundleError(`its ${path} has invalid JSON at byte ${start}`, cause);
    }
    if (
      !Array.isArray(fields) ||
      ![4, 6].includes(fields.length) ||
      fields.some((field) => typeof field !== "string")
    ) {
      throw createBundleError(`its ${path} has a line at byte ${start} that is not an array of 4 or 6 strings`);
    }
    const [id, name, account, kind, birth_date, country] = fields as ListLine;
    yield { id, name, account, kind, ...(birth_date && { birth_date }), ...(country && { country }) };
  }
}

/** Returns the bundle's lists, sorted by name. Entries are parsed lazily. */
export function readBundleLists({ files }: Bundle): [name: string, entries: Iterable<ListEntry>][] {
  return Object.keys(files)
    .filter(isListPath)
    .sort()
    .map((path) => [
      path.replace(LIST_PATH_PATTERN, "$1"),
      parseListEntries(path, getBundleFile({ files }, path).bytes),
    ]);
}
