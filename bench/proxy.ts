// Measures the latency that the proxy adds to a read, compared with calling the bank directly: node bench/proxy.ts [CALLS]
// Direct and proxied calls alternate, so that noise affects both equally. Every decision is committed with fsync on.
import type { Client } from "@modelcontextprotocol/client";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import {
  buildBankCommand,
  connectHttp,
  connectStdio,
  connectStdioProxy,
  POLICY,
  startProxy,
} from "../test/proxy/support.ts";
import { createPolicyDirectory, createScratchDirectory } from "../test/support/scratch.ts";
import { startService } from "../test/support/service.ts";

const TARGET_MS = 3;
/** For a read over HTTP: the added time, divided by the time of the direct call. */
const TARGET_HTTP_RATIO = 1.25;
const CALLS = Number(process.argv[2]) || 1000;
const WARM_UP_CALLS = 1000;
const READS = {
  read: { name: "accounts.get", arguments: { id: "ops" } },
  "read as evidence": { name: "invoices.read", arguments: { id: "INV-7" } },
};

const home = createScratchDirectory();
const policy = createPolicyDirectory(
  readFileSync(join(POLICY, "policy.yaml"), "utf8")
    .replaceAll("calls_per_minute: 600", "calls_per_minute: 1000000")
    .replace(/^runs:.*/m, "runs: { max_calls: 1000000, max_repeats: 1000000 }"),
);
const service = await startService({ policy, database: null, home });
const cleanups: (() => unknown)[] = [() => service.stop()];

async function timeCall(client: Client, call: (typeof READS)["read"]): Promise<number> {
  const start = performance.now();
  const { isError, content } = await client.callTool(call);
  if (isError) throw new Error(JSON.stringify(content));
  return performance.now() - start;
}

async function compareLatency(route: string, direct: Client, proxied: Client): Promise<void> {
  for (const [kind, call] of Object.entries(READS)) {
    const times: [number[], number[]] = [[], []];
    for (let callIndex = -WARM_UP_CALLS; callIndex < CALLS; callIndex++) {
      const pair = [await timeCall(direct, call), await timeCall(proxied, call)];
      if (callIndex >= 0) times.forEach((samples, index) => samples.push(pair[index]!));
    }
    const computePercentiles = (quantile: number): number[] =>
      times.map((samples) => samples.sort((a, b) => a - b)[Math.floor(CALLS * quantile)]!);
    const [[directMs = 0, proxiedMs = 0], [, proxiedP99Ms = 0]] = [computePercentiles(0.5), computePercentiles(0.99)];
    const summary = `direct ${directMs.toFixed(2)} ms, proxied ${proxiedMs.toFixed(2)} ms (p99 ${proxiedP99Ms.toFixed(1)})`;
    const addedMs = proxiedMs - directMs;
    const ratio = addedMs / directMs;
    console.log(`${route}, ${kind}: ${summary}, added ${addedMs.toFixed(2)} ms (${ratio.toFixed(2)} direct calls)`);
    if (addedMs >= TARGET_MS || (route === "HTTP" && kind === "read" && ratio > TARGET_HTTP_RATIO))
      process.exitCode = 1;
  }
  await Promise.all([direct.close(), proxied.close()]);
}

try {
  console.log(
    `Medians of ${CALLS} calls. Targets: under ${TARGET_MS} ms added, and ${TARGET_HTTP_RATIO} direct calls over HTTP.`,
  );
  const bank = buildBankCommand(join(home, "ledger.csv"));
  const surface = ["--surface", "payments"];
  const identity = ["--agent", "a", "--agent-class", "payables", "--principal", "alice", "--run", "stdio"];
  await compareLatency(
    "stdio",
    await connectStdio(bank),
    await connectStdioProxy(service, [...surface, ...identity, "--", ...bank]),
  );

  const bankProcess = spawn(bank[0]!, [...bank.slice(1), "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
  cleanups.push(() => bankProcess.kill());
  const [url] = (await once(createInterface(bankProcess.stdout), "line")) as [string];
  const proxy = await startProxy(service, [...surface, "--", url]);
  cleanups.push(() => proxy.stop());
  await compareLatency("HTTP", await connectHttp(url), await connectHttp(proxy.url, await service.getCredential()));
} finally {
  for (const cleanUp of cleanups.reverse()) await cleanUp();
  for (const directory of [home, policy]) rmSync(directory, { recursive: true, force: true });
}
