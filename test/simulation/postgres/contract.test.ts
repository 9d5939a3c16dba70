import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize } from "node:v8";
import pg from "pg";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../../../src/db/database.ts";
import { findLeaderSession } from "../../../src/db/leader-task.ts";
import { readPositions } from "../../../src/audit-store/pipeline/outbox.ts";
import { AuditStore } from "../../../src/audit-store/store/store.ts";
import { insertBlocks } from "../../../src/audit-store/store/write.ts";
import { buildAppend, sendAppend } from "../../../src/journal/append.ts";
import { writeEntries } from "../../../src/journal/compaction.ts";
import { lockHead, readHead, type Head } from "../../../src/journal/head.ts";
import { createSigner, hashLeaf, Tree } from "../../../src/merkle/index.ts";
import { createDatabase } from "../../support/postgres.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { Network } from "../environment/network.ts";
import { Random } from "../environment/random.ts";
import { Scheduler } from "../environment/scheduler.ts";
import { runSimulator } from "../run-process.ts";
import { createClientClass } from "./client.ts";
import { Database, type TraceEntry } from "./database.ts";
import { findStatement, STATEMENTS } from "./statements.ts";

/** Long enough for a statement to reach the server and start waiting. */
const SETTLE_MS = 100;
const signer = createSigner("contract", [generateKeyPairSync("ed25519").privateKey]);

interface Environment {
  connect(): Promise<pg.PoolClient>;
  sleep(delayMs: number): Promise<unknown>;
}
type Scenario = (environment: Environment) => Promise<void>;

async function createMigratedDatabase() {
  const url = await createDatabase();
  await migrateDatabase(url);
  await migrateDatabase(url, AUDIT_MIGRATIONS);
  return url;
}

async function runOnPool(pool: pg.Pool, sleep: Environment["sleep"], scenario: Scenario) {
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => pool.end());
  pool.on("remove", (client) => clients.delete(client));
  const clients = new Set<pg.PoolClient>();
  cleanup.defer(() => clients.forEach((client) => client.release(true)));
  async function connect() {
    const client = (await pool.connect()).on("error", () => undefined);
    clients.add(client);
    return client;
  }
  await scenario({ connect, sleep });
}

/** The queries that the scenarios sent to the simulated store. */
const scenarioTrace: TraceEntry[] = [];
let realUrl: string;
beforeAll(async () => {
  realUrl = await createMigratedDatabase();
});

const RUNNERS: Record<string, (scenario: Scenario) => Promise<void>> = {
  Postgres: (scenario) => runOnPool(openPool(realUrl, { pipeline: true }), sleep, scenario),
  "the simulated store"(scenario) {
    const scheduler = new Scheduler();
    const journal = Object.assign(new Database(scheduler, "postgres"), { trace: scenarioTrace });
    const Client = createClientClass(new Network(scheduler, new Random(1)), { journal });
    const pool = new pg.Pool({
      connectionString: "postgres://simulation/journal",
      pipeline: true,
      Client,
    } as pg.PoolConfig);
    return scheduler.run(() => runOnPool(pool, (delayMs) => scheduler.sleep(delayMs), scenario));
  },
};

const getHead = async (client: pg.PoolClient) => (await readHead(client, 0, [])).head;

/** Returns the appended batch, or undefined if nothing was written. */
async function appendEvent(client: pg.PoolClient, head: Head, options = {}) {
  const batch = { results: [], deferredJobs: [], lines: ["{}"], changed: [] };
  const defaults = {
    head,
    assumedAbsentKeys: undefined,
    requestedKeys: new Set<string>(),
    now: 1,
    status: {},
    isLocked: false,
    signer,
  };
  const append = buildAppend(batch, { ...defaults, ...options });
  return (await sendAppend(client, append)).outcome === "appended" ? append : undefined;
}

function insertBlock(client: pg.PoolClient) {
  const line = Buffer.from('{"v":1,"seq":0,"at":"2027-01-04T12:00:00.000Z","type":"heartbeat","id":"evt_0_a"}');
  const chunk = { previousTree: new Tree(), lines: [line], leaves: [hashLeaf(line)], checkpoint: { text: "text" } };
  return insertBlocks(client, chunk, null);
}

/** Asserts that `query` is waiting, calls `releaseLock`, and returns the result of `query`. */
async function waitForLock<T>({ sleep }: Environment, query: Promise<T>, releaseLock: () => Promise<unknown>) {
  expect(await Promise.race([query, sleep(SETTLE_MS).then(() => "waiting")])).toBe("waiting");
  return (await Promise.all([query, releaseLock()]))[0];
}

const SCENARIOS: Record<string, Scenario> = {
  async "an append that waited for the head lock checks its condition again"(environment) {
    const [holder, waiter] = [await environment.connect(), await environment.connect()];
    const head = await getHead(holder);
    await lockHead(holder);
    await appendEvent(holder, head);
    expect((await getHead(waiter)).size).toBe(head.size);
    expect(await waitForLock(environment, appendEvent(waiter, head), () => holder.query("COMMIT"))).toBeUndefined();
    expect((await getHead(waiter)).size).toBe(head.size + 1);
  },

  async "a disconnect rolls back the transaction and releases its locks"(environment) {
    const [holder, waiter] = [await environment.connect(), await environment.connect()];
    const head = await getHead(holder);
    await lockHead(holder);
    await appendEvent(holder, head);
    const appended = await waitForLock(environment, appendEvent(waiter, head), async () => (holder as any).end());
    expect(appended?.head.size).toBe(head.size + 1);
  },

  async "pipelined queries wait for the one before them, and the first failed append fails the next"(environment) {
    const [holder, sender] = [await environment.connect(), await environment.connect()];
    const head = await getHead(holder);
    const batch = { results: [], deferredJobs: [], lines: ['{"other":1}'], changed: [] };
    const options = {
      assumedAbsentKeys: undefined,
      requestedKeys: new Set<string>(),
      now: 1,
      status: {},
      isLocked: false,
      signer,
    };
    const first = buildAppend(batch, { ...options, head });
    await lockHead(holder);
    await appendEvent(holder, head);
    const [firstReply, secondAppend] = [sendAppend(sender, first), appendEvent(sender, first.head)];
    expect(await waitForLock(environment, secondAppend, () => holder.query("COMMIT"))).toBeUndefined();
    expect((await firstReply).outcome).toBe("conflict");
  },

  async "an append writes nothing after its deadline, or if a key that it assumed absent exists"({ connect }) {
    const client = await connect();
    const head = await getHead(client);
    await writeEntries(client, [["key", {}]]);
    const absentKeyOptions = { assumedAbsentKeys: new Set(["other", "key"]) };
    expect(await appendEvent(client, head, absentKeyOptions)).toBeUndefined();
    expect(await appendEvent(client, head, { status: { clocks: { databaseMs: 0 } } })).toBeUndefined();
    await writeEntries(client, [["key", null]]);
    expect(await appendEvent(client, head, absentKeyOptions)).toBeDefined();
    expect((await readPositions(client as any)).size).toBe(head.size + 1);
  },

  async "the server ends a session that is idle in a transaction"({ connect }) {
    const [holder, waiter] = [await connect(), await connect()];
    await lockHead(holder);
    await holder.query("SET LOCAL idle_in_transaction_session_timeout = 50");
    await lockHead(waiter);
    await expect(holder.query("COMMIT")).rejects.toThrow();
  },

  async "a statement timeout aborts the transaction"({ connect }) {
    const [holder, waiter] = [await connect(), await connect()];
    await lockHead(holder);
    await waiter.query("SET statement_timeout = 200");
    await expect(lockHead(waiter)).rejects.toMatchObject({ code: "57014" });
    await expect(getHead(waiter)).rejects.toMatchObject({ code: "25P02" });
    expect((await waiter.query("COMMIT")).command).toBe("ROLLBACK");
  },

  async "an advisory lock lasts until its session ends"({ connect, sleep }) {
    const [leader, standby] = [await connect(), await connect()];
    const sql = "SELECT pg_try_advisory_lock('outbox'::regclass::int, hashtext($1)) AS held";
    const tryLock = async (client: pg.PoolClient, name: string) => (await client.query(sql, [name])).rows[0].held;
    expect(await tryLock(leader, "relay")).toBe(true);
    await leader.query("SELECT set_config('application_name', $1, false)", ["address"]);
    const { pid } = (await leader.query("SELECT pg_backend_pid() AS pid")).rows[0];
    const findSession = (name: string) => findLeaderSession(standby as any, name);
    expect([await findSession("relay"), await findSession("archiver")]).toEqual([{ pid, name: "address" }, undefined]);
    expect([await tryLock(standby, "relay"), await tryLock(standby, "archiver")]).toEqual([false, true]);
    await leader.query("SET idle_session_timeout = 50");
    while (!(await tryLock(standby, "relay"))) await sleep(20);
    await expect(leader.query("SELECT")).rejects.toThrow();
  },

  async "a repeatable read does not see later commits"({ connect }) {
    const [reader, writer] = [await connect(), await connect()];
    await reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ");
    const head = await getHead(reader);
    await appendEvent(writer, head);
    expect((await getHead(reader)).size).toBe(head.size);
    await reader.query("ROLLBACK");
    expect((await getHead(reader)).size).toBe(head.size + 1);
  },

  async "a second insert of a block waits and fails, and abandoning the block removes it"(environment) {
    const [first, second] = [await environment.connect(), await environment.connect()];
    await first.query("SELECT audit_partition($1)", [0]);
    await first.query("BEGIN");
    await insertBlock(first);
    const insertion = waitForLock(environment, insertBlock(second), () => first.query("COMMIT"));
    await expect(insertion).rejects.toMatchObject({ code: "23505" });

    const store = new AuditStore(first);
    const checkpointsSql = `SELECT first_seq, checkpoint FROM audit_blocks
      WHERE first_seq < $1 AND end_seq <= $1 AND checkpoint IS NOT NULL ORDER BY first_seq DESC LIMIT $2`;
    expect((await first.query(checkpointsSql, [1, 100])).rows).toEqual([{ first_seq: 0, checkpoint: "text" }]);
    expect([...(await store.readLeafHashes([0])).keys()]).toEqual([0]);
    await first.query("INSERT INTO audit_conflicts (seq, seal) VALUES ($1, $2) ON CONFLICT DO NOTHING", [0, "seal"]);
    await first.query("SELECT audit_abandon($1)", [1]);
    expect(await store.readSize()).toBe(1);
    await first.query("SELECT audit_abandon($1)", [0]);
    expect(await store.readSize()).toBe(0);
  },
};

describe.each(Object.entries(RUNNERS))("on %s", (_, runScenario) => {
  test.each(Object.entries(SCENARIOS))("%s", (_name, scenario) => runScenario(scenario));
});

/** The order of the rows, or of those with equal sort keys, is unspecified. */
const UNORDERED_SQL = /^FETCH|^SELECT DISTINCT|due_ms <=|^SELECT key, value/;

function formatRows(text: string, rows: object[]) {
  const formatRow = (row: object) =>
    Object.entries(row)
      // `readOutbox` has a type parser that makes a Buffer of this column.
      .map(([name, value]) => [name, name === "events" ? Buffer.from(value) : value])
      .map(([name, value]) => `${name}=${Buffer.isBuffer(value) ? value.toString("base64") : JSON.stringify(value)}`)
      .sort()
      .join();
  return UNORDERED_SQL.test(text) ? rows.map(formatRow).sort() : rows.map(formatRow);
}

describe("the queries of a simulated run", () => {
  let trace: TraceEntry[];
  let pool: pg.Pool;
  beforeAll(async () => {
    const path = join(createScratchDirectory(), "trace");
    await runSimulator("--seed", "25", "--trace", path);
    trace = deserialize(readFileSync(path));
    pool = openPool(await createMigratedDatabase(), { max: 40, queryTimeoutMs: 30_000 });
  });
  afterAll(() => pool.end());

  // The trace is in the order of completion, so no query waits for a lock when they are sent one at a time.
  test("return the same rows on Postgres", async () => {
    await pool.query(`CREATE OR REPLACE FUNCTION clock_ms() RETURNS bigint LANGUAGE sql VOLATILE
      AS $$ SELECT current_setting('simulation.clock_ms')::bigint $$`);
    const clients = new Map<number, pg.PoolClient>();
    using cleanup = new DisposableStack();
    cleanup.defer(() => clients.forEach((client) => client.release(true)));
    for (const { sessionId, text, values, clockMs, rows, errorCode } of trace) {
      // Settings change no result, and the timeouts among them would expire in real time.
      if (text && /^SET|^LISTEN|^SELECT set_config/.test(text)) continue;
      // Process ids differ. A scenario covers these statements.
      if (text && /\bpid\b/.test(text)) continue;
      const client = clients.get(sessionId) ?? (await pool.connect());
      clients.set(sessionId, client);
      if (text === undefined) {
        await client.query("ROLLBACK; SELECT pg_advisory_unlock_all()");
        clients.delete(sessionId);
        client.release();
        continue;
      }
      if (text.includes("clock_ms()")) await client.query(`SET simulation.clock_ms = ${clockMs}`);
      const actual = await client.query(text, values).then(
        (results) => formatRows(text, [results].flat().at(-1)!.rows),
        (error) => error.code,
      );
      expect({ text, result: actual }).toEqual({ text, result: errorCode ?? formatRows(text, rows!) });
    }
  });

  test("and of the scenarios use every statement that the simulated store implements", () => {
    const texts = [...trace, ...scenarioTrace].flatMap(({ text }) => text?.split(";") ?? []);
    const usedPatterns = new Set(texts.map((text) => findStatement(text).pattern));
    // An implementation with no parameters has no effect and a constant result.
    const unused = STATEMENTS.filter(([pattern, run]) => run.length > 0 && !usedPatterns.has(pattern));
    expect(unused.map(([pattern]) => pattern.source)).toEqual([]);
  });
});
