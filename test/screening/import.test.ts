import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { strToU8, zipSync } from "fflate";
import { importList } from "../../src/screening/import.ts";
import { formatList, loadList, parseList } from "../../src/screening/index.ts";
import { readSources } from "../../src/screening/publishers/index.ts";
import { createScratchDirectory } from "../support/scratch.ts";

async function importTexts(texts: string[], policy = createScratchDirectory(), confirmRemovals = false) {
  const directory = createScratchDirectory();
  const files = texts.map((text, index) => {
    writeFileSync(join(directory, `${index}.txt`), text);
    return join(directory, `${index}.txt`);
  });
  const result = await importList(files, { policy, name: "list", confirmRemovals });
  return { ...result, rows: readFileSync(result.file, "utf8").trim().split("\n").slice(1) };
}

/** Builds an .xlsx file in which each sheet has one column. */
function createWorkbook(sheets: Record<string, string[]>): Uint8Array {
  const namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
  const mapSheets = (format: (name: string, id: number) => string) =>
    Object.keys(sheets)
      .map((name, index) => format(name, index + 1))
      .join("");
  const files: Record<string, string> = {
    "xl/workbook.xml": `<workbook xmlns:r="${namespace}"><sheets>${mapSheets((name, id) => `<sheet name="${name}" sheetId="${id}" r:id="rId${id}"/>`)}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${mapSheets((_, id) => `<Relationship Id="rId${id}" Type="${namespace}/worksheet" Target="worksheets/sheet${id}.xml"/>`)}</Relationships>`,
  };
  Object.values(sheets).forEach((cells, index) => {
    const rows = cells.map(
      (text, row) => `<row r="${row + 1}"><c r="A${row + 1}" t="inlineStr"><is><t>${text}</t></is></c></row>`,
    );
    files[`xl/worksheets/sheet${index + 1}.xml`] = `<worksheet><sheetData>${rows.join("")}</sheetData></worksheet>`;
  });
  return zipSync(Object.fromEntries(Object.entries(files).map(([path, text]) => [path, strToU8(text)])));
}

const SDN = `7,"VELK, Dorian","individual","X",${"-0- ,".repeat(7)}"Passport 123456; SWIFT/BIC ORLOGB2L."\r\n\x1a`;
const ALT = `7,1,"aka","VELCK, D",-0- \r\n\x1a`;
const UK_HEADER =
  "Unique ID,Name 6,Designation Type,D.O.B,Nationality(/ies),Business registration number (s),IMO number";
const OPENSANCTIONS_HEADER = '"id","schema","name","aliases","birth_date","countries","identifiers","emails","dataset"';
const WALLET = `0x${"ab12".repeat(10)}`;
const buildOfacXml = (count: number) =>
  `<sdnList xmlns="urn:x"><publshInformation><Record_Count>${count}</Record_Count></publshInformation><sdnEntry><uid>7</uid>
  <lastName>A &amp; B</lastName><sdnType>Entity</sdnType><akaList><aka><uid>8</uid><lastName>Orlo</lastName></aka></akaList></sdnEntry></sdnList>`;

test("an Excel export parses to the same entries as the canonical CSV", async () => {
  const excel =
    '\uFEFFBlocked payees;;\r\n;;\r\nVendor Name;Account No.;Type\r\nOrlo, Ltd;00123456;Company\r\n;;\r\n\r\n;="007";\r\n';
  const clean = 'name,account,kind\n"Orlo, Ltd",00123456,organisation\n,007,\n';
  expect((await importTexts([excel])).rows).toEqual(['"Orlo, Ltd","Orlo, Ltd",00123456,organisation', "007,,007,"]);
  expect(parseList(excel, "a")).toEqual(parseList(clean, "b"));
  expect(await loadList(excel, "a")).toEqual(parseList(clean, "b"));
});

test("other names and accounts are read under their usual headings", () => {
  const text = "Name,Trading name,IBAN,Beneficiary account\nOrlo,Velk,LC55 HEMM 0001 0001 0012 0012 0002 3015,123\n";
  expect(parseList(text, "a").map(({ name, account }) => [name, account])).toEqual([
    ["Orlo", "123"],
    ["Velk", "LC55 HEMM 0001 0001 0012 0012 0002 3015"],
  ]);
});

test.each([
  ["Title\n\nname;account\nOrlo;1,23457E+17\n", /row 4: the account 1,23457E\+17 was rounded/],
  ["name,account\nOrlo,'1.23457E+17\n", /row 2: the account .* was rounded/],
  ["name,account\nOrlo,########\n", /row 2: a spreadsheet saved ######## in place/],
  ["name,account\n#REF!,123\n", /row 2: a spreadsheet saved #REF! in place/],
  ["name,account\n???? ??????,123\n", /row 2: a name was saved as question marks/],
  ["name,account\nOrlo,****1234\n", /row 2: the account .* is masked/],
  ["name,account\nOrlo,DE89370400440532013000 (closed)\n", /row 2: the account .* has a note/],
  ["name,account\nOrlo,DE89370400440532013000 GB33BUKB20201555555555\n", /row 2: .* is longer than an IBAN/],
  ["name,account\nOrlo,DE89370400440532013000/GB33BUKB20201555555555\n", /row 2: .* is longer than an IBAN/],
  ["name,iban,Old IBAN\nOrlo,1,2\n", /row 1: the column "Old IBAN" would be ignored/],
  ["name,alias,Trading name\nOrlo,A,B\n", /row 1: the column "Trading name" would be ignored/],
  ["name,acount\nOrlo,1\n", /row 1: the column "acount" would be ignored/],
  ["id,name\n1,\n", /row 2: needs a name or an account/],
  ["name,kind\nOrlo,robot\n", /row 2: the kind "robot"/],
  [SDN.slice(0, -1), /end-of-file byte \(0x1A\) .* is missing/],
  [ALT.slice(0, -1), /end-of-file byte \(0x1A\) .* is missing/],
  [`${UK_HEADER}\nU1,Orlo,Entity,,,,\nU2,Vel`, /row 3: the file ends inside this row/],
  ["Entity_LogicalId;NameAlias_WholeName;Entity_Remark\n5;Do Ve", /row 2: the file ends inside this row/],
  [`${OPENSANCTIONS_HEADER}\n"Q1","Person","Do Ve`, /never closed/],
  ["name,Parent\nOrlo,\nVelk,Quenlow Holdings\n", /row 3: the column "Parent" would be ignored/],
  ["name,account,Wire to\nOrlo,1,31926819\n", /row 2: the column "Wire to" would be ignored/],
  ["name,,reason\nOrlo,Velk,fraud\n", /row 2: a column with no heading would be ignored/],
  ["name,reason\nOrlo,GB29NWBK60161331926819\n", /row 2: the column "reason" would be ignored/],
  [ALT, /entry 7 is not in the main file/],
  [buildOfacXml(2), /states 2 entries but holds 1/],
  [buildOfacXml(1).slice(0, -10), /malformed or truncated/],
  ["<html></html>", /web page/],
])("%#: rejects an invalid file and reports the cause", (text, message) =>
  expect(importTexts([text])).rejects.toThrow(message),
);

test.each([
  [
    [ALT, SDN],
    ['7,"VELK, Dorian",ORLOGB2L,person', '7,"VELCK, D",,person'],
  ],
  [[buildOfacXml(1)], ["7,A & B,,organisation", "7,Orlo,,organisation"]],
  [
    [
      `<CONSOLIDATED_LIST><INDIVIDUAL><REFERENCE_NUMBER>Xi.1</REFERENCE_NUMBER><FIRST_NAME>A</FIRST_NAME><SECOND_NAME>Velk</SECOND_NAME>
      <INDIVIDUAL_ALIAS><ALIAS_NAME>Bo; Cy</ALIAS_NAME></INDIVIDUAL_ALIAS><INDIVIDUAL_ALIAS><ALIAS_NAME/></INDIVIDUAL_ALIAS></INDIVIDUAL></CONSOLIDATED_LIST>`,
    ],
    ["Xi.1,A Velk,,person", "Xi.1,Bo,,person", "Xi.1,Cy,,person"],
  ],
  [
    ["Report Date: 1\nUnique ID,Name 6,Name 1,Designation Type\nU1,VELK,Do,Individual\nU1,VELK,Do,Individual\n"],
    ["U1,Do VELK,,person"],
  ],
  [
    [
      "<Designations><Designation><UniqueID>U1</UniqueID><Names><Name><Name6>Orlo</Name6></Name></Names></Designation></Designations>",
    ],
    ["U1,Orlo,,organisation"],
  ],
  [
    [
      '<export><sanctionEntity logicalId="5"><subjectType code="person"/><nameAlias wholeName="Do Velk"/></sanctionEntity></export>',
    ],
    ["5,Do Velk,,person"],
  ],
  [["Entity_LogicalId;Entity_SubjectType;NameAlias_WholeName\n5;P;Do Velk\n5;P;\n"], ["5,Do Velk,,person"]],
  [
    [SDN.replace("Passport 123456; SWIFT/BIC ORLOGB2L.", "DOB 12 Mar 1971; alt. DOB 1969; nationality Korea, North.")],
    ['7,"VELK, Dorian",,person,1971-03-12;1969,KP'],
  ],
  [[SDN.replace('"individual"', '"vessel"')], ['7,"VELK, Dorian",ORLOGB2L,vessel']],
  [
    [
      `<CONSOLIDATED_LIST><INDIVIDUAL><REFERENCE_NUMBER>Xi.1</REFERENCE_NUMBER><FIRST_NAME>Velk</FIRST_NAME>
      <NATIONALITY><VALUE>Syrian Arab Republic</VALUE><VALUE>na</VALUE></NATIONALITY>
      <INDIVIDUAL_DATE_OF_BIRTH><FROM_YEAR>1960</FROM_YEAR><TO_YEAR>1962</TO_YEAR></INDIVIDUAL_DATE_OF_BIRTH></INDIVIDUAL></CONSOLIDATED_LIST>`,
    ],
    ["Xi.1,Velk,,person,1960/1962,SY"],
  ],
  [
    [
      `${UK_HEADER}\nU1,Velk,Individual,03/04/1971,Russia,,\n` +
        `U2,Orlo,Entity,,,"SWIFT/BIC - ORLORUMM; Swift code: TARVRU2P, TARVRU33; OGRN 1027700132195; ${WALLET}",\n`,
    ],
    [
      "U1,Velk,,person,1971-04-03,RU",
      "U2,Orlo,ORLORUMM,organisation,,",
      ...["TARVRU2P", "TARVRU33", WALLET].map((account) => `U2,,${account},organisation,,`),
    ],
  ],
  [
    [
      `<Designations><Designation><UniqueID>U1</UniqueID><Names><Name><Name6>Orlo</Name6></Name></Names>
      <BusinessRegistrationNumber>SWIFT CODE: ORLORUMM</BusinessRegistrationNumber></Designation></Designations>`,
    ],
    ["U1,Orlo,ORLORUMM,organisation"],
  ],
  [
    [
      `<export><sanctionEntity logicalId="5"><nameAlias wholeName="Orlo"/><address countryIso2Code="BY"/>
      <identification identificationTypeCode="swiftbic" number="ORLO BY 2X"/>
      <identification identificationTypeCode="passport" number="12345678"/></sanctionEntity></export>`,
    ],
    ["5,Orlo,ORLOBY2X,organisation,,BY"],
  ],
  [
    [
      "Entity_LogicalId;NameAlias_WholeName;Identification_TypeCode;Identification_Number\n5;Orlo;;\n5;;swiftbic;ORLOBY2X\n",
    ],
    ["5,Orlo,ORLOBY2X,organisation"],
  ],
  [
    [
      `${OPENSANCTIONS_HEADER}\n"Q1","Person","Do Velk","""Velk; Do"";Bo","1971;1972-03-12","rs;ua-cri","123456789","","X"\n` +
        `"Q2","Company","Orlo","","","","7701234567;ORLORUMM","","X"\n"Q3","CryptoWallet","${WALLET}","","","","","","X"\n`,
    ],
    [
      ...["Do Velk", "Velk; Do", "Bo"].map((name) => `Q1,${name},,person,1971;1972-03-12,RS;UA`),
      "Q2,Orlo,ORLORUMM,organisation,,",
      `Q3,,${WALLET},,,`,
    ],
  ],
  [
    ["Name,Company,Date of birth,Country,Reason,Added by\nDo Velk,Orlo,25.03.1971,Serbia,Invoice fraud,Finance\n"],
    ["Do Velk,Do Velk,,,1971-03-25,RS", "Do Velk,Orlo,,,1971-03-25,RS"],
  ],
])("%#: reads a publisher's layout", async (texts, rows) => expect((await importTexts(texts)).rows).toEqual(rows));

test("a sheet with no header is refused if it could hold names, unless it is named as notes", async () => {
  const readWorkbook = (sheet: string) => {
    const file = join(createScratchDirectory(), "list.xlsx");
    writeFileSync(file, createWorkbook({ Blocked: ["name", "Orlo"], [sheet]: ["Quenlow Holdings"] }));
    return readSources([file]);
  };
  await expect(readWorkbook("More")).rejects.toThrow(/sheet "More" would be ignored, but its value "Quenlow Holdings"/);
  expect((await readWorkbook("Notes")).entries).toMatchObject([{ name: "Orlo" }]);
});

test("a much smaller list is not written until its removals are confirmed", async () => {
  const buildList = (rows: number) =>
    `name\n${Array.from({ length: rows }, (_, index) => `Payee ${index}\n`).join("")}`;
  const policy = createScratchDirectory();
  await importTexts([buildList(600)], policy);
  for (const rows of [400, 0]) {
    const held = await importTexts([buildList(rows)], policy);
    expect([held.held, held.removed.length, held.rows.length]).toEqual([true, 600 - rows, 600]);
  }
  expect((await importTexts([buildList(590)], policy)).rows).toHaveLength(590);
  expect((await importTexts([buildList(400)], policy, true)).rows).toHaveLength(400);
});

test("the canonical CSV round-trips and contains no spreadsheet formula", async () => {
  const text = fc.stringMatching(/^[=+@-]?[A-Zé][a-z,;"']{4,8}$/);
  const entries = fc.array(
    fc.record({
      id: text,
      name: text,
      account: fc.stringMatching(/^\d{0,20}$/),
      kind: fc.constantFrom("person" as const, "" as const),
    }),
  );
  await fc.assert(
    fc.property(entries, (list) => {
      expect(parseList(formatList(list), "list.csv")).toEqual(list);
      expect(formatList(list)).not.toMatch(/^"?[=+@-]/m);
    }),
    { seed: 4 },
  );
});
