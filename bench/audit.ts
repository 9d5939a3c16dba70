// Times audit queries and commands on EVENTS mixed events, and on a tenth as many: node bench/audit.ts [EVENTS [DIRECTORY]]
// DIRECTORY caches the seeded databases between runs. Set WARDEN_TEST_BUILT=1 to measure the build.
import { createWriteStream, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { indexEvents } from "../src/audit-store/indexes/index.ts";
import { readPackEvents } from "../src/audit/pack/read.ts";
import { AllowStore } from "../src/analysis/reconcile/allows.ts";
import type { DecisionEvent } from "../src/gate/events.ts";
import { toDecimal } from "../src/gate/payments/money.ts";
import { openTemporaryDatabase } from "../src/statements/spill.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../src/db/database.ts";
import { generateHistory } from "../test/support/history.ts";
import { createScratchDirectory } from "../test/support/scratch.ts";
import { startPostgres } from "../test/support/postgres.ts";
import type { TestService } from "../test/support/service.ts";
import { measureCommand, reportResult } from "./support/command.ts";
import { computeMedian } from "./support/statistics.ts";
import { withHistory } from "./support/seeded-history.ts";

const EVENTS = Number(process.argv[2] ?? 1_000_000);
const directory = process.argv[3] ?? createScratchDirectory();
const TARGETS = { queryMs: 50, aggregateMs: 1000, replayPerS: 15_000, replayMb: 300, indexUs: 12 };
const SAMPLES = 15;

/** Indexes events like those of the throughput benchmark: only decisions, from 1,000 agents, 64 per timestamp. */
async function benchmarkIndexing(): Promise<void> {
  const postgres = await startPostgres(join(directory, "indexing"));
  await migrateDatabase(postgres.url, AUDIT_MIGRATIONS);
  const pool = openPool(postgres.url);
  const client = await pool.connect();
  const history = await generateHistory({ events: 40_000, agents: 1000 });
  const lines = [...history.generateLines()].filter((line) => line.includes('"type":"decision"'));
  const { pid } = (await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid")).rows[0]!;
  const readPostgresCpuUs = (): number => Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1000;
  const eventCount = 204_800;
  const before = readPostgresCpuUs();
  let nodeUs = 0;
  for (let first = 0; first < eventCount; first += 256) {
    const events = Array.from({ length: 256 }, (_, index) => {
      const seq = first + index;
      const line = lines[seq % lines.length]!.replace(/"agent":"[^"]*"/, `"agent":"agent-${(seq * 7919) % 1000}"`);
      return Object.assign(JSON.parse(line) as DecisionEvent, {
        seq,
        at: new Date(1.8e12 + (seq >> 6) * 5).toISOString(),
      });
    });
    const start = process.cpuUsage();
    await indexEvents(client, events);
    const { user, system } = process.cpuUsage(start);
    nodeUs += user + system;
  }
  const [node, database] = [nodeUs / eventCount, (readPostgresCpuUs() - before) / eventCount];
  reportResult(
    "indexing, CPU per event",
    `${node.toFixed(1)} µs in Node, ${database.toFixed(1)} µs in Postgres`,
    node + database <= TARGETS.indexUs,
  );
  client.release();
  await pool.end();
  await postgres.stop();
  rmSync(postgres.home, { recursive: true });
}

async function benchmarkQueries(service: TestService): Promise<void> {
  const getJson = (path: string): ReturnType<TestService["callApi"]> =>
    service.callApi("auditor", "GET", `/v1/${path}`);
  const {
    items: [lastEvent],
  } = await getJson("audit/search?type=all&limit=1");
  // Samples are spread over the log and each is used once, so that no query benefits from its own cached data.
  const sampleDecisions = async (outcome: string): Promise<DecisionEvent[]> => {
    const cursors = Array.from({ length: SAMPLES }, (_, index) =>
      Math.floor(((index + 1) * lastEvent.seq) / (SAMPLES + 1)),
    );
    const pages = await Promise.all(
      cursors.map((cursor) => getJson(`audit/search?outcome=${outcome}&min_amount=0&limit=1&cursor=${cursor}`)),
    );
    return pages.map(({ items }) => items[0] ?? pages.at(-1).items[0]);
  };
  const [allows, reviews] = [await sampleDecisions("allow"), await sampleDecisions("review")];
  const results = await Promise.all(
    allows.map(({ seq }) => getJson(`audit/search?type=result&limit=20&cursor=${seq}`)),
  );
  const refs = results.map(({ items }) => items.find((event: { ledger_ref?: string }) => event.ledger_ref).ledger_ref);

  const createSearchPath = (buildQuery: (event: DecisionEvent) => string) => (index: number) =>
    `audit/search?${buildQuery(allows[index]!)}`;
  const cases: [string, (index: number) => string, number?][] = [
    ["why, by ledger reference", (index) => `audit/why?ref=${refs[index]}`],
    ["why, by the id of a review", (index) => `audit/why?ref=${reviews[index]!.id}`],
    ["search, no filter", createSearchPath(() => "")],
    ["search, agent", createSearchPath(({ agent }) => `agent=${agent}`)],
    ["search, payee", createSearchPath(({ payment }) => `payee=${payment!.payee}`)],
    [
      "search, exact amount",
      createSearchPath(({ payment }) => `amount=${toDecimal(payment!.minor, payment!.currency)}`),
    ],
    [
      "search, a night in a zone, and an outcome",
      createSearchPath(
        ({ at }) => `from=${at.slice(0, 10)}T00:00&to=${at.slice(0, 10)}T06:00&tz=Asia/Tokyo&outcome=deny`,
      ),
    ],
    [
      "search, agent, outcome and minimum amount",
      createSearchPath(({ agent }) => `agent=${agent}&outcome=review&min_amount=1000`),
    ],
    ["search, rare reason", createSearchPath(() => "reason=stopped")],
    [
      "search, common filters with no joint match",
      createSearchPath(({ principal }) => `person=${principal}&tool=invoices.read&outcome=allow&min_amount=1`),
    ],
    ["an approval's context", (index) => `approvals/${reviews[index]!.approval!.id}/context`, TARGETS.aggregateMs],
    ["overview, the whole log by day", () => "audit/overview?from=60d&tz=Europe/Berlin", TARGETS.aggregateMs],
    ["drift, eight weeks", () => "audit/drift", TARGETS.aggregateMs],
    ["drift, one tool with its agents", () => "audit/drift?tool=transfers.create", TARGETS.aggregateMs],
  ];
  for (const [name, buildPath, targetMs = TARGETS.queryMs] of cases) {
    const times: number[] = [];
    for (let index = 0; index < SAMPLES; index++) {
      const start = performance.now();
      await getJson(buildPath(index));
      times.push(performance.now() - start);
    }
    const medianMs = computeMedian(times);
    reportResult(name, `${medianMs.toFixed(1)} ms (slowest ${Math.max(...times).toFixed(0)})`, medianMs < targetMs);
  }
}

async function benchmarkCommands(service: TestService): Promise<void> {
  const { home } = service;
  const pack = join(home, "pack");
  rmSync(pack, { recursive: true, force: true });
  await service.runCli(["audit", "export", pack]);
  const { output, seconds, cpuS, mb } = await measureCommand(service.runCli, ["audit", "replay", pack]);
  const eventsPerSecond = output.events / seconds;
  reportResult("replay, differences", String(output.difference_count), output.ok === true);
  reportResult(
    "replay, events a second",
    `${eventsPerSecond.toFixed(0)} (${(output.events / cpuS).toFixed(0)} a CPU second)`,
    eventsPerSecond >= TARGETS.replayPerS,
  );
  reportResult("replay, peak memory", `${mb.toFixed(0)} MB`, mb < TARGETS.replayMb);

  using database = openTemporaryDatabase(16);
  const allows = new AllowStore(database);
  await allows.load(readPackEvents(pack));
  const paid = [...allows].filter(({ state }) => state !== "failed");
  const rows = paid.map(
    ({ atMs, ledgerRefs, payee, amount, currency }, index) =>
      `${[new Date(atMs).toISOString().slice(0, 10), index % 2 ? ledgerRefs[0] : "", payee, amount, currency].join()}\n`,
  );
  const ledger = join(home, "ledger.csv");
  await pipeline(["date,reference,payee,amount,currency\n", ...rows], createWriteStream(ledger));
  for (const [name, source] of Object.entries({ pack: ["--pack", pack], service: [] })) {
    const run = await measureCommand(service.runCli, ["audit", "reconcile", ledger, ...source]);
    reportResult(
      `reconcile ${rows.length} rows with the ${name}`,
      `${run.seconds.toFixed(1)} s, ${run.mb.toFixed(0)} MB`,
      run.output.matched === rows.length,
    );
  }
}

try {
  if (process.platform === "linux") await benchmarkIndexing();
  for (const events of [EVENTS / 10, EVENTS]) {
    console.log(`${events.toLocaleString("en-US")} events`);
    await withHistory(directory, events, (service) => benchmarkQueries(service).then(() => benchmarkCommands(service)));
  }
} finally {
  if (process.argv[3] === undefined) rmSync(directory, { recursive: true, force: true });
}
