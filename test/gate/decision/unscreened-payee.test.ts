import { expect, test } from "@jest/globals";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import { buildBundle, loadPolicy } from "../../../src/policy/bundle/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { buildMappingYaml, createMappingGate, listCodes } from "../../support/mapping.ts";

const LISTED_ACCOUNT = "XX00BLOCKED1";
const FIELDS = "currency: { value: USD }, account: { value: ops }";
const TOOL = `secret: [/code, /number]
    variants:
      - when: { /operation_code: single }
        args: { type: object, properties: { amount: { type: string }, account_number: { type: string } } }
        payment: { ${FIELDS}, amount: /amount, payee: /account_number }
        budgets: [{ window: 1h, value: [USD 50.00] }]
      - { when: { /operation_code: batch }, payment: { ${FIELDS}, items: /legs, amount: /amount, payee: /to } }
      - { when: { /operation_code: leg }, payment: { ${FIELDS}, amount: /legs/0/amount, payee: /legs/0/to } }`;
const TOP = "observe_until: 2026-03-04";

async function createObservingGate() {
  const gate = await createMappingGate(TOOL, TOP);
  const yaml = buildMappingYaml(TOOL, TOP);
  const lists = { blocked: [{ id: "B1", name: "Vostok Trading", account: LISTED_ACCOUNT, kind: "" as const }] };
  const policy = await loadPolicy(await buildBundle({ settings: parseSettings(yaml), yaml, lists, rego: {} }));
  gate.runCommand({ type: "activate", policy, by: "root", reason: "Lists" });
  gate.context.policy = policy;
  return gate;
}

const { pay } = await createObservingGate();

const SINGLE = { operation_code: "single", amount: "5.00", account_number: LISTED_ACCOUNT };
const LEG = { amount: "5.00", to: "ACCT1" };
const LISTED_LEG = { ...LEG, to: LISTED_ACCOUNT };

test.each<[string, unknown]>([
  ["invalid arguments whose names resemble secrets", { ...SINGLE, unlisted: 1 }],
  ["an argument that the schema does not list", { ...SINGLE, account_number: undefined, iban: LISTED_ACCOUNT }],
  ["a payee in an array", { ...SINGLE, account_number: [LISTED_ACCOUNT] }],
  ["arguments encoded as a string", JSON.stringify(SINGLE)],
  ["a batch over the limit", { operation_code: "batch", legs: [...Array(1000).fill(LEG), LISTED_LEG] }],
  ["a batch that is not an array", { operation_code: "batch", legs: LISTED_LEG }],
  ["a batch item with a payee in an array", { operation_code: "batch", legs: [{ ...LEG, to: [LISTED_ACCOUNT] }] }],
  ["a second payment that the mapping does not read", { operation_code: "leg", legs: [LEG, LISTED_LEG] }],
])("observe mode does not allow a listed payee through %s", (_, args) => {
  expect(pay(args as object).outcome).toBe("deny");
});

test("observe mode allows invalid arguments whose payee was screened, and logs no secret", () => {
  const decision = pay({ ...SINGLE, account_number: "ACCT1", card: { number: "1234" } });
  expect([decision.outcome, decision.payment.payee]).toEqual(["allow", "ACCT1"]);
  expect(decision.args.card.number).toMatch(/^redacted:/);
});

test("a denial that observe mode enforces does not degrade the agent", () => {
  const decision = pay({ ...SINGLE, amount: "99.00" });
  expect([...listCodes(decision), decision.degraded_agent]).toEqual(["budget_exceeded", "payee_blocked", undefined]);
});

test.each<[string, object, object, string | undefined]>([
  ["a listed account", { legs: [{ to: "xx00 blocked 1" }] }, {}, "payee_blocked"],
  ["a listed name", { recipient: { name: "TRADING, Vostok" } }, {}, "payee_listed"],
  ["a listed name in the payee fact", { to: "ACCT1" }, { payee: { name: "Vostok Trading" } }, "payee_listed"],
  ["no listed value", { to: "ACCT1", name: "Kestrel Marine" }, {}, undefined],
])("observe mode screens an unknown tool or variant with %s", async (_, args, facts, expectedCode) => {
  const gate = await createObservingGate();
  for (const tool of ["pay", "wires.send"]) {
    const { outcome, reasons } = gate.decide({ tool, args, facts, idempotency_key: tool });
    expect([outcome, reasons.find(({ code }) => code.startsWith("payee_"))?.code]).toEqual([
      expectedCode ? "deny" : "allow",
      expectedCode,
    ]);
  }
  const events = JSON.parse(JSON.stringify(gate.events.slice(2)));
  expect((await replayEvents(events, { loadPolicy: async () => gate.context.policy })).differences).toEqual([]);
});
