import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { strToU8, zipSync } from "fflate";
import { parseTable, readTable } from "../../src/tabular/table.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const SPEC = { columns: { name: ["name", "payee"], account: ["account"] }, required: [["name" as const]] };

async function writeAndReadTable(name: string, bytes: string | Uint8Array, encoding?: string) {
  const path = join(createScratchDirectory(), name);
  writeFileSync(path, bytes);
  const rows = [];
  for await (const { line, cells } of readTable(path, SPEC, { encoding })) rows.push([line, cells.name, cells.account]);
  return rows;
}

test.each([",", ";", "\t", "|"])("finds the header and counts lines with the separator %j", async (separator) => {
  const text = 'Payee\n\nACCOUNT~ Payee\r\n01~"a\nb"\n~\n02~é\n'.replaceAll("~", separator);
  const rows = [
    [4, "a\nb", "01"],
    [7, "é", "02"],
  ];
  expect(await writeAndReadTable("t.csv", text)).toEqual(rows);
  expect(await writeAndReadTable("t.csv", Buffer.from(`\uFEFF${text}`, "utf16le"))).toEqual(rows);
  expect(parseTable(text, "t.csv", SPEC).map(({ line }) => line)).toEqual([4, 7]);
});

test.each([
  ["name,account\na,1\nb, c,2\n", /row 3: has 3 cells/],
  ['name,account\na,1\n"b,2\n', /row 3: a quote opens here and is never closed/],
  ['name,account\n"a,1\nb",2\n', /row 2: a quote opens here and closes on a later row/],
  ["name,Name\n", /two columns/],
  ["a,1\n", /no header row/],
])("rejects %j", async (text, message) => {
  await expect(writeAndReadTable("t.csv", text)).rejects.toThrow(message);
  expect(() => parseTable(text, "t.csv", SPEC)).toThrow(message);
});

test("does not guess a legacy encoding", async () => {
  const bytes = Buffer.from("name\nMüller\n", "latin1");
  await expect(writeAndReadTable("t.csv", bytes)).rejects.toThrow(/row 2: the text is not UTF-8/);
  expect(await writeAndReadTable("t.csv", bytes, "windows-1252")).toEqual([[2, "Müller", ""]]);
});

test("a workbook preserves displayed leading zeros, and uses an exponent for a rounded number", async () => {
  const createTextCell = (reference: string, value: string) => `<c r="${reference}" t="str"><v>${value}</v></c>`;
  const schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
  const parts = {
    "xl/workbook.xml": `<workbook xmlns:r="${schemas}"><sheets><sheet name="S" sheetId="1" r:id="rId1"/></sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="rId1" Type="${schemas}/worksheet" Target="worksheets/sheet1.xml"/>
      <Relationship Id="rId2" Type="${schemas}/styles" Target="styles.xml"/></Relationships>`,
    "xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000000"/></numFmts>
      <cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>`,
    "xl/worksheets/sheet1.xml": `<worksheet><sheetData><row r="2">${createTextCell("A2", "Name")}${createTextCell("B2", "Account")}</row>
      <row r="3">${createTextCell("A3", "a")}<c r="B3" s="1"><v>123456</v></c></row>
      <row r="5">${createTextCell("A5", "b")}<c r="B5"><v>123456789012345000</v></c></row></sheetData></worksheet>`,
  };
  const archive = zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)])));
  expect(await writeAndReadTable("t.xlsx", archive)).toEqual([
    [3, "a", "00123456"],
    [5, "b", "1.23456789012345E+17"],
  ]);
  await expect(writeAndReadTable("t.xlsx", "name\n")).rejects.toThrow(/cannot be read as an .xlsx/);
});
