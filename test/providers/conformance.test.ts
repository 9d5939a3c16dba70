import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Server } from "@modelcontextprotocol/server";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serveMcp, startProxy } from "../proxy/support.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";

const SUITE = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
/** The scenarios of the features that the proxy does not forward, because they would bypass the gate. */
const UNFORWARDED_SCENARIO = /resources|prompts|completion|logging|sampling|elicitation/;

const text = { type: "text", text: "This is a simple text response for testing." };
const image = { type: "image", data: "AA==", mimeType: "image/png" };
const resource = { type: "resource", resource: { uri: "test://resource", mimeType: "text/plain", text: "Content" } };
const RESULTS = {
  test_simple_text: { content: [text] },
  test_image_content: { content: [image] },
  test_audio_content: { content: [{ type: "audio", data: "AA==", mimeType: "audio/wav" }] },
  test_embedded_resource: { content: [resource] },
  test_multiple_content_types: { content: [text, image, resource] },
  test_error_handling: { content: [text], isError: true },
  test_tool_with_progress: { content: [text] },
  test_reconnection: { content: [text] },
  json_schema_2020_12_tool: { content: [text] },
};
const INPUT_SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object" as const,
  $defs: { address: { type: "object", properties: { street: { type: "string" }, city: { type: "string" } } } },
  properties: { name: { type: "string" }, address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

function createToolServer() {
  const server = new Server({ name: "conformance", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({
    tools: Object.keys(RESULTS).map((name) => ({ name, description: name, inputSchema: INPUT_SCHEMA })),
  }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
      await sleep(50);
    }
    return RESULTS[params.name];
  });
  return server;
}

let service: TestService, toolServer, proxy;
/** The suite cannot send a bearer token, so this forwards its requests with the agent's credential. */
const forwarder = createServer(async (request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${await service.getCredential()}` };
  const forwardedRequest = httpRequest(proxy.url, { method: request.method, headers }, (proxyResponse) =>
    proxyResponse.pipe(response.writeHead(proxyResponse.statusCode, proxyResponse.headers)),
  );
  request.pipe(forwardedRequest).on("error", () => response.destroy());
});

beforeAll(async () => {
  const entry = { surface: "payments", tier: "read", scope: "tests.read", args: { type: "object" } };
  const tools = Object.fromEntries(Object.keys(RESULTS).map((name) => [name, entry]));
  const policy = { agents: { payables: ["tests.read"] }, principals: { alice: ["tests.read"] }, tools };
  service = await startService({ policy: createPolicyDirectory(JSON.stringify(policy)) });
  toolServer = await serveMcp(createToolServer);
  proxy = await startProxy(service, ["--surface", "payments", "--", toolServer.url]);
  await once(forwarder.listen(0, "127.0.0.1"), "listening");
});

afterAll(async () => {
  forwarder.close().closeAllConnections();
  await proxy?.stop();
  await toolServer?.stop();
  await service?.stop();
});

test("the proxy passes MCP's conformance scenarios for every feature that it serves", async () => {
  const url = `http://127.0.0.1:${(forwarder.address() as { port: number }).port}/mcp`;
  const output = await new Promise<string>((resolve) =>
    execFile(process.execPath, [SUITE, "server", "--url", url, "--suite", "all"], (_, stdout) => resolve(stdout)),
  );
  const scenarios = [...output.matchAll(/^\S+ ([\w-]+): \d+ passed, (\d+) failed$/gm)];
  const servedScenarios = scenarios.filter(([, name]) => !UNFORWARDED_SCENARIO.test(name));
  expect([scenarios.length, servedScenarios.length]).toEqual([32, 14]);
  expect(servedScenarios.filter(([, , failureCount]) => failureCount !== "0").map(([line]) => line)).toEqual([]);
});
