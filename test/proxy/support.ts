import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI } from "../support/cli.ts";
import { ROOT } from "../support/root.ts";
import type { TestService } from "../support/service.ts";

export const POLICY = join(ROOT, "examples/policy");
export const CONFIG = ["--config", join(ROOT, "examples/bank/proxy.yaml")];
export const buildBankCommand = (ledger: string) => [
  process.execPath,
  join(ROOT, "examples/bank/server.ts"),
  "--ledger",
  ledger,
];

export type NegotiationMode = "legacy" | "auto";
export const getDecision = (result): any => result._meta["warden/decision"];
export const getText = (result): string => result.content.map(({ text }) => text).join("\n");

const buildProxyEnv = (service: TestService) => ({
  PATH: process.env.PATH!,
  WARDEN_HOME: service.home,
  WARDEN_URL: service.url,
});

/** Serves an MCP server from this process, on loopback. */
export async function serveMcp(factory) {
  const handleRequest = toNodeHandler(createMcpHandler(factory));
  const server = createServer((request, response) => void handleRequest(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as { port: number };
  return {
    server,
    url: `http://127.0.0.1:${port}/mcp`,
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
    start: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
}

/** Starts `warden proxy --listen` as a child process. */
export async function startProxy(service: TestService, args: string[], env = {}) {
  const child = spawn(process.execPath, [...CLI, "proxy", "--json", "--listen", "0", ...args], {
    env: { ...buildProxyEnv(service), ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const [line] = await once(createInterface(child.stdout), "line");
  const { url } = JSON.parse(line);
  if (!url) throw new Error(line);
  return { url: url as string, stop: (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), exited) };
}

export async function connectHttp(url: string, credential = "", mode: NegotiationMode = "auto") {
  const client = new Client({ name: "agent", version: "1" }, { versionNegotiation: { mode } });
  const headers = { authorization: `Bearer ${credential}` };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

export async function connectStdio([command = "", ...args]: string[], env = {}, mode: NegotiationMode = "legacy") {
  const client = new Client({ name: "agent", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport({ command, args, env, stderr: "ignore" }));
  return client;
}

/** `warden proxy` over stdio, started by the client as an MCP host would. */
export function connectStdioProxy(service: TestService, args: string[], mode?: NegotiationMode, env = {}) {
  return connectStdio([process.execPath, ...CLI, "proxy", ...args], { ...buildProxyEnv(service), ...env }, mode);
}

export function resolveApproval(service: TestService, id: string, approver = "bob", action = "approve", body = {}) {
  return service.sendRequest("POST", `/v1/approvals/${id}/${action}`, service.getToken("approver", approver), body);
}
