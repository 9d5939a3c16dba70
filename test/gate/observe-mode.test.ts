import { expect, test } from "@jest/globals";
import { checkObserveLimit } from "../../src/app/policy/observe-limit.ts";
import { replayEvents } from "../../src/audit/replay/replay.ts";
import { buildBundle, loadPolicy } from "../../src/policy/bundle/index.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import { createTransfer, getReasonCodes } from "../support/calls.ts";
import { buildPaymentsYaml, createTestGate } from "../support/gate.ts";

// The test gate's clock starts on 2 March 2026 at 12:00 UTC.
const OBSERVING_YAML = buildPaymentsYaml({ top: "observe_until: 2026-03-04" });
const HOUR_MS = 3_600_000;

test("a call that would be denied or held is allowed, opens no approval, degrades no agent, and replays", async () => {
  const gate = await createTestGate(OBSERVING_YAML);
  const decisions = [
    gate.decide(createTransfer("10.00")),
    gate.decide(createTransfer("2000.00")),
    gate.decide(createTransfer("9000.00")),
    gate.decide({ tool: "unlisted.tool" }),
    gate.decide({ tool: "invoices.read", args: { id: 7 } }),
  ];
  expect(
    decisions.map(({ outcome, reasons, approval, degraded_agent }) => [outcome, reasons, approval, degraded_agent]),
  ).toEqual(Array(5).fill(["allow", [], undefined, undefined]));
  expect(decisions.map(({ observed }) => observed && [observed.outcome, ...getReasonCodes(observed)])).toEqual([
    undefined,
    ["review", "approval_required"],
    ["deny", "approval_required", "budget_exceeded"],
    ["deny", "unknown_tool"],
    ["deny", "invalid_args"],
  ]);
  const events = JSON.parse(JSON.stringify(gate.events));
  const options = { loadPolicy: async () => gate.context.policy };
  expect((await replayEvents(events, options)).differences).toEqual([]);
  delete events[2].observed;
  expect((await replayEvents(events.slice(1), options)).differences).toMatchObject([{ seq: 2, kind: "verdict" }]);
});

test("idempotency and stops are enforced, and a stop on all writes covers unlisted tools", async () => {
  const gate = await createTestGate(OBSERVING_YAML);
  const call = createTransfer("2000.00");
  gate.decide(call);
  expect(gate.decide(call).outcome).toBe("duplicate");
  expect(gate.decide({ ...createTransfer("1"), idempotency_key: call.idempotency_key }).outcome).toBe("deny");
  expect(gate.decide({ ...createTransfer("1"), idempotency_key: undefined }).outcome).toBe("deny");
  gate.runCommand({ type: "stop", kind: "all_writes", target: "", by: "root", reason: "Incident" });
  for (const stoppedCall of [createTransfer("1"), { tool: "unlisted.tool" }]) {
    expect(gate.decide(stoppedCall)).toMatchObject({ outcome: "deny", observed: undefined });
  }
});

test("a listed payee is denied, even if the arguments are invalid or the facts are missing", async () => {
  const gate = await createTestGate(OBSERVING_YAML);
  const lists = { blocked: [{ id: "B1", name: "Vostok Trading", account: "XX00BLOCKED1", kind: "" as const }] };
  const source = { settings: parseSettings(OBSERVING_YAML), yaml: OBSERVING_YAML, lists, rego: {} };
  const policy = await loadPolicy(await buildBundle(source));
  gate.runCommand({ type: "activate", policy, by: "root", reason: "Lists" });
  gate.context.policy = policy;
  for (const call of [
    createTransfer("1", { to: "XX00BLOCKED1" }),
    createTransfer("1", { to: "XX00BLOCKED1", unlisted_argument: 1 }),
    createTransfer("not an amount", { to: "XX00BLOCKED1" }),
    createTransfer("1", { to: "XX00BLOCKED1" }, { facts: {} }),
    createTransfer("1", { unlisted_argument: 1 }, { facts: { payee: { exists: true, name: "Vostok Trading" } } }),
  ]) {
    expect(gate.decide(call).outcome).toBe("deny");
  }
});

test("observe mode ends at the start of its day in the policy's time zone, with the observed usage counted", async () => {
  const limits = "budgets: [{ per: [agent], window: 7d, value: [USD 5000.00] }]";
  const top = "observe_until: 2026-03-04\ncalendar: { time_zone: Asia/Tokyo }";
  const gate = await createTestGate(buildPaymentsYaml({ transfer: limits, top }));
  gate.advanceClock(27 * HOUR_MS - 1);
  expect(gate.decide(createTransfer("6000.00")).outcome).toBe("allow");
  gate.advanceClock(1);
  expect(getReasonCodes(gate.decide(createTransfer("1.00")))).toEqual(["budget_exceeded"]);
});

test("a tool's own day overrides the top-level one, and an earlier approval is closed unused", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const call = createTransfer("2000.00");
  const { approval } = gate.decide(call);
  await gate.publishYaml(
    buildPaymentsYaml({ transfer: "approval_above: [USD 1000.00]\n    observe_until: 2026-04-01" }),
  );
  expect(gate.decide({ tool: "unlisted.tool" }).outcome).toBe("deny");
  expect(gate.decide(call)).toMatchObject({ outcome: "allow", approval: undefined });
  expect(gate.approve(approval.id).code).toBe("approval_replaced");
  await gate.publishYaml(
    buildPaymentsYaml({ transfer: "observe_until: 2026-03-01", top: "observe_until: 2026-04-01" }),
  );
  expect(gate.decide(createTransfer("1", {}, { facts: {} })).outcome).toBe("deny");
});

test("a policy may observe for 90 days at most", () => {
  const checkDate = (date: string) => () =>
    checkObserveLimit(parseSettings(buildPaymentsYaml({ transfer: `observe_until: ${date}` })), Date.UTC(2026, 0, 1));
  expect(checkDate("2026-04-01")).not.toThrow();
  expect(checkDate("2026-04-02")).toThrow(/transfers.create is 2026-04-02.*2026-04-01 or earlier/);
  expect(checkDate("2026-02-30")).toThrow(/not a real date/);
});

test("a call over the redaction growth limit is denied, because its payee was not screened, and replays", async () => {
  const gate = await createTestGate(OBSERVING_YAML);
  const passwords = Array.from({ length: 20_000 }, () => ({ password: 1 }));
  const decision = gate.decide(createTransfer("1", { memo: passwords }));
  expect(decision).toMatchObject({ outcome: "deny", observed: undefined, args: expect.stringMatching(/^redacted:/) });
  expect(decision.reasons).toContainEqual(expect.objectContaining({ code: "invalid_args", ref: "redaction_limit" }));
  const events = JSON.parse(JSON.stringify(gate.events));
  expect((await replayEvents(events, { loadPolicy: async () => gate.context.policy })).differences).toEqual([]);
});
