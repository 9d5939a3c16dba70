import { expect, jest, test } from "@jest/globals";
import { runBacktest } from "../../../src/analysis/backtest/backtest.ts";
import { decideCall } from "../../../src/app/calls/decide-call.ts";
import { replayEvents } from "../../../src/audit/replay/replay.ts";
import type { Command } from "../../../src/gate/commands/execute.ts";
import { Overlay, type Context } from "../../../src/gate/state/state.ts";
import { loadPolicy } from "../../../src/policy/bundle/index.ts";
import { createTransfer, getReasonCodes } from "../../support/calls.ts";
import { buildBundleFromYaml, buildPaymentsYaml, createTestGate } from "../../support/gate.ts";

const LARGE_MEMO = "x".repeat(240_000);
const CAPPED = { transfer: "calls_per_minute: 2" };

/** Runs `decideCall` on an in-memory gate, for a new agent. */
async function createFixture(yaml = buildPaymentsYaml()) {
  const gate = await createTestGate(yaml);
  const agent = `agent-${crypto.randomUUID()}`;
  const identity = { agent, agent_class: "payables", principal: "alice", run: "run-1", surface: "payments" };
  const screen = jest.spyOn(gate.context.policy, "screen");
  const gather = jest.fn(({ facts }: any) => ({ facts }));
  const afterRead = jest.fn();
  const journal = {
    policy: gate.context.policy,
    async read(reader: (context: Context) => unknown) {
      const result = reader({ ...gate.context, state: new Overlay(gate.context.state) });
      afterRead();
      return result;
    },
    async submit(command: Command) {
      const result = gate.runCommand(command);
      if (result instanceof Error) throw result;
      return result;
    },
  };
  const services: any = { journal, facts: { gather }, authenticator: { keys: { computeKeyedHash: () => "hash" } } };
  const readEvents = () => JSON.parse(JSON.stringify(gate.events));
  return {
    gate,
    screen,
    gather,
    afterRead,
    readEvents,
    decide: (call: any) => decideCall(services, { identity, caller: "tools", ...call }, JSON.stringify(call).length),
    stopAgent: () => gate.runCommand({ type: "stop", kind: "agent", target: agent, by: "root", reason: "Incident" }),
    async expectExactReplay() {
      const options = { loadPolicy: async () => gate.context.policy };
      for (const first of [0, 1])
        expect((await replayEvents(readEvents().slice(first), options)).differences).toEqual([]);
    },
  };
}

test.each([
  ["enforced", ""],
  ["observed", "observe_until: 2026-03-04"],
])("a stopped agent's large call to an %s tool is denied with no facts, screening or content", async (_, top) => {
  const fixture = await createFixture(buildPaymentsYaml({ top }));
  fixture.stopAgent();
  const decision = await fixture.decide(createTransfer("1", { memo: LARGE_MEMO }));
  expect([decision.outcome, ...getReasonCodes(decision)]).toEqual(["deny", "stopped"]);
  expect(fixture.screen).not.toHaveBeenCalled();
  expect(fixture.gather).not.toHaveBeenCalled();
  const event = fixture.readEvents().at(-1);
  expect(event.omitted.bytes).toBeGreaterThan(LARGE_MEMO.length);
  expect(JSON.stringify(event).length).toBeLessThan(1500);
  await fixture.expectExactReplay();
});

test("only the first 20 small calls of a stopped agent are logged whole", async () => {
  const fixture = await createFixture();
  fixture.stopAgent();
  for (let index = 0; index < 30; index++) await fixture.decide(createTransfer("1"));
  const omittedFlags = fixture
    .readEvents()
    .slice(2)
    .map((event: any) => "omitted" in event);
  expect(omittedFlags).toEqual([...Array(20).fill(false), ...Array(10).fill(true)]);
  await fixture.expectExactReplay();
});

test("a stopped agent's repeat of an allowed key is a duplicate, also if the call was redacted", async () => {
  const fixture = await createFixture();
  const call = createTransfer("1", { memo: `4111 1111 1111 1111 ${LARGE_MEMO}` });
  const { id } = await fixture.decide(call);
  fixture.stopAgent();
  expect(await fixture.decide(call)).toMatchObject({ outcome: "duplicate", original: { id } });
  expect(fixture.readEvents().at(-1).omitted).toBeDefined();
  const changed = await fixture.decide({ ...call, args: { ...call.args, amount: "2" } });
  expect(getReasonCodes(changed)).toEqual(["idempotency_key_reused", "stopped"]);
  await fixture.expectExactReplay();
});

test("a capped agent gets the reason that the rules give, and its resent attempt is still allowed", async () => {
  const fixture = await createFixture(buildPaymentsYaml(CAPPED));
  const call = createTransfer("1", { memo: LARGE_MEMO }, { attempt: "attempt-1" });
  const { id } = await fixture.decide(call);
  await fixture.decide(createTransfer("1"));
  const { reasons, retry_after_s } = await fixture.decide(createTransfer("1"));
  const decision = await fixture.decide(createTransfer("1", { memo: LARGE_MEMO }));
  expect(decision).toMatchObject({ outcome: "deny", reasons, retry_after_s });
  expect(fixture.readEvents().at(-1).omitted).toBeDefined();
  expect(await fixture.decide(call)).toMatchObject({ outcome: "allow", id });
  await fixture.expectExactReplay();

  const draft = await loadPolicy(await buildBundleFromYaml(buildPaymentsYaml()));
  const report = await runBacktest(fixture.readEvents(), { draft, loadSettings: async () => draft.settings });
  expect(report.newly_allowed.calls).toBe(1);
  expect(report.assumptions).toContainEqual(expect.stringContaining("might allow 1 call"));
});

test("in observe mode, a call over the cap is screened and logged whole", async () => {
  const fixture = await createFixture(buildPaymentsYaml({ ...CAPPED, top: "observe_until: 2026-03-04" }));
  for (let index = 0; index < 3; index++) await fixture.decide(createTransfer("1", { memo: LARGE_MEMO }));
  const { outcome, observed, args } = fixture.readEvents().at(-1);
  expect([outcome, getReasonCodes(observed), args.memo]).toEqual(["allow", ["call_cap_exceeded"], LARGE_MEMO]);
});

test("a call whose stop is lifted after the precheck is decided with its content", async () => {
  const fixture = await createFixture();
  const { id } = fixture.stopAgent();
  fixture.afterRead.mockImplementationOnce(() => fixture.gate.runCommand({ type: "lift", stop: id, by: "root" }));
  expect((await fixture.decide(createTransfer("1", { memo: LARGE_MEMO }))).outcome).toBe("allow");
  expect(fixture.readEvents().slice(-2)).toMatchObject([{ code: "precheck_outdated" }, { args: { memo: LARGE_MEMO } }]);
  await fixture.expectExactReplay();
});
