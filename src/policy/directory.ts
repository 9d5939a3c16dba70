import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { text as joinText } from "node:stream/consumers";
import { streamText } from "../tabular/text.ts";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { getOwnProperty } from "../shared/json.ts";
import type { Settings } from "../gate/settings.ts";
import { loadList, type ListEntry } from "../screening/index.ts";
import type { PolicySource } from "./bundle/index.ts";
import { MAX_YAML_BYTES, PolicyError, formatSuggestion, type Problem } from "../shared/yaml-file.ts";
import { openSettings, parseSettings } from "./settings/index.ts";

export const SETTINGS_FILE = "policy.yaml";
/** The configuration of `warden proxy`. It may be kept with the policy, but is not part of a bundle. */
export const PROXY_FILE = "proxy.yaml";
export const SCHEMA_FILE = "policy.schema.json";

const MAX_FILES = 10_000;
const MAX_DEPTH = 8;
const MAX_LIST_BYTES = 256 * 1024 * 1024;

/** Matches hidden files, operating system metadata, Office lock files and READMEs. */
const SKIPPED_NAMES = /^(?:\.|~\$|readme(?:\.(?:md|txt|rst))?$|thumbs\.db$|desktop\.ini$)/i;
const LIST_PATH_PATTERN = /^lists\/([^/]+)\.csv$/i;
const CASES_PATH_PATTERN = /^cases\/.+\.ya?ml$/i;

/** The files of a policy directory by type, as sorted relative paths. */
export interface PolicyFiles {
  lists: string[];
  cases: string[];
  rego: string[];
  ignored: string[];
  /** The policy directory and its subdirectories. Unlike the file paths, these include the directory's own path. */
  directories: string[];
}

async function* walkDirectory(dir: string, directories: string[], segments: string[] = []): AsyncGenerator<string> {
  if (segments.length > MAX_DEPTH) throw new Error(`it has subdirectories more than ${MAX_DEPTH} deep`);
  if (directories.push(join(dir, ...segments)) > MAX_FILES)
    throw new Error(`it has more than ${MAX_FILES} directories`);
  for (const name of (await readdir(join(dir, ...segments))).sort()) {
    if (SKIPPED_NAMES.test(name)) continue;
    // Follow symbolic links, because Kubernetes mounts each file of a volume as one.
    if ((await stat(join(dir, ...segments, name))).isDirectory())
      yield* walkDirectory(dir, directories, [...segments, name]);
    else yield [...segments, name].join("/");
  }
}

export async function listPolicyFiles(dir: string): Promise<PolicyFiles> {
  const paths: string[] = [];
  const directories: string[] = [];
  try {
    for await (const path of walkDirectory(dir, directories))
      if (paths.push(path) > MAX_FILES) throw new Error(`it has more than ${MAX_FILES} files`);
  } catch (cause) {
    const message = `${dir} cannot be read as a policy directory: ${getErrorMessage(cause)}. "warden init DIR" makes one.`;
    throw new WardenError("no_policy_folder", message, "invalid", { cause });
  }
  if (!paths.includes(SETTINGS_FILE)) {
    const misnamedFile = paths.find((path) => /^policy\.(?:ya?ml|json)(?:\.txt)?$/i.test(path));
    const advice = misnamedFile ? `Rename ${misnamedFile}.` : '"warden init DIR" writes a starter directory.';
    throw new WardenError("no_policy_folder", `${dir} has no ${SETTINGS_FILE}. ${advice}`);
  }
  const files: PolicyFiles = { lists: [], cases: [], rego: [], ignored: [], directories };
  for (const path of paths) {
    if (LIST_PATH_PATTERN.test(path)) files.lists.push(path);
    else if (CASES_PATH_PATTERN.test(path)) files.cases.push(path);
    else if (path.endsWith(".rego")) files.rego.push(path);
    else if (![SETTINGS_FILE, SCHEMA_FILE, PROXY_FILE].includes(path)) files.ignored.push(path);
  }
  return files;
}

async function readText(file: string, maxBytes: number): Promise<string> {
  const stats = await stat(file);
  if (stats.isFile() && stats.size <= maxBytes) return joinText(streamText(file));
  throw new PolicyError([{ file, message: `This must be a plain file of at most ${maxBytes / 2 ** 20} MiB.` }]);
}

/** Reads a YAML or Rego file and converts line endings to LF, so that a Windows checkout builds the same bundle. */
export async function readSource(file: string): Promise<string> {
  const text = (await readText(file, MAX_YAML_BYTES)).replace(/\r\n?/g, "\n");
  const invalidOffset = text.search(/[\0\uFFFD]/);
  if (invalidOffset < 0) return text;
  const line = text.slice(0, invalidOffset).split("\n").length;
  throw new PolicyError([{ file, line, message: "This line is not UTF-8 text. Save the file as UTF-8." }]);
}

function explainIgnoredFile(path: string): string {
  if (/\.(?:csv|tsv|xlsx?|xml)$/i.test(path) || path.startsWith("lists/")) {
    return 'A list is lists/NAME.csv, and "warden lists import" makes one from other files.';
  }
  if (/\.ya?ml$/i.test(path)) return `Settings go in ${SETTINGS_FILE}, and cases in cases/NAME.yaml.`;
  return `A policy directory contains ${SETTINGS_FILE}, lists/*.csv, cases/*.yaml and Rego files.`;
}

/** Runs `work`. If it throws a `WardenError`, appends the error to `problems` and returns undefined. */
export async function collectProblems<T>(
  problems: Problem[],
  file: string,
  work: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof WardenError)) throw error;
    if (error instanceof PolicyError) problems.push(...error.problems);
    else problems.push({ file, message: error.message.replace(file, "").replace(/^[:,]\s*/, "") });
    return undefined;
  }
}

/** Rejects a clearance whose list does not exist. Entry ids are not checked: a removed entry is harmless. */
function checkClearances(settings: Settings, yaml: string, path: string, names: string[]): void {
  if (settings.clearances.every(({ list }) => names.includes(list))) return;
  const file = openSettings(yaml, path);
  for (const [index, { list }] of settings.clearances.entries()) {
    if (names.includes(list)) continue;
    file.addProblem(["clearances", index, "list"], `There is no lists/${list}.csv.${formatSuggestion(list, names)}`);
  }
  file.throwIfInvalid();
}

/** Reads and validates a policy directory. Throws one `PolicyError` with the problems of all its files. */
export async function readPolicyDirectory(dir: string): Promise<PolicySource> {
  const files = await listPolicyFiles(dir);
  const problems: Problem[] = [];
  const getListName = (path: string): string => LIST_PATH_PATTERN.exec(path)?.[1] ?? "";

  const settingsFile = join(dir, SETTINGS_FILE);
  const parsedSettings = await collectProblems(problems, settingsFile, async () => {
    const yaml = await readSource(settingsFile);
    const settings = parseSettings(yaml, settingsFile);
    checkClearances(settings, yaml, settingsFile, files.lists.map(getListName));
    return { settings, yaml };
  });

  const lists: Record<string, ListEntry[]> = {};
  for (const path of files.lists) {
    const [file, name] = [join(dir, path), getListName(path)];
    if (name === "__proto__" || getOwnProperty(lists, name))
      problems.push({ file, message: "Give this list another name." });
    else {
      const entries = await collectProblems(problems, file, async () =>
        loadList(await readText(file, MAX_LIST_BYTES), file),
      );
      lists[name] = entries ?? [];
    }
  }

  const rego: Record<string, string> = {};
  for (const path of files.rego) {
    rego[path] = (await collectProblems(problems, join(dir, path), () => readSource(join(dir, path)))) ?? "";
  }
  for (const path of files.ignored) {
    problems.push({ file: join(dir, path), message: `This file would be ignored. ${explainIgnoredFile(path)}` });
  }
  if (!parsedSettings || problems.length > 0) throw new PolicyError(problems);
  return { ...parsedSettings, lists, rego };
}
