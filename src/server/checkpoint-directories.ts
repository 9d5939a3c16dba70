import { hash } from "node:crypto";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { statSync } from "node:fs";
import type { Logger } from "pino";
import { CheckpointFile } from "../journal/loss/checkpoint-files.ts";
import { getErrorMessage } from "../shared/errors.ts";
import { throttleErrorLog } from "../telemetry/throttle.ts";
import type { CleanupStack } from "./cleanup-stack.ts";
import type { Config } from "./config.ts";

/** Whether `path` is missing or belongs to this user. Any user can create a path in the temporary directory. */
function isOwnPath(path: string): boolean {
  const ownerId = statSync(path, { throwIfNoEntry: false })?.uid;
  return ownerId === undefined || ownerId === (process.getuid?.() ?? ownerId);
}

function findUserStateDirectory(): string | undefined {
  try {
    return process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  } catch {
    // The user has no entry in the password database, as in some containers.
    return undefined;
  }
}

/**
 * Lists where the newest checkpoint is saved. By default there is a copy outside WARDEN_HOME, because restoring the
 * embedded database replaces that whole directory. `fallback` is written only if no `durable` directory is writable.
 */
export function listCheckpointDirectories(config: Config): { durable: string[]; fallback: string[] } {
  const home = resolve(config.WARDEN_HOME);
  const name = `warden-${hash("sha256", home).slice(0, 16)}`;
  const userDirectory = findUserStateDirectory();
  const defaults = [join(home, "heads"), ...(userDirectory === undefined ? [] : [join(userDirectory, "warden", name)])];
  return {
    durable: config.WARDEN_STATE_DIR === undefined ? defaults : [resolve(config.WARDEN_STATE_DIR)],
    fallback: [join(tmpdir(), name)].filter(isOwnPath),
  };
}

/** Opens this process's checkpoint file in each writable directory. */
export function openCheckpointFiles(config: Config, log: Logger, cleanup: CleanupStack): CheckpointFile[] {
  const onError = throttleErrorLog((error) =>
    log.error({ error: getErrorMessage(error) }, "The newest checkpoint could not be saved"),
  );
  const openFile = (directory: string): CheckpointFile[] => {
    try {
      const file = new CheckpointFile(directory, onError);
      cleanup.defer(() => file.close());
      return [file];
    } catch (error) {
      log.debug({ directory, error: getErrorMessage(error) }, "The directory is not writable");
      return [];
    }
  };
  const { durable, fallback } = listCheckpointDirectories(config);
  const files = durable.flatMap(openFile);
  if (files.length > 0) return files;
  log.warn(formatUnwritableMessage(durable));
  return fallback.flatMap(openFile);
}

export function formatUnwritableMessage(directories: string[]): string {
  return `Warden cannot write to ${directories.join(" or ")}, so lost commits may go undetected after a restart. Set WARDEN_STATE_DIR to a writable, persistent directory.`;
}
