import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { SHIPPED_POLICY } from "./bundle/shipped.ts";
import { listPolicyFiles, SCHEMA_FILE, SETTINGS_FILE } from "./directory.ts";
import { buildEditorSchema } from "./settings/index.ts";

const SCHEMA_LINE = `# yaml-language-server: $schema=./${SCHEMA_FILE}\n`;

/** Writes `contents` and the editor schema to a new or empty `dir`. Returns the relative paths of the written files. */
export async function writePolicyDirectory(dir: string, contents: Record<string, string>): Promise<string[]> {
  const files = { ...contents, [SCHEMA_FILE]: `${JSON.stringify(buildEditorSchema(), null, 2)}\n` };
  try {
    await mkdir(dir, { recursive: true });
    const existingName = (await readdir(dir)).find((name) => !/^(?:\.|readme)/i.test(name));
    if (existingName) throw new Error(`it already contains ${existingName}. Specify a new or empty directory`);
    for (const [path, text] of Object.entries(files)) {
      if (path.split(/[\\/]/).includes("..")) throw new Error(`the path ${path} is outside it`);
      await mkdir(dirname(join(dir, path)), { recursive: true });
      await writeFile(join(dir, path), text, { flag: "wx" });
    }
  } catch (cause) {
    throw new WardenError("folder_unusable", `Cannot write a policy to ${dir}: ${getErrorMessage(cause)}.`, "invalid", {
      cause,
    });
  }
  return Object.keys(files).sort();
}

async function readShippedFiles(): Promise<Record<string, string>> {
  const { lists, cases } = await listPolicyFiles(SHIPPED_POLICY);
  const files: Record<string, string> = {};
  for (const path of [SETTINGS_FILE, ...lists, ...cases])
    files[path] = await readFile(join(SHIPPED_POLICY, path), "utf8");
  return files;
}

/** Writes `files` to `dir`, and links policy.yaml to the editor schema. Default: the shipped settings, list and cases. */
export async function writeStarter(dir: string, files?: Record<string, string>): Promise<string[]> {
  files ??= await readShippedFiles();
  return writePolicyDirectory(dir, { ...files, [SETTINGS_FILE]: SCHEMA_LINE + files[SETTINGS_FILE] });
}
