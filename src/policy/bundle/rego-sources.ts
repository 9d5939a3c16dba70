import { getOwnProperty } from "../../shared/json.ts";
import { PolicyError, type Problem } from "../../shared/yaml-file.ts";
import { CUSTOM_RULES_PREFIX } from "./format.ts";
import { readShippedRego } from "./shipped.ts";

/** Rego text by path. */
export type Sources = Readonly<Record<string, string>>;

export function isTestPath(path: string): boolean {
  return path.endsWith("_test.rego");
}

export function filterSources(sources: Sources, includesPath: (path: string) => boolean): Sources {
  return Object.fromEntries(Object.entries(sources).filter(([path]) => includesPath(path)));
}

function isShippedCopy(path: string, text: string): boolean {
  return getOwnProperty(readShippedRego(), path) === text;
}

/** Returns the custom rules in `rego`, as `extractPolicySource` does: without tests or copies of shipped controls. */
export function selectCustomRego(rego: Sources): Record<string, string> {
  return filterSources(rego, (path) => !isTestPath(path) && !isShippedCopy(path, rego[path] ?? ""));
}

/** Merges the shipped controls with the files in `rego`, including tests, keyed by their paths in a bundle. */
export function mergeWithShippedRego(rego: Sources): Sources {
  const added = Object.entries(rego).filter(([path, text]) => !isShippedCopy(path, text));
  const problems = added.flatMap(([file]): Problem[] => {
    if (!file.endsWith(".rego") || file.split("/").some((segment) => /^\.{0,2}$|[\\:\0]/.test(segment))) {
      return [{ file, message: 'A Rego file needs a plain name ending in ".rego", inside the policy directory.' }];
    }
    if (getOwnProperty(readShippedRego(), file) === undefined) return [];
    const message =
      "This differs from the shipped control of that name, which cannot be changed. Delete the copy, as Warden " +
      'has its own. Tune it in policy.yaml, or add a rule in a file of your own with "package custom.NAME".';
    return [{ file, message }];
  });
  if (problems.length > 0) throw new PolicyError(problems);
  return {
    ...readShippedRego(),
    ...Object.fromEntries(added.map(([path, text]) => [CUSTOM_RULES_PREFIX + path, text])),
  };
}

/** Converts a path in a bundle to a path relative to the policy directory. */
export function toPolicyPath(path: string): string {
  return path.startsWith(CUSTOM_RULES_PREFIX) ? path.slice(CUSTOM_RULES_PREFIX.length) : path;
}
