import { parseBundleJson, OUTLINE_PATH, CUSTOM_RULES_PREFIX, type Bundle } from "./format.ts";
import { findReasonCodes, getPackagePath, findReferences, type Module, type Rule } from "../compiler/syntax.ts";

/** The parts of a value that the rules read: `true` for all of it, or else object keys with their nested read sets. */
export type ReadSet = true | [key: string, reads: ReadSet][];

export interface RuleCode {
  code: string;
  /** Relative to the policy directory. */
  file: string;
  line?: number;
  shipped: boolean;
}

/** The input paths and reason codes in a bundle's Rego, extracted at compile time. */
export interface Outline {
  reads: ReadSet;
  codes: RuleCode[];
  /** The paths under `input.facts` that custom rules name. Absent in bundles of release 0.1.0. */
  facts?: string[][];
}

/** Merges `paths` into a tree. Rego reads `input` only by reference, so values outside `paths` cannot affect the result. */
export function buildReadSet(paths: string[][]): ReadSet {
  if (paths.some((path) => path.length === 0)) return true;
  const keys = [...new Set(paths.map(([key = ""]) => key))].sort();
  return keys.map((key) => [key, buildReadSet(paths.filter(([first]) => first === key).map((path) => path.slice(1)))]);
}

export function isVerdictRule({ head }: Rule): boolean {
  return head.ref[0]?.value === "deny" || head.ref[0]?.value === "review";
}

function extractRuleCodes(path: string, module: Module): RuleCode[] {
  const shipped = !path.startsWith(CUSTOM_RULES_PREFIX);
  const file = shipped ? path : path.slice(CUSTOM_RULES_PREFIX.length);
  // A reason that is a plain string uses the last segment of its package name as its code.
  const stringReasons = (module.rules ?? [])
    .filter((rule) => isVerdictRule(rule) && /string$/.test(rule.head.key?.type ?? ""))
    .map(({ location }) => ({ code: getPackagePath(module).at(-1) ?? "", line: location?.row }));
  return [...findReasonCodes(module), ...stringReasons].map((occurrence) => ({ ...occurrence, file, shipped }));
}

export function buildOutline(modules: Map<string, Module>): Outline {
  return {
    reads: buildReadSet(
      [...modules.values()].flatMap((module) => findReferences("input", module).map(({ path }) => path)),
    ),
    codes: [...modules].flatMap(([path, module]) => extractRuleCodes(path, module)),
    facts: [...modules]
      .filter(([path]) => path.startsWith(CUSTOM_RULES_PREFIX))
      .flatMap(([, module]) => findReferences("input", module))
      .flatMap(({ path: [root, ...factPath] }) => (root === "facts" && factPath.length > 0 ? [factPath] : [])),
  };
}

/** Returns the literal reason codes in the bundle's Rego, with one item per occurrence. */
export function listRuleCodes(bundle: Bundle): RuleCode[] {
  return parseBundleJson<Outline>(bundle, OUTLINE_PATH).codes;
}
