import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { checkSchema, getValidator } from "../../../src/policy/arguments/validate.ts";

const text = { type: "string" };
const createObjectSchema = (properties, keywords = {}) => ({ type: "object", properties, ...keywords });
const getInvalidPointers = (schema, args) => getValidator(schema)(args).map(({ ref = "" }) => ref);

describe("properties that a schema does not list", () => {
  test("are rejected at any depth", () => {
    const schema = createObjectSchema({
      legs: { type: "array", items: createObjectSchema({ to: text }) },
      note: { type: "object" },
    });
    expect(getInvalidPointers(schema, { legs: [{ to: "a" }], note: { any: { thing: 1 } } })).toEqual([]);
    expect(getInvalidPointers(schema, { legs: [{ to: "a" }, { "c/c": 1 }], Legs: 1 })).toEqual([
      "/legs/1/c~1c",
      "/Legs",
    ]);
    expect(getInvalidPointers(createObjectSchema({}), JSON.parse('{"__proto__":1,"constructor":1}'))).toEqual([
      "/__proto__",
      "/constructor",
    ]);
  });

  test("are those that no part of an allOf or $ref lists", () => {
    const schema = {
      $defs: { "a base": createObjectSchema({ bank: createObjectSchema({ iban: text }), next: { $ref: "#" } }) },
      allOf: [{ $ref: "#/$defs/a%20base" }, createObjectSchema({ bank: createObjectSchema({ bic: text }) })],
    };
    const args = { bank: { iban: "a", bic: "b" } };
    expect(getInvalidPointers(schema, { ...args, next: args })).toEqual([]);
    expect(getInvalidPointers(schema, { next: { next: { bank: { cc: 1 } } } })).toEqual(["/next/next/bank/cc"]);
  });

  test("include those of a branch that does not apply", () => {
    const anyOf = [
      createObjectSchema({ iban: text }, { required: ["iban"] }),
      createObjectSchema({ routing: text }, { required: ["routing"] }),
    ];
    expect(getInvalidPointers({ anyOf }, { routing: "1" })).toEqual([]);
    expect(getInvalidPointers({ anyOf }, { iban: "a", routing: { unchecked: 1 } })).toEqual(["/routing"]);
    const schema = createObjectSchema(
      { kind: text },
      { if: createObjectSchema({ kind: { const: "wire" } }), then: createObjectSchema({ bic: text }) },
    );
    expect(getInvalidPointers(schema, { kind: "wire", bic: "b" })).toEqual([]);
    expect(getInvalidPointers(schema, { kind: "ach", bic: "b" })).toEqual(["/bic"]);
  });

  test("do not change the result of a `not` or an `if`", () => {
    const schema = createObjectSchema(
      { kind: text, to: text },
      { not: createObjectSchema({ kind: { const: "cash" } }) },
    );
    expect(getInvalidPointers(schema, { kind: "cash", to: "a" })).toEqual([""]);
  });

  test("are accepted where the schema allows additional properties", () => {
    expect(getInvalidPointers(createObjectSchema({}, { additionalProperties: true }), { a: 1 })).toEqual([]);
    expect(
      getInvalidPointers(createObjectSchema({}, { additionalProperties: createObjectSchema({}) }), { a: { b: 1 } }),
    ).toEqual(["/a/b"]);
    expect(
      getInvalidPointers(createObjectSchema({}, { patternProperties: { "^x-": text } }), { "x-a": "", y: "" }),
    ).toEqual(["/y"]);
  });

  test("are detected in any nested object", async () => {
    const inferSchema = (value) => {
      if (Array.isArray(value)) return value.length > 0 ? { prefixItems: value.map(inferSchema) } : {};
      if (typeof value !== "object" || value === null) return {};
      return {
        allOf: [
          createObjectSchema({}),
          ...Object.entries(value).map(([key, child]) => createObjectSchema({ [key]: inferSchema(child) })),
        ],
      };
    };
    const collectObjects = (value) =>
      typeof value !== "object" || value === null
        ? []
        : [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(collectObjects)];
    const property = fc.property(fc.jsonValue({ maxDepth: 3 }), fc.nat(), (value, index) => {
      const args = JSON.parse(JSON.stringify({ value }));
      const schema = inferSchema(args);
      expect(getInvalidPointers(schema, args)).toEqual([]);
      const objects = collectObjects(args);
      objects[index % objects.length].unlisted = 1;
      expect(getInvalidPointers(schema, args)).toEqual([expect.stringMatching(/\/unlisted$/)]);
    });
    await fc.assert(property, { seed: 2, numRuns: 150 });
  });
});

test("a reason names the field and never quotes its value", () => {
  const schema = createObjectSchema(
    {
      cabin: { enum: ["economy", "business"] },
      day: { type: "string", format: "date" },
      note: { anyOf: [text, { type: "null" }] },
      card: { type: "string", pattern: "^\\d+$", maxLength: 3 },
    },
    { required: ["to"] },
  );
  const reasons = getValidator(schema)({ cabin: "SECRET", day: "SECRET", note: ["SECRET"], card: "SECRET" });
  expect(reasons.map(({ message }) => message).sort()).toEqual([
    'The argument /cabin must be one of ["economy","business"].',
    'The argument /card must not have more than 3 characters and must match pattern "^\\d+$".',
    'The argument /day must match format "date".',
    "The argument /note must be of type string, or must be of type null.",
    "The argument /to is required.",
  ]);
  expect(getInvalidPointers(createObjectSchema({}), { аmount: 1 })).toEqual(["/<U+0430>mount"]);
  expect(getInvalidPointers({ type: "array", items: text }, Array(5000).fill(1))).toHaveLength(20);
});

test.each([
  ["http://json-schema.org/draft-04/schema#", { minimum: 0, exclusiveMinimum: true }, 1, 0],
  ["http://json-schema.org/draft-06/schema#", { exclusiveMinimum: 0 }, 1, 0],
  ["http://json-schema.org/draft-07/schema#", { items: [createObjectSchema({ a: text })] }, [{ a: "" }], [{ b: "" }]],
  ["https://json-schema.org/draft/2019-09/schema", { dependentRequired: { a: ["b"] } }, {}, { a: 1 }],
  ["https://json-schema.org/draft/2020-12/schema", { prefixItems: [text] }, [""], [1]],
  [undefined, { items: [text] }, [""], [1]],
  [undefined, { type: "string", nullable: true, format: "email" }, null, "a"],
  [undefined, { multipleOf: 0.01 }, 0.07, 0.075],
  [undefined, { multipleOf: 0.01 }, 98_765_432_101.07, 1.000000001],
  [undefined, { pattern: "^(?!\\.)\\w\\_$" }, "a_", "._"],
  [undefined, { pattern: "^\\S+$" }, "é", "a\u00a0b"],
  [undefined, { pattern: "^a.$" }, "ab", "a\r"],
])("draft %s validates with %j", ($schema, value, validValue, invalidValue) => {
  const schema = { $schema, ...createObjectSchema({ value }) };
  expect(getInvalidPointers(schema, { value: validValue })).toEqual([]);
  expect(getInvalidPointers(schema, { value: invalidValue })).toHaveLength(1);
});

describe("validation time is bounded for a schema", () => {
  test("with a pattern that backtracks", () => {
    const getErrorMessage = (pattern, value) =>
      getValidator(createObjectSchema({ value: { pattern } }))({ value })[0].message;
    expect(getErrorMessage("^(a+)+$", `${"a".repeat(200)}!`)).toContain("must match pattern");
    expect(getErrorMessage("^(a+)+$", `${"a".repeat(200)}é`)).toContain("took more than");
    expect(getErrorMessage("^(?=a)(a+)+$", `${"a".repeat(200)}!`)).toContain("took more than");
  });

  test("with a recursive oneOf", () => {
    const branch = createObjectSchema({ a: { $ref: "#" } });
    const deep = Array.from({ length: 30 }).reduce((a) => ({ a }), 1);
    expect(getValidator({ oneOf: [branch, branch, branch] })(deep)[0].message).toContain("took more than");
  });
});

test.each([
  [{ type: "text" }, "/type"],
  [{ required: "a" }, "/required must be array"],
  [createObjectSchema({ a: { pattern: "(" } }), "Invalid regular expression"],
  [createObjectSchema({ a: { type: "string", format: "iban" } }), 'format "iban" is unknown'],
  [{ $ref: "https://schemas.example/a.json" }, "must point into this schema"],
  [{ $ref: "#/$defs/gone" }, "must point into this schema"],
  [{ allOf: [{ $ref: "#" }] }, "refers to itself"],
  [{ $schema: "draft-3" }, "$schema must name"],
])("the schema %j is rejected", (schema, expectedMessage) => {
  expect(checkSchema(schema)).toContain(expectedMessage);
});
