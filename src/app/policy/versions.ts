import { listObservePeriods } from "../../gate/observe-mode.ts";
import type { Settings } from "../../gate/settings.ts";
import { getBundleFile, CUSTOM_RULES_PREFIX, YAML_PATH } from "../../policy/bundle/format.ts";
import { isListPath } from "../../policy/bundle/list-files.ts";
import { packBundle } from "../../policy/bundle/index.ts";
import { describeSettings } from "../../policy/describe.ts";
import { computeValidationHash, readBundleSettings } from "../../policy/diff.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import type { Dependencies } from "../dependencies.ts";
import { getActivePolicyState } from "./history.ts";

const LINE_FEED = 0x0a;

function countLines(bytes: Buffer): number {
  let lineCount = 0;
  for (let index = bytes.indexOf(LINE_FEED); index >= 0; index = bytes.indexOf(LINE_FEED, index + 1)) lineCount++;
  return lineCount;
}

/** Describes the active policy. `caller` is the requester's subject, which the summary repeats. */
export async function summarizeActivePolicy(
  dependencies: Dependencies<"journal" | "bundles">,
  caller: string,
): Promise<PolicySummary> {
  const activeState = await getActivePolicyState(dependencies);
  const bundle = await dependencies.bundles.fetch(activeState.version);
  const settings = readBundleSettings(bundle);
  const paths = Object.keys(bundle.files).sort();
  return {
    ...activeState,
    caller,
    settings: describeSettings(settings),
    observing: listObservePeriods(settings, Date.now()),
    lists: paths.filter(isListPath).map((path) => ({
      name: path.replace(/^lists\/|\.jsonl$/g, ""),
      rows: countLines(getBundleFile(bundle, path).bytes),
    })),
    rules: paths
      .filter((path) => path.startsWith(CUSTOM_RULES_PREFIX))
      .map((path) => path.slice(CUSTOM_RULES_PREFIX.length)),
    yaml: getBundleFile(bundle, YAML_PATH).bytes.toString(),
  };
}

/** Returns `version` as a gzipped OPA bundle. */
export async function packPolicyVersion({ bundles }: Dependencies<"bundles">, version: string): Promise<Buffer> {
  return packBundle(await bundles.fetch(version));
}

export async function getVersionSettings({ bundles }: Dependencies<"bundles">, version: string): Promise<Settings> {
  return readBundleSettings(await bundles.fetch(version));
}

/** Returns a digest of the lists and argument schemas of `version`. */
export async function getVersionChecksDigest({ bundles }: Dependencies<"bundles">, version: string): Promise<string> {
  return computeValidationHash(await bundles.fetch(version));
}
