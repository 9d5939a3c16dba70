import { PolicyError } from "../../shared/yaml-file.ts";
import { CUSTOM_RULES_PREFIX } from "../bundle/format.ts";
import { toPolicyPath, type Sources } from "../bundle/rego-sources.ts";
import { buildStrictBuiltinPath } from "../runtime/builtin-error.ts";
import { findFunctionCalls, type FunctionCall, type Module } from "./syntax.ts";

// In OPA's WASM, a built-in function that fails is undefined, so the rule does not fire, and values of different types
// are ordered instead of refused. There is no strict mode. Custom rules therefore run with each such function replaced,
// through Rego's `with`, by a wrapper that aborts the evaluation. The shipped controls check their own operands.

const ORDERINGS = new Set(["gt", "gte", "lt", "lte"]);
/** These cannot fail, or Rego cannot replace them. */
const UNWRAPPED = /^(?:equal|neq|type_name|is_\w+|\w+\.is_valid|internal\..*)$/;
/** `with` cannot name this function, because it is also a keyword. */
const KEYWORD_BUILTIN = "contains";
/** Where the shipped decision reads the reasons of the custom rules. */
const CUSTOM_REASONS = /data\.custom\[name\]\.(?:deny|review)\[_\]/g;

function getPackageName(builtin: string): string {
  return `strict.checked_${builtin.replaceAll(".", "_")}`;
}

function getWrapperName(builtin: string): string {
  return `data.${getPackageName(builtin)}.call`;
}

function formatWrapper(builtin: string, arity: number): string {
  const operands = Array.from({ length: arity }, (_, index) => `operand${index}`).join(", ");
  const precondition = ORDERINGS.has(builtin) ? "type_name(operand0) == type_name(operand1)" : "true";
  // The extreme of an empty collection is undefined by definition.
  const failureCondition = /^(?:min|max)$/.test(builtin) ? "not _is_collection(operand0)" : "true";
  return `package ${getPackageName(builtin)}

call(${operands}) := result if {
	${precondition}
	result := ${builtin}(${operands})
} else := _abort(true) if ${failureCondition}

_is_collection(value) if type_name(value) in {"array", "set"}

_abort(_) := 1

_abort(_) := 2
`;
}

/** Replaces the name in each of `calls`, which must all be calls of `KEYWORD_BUILTIN` in `text`, with its wrapper. */
function redirectKeywordCalls(text: string, calls: FunctionCall[], path: string): string {
  const lines = text.split("\n").map((line) => [...line]);
  for (const { line, column } of calls.toSorted((a, b) => b.column - a.column)) {
    const name = lines[line - 1]?.splice(column - 1, KEYWORD_BUILTIN.length, getWrapperName(KEYWORD_BUILTIN)).join("");
    if (name !== KEYWORD_BUILTIN) {
      const message = `Move this call of "${KEYWORD_BUILTIN}" to a line of its own, so that its operands can be checked.`;
      throw new PolicyError([{ file: toPolicyPath(path), line, message }]);
    }
  }
  return lines.map((characters) => characters.join("")).join("\n");
}

/**
 * Returns `sources`, which are the files to compile, with a wrapper for each built-in function that the custom rules in
 * `modules` call. `arities` has the operand count of each built-in function that runs in WASM.
 */
export function addStrictBuiltins(
  sources: Sources,
  modules: Map<string, Module>,
  arities: Map<string, number>,
): Sources {
  const calls = [...modules]
    .filter(([path]) => path.startsWith(CUSTOM_RULES_PREFIX))
    .flatMap(([path, module]) => findFunctionCalls(module).map((call) => ({ ...call, path })))
    .filter(({ name }) => arities.has(name) && !UNWRAPPED.test(name));
  if (calls.length === 0) return sources;
  if (!Object.values(sources).some((text) => text.match(CUSTOM_REASONS)))
    throw new Error(`The shipped controls have no expression that matches ${CUSTOM_REASONS.source}.`);

  const callsByBuiltin = Map.groupBy(calls, ({ name }) => name);
  const modifiers = [...callsByBuiltin.keys()]
    .filter((name) => name !== KEYWORD_BUILTIN)
    .map((name) => ` with ${name} as ${getWrapperName(name)}`);
  const strictSources: Record<string, string> = {};
  for (const [path, text] of Object.entries(sources)) {
    const keywordCalls = callsByBuiltin.get(KEYWORD_BUILTIN)?.filter((call) => call.path === path) ?? [];
    strictSources[path] = path.startsWith(CUSTOM_RULES_PREFIX)
      ? redirectKeywordCalls(text, keywordCalls, path)
      : text.replace(CUSTOM_REASONS, `$&${modifiers.join("")}`);
  }
  for (const [name, builtinCalls] of callsByBuiltin) {
    const callSites = new Set(builtinCalls.map(({ path, line }) => `${toPolicyPath(path)}:${line}`));
    strictSources[buildStrictBuiltinPath(name, [...callSites])] = formatWrapper(name, arities.get(name) ?? 0);
  }
  return strictSources;
}
