import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Envelope, PolicyBody } from "../gate/events.ts";
import { normalizeIdentifier } from "../shared/text.ts";

// Tracks the published versions that a policy directory is based on. They are stored in a file inside the directory,
// so that they are preserved when it is copied or committed.

export type Activation = Envelope & PolicyBody;

const BASE_FILE = ".warden-base";
/** One directory may be published to several services, and a proposed version may never be activated. */
const MAX_BASE_VERSIONS = 20;

export async function readBaseVersions(dir: string): Promise<string[]> {
  const text = await readFile(join(dir, BASE_FILE), "utf8").catch(() => "");
  return text.match(/^[\da-f]{16,}\b/gm) ?? [];
}

/** Records `version` as the newest base of `dir`. Returns false if the base file cannot be written. */
export async function recordBaseVersion(dir: string, version: string): Promise<boolean> {
  const versions = [...new Set([version, ...(await readBaseVersions(dir))])].slice(0, MAX_BASE_VERSIONS);
  const text = `# Versions published from this directory, newest first. Keep it with the directory.\n${versions.join("\n")}\n`;
  return writeFile(join(dir, BASE_FILE), text).then(
    () => true,
    () => false,
  );
}

/**
 * Returns the activations by users other than `publisher` that publishing `dir` would overwrite. `history` is ordered
 * newest first. If no base version is in `history`, the base is the version that was active when `dir` was created,
 * or at `createdAtMs` if that is given.
 */
export async function findOverwrittenChanges(
  dir: string,
  history: Activation[],
  publisher: string,
  createdAtMs?: number,
): Promise<Activation[]> {
  const activations = history.filter(({ state }) => state === "active");
  const baseIndexes = (await readBaseVersions(dir)).map((base) =>
    activations.findIndex(({ version }) => version === base),
  );
  const baseIndex = baseIndexes.find((index) => index >= 0);
  const { birthtimeMs, mtimeMs } = await stat(dir);
  const laterActivations =
    baseIndex === undefined
      ? activations.filter(({ at }) => Date.parse(at) > (createdAtMs ?? (birthtimeMs || mtimeMs)))
      : activations.slice(0, baseIndex);
  const isPublisher = (name?: string): boolean =>
    name !== undefined && normalizeIdentifier(name) === normalizeIdentifier(publisher);
  // Neither the first activation nor an upgrade of the controls changes anyone's settings.
  const changes = laterActivations.filter(({ previous, upgrade }) => previous !== null && !upgrade);
  return changes.filter(({ by, proposed_by }) => !isPublisher(proposed_by ?? by));
}
