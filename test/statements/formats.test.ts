import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { PAYMENT_FINDING_KINDS } from "../../src/analysis/reconcile/schema.ts";
import { WardenError } from "../../src/shared/errors.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { joinBytes, reconcileFiles, toEvents, WRITERS, type Booking } from "./support.ts";

const directory = createScratchDirectory();
const DATE = "2026-03-20";
const AT_MS = Date.parse(`${DATE}T09:00Z`);
type Format = keyof typeof WRITERS;

function reconcileTexts(texts: (string | Buffer)[], events: any[] = []) {
  const paths = texts.map((text, index) => {
    writeFileSync(join(directory, `file${index}`), text);
    return join(directory, `file${index}`);
  });
  return reconcileFiles(paths, events);
}

function writeStatement(
  format: Format,
  bookings: Booking[],
  { sequence = 1, date = DATE, openingMinor = 0, missingMinor = 0 } = {},
) {
  const closingMinor = bookings.reduce((sum, { minor }) => sum + minor, openingMinor + missingMinor);
  return joinBytes(WRITERS[format]({ sequence, date, openingMinor, closingMinor }, bookings));
}

function createBooking(index: number, overrides: Partial<Booking> = {}): Booking {
  const payee = {
    name: `Supplier ${index % 7} Ltd`,
    account: `NL00BANK${String(7_000_000 + (index % 7)).padStart(10, "0")}`,
  };
  return {
    date: DATE,
    minor: -(10_000 + index),
    ref: `E2E-${index}`,
    bankRef: `B${index}`,
    text: `INV-${index}`,
    ...payee,
    ...overrides,
  };
}

function createAllow(index: number, overrides = {}) {
  const { minor, ref, name, account, text } = createBooking(index);
  return toEvents({
    id: `dec_${index}_abc`,
    atMs: AT_MS + index,
    payee: account,
    name,
    minor: -minor,
    reference: text,
    ledgerRefs: [ref],
    ...overrides,
  });
}

const listLabels = ({ findings }) =>
  findings.map(({ kind, row, decision }) => `${kind} ${decision?.id ?? row?.amount ?? ""}`.trim());

const FAULTS = [
  "none",
  "no_reference",
  "only_payee",
  "fee",
  "credit",
  // The dialect tests cover "unconfirmed", which not every format can express.
  ...PAYMENT_FINDING_KINDS.filter((kind) => kind !== "unconfirmed"),
] as const;

async function generateFaultyHistory(seed: number) {
  const faults = [...FAULTS, ...(await fc.sample(fc.constantFrom(...FAULTS), { seed, numRuns: 150 }))];
  const [events, bookings, expected]: [any[], Booking[], string[]] = [[], [], []];
  for (const [index, fault] of faults.entries()) {
    const booking = createBooking(index);
    const other = { ...booking, bankRef: `X${index}` };
    const planted: Partial<Record<typeof fault, Booking[]>> = {
      no_reference: [{ ...booking, ref: "" }],
      only_payee: [{ ...booking, ref: "", text: "Thanks" }],
      fee: [{ ...other, minor: -35, kind: "fee" }, booking],
      credit: [booking, { ...other, minor: 777, ref: "", text: "Sale" }],
      double_execution: [booking, other],
      amount_changed: [{ ...booking, minor: booking.minor * 10 }],
      payee_changed: [{ ...booking, account: "GB29NWBK60161331926819" }],
      never_settled: [],
      returned: [booking, { ...other, minor: -booking.minor, kind: "return" }],
    };
    bookings.push(...(planted[fault] ?? [booking]));
    if (fault === "no_decision") expected.push(`no_decision ${(-booking.minor / 100).toFixed(2)}`);
    else events.push(...createAllow(index, { state: fault === "paid_but_failed" ? "failed" : "succeeded" }));
    if (FAULTS.indexOf(fault) > FAULTS.indexOf("no_decision")) expected.push(`${fault} dec_${index}_abc`);
  }
  return { events, bookings, expected: expected.sort() };
}

describe.each(Object.keys(WRITERS) as Format[])("%s", (format) => {
  test("a generated history gives exactly its planted findings, also from overlapping files", async () => {
    const { events, bookings, expected } = await generateFaultyHistory(1);
    const text = writeStatement(format, bookings);
    expect(listLabels(await reconcileTexts([text], events)).sort()).toEqual(expected);
    expect(listLabels(await reconcileTexts([text, text], events)).sort()).toEqual(expected);
    expect(listLabels(await reconcileTexts([text, writeStatement("camt", bookings)], events)).sort()).toEqual(expected);
  });
});

describe.each(["camt", "mt940", "bai2", "ofx", "csv", "xlsx"] as const)("%s", (format) => {
  test("a mutated file is read or refused with its line, and a truncated one is refused", async () => {
    const bytes = writeStatement(format, [createBooking(1), createBooking(2, { minor: 500 })]);
    // A damaged ZIP archive has no line to name.
    const location = format === "xlsx" ? /workbook|(line|row) \d+/ : /(line|row) \d+/;
    const mutations = fc.tuple(
      fc.nat(bytes.length),
      fc.nat(12),
      fc.constantFrom("", "\n", ",", "<", ">", ":", "/", "-", "9", '"', "&x;", "é"),
    );
    for (const [offset, length, insertion] of await fc.sample(mutations, { seed: 7, numRuns: 40 })) {
      const mutated = joinBytes([bytes.subarray(0, offset), insertion, bytes.subarray(offset + length)]);
      const result = await reconcileTexts([mutated]).catch((error) => error);
      if (result instanceof WardenError) expect(result.message).toMatch(location);
      else expect(result).toHaveProperty("findings");
    }
    for (const fraction of format === "csv" ? [] : [0.3, 0.5, 0.7, 0.9]) {
      await expect(reconcileTexts([bytes.subarray(0, bytes.length * fraction)])).rejects.toThrow(location);
    }
  });
});

test.each(["camt", "mt940", "bai2"] as const)(
  "%s balances and gaps are checked, and the entries still read",
  async (format) => {
    const first = writeStatement(format, [createBooking(1)]);
    const writeNext = (overrides: object) =>
      writeStatement(format, [], { sequence: 2, date: "2026-03-21", openingMinor: -10_001, ...overrides });
    expect(listLabels(await reconcileTexts([writeNext({}), first]))).toEqual(["no_decision 100.01"]);
    expect(listLabels(await reconcileTexts([first, writeNext({ missingMinor: -5 })]))).toEqual([
      "no_decision 100.01",
      "balance_mismatch",
    ]);
    expect(listLabels(await reconcileTexts([first, writeNext({ openingMinor: -90_000 })]))).toEqual([
      "no_decision 100.01",
      "statement_gap",
    ]);
  },
);

test.each(["csv", "xlsx"] as const)("a missing row breaks the running balance of %s", async (format) => {
  const bookings = [1, 2, 3, 4].map((index) => createBooking(index, { minor: index, isOmitted: index === 3 }));
  expect(listLabels(await reconcileTexts([writeStatement(format, bookings)]))).toEqual(["balance_mismatch"]);
});

test.each(["ofx", "ofx2"] as const)("missing days between %s statements are a gap", async (format) => {
  const listGaps = async (date: string) =>
    listLabels(await reconcileTexts([writeStatement(format, []), writeStatement(format, [], { date })]));
  expect([await listGaps("2026-03-21"), await listGaps("2026-03-22")]).toEqual([[], ["statement_gap"]]);
});

test("equal entries on consecutive MT940 pages are two payments", async () => {
  const booking = createBooking(1, { bankRef: "" });
  const pages = [
    writeStatement("mt940", [booking]),
    writeStatement("mt940", [booking], { sequence: 2, openingMinor: booking.minor }),
  ];
  expect(listLabels(await reconcileTexts(pages, createAllow(1)))).toEqual(["double_execution dec_1_abc"]);
});

test("MT942 is read, with SWIFT code words and a reversed credit", async () => {
  const text =
    ":20:A\n:25:1\n:28C:1\n:34F:EUR0,\n:13D:2603201200+0100\n:61:260320D100,01NTRFEREF\n:86:/EREF/E2E-1/BENM//NAME/Other Ltd/REMI/x\n:61:260320RC5,NTRFNONREF\n:90D:2EUR105,01\n-";
  expect(listLabels(await reconcileTexts([text], createAllow(1)))).toEqual([
    "no_decision 5.00",
    "payee_changed dec_1_abc",
  ]);
});

describe("camt details", () => {
  const writeEntry = (amount: string, content: string) =>
    `<Document><BkToCstmrDbtCdtNtfctn><Ntfctn><Ntry><Amt Ccy="EUR">${amount}</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts>BOOK</Sts><BookgDt><Dt>${DATE}</Dt></BookgDt><NtryDtls>${content}</NtryDtls></Ntry></Ntfctn></BkToCstmrDbtCdtNtfctn></Document>`;
  const writeTransaction = (ref: string, content: string) =>
    `<TxDtls><Refs><EndToEndId>${ref}</EndToEndId></Refs>${content}</TxDtls>`;
  const items = [100, 200].map((minor) => ({
    payment: { minor, currency: "EUR", account: "OPS", payee: `P${minor}` },
  }));
  const batch = [{ ...createAllow(1)[0], payment: undefined, facts: {}, items }];
  const parts = ["2.00", "1.00"]
    .map((amount) => writeTransaction("dec_1_abc", `<Amt Ccy="EUR">${amount}</Amt>`))
    .join("");
  const converted = createAllow(1, { currency: "USD", minor: 11_000, funding: { currency: "EUR", minor: 10_000 } });
  const writeInstructed = (amount: string) =>
    writeTransaction("E2E-1", `<AmtDtls><InstdAmt><Amt Ccy="USD">${amount}</Amt></InstdAmt></AmtDtls>`);

  test.each([
    ["a batch's transactions", writeEntry("3.00", parts), batch, []],
    ["a batch with an unexplained part", writeEntry("10.00", parts), batch, ["no_decision 7.00"]],
    ["a batch's total, by id", writeEntry("3.00", "<Btch><PmtInfId>dec_1_abc</PmtInfId></Btch>"), batch, []],
    ["a batch's total, by count", writeEntry("3.00", "<Btch><NbOfTxs>2</NbOfTxs></Btch>"), batch, []],
    [
      "included charges",
      writeEntry("105.01", writeTransaction("E2E-1", '<Chrgs><Rcrd><Amt Ccy="EUR">5</Amt></Rcrd></Chrgs>')),
      createAllow(1),
      [],
    ],
    ["the instructed amount", writeEntry("93.00", writeInstructed("110.00")), converted, []],
    [
      "another instructed amount",
      writeEntry("100.00", writeInstructed("111.00")),
      converted,
      ["amount_changed dec_1_abc"],
    ],
    ["a conversion near the policy's rate", writeEntry("101.00", writeTransaction("E2E-1", "")), converted, []],
    [
      "a conversion far from it",
      writeEntry("150.00", writeTransaction("E2E-1", "")),
      converted,
      ["amount_changed dec_1_abc"],
    ],
  ])("%s", async (_, text, events, expected) => {
    expect(listLabels(await reconcileTexts([text], events))).toEqual(expected);
  });
});

test("a statement proves a result and a return, but not a changed payment or the return of one of two executions", async () => {
  const createReturn = (index: number) =>
    createBooking(index, { minor: 10_000 + index, bankRef: `R${index}`, kind: "return" });
  const bookings = [
    createBooking(1),
    createBooking(2),
    createReturn(2),
    createBooking(3, { minor: -99_999 }),
    createBooking(4),
    createBooking(4, { bankRef: "X" }),
    createReturn(4),
  ];
  const events = [1, 2, 3, 4].flatMap((index) => createAllow(index, { state: index % 2 ? "unknown" : "succeeded" }));
  const { resolutions } = await reconcileTexts([writeStatement("camt", bookings)], events);
  expect(resolutions.map(({ decision, status }) => `${decision} ${status}`)).toEqual([
    "dec_1_abc succeeded",
    "dec_2_abc returned",
  ]);
});

test.each([
  ['<?xml version="1.0"?>\n<!DOCTYPE a [<!ENTITY x "y">]><Document><BkToCstmrStmt/></Document>', /line 2: .*DOCTYPE/],
  ["<OFX>\n<!ENTITY x 'y'></OFX>", /line 2: .*entity/],
  ["<html></html>", /not camt/],
  ["%PDF-1.7", /PDF/],
  ["", /empty/],
  [`:20:A\n:25:${"9".repeat(2_000_000)}`, /line 2: .*longer than/],
])("bad input %# is refused", async (text, message) => {
  await expect(reconcileTexts([text])).rejects.toThrow(message);
});
