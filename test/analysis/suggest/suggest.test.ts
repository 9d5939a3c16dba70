import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { PeakTracker } from "../../../src/analysis/suggest/peak.ts";
import { suggestPolicyFromLog } from "../../../src/app/policy/suggest.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { createTransfer } from "../../support/calls.ts";
import { createTestGate } from "../../support/gate.ts";

const LIVE_YAML = `
observe_until: 2026-04-01
agents:
  payables: &all [invoices.read, payments.initiate]
  support: [payments.small]
  idle: *all
principals: { alice: *all }
bounded_scopes:
  payments.small: { grants: payments.initiate, below: [USD 100.00] }
budgets: { per: [payee], window: 7d, total: USD 50.00 }
rates: { USD: 1 }
tools:
  invoices.read: { surface: payments, tier: read, scope: invoices.read, args: { type: object } }
  transfers.create:
    surface: payments
    tier: write # reviewed by compliance
    scope: payments.initiate
    args: { type: object }
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
  requests.send:
    surface: payments
    args: { type: object }
    variants:
      - { when: { /method: list }, tier: read, scope: invoices.read }
      - { when: { /method: close }, tier: high_impact, scope: accounts.close }
`;

async function suggestFromCalls(calls: [object, object?][], yaml = LIVE_YAML) {
  const gate = await createTestGate(yaml);
  for (const [call, identity] of calls) gate.decide(call, identity);
  return suggestPolicyFromLog({ yaml, settings: parseSettings(yaml), lists: {}, rego: {} }, gate.events, {});
}

test("the draft has the used scopes and limits above the peaks, keeps every tier, and allows the same calls", async () => {
  const calls: [object, object?][] = [
    ...Array.from({ length: 20 }, (_, index): [object] => [createTransfer(`${100 * (index + 1)}.00`)]),
    [createTransfer("50.00"), { agent: "helper", agent_class: "support" }],
    [{ tool: "requests.send", args: { method: "close" }, idempotency_key: "close-1" }],
    [{ tool: "crm.export", idempotency_key: "export-1" }],
    [{ tool: "bad name\n" }],
  ];
  const { yaml, notes } = await suggestFromCalls(calls);
  const draft = parseSettings(yaml);
  expect(draft.observe_until).toBeUndefined();
  expect(draft.agents).toEqual({
    payables: { "accounts.close": true, "crm.export": true, "payments.initiate": true },
    support: { "payments.small": true },
    idle: {},
  });
  expect(draft.tools["transfers.create"]).toMatchObject({
    tier: "write",
    calls_per_minute: 30,
    approval_above: { USD: { text: "USD 1,900.00" } },
    budgets: [{ count: 30, value: { USD: { text: "USD 32,000.00" } } }, { total: { text: "USD 3,000.00" } }],
  });
  expect(draft.tools["crm.export"].tier).toBe("high_impact");
  expect(draft.tools["requests.send [/method=close]"]).toMatchObject({ tier: "high_impact", budgets: [{ count: 2 }] });
  expect(yaml).toContain("# reviewed by compliance");
  expect(yaml).toContain("# Suggested: 1.5 times the peak of USD 21,000.00 in 24h. The live limit is none.");
  expect(notes.join()).toMatch(/bad name<U\+000A> was called.*payables the new scopes accounts.close, crm.export/);

  const enforcing = await createTestGate(yaml);
  const outcomes = calls.slice(0, -1).map(([call, identity]) => enforcing.decide(call, identity).outcome);
  expect(outcomes).not.toContain("deny");
});

test("a call that was really denied earns no scope, and a period with no calls is an error", async () => {
  const enforcedYaml = LIVE_YAML.replace("observe_until: 2026-04-01", "");
  const deniedCall: [object, object] = [{ tool: "invoices.read" }, { agent_class: "support" }];
  const { yaml } = await suggestFromCalls([deniedCall, [{ tool: "invoices.read" }]], enforcedYaml);
  expect(parseSettings(yaml).agents.support).toEqual({});
  await expect(suggestFromCalls([deniedCall], enforcedYaml)).rejects.toMatchObject({ code: "no_calls" });
});

test("the peak equals the largest window total that a full scan finds", async () => {
  const step = fc.record({ subject: fc.constantFrom("a", "b", "c"), delayMs: fc.nat(8), amount: fc.nat(50) });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 80, size: "max" }), async (steps) => {
      let nowMs = 0;
      const entries = steps.map((entry) => ({ ...entry, atMs: (nowMs += entry.delayMs) }));
      const tracker = new PeakTracker(10);
      for (const { subject, atMs, amount } of entries) tracker.add(subject, atMs, amount);
      const totals = entries.map((last) =>
        entries
          .filter(({ subject, atMs }) => subject === last.subject && atMs <= last.atMs && atMs > last.atMs - 10)
          .reduce((sum, { amount }) => sum + amount, 0),
      );
      expect(tracker.peak).toBe(Math.max(0, ...totals));
    }),
    { seed: 3, numRuns: 200 },
  );
});
