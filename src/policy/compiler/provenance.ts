import { hash } from "node:crypto";
import { WardenError } from "../../shared/errors.ts";
import type { Settings } from "../../gate/settings.ts";
import { getBundleFile, OUTLINE_PATH, parseBundleJson, SETTINGS_PATH, WASM_PATH } from "../bundle/format.ts";
import type { Bundle } from "../bundle/format.ts";
import { toOpaJson } from "../bundle/opa-json.ts";
import { loadShippedBundle } from "../bundle/shipped.ts";
import { computeFingerprint } from "../bundle/version.ts";
import { hasOutdatedControls } from "../bundle/controls.ts";
import { compileRego } from "./compile.ts";
import { isOpaInstalled, OPA_VERSION } from "./opa.ts";
import { createSourceStamp, hasSourceStamp } from "./source-stamp.ts";

function createMismatchError(path: string): WardenError {
  const message = `The bundle's ${path} was not compiled from the Rego in that bundle. Build it again with this release of Warden and opa ${OPA_VERSION}.`;
  return new WardenError("invalid_bundle", message);
}

/** Whether two bundles have identical Rego, WASM and outline. */
export function hasSameRules(left: Bundle, right: Bundle): boolean {
  const isRuleFile = (path: string): boolean => path.endsWith(".rego") || path === WASM_PATH || path === OUTLINE_PATH;
  return computeFingerprint(left.files, isRuleFile) === computeFingerprint(right.files, isRuleFile);
}

function hashRego({ files }: Bundle): string {
  return computeFingerprint(files, (path) => path.endsWith(".rego"));
}

/**
 * Throws `invalid_bundle` if the compiled rules in `bundle` are not those of its Rego, which is what people review.
 * Without custom rules they must be this release's. Custom rules are compiled again if opa is installed. The stamp,
 * which needs no compiler, detects files from different builds but not a forged stamp. Returns false if only the stamp
 * could be checked.
 */
export async function verifyCompiledRules(bundle: Bundle): Promise<boolean> {
  const shipped = await loadShippedBundle();
  const [wasm, outline] = [getBundleFile(bundle, WASM_PATH), getBundleFile(bundle, OUTLINE_PATH)];
  if (hashRego(bundle) === hashRego(shipped)) {
    const path = [WASM_PATH, OUTLINE_PATH].find(
      (candidate) => getBundleFile(bundle, candidate).sha256 !== getBundleFile(shipped, candidate).sha256,
    );
    if (path !== undefined) throw createMismatchError(path);
    return true;
  }
  const sources = Object.fromEntries(
    Object.entries(bundle.files).flatMap(([path, { bytes }]) =>
      path.endsWith(".rego") ? [[path, String(bytes)]] : [],
    ),
  );
  const isStamped = hasSourceStamp(wasm.bytes);
  const stamp = createSourceStamp(sources, outline.bytes.toString());
  // Release 0.1.0 wrote no stamp.
  if (isStamped ? !wasm.bytes.subarray(-stamp.length).equals(stamp) : !(await hasOutdatedControls(bundle)))
    throw createMismatchError(WASM_PATH);
  if (!(await isOpaInstalled())) return false;
  const compiled = await compileRego(sources, parseBundleJson<Settings>(bundle, SETTINGS_PATH), isStamped);
  if (hash("sha256", compiled.wasm) !== wasm.sha256) throw createMismatchError(WASM_PATH);
  if (toOpaJson(compiled.outline.reads) !== toOpaJson(parseBundleJson<{ reads: never }>(bundle, OUTLINE_PATH).reads))
    throw createMismatchError(OUTLINE_PATH);
  return true;
}
