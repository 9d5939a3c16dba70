import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { WardenError } from "../../shared/errors.ts";
import { formatSuggestion } from "../../shared/yaml-file.ts";
import { PACKAGE_ROOT } from "../../shared/release.ts";
import { listPolicyFiles, PROXY_FILE, SETTINGS_FILE } from "../directory.ts";

/** Each subdirectory is a policy directory for one provider's tool server. */
export const PRESETS_DIRECTORY = join(PACKAGE_ROOT, "presets");

export async function listPresetNames(): Promise<string[]> {
  const entries = await readdir(PRESETS_DIRECTORY, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() ? [entry.name] : [])).sort();
}

/** Returns the text of each file of the preset `name`, by relative path. */
export async function readPreset(name: string): Promise<Record<string, string>> {
  const names = await listPresetNames();
  const normalizedName = name.toLowerCase().replace(/[ _]/g, "-");
  if (!names.includes(normalizedName)) {
    const message = `There is no preset "${name}".${formatSuggestion(normalizedName, names)} The presets are: ${names.join(", ")}.`;
    throw new WardenError("unknown_preset", message);
  }
  const directory = join(PRESETS_DIRECTORY, normalizedName);
  const paths = [SETTINGS_FILE, PROXY_FILE, ...(await listPolicyFiles(directory)).cases];
  const readEntry = async (path: string): Promise<[string, string]> => [
    path,
    await readFile(join(directory, path), "utf8"),
  ];
  return Object.fromEntries(await Promise.all(paths.map(readEntry)));
}
