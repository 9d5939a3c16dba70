import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { inferDecimalSeparator, parseAmount, parseAmountCell } from "../../../src/statements/csv/amounts.ts";
import { parseTimeRange } from "../../../src/statements/csv/dates.ts";
import { toDecimal } from "../../../src/gate/payments/money.ts";
import { generateHistory } from "../../support/history.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { reconcileFiles, toEvents } from "../../statements/support.ts";

const file = join(createScratchDirectory(), "ledger.csv");

function createAllow(number, minor, overrides = {}) {
  const payee = overrides.payee ?? `ACCT${number}`;
  return {
    ...{
      id: `dec_${number}_abc`,
      atMs: Date.UTC(2026, 2, 20, 10, number),
      agent: "a",
      account: "OPS",
      payee,
    },
    ...{
      name: `Supplier ${"ABCDEFGHIJ"[number]} Trading Company Ltd`,
      minor,
      currency: "EUR",
      reference: `INV-${number}`,
    },
    ...{ state: "succeeded", ledgerRefs: [`L-${number}`], ...overrides },
  };
}

async function reconcileCsv(csv, allows, options = {}) {
  writeFileSync(file, csv);
  const events = allows[0]?.type ? allows : allows.toSorted((a, b) => a.atMs - b.atMs).flatMap(toEvents);
  const report = await reconcileFiles([file], events, options);
  return {
    ...report,
    findingLabels: report.findings.map(({ kind, row, decision }) =>
      [kind, row?.line, decision?.id].filter(Boolean).join(" "),
    ),
  };
}

const HEADER = "date,reference,payee,amount,currency\n";

test("each kind of finding is listed, with totals per currency", async () => {
  const allows = [1, 2, 3, 4, 5].map((n) => createAllow(n, n * 10_000));
  allows.push(
    createAllow(6, 700, { currency: "JPY", state: "failed" }),
    createAllow(7, 900, { state: "failed", ledgerRefs: [] }),
  );
  const { findingLabels, totals, ok, matched } = await reconcileCsv(
    `${HEADER}2026-03-20,L-1,ACCT1,100.00,EUR
2026-03-20,L-2,ACCT2,200.01,EUR
2026-03-20,L-3,THIEF,300.00,EUR
2026-03-20,L-4,ACCT4,400.00,EUR
2026-03-21,L-4,ACCT4,400.00,EUR
2026-03-21,X-1,ACCT1,100.00,EUR
2026-03-21,dec_99_zzz,ACCT9,55.00,EUR
2026-03-21,L-6,ACCT6,700,JPY`,
    allows,
  );
  expect(findingLabels).toEqual([
    "no_decision 8",
    "double_execution 6 dec_4_abc",
    "double_execution 7 dec_1_abc",
    "amount_changed 3 dec_2_abc",
    "payee_changed 4 dec_3_abc",
    "paid_but_failed 9 dec_6_abc",
    "never_settled dec_5_abc",
  ]);
  expect([ok, matched]).toEqual([false, 2]);
  expect(totals.EUR).toMatchObject({
    paid: { count: 7, amount: "1555.01" },
    double_execution: { amount: "500.00" },
    never_settled: { amount: "500.00" },
  });
  expect(totals.JPY.paid_but_failed).toEqual({ count: 1, amount: "700" });
});

test.each([
  [
    "signs, and money coming in",
    'Date,Description,Amount (EUR)\n20 Mar 2026,Transfer DEC_1_ABC,"-1,250.00"\n21 Mar 2026,Interest,3.10\n21 Mar 2026,SUPPLIER C TRADING COMPANY inv,(20.50)',
  ],
  [
    "a German bank's format",
    "Kontoauszug\n\nBuchungstag;Empfänger;IBAN;Betrag;Währung\n20.03.26;S;acct 1;-1.250,00;EUR\n21.03.26;T;ACCT2;-20,5;EUR\n;Summe;;-1.270,50;",
  ],
  [
    "debit and credit columns",
    "Date\tPayee\tDebit\tCredit\n3/20/2026\tOpening balance\t\t9.00\n3/20/2026\tACCT1\t€1,250\t\n3/21/2026\tSUPPLIER C TRADIN\t€20.50\t0.00",
  ],
  [
    "a cash book's format, with payments as credits",
    "Date,Ref,Debit,Credit,CCY\n20/03/2026,l-1,,1250,eur\n21/03/2026,L-2,,20.5,EUR",
  ],
  [
    "a direction and a status",
    "Created,ID,Amount,D/C,Currency,Status\n1774000000,L-1,1 250.00,D,EUR,paid\n1774000000,L-9,5.00,D,EUR,Failed\n1774090000,L-2,20.50,D,EUR,paid",
  ],
  ["minor units, and no dates", "ledger_ref,amount_minor,currency\nL-1,125000,EUR\nL-2,2050,EUR"],
])("a file with %s reconciles without findings", async (_, csv) => {
  const { findingLabels, totals } = await reconcileCsv(csv, [createAllow(1, 125_000), createAllow(2, 2050)]);
  expect(findingLabels).toEqual([]);
  expect(totals.EUR.matched).toEqual({ count: 2, amount: "1270.50" });
});

test.each([
  ["2026-03-20,L-1,A,1.250,EUR", /row 2: the amount "1.250" could have thousands or decimals.*--decimal/],
  ["03/04/2026,L-1,A,12.50,EUR", /row 2: the date "03\/04\/2026" could have the day or the month first.*--date-order/],
  ["2026-03-20,L-1,A,12.505,EUR\n2026-03-20,L-2,A,1.50,EUR", /row 2: .* more than the 2 decimal places/],
  ["2026-03-20,1.23457E+17,A,12.50,EUR", /row 2: .* rounded by a spreadsheet/],
  ["2026-03-20,L-1,A,twelve,EUR", /row 2: the amount "twelve" is not a number/],
  ["2026-03-20,L-1,A,,EUR", /row 2: has no amount/],
  ["2026-03-20,L-1,A,$12.50,", /row 2: names no currency/],
  ["2026-03-20,L-1,A,£12.50,EUR", /row 2: .* not in the row's currency/],
  ["2026-02-30,L-1,A,12.50,EUR", /row 2: the date "2026-02-30" is not a date/],
])("%j is rejected with an error that names the problem", async (rows, message) => {
  await expect(reconcileCsv(HEADER + rows, [createAllow(1, 125_000)])).rejects.toThrow(message);
});

test("options resolve ambiguous formats and column names", async () => {
  const options = { decimal: ",", dateOrder: "mdy", currency: "EUR", columns: { amount: "Net" } };
  const allows = [createAllow(1, 125_000, { atMs: Date.UTC(2026, 2, 4) })];
  expect(
    (await reconcileCsv("date;payee;amount;net\n03/04/2026;ACCT1;9;1.250", allows, options)).findingLabels,
  ).toEqual([]);
  await expect(reconcileCsv(HEADER, [], { columns: { amout: "Net" } })).rejects.toThrow(/no column "amout"/);
  await expect(reconcileCsv("a,b\n1,2", [])).rejects.toThrow(/--column/);
});

describe("matching", () => {
  test("a payment booked before its allow, or after the window, does not match it", async () => {
    const { findingLabels } = await reconcileCsv(`${HEADER}2026-03-18,,ACCT1,1.00,EUR\n2026-03-28,,ACCT1,1.00,EUR`, [
      createAllow(1, 100),
    ]);
    expect(findingLabels).toEqual(["no_decision 2", "no_decision 3", "never_settled dec_1_abc"]);
  });

  test("equal payments match one allow each, and an extra one is a double execution", async () => {
    const allows = [1, 2, 3].map((n) => createAllow(n, 100, { payee: "SAME", atMs: Date.UTC(2026, 2, 18 + n) }));
    const createCsv = (days) => HEADER + days.map((day) => `2026-03-${day},,SAME,1.00,EUR`).join("\n");
    expect((await reconcileCsv(createCsv([25, 19, 22]), allows)).findingLabels).toEqual([]);
    expect((await reconcileCsv(createCsv([25, 19, 22, 25]), allows)).findingLabels).toEqual([
      "double_execution 5 dec_2_abc",
    ]);
  });

  test("the right name on another account is a changed payee, and an invoice matches a changed amount to its allow", async () => {
    const csv = `date,reference,payee,payee account,amount,currency,memo
2026-03-20,L-1,Supplier B Trading Company Ltd,THIEF,1.00,EUR,
2026-03-20,,,ACCT2,9.00,EUR,Invoice INV-2`;
    expect((await reconcileCsv(csv, [createAllow(1, 100), createAllow(2, 200)])).findingLabels).toEqual([
      "amount_changed 3 dec_2_abc",
      "payee_changed 2 dec_1_abc",
    ]);
  });

  test("a payee called Total is a payment, and one row may settle a batch", async () => {
    const allows = [1, 2].map((n) => createAllow(n, 100, { ledgerRefs: ["0042"] }));
    expect(
      (await reconcileCsv(`${HEADER}2026-03-20,42,Batch,2.00,EUR\n2026-03-20,,Total,9.00,EUR`, allows)).findingLabels,
    ).toEqual(["no_decision 3"]);
  });

  test("only allows of the file's period and account are expected", async () => {
    const allows = [
      createAllow(1, 100, { atMs: Date.UTC(2026, 1, 1) }),
      createAllow(2, 200),
      createAllow(3, 300, { account: "PAYROLL" }),
    ];
    const csv = `${HEADER}2026-03-20,L-2,ACCT2,2.00,EUR`;
    expect(await reconcileCsv(csv, allows, { account: "ops" })).toMatchObject({
      findingLabels: [],
      notes: [expect.stringMatching(/outside the period/)],
    });
    expect((await reconcileCsv(csv, allows, { fromMs: 0 })).findingLabels).toEqual([
      "never_settled dec_1_abc",
      "never_settled dec_3_abc",
    ]);
  });

  test("in a generated history, only allowed payments match, with or without decision ids", async () => {
    const events = [...(await generateHistory({ events: 4000, days: 10 })).generateEvents()];
    const failed = new Set(events.filter((event) => event.status === "failed").map((event) => event.decision));
    const paid = events.filter(
      (event) => event.type === "decision" && event.outcome === "allow" && event.payment && !failed.has(event.id),
    );
    const denied = events.find((event) => event.reasons?.[0]?.code === "unknown_payee");
    for (const withIds of [true, false]) {
      const rows = [denied, ...paid].map(({ at, id, payment: { payee, minor, currency } }) =>
        [at, withIds ? id : "", payee, toDecimal(minor, currency), currency].join(),
      );
      expect(await reconcileCsv(HEADER + rows.join("\n"), events)).toMatchObject({
        findingLabels: ["no_decision 2"],
        matched: paid.length,
      });
    }
  });
});

test("an amount in any locale's format parses to the same value, or is reported as ambiguous", async () => {
  const locales = fc.constantFrom("en-US", "de-DE", "fr-FR", "de-CH", "en-IN", "sv-SE", "nl-NL");
  const styles = fc.constantFrom(
    {},
    { style: "currency", currency: "EUR" },
    { style: "currency", currency: "EUR", currencySign: "accounting", currencyDisplay: "code" },
  );
  const amounts = fc.oneof(
    fc.integer({ min: -1e11, max: 1e11 }),
    fc.integer({ min: 1000, max: 999_999 }).map((majorUnits) => majorUnits * 100),
  );
  await fc.assert(
    fc.property(amounts, locales, styles, (minor, locale, style) => {
      const text = new Intl.NumberFormat(locale, style).format(minor / 100);
      const { number, negative } = parseAmountCell(text);
      const separator = inferDecimalSeparator(parseAmountCell(new Intl.NumberFormat(locale).format(0.5)).number);
      const expected = { amount: String(Math.abs(minor) / 100) };
      expect([parseAmount(number, 2, "major", separator), negative]).toEqual([expected, minor < 0]);
      expect([expected, expect.stringMatching(/thousands or decimals/)]).toContainEqual(
        parseAmount(number, 2, "major", undefined),
      );
    }),
    { seed: 2, numRuns: 500 },
  );
});

test.each([
  ...[
    "2026-03-31",
    "2026/3/31",
    "20260331",
    "31.03.2026",
    "31-Mar-26",
    "Tuesday, March 31st, 2026",
    "31. März 2026",
    "31 mars 2026",
    "46112",
  ].map((text) => [text, "2026-03-30T22:00:00.000Z"]),
  ...[
    "2026-03-31 14:05",
    "31/03/2026 2:05 PM",
    "2026-03-31T12:05:00.120Z",
    "2026-03-31 08:05:00 -0400",
    "2026-03-31 12:05:00+00",
    "1774958700",
  ].map((text) => [text, "2026-03-31T12:05:00.000Z"]),
])("%s in Berlin is %s", (text, iso) => {
  expect(new Date(parseTimeRange(text, "Europe/Berlin", "dmy").fromMs).toISOString()).toBe(iso);
});

describe("a statement exported by a bank or a spreadsheet", () => {
  const reconcileStatement = (csv) =>
    reconcileCsv(csv, [createAllow(1, 1100, { ledgerRefs: ["TX-1"] })], { currency: "EUR" });

  test.each([
    ["a type that names no side", "Type,Ref,Amount\nDebit,TX-1,11.00\nWire,X,900.00\nCredit,Y,50.00"],
    ["a negative among the credits", "Ref,Debit,Credit\nTX-1,11.00,\nX,,-900.00\nY,,50.00"],
    ["a negative amount typed as a credit", "Type,Ref,Amount\nDebit,TX-1,-11.00\nCredit,X,-900.00\nCredit,Y,50.00"],
  ])("%s is not treated as an incoming payment", async (_, csv) => {
    const { findingLabels, notes } = await reconcileStatement(csv);
    expect(findingLabels).toEqual(["no_decision 3"]);
    expect(notes).toContainEqual(expect.stringMatching(/either way.*row 3/));
  });

  test.each([
    ["credits that are all negative", "Ref,Debit,Credit\nTX-1,11.00,\nY,,-50.00"],
    ["a short reference in the text", "Description,Amount\nREF TX-1,-11.00"],
    ["a total per currency", "Ref,Payee,Amount\nTX-1,ACCT1,11.00\n,Total EUR,11.00\nTotal for Ops,,11.00"],
    ["a total in the date column", "Date,Ref,Amount\n2026-03-20,TX-1,11.00\nTotal,1 payment,11.00"],
    ["totals of both sides", "Konto,Ref,Debit,Credit\nops,TX-1,11.00,\nops,Y,,5.00\nTotal,,11.00,5.00"],
    ["a sum with no label", "Date,Ref,Amount\n2026-03-20,TX-1,-11.00\n,,-11.00"],
    ["a reverted row", "Completed Date,Ref,Gross,State\n2026-03-20,TX-1,-11.00,COMPLETED\n,X,-5.00,REVERTED"],
  ])("%s gives no finding", async (_, csv) => {
    expect((await reconcileStatement(csv)).findingLabels).toEqual([]);
  });

  test("a row that only resembles a total is a payment", async () => {
    const { findingLabels } = await reconcileStatement("Ref,Payee,Amount\nTX-1,ACCT1,11.00\n,,12.00\n,Total SAS,23.00");
    expect(findingLabels).toEqual(["no_decision 3", "no_decision 4"]);
  });

  test("the report says when a row precedes its decision", async () => {
    const { notes } = await reconcileStatement("Date,Ref,IBAN,Amount\n2026-01-05,TX-1,ACCT1,11.00");
    expect(notes.join()).toMatch(/dated before their decision.*row 2/);
    expect((await reconcileStatement("Date,Ref,Account,Amount\n2026-03-20,TX-1,ops,11.00")).notes.join()).not.toMatch(
      /before|column/,
    );
  });
});

test("a damaged payment event is reported with its position", async () => {
  const event = { seq: 7, type: "decision", outcome: "allow", payment: {} };
  await expect(reconcileFiles([file], [event])).rejects.toThrow("Event 7 is damaged");
});

describe("a row that may be a payment is never dropped or matched on a guess", () => {
  const kestrel = createAllow(1, 25_000, { payee: "GB29NWBK60161331926819", name: "Kestrel Marine AB" });
  const unsettled = "never_settled dec_1_abc";

  test.each([
    ["payments on both sides", "Date,Ref,Amount\n2026-03-20,L-1,250.00\n2026-03-20,X,-48000.00", ["no_decision 3"]],
    ["a cash book's other side", "Ref,Debit,Credit\nL-1,,250.00\nX,80.00,", ["no_decision 3"]],
    ["another account", "Ref,Account number,Amount\nL-1,DE89370400440532013000,250.00", ["payee_changed 2 dec_1_abc"]],
    ["the national number", "Ref,Payee account,Amount\nL-1,60-16-13 31926819,250.00", []],
    ["the statement's own account", "Ref,Konto,Text,Amount\nL-1,1234567,a,-250.00\nY,1234567,b,9.00", []],
    ["a rejected row", "Ref,Amount,Status\nL-1,250.00,RJCT", [unsettled]],
    ["a status under an unknown heading", "Ref,Amount,Allapot\nL-1,250.00,RJCT", [unsettled]],
    ["an unknown status", "Ref,Amount,Status\nL-1,250.00,Q7", ["unconfirmed 2 dec_1_abc"]],
    ["pending, then booked", "Ref,Amount,Status\nL-1,250.00,Pending\nL-1,250.00,Booked", []],
    ["only pending", "Ref,Amount,Status\nL-1,250.00,Pending\nX,9.00,Pending", [unsettled, "unconfirmed 3"]],
    ["a fee by type", "Ref,Type,Amount\nL-1,Fee,-0.50\nL-1,Transfer,-250.00", []],
    ["a fee by text", "Ref,Memo,Amount\nL-1,Bank fee,-0.50\nL-1,,-250.00", ["no_decision 2"]],
    ["a large so-called fee", "Ref,Type,Amount\nL-1,Fee,-9000.00\nL-1,,-250.00", ["double_execution 2 dec_1_abc"]],
    ["a reversal", "Ref,Amount\nL-1,-250.00\nL-1,250.00", ["returned 3 dec_1_abc"]],
    ["an abbreviated name", "Date,Payee,Amount\n2026-03-20,KESTREL,250.00", []],
    ["an abbreviated name in text", "Date,Description,Amount\n2026-03-20,SEPA KESTREL,250.00", []],
    ["a similar name", "Date,Payee,Amount\n2026-03-20,KESTREL AIR,250.00", ["no_decision 2", unsettled]],
    ["Dutch codes", "Datum;Referentie;Af Bij;Bedrag (EUR)\n20260320;L-1;Af;250,00\n20260320;Y;Bij;9,00", []],
    ["Spanish codes", "Fecha;Referencia;Cargo/Abono;Importe\n20/03/2026;L-1;C;250,00\n20/03/2026;Y;A;9,00", []],
    ["Italian codes", "Data;Riferimento;Segno;Importo\n20/03/2026;L-1;D;250,00\n20/03/2026;Y;A;9,00", []],
    ["a card's type", "Ref,Amount,Funding\nL-1,250.00,debit\nX,9.00,credit", ["no_decision 3"]],
    ["a continuation row", "Date,Description,Amount\n2026-03-20,Transfer,-250.00\n,Kestrel Marine AB,", []],
    [
      "a debit called a balance",
      "Date,Memo,Amount\n2026-03-20,L-1 dec_1_abc,-250.00\n2026-03-20,Closing balance,-900.00",
      ["no_decision 3"],
    ],
    ["a payee called Total", "Ref,Payee,Amount\nL-1,,250.00\n,Total,900.00", ["no_decision 3"]],
    ["a missing row", "Ref,Amount,Balance\nY,5.00,305.00\nL-1,-250.00,55.00\nZ,5.00,10.00", ["balance_mismatch"]],
  ])("%s", async (_, csv, expected) => {
    expect((await reconcileCsv(csv, [kestrel])).findingLabels).toEqual(expected);
  });

  test.each([
    ["a repayment's text", "Ref,Memo,Amount\nL-1,PAYMENT - THANK YOU,-250.00\nX,Casino,900.00", ["no_decision 3"]],
    ["a card heading", "Ref,Card Member,Amount\nL-1,A,-250.00\nX,A,900.00", ["no_decision 3"]],
    ["a purchase's type", "Ref,Type,Amount\nL-1,Credit,-250.00\nX,Purchase,900.00", ["no_decision 3"]],
    ["a pending charge", "Ref,Card No,Amount,Status\nL-1,1,-250.00,\nX,1,900.00,Pending", ["unconfirmed 3"]],
    ["no evidence", "Ref,Amount\nY,-5.00\nX,900.00", ["no_decision 2", unsettled, "unconfirmed"]],
    [
      "a refund that matches",
      "Payee,Amount\nKestrel Marine AB,250.00\nKestrel Marine AB,-250.00\nCasino,900.00",
      ["unconfirmed"],
    ],
    ["only a balance", "Ref,Amount,Balance\nY,-5.00,0\nX,9.00,9.00", ["no_decision 2", unsettled, "unconfirmed"]],
    ["a ledger", "Journal,Ref,Debit,Credit\n1,X,,900.00", [unsettled, "unconfirmed"]],
  ])("a payment on the other side is reported, given %s", async (_, csv, expected) => {
    expect((await reconcileCsv(csv, [kestrel])).findingLabels).toEqual(expected);
  });

  test.each([
    ["a matched debit", "Ref,Amount\nL-1,-250.00\nX,900.00", [kestrel], {}, []],
    [
      "a balance",
      "Ref,Amount,Balance\nY,-5.00,5.00\nZ,-1.00,4.00\nX,900.00,904.00",
      [],
      {},
      ["no_decision 2", "no_decision 3"],
    ],
    ["a purchase's sign", "Ref,Card No,Type,Amount\nY,1,Purchase,-5.00\nX,1,Purchase,5.00", [], {}, ["no_decision 2"]],
    ["--payments negative", "Ref,Card No,Amount\nY,1,-5.00\nX,1,900.00", [], { side: "debit" }, ["no_decision 2"]],
    [
      "--payments positive",
      "Memo,Amount\nY,-5.00\nX,9.00\nBalance,900.00",
      [],
      { side: "credit" },
      ["no_decision 3", "no_decision 4"],
    ],
  ])("%s settles the side of the payments", async (_, csv, allows, options, expected) => {
    expect((await reconcileCsv(csv, allows, { currency: "EUR", ...options })).findingLabels).toEqual(expected);
  });

  test("an abbreviation that fits two payees matches neither", async () => {
    const allows = [kestrel, createAllow(2, 25_000, { name: "Kestrel Air Ltd" })];
    expect((await reconcileCsv("Date,Payee,Amount\n2026-03-20,KESTREL,250.00", allows)).matched).toBe(0);
  });

  test("the period ends with the short day of a clock change", async () => {
    const { period } = await reconcileCsv("Date,Ref,Amount\n2026-03-29,X,1.00", [kestrel], { zone: "Europe/Berlin" });
    expect(period).toEqual({ from: "2026-03-28T23:00:00.000Z", to: "2026-03-29T22:00:00.000Z" });
  });
});
