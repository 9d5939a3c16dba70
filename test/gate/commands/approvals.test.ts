import { expect, test } from "@jest/globals";
import { getEventTopics } from "../../../src/gate/events.ts";
import { createTestGate, buildPaymentsYaml } from "../../support/gate.ts";
import { getReasonCodes, createTransfer } from "../../support/calls.ts";

const HOUR = 3_600_000;
const TREASURY = buildPaymentsYaml({
  transfer: `approval_above: [USD 1000.00]
    approvers: [{ above: [USD 10000.00], count: 2, groups: [treasury] }]`,
  top: "approvals: { groups: { treasury: [tess] }, escalate_to: [controllers, directors], max_pending_per_agent: 3 }",
});

test("a large payment needs two different members of the group", async () => {
  const gate = await createTestGate(TREASURY);
  const call = createTransfer("10000.01");
  const { id } = gate.decide(call).approval;
  expect(gate.approve(id, "carol").code).toBe("not_an_approver");
  expect(gate.approve(id, "tess").state).toBe("pending");
  expect(gate.approve(id, "TESS", ["treasury"]).code).toBe("already_approved");
  expect(gate.decide(call)).toMatchObject({ outcome: "review", approval: { id } });
  expect(gate.approve(id, "theo", ["treasury"]).state).toBe("approved");
  expect([gate.decide(call).outcome, gate.decide(call).outcome]).toEqual(["allow", "duplicate"]);
});

test("a pending approval escalates to each group in turn, whose members may then approve, and finally expires", async () => {
  const gate = await createTestGate(TREASURY);
  const { id } = gate.decide(createTransfer("20000")).approval;
  const fireTimerAfter = (hours: number) => (gate.advanceClock(hours * HOUR), gate.runCommand({ type: "timer", id }));
  expect(fireTimerAfter(0.5)).toBeUndefined();
  expect(gate.approve(id, "con", ["controllers"]).code).toBe("not_an_approver");
  expect(fireTimerAfter(0.5)).toMatchObject({ act: "escalate", groups: ["controllers"] });
  expect(gate.approve(id, "con", ["controllers"]).approvers).toHaveLength(1);
  expect(getEventTopics(fireTimerAfter(1))).toEqual(["approval.escalated"]);
  expect(fireTimerAfter(1)).toBeUndefined();
  expect(fireTimerAfter(21)).toMatchObject({ act: "expire", state: "expired" });
  expect(fireTimerAfter(1)).toBeUndefined();
});

test("a new reason, new payee details or a stricter policy each need a new approval", async () => {
  const gate = await createTestGate(TREASURY);
  const requestAndApprove = (call: object) => gate.approve(gate.decide(call).approval.id).id;
  const expectNewApproval = (call: object, oldApprovalId: string) => {
    const retry = gate.decide(call);
    expect(retry.outcome).toBe("review");
    expect(retry.approval.id).not.toBe(oldApprovalId);
    expect(getEventTopics(retry)).toEqual(["approval.pending"]);
  };

  const [first, duplicate] = [
    createTransfer("2000", { to: "P", invoice: "1" }),
    createTransfer("2000", { to: "P", invoice: "1" }),
  ];
  const [, duplicateApproval] = [requestAndApprove(first), requestAndApprove(duplicate)];
  expect(gate.decide(first).outcome).toBe("allow");
  expectNewApproval(duplicate, duplicateApproval);

  const renamed = createTransfer("2000");
  expectNewApproval(
    { ...renamed, facts: { ...renamed.facts, payee: { exists: true, name: "Someone Else" } } },
    requestAndApprove(renamed),
  );

  const call = createTransfer("2000");
  const approval = requestAndApprove(call);
  await gate.publishYaml(TREASURY.replace("above: [USD 10000.00]", "above: [USD 1500.00]"));
  expectNewApproval(call, approval);
});

test("redemption is evaluated against current funds, scopes and stops, and a denial does not consume the approval", async () => {
  const gate = await createTestGate(TREASURY);
  const call = createTransfer("2000");
  gate.approve(gate.decide(call).approval.id);
  expect(
    getReasonCodes(gate.decide({ ...call, facts: { ...call.facts, account: { currency: "USD", cleared: "5" } } })),
  ).toContain("insufficient_funds");
  expect(getReasonCodes(gate.decide({ ...call, entitlements: [] }))).toContain("principal_scope_missing");
  const stop = gate.runCommand({ type: "stop", kind: "all_writes", target: "", by: "admin", reason: "Incident" });
  expect(gate.decide(call).outcome).toBe("deny");
  gate.runCommand({ type: "lift", stop: stop.id, by: "admin" });
  expect(gate.decide(call).outcome).toBe("allow");
});

test("a call that went to review still needs approval after its review reason no longer applies", async () => {
  const gate = await createTestGate(buildPaymentsYaml());
  gate.decide(createTransfer("999", { to: "P" }));
  const call = createTransfer("999", { to: "P" });
  gate.decide(call);
  gate.advanceClock(25 * HOUR);
  expect(gate.decide(call, { run: "run-2" })).toMatchObject({
    outcome: "review",
    reasons: [{ code: "split_payment" }],
  });
});

test("an agent's pending approvals are capped, and retries do not count toward the cap", async () => {
  const gate = await createTestGate(TREASURY);
  const calls = [1, 2, 3, 4].map(() => createTransfer("2000"));
  const [first, , , fourth] = calls.map((call) => gate.decide(call));
  expect(getReasonCodes(fourth)).toContain("too_many_pending_approvals");
  expect(gate.decide(calls[0]!).approval).toEqual(first.approval);
  gate.runCommand({ type: "reject", approval: first.approval.id, by: "carol", groups: [] });
  expect(gate.decide(calls[3]!).outcome).toBe("review");
});

test("a read with no idempotency key can go to review, and its approval allows it once", async () => {
  const yaml = buildPaymentsYaml().replace(
    "tier: read,",
    "tier: read, sends_out: true, returns_private_data: true, returns_outside_text: true,",
  );
  const gate = await createTestGate(yaml);
  const readInvoice = () => gate.decide({ args: { id: "1" } });
  expect(readInvoice().outcome).toBe("allow");
  const review = readInvoice();
  expect(getReasonCodes(review)).toEqual(["exfiltration_risk"]);
  expect(readInvoice().approval).toEqual(review.approval);
  gate.approve(review.approval.id);
  expect([readInvoice().outcome, readInvoice().outcome]).toEqual(["allow", "review"]);
});

test("with second_admin set, one admin cannot publish a policy, even one that turns the setting off", async () => {
  const gate = await createTestGate(buildPaymentsYaml({ top: "publishing: { second_admin: true }" }));
  expect((await gate.publishYaml(buildPaymentsYaml(), "ana")).state).toBe("proposed");
  expect((await gate.publishYaml(buildPaymentsYaml(), "Ana")).code).toBe("second_admin_required");
  expect(await gate.publishYaml(buildPaymentsYaml(), "ben")).toMatchObject({ state: "active", proposed_by: "ana" });
});
