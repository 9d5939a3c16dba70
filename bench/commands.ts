// Times startup and each short command, on a new service and on a long history: node bench/commands.ts [EVENTS [DIRECTORY]]
// DIRECTORY caches the seeded database between runs. Set WARDEN_TEST_BUILT=1 to measure the build.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createScratchDirectory } from "../test/support/scratch.ts";
import { runCli } from "../test/support/cli.ts";
import { startService, type TestService } from "../test/support/service.ts";
import { reportResult } from "./support/command.ts";
import { computeMedian } from "./support/statistics.ts";
import { withHistory } from "./support/seeded-history.ts";

const EVENTS = Number(process.argv[2] ?? 1_000_000);
const directory = process.argv[3] ?? createScratchDirectory();
const home = createScratchDirectory();
const policy = join(home, "policy");
const SAMPLES = 3;
const COMMANDS = [
  "--help",
  "token --role admin --subject bench",
  "keys list",
  "approvals list",
  "holds list",
  "agents budgets",
  "stops",
  "stop --agent bench --reason bench",
  "policy test DIR",
  "policy diff DIR",
  "policy history",
  "lists check --policy DIR Acme",
  "audit search --outcome deny",
  "audit drift",
  "doctor",
];

async function measureDuration<T>(work: () => Promise<T>): Promise<[number, T]> {
  const start = performance.now();
  const result = await work();
  return [performance.now() - start, result];
}

async function benchmarkCommands(service: TestService): Promise<void> {
  for (const command of COMMANDS) {
    const times = [];
    for (let sample = 0; sample < SAMPLES; sample++) {
      const [ms, { status, stderr }] = await measureDuration(() =>
        service.runCli(command.replace("DIR", policy).split(" ")),
      );
      if (status > 1) throw new Error(`warden ${command}: ${stderr}`);
      times.push(ms);
    }
    reportResult(command, `${computeMedian(times).toFixed(0)} ms`);
  }
  const [ms, replica] = await measureDuration(() => service.startReplica());
  reportResult("serve, on a running database", `${ms.toFixed(0)} ms`);
  await replica.stop();
}

try {
  await runCli(["init", policy]);
  console.log("A new service");
  for (const name of ["serve, making its keys and database", "serve, starting its database"]) {
    const [ms, service] = await measureDuration(() => startService({ database: null, home }));
    reportResult(name, `${ms.toFixed(0)} ms`);
    await service.stop();
  }
  const service = await startService({ database: null, home });
  await benchmarkCommands(service).finally(() => service.stop());
  console.log(`${EVENTS.toLocaleString("en-US")} events`);
  await withHistory(directory, EVENTS, benchmarkCommands);
} finally {
  for (const path of process.argv[3] === undefined ? [home, directory] : [home]) rmSync(path, { recursive: true });
}
