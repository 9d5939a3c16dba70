import { distance } from "fastest-levenshtein";
import { KNOWN_FACTS } from "../../gate/payments/fact-names.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { formatSuggestion, type Problem } from "../../shared/yaml-file.ts";
import { CUSTOM_RULES_PREFIX } from "../bundle/format.ts";
import { isVerdictRule } from "../bundle/outline.ts";
import { getPackagePath, findReferences, type Module } from "./syntax.ts";

// Lint checks for custom Rego. Each detects valid Rego that would silently have no effect on decisions.

type Finding = Omit<Problem, "file">;

const VERDICTS = ["deny", "review"];

function isTypo(word: string, intended: string): boolean {
  const sortLetters = (text: string): string => [...text.toLowerCase()].sort().join("");
  return (
    word !== intended &&
    intended.length > 3 &&
    (distance(word, intended) === 1 || sortLetters(word) === sortLetters(intended))
  );
}

function* checkPackage(module: Module, previousModules: Module[], allModules: Module[]): Generator<Finding> {
  const [root, name, ...extraSegments] = getPackagePath(module);
  const line = module.package.location?.row;
  if (root !== "custom" || name === undefined || extraSegments.length > 0) {
    yield {
      line,
      message: 'Name the package "custom.NAME". "deny" and "review" rules in other packages are not evaluated.',
    };
    return;
  }
  if (previousModules.some((other) => getPackagePath(other)[1] === name)) {
    yield { line, message: `Another file has the package custom.${name}. Give each file a package of its own.` };
  }
  const hasVerdictRule = module.rules?.some(isVerdictRule);
  const isReferenced = allModules.some((other) =>
    findReferences("data", other).some(({ path }) => path[0] === root && path[1] === name),
  );
  if (!hasVerdictRule && !isReferenced) {
    yield {
      line,
      message: 'This package has no "deny" or "review" rule and no other uses it, so it would be ignored.',
    };
  }
}

function* checkRules(module: Module): Generator<Finding> {
  for (const rule of module.rules ?? []) {
    const { ref, key, value } = rule.head;
    const [name, line] = [ref[0]?.value as string, rule.location?.row];
    if (isVerdictRule(rule) && (ref.length > 1 || !key || value)) {
      yield { line, message: `Write this as: ${name} contains {"code": "...", "message": "..."} if { ... }` };
    } else if (name === "allow" || name === "grant") {
      yield { line, message: `Your own rules can only deny or ask for review, so "${name}" would be ignored.` };
    } else if (VERDICTS.some((verdict) => isTypo(name, verdict))) {
      yield { line, message: `A rule named "${name}" would be ignored.${formatSuggestion(name, VERDICTS)}` };
    }
  }
}

/** `input.facts` accepts any key, so the type checker cannot distinguish a typo from a custom fact. */
function* checkFactReferences(module: Module): Generator<Finding> {
  for (const { path, line } of findReferences("input", module)) {
    const [root, fact = "", field = ""] = path;
    if (root !== "facts") continue;
    const fields = getOwnProperty(KNOWN_FACTS, fact);
    const [word, knownNames] = fields ? [field, fields] : [fact, Object.keys(KNOWN_FACTS)];
    const intended = knownNames.find((name) => isTypo(word, name));
    if (intended === undefined) continue;
    const advice = `If the fact is your own, read it with object.get.`;
    yield { line, message: `input.${path.join(".")} looks like a typo for "${intended}". ${advice}` };
  }
}

/** Reports references to undefined paths under `data`, which opa does not check. */
function* checkDataReferences(module: Module, allModules: Module[]): Generator<Finding> {
  const defined = allModules.flatMap((other) =>
    (other.rules ?? []).map(({ head }) => [...getPackagePath(other), head.ref[0]?.value as string]),
  );
  const knownNames = [["settings"], ["blocked"], ...defined];
  for (const { path, line } of findReferences("data", module)) {
    if (knownNames.some((steps) => steps.every((step, index) => index >= path.length || path[index] === step)))
      continue;
    yield {
      line,
      message: `There is no data.${path.join(".")}.${formatSuggestion(
        path.join("."),
        knownNames.map((steps) => steps.join(".")),
      )}`,
    };
  }
}

export function checkConventions(modules: Map<string, Module>): Problem[] {
  const customEntries = [...modules].filter(([path]) => path.startsWith(CUSTOM_RULES_PREFIX));
  const customModules = customEntries.map(([, module]) => module);
  return customEntries.flatMap(([path, module], index) =>
    [
      ...checkPackage(module, customModules.slice(0, index), customModules),
      ...checkRules(module),
      ...checkFactReferences(module),
      ...checkDataReferences(module, [...modules.values()]),
    ].map((finding) => ({ file: path.slice(CUSTOM_RULES_PREFIX.length), ...finding })),
  );
}
