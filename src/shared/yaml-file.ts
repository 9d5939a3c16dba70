import { distance } from "fastest-levenshtein";
import { isAlias, isMap, isNode, isPair, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import type { Document, Node, Pair, Scalar, YAMLError, YAMLMap, YAMLSeq } from "yaml";
import { z } from "zod";
import { getErrorMessage, WardenError } from "./errors.ts";
import { escapeInvisible } from "./text.ts";

export const MAX_YAML_BYTES = 4 * 1024 * 1024;
const MAX_DEPTH = 64;
const MAX_ALIASES = 10_000;

export type Path = readonly PropertyKey[];

export interface Problem {
  file: string;
  line?: number;
  message: string;
}

/** All problems in a policy directory. The message has one line for each. */
export class PolicyError extends WardenError {
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    const lines = problems.map(({ file, line, message }) =>
      escapeInvisible(`${file}${line ? `:${line}` : ""}: ${message}`),
    );
    super("invalid_policy", lines.join("\n"));
    this.problems = problems;
  }
}

/** Returns ` Did you mean "x"?` if one of `candidates` is within a small edit distance of `word`, and otherwise "". */
export function formatSuggestion(word: string, candidates: Iterable<string>): string {
  const normalizeName = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "");
  const [closest] = [...candidates]
    .map((name) => ({ name, edits: distance(normalizeName(word).slice(0, 200), normalizeName(name)) }))
    .sort((a, b) => a.edits - b.edits);
  return closest && closest.edits <= Math.max(2, closest.name.length / 3) ? ` Did you mean "${closest.name}"?` : "";
}

const KNOWN_KEYS_PREFIX = "known keys:";

/** A map schema that rejects unknown keys, and passes its known keys to `YamlFile.parse` in the issue's message. */
export function createSectionSchema<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? KNOWN_KEYS_PREFIX + Object.keys(shape).join() : undefined),
  });
}

const TYPE_DESCRIPTIONS: Record<string, string> = {
  object: "a map of keys and values",
  record: "a map of names and values",
  array: "a list",
  boolean: "true or false",
  string: "a single value",
};

function formatIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is missing.";
  if (issue.input === null) return "has no value. Give it one, or remove it.";
  if (issue.code === "invalid_type") return `must be ${TYPE_DESCRIPTIONS[issue.expected] ?? issue.expected}.`;
  if (issue.code === "invalid_key") return issue.issues[0]?.message;
  if (issue.code !== "invalid_value") return undefined;
  const values = issue.values.map(String);
  const hint = typeof issue.input === "string" ? formatSuggestion(issue.input, values) : "";
  return `must be one of ${values.join(", ")}, not ${JSON.stringify(issue.input)}.${hint}`;
}

const SYNTAX_MESSAGES: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "This line is indented with a tab. YAML needs spaces.",
  MULTIPLE_DOCS: 'A second document starts here, and would be ignored. Remove the "---".',
};

/** YAML parses `[USD 2,500.00]` as two items. This merges items that are separated by a comma between two digits. */
function rejoinNumbers(collection: YAMLMap | YAMLSeq, text: string): void {
  const mergedItems: unknown[] = [];
  for (const item of collection.items) {
    const previous = mergedItems.at(-1);
    const left = isPair(previous) ? previous.value : previous;
    const right = isPair(item) && item.value === null ? item.key : item;
    if (isScalar(left) && isScalar(right) && left.range && right.range && right.range[0] === left.range[1] + 1) {
      if (/^\d,\d$/.test(text.slice(left.range[1] - 1, right.range[0] + 1))) {
        left.range[1] = right.range[1];
        left.value = text.slice(left.range[0], left.range[1]);
        continue;
      }
    }
    mergedItems.push(item);
  }
  collection.items = mergedItems;
}

function getAncestorKeys(ancestors: readonly (Document | Node | Pair)[]): string[] {
  return ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? String(key.value) : ""));
}

/**
 * A user-written YAML file and the problems found in it. Numbers keep their source text, so that an account keeps its
 * leading zeros and a rate its digits. Values under the keys for which `isData` is true are parsed as plain JSON.
 */
export class YamlFile {
  readonly value: unknown;
  readonly #file: string;
  readonly #problems: Problem[] = [];
  readonly #lineCounter = new LineCounter();
  readonly #document: Document;

  constructor(text: string, file: string, isData: (keys: string[]) => boolean) {
    this.#file = file;
    if (text.length > MAX_YAML_BYTES) throw new PolicyError([{ file, message: "The file is larger than 4 MiB." }]);
    // The library's own check for repeated keys is quadratic.
    const options = { lineCounter: this.#lineCounter, merge: true, prettyErrors: false, uniqueKeys: false };
    this.#document = parseDocument(text, options);
    // Errors after the first are usually caused by it.
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    const unicodeSpaceOffset = error ? text.search(/(?<=^ *|[:-])[\u00a0\u202f\u3000]/m) : -1;
    if (unicodeSpaceOffset >= 0)
      this.#addProblemAtOffset(
        unicodeSpaceOffset,
        "This line has a no-break or wide space, as pasted text does. Retype its spaces.",
      );
    else if (error)
      this.#addProblemAtOffset(
        error.pos[0],
        SYNTAX_MESSAGES[error.code] ?? `This is not valid YAML: ${error.message}.`,
      );
    this.throwIfInvalid();
    this.#normalizeNodes(text, isData);
    this.throwIfInvalid();
    try {
      this.value = this.#document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (thrown) {
      throw new PolicyError([{ file, line: 1, message: `This is not valid YAML: ${getErrorMessage(thrown)}.` }]);
    }
  }

  #normalizeNodes(text: string, isData: (keys: string[]) => boolean): void {
    const anchors = new Map<string, Node>();
    visit(this.#document, (position, node, ancestors) => {
      if (!isNode(node)) return undefined;
      const keys = getAncestorKeys(ancestors);
      const start = node.range?.[0] ?? 0;
      if (ancestors.length > 2 * MAX_DEPTH) {
        this.#addProblemAtOffset(start, `This is nested more than ${MAX_DEPTH} levels deep.`);
        return visit.BREAK;
      }
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (target && ancestors.includes(target))
          this.#addProblemAtOffset(start, `The alias *${node.source} contains itself.`);
        if (!target)
          this.#addProblemAtOffset(start, `*${node.source} names no anchor. Quote text that starts with "*".`);
      } else if (node.anchor) anchors.set(node.anchor, node);
      if ((isMap(node) || isSeq(node)) && node.flow && !isData(keys) && keys.at(-1) !== "days") {
        rejoinNumbers(node, text);
      }
      if (isMap(node)) this.#checkKeys(node);
      if (
        isScalar(node) &&
        typeof node.value === "number" &&
        (position === "key" || !isData(keys) || isLossy(node, keys))
      ) {
        node.value = node.source;
      }
      return undefined;
    });
  }

  #checkKeys(map: YAMLMap): void {
    const seenKeys = new Set<string>();
    for (const { key, value } of map.items) {
      const start = (isNode(key) ? key : map).range?.[0] ?? 0;
      const name = isScalar(key) ? key.source : undefined;
      if (name === undefined || name === "__proto__") this.#addProblemAtOffset(start, "This cannot be used as a key.");
      else if (value === null)
        this.#addProblemAtOffset(start, `"${name}" has no value. Put text that holds a comma in quotes.`);
      else if (seenKeys.has(name)) this.#addProblemAtOffset(start, `"${name}" is given twice. Keep one.`);
      else seenKeys.add(name);
    }
  }

  #addProblemAtOffset(offset: number, message: string): void {
    this.#problems.push({ file: this.#file, line: this.#lineCounter.linePos(offset).line, message });
  }

  #findOffset(path: Path): number {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const segment of path) {
      if (isAlias(node)) node = node.resolve(this.#document);
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.source === segment) : undefined;
      const child = isSeq(node) ? node.items[Number(segment)] : pair?.key;
      if (!isNode(child)) break;
      offset = child.range?.[0] ?? offset;
      node = pair ? pair.value : child;
    }
    return offset;
  }

  get problemCount(): number {
    return this.#problems.length;
  }

  findLine(path: Path): number {
    return this.#lineCounter.linePos(this.#findOffset(path)).line;
  }

  /** Records `message`, a complete sentence, at the line of the deepest existing node on `path`. */
  addProblem(path: Path, message: string): void {
    this.#addProblemAtOffset(this.#findOffset(path), message);
  }

  /** Parses `value`, which is at `path`. If it is invalid, records its problems and returns undefined. */
  parse<T>(schema: z.ZodType<T>, value: unknown, path: Path = []): T | undefined {
    const result = schema.safeParse(value, { error: formatIssue });
    for (const issue of result.error?.issues ?? []) {
      const issuePath = [...path, ...issue.path];
      const name = issuePath.findLast((segment) => typeof segment === "string");
      if (issue.code !== "unrecognized_keys") {
        this.addProblem(issuePath, `${name === undefined ? "The file" : `"${name}"`} ${issue.message}`);
        continue;
      }
      const candidates = issue.message.slice(KNOWN_KEYS_PREFIX.length).split(",");
      for (const key of issue.keys) {
        const hint = formatSuggestion(key, candidates) || ` The keys here are ${candidates.join(", ")}.`;
        this.addProblem(
          [...issuePath, key],
          `Unknown key "${key}"${name === undefined ? "" : ` in "${name}"`}.${hint}`,
        );
      }
    }
    return result.data;
  }

  /** Throws a `PolicyError` if any problem has been recorded. */
  throwIfInvalid(): void {
    if (this.#problems.length > 0) throw new PolicyError(this.#problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }
}

/** Whether conversion to a JSON number would lose information, as for 00123, 0x1F, .inf or a 20-digit account. */
function isLossy({ source = "", value }: Scalar, keys: string[]): boolean {
  if (/^\d+$/.test(source) && !Number.isSafeInteger(value)) return !/^(?:exclusive)?m..imum$/i.test(keys.at(-1) ?? "");
  return !/^-?(?:0|[1-9]\d*)?(?:\.\d+)?(?:e[-+]?\d+)?$/i.test(source);
}
