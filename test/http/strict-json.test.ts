import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { WardenError } from "../../src/shared/errors.ts";
import { MAX_VALUES, parseStrictJson } from "../../src/http/strict-json.ts";

function getParseResult(text: string | Buffer) {
  try {
    parseStrictJson(Buffer.from(text));
    return "parsed";
  } catch (error) {
    if (error instanceof WardenError) return error.code;
    throw error;
  }
}

const manyKeys = Array.from({ length: 40 }, (_, index) => `"k${index}":0`).join();

test.each([
  ['{"amount":1,"amount":2}', "duplicate_key"],
  ['{"a":[{"amount":1,"Amount":2}]}', "duplicate_key"],
  ['{"amount":1,"\\u0061mount":2}', "duplicate_key"],
  ['{"task":1,"taſK":2}', "duplicate_key"],
  ['{"a":{},"b":[],"a":1}', "duplicate_key"],
  [`{${manyKeys},"K3":1}`, "duplicate_key"],
  ['{"a":{"a":"a"},"b":["a","a",{"a":1},"a"],"c":"\\"a\\":\\\\"}', "parsed"],
  ['{"n":9007199254740993}', "inexact_number"],
  ['{"n":420.0000000000000001}', "inexact_number"],
  ["[1e400]", "inexact_number"],
  ["[1e-400]", "inexact_number"],
  ["[0.30000000000000004,4.2e2,-0,420.000000000000000000,9007199254740991]", "parsed"],
  ['"\\ud800"', "invalid_text"],
  ['"\\ud83d\\ude00"', "parsed"],
  ['{"__proto__":{}}', "invalid_key"],
  ["[".repeat(33) + "]".repeat(33), "too_deep"],
  ["[".repeat(32) + "]".repeat(32), "parsed"],
  ['{"password":hunter2}', "invalid_json"],
  [Buffer.from([0x22, 0xff, 0x22]), "invalid_json"],
])("%s: %s", (text, code) => expect(getParseResult(text)).toBe(code));

test("depth and the count of values are limited before parsing, and brackets in a string do not count", () => {
  expect(getParseResult("[".repeat(10_000))).toBe("too_deep");
  expect(getParseResult(`[${"{},".repeat(MAX_VALUES)}`)).toBe("too_many_values");
  expect(getParseResult(JSON.stringify(Array(MAX_VALUES - 1).fill(0)))).toBe("parsed");
  expect(getParseResult(JSON.stringify(Array(MAX_VALUES).fill(0)))).toBe("too_many_values");
  expect(getParseResult(JSON.stringify(["\\", '"[,'.repeat(MAX_VALUES)]))).toBe("parsed");
});

/** Objects are generated as lists of pairs, so that they can have duplicate keys. */
const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(fc.integer(), fc.constantFrom(null, true, '"', "\\", '{"a":1,', "é]")),
    fc.array(tie("tree"), { maxLength: 3 }),
    fc.record({
      pairs: fc.array(fc.tuple(fc.constantFrom("a", "A", "b", "c", "d", '"', "é", "É", ""), tie("tree")), {
        maxLength: 3,
      }),
    }),
  ),
}));
const serializeTree = (node: any): string =>
  Array.isArray(node)
    ? `[${node.map(serializeTree).join(" , ")}]`
    : node?.pairs
      ? `{${node.pairs.map(([key, value]: any) => `${JSON.stringify(key)} : ${serializeTree(value)}`).join()}}`
      : JSON.stringify(node);
const hasDuplicateKey = (node: any): boolean =>
  Array.isArray(node)
    ? node.some(hasDuplicateKey)
    : Boolean(node?.pairs) &&
      (new Set(node.pairs.map(([key]: any) => key.toLowerCase())).size < node.pairs.length ||
        node.pairs.some(([, value]: any) => hasDuplicateKey(value)));

test("a body is refused exactly when some object repeats a key", async () => {
  await fc.assert(
    fc.property(tree, (node) =>
      expect(getParseResult(serializeTree(node))).toBe(hasDuplicateKey(node) ? "duplicate_key" : "parsed"),
    ),
    { seed: 11, numRuns: 3000 },
  );
});

test("corrupted input is either parsed correctly or rejected with a WardenError", async () => {
  await fc.assert(
    fc.property(tree, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), (node, edits) => {
      const bytes = Buffer.from(serializeTree(node));
      for (const [offset, byte] of edits) bytes[offset % bytes.length] = byte;
      if (getParseResult(bytes) === "parsed") expect(parseStrictJson(bytes)).toEqual(JSON.parse(bytes.toString()));
    }),
    { seed: 12, numRuns: 3000 },
  );
});
