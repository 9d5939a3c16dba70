import { expect, test } from "@jest/globals";
import { hash } from "node:crypto";
import { inspectCall } from "../../../src/gate/decision/inspect.ts";
import { checkFacts, FactNames } from "../../../src/gate/payments/check-facts.ts";
import { createTestCall } from "../../support/gate.ts";
import { ACCOUNT_FACT, BATCH_MAPPING, createBatch, createMappingGate } from "../../support/mapping.ts";
import { listCodes, PAYEE_FACT } from "../../support/mapping.ts";

const FIELDS = "amount: /amount, currency: { value: USD }, account: { value: ops }, payee: /to";
/** Two valid IBANs with the same account number at different banks. */
const [ABN_IBAN, ING_IBAN] = ["NL91ABNA0417164300", "NL61INGB0417164300"];

test("a resent attempt is not allowed again once any item of its batch has a result", async () => {
  const { decide, submitResult } = await createMappingGate(BATCH_MAPPING);
  const call = { tool: "pay", ...createBatch([{}, {}]), idempotency_key: "run", attempt: "first" };
  const { id } = decide(call);
  expect(decide(call).outcome).toBe("allow");
  submitResult(id, { items: [{ status: "succeeded" }, null] });
  expect(decide(call).outcome).toBe("duplicate");
});

test("a reference fact outside facts.items is refused, unless every item has its own", async () => {
  const { pay } = await createMappingGate(BATCH_MAPPING);
  const { args, facts } = createBatch([{}]);
  const reference = { payee: "ACCT1000", total: "100.00" };
  expect(pay(args, { ...facts, reference }).reasons).toMatchObject([{ code: "invalid_fact", ref: "reference" }]);
  expect(pay(args, { ...facts, reference, items: [{ ...facts.items[0], reference }] }).outcome).toBe("allow");
});

test("a misspelt custom fact of an item is refused, unless the shared facts have the intended one", () => {
  const names = FactNames.fromPaths([["risk_score"]]);
  const items = [{ risk_score: 1 }, { riskScore: 99 }];
  expect(checkFacts({ items }, true, names)).toMatchObject([{ code: "invalid_fact", ref: "items.1.riskScore" }]);
  expect(checkFacts({ items, risk_score: 1 }, true, names)).toEqual([]);
});

test.each(["{ fact: /invoice/number }", "{ first: [/charge, /intent] }"])(
  "the reference %s denies the call if it has no value",
  async (expression) => {
    const { pay } = await createMappingGate(`payment: { ${FIELDS}, reference: ${expression} }`);
    expect(pay({ amount: "5.00", to: "ACCT1" }).reasons).toMatchObject([
      { code: "invalid_payment", message: expect.stringMatching(/^The reference .* has no value/) },
    ]);
  },
);

test("a retry that drops an item's optional reference is a duplicate, also if the batch has a required one", async () => {
  const { payBatch, publishYaml } = await createMappingGate(BATCH_MAPPING);
  await publishYaml(`
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
tools:
  pay:
    surface: payments
    tier: write
    scope: payments.initiate
    args:
      type: object
      required: [invoice]
      properties: { invoice: { type: string }, from: { type: string }, payouts: { type: array, items: { type: object } } }
    ${BATCH_MAPPING}`);
  const payItem = (item: object) => {
    const { args, facts } = createBatch([item]);
    return payBatch({ args: { ...args, invoice: "run" }, facts });
  };
  expect(payItem({}).outcome).toBe("allow");
  expect(listCodes(payItem({ invoice: null }))).toEqual(["duplicate_payment@0"]);
});

test("an IBAN at another bank is neither the invoice's payee nor the payee's known account", async () => {
  const { pay } = await createMappingGate(`payment: { ${FIELDS}, reference: /invoice }`);
  const reference = { payee: ABN_IBAN, total: "5.00" };
  expect(listCodes(pay({ amount: "5.00", to: ING_IBAN, invoice: "1" }, { reference }))).toEqual([
    "reference_payee_mismatch",
  ]);
  const payee = { ...PAYEE_FACT, id: "SUP-1" };
  const reasonCodes = ["0417164300", ABN_IBAN, "0417164300", ING_IBAN].map((to, index) =>
    listCodes(pay({ amount: "5.00", to, invoice: `${index + 2}` }, { payee })),
  );
  expect(reasonCodes).toEqual([[], [], [], ["payee_changed"]]);
});

test("a charge and its refund are not parts of one split payment", async () => {
  const { pay } = await createMappingGate(`approval_above: USD 1000.00
    variants:
      - { when: { /operation: charge }, payment: { ${FIELDS}, direction: in } }
      - { when: { /operation: refund }, payment: { ${FIELDS} } }`);
  const sendOperation = (operation: string, amount: string) => listCodes(pay({ operation, amount, to: "CUS1" }));
  expect([sendOperation("charge", "600.00"), sendOperation("refund", "600.00")]).toEqual([[], []]);
  expect([sendOperation("charge", "500.00"), sendOperation("refund", "500.00")]).toEqual([
    ["split_payment"],
    ["split_payment"],
  ]);
});

test("an asset's balance may be larger than the largest payment", async () => {
  const mapping = "payment: { amount: /amount, currency: { value: DOGE }, account: { value: ops }, payee: /to }";
  const { pay } = await createMappingGate(mapping, "currencies: { DOGE: { exponent: 8 } }");
  const payFrom = (cleared: string) => pay({ amount: "5", to: "D1" }, { account: { currency: "DOGE", cleared } });
  expect(listCodes(payFrom("-25000000"))).toEqual(["insufficient_funds"]);
  expect(payFrom("25000000").outcome).toBe("allow");
});

test("a batch whose converted total is too large to count is denied", async () => {
  const mapping = BATCH_MAPPING.replace("items:", "convert: true, items:");
  const { payBatch } = await createMappingGate(mapping, `rates: { USD: "1", IDR: "0.00006" }`);
  const batch = createBatch(Array(12).fill({ amount: "900000000.00" }), { ...ACCOUNT_FACT, currency: "IDR" });
  expect(listCodes(payBatch(batch))).toContain("invalid_payment@11");
});

test("an uncertain invoice match in a batch names a decision or an item", async () => {
  const { payBatch } = await createMappingGate(BATCH_MAPPING);
  const createInvoiceBatch = (amounts: string[], invoice: string) => {
    const { args, facts } = createBatch(amounts.map((amount) => ({ amount, to: "ACCT1", invoice })));
    const items = amounts.map((total) => ({ payee: PAYEE_FACT, reference: { payee: "ACCT1", total } }));
    return { args, facts: { ...facts, items } };
  };
  const { id } = payBatch(createInvoiceBatch(["200.00"], "3"));
  expect(payBatch(createInvoiceBatch(["520.00"], "3")).reasons).toMatchObject([{ code: "reference_reused", ref: id }]);
  expect(payBatch(createInvoiceBatch(["200.00", "520.00"], "4")).reasons).toMatchObject([
    { code: "reference_reused", message: expect.stringContaining("Item 0 of the same batch may have paid") },
  ]);
});

test.each([
  ["[agent]", ["budget_exceeded"]],
  ["[agent, direction]", []],
])("a top-level budget per %s counts a charge and a payment", async (per, expectedCodes) => {
  const { pay } = await createMappingGate(
    `variants:
      - { when: { /operation: charge }, payment: { ${FIELDS}, direction: in } }
      - { when: { /operation: pay }, payment: { ${FIELDS} } }`,
    `budgets: [{ per: ${per}, window: 1h, value: [USD 100.00] }]`,
  );
  expect(pay({ operation: "charge", amount: "60.00", to: "A" }).outcome).toBe("allow");
  expect(listCodes(pay({ operation: "pay", amount: "60.00", to: "B" }))).toEqual(expectedCodes);
  expect(listCodes(pay({ operation: "charge", amount: "60.00", to: "C" }))).toContain("budget_exceeded");
});

test("a batch of 1,000 items can have four secret fields in each", async () => {
  const fields = ["pin", "code", "tax_id", "birth_date"];
  const { context } = await createMappingGate(
    `${BATCH_MAPPING}\n    secret: [${fields.map((field) => `/payouts/*/${field}`).join()}]`,
  );
  const batch = createBatch(Array(1000).fill(Object.fromEntries(fields.map((field) => [field, "1"]))));
  const call = inspectCall(createTestCall({ tool: "pay", ...batch }), context.policy, (text) => hash("sha256", text));
  expect([call.problems, call.items?.length]).toEqual([undefined, 1000]);
  expect(call.args).toHaveProperty("payouts.999.pin", expect.stringMatching(/^redacted:/));
});
