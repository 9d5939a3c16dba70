import { parseSettings } from "../settings/index.ts";
import { buildBundle } from "./build.ts";
import { getBundleFile, MANIFEST_PATH, parseBundleJson, SHIPPED_RULES_PREFIX, YAML_PATH } from "./format.ts";
import type { Bundle, Manifest } from "./format.ts";
import { loadShippedBundle } from "./shipped.ts";
import { extractPolicySource } from "./source.ts";
import { computeFingerprint } from "./version.ts";

// A bundle contains the compiled controls of the release that built it, so a fix to a control needs a new build.

function hashControls({ files }: Bundle): string {
  return computeFingerprint(files, (path) => path.startsWith(SHIPPED_RULES_PREFIX));
}

function getRelease(bundle: Bundle): string {
  return parseBundleJson<Manifest>(bundle, MANIFEST_PATH).metadata?.warden?.release ?? "0.1.0";
}

/** Whether `bundle` has other controls than this release, and was not built by a later release. */
export async function hasOutdatedControls(bundle: Bundle): Promise<boolean> {
  const shipped = await loadShippedBundle();
  const isFromLaterRelease = getRelease(bundle).localeCompare(getRelease(shipped), "en", { numeric: true }) > 0;
  return !isFromLaterRelease && hashControls(bundle) !== hashControls(shipped);
}

/** Builds the settings, lists and custom rules of `bundle` with this release's controls. Custom rules require opa. */
export function rebuildWithCurrentControls(bundle: Bundle): Promise<Bundle> {
  const settings = parseSettings(getBundleFile(bundle, YAML_PATH).bytes.toString());
  return buildBundle({ ...extractPolicySource(bundle), settings });
}
