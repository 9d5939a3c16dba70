import { LRUCache } from "lru-cache";
import type { Json, JsonObject } from "../../shared/json.ts";
import { getOwnProperty, isObject } from "../../shared/json.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import type { Reason } from "../call.ts";
import { createReason } from "../reasons.ts";
import { isNearMiss, KNOWN_FACTS } from "./fact-names.ts";
import { normalizeValue } from "./read-payment.ts";

// Finds facts that a control would skip silently: a misspelt name, or an optional field of the wrong type. The Rego
// controls deny a required field that is missing or mistyped.

const MAX_REASONS = 10;
const MAX_CACHED_NAME_LENGTH = 64;

/** The names that rules read in one object. */
export class FactNames {
  readonly children = new Map<string, FactNames>();
  readonly #intendedNames = new LRUCache<string, string[]>({ max: 256 });

  /** Builds the tree of `paths`, each of which is relative to `facts`. */
  static fromPaths(paths: string[][]): FactNames {
    const root = new FactNames();
    for (const path of paths)
      path.reduce((node, name) => node.children.getOrInsertComputed(name, () => new FactNames()), root);
    return root;
  }

  listIntendedNames(name: string): string[] {
    if (name.length > MAX_CACHED_NAME_LENGTH) return [];
    let intendedNames = this.#intendedNames.get(name);
    if (!intendedNames) {
      intendedNames = [...this.children.keys()].filter((intended) => isNearMiss(name, intended));
      this.#intendedNames.set(name, intendedNames);
    }
    return intendedNames;
  }
}

const KNOWN_PATHS = Object.entries(KNOWN_FACTS).flatMap(([fact, fields]) => fields.map((field) => [fact, field]));
const KNOWN_NAMES = FactNames.fromPaths(KNOWN_PATHS);

function isId(value: Json): boolean {
  return value === "" || normalizeValue(value) !== "";
}

function isText(value: Json): boolean {
  return typeof value === "string";
}

/** A number above 2^53 has already lost digits, so it would miss its list entry. */
function isIdentifierTree(value: Json | undefined): boolean {
  if (typeof value === "object") return value === null || Object.values(value).every(isIdentifierTree);
  return typeof value === "string" || Number.isSafeInteger(value);
}

const ID_TYPE = "a string of up to 512 characters or an integer";
const OPTIONAL_FIELDS: [fact: string, field: string, isValid: (value: Json) => boolean, expectedType: string][] = [
  ["payee", "id", isId, ID_TYPE],
  ["payee", "bic", isText, "a string"],
  ["payee", "identifiers", isIdentifierTree, "a string, or an array or object of strings"],
  ["reference", "id", isId, ID_TYPE],
];

function createNearMissReason(path: string, intendedPath: string): Reason {
  const ref = escapeNonAscii(path);
  const message = `No rule reads the fact ${ref}, and ${intendedPath} is absent. Send it as ${intendedPath}, or give a custom fact a more distinct name.`;
  return createReason("invalid_fact", message, ref);
}

/** A name is reported only if the intended one is absent from `object` and `shared`, since the rule runs otherwise. */
function checkNames(object: JsonObject, names: FactNames, prefix: string, reasons: Reason[], shared = object): void {
  for (const name in object) {
    const [child, value] = [names.children.get(name), object[name]];
    if (child) {
      if (child.children.size > 0 && isObject(value)) checkNames(value, child, `${prefix}${name}.`, reasons);
      continue;
    }
    const intended = names
      .listIntendedNames(name)
      .find((candidate) => (getOwnProperty(object, candidate) ?? getOwnProperty(shared, candidate)) == null);
    if (intended !== undefined) reasons.push(createNearMissReason(prefix + name, prefix + intended));
    else if (name.includes(".") && names.children.has(name.slice(0, name.indexOf("."))))
      checkDottedName(object, name, names, prefix, reasons);
  }
}

/** Reports a field that was sent beside its fact, as in `{"payee.changed_at": ...}`. */
function checkDottedName(object: JsonObject, name: string, names: FactNames, prefix: string, reasons: Reason[]): void {
  const [fact = "", field = ""] = name.split(".");
  const parent = object[fact];
  if (!names.children.get(fact)?.children.has(field) || (isObject(parent) && parent[field] != null)) return;
  const message = `The fact ${prefix}${fact}.${field} was sent as one name with a dot. Send ${field} inside the object ${fact}.`;
  reasons.push(createReason("invalid_fact", message, `${prefix}${fact}.${field}`));
}

function checkPaymentFacts(facts: JsonObject, prefix: string, reasons: Reason[]): void {
  checkNames(facts, KNOWN_NAMES, prefix, reasons);
  for (const [fact, field, isValid, expectedType] of OPTIONAL_FIELDS) {
    const parent = facts[fact];
    const value = isObject(parent) ? parent[field] : undefined;
    if (value == null || isValid(value)) continue;
    const path = `${prefix}${fact}.${field}`;
    reasons.push(createReason("invalid_fact", `The fact ${path} must be ${expectedType}.`, path));
  }
}

/**
 * Returns the reasons to deny a call with these `facts`. The built-in facts are checked if `isPayment` is true, also in
 * each item of a batch. `customNames` has the facts that the policy's custom rules read.
 */
export function checkFacts(facts: JsonObject, isPayment = true, customNames?: FactNames): Reason[] {
  const reasons: Reason[] = [];
  if (isPayment) checkPaymentFacts(facts, "", reasons);
  if (isPayment && Array.isArray(facts.items)) {
    for (const [index, item] of facts.items.entries()) {
      if (!isObject(item)) continue;
      checkPaymentFacts(item, `items.${index}.`, reasons);
      if (customNames) checkNames(item, customNames, `items.${index}.`, reasons, facts);
    }
  }
  if (customNames) checkNames(facts, customNames, "", reasons);
  if (reasons.length === 0) return reasons;
  // A name that a custom rule reads is a custom fact, however close it is to a built-in one.
  const isCustomFact = (path: string): boolean =>
    path
      .replace(/^items\.\d+\./, "")
      .split(".")
      .reduce((node, name) => node?.children.get(name), customNames) !== undefined &&
    !KNOWN_PATHS.some((known) => path.endsWith(known.join(".")));
  const distinctReasons = new Map(reasons.map((reason) => [reason.ref ?? "", reason]));
  return [...distinctReasons].flatMap(([path, reason]) => (isCustomFact(path) ? [] : [reason])).slice(0, MAX_REASONS);
}
