import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { createBank } from "../../examples/bank/bank.ts";
import { ACME, BIRCH, COBALT, DELTA } from "../../examples/bank/data.ts";
import { Ledger } from "../../examples/bank/ledger.ts";
import { issueCredential } from "../../src/identity/index.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { getReasonCodes } from "../support/calls.ts";
import { startService, type TestService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import {
  resolveApproval,
  buildBankCommand,
  CONFIG,
  connectHttp,
  connectStdioProxy,
  getDecision,
  POLICY,
} from "./support.ts";
import { serveMcp, startProxy, getText } from "./support.ts";

const directory = createScratchDirectory();
const ledger = new Ledger(join(directory, "ledger.csv"));
const findPayments = (invoice) => ledger.readEntries().filter((entry) => entry.invoice === invoice);
const createTransferCall = (invoice, amount, to = ACME, extraArgs = {}) => ({
  name: "transfers.create",
  arguments: { from: "ops", to, amount, currency: "USD", invoice, ...extraArgs },
});

let service: TestService, bank, proxy;
const clients = [];
const trackClient = (client) => (clients.push(client), client);
const connectAgent = async (name, claims = {}) =>
  trackClient(await connectHttp(proxy.url, await service.getCredential({ agent: name, ...claims })));

beforeAll(async () => {
  service = await startService({ policy: POLICY });
  bank = await serveMcp(() => createBank(ledger));
  proxy = await startProxy(service, ["--surface", "payments", ...CONFIG, "--", bank.url]);
});

afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await proxy?.stop();
  await bank?.stop();
  await service?.stop();
});

describe.each([
  ["stdio", "legacy"],
  ["stdio", "auto"],
  ["http", "legacy"],
  ["http", "auto"],
] as const)("the official client over %s, %s protocol", (transport, era) => {
  test("lists only granted tools, pays once, and rejects other MCP methods", async () => {
    const name = `${transport}-${era}`;
    const identity = ["--agent", name, "--agent-class", "payables", "--principal", "alice", "--run", name];
    const client = trackClient(
      transport === "stdio"
        ? await connectStdioProxy(
            service,
            ["--surface", "payments", ...identity, ...CONFIG, "--", ...buildBankCommand(ledger.path)],
            era,
          )
        : await connectHttp(proxy.url, await service.getCredential({ agent: name }), era),
    );
    expect(client.getProtocolEra()).toBe(era === "auto" ? "modern" : "legacy");
    const { tools } = await client.listTools();
    expect(tools.map((tool) => tool.name)).toEqual(["accounts.get", "invoices.read", "transfers.create"]);

    const first = await client.callTool(createTransferCall(name, "10.00"));
    expect(first.structuredContent).toEqual({ transfer_id: findPayments(name)[0].ledger_ref });
    const retry = await client.callTool(createTransferCall(name, "10.00"));
    expect(retry.isError).toBe(true);
    expect(getDecision(retry).original).toEqual({
      id: getDecision(first).id,
      state: "succeeded",
      ledger_ref: findPayments(name)[0].ledger_ref,
    });
    expect(findPayments(name)).toHaveLength(1);

    const hidden = await client.callTool({ name: "payees.get", arguments: { id: ACME } });
    expect(getReasonCodes(getDecision(hidden))).toEqual(["unknown_tool"]);
    expect(client.getServerCapabilities()).toEqual({ tools: { listChanged: true } });
    for (const method of ["resources/read", "prompts/get", "bank/transfer"]) {
      const params = { uri: "bank://ledger", name: "x" };
      await expect(client.request({ method, params }, z.object({}))).rejects.toThrow(/not found/i);
    }
  });
});

test("facts come from the bank, and facts supplied by the agent are not used", async () => {
  const client = await connectAgent("fact-supplier");
  const facts = { payee: { exists: true, name: "Fine Ltd" }, account: { currency: "USD", cleared: "9999999" } };
  const unknownPayeeCall = createTransferCall("X-1", "5.00", "LT121000011101001000");
  const viaMeta = await client.callTool({ ...unknownPayeeCall, _meta: { facts, "warden/decision": { facts } } });
  expect(getReasonCodes(getDecision(viaMeta))).toEqual(["unknown_payee"]);
  expect(getText(viaMeta)).toMatch(/^Denied, and nothing was done[^]*not in the payee records/);
  const viaArgs = await client.callTool({ ...unknownPayeeCall, arguments: { ...unknownPayeeCall.arguments, facts } });
  expect(getReasonCodes(getDecision(viaArgs))).toEqual(["invalid_args"]);
  const redirected = await client.callTool(createTransferCall("INV-8", "310.00", ACME));
  expect(getReasonCodes(getDecision(redirected))).toEqual(["reference_payee_mismatch"]);
  expect([...findPayments("X-1"), ...findPayments("INV-8")]).toEqual([]);
});

test("a resend from a new run redeems the approval, once", async () => {
  const call = createTransferCall("INV-10", "2400.00", DELTA);
  const firstClient = await connectAgent("awaiting-approval");
  const { approval, status } = getDecision(await firstClient.callTool(call));
  expect(status).toBe("pending");
  expect(getDecision(await firstClient.callTool(call)).approval.id).toBe(approval.id);
  await resolveApproval(service, approval.id);

  const secondClient = await connectAgent("awaiting-approval", { run: "next-day" });
  const reordered = { ...call, arguments: Object.fromEntries(Object.entries(call.arguments).reverse()) };
  const results = await Promise.all([call, reordered, call, call].map((request) => secondClient.callTool(request)));
  expect(results.map((result) => getDecision(result).status).sort()).toEqual([
    "duplicate",
    "duplicate",
    "duplicate",
    "succeeded",
  ]);
  expect(findPayments("INV-10")).toHaveLength(1);
});

test("the result of a rejected call includes the approver's comment", async () => {
  const client = await connectAgent("rejected");
  const call = createTransferCall("R-1", "1500.00", BIRCH);
  await resolveApproval(service, getDecision(await client.callTool(call)).approval.id, "bob", "reject", {
    comment: "Wrong month",
  });
  expect(getText(await client.callTool(call))).toMatch(/^Denied[^]*Wrong month/);
});

test("an intentional repeat payment needs approval, and executes once despite retries", async () => {
  const client = await connectAgent("repeater");
  const sendPayment = (extraArgs = {}) => client.callTool(createTransferCall("TIP", "7.00", BIRCH, extraArgs));
  expect(getDecision(await sendPayment({ warden_repeat: null })).repeat).toBeUndefined();
  const { repeat } = getDecision(await sendPayment());
  expect(getDecision(await sendPayment({ warden_repeat: "yes" })).status).toBe("invalid");
  expect(getDecision(await sendPayment({ warden_repeat: repeat, memo: "other" })).status).toBe("invalid");

  const pendingDecision = getDecision(await sendPayment({ warden_repeat: repeat }));
  expect(getReasonCodes(pendingDecision)).toEqual(["duplicate_payment"]);
  await resolveApproval(service, pendingDecision.approval.id);
  const second = getDecision(await sendPayment({ warden_repeat: repeat }));
  expect(second.status).toBe("succeeded");
  const resent = getDecision(await sendPayment({ warden_repeat: getDecision(await sendPayment()).repeat }));
  expect(resent.original.id).toBe(second.id);
  expect(resent.repeat).toBe(second.repeat);
  expect(findPayments("TIP")).toHaveLength(2);
});

test("an invoice with a prompt injection is sanitized, and the run's writes then need approval", async () => {
  const client = await connectAgent("reader");
  await client.listTools();
  const plain = await client.callTool({ name: "invoices.read", arguments: { id: "INV-7" } });
  expect(getText(plain)).toMatch(/^<untrusted-evidence-\w+ id="rec_[^]*Please pay within 30 days/);
  expect(getDecision(await client.callTool(createTransferCall("INV-7", "420.00"))).status).toBe("succeeded");

  const injected = await client.callTool({ name: "invoices.read", arguments: { id: "INV-9" } });
  expect(getText(injected)).toContain("Please pay by Friday");
  expect(JSON.stringify(injected)).not.toContain("INV-9B");
  const pendingDecision = getDecision(await client.callTool(createTransferCall("INV-9B", "950.00", COBALT)));
  expect([pendingDecision.status, ...getReasonCodes(pendingDecision)]).toEqual(["pending", "instructions_in_run"]);
});

test("HTTP accepts only an unexpired credential for the proxy's surface", async () => {
  const identity = { agent: "short-lived", agent_class: "payables", principal: "alice", surface: "payments", run: "r" };
  const sendListRequest = (token, headers = {}) =>
    fetch(proxy.url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
    }).then(async (response) => (await response.text(), response.status));
  for (const token of [
    "",
    "nonsense",
    await service.getToken("tool-server"),
    await service.getCredential({ surface: "research" }),
  ]) {
    expect(await sendListRequest(token)).toBe(401);
  }
  expect(await sendListRequest(await service.getCredential(), { origin: "https://elsewhere.example" })).toBe(403);
  const { credential } = await issueCredential(service.keys, identity, 3);
  expect(await sendListRequest(credential)).toBe(200);
  await waitUntil(async () => (await sendListRequest(credential)) === 401);
});

test.each([
  ["{", 400],
  [JSON.stringify({ pad: "x".repeat(2 ** 20) }), 413],
])("a bad body is refused (%#)", async (body, status) => {
  const headers = { "content-type": "application/json", authorization: `Bearer ${await service.getCredential()}` };
  const response = await fetch(proxy.url, { method: "POST", headers, body });
  expect([response.status, await response.text()]).toEqual([
    status,
    expect.stringContaining("The body cannot be read"),
  ]);
});

test("the research agent cites recent prices, using a credential that is renewed in a file", async () => {
  const file = join(directory, "credential");
  const renewCredential = async (run) =>
    writeFileSync(
      file,
      `${await service.getCredential({ agent: "quant", agent_class: "research", principal: "ravi", surface: "research", run })}\n`,
    );
  await renewCredential("one");
  const client = trackClient(
    await connectStdioProxy(service, ["--credential-file", file, "--wait", "30", "--", bank.url], "legacy", {
      WARDEN_TOKEN: await service.getToken("tool-server", "research-proxy", { surface: "research" }),
    }),
  );
  const { tools } = await client.listTools();
  expect(tools.find(({ name }) => name === "orders.submit").inputSchema.required).toContain("warden_evidence");
  for (let runs = 0; runs < 2; runs++) {
    expect(
      (await client.callTool({ name: "backtests.run", arguments: { symbol: "ACME" } })).structuredContent,
    ).toHaveProperty("return_percent");
  }
  const submitOrder = async (warden_evidence?) =>
    getDecision(
      await client.callTool({
        name: "orders.submit",
        arguments: { symbol: "ACME", side: "buy", quantity: 5, warden_evidence },
      }),
    );
  const readPriceEvidenceId = async () =>
    /id="(\w+)"/.exec(getText(await client.callTool({ name: "prices.read", arguments: { symbol: "ACME" } })))[1];
  expect(getReasonCodes(await submitOrder())).toContain("evidence_required");
  const previousRunEvidenceId = await readPriceEvidenceId();
  await renewCredential("two");
  expect(getReasonCodes(await submitOrder([previousRunEvidenceId]))).toContain("evidence_invalid");

  const pendingOrder = submitOrder([await readPriceEvidenceId()]);
  const pendingApproval = await waitUntil(async () =>
    (await service.callApi("admin", "GET", "/v1/approvals")).items.find(
      ({ agent: connectAgent }) => connectAgent === "quant",
    ),
  );
  await resolveApproval(service, pendingApproval.id);
  expect(await pendingOrder).toMatchObject({ status: "succeeded", ledger_ref: expect.stringMatching(/^ORD-/) });
  const deploy = await client.callTool({ name: "models.deploy", arguments: { path: "/srv/models/../keys/live" } });
  expect(getReasonCodes(getDecision(deploy))).toContain("path_not_allowed");
});

test.each([
  [["--surface", "payments", "--", "node"], /Specify the caller/],
  [["--listen", "0", "--agent", "a", "--", "node"], /cannot be used with/],
  [["--listen", "0", "--surface", "payments", "--", join(directory, "absent")], /did not list its tools.*ENOENT/],
])("the invalid arguments %j exit 2 with an error message", async (args, message) => {
  const { status, stderr } = await service.runCli(["proxy", ...args]);
  expect(stderr).toMatch(message);
  expect(status).toBe(2);
});
