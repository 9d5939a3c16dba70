import { structuredPatch } from "diff";
import { CUSTOM_RULES_PREFIX, SHIPPED_RULES_PREFIX, type Bundle } from "./bundle/format.ts";

/** Bounds the quadratic cost of a comparison. A file with more edits is reported as replaced whole. */
const MAX_EDIT_LENGTH = 1000;

function diffLines(before: string, after: string): string[] {
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDIT_LENGTH });
  if (patch)
    return patch.hunks.flatMap(({ oldStart, newStart, lines }) => [`@@ -${oldStart} +${newStart} @@`, ...lines]);
  return [...before.split("\n").map((line) => `-${line}`), ...after.split("\n").map((line) => `+${line}`)];
}

/** Lists the rule files that differ, custom ones first, each with the lines of its unified diff. */
export function diffRuleFiles(before: Bundle, after: Bundle): { path: string; lines: string[] }[] {
  const readText = ({ files }: Bundle, path: string): string => files[path]?.bytes.toString() ?? "";
  return [...new Set([before, after].flatMap(({ files }) => Object.keys(files)))]
    .filter((path) => path.startsWith(CUSTOM_RULES_PREFIX) || path.startsWith(SHIPPED_RULES_PREFIX))
    .filter((path) => before.files[path]?.sha256 !== after.files[path]?.sha256)
    .sort()
    .map((path) => ({ path, lines: diffLines(readText(before, path), readText(after, path)) }));
}
