import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { getBundleFile, YAML_PATH } from "../../policy/bundle/format.ts";
import { buildBundle, unpackBundle, type Bundle, type PolicySource } from "../../policy/bundle/index.ts";
import { verifyCompiledRules } from "../../policy/compiler/provenance.ts";
import { readBundleSettings } from "../../policy/diff.ts";
import { readPolicyDirectory } from "../../policy/directory.ts";
import { parseSettings } from "../../policy/settings/index.ts";
import { WardenError } from "../../shared/errors.ts";
import { toCanonicalJson } from "../../shared/json.ts";
import { PolicyError } from "../../shared/yaml-file.ts";

/** The compiler reports paths relative to the policy directory. This prefixes those in `error` with `directory`. */
export function resolveProblemPaths(directory: string, error: unknown): unknown {
  if (!(error instanceof PolicyError)) return error;
  return new PolicyError(error.problems.map((problem) => ({ ...problem, file: join(directory, problem.file) })));
}

/** Builds a bundle from `directory`. Rules that are the same as in `activeBundle` are not compiled again. */
export async function buildPolicyDirectory(
  directory: string,
  activeBundle?: Bundle,
): Promise<{ source: PolicySource; bundle: Bundle }> {
  const source = await readPolicyDirectory(directory);
  try {
    return { source, bundle: await buildBundle(source, activeBundle) };
  } catch (error) {
    throw resolveProblemPaths(directory, error);
  }
}

/** Whether `path` is a packed bundle rather than a policy directory. Throws if it is a YAML file. */
export async function isBundleFile(path: string): Promise<boolean> {
  if (!(await stat(path).catch(() => undefined))?.isFile()) return false;
  if (!/\.ya?ml$/i.test(path)) return true;
  throw new WardenError("no_policy_folder", `Pass the directory that contains ${path}, not the file.`);
}

/** Unpacks the bundle file at `path`, or builds the policy directory at `path`. */
export async function readBundleFromPath(path: string, activeBundle?: Bundle): Promise<Bundle> {
  if (await isBundleFile(path)) return unpackBundle(await readFile(path));
  return (await buildPolicyDirectory(path, activeBundle)).bundle;
}

export interface UploadedBundle {
  bundle: Bundle;
  /** False if the bundle has custom rules, and this host has no opa to compile them again. */
  areRulesVerified: boolean;
}

/** People review policy.yaml but the gate reads the compiled settings, so a bundle in which they differ is rejected. */
export async function decodeUploadedBundle(base64: string): Promise<UploadedBundle> {
  const bundle = await unpackBundle(Buffer.from(base64, "base64"));
  const yamlSettings = parseSettings(getBundleFile(bundle, YAML_PATH).bytes.toString());
  if (toCanonicalJson(yamlSettings) === toCanonicalJson(readBundleSettings(bundle))) {
    return { bundle, areRulesVerified: await verifyCompiledRules(bundle) };
  }
  throw new WardenError(
    "invalid_bundle",
    "The bundle's compiled settings do not match its policy.yaml. Build it again with this release of Warden.",
  );
}
