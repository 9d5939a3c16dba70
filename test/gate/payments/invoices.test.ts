import { expect, test } from "@jest/globals";
import { hash } from "node:crypto";
import { compareReferences, isSameReference, parseReference } from "../../../src/gate/payments/reference.ts";
import { createTransfer, getReasonCodes } from "../../support/calls.ts";
import { buildPaymentsYaml, createTestGate } from "../../support/gate.ts";
import { runPayablesHistory } from "../../support/payables.ts";

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];
const IBAN = "GB29NWBK60161331926819";

async function createPayablesGate({ transfer = "approval_above: [USD 1000.00, EUR 1000.00]", top = "" } = {}) {
  const gate = await createTestGate(buildPaymentsYaml({ transfer, top }));
  let callCount = 0;
  function decidePayment(amount: string, invoice?: string, options: Record<string, string> = {}) {
    const { to = IBAN, name = to, payeeId, total, invoiceId, currency = "USD" } = options;
    const call = createTransfer(amount, { to, invoice, currency }, { run: `run-${callCount++}` });
    const facts = {
      ...call.facts,
      payee: { exists: true, name, id: payeeId },
      reference: total && { payee: to, total, id: invoiceId },
    };
    return gate.decide(JSON.parse(JSON.stringify({ ...call, facts })));
  }
  const listCodes = (...args: Parameters<typeof decidePayment>) => getReasonCodes(decidePayment(...args));
  return { ...gate, decidePayment, listCodes };
}

const SAME_REFERENCES = [
  ["INV-7", "INV-7 retry"],
  ["INV-7", "INV-7 2"],
  ["INV-7", "INV-7-R2"],
  ["INV-7", "inv7b"],
  ["INV-7", "Rechnung Nr. 007"],
  ["INV-7", "Kvittering 7"],
  ["Счёт № 7", "請求書第７号"],
  ["INV-7 retry", "INV-7 (copy 2)"],
  ["INV-2027-0042", "INV20270042"],
  ["INV-2027-0042", "2027/42"],
  ["INV-2027-042", "INV-2027-0042-1"],
  ["AB-12", "Facture AB\u201112 du 8/1/2027"],
  ["pi_3MtwBw2Lkd7ix", "pi_3MtwBw2Lkd7ix-2"],
  ["RENT", "rent, again"],
  ["Kvittering 7", "INV-7-2"],
  ["Kvittering 7", "7b"],
];
const DIFFERENT_REFERENCES = [
  ["INV-7", "INV-8"],
  ["INV-7", "INV-71"],
  ["INV-7", "INV-70"],
  ["INV-7", "INV-17"],
  ["INV-7A", "INV-7B"],
  ["A-7", "B-7"],
  ["INV-7-1", "INV-7-2"],
  ["INV-2027", "INV-2027-0042"],
  ["2026-0042", "2027-0042"],
  ["Rent January 2027", "Rent February 2027"],
  ["INV-7 part 1", "INV-7 part 2"],
  ["ch_abc", "ch_abcd"],
  ["fdeafd14", "14c081fe"],
  ["LNZFXOAGB3", "GB3LLWEWVP"],
  ["INV-abcdefab-cdef-4abc", "INV-4abc1234-0f3e-41d2"],
  ["in_jJnEvdSLyLGnsgMgDvoYb9", "in_9GipEhghWewGrzHvDpiZzG"],
];

test.each([
  ["hex", 8],
  ["hex", 16],
  ["base64url", 12],
  ["base64url", 21],
] as const)("distinct random %s references of %i characters are not the same", (encoding, length) => {
  const references = Array.from({ length: 250 }, (_, index) =>
    parseReference(hash("sha256", String(index), encoding).slice(0, length)),
  );
  const matches = references.flatMap((left, index) =>
    references.slice(index + 1).filter((right) => compareReferences(left, right) !== "different"),
  );
  expect(matches).toEqual([]);
});

test("a reworded reference is a duplicate in either order, and a different one is not", async () => {
  const gate = await createPayablesGate();
  let payeeCount = 0;
  for (const pair of [...SAME_REFERENCES, ...DIFFERENT_REFERENCES]) {
    const isSame = SAME_REFERENCES.includes(pair);
    for (const [first, second] of [pair, pair.toReversed()]) {
      const payee = { to: `P${payeeCount++}` };
      expect(gate.listCodes("420", first, payee)).toEqual([]);
      expect([first, second, isSameReference(first, second), gate.listCodes("420", second, payee)]).toEqual([
        first,
        second,
        isSame,
        isSame ? ["duplicate_payment"] : [],
      ]);
    }
  }
});

test("references that share a signature, and a reference that is paid in many amounts, are all remembered", async () => {
  const gate = await createPayablesGate({ transfer: "budgets: []", top: "approvals: { max_pending_per_agent: 200 }" });
  const payments = Array.from({ length: 80 }, (_, index) => [
    ["5", `${String.fromCharCode(65 + (index % 20), 81 + Math.floor(index / 20))}X-1`],
    [String(10 + index), "CUSTOMER 99"],
  ]).flat();
  for (const [amount, reference] of payments) expect(gate.listCodes(amount, reference)).toEqual([]);
  for (const [amount, reference] of payments)
    expect(gate.listCodes(amount, `${reference} retry`)).toEqual(["duplicate_payment"]);
});

test("an equal name, amount and reference is a duplicate at any account, until that payment fails", async () => {
  const gate = await createPayablesGate();
  const payTo = (to: string, invoice: string, name = "Acme Ltd", amount = "42") =>
    gate.decidePayment(amount, invoice, { to, name });
  const [first, second] = [payTo("A", "1"), payTo("B", "2")];
  expect(payTo("F", "INV-1", "ACME Limited").reasons).toMatchObject([{ code: "duplicate_payment", ref: first.id }]);
  for (const to of ["A", "C"]) expect(payTo(to, "2").reasons).toMatchObject([{ ref: second.id }]);
  expect([payTo("D", "1", "Other Ltd").outcome, payTo("E", "1", "Acme Ltd", "43").outcome]).toEqual(["allow", "allow"]);
  gate.reportResult(second.id, "failed");
  expect(payTo("C", "2").outcome).toBe("allow");
});

test("a payee id links its accounts for duplicates, splits and budgets", async () => {
  const gate = await createPayablesGate({
    transfer: "approval_above: [USD 1000.00]\n    budgets: [{ per: [payee], window: 30d, value: [USD 1500.00] }]",
    top: "controls: { payee_changed: { action: off } }",
  });
  const payeeId = "SUP-1";
  expect(gate.listCodes("400", "1", { payeeId })).toEqual([]);
  expect(gate.listCodes("400", "1", { payeeId, to: "B" })).toEqual(["duplicate_payment"]);
  expect(gate.listCodes("601", "2", { payeeId, to: "B" })).toEqual(["split_payment"]);
  gate.advanceClock(DAY_MS);
  expect(gate.listCodes("600", "2", { payeeId, to: "B" })).toEqual([]);
  gate.advanceClock(DAY_MS);
  expect(gate.listCodes("501", "3", { payeeId, to: "60-16-13 31926819" })).toEqual(["budget_exceeded"]);
});

test("an invoice that is paid again in another currency needs a person, at any age", async () => {
  const gate = await createPayablesGate();
  gate.decidePayment("200", "7", { total: "200" });
  expect(gate.listCodes("185", "7", { total: "200", currency: "EUR" })).toEqual(["duplicate_payment"]);
  gate.advanceClock(100 * DAY_MS);
  expect(gate.listCodes("1", "7", { total: "200", currency: "EUR" })).toEqual(["reference_reused"]);
});

test.each([
  ["520", 0],
  ["200", 365],
])("a reused invoice number with the total %s after %d days can be approved", async (total, dayCount) => {
  const gate = await createPayablesGate();
  gate.decidePayment("200", "3", { total: "200" });
  gate.advanceClock(dayCount * DAY_MS);
  const { facts, ...call } = createTransfer(total, { to: IBAN, invoice: "3" }, { run: "later" });
  const payment = {
    ...call,
    facts: { ...facts, payee: { exists: true, name: IBAN }, reference: { payee: IBAN, total } },
  };
  const review = gate.decide(payment);
  expect(getReasonCodes(review)).toEqual(["reference_reused"]);
  gate.approve(review.approval.id);
  expect(gate.decide(payment).outcome).toBe("allow");
});

test("a total counts every spelling of its reference, its id, and payments with neither", async () => {
  const gate = await createPayablesGate({ transfer: "budgets: []" });
  gate.decidePayment("300", "INV-7", { total: "420" });
  expect(gate.listCodes("121", "Rechnung 7 retry", { total: "420" })).toEqual(["reference_total_exceeded"]);
  expect(gate.listCodes("121", "7", { total: "420", invoiceId: "B7" })).toEqual(["reference_total_exceeded"]);
  expect(gate.listCodes("121", "INV-7-2", { total: "420" })).toEqual(["reference_reused"]);
  gate.decidePayment("310", "INV-8", { total: "420", invoiceId: "B8" });
  expect(gate.listCodes("111", "X", { total: "420", invoiceId: "B8", to: "Q" })).toEqual(["reference_total_exceeded"]);
  expect(gate.listCodes("110", "INV-8", { total: "420", invoiceId: "B8" })).toEqual([]);
  gate.decidePayment("320", undefined, { total: "420" });
  expect(gate.listCodes("101", undefined, { total: "420" })).toEqual(["reference_reused"]);
  expect(gate.listCodes("100", undefined, { total: "420" })).toEqual([]);
  gate.advanceClock(30 * DAY_MS);
  expect(gate.listCodes("420", undefined, { total: "420" })).toEqual([]);
});

test("different verified invoices are no split, and parts of one invoice add up", async () => {
  const gate = await createPayablesGate();
  for (let index = 1; index <= 40; index++) expect(gate.listCodes("900", `INV-${index}`, { total: "900" })).toEqual([]);
  expect(gate.listCodes("5", "INV-41")).toEqual(["split_payment"]);
  expect(gate.listCodes("600", "INV-50 part 1", { total: "1800" })).toEqual([]);
  expect(gate.listCodes("600", "INV-50 part 2", { total: "1800" })).toEqual(["split_payment"]);
  expect(gate.listCodes("600", "INV-51", { total: "1800" })).toEqual([]);
});

test("an equal instalment of a verified invoice is a duplicate for a day, and within the total only", async () => {
  const gate = await createPayablesGate();
  const payHalf = () => gate.listCodes("400", "INV-7", { total: "800" });
  expect(payHalf()).toEqual([]);
  gate.advanceClock(23 * HOUR_MS);
  expect(payHalf()).toEqual(["duplicate_payment"]);
  gate.advanceClock(30 * DAY_MS);
  expect(gate.listCodes("400", "INV-7")).toEqual(["duplicate_payment"]);
  expect(payHalf()).toEqual([]);
  gate.advanceClock(30 * DAY_MS);
  expect(payHalf()).toEqual(["duplicate_payment"]);
});

test.each([["RENT"], [undefined]])(
  "a recurring payment with the reference %p repeats after its interval",
  async (ref) => {
    const gate = await createPayablesGate({
      top: `recurring: [{ payee: 60-16-13 31926819, amount: USD 900.00, every: 27d }]`,
    });
    for (let month = 0; month < 3; month++) {
      expect(gate.listCodes("900", ref)).toEqual([]);
      gate.advanceClock(26 * DAY_MS);
      expect(gate.listCodes("900", ref)).toEqual(["duplicate_payment"]);
      gate.advanceClock(DAY_MS);
    }
  },
);

test("a returned invoice can be paid again", async () => {
  const gate = await createPayablesGate();
  const { id } = gate.decidePayment("900", "INV-7", { total: "900" });
  gate.reportResult(id, "succeeded");
  gate.reportResult(id, "returned");
  expect(gate.listCodes("900", "INV-7", { total: "900" })).toEqual([]);
  expect(gate.listCodes("900", "INV-7", { total: "900" })).toContain("duplicate_payment");
});

test("a generated history meets the targets for recall and false holds", async () => {
  const { duplicates, honestCount, falseHolds } = await runPayablesHistory(1, 40, 200);
  const aggregates = [...duplicates.values()];
  const plantedCount = aggregates.reduce((sum, { count }) => sum + count, 0);
  expect(plantedCount).toBeGreaterThan(50);
  expect(aggregates.flatMap(({ missed }) => missed).length).toBeLessThanOrEqual(0.01 * plantedCount);
  expect(falseHolds.length).toBeLessThan(0.005 * honestCount);
});
