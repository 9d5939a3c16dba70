// Serves the bank over stdio, or with --port over Streamable HTTP on loopback.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createBank, type TransferInterceptor } from "./bank.ts";
import { Ledger } from "./ledger.ts";

const { values } = parseArgs({
  options: { ledger: { type: "string", default: "ledger.csv" }, port: { type: "string" } },
});
const ledger = new Ledger(values.ledger);

/** A transfer with the memo "slow" executes immediately, but its response is delayed by three seconds. */
const delaySlowTransfers: TransferInterceptor = async (pay, memo) => {
  const result = pay();
  if (memo === "slow") await sleep(3000);
  return result;
};

if (values.port === undefined) serveStdio(() => createBank(ledger, delaySlowTransfers));
else {
  const handleRequest = toNodeHandler(createMcpHandler(() => createBank(ledger, delaySlowTransfers)));
  const server = createServer((request, response) => void handleRequest(request, response));
  server.listen(Number(values.port), "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`);
  });
}
