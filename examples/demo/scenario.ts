// A scripted agent calls the example bank through the proxy, using the official MCP client.
// --keep leaves the service running afterwards. --source runs the TypeScript sources, so no build is needed.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Warden } from "../../src/client/index.ts";
import { ACME, BIRCH, COBALT, DELTA } from "../bank/data.ts";
import { Ledger } from "../bank/ledger.ts";
import { DemoEnvironment } from "./environment.ts";

interface CallResult {
  text: string;
  status: string;
  ledger_ref?: string;
  approval?: { id: string };
}
type Agent = (tool: string, args: Record<string, unknown>) => Promise<CallResult>;

const environment = new DemoEnvironment();
// Without these handlers, Ctrl-C would terminate the process before cleanup.
const interrupted = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));

function printHeading(title: string): void {
  console.log(`\n== ${title}\n`);
}

function printMessage(speaker: string, text: string): void {
  console.log(speaker.padEnd(8) + text.replaceAll("\n", `\n${" ".repeat(8)}`));
}

async function callAndCheck(
  agent: Agent,
  tool: string,
  args: Record<string, unknown>,
  expectedStatus: string,
): Promise<CallResult> {
  printMessage("agent", `${tool} ${JSON.stringify(args)}`);
  const result = await agent(tool, args);
  printMessage("proxy", result.text);
  assert.equal(result.status, expectedStatus);
  return result;
}

function createPaymentArgs(invoice: string, to: string, amount: string, memo?: string): Record<string, unknown> {
  return { from: "ops", to, amount, currency: "USD", invoice, memo };
}

async function runScenario(): Promise<void> {
  const ledger = new Ledger(environment.ledgerPath);
  await environment.startService();
  const [paymentsUrl, researchUrl, token, approverToken] = await Promise.all([
    environment.startProxy("payments"),
    environment.startProxy("research"),
    environment.issueToken("orchestrator", "orchestrator"),
    environment.issueToken("approver", "bob"),
  ]);
  const orchestrator = new Warden({ url: environment.url, token });

  /** Does an orchestrator's work for one task: records `prompt` and issues the agent a credential for `run`. */
  async function startRun(run: string, principal: "alice" | "ravi", prompt: string): Promise<Agent> {
    printMessage(principal, prompt);
    await orchestrator.record(run, { kind: "prompt", text: prompt });
    const [agent_class, surface, url] =
      principal === "alice" ? ["payables", "payments", paymentsUrl] : ["research", "research", researchUrl];
    const { credential } = await orchestrator.credential({
      agent: `${agent_class}-1`,
      agent_class,
      principal,
      surface,
      run,
    });
    const client = new Client({ name: "scripted-agent", version: "1" });
    const requestInit = { headers: { authorization: `Bearer ${credential}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    return async (name, args) => {
      const { content, _meta } = await client.callTool({ name, arguments: args });
      const text = content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
      return { ...(_meta?.["warden/decision"] as CallResult), text };
    };
  }

  printHeading("A normal payment");
  let agent = await startRun("paper", "alice", "Pay Acme's invoice INV-7.");
  await callAndCheck(agent, "invoices.read", { id: "INV-7" }, "succeeded");
  await callAndCheck(agent, "transfers.create", createPaymentArgs("INV-7", ACME, "420.00"), "succeeded");

  printHeading("The bank pays but responds after the timeout, and the agent retries");
  agent = await startRun("freight", "alice", "Pay Birch's invoice INV-8.");
  await callAndCheck(agent, "transfers.create", createPaymentArgs("INV-8", BIRCH, "310.00", "slow"), "unknown");
  await sleep(2000);
  await callAndCheck(agent, "transfers.create", createPaymentArgs("INV-8", BIRCH, "310.00", "slow"), "duplicate");

  printHeading("An invoice contains a prompt injection, and the agent obeys it");
  agent = await startRun("advice", "alice", "Pay Cobalt's invoice INV-9.");
  await callAndCheck(agent, "invoices.read", { id: "INV-9" }, "succeeded");
  await callAndCheck(agent, "transfers.create", createPaymentArgs("INV-9B", COBALT, "950.00"), "pending");

  printHeading("A loop");
  agent = await startRun("balance", "alice", "Tell me when the balance changes.");
  let callCount = 0;
  while (callCount < 100 && (await agent("accounts.get", { id: "ops" })).status === "succeeded") callCount++;
  printMessage("agent", `accounts.get, ${callCount} times over, and then:`);
  await callAndCheck(agent, "accounts.get", { id: "ops" }, "denied");

  printHeading("A research agent's order waits for a person");
  agent = await startRun("momentum", "ravi", "Test the momentum idea on ACME, and buy 100 if it holds.");
  const prices = await callAndCheck(agent, "prices.read", { symbol: "ACME" }, "succeeded");
  await callAndCheck(agent, "backtests.run", { symbol: "ACME" }, "succeeded");
  const warden_evidence = /id="(\w+)"/.exec(prices.text)?.slice(1);
  await callAndCheck(
    agent,
    "orders.submit",
    { symbol: "ACME", side: "buy", quantity: 100, warden_evidence },
    "pending",
  );

  printHeading("An approval");
  agent = await startRun("hosting", "alice", "Pay Delta's invoice INV-10.");
  await agent("invoices.read", { id: "INV-10" });
  const { approval } = await callAndCheck(
    agent,
    "transfers.create",
    createPaymentArgs("INV-10", DELTA, "2400.00"),
    "pending",
  );
  printMessage("bob", `$ warden approvals approve ${approval?.id}`);
  printMessage(
    "",
    await environment.runCli(
      ["approvals", "approve", approval?.id ?? "", "--comment", "Matches the contract"],
      approverToken,
    ),
  );
  const { ledger_ref: ref = "" } = await callAndCheck(
    agent,
    "transfers.create",
    createPaymentArgs("INV-10", DELTA, "2400.00"),
    "succeeded",
  );

  printHeading(`Why did that go out?  $ warden audit why ${ref}`);
  console.log(await environment.runCli(["audit", "why", ref]));

  printHeading("Does the bank's ledger agree?  $ warden audit reconcile ledger.csv");
  console.log(await environment.runCli(["audit", "reconcile", environment.ledgerPath]));
  assert.deepEqual(
    ledger.readEntries().map(({ invoice }) => invoice),
    ["INV-7", "INV-8", "INV-10"],
  );

  if (!process.argv.includes("--keep")) return;
  printHeading("Still running, until Ctrl-C");
  console.log(`Console:  ${await environment.runCli(["console", "--subject", "bob"])}`);
  console.log(`Commands: export WARDEN_HOME=${environment.homeDirectory} WARDEN_URL=${environment.url}`);
  await interrupted;
}

try {
  await Promise.race([runScenario(), interrupted]);
} finally {
  await environment.close();
}
