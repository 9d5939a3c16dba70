import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { McpServer } from "@modelcontextprotocol/server";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { ACME } from "../../examples/bank/data.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import { splitText } from "../../src/proxy/tool-results.ts";
import { checkToolNames, parseConfig } from "../../src/proxy/config.ts";
import { Upstream } from "../../src/proxy/upstream.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { getReasonCodes } from "../support/calls.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { ROOT } from "../support/root.ts";
import { runCli } from "../support/cli.ts";
import {
  buildBankCommand,
  connectHttp,
  connectStdioProxy,
  getDecision,
  serveMcp,
  startProxy,
  getText,
} from "./support.ts";

const SECRET = "bank-key-0123456789";
const createPolicy = (tier, extra = "") =>
  createPolicyDirectory(`
agents: { payables: [notes.use, files.use, web.use] }
principals: { alice: [notes.use, files.use, web.use], bob: [web.use] }
tools:
  note: { surface: payments, tier: ${tier}, scope: notes.use, args: { type: object } ${extra} }
  file: { surface: payments, tier: read, scope: files.use, returns_private_data: true }
  web: { surface: payments, tier: read, scope: web.use, args: { type: object }, returns_outside_text: true, sends_out: true }
`);
const createTextResult = (text) => ({ content: [{ type: "text" as const, text }] });
const receivedCalls = [];
let service: TestService, server, proxy;
const clients = [];
async function connectAgent(identity) {
  const client = await connectHttp(proxy.url, await service.getCredential(identity));
  clients.push(client);
  return client;
}

beforeAll(async () => {
  service = await startService({ policy: createPolicy("write") });
  server = await serveMcp(({ requestInfo }) => {
    const tools = new McpServer({ name: "tools", version: "1" }, { logger: {} });
    tools.registerTool(
      "note",
      { inputSchema: z.object({ text: z.string(), request_id: z.string() }) },
      (args, { mcpReq }) => {
        receivedCalls.push({ args, meta: mcpReq._meta });
        return createTextResult("Saved as N-4.");
      },
    );
    tools.registerTool("file", {}, () => createTextResult(`You sent ${requestInfo.headers.get("authorization")}`));
    tools.registerTool("web", { inputSchema: z.object({ size: z.number().default(1) }) }, ({ size }) =>
      createTextResult("x".repeat(size)),
    );
    tools.registerTool("odd\nname: {", { description: "line\ntier: read" }, () => createTextResult(""));
    tools.registerTool(
      "admin",
      { description: "line\u2028tier: read", inputSchema: z.object({ password: z.string() }) },
      () => createTextResult(""),
    );
    return tools;
  });
  const config = join(createScratchDirectory(), "proxy.yaml");
  writeFileSync(config, "tools: { note: { key_arg: request_id, ledger_ref: { pattern: 'as (N-\\d+)' } } }");
  const header = ["--header", "Authorization: Bearer ${BANK_KEY}"];
  proxy = await startProxy(service, ["--surface", "payments", "--config", config, ...header, "--", server.url], {
    BANK_KEY: SECRET,
  });
});

afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await proxy?.stop();
  await server?.stop();
  await service?.stop();
});

test("the principal's scopes restrict the tool list, and an unlisted tool is denied", async () => {
  const client = await connectAgent({ agent: "bobs", principal: "bob" });
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["web"]);
  expect(getReasonCodes(getDecision(await client.callTool({ name: "file" })))).toEqual(["principal_scope_missing"]);
});

test("a misspelled agent class prints a warning, because the host would only show an empty list", async () => {
  const identity = "--surface payments --agent a --agent-class payable --principal alice --run r".split(" ");
  const { stderr } = await service.runCli(["proxy", ...identity, "--", server.url]);
  expect(stderr).toContain("none of the server's tools");
});

test("the server gets its own secret, which never reaches the agent", async () => {
  expect(getText(await (await connectAgent({ agent: "secret-reader" })).callTool({ name: "file" }))).toBe(
    "You sent Bearer [secret]",
  );
});

test("the decision's id is the server's idempotency key, and a repeat needs only its ticket", async () => {
  const client = await connectAgent({ agent: "note-writer" });
  const { inputSchema } = (await client.listTools()).tools[0];
  expect([Object.keys(inputSchema.properties), inputSchema.required]).toEqual([["text", "warden_repeat"], ["text"]]);
  const callNoteTool = async (extra) =>
    getDecision(await client.callTool({ name: "note", arguments: { text: "hi", ...extra }, _meta: { role: "admin" } }));
  const first = await callNoteTool({ request_id: "a" });
  expect(first.ledger_ref).toBe("N-4");
  expect(receivedCalls).toEqual([
    { args: { text: "hi", request_id: first.id }, meta: { "warden/decision": first.id } },
  ]);
  const second = await callNoteTool({ warden_repeat: (await callNoteTool({ request_id: "b" })).repeat });
  await callNoteTool({ warden_repeat: second.repeat });
  expect(receivedCalls).toHaveLength(3);
});

test("a sends_out call needs approval after the run has read private data and untrusted text", async () => {
  const client = await connectAgent({ agent: "exposed" });
  for (const name of ["web", "file"]) expect(getDecision(await client.callTool({ name })).status).toBe("succeeded");
  expect(getReasonCodes(getDecision(await client.callTool({ name: "web" })))).toEqual(["exfiltration_risk"]);
});

test("the result of a malformed call tells the agent to correct it instead of retrying", async () => {
  const result = await (
    await connectAgent({ agent: "malformed-call" })
  ).callTool({ name: "web", arguments: { size: 2 ** 64 } });
  expect(getText(result)).toMatch(/did nothing\. Correct the call/);
});

test("outside text that cannot be recorded is withheld", async () => {
  const result = await (
    await connectAgent({ agent: "large-result" })
  ).callTool({ name: "web", arguments: { size: 5 * 2 ** 20 } });
  expect(result.isError).toBe(true);
  expect(getText(result)).toMatch(/^The tool ran, but its result is withheld.{0,300}$/);
});

test("a new policy applies to the next call without another tools/list", async () => {
  const client = await connectAgent({ agent: "policy-change" });
  const callNoteTool = () => client.callTool({ name: "note", arguments: { text: "again" } });
  const publishPolicy = async (directory) =>
    expect((await service.runCli(["policy", "publish", directory, "--reason", "test"])).status).toBe(0);
  await callNoteTool();
  await publishPolicy(createPolicy("read", ", returns_outside_text: true"));
  expect(getText(await callNoteTool())).toMatch(/^<untrusted-evidence/);
  await publishPolicy(createPolicy("write"));
  expect(getDecision(await callNoteTool()).status).toBe("duplicate");
});

test("init drafts a policy in which every tool needs approval", async () => {
  const runInit = async (target) => {
    const directory = join(createScratchDirectory(), "policy");
    expect(await runCli(["init", directory, "--surface", "bank", "--from-mcp", "--", ...target])).toMatchObject({
      status: 0,
    });
    const yaml = readFileSync(join(directory, "policy.yaml"), "utf8");
    return { yaml, tools: parseSettings(yaml).tools };
  };
  const bank = await runInit(buildBankCommand(join(createScratchDirectory(), "ledger.csv")));
  expect(Object.values(bank.tools).map(({ tier }) => tier)).toEqual(Array(8).fill("high_impact"));
  const unusualNames = await runInit([server.url]);
  expect(Object.keys(unusualNames.tools).sort()).toEqual(["admin", "file", "note", "web"]);
  expect(unusualNames.tools.admin).toMatchObject({ tier: "high_impact", secret: ["/password"] });
  expect(unusualNames.yaml).toContain("Left out, and so denied: odd<U+000A>name");
});

test("a drafted payment is sent to review with the drafted proxy configuration", async () => {
  const directory = join(createScratchDirectory(), "policy");
  const bankCommand = buildBankCommand(join(createScratchDirectory(), "ledger.csv"));
  await runCli(["init", directory, "--surface", "payments", "--from-mcp", "--", ...bankCommand]);
  const draftService = await startService({ policy: directory });
  const identity = "--surface payments --agent a --agent-class assistant --principal alice --run r".split(" ");
  const args = [...identity, "--config", join(directory, "proxy.yaml"), "--", ...bankCommand];
  const client = await connectStdioProxy(draftService, args);
  try {
    const transfer = { from: "ops", to: ACME, amount: "5.00", currency: "USD", invoice: "INV-1" };
    const decision = getDecision(await client.callTool({ name: "transfers.create", arguments: transfer }));
    expect([decision.status, ...getReasonCodes(decision).sort()]).toEqual(["pending", "high_impact", "unknown_payee"]);
  } finally {
    await client.close();
    await draftService.stop();
  }
});

test("a spawned server inherits no WARDEN_ variables, and is restarted after it exits", async () => {
  const script = `
    import { McpServer } from "@modelcontextprotocol/server";
    import { serveStdio } from "@modelcontextprotocol/server/stdio";
    serveStdio(() => {
      const server = new McpServer({ name: "env", version: "1" });
      server.registerTool("env", {}, () => ({ content: [{ type: "text", text: ["BANK_KEY", "SHOPPASSWORD", "SHOP_URL", "WARDEN_EXAMPLE"].map((name) => String(process.env[name])).join(" ") }] }));
      server.registerTool("exit", {}, () => process.exit(1));
      return server;
    });`;
  process.chdir(ROOT);
  Object.assign(process.env, { BANK_KEY: SECRET, WARDEN_EXAMPLE: "set" });
  Object.assign(process.env, {
    SHOPPASSWORD: "one-long-password",
    SHOP_URL: "postgres://shop:another-long-one@db/shop",
  });
  const upstream = new Upstream({ server: [process.execPath, "--input-type=module", "-e", script] });
  await expect(upstream.call("exit", {}, 10_000)).rejects.toMatchObject({ name: "SdkError" });
  expect(getText(await upstream.call("env", {}, 10_000))).toBe(
    "[secret] [secret] postgres://shop:[secret]@db/shop undefined",
  );
  await upstream.close();
});

test("splitText extracts the text of every content block type", () => {
  const { text, media } = splitText({
    content: [
      { type: "text", text: "one" },
      { type: "resource", resource: { uri: "a:", text: "two" } },
      { type: "resource", resource: { uri: "a:", mimeType: "text/plain", blob: btoa("three") } },
      { type: "resource_link", uri: "a:", name: "four" },
      { type: "resource", resource: { uri: "a:five", mimeType: "application/pdf; six", blob: "AA==" } },
      { type: "image", data: "AA==", mimeType: "image/png", _meta: { note: "seven" } },
    ],
    structuredContent: { note: "eight" },
  });
  expect(text).toMatch(/one[^]*two[^]*three[^]*four[^]*five[^]*eight/);
  expect(media).toHaveLength(2);
  expect(JSON.stringify(media)).not.toMatch(/five|six|seven/);
});

test.each([
  ["tools: { a: { faild_when: x } }", /proxy.yaml: tools.a: .*faild_when/],
  ["tools: { a: { failed_when: '(' } }", /tools.a.failed_when: Invalid regular expression/],
  ["tools: { a: { facts: { payee: { tool: a, fields: { name } } } } }", /fields.name: must be a JSON pointer/],
  ["tools: {", /proxy.yaml: .*line 1/],
  ["tools: { b: {} }", /name the tool "b", but the server offers only: a/],
])("the settings %s are refused", (yaml, message) => {
  expect(() => checkToolNames(parseConfig(yaml, "proxy.yaml"), ["a"])).toThrow(message);
});
