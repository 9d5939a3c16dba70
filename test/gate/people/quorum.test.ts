import { expect, test } from "@jest/globals";
import { readApproval } from "../../../src/gate/commands/approvals.ts";
import { followEvent } from "../../../src/gate/commands/follow.ts";
import { listUnfilledSeats } from "../../../src/gate/people/quorum.ts";
import { createTransfer, getReasonCodes } from "../../support/calls.ts";
import { buildPaymentsYaml, createTestGate } from "../../support/gate.ts";

const HOUR_MS = 3_600_000;

function buildYaml(delegations = "[]", top = ""): string {
  return buildPaymentsYaml({
    transfer: `approval_above: [USD 1000.00]
    approvers: [{ count: 1, groups: [controllers] }, { count: 1, groups: [cfo] }]`,
    top: `aliases: { alice: [a.smith@example.com], fay: [f.lee@example.com] }
approvals:
  groups: { controllers: [con, cora, both], cfo: [fay, both, alice] }
  escalate_to: [directors]
  delegations: ${delegations}
${top}`,
  });
}

/** Sends a payment to review. `vote` returns the error code or the new state. */
async function openReview(delegations?: string, top?: string) {
  const gate = await createTestGate(buildYaml(delegations, top));
  const call = createTransfer("500000");
  const { id } = gate.decide(call).approval;
  return {
    gate,
    id,
    castVote(by: string, groups: string[] = []): string {
      const result = gate.approve(id, by, groups);
      return result.code ?? result.state;
    },
    redeem: (): string => gate.decide(call).outcome,
    stop: (target: string) => gate.runCommand({ type: "stop", kind: "principal", target, by: "admin", reason: "Left" }),
    revoke: (subject: string) =>
      gate.runCommand({
        type: "revocation",
        subject,
        issued_until: new Date(0).toISOString(),
        by: "admin",
        reason: "Stolen",
      }),
  };
}

test.each(["con", "fay"])("P1: a member of both groups fills one seat, and %s can fill the other", async (other) => {
  const { castVote: vote, redeem } = await openReview();
  expect([vote("both"), redeem(), vote(other), redeem()]).toEqual(["pending", "review", "approved", "allow"]);
});

test("P1: two controllers do not replace the CFO", async () => {
  const { gate, id, castVote: vote } = await openReview();
  expect([vote("con"), vote("cora")]).toEqual(["pending", "pending"]);
  expect(listUnfilledSeats(gate.context, readApproval(gate.context, id)!)).toEqual([{ count: 1, groups: ["cfo"] }]);
});

test("P1: each member of an escalation group fills one seat", async () => {
  const { gate, id, castVote: vote, redeem } = await openReview();
  gate.advanceClock(HOUR_MS);
  gate.runCommand({ type: "timer", id });
  expect([vote("dora", ["directors"]), redeem()]).toEqual(["pending", "review"]);
  expect([vote("dirk", ["directors"]), redeem()]).toEqual(["approved", "allow"]);
});

test("P2: no name of the principal or the agent may approve, and two names of one approver count once", async () => {
  const { castVote: vote } = await openReview();
  for (const name of ["alice@example.com", "CORP\\Alice", "A.Smith", "agent-1@bots.example"])
    expect(vote(name, ["cfo"])).toBe("self_approval");
  expect(vote("fay@other.example")).toBe("not_an_approver");
  expect(vote("f.lee@example.com")).toBe("pending");
  expect(vote("CORP\\fay", ["controllers"])).toBe("already_approved");
});

test("P2: two names of one admin are not two admins, and a stopped or revoked proposer does not count", async () => {
  const { gate, stop, revoke } = await openReview("[]", "publishing: { second_admin: true }");
  const publishAs = async (by: string) => {
    const result = await gate.publishYaml(buildYaml(), by);
    return result.code ?? result.state;
  };
  expect([await publishAs("fay"), await publishAs("F.Lee")]).toEqual(["proposed", "second_admin_required"]);
  stop("fay");
  expect([await publishAs("fay"), await publishAs("ben")]).toEqual(["person_stopped", "proposed"]);
  revoke("ben");
  expect([await publishAs("cem"), await publishAs("dee")]).toEqual(["proposed", "active"]);
});

test("P3: a stopped person cannot vote under any name, or lift that stop", async () => {
  const { gate, id, castVote: vote, stop } = await openReview();
  const stopId = stop("F.Lee@example.com").id;
  expect(vote("fay")).toBe("person_stopped");
  expect(gate.runCommand({ type: "reject", approval: id, by: "fay", groups: [] }).code).toBe("person_stopped");
  expect(gate.runCommand({ type: "lift", stop: stopId, by: "fay" }).code).toBe("self_restore");
  gate.runCommand({ type: "lift", stop: stopId, by: "admin" });
  expect(vote("fay")).toBe("pending");
});

test.each(["stop", "revoke"] as const)("P3: after %s, an earlier vote does not release the call", async (action) => {
  const review = await openReview();
  expect([review.castVote("con"), review.castVote("fay")]).toEqual(["pending", "approved"]);
  review[action]("fay@example.com");
  expect(review.redeem()).toBe("review");
});

test("a vote counts again once its stop is lifted, and a revoked person can vote again", async () => {
  const { gate, castVote: vote, stop, revoke } = await openReview();
  vote("fay");
  revoke("fay");
  gate.advanceClock(1);
  expect(vote("fay")).toBe("pending");
  const stopId = stop("fay").id;
  expect(vote("con")).toBe("pending");
  gate.runCommand({ type: "lift", stop: stopId, by: "admin" });
  expect(vote("con")).toBe("approved");
});

test("a stop on a person denies the calls made for any of that person's names", async () => {
  const { gate, stop } = await openReview();
  stop("CORP\\a.smith");
  expect(getReasonCodes(gate.decide(createTransfer("1")))).toEqual(["stopped"]);
  expect(gate.decide(createTransfer("1"), { principal: "bruno" }).outcome).toBe("allow");
});

test.each([[["both"]], [["con", "alice@example.com"]], [["both", "both@example.com"]]])(
  "an approval that an earlier release granted on the votes of %j does not release the call",
  async (voters) => {
    const { gate, id, redeem } = await openReview();
    const envelope = { v: 1, seq: 2, at: gate.events.at(-1)!.at, id: "evt_2_a", type: "approval" } as const;
    for (const by of voters) {
      const vote = { approval: id, decision: "", act: "approve", by, state: "approved" } as const;
      followEvent({ ...envelope, ...vote, groups: ["cfo"] }, gate.context);
    }
    expect(redeem()).toBe("review");
  },
);

// The test gate's clock is 2026-03-02T12:00Z.
test.each([
  ["2026-03-02", "", "pending"],
  ["2026-03-01", "", "not_an_approver"],
  ["2026-03-02", "calendar: { time_zone: Pacific/Auckland }", "not_an_approver"],
  ["2026-03-02T11:59:00Z", "", "not_an_approver"],
  ["2026-03-02T08:00:00-05:00", "", "pending"],
])("a delegation until %s %s gives %s", async (until, top, expected) => {
  const { castVote: vote } = await openReview(`[{ from: fay, to: dan, until: ${until} }]`, top);
  expect(vote("dan")).toBe(expected);
});

test("a delegator and all delegates fill one seat between them", async () => {
  const delegations = "[{ from: both, to: dan, until: 2026-04-01 }, { from: both, to: dee, until: 2026-04-01 }]";
  const { castVote: vote } = await openReview(delegations);
  expect([vote("dan"), vote("dee"), vote("both"), vote("con")]).toEqual(["pending", "pending", "pending", "approved"]);
  const second = await openReview(delegations);
  expect([second.castVote("both"), second.castVote("dan")]).toEqual(["pending", "already_approved"]);
});

test("a delegate who has a seat of their own still fills only one", async () => {
  const { castVote: vote } = await openReview("[{ from: fay, to: con, until: 2026-04-01 }]");
  expect([vote("con"), vote("cora")]).toEqual(["pending", "approved"]);
});

test("a delegation is not transitive, needs an exact name, and never enables self-approval", async () => {
  const pairs = ["fay, to: dan", "dan, to: eve", "alice, to: aide", "con, to: alice"];
  const { castVote: vote, stop } = await openReview(
    `[${pairs.map((pair) => `{ from: ${pair}, until: 2026-04-01 }`).join()}]`,
  );
  for (const name of ["eve", "dan@other.example", "aide"]) expect(vote(name)).toBe("not_an_approver");
  expect(vote("alice")).toBe("self_approval");
  stop("fay");
  expect(vote("dan")).toBe("not_an_approver");
});

test("a budget per principal is shared by a person's names, and a new alias merges the existing usage", async () => {
  const buildBudgetYaml = (top: string) =>
    buildPaymentsYaml({ transfer: "budgets: [{ per: [principal], window: 1h, value: [USD 1000.00] }]", top });
  const gate = await createTestGate(buildBudgetYaml(""));
  let agentCount = 0;
  const payAs = (principal: string, amount: string) => {
    const identity = { principal, agent: `agent-${agentCount++}`, entitlements: ["payments.initiate"] };
    return gate.decide(createTransfer(amount), identity).outcome;
  };
  expect([payAs("alice", "600"), payAs("CORP\\Alice", "600"), payAs("smith", "300")]).toEqual([
    "allow",
    "deny",
    "allow",
  ]);
  await gate.publishYaml(buildBudgetYaml("aliases: { alice: [smith] }"));
  expect([payAs("smith", "101"), payAs("alice", "101"), payAs("smith", "100")]).toEqual(["deny", "deny", "allow"]);
});
