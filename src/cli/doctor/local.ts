import { existsSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { getActiveKeys, KEY_USES, getKeyFilePath, readKeyFile } from "../../keys/key-file.ts";
import { runOpa, OPA_VERSION } from "../../policy/compiler/opa.ts";
import { formatSuggestion } from "../../shared/yaml-file.ts";
import { Config } from "../../server/config.ts";
import { createFailure, createOkResult, createWarning } from "./finding.ts";
import type { CheckResult } from "./finding.ts";

const YEAR_MS = 365 * 86_400_000;
const MIN_NODE_MAJOR_VERSION = 26;

/** Warns only about likely typos of settings, because other variables with these prefixes may belong to another command. */
export function* checkSettingNames(env: NodeJS.ProcessEnv): Generator<CheckResult> {
  const settingNames = Object.keys(Config.shape);
  for (const name of Object.keys(env).filter(
    (candidate) => /^(WARDEN|KAFKA)_/.test(candidate) && !settingNames.includes(candidate),
  )) {
    const [prefix = ""] = name.split("_");
    const candidateSuffixes = settingNames
      .filter((candidate) => candidate.startsWith(prefix))
      .map((candidate) => candidate.slice(prefix.length + 1));
    const hint = formatSuggestion(name.slice(prefix.length + 1), candidateSuffixes).replace('"', `"${prefix}_`);
    if (hint) yield createWarning(`${name} is not a setting.${hint}`);
  }
}

/** Returns the log's origin. */
export function* checkKeys(homeDirectory: string): Generator<CheckResult, string | undefined> {
  const path = getKeyFilePath(homeDirectory);
  if (!existsSync(path)) {
    yield createOkResult(`${path} does not exist yet. The first start creates the keys.`);
    return undefined;
  }
  const file = readKeyFile(path);
  yield createOkResult(`${path} holds the keys of the log ${file.origin}.`);
  if (process.platform !== "win32" && statSync(path).mode & 0o026) {
    yield createFailure(`Other users may read or change the keys, and so sign any token. Run: chmod 600 ${path}`);
  }
  for (const use of KEY_USES) {
    const staleKey = getActiveKeys(file, use).find(({ created_at }) => Date.now() - Date.parse(created_at) > YEAR_MS);
    if (staleKey)
      yield createWarning(
        `${staleKey.id} is over a year old. Run "warden keys rotate --use ${use}", and retire it later.`,
      );
  }
  return file.origin;
}

export async function* checkTools(): AsyncGenerator<CheckResult> {
  const nodeVersion = process.versions.node;
  yield Number.parseInt(nodeVersion, 10) >= MIN_NODE_MAJOR_VERSION
    ? createOkResult(`Node ${nodeVersion}.`)
    : createFailure(`Node ${nodeVersion} is not supported. Upgrade to Node ${MIN_NODE_MAJOR_VERSION} or later.`);
  const opaResult = await runOpa(["version"], tmpdir()).catch(() => undefined);
  const version = opaResult && /^Version: +v?(\S+)/m.exec(opaResult.stdout)?.[1];
  if (!version) yield createOkResult(`opa is not installed. Version ${OPA_VERSION} is needed only to compile Rego.`);
  else if (version === OPA_VERSION) yield createOkResult(`opa ${version}.`);
  else
    yield createWarning(
      `opa is ${version}. Install ${OPA_VERSION}, or the same Rego builds to another policy version.`,
    );
}
