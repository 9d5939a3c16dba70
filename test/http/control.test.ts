import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { readAllEvents } from "../support/events.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { advanceServiceClock } from "../support/journal.ts";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

let firstReplica: TestService;
let secondReplica: TestService;
let offsetMs = 0;

beforeAll(async () => {
  const yaml = buildPaymentsYaml({ top: "runs: { max_denials: 5000, max_repeats: 5000, max_duration: 30d }" }).replace(
    "count: 20, ",
    "",
  );
  firstReplica = await startService({ policy: createPolicyDirectory(yaml) });
  secondReplica = await firstReplica.startReplica();
});
afterAll(() => Promise.all([firstReplica.stop(), secondReplica.stop()]));

const selectReplica = (index: number) => (index % 2 ? firstReplica : secondReplica);
const runConcurrently = <T>(count: number, runTask: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => runTask(index)));
const submitVote = (replica: TestService, id: string, action: string, by = "carol", comment?: string) =>
  replica.sendRequest("POST", `/v1/approvals/${id}/${action}`, replica.getToken("approver", by), { comment });
const advanceHours = (hours: number) => advanceServiceClock(firstReplica, (offsetMs += hours * 3_600_000));
const countOutcomes = (decisions: any[]) =>
  decisions.reduce((counts, { outcome }) => ({ ...counts, [outcome]: (counts[outcome] ?? 0) + 1 }), {});
const readCall = { tool: "invoices.read", args: { id: "1" } };

test("2,000 calls race on two processes for one budget and a few shared keys", async () => {
  const shared = [1, 2, 3, 4, 5].map(() => createTransfer("10"));
  const calls = Array.from({ length: 2000 }, (_, index) =>
    index % 5 < 2 ? shared[(index % 7) % 5]! : createTransfer("10"),
  );
  const decisions = await runConcurrently(2000, (index) =>
    selectReplica(index).decide(calls[index]!, { agent: "racer" }),
  );
  const allowedKeys = calls
    .filter((_, index) => decisions[index].outcome === "allow")
    .map(({ idempotency_key }) => idempotency_key);
  expect(allowedKeys).toHaveLength(500);
  expect(new Set(allowedKeys).size).toBe(500);
  expect(countOutcomes(decisions)).toEqual({ allow: 500, duplicate: 795, deny: 705 });
  const events = await readAllEvents(secondReplica);
  for (const { seq, id, outcome } of decisions) expect(events[seq]).toMatchObject({ seq, id, outcome });
});

test("of twenty parallel payments of 900 against 5,000, five are allowed and the agent is degraded until restored", async () => {
  const identity = { agent: "spender" };
  expect(
    countOutcomes(await runConcurrently(20, (index) => selectReplica(index).decide(createTransfer("900"), identity))),
  ).toEqual({ allow: 5, deny: 15 });
  await secondReplica.kill();
  secondReplica = await firstReplica.startReplica();
  const otherIdentity = { ...identity, run: "another", principal: "bruno" };
  expect(await secondReplica.decide(createTransfer("1"), otherIdentity)).toMatchObject({
    outcome: "review",
    reasons: [{ code: "agent_degraded" }],
  });
  expect([
    (await secondReplica.decide(readCall, identity)).outcome,
    (await secondReplica.decide({ tool: "transfers.draft" }, identity)).outcome,
  ]).toEqual(["allow", "allow"]);
  expect((await firstReplica.runCli(["agents", "degraded"])).stdout).toContain("spender");
  expect(await firstReplica.runCli(["resume", "--agent", "spender"])).toMatchObject({ status: 2 });
  expect(await firstReplica.runCli(["resume", "--agent", "spender", "--reason", "Reviewed"])).toMatchObject({
    status: 0,
  });
  expect((await secondReplica.decide(createTransfer("1"), identity)).outcome).toBe("allow");
});

test("an approval allows only the approved call, once, and its key is still known the next day in a new run", async () => {
  const identity = { agent: "payer" };
  const call = createTransfer("2000", { to: "P" });
  const reviews = await runConcurrently(10, (index) => selectReplica(index).decide(call, identity));
  const { id } = reviews[0].approval;
  expect(new Set(reviews.map(({ approval }) => approval.id)).size).toBe(1);

  const listMatches = async (...filters: string[]) =>
    (await firstReplica.runCli(["approvals", "list", "--search", "payer", "--sort", "largest", ...filters])).stdout;
  expect(await listMatches("--min-amount", "2000")).toContain(id);
  expect(await listMatches("--max-amount", "1999.99")).not.toContain(id);

  const waiting = secondReplica.callApi("tool-server", "GET", `/v1/approvals/${id}?wait=60`);
  expect(
    await firstReplica.runCli(["approvals", "approve", id, "--comment", "Checked"], {
      WARDEN_TOKEN: await firstReplica.getToken("approver", "carol"),
    }),
  ).toMatchObject({ status: 0 });
  expect(await waiting).toMatchObject({ state: "approved", approvers: [{ by: "carol", comment: "Checked" }] });

  for (const other of [{ args: { ...call.args, to: "Q" } }, { args: { ...call.args, amount: "2001" } }, readCall]) {
    expect(getReasonCodes(await secondReplica.decide({ ...call, ...other }, identity))).toContain(
      "idempotency_key_reused",
    );
  }
  expect(getReasonCodes(await secondReplica.decide(call, { ...identity, principal: "bruno" }))).toContain(
    "idempotency_key_reused",
  );
  const reordered = { ...call, args: Object.fromEntries(Object.entries(call.args).reverse()) };
  const redeemed = await runConcurrently(20, (index) => selectReplica(index).decide(reordered, identity));
  expect(countOutcomes(redeemed)).toEqual({ allow: 1, duplicate: 19 });

  const paid = redeemed.find(({ outcome }) => outcome === "allow");
  await firstReplica.reportResult(paid.id, "succeeded", "L-1");
  await advanceHours(25);
  expect(await secondReplica.decide(call, { ...identity, run: "next-day" })).toMatchObject({
    outcome: "duplicate",
    original: { id: paid.id, state: "succeeded", ledger_ref: "L-1" },
  });
});

test("neither the agent nor its principal can approve, and each attempt is recorded", async () => {
  const { approval } = await firstReplica.decide(createTransfer("2000"), { agent: "keen" });
  const asAgent = await secondReplica.sendRequest(
    "POST",
    `/v1/approvals/${approval.id}/approve`,
    firstReplica.getCredential({ agent: "keen" }),
    {},
  );
  const attempts = [
    asAgent,
    await submitVote(secondReplica, approval.id, "approve", "keen"),
    await submitVote(firstReplica, approval.id, "approve", "Alice"),
  ];
  expect(attempts.map(({ status }) => status)).toEqual([401, 403, 403]);
  expect((await readAllEvents(firstReplica)).filter(({ type }) => type === "refusal").slice(-3)).toMatchObject([
    { action: "POST /v1/approvals/{id}/approve" },
    { code: "self_approval", by: "keen", target: approval.id },
    { code: "self_approval", by: "Alice", target: approval.id },
  ]);
  expect((await firstReplica.callApi("admin", "GET", `/v1/approvals/${approval.id}`)).state).toBe("pending");
});

test("neither a late approval nor a resend releases an expired call", async () => {
  const [unanswered, unredeemed] = [createTransfer("2000"), createTransfer("2000")];
  const ids = await Promise.all(
    [unanswered, unredeemed].map(async (call) => (await firstReplica.decide(call, { agent: "late" })).approval.id),
  );
  await submitVote(firstReplica, ids[1], "approve");
  await advanceHours(25);
  expect(await submitVote(secondReplica, ids[0], "approve")).toMatchObject({
    status: 409,
    body: { code: "approval_expired" },
  });
  await waitUntil(async () =>
    (await readAllEvents(firstReplica)).some(({ act: action, approval }) => action === "expire" && approval === ids[0]),
  );
  for (const call of [unanswered, unredeemed]) {
    const resent = await secondReplica.decide(call, { agent: "late" });
    expect(resent.outcome).toBe("review");
    expect(ids).not.toContain(resent.approval.id);
  }
});

test("only one of a concurrent approval and rejection succeeds, and a rejection is final and includes its comment", async () => {
  const identity = { agent: "refused" };
  for (let round = 0; round < 5; round++) {
    const { approval } = await firstReplica.decide(createTransfer("2000"), identity);
    const votes = await Promise.all([
      submitVote(firstReplica, approval.id, "approve"),
      submitVote(secondReplica, approval.id, "reject", "dave"),
    ]);
    expect(votes.map(({ status }) => status).sort()).toEqual([200, 409]);
  }
  const call = { tool: "secrets.rotate", args: { password: "hunter2" }, idempotency_key: "rotate" };
  const review = await firstReplica.decide(call, identity);
  expect(getReasonCodes(review)).toEqual(["high_impact"]);
  await submitVote(secondReplica, review.approval.id, "reject", "dave", "Not today");
  await advanceHours(48);
  expect((await firstReplica.decide(call, identity)).reasons).toContainEqual(
    expect.objectContaining({ code: "approval_rejected", message: expect.stringContaining("Not today") }),
  );
});

test.each([
  ["agent", "stopped-1"],
  ["agent_class", "payables"],
  ["principal", "alice"],
  ["run", "run-of-stopped-1"],
  ["tool", "transfers.create"],
  ["all_writes", true],
])("a stop on %s applies on the other replica from the next call", async (kind, target) => {
  const identity = { agent: "stopped-1" };
  expect((await secondReplica.decide(createTransfer("1"), identity)).outcome).toBe("allow");
  const { id } = await firstReplica.callApi("admin", "POST", "/v1/stops", { [kind]: target, reason: "Incident" });
  expect(await secondReplica.decide(createTransfer("1"), identity)).toMatchObject({
    outcome: "deny",
    reasons: [{ code: "stopped", message: expect.stringContaining("Incident") }],
  });
  expect((await secondReplica.decide(readCall, identity)).outcome).toBe(
    kind === "tool" || kind === "all_writes" ? "allow" : "deny",
  );
  expect((await secondReplica.callApi("admin", "GET", "/v1/stops")).items).toMatchObject([
    { id, kind, by: "the-admin" },
  ]);
  await firstReplica.callApi("admin", "DELETE", `/v1/stops/${id}`);
  expect((await secondReplica.decide(createTransfer("1"), identity)).outcome).toBe("allow");
});

test("the CLI creates, lists and lifts a stop, and exits with 1 when there is none to lift", async () => {
  const { id } = JSON.parse(
    (await firstReplica.runCli(["stop", "--all-writes", "--reason", "Drill", "--json"])).stdout,
  );
  expect((await secondReplica.runCli(["stops"])).stdout).toContain(id);
  const runResume = () => secondReplica.runCli(["resume", "--all-writes", "--reason", "Over"]);
  expect([(await runResume()).status, (await runResume()).status]).toEqual([0, 1]);
  expect((await readAllEvents(firstReplica)).findLast(({ type }) => type === "lift")).toMatchObject({
    stop: id,
    reason: "Over",
  });
});

test.each([
  ["--tool", "transfer.create", "Transfers.create"],
  ["--agent-class", "payable", "Payables"],
])("a stop with %s warns when the policy has no such name", async (flag, unknownName, knownName) => {
  const getStopWarnings = async (target: string) => {
    const { stdout, stderr } = await firstReplica.runCli(["stop", flag, target, "--reason", "Drill", "--json"]);
    await firstReplica.callApi("admin", "DELETE", `/v1/stops/${JSON.parse(stdout).id}`);
    return stderr;
  };
  expect([await getStopWarnings(unknownName), await getStopWarnings(knownName)]).toEqual([
    expect.stringContaining("stops nothing"),
    "",
  ]);
});

test("a hold with no result becomes unresolved, once, and stays held", async () => {
  const call = createTransfer("1");
  const { id } = await firstReplica.decide(call, { agent: "silent" });
  await advanceHours(0.3);
  await waitUntil(
    async () => (await secondReplica.callApi("admin", "GET", "/v1/holds?state=unresolved&limit=1")).items[0]?.id === id,
  );
  expect(
    (await readAllEvents(firstReplica)).filter(({ type, decision }) => type === "unresolved" && decision === id),
  ).toHaveLength(1);
  expect((await secondReplica.decide(call, { agent: "silent" })).outcome).toBe("duplicate");
});

test("approval pagination is stable when new approvals arrive", async () => {
  const approvalIds = [];
  for (let index = 0; index < 5; index++)
    approvalIds.unshift((await selectReplica(index).decide(createTransfer("2000"), { agent: "pager" })).approval.id);
  const first = await firstReplica.callApi("approver", "GET", "/v1/approvals?agent=pager&limit=3");
  await secondReplica.decide(createTransfer("2000"), { agent: "pager" });
  const second = await secondReplica.callApi(
    "approver",
    "GET",
    `/v1/approvals?agent=pager&limit=3&before=${first.next}`,
  );
  expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(approvalIds);
  expect(second.next).toBeNull();
});
