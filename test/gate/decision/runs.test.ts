import { expect, test } from "@jest/globals";
import { getEventTopics } from "../../../src/gate/events.ts";
import { createTestGate, buildPaymentsYaml } from "../../support/gate.ts";
import { getReasonCodes, createTransfer } from "../../support/calls.ts";

const YAML = buildPaymentsYaml({ top: "runs: { max_calls: 30, max_denials: 3, max_duration: 1h, max_repeats: 5 }" });
const createReadCall = (id: unknown) => ({ args: { id } });

test.each([
  ["run_too_many_calls", 30, (index: number) => createReadCall(`${index}`), 0],
  ["run_too_many_denials", 3, (index: number) => createReadCall(index), 0],
  ["run_too_long", 2, (index: number) => createReadCall(`${index}`), 31 * 60_000],
  ["run_looping", 6, () => createReadCall("same"), 0],
  ["run_looping", 8, (index: number) => createReadCall(`${index % 3}`), 0],
])("%s ends a run after %d calls, until a person lifts it", async (code, callCount, call, pauseMs) => {
  const gate = await createTestGate(YAML);
  for (let index = 0; index < callCount; index++, gate.advanceClock(pauseMs))
    expect(gate.decide(call(index)).ended_run).toBeUndefined();
  const last = gate.decide(call(callCount));
  expect(last.outcome).toBe("deny");
  expect(getReasonCodes(last)).toContain(code);
  expect(getEventTopics(last)).toEqual(["stop.created"]);
  expect(getReasonCodes(gate.decide(createReadCall("new")))).toEqual(["stopped"]);
  expect(gate.decide(createReadCall("new"), { run: "run-2" }).outcome).toBe("allow");
  gate.runCommand({ type: "lift", stop: last.ended_run, by: "admin" });
  expect(gate.decide(createReadCall("new")).outcome).toBe("allow");
});

test("a repeated call between new calls, or polling for an approval, is not a loop", async () => {
  const gate = await createTestGate(YAML);
  for (let index = 0; index < 8; index++)
    for (const id of ["balance", `${index}`]) expect(gate.decide(createReadCall(id)).outcome).toBe("allow");
  const call = createTransfer("2000");
  for (let index = 0; index < 10; index++) expect(gate.decide(call).outcome).toBe("review");
});

test("a stop denies a resend of the same attempt, and another attempt is still reported as a duplicate", async () => {
  const gate = await createTestGate(YAML);
  const call = createTransfer("10", {}, { attempt: "a" });
  const { id } = gate.decide(call);
  expect(gate.decide(call)).toMatchObject({ type: "resend", outcome: "allow", original: { id } });
  gate.runCommand({ type: "stop", kind: "agent", target: "AGENT-1", by: "admin", reason: "Odd" });
  expect(gate.decide(call).outcome).toBe("deny");
  expect(gate.decide({ ...call, attempt: "b" })).toMatchObject({ outcome: "duplicate", original: { id } });
});

test("a settled key expires after the retention period, and an open hold never expires", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const [settled, open] = [
    { tool: "transfers.draft", idempotency_key: "1" },
    { tool: "transfers.draft", idempotency_key: "2" },
  ];
  gate.reportResult(gate.decide(settled).id, "succeeded");
  gate.decide(open);
  const decideAfterDays = (days: number) => (
    gate.advanceClock(days * 86_400_000),
    [settled, open].map((call) => gate.decide(call, { run: `${days}` }).outcome)
  );
  expect(decideAfterDays(399)).toEqual(["duplicate", "duplicate"]);
  expect(decideAfterDays(1)).toEqual(["allow", "duplicate"]);
});

test("secrets and tokens appear in events only as keyed hashes, even if the arguments are invalid", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  const token = "eyJhbGciOiJFZERTQSJ9.eyJzdWIiOiJhbGljZSJ9.c2lnbmF0dXJl";
  for (const [tool, args] of [
    ["secrets.rotate", { password: "hunter2" }],
    ["secrets.rotate", { user: { new_password: "hunter2" } }],
    ["secret.rotate", { Password: "hunter2" }],
    ["secrets.rotate", "hunter2"],
    ["invoices.read", { id: `Bearer ${token}` }],
  ]) {
    gate.decide({ tool, args, idempotency_key: "secret:hunter2", facts: { note: [token] } });
  }
  expect(JSON.stringify([gate.events, [...gate.context.state.entries]])).not.toMatch(/hunter2|c2lnbmF0dXJl/);
  const other = gate.decide({ tool: "secrets.rotate", args: { password: "other" }, idempotency_key: "secret:hunter2" });
  expect(getReasonCodes(other)).toContain("idempotency_key_reused");
});
