import { afterAll, expect, test } from "@jest/globals";
import { createTransfer } from "../../support/calls.ts";
import { readAllEvents } from "../../support/events.ts";
import { startService } from "../../support/service.ts";

const warden = await startService();
afterAll(() => warden.stop());

const credential = await warden.getCredential();
const entities = { subject: { type: "user", id: "alice" }, resource: { type: "tool", id: "any" } };

function createEvaluation(amount: string) {
  const { tool, args, ...context } = createTransfer(amount);
  return { ...entities, action: { name: tool, properties: args }, context: { credential, ...context } };
}

function postEvaluation(body: unknown, path = "evaluation", headers = {}) {
  return warden.sendRequest("POST", `/access/v1/${path}`, warden.getToken("tool-server"), body, headers);
}

test("only an allow is true, and the context is the decision that the log records", async () => {
  const evaluation = { ...createEvaluation("10.00"), future_field: 1 };
  const { body: allowed } = await postEvaluation(evaluation);
  expect(allowed).toMatchObject({ decision: true, context: { outcome: "allow", args: evaluation.action.properties } });
  expect(await warden.reportResult(allowed.context.id, "succeeded")).toMatchObject({ state: "succeeded" });
  for (const [request, outcome] of [
    [evaluation, "duplicate"],
    [createEvaluation("2000.00"), "review"],
    [createEvaluation("-1"), "deny"],
  ] as const) {
    expect(await postEvaluation(request)).toMatchObject({
      status: 200,
      body: { decision: false, context: { outcome } },
    });
  }
});

test("a wrong subject or credential is a recorded negative decision, and holds nothing", async () => {
  const evaluation = createEvaluation("10.00");
  const errors = [];
  for (const change of [
    { subject: { type: "user", id: "bruno" } },
    { context: undefined },
    { context: { ...evaluation.context, credential: "x" } },
  ]) {
    const { status, body } = await postEvaluation({ ...evaluation, ...change });
    expect([status, body.decision]).toEqual([200, false]);
    errors.push(body.context.error);
  }
  expect(errors).toMatchObject([
    { status: 403, code: "wrong_subject" },
    { status: 400, message: expect.stringContaining("context.credential") },
    { status: 401 },
  ]);
  expect(await readAllEvents(warden)).toContainEqual(expect.objectContaining({ code: "wrong_subject" }));
  expect((await postEvaluation(evaluation)).body.decision).toBe(true);
});

test("a missing entity is 400, a missing token is 401, and both return the request id", async () => {
  const headers = { "x-request-id": "request-1" };
  for (const field of ["subject", "action", "resource"]) {
    const response = await postEvaluation({ ...createEvaluation("1"), [field]: undefined }, "evaluation", headers);
    expect(response).toMatchObject({ status: 400, headers, body: { detail: expect.stringContaining(field) } });
  }
  const response = await warden.sendRequest("POST", "/access/v1/evaluation", undefined, createEvaluation("1"), headers);
  expect(response).toMatchObject({ status: 401, headers });
});

test.each([
  [undefined, [false, true, false, true]],
  ["deny_on_first_deny", [false]],
  ["permit_on_first_permit", [false, true]],
])("the semantic %s gives the decisions %j, with defaults from the top level", async (semantic, expected) => {
  const readInvoice = { action: { name: "invoices.read", properties: { id: "INV-1" } } };
  const evaluations = [{ action: { name: "unknown.tool" } }, readInvoice, {}, createEvaluation("5.00")];
  const request = { ...entities, context: { credential }, options: { evaluations_semantic: semantic }, evaluations };
  const { body } = await postEvaluation(request, "evaluations");
  expect(body.evaluations.map(({ decision }: any) => decision)).toEqual(expected);
});

test("a request with no evaluations is a single evaluation, and over 100 are refused", async () => {
  const evaluation = createEvaluation("5.00");
  expect((await postEvaluation({ ...evaluation, evaluations: [] }, "evaluations")).body.decision).toBe(true);
  expect((await postEvaluation({ ...evaluation, evaluations: Array(101).fill({}) }, "evaluations")).status).toBe(400);
});

test("the metadata names the address that the client used", async () => {
  const headers = { host: "pdp.example.com", "x-forwarded-proto": "https" };
  expect(
    (await warden.sendRequest("GET", "/.well-known/authzen-configuration", undefined, undefined, headers)).body,
  ).toEqual({
    policy_decision_point: "https://pdp.example.com",
    access_evaluation_endpoint: "https://pdp.example.com/access/v1/evaluation",
    access_evaluations_endpoint: "https://pdp.example.com/access/v1/evaluations",
  });
});
