import {
  createBundleError,
  BLOCKED_PATH,
  getBundleFile,
  BUNDLE_FORMAT,
  parseBundleJson,
  MANIFEST_PATH,
  OUTLINE_PATH,
  SETTINGS_PATH,
  WASM_PATH,
  YAML_PATH,
} from "./format.ts";
import type { Bundle, BundleFiles, Manifest } from "./format.ts";
import { computeBundleVersion } from "./version.ts";

const REQUIRED_PATHS = [MANIFEST_PATH, WASM_PATH, OUTLINE_PATH, SETTINGS_PATH, BLOCKED_PATH, YAML_PATH];

/** Validates untrusted `files` against the format and version in their manifest, and returns them as a bundle. */
export function validateBundleFiles(files: BundleFiles): Bundle {
  const manifest = parseBundleJson<Manifest | null>({ files }, MANIFEST_PATH);
  const format = manifest?.metadata?.warden?.format;
  if (format === undefined) throw createBundleError('it was not built by "warden policy build"');
  if (format !== BUNDLE_FORMAT)
    throw createBundleError(`it has format ${JSON.stringify(format)}, and this Warden reads ${BUNDLE_FORMAT}`);
  for (const path of REQUIRED_PATHS) getBundleFile({ files }, path);
  const version = computeBundleVersion(files);
  if (manifest?.revision !== version) throw createBundleError("its files were changed after it was built");
  return { version, files };
}
