import type { Settings } from "../../gate/settings.ts";
import type { ListEntry } from "../../screening/list.ts";
import {
  getBundleFile,
  parseBundleJson,
  CUSTOM_RULES_PREFIX,
  SETTINGS_PATH,
  YAML_PATH,
  type Bundle,
} from "./format.ts";
import { readBundleLists } from "./list-files.ts";

export interface PolicySource {
  settings: Settings;
  /** The text of policy.yaml. */
  yaml: string;
  lists: Record<string, ListEntry[]>;
  /** The Rego sources, keyed by path relative to the policy directory. */
  rego: Record<string, string>;
}

export function extractPolicySource(bundle: Bundle): PolicySource {
  const rego = Object.entries(bundle.files).filter(([path]) => path.startsWith(CUSTOM_RULES_PREFIX));
  return {
    settings: parseBundleJson<Settings>(bundle, SETTINGS_PATH),
    yaml: getBundleFile(bundle, YAML_PATH).bytes.toString(),
    lists: Object.fromEntries(readBundleLists(bundle).map(([name, entries]) => [name, [...entries]])),
    rego: Object.fromEntries(
      rego.map(([path, { bytes }]) => [path.slice(CUSTOM_RULES_PREFIX.length), bytes.toString()]),
    ),
  };
}
