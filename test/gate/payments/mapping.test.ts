import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { readAmount } from "../../../src/gate/payments/amount.ts";
import { evaluateExpression } from "../../../src/gate/payments/expression.ts";
import { createMappingGate, listCodes } from "../../support/mapping.ts";

const FIXED_FIELDS = "currency: { value: USD }, account: { value: ops }, payee: /to";

describe("expressions", () => {
  const ORDER = `payment: { amount: { product: [/qty, { first: [/limit_price, { fact: /quote/price }] }] }, ${FIXED_FIELDS} }
    approval_above: [USD 1000.00]`;

  test("M1: an order is judged on quantity times price", async () => {
    const { pay } = await createMappingGate(ORDER);
    const order = pay({ to: "AAPL", qty: 10_000, limit_price: "190" });
    expect([order.outcome, order.payment.minor, order.payment.text]).toEqual([
      "review",
      190_000_000,
      "USD 1,900,000.00",
    ]);
    expect(pay({ to: "MSFT", qty: "0.333", limit_price: null }, { quote: { price: 0.1 } }).payment.minor).toBe(4);
  });

  test.each([
    [{ qty: 5 }, "has no value"],
    [{ qty: -5, limit_price: -1 }, "argument /qty is negative"],
    [{ qty: "1e3", limit_price: 1 }, "argument /qty is not a plain decimal"],
    [{ qty: [1], limit_price: 1 }, "argument /qty is not a plain decimal"],
    [{ qty: "9".repeat(14), limit_price: 100 }, "more than 15 digits"],
  ])("%j is denied, naming the field", async (args, message) => {
    const { pay } = await createMappingGate(ORDER);
    const decision = pay({ to: "AAPL", ...args });
    expect(listCodes(decision)).toEqual(["invalid_payment"]);
    expect(decision.reasons[0].message).toMatch(new RegExp(`^The amount .*${message}`));
  });

  test("an approval covers a lower quote and not a higher one", async () => {
    const { pay, approve } = await createMappingGate(ORDER);
    const order = (price: string, key: string) => pay({ to: key, qty: 100 }, { quote: { price } }, key);
    for (const key of ["a", "b"]) approve(order("20", key).approval.id);
    expect([order("19.99", "a").outcome, order("200", "b").outcome]).toEqual(["allow", "review"]);
  });

  test("a sum with a missing or negative term is denied, even if `first` has another alternative", async () => {
    const { pay } = await createMappingGate(
      `payment: { amount: { first: [{ sum: { product: [/qty, /price] }, over: /lines }, /total] }, ${FIXED_FIELDS} }`,
    );
    const lines = [
      { qty: 3, price: "0.333" },
      { qty: 1, price: "0.001" },
    ];
    expect(pay({ to: "A", lines }).payment.minor).toBe(100);
    expect(pay({ to: "B", total: 7 }).payment.minor).toBe(700);
    expect(pay({ to: "C", lines: [...lines, { qty: 9 }], total: 1 }).payment.problem).toContain("/lines/2");
    expect(pay({ to: "D", lines: [{ qty: 1, price: -1 }] }).payment.problem).toContain("negative");
    expect(listCodes(pay({ to: "E", lines: [] }))).toEqual(["amount_not_positive"]);
  });

  test("a computed amount is the exact value rounded up once", async () => {
    const line = fc.record({ qty: fc.nat(99_999), price: fc.nat(9_999_999) });
    const property = fc.property(fc.array(line, { minLength: 1 }), (lines) => {
      const args = { lines: lines.map(({ qty, price }) => ({ qty: qty / 1000, price: (price / 1e4).toFixed(4) })) };
      const value = evaluateExpression({ sum: { product: ["/qty", "/price"] }, over: "/lines" }, { args, facts: {} });
      const exact = lines.reduce((sum, { qty, price }) => sum + BigInt(qty) * BigInt(price), 0n);
      expect(readAmount(value, "USD", { unit: "major" }, undefined)).toBe(Number((exact + 99_999n) / 100_000n));
    });
    await fc.assert(property, { seed: 15 });
  });

  test("M2: a payee from a fact is counted in per-payee budgets", async () => {
    const { pay } = await createMappingGate(`
    payment: { amount: /amount, currency: { value: USD }, account: { value: ops }, payee: { fact: /reference/payee }, reference: /invoice }
    budgets: [{ per: [payee], window: 1d, value: [USD 500.00] }]`);
    const payInvoice = (invoice: string, payee: string) =>
      pay({ invoice, amount: 300 }, { reference: { payee, total: 300 } });
    expect([payInvoice("INV-1", "C1").outcome, payInvoice("INV-2", "C2").outcome]).toEqual(["allow", "allow"]);
    expect(listCodes(payInvoice("INV-3", "C1"))).toEqual(["budget_exceeded"]);
  });

  test("M3: a refund with no amount is judged on what remains of the charge", async () => {
    const { pay } = await createMappingGate(
      `payment: { amount: { first: [/amount, { fact: /charge/remaining }] }, unit: minor, ${FIXED_FIELDS} }`,
    );
    expect(pay({ to: "cus_1" }, { charge: { remaining: 4200 } })).toMatchObject({
      outcome: "allow",
      payment: { minor: 4200 },
    });
    expect(listCodes(pay({ to: "cus_2" }))).toEqual(["invalid_payment"]);
  });
});

describe("currencies", () => {
  const buildMapping = (options: string) =>
    `payment: { amount: /amount, currency: /currency, account: { value: ops }, payee: /to, ${options} }`;
  const createArgs = (amount: unknown, currency: string, to = "A") => ({ amount, currency, to });

  test("M4: minor units that differ between providers need `exponents`", async () => {
    const { pay } = await createMappingGate(buildMapping("unit: minor, exponents: { IDR: 0, ISK: 2 }"));
    const readPayment = (amount: number, currency: string) => pay(createArgs(amount, currency)).payment;
    expect([readPayment(50_000, "idr").text, readPayment(550, "ISK").text]).toEqual(["IDR 50,000.00", "ISK 6"]);
    for (const currency of ["CLP", "CVE", "MGA", "UGX"])
      expect(readPayment(100, currency).problem).toContain("exponents");
    expect(readPayment(100, "JPY").text).toBe("JPY 100");
  });

  test("an asset with 18 decimal places is counted to 8, rounded up", async () => {
    const assets = "currencies: { ETH: { exponent: 18 }, USDC: { exponent: 6 } }";
    const { pay } = await createMappingGate(
      `${buildMapping("unit: minor")}\n    approval_above: [ETH 1.5, 100 USDC]`,
      assets,
    );
    const facts = { account: { currency: "ETH", cleared: "5.000000000000000001" } };
    const atThreshold = pay(createArgs("1500000000000000000", "eth"), facts);
    expect([atThreshold.outcome, atThreshold.payment.text]).toEqual(["allow", "ETH 1.50000000"]);
    expect(listCodes(pay(createArgs("1500000000000000001", "ETH", "B"), facts))).toEqual(["approval_required"]);
    expect(listCodes(pay(createArgs("3500000000000000001", "ETH", "C"), facts))).toContain("insufficient_funds");
    expect(pay(createArgs(1_500_000, "USDC")).payment).toMatchObject({ minor: 1_500_000, text: "USDC 1.500000" });
    expect(pay(createArgs(1, "DOGE")).payment.problem).toContain("currency");
  });

  test("M5: with `convert`, funds in the account's currency are checked through rates", async () => {
    const rates = "rates: { USD: 1, EUR: 1.25 }";
    const facts = { account: { currency: "EUR", cleared: "100.00" } };
    const unconverted = await createMappingGate(buildMapping("convert: false"), rates);
    expect(listCodes(unconverted.pay(createArgs(50, "USD"), facts))).toContain("currency_mismatch");

    const { pay } = await createMappingGate(buildMapping("convert: true"), rates);
    expect(pay(createArgs(100, "USD"), facts)).toMatchObject({
      outcome: "allow",
      payment: { funding: { currency: "EUR", minor: 8000 } },
    });
    expect(listCodes(pay(createArgs("20.01", "EUR", "B"), facts))).toEqual(["insufficient_funds"]);
    expect(listCodes(pay(createArgs("25.01", "USD", "B"), facts))).toEqual(["insufficient_funds"]);
    expect(listCodes(pay(createArgs(1, "GBP", "B"), facts))).toEqual(["rate_missing"]);
    expect(listCodes(pay(createArgs(1, "USD", "B"), { account: { currency: "EUR", cleared: "many" } }))).toEqual([
      "missing_fact",
    ]);
    expect(pay(createArgs(25, "USD", "B"), facts).outcome).toBe("allow");
  });

  test("an incoming payment needs no account, and meets the threshold", async () => {
    const { pay } = await createMappingGate(`
    payment: { amount: /amount, currency: /currency, payee: /to, direction: in }
    approval_above: [USD 1000.00]`);
    expect(pay(createArgs(10, "USD"), { account: undefined }).outcome).toBe("allow");
    expect(pay(createArgs(10, "USD", "B"), { account: { currency: "EUR", cleared: 0 } }).outcome).toBe("allow");
    expect(listCodes(pay(createArgs(2000, "USD", "C"), { account: undefined }))).toEqual(["approval_required"]);
  });
});

describe("variants", () => {
  const VARIANTS = `approval_above: [USD 1000.00]
    budgets: [{ window: 1h, value: [USD 1500.00] }]
    variants:
      - { when: { /method: [list, get] }, tier: read, scope: payments.read }
      - { when: { /method: delete, /force: null }, scope: payments.delete }
      - when: { /method: refund }
        args: { type: object, properties: { amount: { type: number }, to: { type: string } } }
        payment: { amount: /amount, ${FIXED_FIELDS} }
        approval_above: [USD 10.00]
        approvers: [{ groups: [support] }]
      - { when: { /method: payout }, payment: { amount: /amount, ${FIXED_FIELDS} } }`;

  test("each variant has its own tier, scope, arguments and threshold, and no match is denied", async () => {
    const { pay, decide, approve } = await createMappingGate(VARIANTS);
    expect(decide({ tool: "pay", args: { method: "get" } })).toMatchObject({
      outcome: "allow",
      scope: "payments.read",
    });
    expect(listCodes(pay({ method: "delete" }))).toContain("agent_scope_missing");
    expect(listCodes(pay({ method: "refund", amount: 5, to: "A", memo: "" }))).toEqual(["invalid_args"]);
    const { approval } = pay({ method: "refund", amount: 50, to: "A" });
    expect(approve(approval.id).code).toBe("not_an_approver");
    expect(pay({ method: "payout", amount: 50, to: "B" }).outcome).toBe("allow");
    for (const args of [{}, { method: "LIST" }, { method: ["list"] }, { method: "delete", force: true }])
      expect(listCodes(pay(args))).toEqual(["unknown_variant"]);
  });

  test("a variant cannot be called by its key", async () => {
    const { decide } = await createMappingGate(VARIANTS);
    expect(decide({ tool: "pay [/method=list|get]", args: { method: "payout" } }).outcome).toBe("deny");
  });

  test("the tool's budget counts all variants, and a failed call releases it", async () => {
    const { pay, submitResult } = await createMappingGate(VARIANTS);
    submitResult(pay({ method: "payout", amount: 1000, to: "A" }).id, { status: "failed" });
    for (const [amount, to] of [
      [1000, "B"],
      [495, "C"],
    ])
      expect(pay({ method: "payout", amount, to }).outcome).toBe("allow");
    expect(listCodes(pay({ method: "refund", amount: 6, to: "D" }))).toEqual(["budget_exceeded"]);
  });
});
