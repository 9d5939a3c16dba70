import { isPlainObject } from "../format.ts";

// Derives the fields of the preview form from a tool's JSON Schema, and converts their text to argument values.

type Schema = Record<string, unknown>;

/** Bounds the expansion of recursive schemas. A deeper object is entered as JSON. */
const MAX_NESTING_DEPTH = 3;
const MAX_REFERENCE_DEPTH = 8;

export interface ArgumentField {
  path: string[];
  pointer: string;
  isRequired: boolean;
  /** The values that `enum`, `const` and the type boolean list. */
  choices: unknown[];
  /** The JSON types that accept values other than `choices`. Empty if the field accepts only `choices`. */
  types: string[];
}

/** Merges `override` into `base`. Objects are merged at every depth, and any other value replaces the base value. */
export function mergeObjects(base: unknown, override: unknown): unknown {
  if (!isPlainObject(base) || !isPlainObject(override)) return override;
  const entries = Object.entries(override).map(([name, value]) => [name, mergeObjects(base[name], value)]);
  return { ...base, ...Object.fromEntries(entries) };
}

export function resolvePointer(root: unknown, pointer: string): unknown {
  const segments = pointer.split("/").slice(1);
  return segments.reduce(
    (value, segment) => (Object(value) as Schema)[segment.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
}

function listRequired({ required }: Schema): string[] {
  return Array.isArray(required) ? (required as string[]) : [];
}

function intersectSchemas(left: Schema, right: Schema): Schema {
  return { ...(mergeObjects(left, right) as Schema), required: [...listRequired(left), ...listRequired(right)] };
}

/** Expands `$ref`, `allOf`, `anyOf` and `oneOf` into plain schemas, any one of which a value may match. */
function listAlternatives(schema: unknown, root: Schema, depth = 0): Schema[] {
  if (!isPlainObject(schema) || depth > MAX_REFERENCE_DEPTH) return [{}];
  const { $ref, allOf = [], anyOf, oneOf, ...keywords } = schema;
  const expandSchema = (child: unknown): Schema[] => listAlternatives(child, root, depth + 1);
  const referenced = typeof $ref === "string" ? [resolvePointer(root, decodeURIComponent($ref))] : [];
  const conjuncts = [
    ...[...referenced, ...(allOf as unknown[])].map(expandSchema),
    ...[anyOf, oneOf].filter(Array.isArray).map((branches) => branches.flatMap(expandSchema)),
  ];
  return conjuncts.reduce(
    (alternatives, conjunct) => alternatives.flatMap((left) => conjunct.map((right) => intersectSchemas(left, right))),
    [keywords],
  );
}

function listChoices(schema: Schema): unknown[] | undefined {
  if ("const" in schema) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

function listTypes({ type, properties }: Schema): string[] {
  return [type ?? (properties ? "object" : "string")].flat() as string[];
}

function createField(path: string[], alternatives: Schema[], isRequired: boolean): ArgumentField {
  const openTypes = new Set(alternatives.filter((schema) => !listChoices(schema)).flatMap(listTypes));
  const choices = alternatives.flatMap((schema) => listChoices(schema) ?? []);
  if (openTypes.delete("boolean")) choices.push(true, false);
  if (openTypes.delete("null")) choices.push(null);
  const pointer = path.map((name) => `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
  return { path, pointer, isRequired, choices: [...new Set(choices)], types: [...openTypes] };
}

function listObjectFields(objects: Schema[], root: Schema, path: string[], isRequired: boolean): ArgumentField[] {
  const propertyMaps = objects.map(({ properties }) => (isPlainObject(properties) ? properties : {}));
  // Compiled settings sort `properties` by name. Only `required` preserves the order in the policy source.
  const names = new Set([...objects.flatMap(listRequired), ...propertyMaps.flatMap(Object.keys)]);
  return [...names].flatMap((name) => {
    const schemas = propertyMaps.filter((properties) => Object.hasOwn(properties, name)).map((map) => map[name]);
    const alternatives = schemas.length > 0 ? schemas.flatMap((schema) => listAlternatives(schema, root)) : [{}];
    const isNameRequired = isRequired && objects.every((schema) => listRequired(schema).includes(name));
    const nonNull = alternatives.filter(({ type }) => type !== "null");
    const isNested = nonNull.length > 0 && nonNull.every(({ properties }) => isPlainObject(properties));
    return isNested && path.length < MAX_NESTING_DEPTH
      ? listObjectFields(nonNull, root, [...path, name], isNameRequired)
      : [createField([...path, name], alternatives, isNameRequired)];
  });
}

/** Lists one field for each property of `schema`, and for each property of its nested objects. */
export function listArgumentFields(schema: unknown): ArgumentField[] {
  const root = isPlainObject(schema) ? schema : {};
  return listObjectFields(listAlternatives(root, root), root, [], true);
}

export function formatChoice(choice: unknown): string {
  return typeof choice === "string" ? choice : JSON.stringify(choice);
}

/** Converts the text of `field` to a value. `plainText` is `text` without its thousands separators. */
export function parseFieldValue({ path, choices, types }: ArgumentField, text: string, plainText: string): unknown {
  const choiceIndex = choices.findIndex((choice) => formatChoice(choice) === text);
  if (choiceIndex >= 0) return choices[choiceIndex];
  const isStructured =
    (text.startsWith("{") && types.includes("object")) || (text.startsWith("[") && types.includes("array"));
  if (types.includes("string") && !isStructured) return text;
  try {
    return JSON.parse(plainText);
  } catch {
    const isNumeric = types.every((type) => type === "number" || type === "integer");
    const expected = isNumeric ? "a number, such as 1250.50 or 1,250.50" : 'JSON, such as [1, 2] or {"a": "b"}';
    throw new Error(`${path.join(".")} must be ${expected}, not "${text.slice(0, 40)}".`);
  }
}
