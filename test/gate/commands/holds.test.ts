import { expect, test } from "@jest/globals";
import { createMappingGate, listCodes } from "../../support/mapping.ts";

const TOOL = `payment: { amount: /amount, currency: { value: USD }, account: { value: ops }, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00]
    budgets: [{ window: 1d, value: [USD 5000.00] }]`;
const ARGS = { amount: 900, to: "ACCT1", invoice: "INV-7" };
const FACTS = { reference: { payee: "ACCT1", total: 900, currency: "USD" } };

async function createPaidGate() {
  const gate = await createMappingGate(TOOL);
  const { id } = gate.pay(ARGS, FACTS, "first");
  /** Reads the usage through a call that is denied, and so changes none. */
  const readUsage = () => {
    const { budgets, payment } = gate.pay(ARGS, { ...FACTS, payee: { exists: false } }).usage;
    return {
      budget: budgets[0].minor,
      inFlight: payment.in_flight,
      paid: payment.reference_paid,
      split: payment.unapproved,
    };
  };
  return { ...gate, id, readUsage };
}

test("M6: a returned invoice can be paid again, while its key stays used and its budget spent", async () => {
  const { id, pay, submitResult, advanceClock } = await createPaidGate();
  expect(submitResult(id, { status: "returned" }).code).toBe("result_conflict");
  submitResult(id, { status: "succeeded", ledger_ref: "L1" });
  advanceClock(3_600_000);
  expect(submitResult(id, { status: "returned" })).toMatchObject({ state: "returned", ledger_ref: "L1" });
  expect(submitResult(id, { status: "succeeded" }).code).toBe("result_conflict");
  expect(pay(ARGS, FACTS, "first")).toMatchObject({ outcome: "duplicate", original: { state: "returned" } });
  expect(pay(ARGS, FACTS)).toMatchObject({ outcome: "allow", usage: { budgets: [{ minor: 90_000 }] } });
});

const EXPECTED_USAGE = {
  unknown: { budget: 90_000, inFlight: 90_000, paid: 90_000, split: 90_000 },
  succeeded: { budget: 90_000, inFlight: 0, paid: 90_000, split: 90_000 },
  failed: { budget: 0, inFlight: 0, paid: 0, split: 0 },
  returned: { budget: 90_000, inFlight: 0, paid: 0, split: 0 },
};

test("after any sequence of corrections, the usage is that of the last status", async () => {
  const { id, correctResult, readUsage, advanceClock } = await createPaidGate();
  const statuses = Object.keys(EXPECTED_USAGE) as (keyof typeof EXPECTED_USAGE)[];
  for (const status of statuses.flatMap((from) => statuses.flatMap((to) => [from, to]))) {
    advanceClock(1000);
    expect([correctResult(id, { status }).state, readUsage()]).toEqual([status, EXPECTED_USAGE[status]]);
  }
});

test("a correction does not count a payment in a window that it has left", async () => {
  const { id, submitResult, correctResult, readUsage, advanceClock } = await createPaidGate();
  submitResult(id, { status: "failed" });
  advanceClock(2 * 86_400_000);
  correctResult(id, { status: "succeeded" });
  expect(readUsage()).toMatchObject({ budget: 0, paid: 90_000 });
});

test("a false failure can be corrected after its key was used again", async () => {
  const { id, pay, submitResult, correctResult, readUsage } = await createPaidGate();
  submitResult(id, { status: "failed" });
  submitResult(pay(ARGS, FACTS, "first").id, { status: "failed" });
  expect(submitResult(id, { status: "succeeded" }).code).toBe("result_conflict");
  expect(correctResult(id, { status: "succeeded" }).state).toBe("succeeded");
  expect(readUsage()).toEqual(EXPECTED_USAGE.succeeded);
  expect(pay(ARGS, FACTS, "first")).toMatchObject({ outcome: "duplicate", original: { id } });
  expect(listCodes(pay(ARGS, FACTS))).toContain("duplicate_payment");
});

test("an agent cannot correct its own result", async () => {
  const { id, correctResult } = await createPaidGate();
  expect(correctResult(id, { status: "failed", by: "agent-1" }).code).toBe("self_resolution");
});
