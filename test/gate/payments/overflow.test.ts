import { expect, test } from "@jest/globals";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import { BATCH_MAPPING, createBatch, createMappingGate, listCodes } from "../../support/mapping.ts";

/** Nine of these are below 2^53 minor units, and ten are above. */
const AMOUNT = "9999999999999.99";
const ACCOUNT = { currency: "USD", cleared: AMOUNT };
const MAPPING =
  "payment: { amount: /amount, currency: { value: USD }, account: /from, payee: /to, reference: /invoice }";
const BUDGET = "\n    budgets: [{ window: 1h, count: 100 }]";
const NO_CONTROLS = "controls: { cleared_funds: { action: off }, duplicate: { action: off } }";

test.each([
  ["the funds in flight", "", (index: number) => ({ from: "ops", to: `P${index}` })],
  ["the split window", "", (index: number) => ({ from: `A${index}`, to: "P" })],
  ["a budget window", BUDGET, (index: number) => ({ from: `A${index}`, to: `P${index}` })],
])("a payment that would overflow %s is denied, also in observe mode, and replays", async (_, budget, getParties) => {
  const gate = await createMappingGate(MAPPING + budget, `${NO_CONTROLS}\nobserve_until: 2026-03-04`);
  const decisions = Array.from({ length: 10 }, (_, index) =>
    gate.pay({ ...getParties(index), amount: AMOUNT, invoice: `INV-${index}` }, { account: ACCOUNT }),
  );
  expect(decisions.map(listCodes)).toEqual([...Array(9).fill([]), ["total_too_large"]]);
  const events = JSON.parse(JSON.stringify(gate.events));
  expect((await replayEvents(events, { loadPolicy: async () => gate.context.policy })).differences).toEqual([]);
});

test("the denial of a batch names the item that would overflow", async () => {
  const { payBatch } = await createMappingGate(BATCH_MAPPING, NO_CONTROLS);
  for (let index = 0; index < 9; index++) expect(payBatch(createBatch([{ amount: AMOUNT }])).outcome).toBe("allow");
  expect(listCodes(payBatch(createBatch([{}, { amount: "999999999999.00" }])))).toEqual(["total_too_large@1"]);
});

test("one reference can be paid without limit over time", async () => {
  const gate = await createMappingGate(MAPPING, `${NO_CONTROLS}\nruns: { max_duration: 30d }`);
  for (let index = 0; index < 11; index++) {
    const { id, outcome } = gate.pay({ from: "ops", to: "P", amount: AMOUNT, invoice: "rent" }, { account: ACCOUNT });
    expect(outcome).toBe("allow");
    gate.reportResult(id, "succeeded");
    gate.advanceClock(86_400_000);
  }
});

test("a correction that would overflow is refused", async () => {
  const gate = await createMappingGate(MAPPING, NO_CONTROLS);
  const pay = (index: number) => gate.pay({ from: "ops", to: `P${index}`, amount: AMOUNT }, { account: ACCOUNT });
  const { id } = pay(0);
  gate.reportResult(id, "failed");
  for (let index = 1; index < 10; index++) pay(index);
  expect(gate.correctResult(id, { status: "succeeded" }).code).toBe("total_too_large");
});
