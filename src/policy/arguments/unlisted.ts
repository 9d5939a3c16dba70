import type { RegExpLike } from "ajv/dist/types/index.js";
import { isObject, resolveJsonPointer, type Json, type JsonObject } from "../../shared/json.ts";
import { compilePattern } from "./patterns.ts";

// Finds the properties that a schema does not list. Adding `additionalProperties: false` throughout would break allOf
// and change what `if` and `not` mean, so this traverses the value with all subschemas that apply at each location.

type Predicate = (value: Json) => boolean;

interface Node {
  /** Subschemas that apply to the same value. One with a `when` predicate applies only if that returns true. */
  subschemas: { node: Node; when?: Predicate }[];
  properties?: Map<string, Node>;
  required: Json[];
  patterns: [RegExpLike, Node][];
  additional?: Node;
  /** Applies only to what no other subschema of the value covers. */
  unevaluated?: Node;
  tuple: Node[];
  items?: Node;
}

export function escapePointerSegment(step: string): string {
  return step.replaceAll("~", "~0").replaceAll("/", "~1");
}

function compileSchemaGraph(root: JsonObject, getPredicate: (pointer: string) => Predicate): Node {
  const nodes = new Map<string, Node>();

  function getNode(pointer: string): Node {
    const cached = nodes.get(pointer);
    if (cached) return cached;
    const node: Node = { subschemas: [], required: [], patterns: [], tuple: [] };
    nodes.set(pointer, node);
    const schema = resolveJsonPointer(root, pointer);
    if (!isObject(schema)) return node;

    const getChild = (keyword: string): Node | undefined =>
      schema[keyword] ? getNode(`${pointer}/${keyword}`) : undefined;
    const getChildren = (keyword: string): { key: string; childPointer: string; node: Node }[] =>
      Object.keys(schema[keyword] ?? {}).map((key) => {
        const childPointer = `${pointer}/${keyword}/${escapePointerSegment(key)}`;
        return { key, childPointer, node: getNode(childPointer) };
      });

    const ref = schema.$ref ?? schema.$dynamicRef ?? schema.$recursiveRef;
    if (typeof ref === "string") {
      const target = /^#(?:\/|$)/.test(ref) ? decodeURIComponent(ref.slice(1)) : undefined;
      if (target === undefined || resolveJsonPointer(root, target) === undefined) {
        throw new Error(`the reference ${ref} must point into this schema, as "#/$defs/name" does`);
      }
      node.subschemas.push({ node: getNode(target) });
    }
    node.subschemas.push(
      ...getChildren("allOf"),
      ...[...getChildren("anyOf"), ...getChildren("oneOf")].map(({ childPointer, node }) => ({
        node,
        when: getPredicate(childPointer),
      })),
      ...[...getChildren("dependentSchemas"), ...getChildren("dependencies")].map(({ key, node }) => ({
        node,
        when: (value: Json) => isObject(value) && Object.hasOwn(value, key),
      })),
    );
    if (schema.if !== undefined) {
      const matchesCondition = getPredicate(`${pointer}/if`);
      node.subschemas.push(
        { node: getNode(`${pointer}/if`), when: matchesCondition },
        { node: getNode(`${pointer}/then`), when: matchesCondition },
        { node: getNode(`${pointer}/else`), when: (value) => !matchesCondition(value) },
      );
    }
    if (schema.properties) node.properties = new Map(getChildren("properties").map(({ key, node }) => [key, node]));
    if (Array.isArray(schema.required)) node.required = schema.required;
    node.patterns = getChildren("patternProperties").map(({ key, node }) => [compilePattern(key), node]);
    node.additional = getChild("additionalProperties");
    node.unevaluated = getChild("unevaluatedProperties");
    const isLegacyTuple = Array.isArray(schema.items);
    node.tuple = getChildren(isLegacyTuple ? "items" : "prefixItems").map(({ node }) => node);
    node.items = getChild(isLegacyTuple ? "additionalItems" : "items") ?? getChild("unevaluatedItems");
    return node;
  }

  const schemaRoot = getNode("");
  const visited = new Set<Node>();
  const rejectCycle = (node: Node, ancestors: Node[]): void => {
    if (ancestors.includes(node)) throw new Error("it refers to itself without going into a property or an item");
    if (!visited.has(node)) for (const childItem of node.subschemas) rejectCycle(childItem.node, [...ancestors, node]);
    visited.add(node);
  };
  for (const node of nodes.values()) rejectCycle(node, []);
  return schemaRoot;
}

function getApplicableNodes(initialNodes: Node[], value: Json): Node[] {
  if (initialNodes.every(({ subschemas }) => subschemas.length === 0)) return initialNodes;
  const nodes = new Set(initialNodes);
  for (const { subschemas } of nodes) {
    for (const { node, when } of subschemas) if (!nodes.has(node) && (!when || when(value))) nodes.add(node);
  }
  return [...nodes];
}

function getPropertyNodes(nodes: Node[], key: string): Node[] {
  const propertyNodes: Node[] = [];
  for (const { properties, patterns, additional } of nodes) {
    const previousCount = propertyNodes.length;
    const listed = properties?.get(key);
    if (listed) propertyNodes.push(listed);
    for (const [pattern, node] of patterns) if (pattern.test(key)) propertyNodes.push(node);
    if (additional && propertyNodes.length === previousCount) propertyNodes.push(additional);
  }
  return propertyNodes.length > 0 ? propertyNodes : nodes.flatMap(({ unevaluated }) => unevaluated ?? []);
}

function collectUnlisted(initialNodes: Node[], value: Json[] | JsonObject, pointer: string, unlisted: string[]): void {
  const nodes = getApplicableNodes(initialNodes, value);
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      if (typeof item !== "object" || item === null) continue;
      collectUnlisted(
        nodes.flatMap(({ tuple, items }) => tuple[index] ?? items ?? []),
        item,
        `${pointer}/${index}`,
        unlisted,
      );
    }
    return;
  }
  const isClosed = nodes.some(({ properties }) => properties);
  for (const key of Object.keys(value)) {
    const [propertyNodes, childItem] = [getPropertyNodes(nodes, key), value[key]];
    if (propertyNodes.length > 0) {
      if (typeof childItem === "object" && childItem !== null)
        collectUnlisted(propertyNodes, childItem, `${pointer}/${escapePointerSegment(key)}`, unlisted);
    } else if (isClosed && !nodes.some(({ required }) => required.includes(key))) {
      unlisted.push(`${pointer}/${escapePointerSegment(key)}`);
    }
  }
}

/**
 * Creates a function that returns the JSON pointers of a value's unlisted properties. `getPredicate` returns the
 * validator of the subschema at a pointer.
 */
export function createUnlistedFinder(
  schema: JsonObject,
  getPredicate: (pointer: string) => Predicate,
): (value: Json) => string[] {
  const schemaRoot = [compileSchemaGraph(schema, getPredicate)];
  return (value) => {
    const unlisted: string[] = [];
    if (typeof value === "object" && value !== null) collectUnlisted(schemaRoot, value, "", unlisted);
    return unlisted;
  };
}
