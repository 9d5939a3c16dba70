import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { streamSheets } from "../../src/tabular/xlsx/index.ts";
import { writeWorkbookParts, writeWorkbookRows } from "../statements/workbook-writer.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const path = join(createScratchDirectory(), "book.xlsx");

async function readRows(chunks: Iterable<Uint8Array>, maxUnpackedBytes = 2 ** 22) {
  writeFileSync(path, Buffer.concat([...chunks]));
  const batches = await Array.fromAsync(streamSheets(path, "book.xlsx", maxUnpackedBytes));
  return batches.flatMap(({ rows }) => rows.map(({ line, record }) => [line, ...record]));
}

const writeSheet = (rows: string, parts = {}) =>
  writeWorkbookParts({
    "xl/worksheets/sheet1.xml": [`<worksheet><sheetData>${rows}</sheetData></worksheet>`],
    ...parts,
  });
const STYLES = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd\\.mm\\.yyyy"/><numFmt numFmtId="165" formatCode="0.00 &quot;DM&quot;"/></numFmts>
  <cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="21"/></cellXfs></styleSheet>`;

test.each([
  ['<c s="1"><v>46101</v></c>', "2026-03-20"],
  ['<c s="1"><v>46101.586805555555</v></c>', "2026-03-20T14:05:00"],
  ['<c s="3"><v>0.5</v></c>', "12:00:00"],
  ['<c t="d"><v>2026-03-20T00:00:00Z</v></c>', "2026-03-20"],
  ['<c s="2"><v>46101</v></c>', "46101"],
  ["<c><v>-1250.0999999999999</v></c>", "-1250.1"],
  ["<c><f>A2+1</f><v>1.5E2</v></c>", "150"],
  ['<c t="e"><v>#N/A</v></c>', "#N/A"],
  ['<c t="b"><v>1</v></c>', "true"],
  ['<x:c t="inlineStr"><x:is><x:t>A &amp; B &#x1F600;</x:t></x:is></x:c>', "A & B 😀"],
  ['<c t="inlineStr"><is><r><t>Ac</t></r> <r><t>me_x000D_1</t></r><rPh><t>guide</t></rPh></is></c>', "Acme\r1"],
])("the cell %s is %j", async (cell, expected) => {
  expect(await readRows(writeSheet(`<row>${cell}</row>`, { "xl/styles.xml": [STYLES] }))).toEqual([[1, expected]]);
});

test("a workbook can count its dates from 1904", async () => {
  const workbook = '<workbook><workbookPr date1904="1"/><sheets><sheet name="S" r:id="r1"/></sheets></workbook>';
  const parts = { "xl/styles.xml": [STYLES], "xl/workbook.xml": [workbook] };
  expect(await readRows(writeSheet('<row><c s="1"><v>44639</v></c></row>', parts))).toEqual([[1, "2026-03-20"]]);
});

test("rows and cells keep their positions, with or without addresses", async () => {
  const rows = '<row r="3"><c r="B3"><v>1</v></c><c/><c><v>2</v></c></row><row/><row><c><v>3</v></c></row>';
  expect(await readRows(writeSheet(rows))).toEqual([
    [3, "", "1", "", "2"],
    [5, "3"],
  ]);
});

test("plain rows, rows with formulas and rows in a comment can alternate", async () => {
  const writeRow = (line: number, formula = "") =>
    `<row r="${line}"><c r="A${line}"><v>${line}</v></c><c r="B${line}" s="1"/><c r="C${line}">${formula}<v>7</v></c></row>`;
  const rows = `${writeRow(1)}${writeRow(2)}${writeRow(3, "<f>3+4</f>")}<!--${writeRow(4)}${writeRow(5)}-->${writeRow(6)}${writeRow(7)}`;
  expect(await readRows(writeSheet(rows))).toEqual([1, 2, 3, 6, 7].map((line) => [line, String(line), "", "7"]));
});

test("shared strings are found across blocks and chunks", async () => {
  const rows = Array.from({ length: 3000 }, (_, index) => [`Zürich ${index}`, `Zürich ${index >> 3}`]);
  expect(await readRows(writeWorkbookRows(rows))).toEqual(rows.map((row, index) => [index + 1, ...row]));
});

test.each([
  ["a missing shared string", writeSheet('<row><c t="s"><v>0</v></c></row>'), /shared string 0/],
  ["a truncated sheet", writeWorkbookParts({ "xl/worksheets/sheet1.xml": ["<worksheet><row>"] }), /end of file/],
  ["a missing sheet", writeWorkbookParts({}), /no part/],
  ["a DOCTYPE", writeSheet("", { "xl/styles.xml": ["<!DOCTYPE a><a/>"] }), /DOCTYPE/],
  ["deep nesting", writeSheet("<a>".repeat(100)), /nested/],
  ["two values for one cell", writeSheet(`<row>${'<c r="A1"><v>1</v></c>'.repeat(2)}</row>`), /out of order/],
  ["sparse rows that expand", writeSheet('<row><c r="XFD1"><v>1</v></c></row>'.repeat(300)), /4 MiB of text/],
])("%s is refused", async (_, chunks, message) => {
  await expect(readRows(chunks)).rejects.toThrow(message);
});
