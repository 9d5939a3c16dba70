import { expect, test } from "@jest/globals";
import { getCalendar } from "../../../src/gate/decision/calendar.ts";
import { createTestGate, buildPaymentsYaml } from "../../support/gate.ts";
import { getReasonCodes, createTransfer } from "../../support/calls.ts";

const [MINUTE, HOUR] = [60_000, 3_600_000];
const addFacts = (call: any, facts: object) => ({ ...call, facts: { ...call.facts, ...facts } });
const createBudgetsYaml = (list: string) => buildPaymentsYaml({ transfer: `budgets: [${list}]` });

test("the same payment under a new key goes to review and names the first, in any format of the invoice number", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const first = gate.decide(createTransfer("420.00", { to: "P 1", invoice: "INV-7" }));
  for (const invoice of ["INV-7", "inv 007", "#INV7", "Invoice no. 7", "invoice INV-7", "7", "\u0406NV-\u0667"]) {
    const retry = gate.decide(createTransfer(420, { to: "p1", invoice }));
    expect(retry).toMatchObject({
      outcome: "review",
      reasons: [{ code: "duplicate_payment", message: expect.stringContaining(first.id) }],
    });
  }
  expect(gate.decide(createTransfer("420.00", { to: "P1", invoice: "INV-8" })).outcome).toBe("allow");
  gate.reportResult(first.id, "failed");
  expect(gate.decide(createTransfer("420.00", { to: "P1", invoice: "INV-7" })).outcome).toBe("allow");
});

test("with no reference, an equal payment is a duplicate for a day", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const sendPayment = () =>
    gate.decide(JSON.parse(JSON.stringify(createTransfer("50", { to: "P", invoice: undefined })))).outcome;
  expect([sendPayment(), sendPayment()]).toEqual(["allow", "review"]);
  gate.advanceClock(24 * HOUR);
  expect(sendPayment()).toBe("allow");
});

test.each([
  ["INV-7", undefined],
  ["INV-7", ""],
  [undefined, "INV-7"],
])("a payment with the reference %p that is retried with %p is a duplicate for a day", async (before, after) => {
  const gate = await createTestGate(buildPaymentsYaml());
  const sendPayment = (to: string, invoice?: string) =>
    gate.decide(
      JSON.parse(
        JSON.stringify(addFacts(createTransfer("50", { to, invoice }), { payee: { exists: true, name: to } })),
      ),
    );
  const [first, failed] = [sendPayment("P", before), sendPayment("Q", before)];
  gate.reportResult(failed.id, "failed");
  expect(sendPayment("P", after)).toMatchObject({
    outcome: "review",
    reasons: [{ code: "duplicate_payment", ref: first.id }],
  });
  expect(sendPayment("Q", after).outcome).toBe("allow");
  gate.advanceClock(24 * HOUR);
  expect(sendPayment("P", after).outcome).toBe("allow");
});

test("a reference that the schema requires cannot be empty", async () => {
  const gate = await createTestGate(buildPaymentsYaml().replace("amount, currency]", "amount, currency, invoice]"));
  expect(gate.decide(createTransfer("50", { invoice: "" }))).toMatchObject({
    outcome: "deny",
    reasons: [{ code: "invalid_payment", message: expect.stringContaining("/invoice") }],
  });
});

test("payments against one reference never exceed its total, even with approval", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const createPayment = (amount: string) =>
    addFacts(createTransfer(amount, { to: "P", invoice: "7" }), { reference: { payee: "P", total: "420.00" } });
  expect(gate.decide(createPayment("300")).outcome).toBe("allow");
  expect(getReasonCodes(gate.decide(createPayment("120.01")))).toEqual(["reference_total_exceeded"]);
  const duplicate = createPayment("300");
  gate.approve(gate.decide(duplicate).approval.id);
  expect(gate.decide(duplicate)).toMatchObject({ outcome: "deny" });
  expect(gate.decide(createPayment("120")).outcome).toBe("allow");
});

test("payments under the threshold add up by payee, across agents", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const outcomes = [1, 2, 3, 4].map(
    (index) => gate.decide(createTransfer("999", { to: "P" }), { agent: `agent-${index}` }).outcome,
  );
  expect(outcomes).toEqual(["allow", "review", "review", "review"]);
  gate.advanceClock(24 * HOUR);
  expect(gate.decide(createTransfer("999", { to: "P" })).outcome).toBe("allow");
});

test("cleared funds must cover what is in flight, and what settled after the balance was read", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const sendPayment = (amount: string, account: object) =>
    gate.decide(addFacts(createTransfer(amount), { account: { currency: "USD", ...account } }));
  const as_of = new Date(gate.context.now).toISOString();
  const first = sendPayment("600", { cleared: "1000" });
  expect(getReasonCodes(sendPayment("400.01", { cleared: "1000" }))).toEqual(["insufficient_funds"]);
  gate.advanceClock(1000);
  gate.reportResult(first.id, "succeeded");
  gate.advanceClock(1000);
  expect(getReasonCodes(sendPayment("400.01", { cleared: "1000", as_of }))).toEqual(["insufficient_funds"]);
  expect(sendPayment("400", { cleared: "400", as_of: new Date(gate.context.now).toISOString() }).outcome).toBe("allow");
});

test("every spelling of an account has the same funds, and is the same payee", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const [plain, separated] = ["GB29NWBK60161331926819", "IBAN gb29-nwbk-6016-1331-9268-19"];
  const payFrom = (from: string) =>
    getReasonCodes(
      gate.decide(addFacts(createTransfer("300", { from }), { account: { currency: "USD", cleared: "500" } })),
    );
  expect([plain, "ops-1", "ops-2"].map(payFrom)).toEqual([[], [], []]);
  for (const from of [separated, "60-16-13 31926819", "ops\u20111", "OPS.1"])
    expect(payFrom(from)).toEqual(["insufficient_funds"]);
  const payTo = (to: string, payee: string) =>
    getReasonCodes(gate.decide(addFacts(createTransfer("5", { to }), { reference: { payee, total: "5" } })));
  expect([payTo(separated, plain), payTo("601613 31926819", plain)]).toEqual([[], []]);
  expect(payTo("601614 31926819", plain)).toEqual(["reference_payee_mismatch"]);
  expect(payTo("a.b@example.com", "ab@example.com")).toEqual(["reference_payee_mismatch"]);
});

test.each([
  ["/legs/0/amount", "/legs/0/to", { legs: [{ amount: 1, to: "P" }] }, "allow"],
  [
    "/legs/0/amount",
    "/legs/0/to",
    {
      legs: [
        { amount: 1, to: "P" },
        { amount: 9000, to: "Q" },
      ],
    },
    "deny",
  ],
  ["/amount", "/to/0", { amount: 1, to: ["P", "Q"] }, "deny"],
  [
    "/legs/0/amount",
    "/legs/1/to",
    {
      legs: [
        { amount: 1, to: "ops" },
        { amount: 1, to: "P" },
      ],
    },
    "allow",
  ],
  ["/params/0", "/params/1", { params: [1, "P", "a memo"] }, "allow"],
])("a call may contain only one payment, at %s and %s: %j is %s", async (amount, payee, args, outcome) => {
  const payment = `{ amount: ${amount}, payee: ${payee}, currency: { value: USD }, account: { value: ops } }`;
  const tool = `{ surface: payments, tier: write, scope: payments.initiate, args: { type: object }, payment: ${payment} }`;
  const gate = await createTestGate(buildPaymentsYaml().replace("tools:", `tools:\n  batch: ${tool}`));
  expect(gate.decide(createTransfer("1", {}, { tool: "batch", args })).outcome).toBe(outcome);
});

test("after many settled payments, funds in flight are never underestimated and at most about doubled", async () => {
  const gate = await createTestGate(createBudgetsYaml(""));
  for (let index = 0; index < 500; index++, gate.advanceClock(100))
    gate.reportResult(gate.decide(createTransfer("0.01")).id, "succeeded");
  for (const paymentCount of [1, 10, 100, 400]) {
    const account = {
      currency: "USD",
      cleared: "0",
      as_of: new Date(gate.context.now - paymentCount * 100).toISOString(),
    };
    const { in_flight } = gate.decide(addFacts(createTransfer("1"), { account })).usage.payment;
    expect(in_flight).toBeGreaterThanOrEqual(paymentCount);
    expect(in_flight).toBeLessThanOrEqual(2 * paymentCount + 1);
  }
});

test("the first payment after a payee's details changed goes to review, and the next does not", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const createPayment = (to: string) =>
    addFacts(createTransfer("10", { to }), { payee: { exists: true, name: "Acme", id: "supplier-1" } });
  expect(gate.decide(createPayment("OLD")).outcome).toBe("allow");
  const changedPayeeCall = createPayment("NEW");
  const review = gate.decide(changedPayeeCall);
  expect(getReasonCodes(review)).toEqual(["payee_changed"]);
  gate.approve(review.approval.id);
  expect([gate.decide(changedPayeeCall).outcome, gate.decide(createPayment("NEW")).outcome]).toEqual([
    "allow",
    "allow",
  ]);
});

test.each([
  ["2020-01-01", "allow"],
  ["2020-01-01T10:00:00+02:00", "allow"],
  ["2026-03-01T10:00:00Z", "review"],
  ["2020-01-01T10:00:00", "review"],
  ["rev 1", "review"],
])("a payee never paid before, whose details changed at %p: %s", async (changed_at, outcome) => {
  const gate = await createTestGate(buildPaymentsYaml());
  expect(
    gate.decide(addFacts(createTransfer("10"), { payee: { exists: true, name: "Acme", changed_at } })).outcome,
  ).toBe(outcome);
});

test("budgets by person, payee and account each count their own calls", async () => {
  const gate = await createTestGate(
    createBudgetsYaml(
      "{ per: [principal], window: 1h, count: 3 }, { per: [account, payee], window: 1h, value: [USD 10.00] }",
    ),
  );
  let agentCount = 0;
  const sendPayment = (amount: string, args: any, principal = "alice") =>
    gate.decide(createTransfer(amount, args), { agent: `a${agentCount++}`, principal }).outcome;
  expect([
    sendPayment("6", { to: "P" }),
    sendPayment("5", { to: "p" }),
    sendPayment("5", { to: "P", from: "other" }),
    sendPayment("5", { to: "Q" }),
  ]).toEqual(["allow", "deny", "allow", "allow"]);
  expect([sendPayment("1", { to: "R" }), sendPayment("1", { to: "R" }, "bruno")]).toEqual(["deny", "allow"]);
});

test("a budget per principal counts all names of a person, also after an alias is added", async () => {
  const createYaml = (top: string) =>
    buildPaymentsYaml({ transfer: "budgets: [{ per: [principal], window: 1h, count: 9 }]", top });
  const gate = await createTestGate(createYaml(""));
  const readCount = (principal: string) => gate.decide(createTransfer("1"), { principal }).usage.budgets[0].count;
  expect(["alice", "bruno", "Alice@example.com"].map(readCount)).toEqual([0, 0, 1]);
  await gate.publishYaml(createYaml("aliases: { alice: [bruno] }"));
  expect(readCount("alice")).toBe(2);
});

test("a budget can span currencies", async () => {
  const top = "rates: { USD: 1, JPY: 0.01 }";
  const gate = await createTestGate(
    buildPaymentsYaml({ transfer: "budgets: [{ per: [agent], window: 1h, total: USD 100.00 }]", top }),
  );
  const sendPayment = (amount: string, currency: string) =>
    getReasonCodes(gate.decide(createTransfer(amount, { currency })));
  expect([sendPayment("5000", "JPY"), sendPayment("50", "USD"), sendPayment("1", "EUR")]).toEqual([
    [],
    [],
    ["rate_missing"],
  ]);
  expect(sendPayment("1", "JPY")).toEqual(["budget_exceeded"]);
});

test("a budget that a new policy adds, lengthens or restores counts earlier payments", async () => {
  const hourly = createBudgetsYaml("{ per: [agent], window: 1h, value: [USD 100.00] }");
  const gate = await createTestGate(hourly);
  const readUsedAmount = () => gate.decide(createTransfer("9999"), { agent: "agent-1" }).usage.budgets[0].minor;
  const [succeeded, failed] = [gate.decide(createTransfer("60")), gate.decide(createTransfer("30"))];
  gate.advanceClock(2 * HOUR);
  await gate.publishYaml(createBudgetsYaml("{ per: [principal], window: 24h, value: [USD 100.00] }"));
  expect(readUsedAmount()).toBe(9000);
  gate.reportResult(failed.id, "failed");
  gate.reportResult(succeeded.id, "succeeded");
  expect(readUsedAmount()).toBe(6000);
  expect(gate.decide(createTransfer("15"), { agent: "agent-2" }).outcome).toBe("allow");
  await gate.publishYaml(hourly);
  expect(gate.decide(createTransfer("9999"), { agent: "agent-2" }).usage.budgets[0].minor).toBe(1500);
});

test("retry_after_s is the delay until the call would be allowed, and is absent if no delay is enough", async () => {
  const gate = await createTestGate(
    buildPaymentsYaml({
      transfer: "calls_per_minute: 3\n    budgets: [{ per: [agent], window: 1h, value: [USD 100.00] }]",
    }),
  );
  for (const amount of ["40", "40"]) {
    gate.decide(createTransfer(amount));
    gate.advanceClock(10 * MINUTE);
  }
  expect(gate.decide(createTransfer("70")).retry_after_s).toBe(50 * 60);
  expect(gate.decide(createTransfer("101")).retry_after_s).toBeUndefined();

  const attemptPayment = () => (gate.advanceClock(5000), gate.decide(createTransfer("1"), { agent: "other" }));
  const capped = [attemptPayment(), attemptPayment(), attemptPayment(), attemptPayment()][3];
  expect(capped).toMatchObject({ reasons: [{ code: "call_cap_exceeded" }], retry_after_s: 50 });
  gate.advanceClock(45_000);
  expect(attemptPayment().outcome).toBe("allow");
});

test("calendar fields use the configured time zone", () => {
  const settings = {
    time_zone: "America/New_York",
    business_hours: { from: 540, to: 1020, days: [1, 2, 3, 4, 5] },
    holidays: ["2026-07-03"],
  };
  expect(getCalendar(Date.parse("2026-04-01T03:59:00Z"), settings)).toEqual({
    date: "2026-03-31",
    hour: 23,
    minute: 59,
    weekday: 2,
    business_hours: false,
    month_end: true,
    quarter_end: true,
  });
  const isBusinessHours = (at: string) => getCalendar(Date.parse(at), settings).business_hours;
  expect(
    ["2026-07-02T13:00Z", "2026-07-02T21:00Z", "2026-07-03T13:00Z", "2026-07-05T13:00Z"].map(isBusinessHours),
  ).toEqual([true, false, false, false]);
});
