import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { ExternalCheckpoint } from "../../audit/verify/verdict.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { streamText } from "../../tabular/text.ts";
import { createSigner, parseCheckpoint, parseVerifierKey } from "../../merkle/index.ts";
import type { Config } from "../../server/config.ts";

const MAX_FILE_BYTES = 2 ** 20;

/** Reads `path` and undoes the encoding and whitespace changes that editors, mail clients and Windows shells make. */
async function readNormalizedText(path: string): Promise<string> {
  if ((await stat(path)).size > MAX_FILE_BYTES) throw new Error("It is larger than 1 MiB.");
  let text = "";
  for await (const chunk of streamText(path)) text += chunk;
  return `${text.replace(/[ \t]*(\r\n?|\n)/g, "\n").trim()}\n`;
}

/** Each of `values` is a verifier key, or the path of a file with one key per line. */
export async function readVerifierKeys(values: readonly string[]): Promise<string[]> {
  const keys: string[] = [];
  for (const value of values) {
    const isFile = existsSync(value);
    try {
      const text = isFile ? await readNormalizedText(value) : value;
      for (const key of text.trim().split(/\s+/)) keys.push(parseVerifierKey(key).text);
    } catch (error) {
      // The value is not quoted unless it names a file: it could be a private key, given by mistake.
      const problem = isFile
        ? `${value} is not a file of verifier keys.`
        : "The key given is neither a file nor a verifier key.";
      throw new WardenError("bad_key", `${problem} ${getErrorMessage(error)}`);
    }
  }
  return keys;
}

/** Uses `keyArguments`, then WARDEN_LOG_KEY, then the keys in WARDEN_HOME. Never trusts keys supplied with the log. */
export async function resolveVerifierKeys(config: Config, keyArguments: readonly string[] = []): Promise<string[]> {
  if (keyArguments.length > 0) return readVerifierKeys(keyArguments);
  if (config.WARDEN_LOG_KEY !== undefined) return readVerifierKeys([config.WARDEN_LOG_KEY]);
  const [{ Keys }, { getKeyFilePath }] = await Promise.all([
    import("../../keys/keys.ts"),
    import("../../keys/key-file.ts"),
  ]);
  if (!existsSync(getKeyFilePath(config.WARDEN_HOME))) {
    throw new WardenError(
      "no_keys",
      "Pass the log's verifier key with --key or WARDEN_LOG_KEY. `warden audit key` prints it.",
    );
  }
  const keys = new Keys(getKeyFilePath(config.WARDEN_HOME));
  return createSigner(keys.origin, keys.logKeys).verifierKeys;
}

/** Each of `paths` is a checkpoint file or a directory of checkpoint files. */
export async function readCheckpoints(paths: readonly string[] = []): Promise<ExternalCheckpoint[]> {
  const checkpoints: ExternalCheckpoint[] = [];
  for (const path of paths) {
    let name = path;
    try {
      const fileNames = (await stat(path)).isDirectory() ? await readdir(path) : undefined;
      const files = fileNames?.filter((file) => /checkpoint/i.test(file)).map((file) => join(path, file)) ?? [path];
      if (files.length === 0) throw new Error('No file in the directory has "checkpoint" in its name.');
      for (name of files) checkpoints.push({ name, checkpoint: parseCheckpoint(await readNormalizedText(name)) });
    } catch (error) {
      throw new WardenError("bad_checkpoint", `Cannot use ${name}. ${getErrorMessage(error)}`);
    }
  }
  return checkpoints;
}
