import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { createLineTransformer, tryParseExactJson } from "../../src/proxy/exact-numbers.ts";

test("only the numbers that a double cannot represent become strings", () => {
  const json = String.raw`[9007199254740993, -1.0000000000000001, 9007199254740991, 0.30000000000000004, "\" 9007199254740993"]`;
  expect(tryParseExactJson(json)).toEqual([
    "9007199254740993",
    "-1.0000000000000001",
    9007199254740991,
    0.30000000000000004,
    '" 9007199254740993',
  ]);
});

test("lines are transformed whole, wherever the chunks end", async () => {
  const property = fc.property(
    fc.array(fc.string({ unit: "grapheme" })),
    fc.integer({ min: 1, max: 9 }),
    (lines, size) => {
      const bytes = Buffer.from(lines.map((line) => `${line}\n`).join(""));
      const transformLines = createLineTransformer((line) => `<${line}>`);
      let output = "";
      for (let offset = 0; offset < bytes.length; offset += size)
        output += transformLines(bytes.subarray(offset, offset + size));
      expect(output).toBe(lines.map((line) => `<${line}\n>`).join(""));
    },
  );
  await fc.assert(property, { seed: 15 });
});
