import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { createTransfer, getReasonCodes } from "../support/calls.ts";
import { startService, type TestService } from "../support/service.ts";
import { loadSample } from "./support.ts";

let warden: TestService;
beforeAll(async () => {
  warden = await startService(await loadSample("payables"));
});
afterAll(() => warden.stop());

function decidePayment(amount: string, args: Record<string, string>, name: string, cleared = "100000") {
  const facts = { account: { currency: "USD", cleared }, payee: { exists: true, name } };
  return warden.decide(createTransfer(amount, args, { facts }));
}

test.each([
  ["420.00", "GB29NWBK60161331926819", "INV-7 retry", "Acme Supplies Ltd", 7],
  ["420.00", "60-16-13 31926819", "Rechnung 007", "Acme Supplies Ltd", 7],
  ["420.00", "NEW-ACCOUNT", "INV-7", "ACME Supplies Limited", 7],
  ["310.00", "37040044 532013000", "INV20270042", "Kestrel Marine AB", 9],
  ["200.00", "NL91ABNA0417164300", "815/2", "Delta Freight BV", 11],
])("%s to %s for %s repeats a payment of release 0.1.0", async (amount, to, invoice, name, seq) => {
  expect((await decidePayment(amount, { to, invoice }, name)).reasons).toContainEqual(
    expect.objectContaining({ code: "duplicate_payment", ref: expect.stringMatching(`^dec_${seq}_`) }),
  );
});

test("an invoice whose payment failed in release 0.1.0 can be paid", async () => {
  const decision = await decidePayment("55.00", { to: "60-16-13 31926819", invoice: "Invoice 8" }, "Acme Supplies Ltd");
  expect(getReasonCodes(decision)).toEqual([]);
});

test("funds in flight since release 0.1.0 count under every spelling of the account", async () => {
  const decision = await decidePayment("101.00", { from: "ops\u2011001\u2011usd" }, "Quartz Ltd", "1000.00");
  expect(getReasonCodes(decision)).toEqual(["insufficient_funds"]);
});

test("a budget per payee shows the account as a call spelled it", async () => {
  const { items } = await warden.callApi("admin", "GET", "/v1/budgets");
  expect(items.map(({ per }: any) => per.payee)).toContain("FR1420041010050500013M02606");
});

test("a search finds the payments of release 0.1.0 by account", async () => {
  const path = `/v1/audit/search?outcome=allow&order=oldest&payee=${encodeURIComponent("GB29-NWBK-6016-1331-9268-19")}`;
  expect((await warden.callApi("auditor", "GET", path)).items[0]).toMatchObject({ seq: 7 });
});
