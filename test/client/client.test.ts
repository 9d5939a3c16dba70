import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import { context, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import express from "express";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { explain, guardRoute, NotExecuted, NoVerdict, Warden } from "../../src/client/index.ts";
import { resolveTraceparent } from "../../src/client/tracing.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { waitUntil } from "../support/wait.ts";
import { ROOT } from "../support/root.ts";
import { startService, type TestService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";

let service: TestService, warden: Warden, relayedClient: Warden;
let agentCount = 0;
/** Selects the network fault that `relay` injects into a request for `path`. */
let selectFault: (path: string) => "drop request" | "drop response" | "web page" | undefined;

const relay = createServer(async (request, response) => {
  const fault = selectFault(request.url);
  if (fault === "drop request") return request.socket.destroy();
  if (fault === "web page") return response.end("<h1>Sign in</h1>");
  const body = Buffer.concat(await request.toArray());
  const reply = await service.sendRequest(request.method, request.url, service.getToken("tool-server"), body);
  if (fault === "drop response") request.socket.destroy();
  else response.writeHead(reply.status).end(JSON.stringify(reply.body));
});
const listenOnLoopback = async (server) => (
  await once(server.listen(0, "127.0.0.1"), "listening"),
  `http://127.0.0.1:${server.address().port}`
);

async function createPaymentCall(amount = "10.00") {
  const { tool, args, idempotency_key: key, facts } = createTransfer(amount);
  return {
    tool,
    args,
    key,
    facts: () => facts,
    credential: await service.getCredential({ agent: `agent-${agentCount++}` }),
  };
}
const getOriginalState = async (call) => ((await warden.run(call, () => "again")).decision as any).original?.state;

beforeAll(async () => {
  service = await startService();
  process.env.WARDEN_OUTBOX = createScratchDirectory();
  const token = await service.getToken("tool-server");
  warden = new Warden({ url: service.url, token: () => token });
  relayedClient = new Warden({ url: await listenOnLoopback(relay), token, retryForMs: 600 });
});

afterAll(async () => {
  relay.close().closeAllConnections();
  await service?.stop();
});

test("a guarded function runs once among parallel calls, and its reference is reported", async () => {
  const { tool, args, facts, ...callOptions } = await createPaymentCall();
  const executePayment = jest.fn((_args, { id }) => ({ ref: `TX-${id}` }));
  const guarded = warden.guard(tool, executePayment, { facts, ledgerRef: ({ ref }) => ref });
  const results = await Promise.all([1, 2, 3, 4].map(() => guarded(args, callOptions)));
  const succeeded = results.find(({ status }) => status === "succeeded");
  expect(executePayment.mock.calls.map(([receivedArgs]) => receivedArgs)).toEqual([args]);
  expect(explain(await guarded(args, callOptions))).toContain(`reference "TX-${succeeded.decision.id}"`);
});

test("a call with no credential throws no_credential", async () => {
  const call = { ...(await createPaymentCall()), credential: undefined };
  await expect(warden.run(call, jest.fn())).rejects.toMatchObject({ code: "no_credential" });
});

test("a denied call does not run the tool", async () => {
  const executePayment = jest.fn();
  const result = await warden.run({ ...(await createPaymentCall()), facts: undefined }, executePayment);
  expect(explain(result)).toMatch(/^Denied[^]*missing_fact/);
  expect(executePayment).not.toHaveBeenCalled();
});

test("only NotExecuted is a failure", async () => {
  const [ambiguousCall, declinedCall] = [await createPaymentCall(), await createPaymentCall()];
  expect((await warden.run(ambiguousCall, () => Promise.reject(new Error("ECONNRESET")))).status).toBe("unknown");
  expect(await getOriginalState(ambiguousCall)).toBe("unknown");
  expect((await warden.run(declinedCall, () => Promise.reject(new NotExecuted("Declined")))).status).toBe("failed");
  expect((await warden.run(declinedCall, () => "paid")).status).toBe("succeeded");
});

test("the result is unknown after a timeout, until the tool finishes", async () => {
  const call = { ...(await createPaymentCall()), timeoutMs: 20 };
  let finishTool, toolSignal;
  const result = await warden.run(
    call,
    (_, { signal }) => new Promise((resolve) => ([finishTool, toolSignal] = [resolve, signal])),
  );
  expect([result.status, toolSignal.aborted, await getOriginalState(call)]).toEqual(["unknown", true, "unknown"]);
  finishTool();
  await waitUntil(async () => (await getOriginalState(call)) === "succeeded");
});

test("run waits for approval and fetches the facts again before the second decision", async () => {
  const call = await createPaymentCall("2000.00");
  const { decision } = await warden.run(call, () => "early");
  const facts = jest.fn(call.facts);
  let polled;
  selectFault = (path) => void (polled ||= path.startsWith("/v1/approvals/"));
  const waiting = relayedClient.run({ ...call, facts, waitMs: 60_000 }, () => "paid");
  await waitUntil(() => polled);
  await service.callApi("approver", "POST", `/v1/approvals/${(decision as any).approval.id}/approve`, {});
  expect(await waiting).toMatchObject({ status: "succeeded", value: "paid" });
  expect(facts).toHaveBeenCalledTimes(2);
});

test("the result is pending when waitMs elapses", async () => {
  expect((await warden.run({ ...(await createPaymentCall("2000.00")), waitMs: 10 }, () => "paid")).status).toBe(
    "pending",
  );
});

test("a lost allow response is retried with the same attempt id", async () => {
  let droppedCount = 0;
  selectFault = () => (droppedCount++ < 2 ? "drop response" : undefined);
  expect((await relayedClient.run(await createPaymentCall(), () => "paid")).status).toBe("succeeded");
});

test.each(["drop request", "drop response", "web page"] as const)(
  "%s: nothing runs, and the key works once afterwards",
  async (fault) => {
    const [call, executePayment] = [await createPaymentCall(), jest.fn()];
    selectFault = () => fault;
    await expect(relayedClient.run(call, executePayment)).rejects.toThrow(NoVerdict);
    expect(executePayment).not.toHaveBeenCalled();
    selectFault = () => undefined;
    await Promise.all([relayedClient.run(call, executePayment), relayedClient.run(call, executePayment)]);
    expect(executePayment).toHaveBeenCalledTimes(1);
  },
);

test("a result that cannot be delivered is returned, and delivered later", async () => {
  const call = await createPaymentCall();
  selectFault = (path) => (path.endsWith("/result") ? "drop request" : undefined);
  expect(await relayedClient.run(call, () => "paid")).toMatchObject({
    status: "succeeded",
    reportError: { code: "unavailable" },
  });
  selectFault = () => undefined;
  await waitUntil(async () => (await getOriginalState(call)) === "succeeded");
});

test("a reference that is too long still settles the hold", async () => {
  const call = await createPaymentCall();
  const result = await warden.run({ ...call, ledgerRef: () => "x".repeat(300) }, () => "paid");
  expect(result).toMatchObject({ status: "succeeded", reportError: { status: 400 } });
  await waitUntil(async () => (await getOriginalState(call)) === "succeeded");
});

test("aborting during the decision releases the idempotency key", async () => {
  const [call, executePayment, abortController] = [await createPaymentCall(), jest.fn(), new AbortController()];
  selectFault = () => void abortController.abort();
  expect((await relayedClient.run({ ...call, signal: abortController.signal }, executePayment)).status).toBe("failed");
  expect(executePayment).not.toHaveBeenCalled();
});

test("a NaN argument and an invalid credential are rejected", async () => {
  const call = await createPaymentCall();
  await expect(warden.run({ ...call, args: { ...call.args, amount: NaN } }, () => {})).rejects.toThrow(
    '"amount" is NaN',
  );
  await expect(warden.run({ ...call, credential: "x" }, () => {})).rejects.toMatchObject({ status: 401 });
});

test("the client imports only itself and Node", () => {
  const modules = new Set([join(ROOT, "src/client/index.ts")]);
  for (const file of modules) {
    if (!file.startsWith(ROOT)) continue;
    for (const [, name] of readFileSync(file, "utf8").matchAll(/(?:from |import\(?\s?)"([^"]+)"/g))
      modules.add(name.startsWith(".") ? join(dirname(file), name) : name);
  }
  expect(modules).toContain("node:http");
  expect(
    [...modules].filter((name) => !name.startsWith("node:") && !name.startsWith(join(ROOT, "src/client"))),
  ).toEqual([]);
});

test("a credential provider renews after half the lifetime, and keeps a valid credential during an outage", async () => {
  const orchestrator = new Warden({ url: service.url, token: await service.getToken("orchestrator") });
  const identity = { agent: "a", agent_class: "payables", principal: "alice", surface: "payments", run: "r" };
  const getCredential = orchestrator.createCredentialProvider(identity);
  const [firstCredential, startMs] = [await getCredential(), Date.now()];
  expect(await getCredential()).toBe(firstCredential);
  const clock = jest.spyOn(Date, "now").mockReturnValue(startMs + 451_000);
  try {
    const secondCredential = await getCredential();
    expect(secondCredential).not.toBe(firstCredential);
    jest.spyOn(orchestrator, "credential").mockRejectedValue(new NoVerdict("unavailable", "No response.", 503));
    clock.mockReturnValue(startMs + 1_000_000);
    expect(await getCredential()).toBe(secondCredential);
    clock.mockReturnValue(startMs + 1_400_000);
    await expect(getCredential()).rejects.toMatchObject({ code: "unavailable" });
  } finally {
    clock.mockRestore();
  }
});

test("the active OpenTelemetry span is the default traceparent", () => {
  const span = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7", traceFlags: 1 };
  expect(resolveTraceparent(undefined)).toBeUndefined();
  context.setGlobalContextManager({ active: () => trace.setSpanContext(ROOT_CONTEXT, span), disable() {} } as any);
  expect(resolveTraceparent(undefined)).toBe(`00-${span.traceId}-${span.spanId}-01`);
  context.disable();
});

describe("Express", () => {
  let url, server, handler;
  beforeAll(async () => {
    const guard = guardRoute(warden, "transfers.create", { facts: () => createTransfer("1").facts });
    server = createServer(
      express().post("/accounts/:from/transfers", express.json(), guard, (...args) => handler(...args)),
    );
    url = await listenOnLoopback(server);
  });
  afterAll(() => server.close().closeAllConnections());

  async function postTransfer({ credential, key, args: { from, ...body } }, query = "", signal?) {
    const headers = {
      authorization: `Bearer ${credential}`,
      "idempotency-key": key,
      "content-type": "application/json",
    };
    const response = await fetch(`${url}/accounts/${from}/transfers${query}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      signal,
    });
    return { status: response.status, body: await response.text() };
  }

  test("the handler runs once for an allow, and never for another outcome", async () => {
    handler = jest.fn(
      (_, response: any) => ((response.locals.warden.ledgerRef = "TX-1"), response.status(201).json({})),
    );
    const call = await createPaymentCall();
    expect((await postTransfer(call)).status).toBe(201);
    await waitUntil(async () => (await postTransfer(call)).body.includes("TX-1"));
    expect((await postTransfer(call)).status).toBe(409);
    expect((await postTransfer(await createPaymentCall("2000.00"))).status).toBe(428);
    expect((await postTransfer(await createPaymentCall(), "?fee=9")).status).toBe(403);
    expect((await postTransfer(await createPaymentCall(), "?amount=9000")).status).toBe(400);
    expect((await postTransfer({ ...call, credential: "" })).status).toBe(401);
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test("a handler error is reported as unknown, and notExecuted releases the key", async () => {
    const [ambiguousCall, declinedCall] = [await createPaymentCall(), await createPaymentCall()];
    handler = () => Promise.reject(Object.assign(new Error("Timeout"), { status: 408 }));
    await postTransfer(ambiguousCall);
    await waitUntil(async () => (await getOriginalState(ambiguousCall)) === "unknown");
    handler = (_, response) => ((response.locals.warden.notExecuted = true), response.status(402).end());
    await postTransfer(declinedCall);
    await waitUntil(async () => (await postTransfer(declinedCall)).status === 402);
  });

  test("the result is reported when the handler finishes after the client disconnects", async () => {
    const [call, abortController] = [await createPaymentCall(), new AbortController()];
    handler = (_, response) => (response.once("close", () => response.json({})), abortController.abort());
    await expect(postTransfer(call, "", abortController.signal)).rejects.toThrow();
    await waitUntil(async () => (await getOriginalState(call)) === "succeeded");
  });
});
