// The latency of other agents while one agent floods: node bench/isolation.ts [SECONDS [CONNECTIONS [--cpu]]]
// All load goes to a service on loopback that this script starts. Each flood runs in a child process and ends by itself.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { issueCredential, openKeys } from "../src/identity/index.ts";
import { createTransfer } from "../test/support/calls.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { createRandom } from "../test/support/random.ts";
import { createScratchDirectory } from "../test/support/scratch.ts";
import { startService, type TestService } from "../test/support/service.ts";
import { reportResult } from "./support/command.ts";
import { writeBenchPolicy } from "./support/workload.ts";

const DURATION_MS = Number(process.argv[2] ?? 10) * 1000;
const CONNECTION_COUNT = Number(process.argv[3] ?? 64);
const USES_CPU_CLOCK = process.argv[4] === "--cpu";
const MAX_SLOWDOWN = 10;
const LARGE_MEMO = "Invoice 2027 for office supplies. ".repeat(7000);
const random = createRandom(17);

function generateName(wordCount: number): string {
  const pickLetter = (letters: string): string => letters[Math.floor(random() * letters.length)]!;
  const generateWord = (): string =>
    Array.from({ length: 3 }, () => pickLetter("bdfghklmnprstvz") + pickLetter("aeiou")).join("");
  return Array.from({ length: wordCount }, generateWord).join(" ");
}

function createTransferToNewName(): object {
  const call = createTransfer("1");
  call.facts.payee.name = generateName(30);
  return call;
}

const FLOODS: Record<string, () => object> = {
  "plain calls": () => createTransfer("1"),
  "large memos": () => createTransfer("1", { memo: LARGE_MEMO }),
  "many values": () => createTransfer("1", { memo: Array.from({ length: 20_000 }, (_, id) => ({ id })).slice(2000) }),
  "new credentials": () => createTransfer("1"),
  "new payee names": createTransferToNewName,
  "stopped, large memos": () => createTransfer("1", { memo: LARGE_MEMO }),
};

interface FloodJob {
  name: string;
  url: string;
  home: string;
  token: string;
}

/** Returns the number of responses by status. */
async function runFlood({ name, url, home, token }: FloodJob): Promise<Record<number, number>> {
  const keys = openKeys(home);
  const identity = { agent: name, agent_class: "payables", principal: "alice", surface: "payments" };
  const createCredential = async () => (await issueCredential(keys, { ...identity, run: randomUUID() })).credential;
  const sharedCredential = await createCredential();
  const options = {
    method: "POST",
    agent: new Agent({ keepAlive: true }),
    headers: { authorization: `Bearer ${token}` },
  };
  const statusCounts: Record<number, number> = {};
  const deadlineMs = performance.now() + DURATION_MS;
  async function sendCalls(): Promise<void> {
    while (performance.now() < deadlineMs) {
      const credential = name === "new credentials" ? await createCredential() : sharedCredential;
      const body = JSON.stringify({ ...FLOODS[name]!(), credential });
      const [response] = await once(request(`${url}/v1/decide`, options).end(body), "response");
      await once(response.resume(), "end");
      statusCounts[response.statusCode] = (statusCounts[response.statusCode] ?? 0) + 1;
    }
  }
  process.send!("started");
  await Promise.all(Array.from({ length: CONNECTION_COUNT }, sendCalls));
  return statusCounts;
}

/** The clock of the latencies. With `--cpu` it is the CPU time of the server's main thread, which ignores other load. */
function readClockMs({ child: { pid } }: TestService): number {
  if (!USES_CPU_CLOCK) return performance.now();
  return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, "utf8")) / 1e6;
}

/** Sends calls from two other agents, each with a pause of 5 ms after a response. */
async function measureP99Ms(service: TestService): Promise<number> {
  const latencies: number[] = [];
  const deadlineMs = performance.now() + DURATION_MS;
  async function sendCalls(agent: string): Promise<void> {
    for (; performance.now() < deadlineMs; await sleep(5)) {
      const startedAtMs = readClockMs(service);
      await service.decide(createTransfer("1"), { agent });
      latencies.push(readClockMs(service) - startedAtMs);
    }
  }
  await Promise.all(["agent-1", "agent-2"].map(sendCalls));
  return latencies.sort((a, b) => a - b)[Math.floor(latencies.length * 0.99)]!;
}

async function measureFloods(service: TestService): Promise<void> {
  await measureP99Ms(service);
  const quietMs = await measureP99Ms(service);
  console.log(`Quiet p99: ${quietMs.toFixed(1)} ms`);
  for (const name of Object.keys(FLOODS)) {
    if (name.startsWith("stopped"))
      await service.callApi("admin", "POST", "/v1/stops", { agent: name, reason: "Benchmark" });
    const child = fork(import.meta.filename, process.argv.slice(2));
    child.send({ name, url: service.url, home: service.home, token: await service.getToken("tool-server") });
    await once(child, "message");
    const [p99Ms, [statusCounts]] = await Promise.all([measureP99Ms(service), once(child, "message")]);
    const summary = `p99 ${p99Ms.toFixed(1)} ms, ${(p99Ms / quietMs).toFixed(1)} times quiet; flood responses ${JSON.stringify(statusCounts)}`;
    reportResult(name, summary, p99Ms < MAX_SLOWDOWN * quietMs);
  }
}

if (process.send) {
  const [job] = await once(process, "message");
  process.send(await runFlood(job), () => process.exit());
} else {
  await using cleanup = new AsyncDisposableStack();
  const home = cleanup.adopt(createScratchDirectory(), (path) => rmSync(path, { recursive: true, force: true }));
  const postgres = cleanup.adopt(await startPostgres(home), (started) => started.stop());
  const list = Array.from({ length: 20_000 }, (_, id) => ({
    id: `L${id}`,
    name: generateName(3),
    account: "",
    kind: "" as const,
  }));
  const service = await startService({ database: postgres.url, home, policy: writeBenchPolicy(list) });
  cleanup.defer(async () => void (await service.stop()));
  await measureFloods(service);
}
