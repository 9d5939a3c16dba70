import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import { unpackTar } from "modern-tar";
import type { Settings } from "../../gate/settings.ts";
import { PolicyError, formatSuggestion, type Problem } from "../../shared/yaml-file.ts";
import { SHIPPED_RULES_PREFIX, WASM_PATH } from "../bundle/format.ts";
import { loadCapabilities, explainDisabledBuiltin } from "./capabilities.ts";
import { checkConventions } from "./conventions.ts";
import { ENTRYPOINT } from "../runtime/engine.ts";
import { runInWorkspace, runOpa, createOpaError, writeFiles, type OpaRun } from "./opa.ts";
import { buildOutline, type Outline } from "../bundle/outline.ts";
import { toOpaJson } from "../bundle/opa-json.ts";
import { createSourceStamp } from "./source-stamp.ts";
import { addStrictBuiltins } from "./strict-builtins.ts";
import { buildTypeSchemas } from "./shapes.ts";
import { toPolicyPath, type Sources } from "../bundle/rego-sources.ts";
import { getPackagePath, type Module } from "./syntax.ts";

interface OpaError {
  message: string;
  location?: { file: string; row: number };
  details?: { ref?: { value: unknown }[]; pos?: number; oneOf?: unknown[] | null };
}

function formatOpaError({ message, details }: OpaError, disabledBuiltins: Set<string>): string {
  const missing = /^undefined function (\S+)$/.exec(message)?.[1];
  if (missing !== undefined && disabledBuiltins.has(missing)) return explainDisabledBuiltin(missing);
  if (message === "match error") return "This compares values of different types, which are never equal.";
  const ref = /^undefined ref: (.+)$/.exec(message)?.[1];
  if (ref === undefined) return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
  const word = details?.ref?.[details.pos ?? 0]?.value;
  const choices = (details?.oneOf ?? []).map(String);
  const hint = typeof word === "string" ? formatSuggestion(word, choices) : "";
  return `There is no ${ref}.${hint || (choices.length > 0 ? ` The choices are ${choices.join(", ")}.` : "")}`;
}

/** Converts opa's `--format json` error output to a `PolicyError` with file names and line numbers. */
export function toCompileError(command: string, run: OpaRun, disabledBuiltins = new Set<string>()): Error {
  let errors: OpaError[];
  try {
    ({ errors } = JSON.parse(run.stderr || run.stdout) as { errors: OpaError[] });
  } catch {
    return createOpaError(command, run);
  }
  const toProblem = (error: OpaError): Problem => ({
    file: toPolicyPath(error.location?.file ?? "Rego"),
    line: error.location?.row,
    message: formatOpaError(error, disabledBuiltins),
  });
  return new PolicyError(errors.map(toProblem));
}

/** Annotations that bind schemas for the type checker. Bundles omit them, because OPA would then require the schemas. */
function formatAnnotations(name: string): string {
  return `# METADATA
# scope: subpackages
# schemas:
#   - input: schema.input
#   - data.settings: schema.settings
#   - data.warden.call.tool: schema.tool
package ${name}
`;
}

/** Keyed by source text, because watch mode checks the same files repeatedly. */
const moduleCache = new LRUCache<string, Module>({ max: 200 });

async function parseModules(sources: Sources, dir: string): Promise<Map<string, Module>> {
  const modules = new Map<string, Module>();
  for (const path of Object.keys(sources).sort()) {
    const text = sources[path] ?? "";
    let module = moduleCache.get(text);
    if (!module) {
      const run = await runOpa(["parse", "--format", "json", "--json-include", "locations,-comments", path], dir);
      if (!run.ok) throw toCompileError("parse", run);
      module = JSON.parse(run.stdout) as Module;
    }
    moduleCache.set(text, module);
    modules.set(path, module);
  }
  return modules;
}

/**
 * Concatenates the shipped controls into one file per package. opa compiles a package's files in random order, which
 * would make builds irreproducible. Custom packages are already required to have exactly one file.
 */
function joinPackages(sources: Sources, modules: Map<string, Module>): Sources {
  const packages = new Map<string, string[]>();
  for (const [path, module] of modules) {
    if (!path.startsWith(SHIPPED_RULES_PREFIX)) continue;
    const name = getPackagePath(module).join(".");
    packages.set(name, [...(packages.get(name) ?? []), ...(sources[path] ?? "").split("\n")]);
  }
  const isHeader = (line: string): boolean => /^(?:package|import) /.test(line);
  const joined = [...packages].map(([name, lines]) => {
    const body = lines.filter((line) => !isHeader(line) && !line.startsWith("#"));
    return [`joined/${name}.rego`, [...new Set(lines.filter(isHeader)), ...body].join("\n")] as const;
  });
  return Object.fromEntries(joined);
}

async function checkSources(
  sources: Sources,
  dir: string,
  settings: Settings,
): Promise<{ modules: Map<string, Module>; arities: Map<string, number> }> {
  const { json, disabledBuiltins, arities } = await loadCapabilities(dir);
  const schemas = Object.entries(buildTypeSchemas(settings));
  await writeFiles(dir, {
    "capabilities.json": json,
    "types/warden.rego": formatAnnotations("warden"),
    "types/custom.rego": formatAnnotations("custom"),
    ...Object.fromEntries(schemas.map(([name, schema]) => [`schemas/${name}.json`, JSON.stringify(schema)])),
  });
  const flags = [
    "--format",
    "json",
    "--max-errors",
    "50",
    "--capabilities",
    "capabilities.json",
    "--schema",
    "schemas",
  ];
  const run = await runOpa(["check", ...flags, "types", ...Object.keys(sources)], dir);
  if (!run.ok) throw toCompileError("check", run, disabledBuiltins);
  const modules = await parseModules(sources, dir);
  const problems = checkConventions(modules);
  if (problems.length > 0) throw new PolicyError(problems);
  return { modules, arities };
}

/** Throws a `PolicyError` with the errors that would make `compileRego` fail. */
export async function checkRegoTypes(sources: Sources, settings: Settings): Promise<void> {
  await runInWorkspace(sources, (dir) => checkSources(sources, dir, settings));
}

/** If `isStrict` is false, the output is that of release 0.1.0, with no strict built-in functions and no stamp. */
export function compileRego(
  sources: Sources,
  settings: Settings,
  isStrict = true,
): Promise<{ wasm: Buffer; outline: Outline }> {
  return runInWorkspace(sources, async (dir) => {
    const { modules, arities } = await checkSources(sources, dir, settings);
    const rules = {
      ...joinPackages(sources, modules),
      ...Object.fromEntries(
        [...modules.keys()]
          .filter((path) => !path.startsWith(SHIPPED_RULES_PREFIX))
          .map((path) => [path, sources[path] ?? ""]),
      ),
    };
    const files = isStrict ? addStrictBuiltins(rules, modules, arities) : rules;
    await writeFiles(dir, files);
    const paths = Object.keys(files);
    // The optimizer would inline data into the WASM.
    const flags = ["--target", "wasm", "--optimize", "0", "--capabilities", "capabilities.json"];
    const run = await runOpa(["build", ...flags, "--entrypoint", ENTRYPOINT, "--output", "out.tar.gz", ...paths], dir);
    const entries = run.ok ? await unpackTar(gunzipSync(await readFile(join(dir, "out.tar.gz")))) : [];
    const wasm = entries.find(({ header }) => header.name.endsWith(WASM_PATH))?.data;
    if (!wasm) throw createOpaError("build", run);
    const outline = buildOutline(modules);
    return { wasm: Buffer.concat(isStrict ? [wasm, createSourceStamp(sources, toOpaJson(outline))] : [wasm]), outline };
  });
}
