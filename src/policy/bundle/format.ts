import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";

export interface BundleFile {
  readonly bytes: Buffer;
  /** The SHA-256 digest of `bytes`, in hexadecimal. */
  readonly sha256: string;
}

export type BundleFiles = Readonly<Record<string, BundleFile>>;

/** The files of an OPA bundle, by path. */
export interface Bundle {
  readonly version: string;
  readonly files: BundleFiles;
}

export const BUNDLE_FORMAT = 1;

export const MANIFEST_PATH = ".manifest";
export const SIGNATURES_PATH = ".signatures.json";
export const WASM_PATH = "policy.wasm";
/** The result of static analysis of the Rego. See `Outline`. */
export const OUTLINE_PATH = "outline.json";
export const SETTINGS_PATH = "settings/data.json";
/** Read only by opa. Warden rebuilds this data from the lists, so that list keys and calls get the same normalization. */
export const BLOCKED_PATH = "blocked/data.json";
export const YAML_PATH = "policy.yaml";
export const SHIPPED_RULES_PREFIX = "warden/";
export const CUSTOM_RULES_PREFIX = "own/";

export function createBundleError(reason: string, cause?: unknown): WardenError {
  return new WardenError("invalid_bundle", `The bundle cannot be used: ${reason}.`, "invalid", { cause });
}

export function getBundleFile({ files }: Pick<Bundle, "files">, path: string): BundleFile {
  const file = getOwnProperty(files, path);
  if (!file) throw createBundleError(`it has no ${path}. Build it with "warden policy build"`);
  return file;
}

export function parseBundleJson<T>(bundle: Pick<Bundle, "files">, path: string): T {
  const { bytes } = getBundleFile(bundle, path);
  try {
    return JSON.parse(bytes.toString()) as T;
  } catch (cause) {
    throw createBundleError(`its ${path} is not JSON`, cause);
  }
}

export interface Manifest {
  metadata?: { warden?: { format?: number; release?: string } };
  rego_version?: number;
  revision?: string;
  roots?: string[];
}
