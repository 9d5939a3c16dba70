import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { strToU8, zipSync } from "fflate";
import { createScratchDirectory } from "../support/scratch.ts";
import { joinBytes, reconcileFiles, toEvents } from "./support.ts";
import { writeWorkbookRows } from "./workbook-writer.ts";

const path = join(createScratchDirectory(), "statement");

function reconcileContent(content: string | Uint8Array, events: any[] = []) {
  writeFileSync(path, content);
  return reconcileFiles([path], events, { currency: "EUR", maxWorkbookBytes: 2 ** 20 });
}

async function listFindings(content: string | Uint8Array, events: any[] = []) {
  const { findings } = await reconcileContent(content, events);
  return findings.map(({ kind, row }) => `${kind} ${row?.amount ?? ""}`.trim());
}

const createAllow = (overrides = {}) =>
  toEvents({
    id: "dec_1_abc",
    atMs: Date.parse("2026-03-20T09:00Z"),
    payee: "5550001",
    name: "Kestrel Marine",
    minor: 10_000,
    ledgerRefs: ["E2E-1"],
    ...overrides,
  });
const writeMt940 = (fields: string, closing = "D260320EUR100,") =>
  `:20:A\n:25:BANK/7770001\n:60F:C260319EUR0,\n${fields}\n:62F:${closing}\n`;
const writeOfx = (...transactions: [type: string, amount: string][]) =>
  `<OFX><STMTRS><CURDEF>EUR${transactions.map(([type, amount]) => `<STMTTRN><TRNTYPE>${type}<DTPOSTED>20260320<TRNAMT>${amount}</STMTTRN>`).join("")}</STMTRS></OFX>`;
const writeAmount = (amount: number) =>
  `<Amt Ccy="EUR">${Math.abs(amount)}</Amt><CdtDbtInd>${amount < 0 ? "DBIT" : "CRDT"}</CdtDbtInd>`;
const writeCamt = (amount: number, ...transactions: string[]) =>
  `<BkToCstmrStmt><Stmt><Ntry>${writeAmount(amount)}<BookgDt><Dt>2026-03-20</Dt></BookgDt><NtryDtls>${transactions.map((content) => `<TxDtls>${content}</TxDtls>`).join("")}</NtryDtls></Ntry></Stmt></BkToCstmrStmt>`;
const writeBai2 = (detail: string, total: number) =>
  `01,B,C,260320,2359,1,,,2/\n02,C,B,1,260320,,EUR,2/\n03,1,EUR/\n${detail}\n49,${total},3/\n98,${total},1,5/\n99,${total},1,7/\n`;
const REF = "<Refs><EndToEndId>E2E-1</EndToEndId></Refs>";

test.each([
  ["an MT940 closing balance with no currency", writeMt940(":61:260320D100,S051", "D260320100,"), ["100.00"]],
  ["an MT940 narrative line that resembles a tag", writeMt940(":61:260320D100,NTRF\n:86:Order\n:77:x"), ["100.00"]],
  ["OFX with no signs", writeOfx(["CHECK", "7.00"], ["DEP", "8.00"], ["POS", "9.00"]), ["7.00", "9.00"]],
  ["an OFX refund before a signed debit", writeOfx(["POS", "9.00"], ["CHECK", "-7.00"]), ["7.00"]],
  [
    "a debit inside a camt credit that does not add up",
    writeCamt(60, writeAmount(100), writeAmount(-30)),
    ["30.00", "10.00"],
  ],
  [
    "a payment whose text is 'Final balance'",
    "Date,Memo,Amount\n2026-03-20,Rent,5.00\n2026-03-20,Final balance,900.00",
    ["5.00", "900.00"],
  ],
  ["the same in a table with no dates", "Memo,Amount\nRent,-5.00\nBalance,-900.00", ["5.00", "900.00"]],
  ["a negative amount of the type Credit", "Memo,Type,Amount\nA,Debit,-5.00\nB,Credit,-900.00", ["5.00", "900.00"]],
  [
    "an unlabelled amount among positive debits",
    "Memo,Type,Amount\nA,Debit,5.00\nB,Credit,-6.00\nC,Wire,900.00",
    ["5.00", "900.00"],
  ],
  ["CSV with no header", '"03/20/2026","-5.00","*","","Rent"\n"03/21/2026","-6.00","*","","Fuel"\n', ["5.00", "6.00"]],
  [
    "no header and a running balance",
    "21/03/2026,+6.00,Sale,+101.00\n20/03/2026,-5.00,Rent,+95.00\n19/03/2026,-7.00,Fuel,+100.00",
    ["5.00", "7.00"],
  ],
  ["no header and direction words", "20-03-2026;5,00;Debet;Huur\n21-03-2026;6,00;Credit;Verkoop\n", ["5.00"]],
  ["Hungarian headings", "Tranzakció dátuma,Tranzakció összege,Egyenleg\n2026.03.20.,-5,95", ["5.00"]],
  [
    "an amount column for each currency",
    "Date,Description 1,CAD$,USD$\n3/20/2026,A,-5.00,\n3/20/2026,B,,-6.00",
    ["5.00", "6.00"],
  ],
  ["an MT940 line break before the amount", writeMt940(":61:2603200320DR\n100,NTRFNONREF"), ["100.00"]],
  ["an MT940 entry with no transaction type", writeMt940(":61:260320D60,\n:61:260320D40,//B1"), ["60.00", "40.00"]],
  ["hyphens inside an MT940 statement", writeMt940("-\n:61:260320D100,NTRF\n-"), ["100.00"]],
  [
    "an MT942 with no floor limit or count",
    ":20:A\n:25:1USD\n:13D:2603201200\n:61:260320D5,NTRF\n:90D:USD5,\n:90C:USD,00",
    ["5.00"],
  ],
  ["a signed camt debit", writeCamt(-5).replace(">5<", ">-5<"), ["5.00"]],
  ["a bank's own BAI2 debit code", writeBai2("16,951,500,Z/", 500), ["5.00"]],
  ["an empty BAI2 control total", writeBai2("16,495,500,Z/", 500).replace("49,500", "49,"), ["5.00"]],
  [
    "OFX with an ISO date and no currency",
    writeOfx(["CHECK", "-7"]).replace("<CURDEF>EUR", "").replace("20260320", "2026-03-20"),
    ["7.00"],
  ],
  [
    "an OFX card with inverted signs",
    writeOfx(["PAYMENT", "-7.00"], ["POS", "8.00"], ["OTHER", "9.00"]).replaceAll("STMTRS", "CCSTMTRS"),
    ["7.00", "8.00", "9.00"],
  ],
  [
    "an OFX card with the usual signs",
    writeOfx(["OTHER", "9.00"], ["OTHER", "-7.00"]).replaceAll("STMTRS", "CCSTMTRS"),
    ["7.00"],
  ],
  [
    "a workbook",
    joinBytes(
      writeWorkbookRows([["Statement"], ["Date", "Type", "Amount"], [46_101, "Debit", -1250.1], [46_101, "Wire", 3]]),
    ),
    ["1250.10"],
  ],
])("every debit is reported: %s", async (_, content, amounts) => {
  expect((await listFindings(content)).sort()).toEqual(amounts.map((amount) => `no_decision ${amount}`).sort());
});

test.each([
  ["a name after a padded reference", writeMt940(":61:260320D100,N060NONREF          KESTREL MARINE"), []],
  ["the own account in subfield 31", writeMt940(":61:260320D100,NTRFE2E-1\n:86:000>20Rent>317770001"), []],
  ["plausible charges in the text", writeMt940(":61:260320D115,NTRFE2E-1\n:86:/CHGS/EUR15,/", "D260320EUR115,"), []],
  [
    "charges that disguise a larger payment",
    writeMt940(":61:260320D9100,NTRFE2E-1\n:86:/CHGS/EUR9000,/", "D260320EUR9100,"),
    ["amount_changed 9100.00"],
  ],
])("matching an MT940 entry with %s", async (_, content, expected) => {
  expect(await listFindings(content, createAllow())).toEqual(expected);
});

test.each([
  [
    "NOTPROVIDED as the payee",
    writeCamt(
      -100,
      `${REF}<RltdPties><Cdtr><Nm>NOTPROVIDED</Nm></Cdtr><CdtrAcct><Id><Othr><Id>NOTPROVIDED</Id></Othr></Id></CdtrAcct></RltdPties>`,
    ),
  ],
  ["SEPA codes with no spaces", "Buchungstag;Verwendungszweck;Betrag\n20.03.26;EREF+E2E-1MREF+M7SVWZ+Miete;-100,00"],
  [
    "the holder's name beside an empty counterparty",
    "Naam;Referentie;Naam tegenpartij;Bedrag\nOur Firm;E2E-1;;-100,00",
  ],
])("a payment with %s matches its allow", async (_, content) => {
  expect(await reconcileContent(content, createAllow())).toMatchObject({ findings: [], matched: 1 });
});

test("'Pending' in place of a date is a status", async () => {
  const content = "Date Processed,Description,Amount\nPending,Cafe,5.00\n20-Mar-2026,Taxi,6.00";
  expect(await listFindings(content)).toEqual(["no_decision 6.00", "unconfirmed 5.00"]);
});

test("an OFX balance that is written as a transaction does not extend the period", async () => {
  const content = writeOfx(["CREDIT", "9<NAME>Saldo Anterior"], ["CHECK", "-7"]).replace("20260320", "00021130");
  expect(await reconcileContent(content)).toMatchObject({ payments: 1, period: { from: "2026-03-20T00:00:00.000Z" } });
});

test("an instructed amount in the text does not disguise a larger payment", async () => {
  const events = createAllow({ currency: "USD", funding: { currency: "EUR", minor: 9000 } });
  const content = writeMt940(":61:260320D9100,NTRFE2E-1\n:86:/OCMT/USD100,/", "D260320EUR9100,");
  expect(await listFindings(content, events)).toEqual(["amount_changed 9100.00"]);
});

test.each([
  ["a GVC in camt", writeCamt(100, `${REF}<BkTxCd><Prtry><Cd>NRTI+159++901</Cd></Prtry></BkTxCd>`)],
  [
    "the sub-family XRTN",
    writeCamt(100, `${REF}<BkTxCd><Domn><Fmly><SubFmlyCd>XRTN</SubFmlyCd></Fmly></Domn></BkTxCd>`),
  ],
  ["the BAI2 type code 258", writeBai2("16,258,10000,Z,B1,E2E-1/", 10_000)],
])("%s proves a return", async (_, content) => {
  expect((await reconcileContent(content, createAllow())).resolutions).toMatchObject([{ status: "returned" }]);
});

test("a BAI2 transaction with no amount is a finding, and the others are read", async () => {
  expect(await listFindings(writeBai2("16,495,,Z/\n16,495,500,Z/", 500))).toEqual([
    "no_decision 5.00",
    "balance_mismatch",
  ]);
});

test("a dated row with no amount is a finding, unless it is a text line above a running balance", async () => {
  expect(await listFindings("Date,Memo,Amount\n2026-03-20,Rent,n/a")).toEqual(["balance_mismatch"]);
  const content = "Date,Memo,Amount,Balance\n2026-03-20,Rent,-5.00,1.00\n2026-03-20,March,,";
  expect(await listFindings(content)).toEqual(["no_decision 5.00"]);
});

test("an incoming allow is settled by a credit, and does not excuse a debit", async () => {
  const events = createAllow({ direction: "in", state: "unknown" });
  expect(await reconcileContent(writeCamt(100, REF), events)).toMatchObject({
    findings: [],
    resolutions: [{ status: "succeeded" }],
  });
  expect(await listFindings(writeCamt(-100, REF), events)).toEqual(["no_decision 100.00"]);
});

test.each([
  ["an ambiguous OFX amount", writeOfx(["CHECK", "-1,250"]), /line 1: .*thousands or decimals/],
  [
    "a table above the main one",
    "Date,Amount\n2026-03-20,-900.00\n\nDate,Payee,Amount\n2026-03-20,A,-5.00",
    /line 2: .*table above/,
  ],
  ["two amount columns and no header", "2026-03-20,-5.00,Rent,95.00\n", /no header row/],
  ["an unknown debit column", "Date,Memo,Levonas,Credit\n2026-03-20,Rent,900,", /row 2: .*--column debit=/],
  ["a ZIP archive", zipSync({ "camt053.xml": strToU8("<Document/>") }), /ZIP archive/],
  ["a large workbook", zipSync({ "xl/a.xml": new Uint8Array(2 * 2 ** 20) }, { level: 0 }), /MiB. Save it as CSV/],
])("%s is refused", async (_, content, message) => {
  await expect(reconcileContent(content)).rejects.toThrow(message);
});
