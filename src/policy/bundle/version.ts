import { hash, subtle } from "node:crypto";
import { MANIFEST_PATH, SIGNATURES_PATH, YAML_PATH, type BundleFiles, type BundleFile } from "./format.ts";

/** Excluded from the version hash, because comments in policy.yaml and signatures do not affect decisions. */
const UNVERSIONED_PATHS = new Set([MANIFEST_PATH, SIGNATURES_PATH, YAML_PATH]);
const ASYNC_HASH_MIN_BYTES = 1 << 20;

export async function createBundleFile(content: Buffer | string): Promise<BundleFile> {
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  if (bytes.length < ASYNC_HASH_MIN_BYTES) return { bytes, sha256: hash("sha256", bytes) };
  return { bytes, sha256: Buffer.from(await subtle.digest("SHA-256", bytes as Buffer<ArrayBuffer>)).toString("hex") };
}

/** Hashes the paths and contents of the files for which `includesPath` returns true. */
export function computeFingerprint(files: BundleFiles, includesPath: (path: string) => boolean): string {
  const paths = Object.keys(files).filter(includesPath).sort();
  return hash("sha256", JSON.stringify(paths.map((path) => [path, files[path]?.sha256])));
}

export function computeBundleVersion(files: BundleFiles): string {
  return computeFingerprint(files, (path) => !UNVERSIONED_PATHS.has(path)).slice(0, 32);
}
