import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { readAllEvents } from "../support/events.ts";

let warden: TestService;
beforeAll(async () => {
  const limits = `approval_above: [USD 4000.00, JPY 150000, EUR 1.00]
    budgets: [{ per: [agent], window: 1h, value: [USD 5000.00, JPY 750000, EUR 0.06] }]`;
  warden = await startService({ policy: createPolicyDirectory(buildPaymentsYaml({ transfer: limits })) });
});
afterAll(() => warden.stop());

const postRawBody = async (body: string | Buffer) =>
  warden.sendRequest("POST", "/v1/decide", warden.getToken("tool-server"), body);

test("an allow carries the arguments, and its event carries the call and the trace id", async () => {
  const call = createTransfer("420.00");
  const { idempotency_key, ...body } = { ...call, credential: await warden.getCredential() };
  const headers = {
    "idempotency-key": `"${idempotency_key}"`,
    traceparent: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
  };
  const { body: decision } = await warden.sendRequest(
    "POST",
    "/v1/decide",
    warden.getToken("tool-server"),
    body,
    headers,
  );
  expect(decision).toEqual({
    id: expect.any(String),
    seq: expect.any(Number),
    outcome: "allow",
    reasons: [],
    policy_version: expect.any(String),
    args: call.args,
  });
  expect((await readAllEvents(warden))[decision.seq]).toMatchObject({
    ...{ v: 1, type: "decision", id: decision.id, agent: "agent-1", principal: "alice", scope: "payments.initiate" },
    ...{ args: call.args, idempotency_key, trace_id: "4bf92f3577b34da6a3ce929d0e0e4736" },
  });
  expect((await warden.decide(call)).outcome).toBe("duplicate");
});

test("a retry of an in-flight call is a duplicate with one hold, and only the same attempt gets the allow again", async () => {
  const identity = { agent: "slow" };
  const call = createTransfer("100", {}, { attempt: "first" });
  const allowed = await warden.decide(call, identity);
  for (const attempt of ["second", undefined]) {
    expect(await warden.decide({ ...call, attempt }, identity)).toMatchObject({
      outcome: "duplicate",
      original: { id: allowed.id, state: "in_flight" },
    });
  }
  expect(await warden.decide(call, identity)).toEqual(allowed);
  const { items } = await warden.callApi("admin", "GET", "/v1/budgets?agent=slow");
  expect(items).toMatchObject([{ per: identity, limits: [{ used_text: "USD 100.00", limit_text: "USD 5,000.00" }] }]);
  await warden.reportResult(allowed.id, "unknown");
  expect(await warden.decide(call, identity)).toMatchObject({ outcome: "duplicate", original: { state: "unknown" } });
});

test("a failure releases its hold once, and a hold with no result stays and is listed until a person resolves it", async () => {
  const identity = { agent: "holder" };
  const failing = createTransfer("3000");
  const [failed, unreported] = [
    await warden.decide(failing, identity),
    await warden.decide(createTransfer("2000"), identity),
  ];
  await Promise.all([warden.reportResult(failed.id, "failed"), warden.reportResult(failed.id, "failed")]);
  const retried = await warden.decide(failing, identity);
  expect(retried.outcome).toBe("allow");
  await warden.reportResult(failed.id, "failed");
  await expect(warden.reportResult(failed.id, "succeeded")).rejects.toThrow(/409.*result_conflict/);
  expect(getReasonCodes(await warden.decide(createTransfer("0.01"), identity))).toEqual(["budget_exceeded"]);

  const listOpenHoldIds = async () =>
    (await warden.callApi("admin", "GET", "/v1/holds")).items
      .filter((hold: any) => hold.agent === "holder")
      .map(({ id }: any) => id);
  expect(await listOpenHoldIds()).toEqual([retried.id, unreported.id]);
  expect(
    await warden.runCli(["holds", "resolve", unreported.id, "--status", "failed", "--reason", "Not in the ledger"]),
  ).toMatchObject({ status: 0 });
  expect(await listOpenHoldIds()).toEqual([retried.id]);
  expect((await readAllEvents(warden)).findLast(({ type }) => type === "result")).toMatchObject({
    decision: unreported.id,
    reason: "Not in the ledger",
    by: expect.any(String),
  });
});

test("a result is accepted only for an allowed call, and only from the same surface", async () => {
  const [read, denied, paid] = [
    await warden.decide({ tool: "invoices.read", args: { id: "1" } }),
    await warden.decide({ tool: "x" }),
    await warden.decide(createTransfer("1")),
  ];
  expect(await warden.reportResult(read.id, "succeeded")).toMatchObject({ state: "succeeded" });
  for (const id of [denied.id, "nonsense", "%00"])
    await expect(warden.reportResult(id, "failed")).rejects.toThrow(/404/);
  const otherSurfaceToken = warden.getToken("tool-server", "crm", { surface: "crm" });
  expect(
    await warden.sendRequest("POST", `/v1/decisions/${paid.id}/result`, otherSurfaceToken, { status: "failed" }),
  ).toMatchObject({ status: 403 });
});

const FIELDS = [
  "args",
  "args.from",
  "args.to",
  "args.amount",
  "args.currency",
  "facts",
  "facts.account",
  "facts.account.currency",
];
FIELDS.push(
  "facts.account.cleared",
  "facts.payee",
  "facts.payee.exists",
  "facts.payee.name",
  "facts.reference.payee",
  "facts.reference.total",
  "idempotency_key",
);

test.each(
  FIELDS.flatMap((field) => [
    [field, undefined],
    [field, null],
  ]),
)("a call with %s set to %s is denied with a reason that names the field", async (field, value) => {
  const call: any = createTransfer("10", { to: "P" });
  call.facts.reference = { payee: "P", total: "10" };
  const path = field!.split(".");
  const name = path.pop()!;
  path.reduce((parent, key) => parent[key], call)[name] = value;
  const decision = await warden.decide(call, { agent: "forgetful" });
  expect(decision.outcome).toBe("deny");
  const expected = name === "facts" ? "account" : name === "args" && value === undefined ? "amount" : name;
  expect(decision.reasons.map(({ message }: any) => message).join()).toContain(expected);
});

test("ambiguous, oversized and malformed bodies are refused and recorded, with none of their text", async () => {
  const bodyPrefix = `{"credential":"${await warden.getCredential()}","tool":"transfers.create","args":`;
  const bodies: [string, number, string][] = [
    [`${bodyPrefix}{"amount":1,"amount":"hunter2"}}`, 400, "duplicate_key"],
    [`${bodyPrefix}{"amount":1,"Amount":2}}`, 400, "duplicate_key"],
    [`${bodyPrefix}{"amount":9007199254740993}}`, 400, "inexact_number"],
    [`${bodyPrefix}${"[".repeat(5000)}${"]".repeat(5000)}}`, 400, "too_deep"],
    [`${bodyPrefix}{"memo":"${"x".repeat(300_000)}"}}`, 413, "body_too_large"],
    [`${bodyPrefix}{"memo":hunter2}}`, 400, "invalid_json"],
    [`${bodyPrefix}{},"fact":{}}`, 400, "invalid_request"],
    ["", 400, "invalid_request"],
  ];
  const eventCountBefore = (await readAllEvents(warden)).length;
  for (const [body, status, code] of bodies) {
    expect(await postRawBody(body)).toMatchObject({
      status,
      headers: { "content-type": "application/problem+json" },
      body: { code },
    });
  }
  const refusals = (await readAllEvents(warden)).slice(eventCountBefore).filter(({ type }) => type === "refusal");
  expect(refusals.map(({ code }) => code)).toEqual(bodies.map(([, , code]) => code));
  expect(JSON.stringify(refusals)).not.toMatch(/hunter2|eyJ/);
});

test("money is exact in each currency's own minor units", async () => {
  const decideTransfer = async (amount: string | number, currency: string) =>
    (await warden.decide(createTransfer(amount, { currency }), { agent: "exact" })).outcome;
  const outcomes = [
    await decideTransfer(700, "JPY"),
    await decideTransfer(700.5, "JPY"),
    await decideTransfer("10.005", "USD"),
    await decideTransfer(0, "USD"),
    await decideTransfer(-1, "USD"),
  ];
  expect(outcomes).toEqual(["allow", "deny", "deny", "deny", "deny"]);
  expect([
    await decideTransfer(0.01, "EUR"),
    await decideTransfer(0.05, "EUR"),
    await decideTransfer(0.01, "EUR"),
  ]).toEqual(["allow", "allow", "deny"]);
});

test("a homoglyph in a tool name is reported by its code point, and special names match no tool", async () => {
  const decision = await warden.decide({ ...createTransfer("1"), tool: "tr\u0430nsfers.create" });
  expect(decision).toMatchObject({
    outcome: "deny",
    reasons: [{ code: "unknown_tool", message: expect.stringContaining("U+0430") }],
  });
  for (const tool of ["constructor", "__proto__", "a\u0000\nb"])
    expect(getReasonCodes(await warden.decide({ tool }))).toEqual(["unknown_tool"]);
});

test("NUL, line breaks and long text are decided and stored like any other", async () => {
  const specialText = "a\u0000\n\r\t\\\"'\u2028😀";
  const call = createTransfer(
    "4500",
    { to: specialText + "é".repeat(400), from: specialText, invoice: specialText, memo: specialText.repeat(5000) },
    { idempotency_key: specialText, attempt: specialText },
  );
  const { approval } = await warden.decide(call, { agent: "ödd" });
  await warden.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, { comment: specialText });
  const allowed = await warden.decide(call, { agent: "ödd" });
  await warden.reportResult(allowed.id, "succeeded", specialText);
  expect((await warden.callApi("admin", "GET", "/v1/approvals?state=used")).items[0].args).toEqual(call.args);
  expect((await readAllEvents(warden))[allowed.seq].args).toEqual(call.args);
});

test("a credential works only on its own surface", async () => {
  const credential = await warden.getCredential({ surface: "crm" });
  expect(await postRawBody(JSON.stringify({ ...createTransfer("1"), credential }))).toMatchObject({
    status: 403,
    body: { code: "wrong_surface" },
  });
  expect(getReasonCodes(await warden.decide(createTransfer("1"), { surface: "crm" }))).toEqual(["wrong_surface"]);
});

test("every /v1 route needs a token with its role, and unauthenticated requests over the rate limit are counted", async () => {
  const { paths } = (await warden.sendRequest("GET", "/openapi.json")).body;
  const operations = Object.entries<any>(paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, { description }]) => [
      method,
      path.replace(/\{\w+\}/g, "x"),
      description,
    ]),
  );
  const eventCountBefore = (await readAllEvents(warden)).length;
  for (const [method, path, description] of operations) {
    expect([path, (await warden.sendRequest(method, path)).status]).toEqual([path, 401]);
    const role = (["orchestrator", "approver", "auditor"] as const).find((name) => !description.includes(name));
    if (role)
      expect([path, (await warden.sendRequest(method, path, warden.getToken(role))).status]).toEqual([path, 403]);
  }
  await Promise.all(Array.from({ length: 1500 }, () => warden.sendRequest("POST", "/v1/decide")));
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const anonymous = (await readAllEvents(warden))
    .slice(eventCountBefore)
    .filter(({ type, by }) => type === "refusal" && !by);
  expect(anonymous.length).toBeLessThan(1000);
  expect(anonymous.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(1500 + operations.length);
});

test("health, readiness and metrics need no token, and invalid paths get a problem document", async () => {
  for (const path of ["/healthz", "/readyz"]) expect((await warden.sendRequest("GET", path)).status).toBe(200);
  expect((await warden.sendRequest("GET", "/metrics")).body).toMatch(
    /^warden_decisions_total\{outcome="allow"\} [1-9]/m,
  );
  const statuses = await Promise.all(
    ["/v1/nothing", "/v1/decide", "/v1/approvals/%E0"].map(
      async (path) => (await warden.sendRequest("GET", path)).status,
    ),
  );
  expect(statuses).toEqual([404, 405, 400]);
});
