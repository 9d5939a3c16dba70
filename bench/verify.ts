// Ships a log from the outbox through a real broker into the store, exports it, and verifies the topic, store and pack.
// Prints the cost of each step. Usage: node bench/verify.ts [EVENTS]
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { startPipeline } from "../src/audit-store/pipeline/index.ts";
import { AuditStore } from "../src/audit-store/store/store.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../src/db/database.ts";
import { generateHistory } from "../test/support/history.ts";
import { startLocalKafka } from "../test/support/kafka.ts";
import { commitBatch, exportPack, silentLogger, START_MS, TestLog } from "../test/support/log.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { runCli } from "../test/support/cli.ts";
import { measureCommand, type CliRunner } from "./support/command.ts";
import { computeMedian } from "./support/statistics.ts";

const eventCount = Number(process.argv[2] ?? 1_000_000);
/** Approximately the journal's batch size with 64 connections. */
const BATCH_SIZE = 32;
const TARGET = { perSecond: 100_000, megabytes: 300 };

/** Returns the CPU microseconds of `pid` and of its children, running or reaped. Linux only. */
function readCpuUs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  const processUs = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * 10_000, 0);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.reduce((sum, child) => sum + readCpuUs(Number(child)), processUs);
}

const postgres = await startPostgres();
const broker = await startLocalKafka();
const pool = openPool(postgres.url, { queryTimeoutMs: 0 });
async function cleanUp() {
  await broker.stop();
  await postgres.stop();
  rmSync(postgres.home, { recursive: true, force: true });
}
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void cleanUp().finally(() => process.exit(1)));
try {
  await migrateDatabase(postgres.url);
  await migrateDatabase(postgres.url, AUDIT_MIGRATIONS);
  const history = await generateHistory({ events: 20_000 });
  // Real events, reused with new sequence numbers, timestamps and ids.
  const bodies = [...history.generateLines()].map((line) => line.slice(line.indexOf('"type"')));
  const log = new TestLog();
  let bytes = 0;
  while (log.size < eventCount) {
    const lines = Array.from({ length: BATCH_SIZE }, (_, i) => {
      const seq = log.size + i;
      const body = bodies[seq % bodies.length]!.replace(/_\d+_/, `_${seq}_`);
      return `{"v":1,"seq":${seq},"at":"${new Date(START_MS + seq).toISOString()}",${body}`;
    });
    bytes += lines.join().length;
    await commitBatch(pool, log.seal(lines));
    log.batches.splice(0, log.batches.length - 1);
  }
  await pool.query("CHECKPOINT");
  console.log(`${log.size} events of ${Math.round(bytes / log.size)} bytes, in batches of ${BATCH_SIZE}`);

  const postmaster = Number(
    (await pool.query("SELECT pg_read_file('postmaster.pid') AS text")).rows[0].text.split("\n")[0],
  );
  const readCpuUsage = () => {
    const { user, system } = process.cpuUsage();
    return { node: user + system, postgres: readCpuUs(postmaster), kafka: readCpuUs(broker.getPid()!) };
  };
  async function measureStep<T>(name: string, work: () => Promise<T>): Promise<T> {
    const [before, startMs, delay] = [readCpuUsage(), Date.now(), monitorEventLoopDelay({ resolution: 1 })];
    delay.enable();
    const result = await work();
    const costs = Object.entries(readCpuUsage()).map(
      ([component, now]) => `${component} ${((now - before[component]) / log.size).toFixed(1)}`,
    );
    const rate = Math.round((log.size / (Date.now() - startMs)) * 1000);
    const stall = (delay.percentile(99) / 1e6).toFixed(1);
    console.log(`${name}: ${rate} events/s; CPU µs an event: ${costs.join(", ")}; event loop p99 ${stall} ms`);
    return result;
  }

  const store = new AuditStore(pool);
  const kafka = { brokers: [broker.brokers], topic: "warden.decisions" };
  for (const task of ["relay", "archiver"] as const) {
    const pipeline = startPipeline({ journal: pool, store, keys: log.keys, kafka, log: silentLogger, tasks: [task] });
    await measureStep(task, async () => {
      for (let lag; (lag = await pipeline.readLag()), task === "relay" ? lag.relayed! < log.size : lag.backlog > 0;)
        await sleep(200);
    });
    await pipeline.stop();
  }
  const sizeSql = "SELECT sum(pg_total_relation_size(relid))::bigint AS bytes FROM pg_partition_tree('audit_blocks')";
  console.log(
    `store: ${Math.round((await pool.query(sizeSql)).rows[0].bytes / log.size)} bytes per event, excluding search indexes`,
  );
  const pack = await measureStep("export", () => exportPack(store, {}, history.bundles, join(postgres.home, "pack")));
  const seqs = Array.from({ length: 50 }, (_, i) => Math.floor(((i + 0.5) * log.size) / 50));
  for (const [name, work] of Object.entries({
    "50 scattered events": () => store.get(seqs),
    "an inclusion proof": () => store.buildInclusionProof(seqs[17]!, log.size),
  })) {
    const times: number[] = [];
    for (let i = 0; i < 21; i++) {
      const start = performance.now();
      await work();
      times.push(performance.now() - start);
    }
    console.log(`${name}: median ${computeMedian(times).toFixed(1)} ms`);
  }

  const runCommand: CliRunner = (args, env) =>
    runCli(args, { env: { ...env, DATABASE_URL: postgres.url, KAFKA_BROKERS: broker.brokers } });
  for (const [name, source] of Object.entries({ pack, store: "--store", topic: "--kafka" })) {
    const { output, seconds, cpuS, mb } = await measureCommand(runCommand, [
      "audit",
      "verify",
      source,
      "--key",
      log.keys[0]!,
    ]);
    const perSecond = Math.round(output.proven.events / seconds);
    const [cpu, megabytes] = [((cpuS * 1e6) / log.size).toFixed(1), Math.round(mb)];
    console.log(`verify ${name}: ${perSecond} events/s; CPU ${cpu} µs an event; ${megabytes} MB, start-up included`);
    if (eventCount >= 1_000_000 && (perSecond < TARGET.perSecond || megabytes > TARGET.megabytes)) process.exitCode = 1;
  }
} finally {
  await pool.end();
  await cleanUp();
}
