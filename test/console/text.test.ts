import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { formatRelativeTime, addThousandsSeparators, removeThousandsSeparators } from "../../src/console/format.ts";
import { segmentText } from "../../src/console/text-segments.ts";
import { escapeInvisible } from "../../src/shared/text.ts";

const renderWithLabels = (text: string) =>
  segmentText(text)
    .map((segment) => (segment.kind === "plain" ? segment.text : `[${segment.label}]`))
    .join("");

test("segments reproduce the input, and plain segments contain no character that the CLI escapes", async () => {
  const specialCharacter = fc.constantFrom(
    "\u202e",
    "\u200b",
    "\u3164",
    "\u{e0041}",
    "\ud800",
    "\0",
    "\r",
    "\n",
    "a",
    "\u0430",
  );
  await fc.assert(
    fc.property(
      fc.string({ unit: fc.oneof(specialCharacter, fc.string({ unit: "binary", maxLength: 2 })) }),
      (text) => {
        const segments = segmentText(text);
        expect(segments.map((segment) => segment.text).join("")).toBe(text);
        for (const segment of segments.filter(({ kind }) => kind === "plain")) {
          const strippedText = segment.text.replace(/\r?\n|\t/g, "");
          expect(escapeInvisible(strippedText)).toBe(strippedText);
        }
      },
    ),
    { seed: 8, numRuns: 2000 },
  );
});

test.each([
  ["pay \u202egnp.exe", "pay [U+202E]gnp.exe"],
  ["a\u200b\u200b\u200bb", "a[U+200B ×3]b"],
  ["x\u{e0041}\u{e0042}\u{e0043}\u{e0044}", "x[U+E0041 U+E0042 U+E0043 … ×4]"],
  ["p\u0430ypal", "p[U+0430]ypal"],
  ["Zahlung für März\r\n\tООО Ромашка, 株式会社 Sony", "Zahlung für März\r\n\tООО Ромашка, 株式会社 Sony"],
])("case %#: invisible characters and homoglyphs are labeled", (text, expected) =>
  expect(renderWithLabels(text)).toBe(expected),
);

test("adding and removing thousands separators preserves every digit", async () => {
  await fc.assert(
    fc.property(fc.bigInt(-(10n ** 24n), 10n ** 24n), fc.constantFrom("", ".50", ".1234"), (integerPart, fraction) => {
      expect(addThousandsSeparators(integerPart + fraction)).toBe(integerPart.toLocaleString("en-US") + fraction);
      expect(removeThousandsSeparators(addThousandsSeparators(integerPart + fraction))).toBe(integerPart + fraction);
    }),
    { seed: 8 },
  );
  // Input that may use a decimal comma is returned unchanged.
  expect(["12,50", "0,500", "1.250,00"].map(removeThousandsSeparators)).toEqual(["12,50", "0,500", "1.250,00"]);
});

test("relative times are formatted for past and future timestamps", () => {
  const ages = [-3 * 86_400, -7200, -90, -5, 40, 3599].map((offsetS) =>
    formatRelativeTime(new Date(1e12 + offsetS * 1000).toISOString(), 1e12),
  );
  expect(ages).toEqual(["3 days ago", "2 h ago", "1 min ago", "just now", "in under a minute", "in 59 min"]);
});
