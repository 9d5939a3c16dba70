// Measures the CPU time that the relay and the archiver use per event of the decision benchmark's workload:
// node bench/archiver.ts DATA_DIR [--kafka] [--rate EVENTS_PER_SECOND] [--log RECORDING_FILE]
import { DATA_DIRECTORY, runBenchmark } from "./support/environment.ts";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { Pool } from "pg";
import type { OutboxRow } from "../src/audit-store/pipeline/outbox.ts";
import { PipelineThread } from "../src/audit-store/pipeline/thread.ts";
import { AuditStore } from "../src/audit-store/store/store.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../src/db/database.ts";
import { decodeSeal } from "../src/merkle/index.ts";
import { configureServerHeap } from "../src/server/heap.ts";
import { createTopicName, startKafka } from "../test/support/kafka.ts";
import { TestLog } from "../test/support/log.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { waitUntil } from "../test/support/wait.ts";
import { MAX_LOAD_SECONDS, measureLoad } from "./support/load.ts";
import { createDatabase, startWarden } from "./support/warden.ts";
import { generateWorkload, readData, writeBenchPolicy } from "./support/workload.ts";

const RECORDED_EVENTS = 40_000;
const WARM_UP_EVENTS = 120_000;
const MEASURED_EVENTS = 50_000;
const APPLICATION_NAME = "pipeline";

const { values: flags } = parseArgs({
  allowPositionals: true,
  options: { kafka: { type: "boolean" }, rate: { type: "string", default: "6000" }, log: { type: "string" } },
});

/** Returns the outbox of a server that decided the workload with no archiver. */
async function recordOutbox(database: string): Promise<OutboxRow[]> {
  const data = await readData(DATA_DIRECTORY);
  const warden = await startWarden({ policy: writeBenchPolicy(data.ofac), database, env: { WARDEN_PIPELINE: "none" } });
  try {
    const target = await warden.createTarget(generateWorkload(data));
    for (let calls = RECORDED_EVENTS; calls > 0;)
      calls -= (await measureLoad(target, { seconds: MAX_LOAD_SECONDS, calls })).calls;
    return (await warden.store.pool.query("SELECT * FROM outbox ORDER BY first_seq")).rows;
  } finally {
    await warden.stop();
  }
}

/** Appends at least `eventCount` events to `log`, by repeating the batches of `recording` at new positions. */
function repeatRecording(log: TestLog, recording: OutboxRow[], eventCount: number): OutboxRow[] {
  const batches = recording.map(({ events }) => events).filter((events) => !events.includes('"heartbeat"'));
  const rows: OutboxRow[] = [];
  for (const endSeq = log.size + eventCount; log.size < endSeq;) {
    const recordedLines = batches[rows.length % batches.length]!.toString().split("\n");
    const { first, lines, seal } = log.seal(
      recordedLines.map((line, index) => line.replace(/"seq":\d+/, `"seq":${log.size + index}`)),
    );
    rows.push({ first_seq: first, end_seq: log.size, events: Buffer.from(lines.splice(0).join("\n")), seal });
  }
  return rows;
}

/** Commits `rows` at `rate` events per second, and waits until `store` has them. */
async function replayOutbox(journal: Pool, store: AuditStore, rows: OutboxRow[], rate: number): Promise<void> {
  const startMs = performance.now();
  for (const { first_seq, end_seq, events, seal } of rows) {
    const delayMs = startMs + ((first_seq - rows[0]!.first_seq) * 1000) / rate - performance.now();
    if (delayMs > 0) await sleep(delayMs);
    await journal.query({
      name: "append",
      text: "WITH moved AS (UPDATE head SET size = $2, checkpoint = $5) INSERT INTO outbox VALUES ($1, $2, $3, $4)",
      values: [first_seq, end_seq, events, seal, decodeSeal(seal).checkpoint.text],
    });
  }
  await waitUntil(async () => (await store.readSize()) === rows.at(-1)!.end_seq, 120_000);
}

function readProcessCpuUs(pid: number): number {
  const readThreadNs = (thread: string) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + readThreadNs(thread) / 1000, 0);
}

// The thread runs with the server's V8 flags. With this argument, the process is not executed again.
process.execArgv.push("--max-semi-space-size=16");
configureServerHeap();
process.execArgv.pop();

await runBenchmark(async (register) => {
  const postgres = register(await startPostgres());
  const isRecorded = flags.log !== undefined && existsSync(flags.log);
  const recording: OutboxRow[] = isRecorded
    ? deserialize(readFileSync(flags.log!))
    : await recordOutbox(await createDatabase(postgres.url, "recording"));
  if (flags.log !== undefined && !isRecorded) writeFileSync(flags.log, serialize(recording));
  const log = new TestLog();
  const warmUpRows = repeatRecording(log, recording, WARM_UP_EVENTS);
  const measuredRows = repeatRecording(log, recording, MEASURED_EVENTS);

  const broker = flags.kafka ? register(await startKafka()) : undefined;
  const url = await createDatabase(postgres.url, "replay");
  await migrateDatabase(url);
  await migrateDatabase(url, AUDIT_MIGRATIONS);
  const journal = openPool(url, { queryTimeoutMs: 0 });
  register({ stop: () => journal.end() });
  const store = new AuditStore(journal);
  const kafka = broker && { brokers: [broker.brokers], topic: createTopicName() };
  const pool = { url, options: { name: APPLICATION_NAME } };
  register(new PipelineThread({ journal, store, keys: log.keys, kafka, log: console }, { journal: pool, audit: pool }));

  async function readCpuUs() {
    const sql = "SELECT pid FROM pg_stat_activity WHERE application_name = $1";
    const backends = (await journal.query(sql, [APPLICATION_NAME])).rows;
    const [total, mainThread] = [process.cpuUsage(), process.threadCpuUsage()];
    return {
      thread: total.user + total.system - mainThread.user - mainThread.system,
      postgres: backends.reduce((sum, { pid }) => sum + readProcessCpuUs(pid), 0) as number,
      broker: broker?.getPid() ? readProcessCpuUs(broker.getPid()!) : 0,
    };
  }
  await replayOutbox(journal, store, warmUpRows, Infinity);
  const before = await readCpuUs();
  await replayOutbox(journal, store, measuredRows, Number(flags.rate));
  const after = await readCpuUs();

  const eventCount = measuredRows.at(-1)!.end_seq - measuredRows[0]!.first_seq;
  const eventBytes = measuredRows.reduce((sum, { events }) => sum + events.length, 0);
  const formatPerEvent = (name: keyof typeof after) =>
    `${name} ${((after[name] - before[name]) / eventCount).toFixed(1)}`;
  console.log(`${eventCount} events of ${Math.round(eventBytes / eventCount)} bytes in ${measuredRows.length} batches`);
  console.log(`CPU µs per event: ${(["thread", "postgres", "broker"] as const).map(formatPerEvent).join(", ")}`);
});
