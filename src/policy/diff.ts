import { toCanonicalJson, computeShortDigest } from "../shared/json.ts";
import type { Settings } from "../gate/settings.ts";
import { escapeInvisible } from "../shared/text.ts";
import type { ListEntry } from "../screening/index.ts";
import { TimeSlicer } from "../shared/time-slicer.ts";
import { computeFingerprint } from "./bundle/version.ts";
import { isListPath, readBundleLists } from "./bundle/list-files.ts";
import {
  parseBundleJson,
  CUSTOM_RULES_PREFIX,
  SETTINGS_PATH,
  SHIPPED_RULES_PREFIX,
  type Bundle,
} from "./bundle/format.ts";
import { listStatements, formatPhrase, type Statement } from "./describe.ts";

export interface ListChange {
  name: string;
  /** The row count, or null if the list does not exist in that version. */
  before: number | null;
  after: number | null;
  added_count: number;
  removed_count: number;
  /** At most `maxRows` rows each. */
  added: ListEntry[];
  removed: ListEntry[];
}

export interface PolicyDiff {
  from: string;
  to: string;
  /** One description per change, including list changes. Empty only if the versions are equal. */
  changes: string[];
  lists: ListChange[];
}

export function readBundleSettings(bundle: Bundle): Settings {
  return parseBundleJson<Settings>(bundle, SETTINGS_PATH);
}

/** Hashes the lists, argument schemas and payment mappings. Bundles with equal hashes validate and screen identically. */
export function computeValidationHash(bundle: Bundle): string {
  const { tools, currencies, rates } = readBundleSettings(bundle);
  const mappings = Object.entries(tools).map(([name, { args, payment, variants }]) => [name, args, payment, variants]);
  // The payments of a batch are read when the call is inspected, and depend on these settings too.
  const batchSettings = Object.values(tools).some(({ payment }) => payment?.items) ? [currencies, rates] : [];
  return computeShortDigest(computeFingerprint(bundle.files, isListPath) + toCanonicalJson([mappings, batchSettings]));
}

export function diffSettings(before: Settings, after: Settings): string[] {
  const [oldStatements, newStatements] = [before, after].map(
    (settings) =>
      new Map(listStatements(settings).map((statement) => [`${statement.subject}\n${statement.key}`, statement])),
  ) as [Map<string, Statement>, Map<string, Statement>];
  const changes: [subject: string, words: string][] = [];
  const removedTools = new Set(Object.keys(before.tools).filter((tool) => !Object.hasOwn(after.tools, tool)));
  const addedTools = new Set(Object.keys(after.tools).filter((tool) => !Object.hasOwn(before.tools, tool)));
  for (const tool of removedTools) changes.push([tool, before.tools[tool]?.when ? "variant removed" : "tool removed"]);
  for (const tool of addedTools) changes.push([tool, after.tools[tool]?.when ? "variant added" : "tool added"]);
  for (const [key, statement] of oldStatements) {
    const newStatement = newStatements.get(key);
    if (newStatement && newStatement.value !== statement.value)
      changes.push([statement.subject, `${formatPhrase(statement)} → ${escapeInvisible(newStatement.value)}`]);
    else if (!newStatement && !removedTools.has(statement.subject))
      changes.push([statement.subject, `removed: ${formatPhrase(statement)}`]);
  }
  for (const [key, statement] of newStatements) {
    if (!oldStatements.has(key) && !(statement.detail && addedTools.has(statement.subject)))
      changes.push([statement.subject, `added: ${formatPhrase(statement)}`]);
  }
  const subjects = [...new Set(changes.map(([subject]) => subject))];
  const subjectIndexes = new Map(subjects.map((subject, index) => [subject, index]));
  changes.sort(([a], [b]) => (subjectIndexes.get(a) ?? 0) - (subjectIndexes.get(b) ?? 0));
  return changes.map(([subject, description]) => `${escapeInvisible(subject)}: ${description}`);
}

function getRowKey({ id, name, account, kind, birth_date = "", country = "" }: ListEntry): string {
  return `${id}\n${name}\n${account}\n${kind}\n${birth_date}\n${country}`;
}

/** Yields to the event loop, because the service must keep deciding calls while it compares lists of 500,000 rows. */
async function diffList(name: string, bundles: Bundle[], maxRows: number): Promise<ListChange> {
  const timeSlicer = new TimeSlicer();
  const rowsByBundle: (Map<string, ListEntry> | undefined)[] = [];
  for (const bundle of bundles) {
    const entries = readBundleLists(bundle).find(([listName]) => listName === name)?.[1];
    const rows = new Map<string, ListEntry>();
    for (const entry of entries ?? []) {
      rows.set(getRowKey(entry), entry);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    rowsByBundle.push(entries && rows);
  }
  const [before, after] = rowsByBundle;
  const subtractRows = async (side: typeof before, other: typeof before): Promise<ListEntry[]> => {
    const rows = [];
    for (const [key, entry] of side ?? []) {
      if (!other?.has(key)) rows.push(entry);
      if (timeSlicer.shouldYield()) await timeSlicer.yieldToEventLoop();
    }
    return rows;
  };
  const [added, removed] = [await subtractRows(after, before), await subtractRows(before, after)];
  const counts = { added_count: added.length, removed_count: removed.length };
  const sizes = { before: before?.size ?? null, after: after?.size ?? null };
  return { name, ...sizes, ...counts, added: added.slice(0, maxRows), removed: removed.slice(0, maxRows) };
}

export function formatListEntry({ id, name, account }: ListEntry): string {
  return escapeInvisible(
    [name, account].filter(Boolean).join(", ") + (id === name || id === account ? "" : ` (${id})`),
  );
}

function formatListChange({ name, before, after, added_count, removed_count }: ListChange): string {
  const formatRows = (count: number | null): string => `${count?.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
  const list = `list ${escapeInvisible(name)}`;
  if (before === null) return `${list}: new, with ${formatRows(after)}`;
  if (after === null) return `${list}: removed, with its ${formatRows(before)}`;
  if (added_count + removed_count === 0) return `${list}: the same rows in another order`;
  return `${list}: ${formatRows(added_count)} added, ${formatRows(removed_count)} removed`;
}

function diffRules(before: Bundle, after: Bundle, changed: string[]): string[] {
  const hashShippedFiles = ({ files }: Bundle): string =>
    computeFingerprint(files, (path) => path.startsWith(SHIPPED_RULES_PREFIX));
  const customPaths = changed.filter((path) => path.startsWith(CUSTOM_RULES_PREFIX));
  return [
    ...customPaths.map((path) => {
      const changeType = !before.files[path] ? "added" : !after.files[path] ? "removed" : "changed";
      return `rule ${escapeInvisible(path.slice(CUSTOM_RULES_PREFIX.length))}: ${changeType}`;
    }),
    ...(hashShippedFiles(before) === hashShippedFiles(after)
      ? []
      : ["shipped controls: from another release of Warden"]),
  ];
}

/** Compares two bundles. For each list, the result includes at most `maxRows` added and `maxRows` removed rows. */
export async function diffBundles(before: Bundle, after: Bundle, maxRows = Infinity): Promise<PolicyDiff> {
  const paths = [...new Set([before, after].flatMap(({ files }) => Object.keys(files)))].sort();
  const changed = paths.filter((path) => before.files[path]?.sha256 !== after.files[path]?.sha256);
  const lists: ListChange[] = [];
  for (const name of new Set(
    [before, after].flatMap((bundle) => readBundleLists(bundle).map(([listName]) => listName)),
  )) {
    if (changed.includes(`lists/${name}.jsonl`)) lists.push(await diffList(name, [before, after], maxRows));
  }
  const changes = [
    ...diffSettings(readBundleSettings(before), readBundleSettings(after)),
    ...lists.map(formatListChange),
    ...diffRules(before, after, changed),
  ];
  if (changes.length === 0 && before.version !== after.version) {
    changes.push("The same settings and rules, in another order or from another build.");
  }
  return { from: before.version, to: after.version, changes, lists };
}
