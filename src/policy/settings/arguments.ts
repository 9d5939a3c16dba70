import {
  isObject,
  getOwnProperty,
  parseJsonPointer,
  resolveJsonPointer,
  type Json,
  type JsonObject,
} from "../../shared/json.ts";
import { formatSuggestion, type Path, type YamlFile } from "../../shared/yaml-file.ts";

const splitWords = (text: string): string[] => text.split(/\s+/);

const SUBSCHEMA_KEYWORDS = splitWords(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
  unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`);
const SCHEMA_MAP_KEYWORDS = splitWords("properties patternProperties $defs definitions dependentSchemas dependencies");
const KEYWORDS = new Set([
  ...SUBSCHEMA_KEYWORDS,
  ...SCHEMA_MAP_KEYWORDS,
  ...splitWords(`$schema $id $ref $anchor $dynamicRef $dynamicAnchor $comment type enum const required dependentRequired
    multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength pattern format maxItems minItems
    uniqueItems maxContains minContains maxProperties minProperties title description default deprecated readOnly
    writeOnly examples example contentEncoding contentMediaType nullable discriminator externalDocs xml enumNames
    enumDescriptions markdownDescription`),
]);
const TYPES = splitWords("object array string number integer boolean null");

/** Rejects unknown keywords. A validator ignores them, so a misspelled or misplaced keyword would enforce nothing. */
export function checkKeywords(schema: Json | undefined, path: Path, file: YamlFile): void {
  if (Array.isArray(schema)) schema.forEach((item, index) => checkKeywords(item, [...path, index], file));
  if (!isObject(schema)) return;
  for (const [key, value] of Object.entries(schema)) {
    if (SUBSCHEMA_KEYWORDS.includes(key)) checkKeywords(value, [...path, key], file);
    else if (SCHEMA_MAP_KEYWORDS.includes(key) && isObject(value)) {
      for (const [name, subschema] of Object.entries(value)) checkKeywords(subschema, [...path, key, name], file);
    } else if (!KEYWORDS.has(key) && !key.startsWith("x-")) {
      const hint = formatSuggestion(key, KEYWORDS) || ' Check its indentation, or start a note of your own with "x-".';
      file.addProblem([...path, key], `Unknown key "${key}" in a JSON Schema.${hint}`);
    }
  }
  for (const type of [schema.type ?? []].flat()) {
    if (typeof type === "string" && TYPES.includes(type)) continue;
    const hint = typeof type === "string" ? formatSuggestion(type, TYPES) : ' Write "null" in quotes.';
    file.addProblem([...path, "type"], `${JSON.stringify(type)} is not a JSON Schema type.${hint}`);
  }
}

/** Returns `schema` and, recursively, every schema that it references or combines. */
function flattenSchema(schema: Json | undefined, root: JsonObject, seen = new Set<Json>()): JsonObject[] {
  if (!isObject(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const referred = typeof schema.$ref === "string" ? resolveJsonPointer(root, schema.$ref.slice(1)) : undefined;
  const subschemas = [referred, schema.allOf, schema.anyOf, schema.oneOf, schema.then, schema.else].flat();
  return [schema, ...subschemas.flatMap((subschema) => flattenSchema(subschema, root, seen))];
}

function allowsType(schemas: JsonObject[], types: string[]): boolean {
  const declared = schemas.flatMap(({ type }) => type ?? []);
  return declared.length === 0 || types.some((type) => declared.includes(type));
}

/** Returns a message suffix if `root` allows no value of one of `types` at `pointer`, and otherwise undefined. */
export function findPointerError(root: JsonObject, pointer: string, types?: string[]): string | undefined {
  let schemas = flattenSchema(root, root);
  for (const segment of parseJsonPointer(pointer)) {
    // In `secret`, "*" matches every item or property.
    if (segment === "*" && !types) return undefined;
    if (
      /^(?:\d+|\*)$/.test(segment) &&
      allowsType(schemas, ["array"]) &&
      !schemas.some(({ properties }) => properties)
    ) {
      const items = schemas.map(({ items, prefixItems = items }) =>
        Array.isArray(prefixItems) ? (prefixItems[Number(segment) || 0] ?? items) : items,
      );
      schemas = items.flatMap((item) => flattenSchema(item, root));
      continue;
    }
    if (!allowsType(schemas, ["object"]))
      return `but the schema in "args" has no object that could contain "${segment}".`;
    const listed = schemas.map(({ properties }) => properties).filter(isObject);
    const propertySchemas = listed.flatMap((properties) => getOwnProperty(properties, segment) ?? []);
    const allowsAdditional = schemas.some(
      (schema) => Boolean(schema.additionalProperties) || Boolean(schema.patternProperties),
    );
    if (propertySchemas.length === 0 && listed.length > 0 && !allowsAdditional) {
      return `but the schema in "args" has no "${segment}".${formatSuggestion(segment, listed.flatMap(Object.keys))}`;
    }
    schemas = propertySchemas.flatMap((schema) => flattenSchema(schema, root));
  }
  return !types || allowsType(schemas, types)
    ? undefined
    : `which the schema in "args" does not let be ${types[0] === "array" ? "an" : "a"} ${types[0]}.`;
}
