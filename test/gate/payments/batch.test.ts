import { expect, test } from "@jest/globals";
import { listPayments } from "../../../src/gate/payments/decision-payments.ts";
import { BATCH_MAPPING, createBatch, createMappingGate, listCodes } from "../../support/mapping.ts";

const LIMITS = `${BATCH_MAPPING}
    approval_above: [USD 1000.00, EUR 1000.00]
    approvers: [{ above: [USD 1500.00, EUR 1500.00], count: 2 }]
    budgets: [{ window: 1h, value: [USD 5000.00, EUR 5000.00] }]`;

test("a batch has one verdict, and each reason names its item", async () => {
  const { payBatch } = await createMappingGate(LIMITS);
  const batch = createBatch([{}, { amount: "1.001" }, {}]);
  batch.facts.items[2] = { payee: { exists: false } };
  const denial = payBatch(batch);
  expect([denial.outcome, ...listCodes(denial)]).toEqual(["deny", "invalid_payment@1", "unknown_payee@2"]);
  const allow = payBatch(createBatch([{}, { amount: "2.50" }]));
  expect([allow.outcome, listPayments(allow).map(({ payment }) => payment.minor)]).toEqual(["allow", [10_000, 250]]);
});

test("each item sees the items before it", async () => {
  const { payBatch } = await createMappingGate(`${BATCH_MAPPING}\n    budgets: [{ window: 1h, count: 3 }]`);
  const account = { currency: "USD", cleared: "250.00" };
  expect(listCodes(payBatch(createBatch([{}, {}, {}], account)))).toEqual(["insufficient_funds@2"]);
  expect(listCodes(payBatch(createBatch([{}, {}, {}, {}, {}])))).toEqual(["budget_exceeded@3"]);
});

test("a duplicate inside a batch needs a person, and one in an earlier batch names its decision", async () => {
  const { payBatch, approve } = await createMappingGate(BATCH_MAPPING);
  const batch = createBatch([{}, { to: "ACCT1000", invoice: "INV-1000" }]);
  const review = payBatch(batch, "run");
  expect(listCodes(review)).toEqual(["duplicate_payment@1"]);
  approve(review.approval.id);
  const allow = payBatch(batch, "run");
  expect(allow.outcome).toBe("allow");
  expect(payBatch(createBatch([{}])).reasons).toMatchObject([{ code: "duplicate_payment", ref: allow.id, item: 0 }]);
});

test("the threshold and the approver rules apply to the total, and one approval shows every item", async () => {
  const { payBatch, approve } = await createMappingGate(LIMITS);
  const batch = createBatch([{ amount: 900 }, { amount: 900 }]);
  const review = payBatch(batch, "run");
  expect(review.reasons).toMatchObject([{ code: "approval_required", ref: "total" }]);
  const approval = approve(review.approval.id, "carol");
  expect([approval.state, approval.items.length, approval.totals[0].text]).toEqual(["pending", 2, "USD 1,800.00"]);
  approve(review.approval.id, "dave");
  const renamed = structuredClone(batch);
  renamed.facts.items[1] = { payee: { exists: true, name: "Another Name" } };
  expect(payBatch(renamed, "run").outcome).toBe("review");
});

test("currencies with rates add up to one total", async () => {
  const mapping = LIMITS.replace("items:", "convert: true, items:");
  const { payBatch } = await createMappingGate(mapping, "rates: { USD: 1, EUR: 1.25 }");
  expect(payBatch(createBatch([{ amount: 600 }, { amount: 600, currency: "EUR" }])).outcome).toBe("review");
});

test("a batch that is empty, too long, or misaligned with its facts is denied", async () => {
  const { pay, payBatch } = await createMappingGate(BATCH_MAPPING);
  for (const payouts of [[], undefined, {}, Array(1001).fill({})])
    expect(pay({ from: "ops", payouts }).payment.problem).toContain("1 to 1000 payments");
  const batch = createBatch([{}, {}]);
  batch.facts.items.pop();
  expect(payBatch(batch).reasons).toMatchObject([{ code: "missing_fact", ref: "items" }]);
  // The call's own `payee` fact does not stand in for an item's.
  expect(listCodes(pay(createBatch([{}]).args, { items: [{}] }))).toEqual(["missing_fact@0"]);
});

test("items cannot draw on different accounts", async () => {
  const { payBatch } = await createMappingGate(BATCH_MAPPING.replace("{ arg: /from }", "/from"));
  expect(listCodes(payBatch(createBatch([{ from: "ops" }, { from: "payroll" }])))).toEqual(["invalid_payment@1"]);
});

test("a failed item releases only its own hold", async () => {
  const { payBatch, submitResult } = await createMappingGate(LIMITS);
  const batch = createBatch([{}, {}, {}]);
  const { id } = payBatch(batch, "run");
  expect(submitResult(id, { items: [{ status: "failed" }] }).code).toBe("invalid_request");
  expect(
    submitResult(id, { items: [{ status: "succeeded", ledger_ref: "L0" }, { status: "failed" }, null] }).state,
  ).toBe("in_flight");
  expect(submitResult(id, { status: "succeeded" })).toMatchObject({
    state: "succeeded",
    items: [{ state: "succeeded", ledger_ref: "L0" }, { state: "failed" }, { state: "succeeded" }],
  });
  expect(submitResult(id, { items: [null, { status: "succeeded" }, null] }).code).toBe("result_conflict");
  expect(payBatch(batch, "run").outcome).toBe("duplicate");
  const retry = payBatch(batch);
  expect(listCodes(retry)).toEqual(["duplicate_payment@0", "duplicate_payment@2"]);
  expect(retry.usage.items[0].budgets).toEqual([{ count: 2, minor: 20_000 }]);
});

test("the key is released only if every item failed", async () => {
  const { payBatch, submitResult } = await createMappingGate(LIMITS);
  const batch = createBatch([{}, {}]);
  submitResult(payBatch(batch, "run").id, { status: "failed" });
  expect(payBatch(batch, "run").outcome).toBe("allow");
});
