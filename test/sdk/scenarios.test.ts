import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse } from "yaml";
import { createTransfer } from "../support/calls.ts";
import { ROOT } from "../support/root.ts";
import { createIdentity, type TestService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { PYTHON, startClientEnvironment } from "./environment.ts";

const DIRECTORY = join(ROOT, "test/sdk");
const SCENARIOS: any[] = parse(readFileSync(join(DIRECTORY, "scenarios.yaml"), "utf8"));
const DRIVERS = {
  TypeScript: [process.execPath, "driver.ts"],
  "Python sync": [PYTHON, "driver.py", "sync"],
  "Python async": [PYTHON, "driver.py", "async"],
};

let service: TestService, env: Record<string, string>;
let fault: { kind: string; path: string; count?: number } | null = null;
let requests: IncomingMessage[] = [];
let agentCount = 0;

const relay = createServer(async (request, response) => {
  requests.push(request);
  const isFaulty = fault && request.url.includes(fault.path) && (fault.count === undefined || fault.count-- > 0);
  const kind = isFaulty ? fault.kind : undefined;
  if (kind === "drop request") return request.socket.destroy();
  if (kind === "web page") return response.end("<h1>Sign in</h1>");
  if (kind === "overload") return response.writeHead(503).end();
  const token = request.headers.authorization.slice("Bearer ".length);
  const reply = await service.sendRequest(request.method, request.url, token, Buffer.concat(await request.toArray()));
  if (kind === "drop response") request.socket.destroy();
  else response.writeHead(reply.status).end(JSON.stringify(reply.body));
});

function createBatch(size: number) {
  const transfers = Array.from({ length: size }, () => createTransfer("10.00"));
  const [{ idempotency_key, facts }] = transfers;
  return {
    tool: "payouts.create",
    args: { payouts: transfers.map(({ args }) => args) },
    idempotency_key,
    facts: { account: facts.account, items: transfers.map(() => ({ payee: facts.payee })) },
  };
}

function startDriver([command, ...args]: string[]) {
  const child = spawn(command, args, {
    cwd: DIRECTORY,
    env: { ...process.env, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const closed = once(child, "close");
  return {
    async sendCommand(body: object) {
      child.stdin.write(`${JSON.stringify(body)}\n`);
      return JSON.parse((await lines.next()).value);
    },
    kill: () => (child.kill("SIGKILL"), closed),
  };
}

beforeAll(async () => {
  ({ service, env } = await startClientEnvironment());
  await once(relay.listen(0, "127.0.0.1"), "listening");
  env.WARDEN_URL = `http://127.0.0.1:${(relay.address() as AddressInfo).port}`;
});

afterAll(async () => {
  relay.close().closeAllConnections();
  await service?.stop();
});

describe.each(Object.entries(DRIVERS))("%s", (_name, driverCommand) => {
  let driver: ReturnType<typeof startDriver>;
  beforeAll(() => void (driver = startDriver(driverCommand)));
  afterAll(() => driver.kill());

  test.each(SCENARIOS)("$name", async ({ amount = "10.00", batch_size: batchSize, steps }) => {
    const agent = `agent-${agentCount++}`;
    const identity = createIdentity({ agent });
    const credential = await service.getCredential({ agent });
    const call = batchSize ? createBatch(batchSize) : createTransfer(amount);
    let decision;
    fault = null;
    for (const step of steps) {
      if ("fault" in step) fault = step.fault && { ...step.fault };
      if (step.finish) await driver.sendCommand({ finish: true });
      if (step.restart) driver = await driver.kill().then(() => startDriver(driverCommand));
      if (step.result) await service.reportResult(decision.id, step.result);
      if (step.stored_items) {
        // Repeating the first result changes nothing, and the response has the state of every item.
        const body = { items: step.stored_items.map(({ state }, index) => (index === 0 ? { status: state } : null)) };
        const { items } = await service.callApi("tool-server", "POST", `/v1/decisions/${decision.id}/result`, body);
        expect(items).toEqual(step.stored_items);
      }
      if (step.state)
        await waitUntil(
          async () => (await service.decide(call, { agent, run: crypto.randomUUID() })).original?.state === step.state,
        );
      if (!step.run) continue;

      requests = [];
      const pendingResult = driver.sendCommand({ call, identity, options: { credential, ...step.run } });
      if (step.run.approve) {
        await waitUntil(() => requests.some(({ url }) => url.startsWith("/v1/approvals/")));
        await service.callApi("approver", "POST", `/v1/approvals/${decision.approval.id}/approve`, {});
      }
      const result = await pendingResult;
      decision = result.decision;
      expect({ ...result, text: result.text?.replace(/dec_[\w-]+/, "ID") }).toMatchObject(step.expect ?? {});
      if (step.text_pattern) expect(result.text).toMatch(new RegExp(step.text_pattern));
      const findRequests = (path: string) => requests.filter(({ url }) => url === path);
      if ("traceparent" in step)
        expect(findRequests("/v1/decide")[0].headers.traceparent ?? null).toBe(step.traceparent);
      if (step.credential_requests) expect(findRequests("/v1/credentials")).toHaveLength(step.credential_requests);
    }
  });
});
