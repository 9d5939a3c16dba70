import { isObject, type Json } from "../../shared/json.ts";

// The parts of `opa parse --format json` that Warden reads.

interface Located {
  location?: { row: number; col: number };
}

interface Term extends Located {
  type: string;
  value: Json;
}

export interface Rule extends Located {
  head: { ref: Term[]; key?: Term; value?: Term };
}

export interface Module {
  package: Located & { path: Term[] };
  imports?: { path: Term; alias?: string }[];
  rules?: Rule[];
}

export interface Reference {
  /** The path segments before the first one that is not a string literal. */
  path: string[];
  line?: number;
}

export interface FunctionCall {
  name: string;
  /** Both count from 1. `column` counts code points. */
  line: number;
  column: number;
}

export function getPackagePath(module: Module): string[] {
  return module.package.path.slice(1).map(({ value }) => value as string);
}

function* walkTerms(node: unknown): Generator<Term> {
  if (typeof node !== "object" || node === null) return;
  if (isObject(node) && typeof node.type === "string" && "value" in node) yield node as unknown as Term;
  for (const child of Object.values(node)) yield* walkTerms(child);
}

function getConstantPrefix(segments: Term[]): string[] {
  const dynamicIndex = segments.findIndex(({ type }) => type !== "string");
  return segments.slice(0, dynamicIndex < 0 ? undefined : dynamicIndex).map(({ value }) => value as string);
}

/** Returns every reference to `root` outside the package declaration: direct, in an import, or through an alias. */
export function findReferences(root: "input" | "data", module: Module): Reference[] {
  const prefixes = new Map<Json | undefined, string[]>([[root, []]]);
  for (const { alias, path } of module.imports ?? []) {
    const [head, ...segments] = path.type === "ref" ? (path.value as unknown as Term[]) : [path];
    if (head?.value === root) prefixes.set(alias ?? segments.at(-1)?.value, getConstantPrefix(segments));
  }
  const references: Reference[] = [];
  const heads = new Set<Term>();
  for (const term of walkTerms({ ...module, package: null })) {
    const [head, ...segments] = term.type === "ref" ? (term.value as unknown as Term[]) : [term];
    const prefix = head?.type === "var" && !heads.has(head) && prefixes.get(head.value);
    if (!prefix) continue;
    heads.add(head);
    references.push({ path: [...prefix, ...getConstantPrefix(segments)], line: term.location?.row });
  }
  return references;
}

/** The values of every `"code": "..."` in the module. */
export function findReasonCodes(module: Module): { code: string; line?: number }[] {
  return [...walkTerms(module)]
    .filter(({ type }) => type === "object")
    .flatMap(({ value }) => value as unknown as [Term, Term][])
    .filter(([key, value]) => key.type === "string" && key.value === "code" && value.type === "string")
    .map(([, { value, location }]) => ({ code: value as string, line: location?.row }));
}

/** Returns every call by name, including operators: `a * b` calls "mul". */
export function findFunctionCalls(module: Module): FunctionCall[] {
  const operators: Term[] = [];
  const visitNode = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    // A call is a term of the type "call", or an expression whose `terms` is an array.
    const terms = isObject(node) ? (node.type === "call" ? node.value : node.terms) : undefined;
    if (Array.isArray(terms)) operators.push(terms[0] as unknown as Term);
    for (const child of Object.values(node)) visitNode(child);
  };
  visitNode(module.rules);
  return operators
    .filter(({ type }) => type === "ref")
    .map(({ value, location }) => ({
      name: (value as unknown as Term[]).map((segment) => segment.value as string).join("."),
      line: location?.row ?? 0,
      column: location?.col ?? 0,
    }));
}
