import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import { followEvent } from "../../../src/gate/commands/follow.ts";
import type { DecisionEvent, Event } from "../../../src/gate/events.ts";
import { listPayments } from "../../../src/gate/payments/decision-payments.ts";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import { ACCOUNT_FACT, createMappingGate } from "../../support/mapping.ts";

const FIELDS = "amount: /amount, currency: /currency, account: { value: ops }, payee: /to, reference: /invoice";
const TOOL = `approval_above: [USD 250.00, USDC 250]
    budgets: [{ window: 30d, count: 1000 }]
    variants:
      - { when: { /operation: single }, payment: { ${FIELDS}, convert: true } }
      - { when: { /operation: batch }, payment: { ${FIELDS}, convert: true, items: /legs } }
      - { when: { /operation: charge }, payment: { ${FIELDS}, direction: in } }`;
const TOP = `currencies: { USDC: { exponent: 6 } }
rates: { USD: "1", USDC: "1" }
runs: { max_denials: 1000 }`;

const legArbitrary = fc.record({
  amount: fc.constantFrom("100", "200"),
  currency: fc.constantFrom("USD", "USD", "USDC"),
  to: fc.constantFrom("GB29NWBK60161331926819", "60-16-13 31926819", "4111 1111 1111 1111"),
  invoice: fc.constantFrom("INV-7", "INV-7 retry", "INV-7-2", "INV-8", null),
});
const stepArbitrary = fc.oneof(
  fc.record({
    operation: fc.constantFrom("single", "batch", "charge"),
    legs: fc.array(legArbitrary, { minLength: 1, maxLength: 3 }),
    key: fc.nat(20),
    isVerified: fc.boolean(),
  }),
  fc.record({
    index: fc.nat(),
    status: fc.constantFrom("succeeded", "failed", "unknown", "returned"),
    item: fc.option(fc.nat(2), { nil: undefined, freq: 2 }),
    isCorrection: fc.boolean(),
  }),
);

test.each(["", "observe_until: 2026-04-01"])(
  "funds and budgets follow any sequence of results, and the log replays and rebuilds the state (%s)",
  async (observeSetting) => {
    const gate = await createMappingGate(TOOL, `${TOP}\n${observeSetting}`);
    const { policy } = gate.context;
    const initialEntries = [...gate.context.state.entries];
    const checkSteps = async (steps: (typeof stepArbitrary extends fc.Arbitrary<infer Step> ? Step : never)[]) => {
      gate.context.state = new MemoryState();
      for (const [key, entry] of initialEntries) gate.context.state.set(key, entry);
      gate.context.seq = gate.events.length = 1;
      const allows: { event: DecisionEvent; states: string[] }[] = [];
      for (const step of steps) {
        gate.advanceClock(60_000);
        if ("legs" in step) {
          const { operation, legs, key, isVerified } = step;
          const items = legs.map(({ to }) => ({
            payee: { exists: true, name: "Kestrel Marine", id: "SUP-1" },
            ...(isVerified && { reference: { payee: to, total: "400" } }),
          }));
          const [args, facts] = operation === "batch" ? [{ legs }, { items }] : [legs[0], items[0]];
          const sendOperation = () => gate.pay({ operation, ...args }, facts, `key-${key}`);
          let event = sendOperation();
          if (event.outcome === "review" && gate.approve(event.approval.id)) event = sendOperation();
          if (event.outcome === "allow") allows.push({ event, states: listPayments(event).map(() => "in_flight") });
          continue;
        }
        const allow = allows[step.index % allows.length];
        if (!allow) continue;
        const result = (step.isCorrection ? gate.correctResult : gate.submitResult)(allow.event.id, {
          status: step.status,
          item: step.item,
        });
        if (result.state) allow.states = (result.items ?? [result]).map(({ state }: { state: string }) => state);
      }

      const payments = allows.flatMap(({ event, states }) =>
        listPayments(event).map(({ payment }, index) => ({ ...payment, state: states[index]! })),
      );
      const inFlight = payments.filter(
        ({ state, direction }) => !direction && ["in_flight", "unknown"].includes(state),
      );
      const probe = { operation: "single", amount: "1", currency: "USD", to: "PROBE" };
      const { usage } = gate.pay(probe, { account: ACCOUNT_FACT }, "probe");
      expect(usage.payment.in_flight).toBe(
        inFlight.reduce((sum, payment) => sum + (payment.funding ?? payment).minor, 0),
      );
      expect(usage.budgets[0].count).toBe(payments.filter(({ state }) => state !== "failed").length);

      const events = JSON.parse(JSON.stringify(gate.events)) as Event[];
      expect((await replayEvents(events, { loadPolicy: async () => policy })).differences).toEqual([]);
      const state = new MemoryState();
      for (const event of events) followEvent(event, { state, policy, seq: event.seq, now: Date.parse(event.at) });
      expect(state.entries).toEqual(gate.context.state.entries);
    };
    const stepsArbitrary = fc.array(stepArbitrary, { minLength: 20, maxLength: 40 });
    await fc.assert(fc.asyncProperty(stepsArbitrary, checkSteps), { seed: 14, numRuns: 15, endOnFailure: true });
  },
);
