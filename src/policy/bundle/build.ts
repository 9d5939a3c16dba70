import { WardenError } from "../../shared/errors.ts";
import { RELEASE } from "../../shared/release.ts";
import * as layout from "./format.ts";
import { getBundleFile, type Bundle, type BundleFiles, type Manifest } from "./format.ts";
import { serializeListFile } from "./list-files.ts";
import type { PolicySource } from "./source.ts";
import { computeFingerprint, createBundleFile, computeBundleVersion } from "./version.ts";
import { compileRego } from "../compiler/compile.ts";
import { buildBlockedIndex } from "./lists.ts";
import { toOpaJson } from "./opa-json.ts";
import { MAX_BUNDLE_BYTES } from "./pack.ts";
import { loadShippedBundle } from "./shipped.ts";
import { isTestPath, mergeWithShippedRego, filterSources } from "./rego-sources.ts";

async function hashFiles(contents: Record<string, Buffer | string>): Promise<BundleFiles> {
  const entries = Object.entries(contents).map(
    async ([path, content]) => [path, await createBundleFile(content)] as const,
  );
  return Object.fromEntries(await Promise.all(entries));
}

function hashRegoFiles(files: BundleFiles): string {
  return computeFingerprint(files, (path) => path.endsWith(".rego"));
}

/** Compiles the Rego, or reuses the output of a bundle in `builds` that has identical Rego sources. */
async function buildRuleFiles(source: PolicySource, builds: Bundle[]): Promise<BundleFiles> {
  const sources = filterSources(mergeWithShippedRego(source.rego), (path) => !isTestPath(path));
  const rego = await hashFiles(sources);
  const reusableBuild = builds.find(({ files }) => hashRegoFiles(files) === hashRegoFiles(rego));
  if (reusableBuild)
    return {
      ...rego,
      [layout.WASM_PATH]: getBundleFile(reusableBuild, layout.WASM_PATH),
      [layout.OUTLINE_PATH]: getBundleFile(reusableBuild, layout.OUTLINE_PATH),
    };
  const { wasm, outline } = await compileRego(sources, source.settings);
  return { ...rego, ...(await hashFiles({ [layout.WASM_PATH]: wasm, [layout.OUTLINE_PATH]: toOpaJson(outline) })) };
}

async function assembleBundle(source: PolicySource, builds: Bundle[]): Promise<Bundle> {
  const files = {
    ...(await buildRuleFiles(source, builds)),
    ...(await hashFiles({
      [layout.SETTINGS_PATH]: toOpaJson(source.settings),
      [layout.YAML_PATH]: source.yaml,
      [layout.BLOCKED_PATH]: toOpaJson(Object.fromEntries(await buildBlockedIndex(source.lists))),
      ...Object.fromEntries(Object.entries(source.lists).map(([name, entries]) => serializeListFile(name, entries))),
    })),
  };
  const bytes = Object.values(files).reduce((sum, file) => sum + file.bytes.length, 0);
  if (bytes > MAX_BUNDLE_BYTES) {
    throw new WardenError(
      "invalid_policy",
      `The policy has ${bytes} bytes, which exceeds the limit of ${MAX_BUNDLE_BYTES / 2 ** 20} MiB.`,
    );
  }
  const version = computeBundleVersion(files);
  // Omit the `wasm` entry, so that an opa binary without a WASM engine evaluates the Rego instead of rejecting the bundle.
  const manifest: Manifest = {
    revision: version,
    roots: [""],
    rego_version: 1,
    metadata: { warden: { format: layout.BUNDLE_FORMAT, release: RELEASE } },
  };
  return { version, files: { ...files, [layout.MANIFEST_PATH]: await createBundleFile(toOpaJson(manifest)) } };
}

/** Builds a bundle. Requires opa only if `source` has custom rules that differ from those of `previous`. */
export async function buildBundle(source: PolicySource, previous?: Bundle): Promise<Bundle> {
  return assembleBundle(source, [await loadShippedBundle(), ...(previous ? [previous] : [])]);
}

/** Builds a bundle and always runs the compiler, without reusing an earlier build. */
export function compileBundle(source: PolicySource): Promise<Bundle> {
  return assembleBundle(source, []);
}
