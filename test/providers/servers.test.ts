import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { connectHttp, getDecision, getText, resolveApproval, startProxy } from "../proxy/support.ts";
import { getReasonCodes } from "../support/calls.ts";
import { runCli } from "../support/cli.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { PROVIDERS, type Provider } from "./providers.ts";

/** `refuse` rejects a payment. `outage` executes it, and then responds with status 500. */
type MockMode = "accept" | "refuse" | "outage";

async function startMock(provider: Provider) {
  const mock = { mode: "accept" as MockMode, paymentIds: [] as string[], port: 0, server: createServer() };
  mock.server.on("request", async (request, response) => {
    const { pathname: path, searchParams: query } = new URL(request.url, "http://mock");
    const bodyText = await readText(request);
    const body = bodyText.startsWith("{") ? JSON.parse(bodyText) : {};
    const mockRequest = { path, query, body, paymentCount: mock.paymentIds.length };
    const sendJson = (status: number, json: unknown) =>
      response
        .writeHead(status, { "content-type": "application/json", "stripe-should-retry": "false" })
        .end(JSON.stringify(json));
    if (request.method === "GET" || !provider.paymentRoute.test(path)) {
      const data = provider.read(mockRequest);
      return sendJson(data ? 200 : 404, data ?? {});
    }
    if (mock.mode === "refuse") return sendJson(provider.refusal.status, provider.refusal.body);
    const id = crypto.randomUUID();
    mock.paymentIds.push(id);
    if (mock.mode === "outage") return sendJson(500, provider.outageBody);
    return sendJson(200, provider.createPayment(id, mockRequest));
  });
  await once(mock.server.listen(0, "127.0.0.1"), "listening");
  mock.port = (mock.server.address() as { port: number }).port;
  return mock;
}

describe.each(PROVIDERS)("the $preset server behind the proxy", (provider) => {
  let service: TestService, mock: Awaited<ReturnType<typeof startMock>>, proxy, client, isFailureVerified: boolean;
  const sendPayment = async (index: number, amount: number, mode: MockMode = "accept") => {
    mock.mode = mode;
    const result = await client.callTool(provider.createCall(index, amount));
    return { ...getDecision(result), text: getText(result) };
  };
  const listOpenHoldIds = async () =>
    (await service.callApi("admin", "GET", "/v1/holds?state=open")).items.map(({ id }) => id);

  beforeAll(async () => {
    const policy = join(createScratchDirectory(), "policy");
    expect(await runCli(["init", policy, "--preset", provider.preset])).toMatchObject({ status: 0 });
    const configPath = join(policy, "proxy.yaml");
    const config = await readFile(configPath, "utf8");
    isFailureVerified = config.includes("verify_failure");
    await writeFile(configPath, config.replace("after: 5m", "after: 1s"));
    [service, mock] = await Promise.all([startService({ policy }), startMock(provider)]);
    const options = ["--surface", provider.preset, "--config", configPath];
    const env = { ...provider.env, MOCK_PORT: String(mock.port) };
    proxy = await startProxy(service, [...options, "--", ...provider.command], env);
    const credential = await service.getCredential({ agent_class: "assistant", surface: provider.preset });
    client = await connectHttp(proxy.url, credential);
  });

  afterAll(async () => {
    await client?.close();
    await proxy?.stop();
    mock?.server.close().closeAllConnections();
    await service?.stop();
  });

  test("a small payment is executed once, and its resend is not executed", async () => {
    const first = await sendPayment(1, 25);
    expect(first).toMatchObject({ status: "succeeded", ledger_ref: mock.paymentIds[0] });
    expect(await sendPayment(1, 25)).toMatchObject({ status: "duplicate", original: { id: first.id } });
    expect(mock.paymentIds).toHaveLength(1);
  });

  test("a large payment is executed only after approval", async () => {
    const previousCount = mock.paymentIds.length;
    const pending = await sendPayment(8, 8000);
    expect([pending.status, ...getReasonCodes(pending)]).toEqual(["pending", "approval_required"]);
    expect(pending.text).toContain("USD 8,000.00");
    expect(mock.paymentIds).toHaveLength(previousCount);
    await resolveApproval(service, pending.approval.id);
    expect(await sendPayment(8, 8000)).toMatchObject({ status: "succeeded" });
    expect(mock.paymentIds).toHaveLength(previousCount + 1);
  });

  test("a refusal releases the hold, so that the payment can be sent again", async () => {
    expect(await sendPayment(3, 30, "refuse")).toMatchObject({ status: isFailureVerified ? "unknown" : "failed" });
    await waitUntil(async () => (await listOpenHoldIds()).length === 0);
    expect(await sendPayment(3, 30)).toMatchObject({ status: "succeeded" });
  });

  test("status 500 after the payment keeps the hold, so that a resend is not executed", async () => {
    const previousCount = mock.paymentIds.length;
    const first = await sendPayment(4, 35, "outage");
    expect(first).toMatchObject({ status: "unknown" });
    expect(await listOpenHoldIds()).toEqual([first.id]);
    expect(await sendPayment(4, 35)).toMatchObject({ status: "duplicate" });
    expect(mock.paymentIds).toHaveLength(previousCount + 1);
  });
});
