import { execFileSync, spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { openPool } from "../../src/db/database.ts";
import { startKafka } from "../support/kafka.ts";
import type { Broker } from "../support/kafka.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startPostgres } from "../support/postgres.ts";
import type { PrivatePostgres } from "../support/postgres.ts";
import { CLI, runCli } from "../support/cli.ts";
import { startService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";
import type { TestService } from "../support/service.ts";

// Runs the commands in docker-compose.yml as local processes, with its settings and database roles.

const composeText = readFileSync("docker-compose.yml", "utf8");
const { services } = parse(composeText, { merge: true });
const [home, publicKeys] = [createScratchDirectory(), createScratchDirectory()];
const envFile = join(createScratchDirectory(), ".env");
let secrets: Record<string, string | undefined>;
let postgres: PrivatePostgres;
let kafka: Broker;
let apis: TestService[] = [];
const workers: ChildProcess[] = [];

function getServiceEnv(service: string): Record<string, string> {
  const entries = Object.entries<string>(services[service].environment ?? {}).map(([name, value]) => [
    name,
    value
      .replace(/\$\{(\w+):\?[^}]*\}/g, (_, secret) => secrets[secret]!)
      .replace("postgres:5432", new URL(postgres.url).host)
      .replace("/var/lib/warden-state", join(publicKeys, "heads"))
      .replace("kafka:9092", kafka.brokers),
  ]);
  const hasKeys = services[service].volumes?.some((volume: string) => volume.startsWith("keys:"));
  return { WARDEN_HOME: hasKeys ? home : createScratchDirectory(), ...Object.fromEntries(entries) };
}

function getServiceCommand(service: string): string[] {
  return services[service].command.map((word: string) => word.replace("/var/lib/warden-public", publicKeys));
}

async function runQuery(url: string, sql: string) {
  const pool = openPool(url, { queryTimeoutMs: 60_000 });
  await pool.query(sql).finally(() => pool.end());
}

/** Emulates psql, which the embedded Postgres does not include. */
async function runScript(script: string, env: Record<string, string>) {
  let sql = script.replace(/^(--|\\).*$/gm, "");
  for (const [, name, variable] of script.matchAll(/^\\getenv (\w+) (\w+)$/gm))
    sql = sql.replace(`:'${name}'`, `'${env[variable!]}'`);
  for (const statement of sql.split(";")) await runQuery(postgres.url, statement);
}

beforeAll(async () => {
  execFileSync("deploy/make-env.sh", [envFile]);
  secrets = parseEnv(readFileSync(envFile, "utf8")) as typeof secrets;
  [postgres, kafka] = await Promise.all([startPostgres(), startKafka()]);
  await runScript(readFileSync("deploy/postgres/roles.sql", "utf8"), getServiceEnv("postgres"));
  for (const job of ["keys", "migrate", "migrate"]) {
    expect(await runCli(getServiceCommand(job), { env: getServiceEnv(job) })).toMatchObject({ status: 0 });
  }
  for (const name of ["relay", "archiver"]) {
    workers.push(
      spawn(process.execPath, [...CLI, ...getServiceCommand(name)], {
        env: { ...getServiceEnv(name), WARDEN_LOG_LEVEL: "error" },
        stdio: ["ignore", "ignore", "inherit"],
      }),
    );
  }
  apis = await Promise.all(
    ["api-1", "api-2"].map((name) => startService({ home, database: null, env: getServiceEnv(name) })),
  );
}, 300_000);

afterAll(async () => {
  const running = workers.filter(({ exitCode }) => exitCode === null);
  await Promise.all([
    ...apis.map((api) => api.stop()),
    ...running.map((worker) => (worker.kill(), once(worker, "exit"))),
  ]);
  await Promise.all([kafka?.stop(), postgres?.stop()]);
});

test("no secret has a default, and a second run of make-env.sh keeps them", () => {
  expect(composeText.match(/\$\{\w+(?!\w|:\?)/g)).toBeNull();
  execFileSync("deploy/make-env.sh", [envFile]);
  expect(parseEnv(readFileSync(envFile, "utf8"))).toEqual(secrets);
  expect([new Set(Object.values(secrets)).size, statSync(envFile).mode & 0o777]).toEqual([5, 0o600]);
});

test("both replicas share one budget, and every event reaches the store through Kafka and verifies", async () => {
  const [firstReplica, secondReplica] = apis as [TestService, TestService];
  const decisions = await Promise.all(
    Array.from({ length: 20 }, (_, index) => apis[index % 2]!.decide(createTransfer("900.00"))),
  );
  const allowed = decisions.filter(({ outcome }) => outcome === "allow");
  expect(allowed).toHaveLength(5);
  await secondReplica.reportResult(allowed[0].id, "succeeded", "TX-1");
  await firstReplica.callApi("orchestrator", "POST", "/v1/runs/run-of-agent-1/records", {
    kind: "prompt",
    text: "Pay the invoices.",
  });
  const { approval } = await firstReplica.decide(createTransfer("2000.00"), { agent: "other" });
  await secondReplica.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, {});

  const pack = join(createScratchDirectory(), "pack");
  expect(await secondReplica.runCli(["audit", "export", pack])).toMatchObject({ status: 0 });
  const events = readFileSync(join(pack, "events.jsonl"), "utf8");
  expect(decisions.filter(({ id }) => !events.includes(id))).toEqual([]);
  const key = (await firstReplica.callApi("auditor", "GET", "/v1/audit/key")).trim();
  expect(await runCli(["audit", "verify", pack, "--key", key])).toMatchObject({ status: 0 });
  expect(await firstReplica.runCli(["audit", "verify", "--kafka", "--key", key])).toMatchObject({ status: 0 });
  expect(await firstReplica.runCli(["audit", "why", "TX-1"])).toMatchObject({ status: 0 });
  expect(await firstReplica.runCli(["doctor"])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("has the topic"),
  });
  expect(
    await firstReplica.runCli([
      "policy",
      "publish",
      "examples/feature-store/policy",
      "--reason",
      "A test",
      "--confirm-removals",
    ]),
  ).toMatchObject({
    status: 0,
  });
  expect(firstReplica.getLogs() + secondReplica.getLogs()).not.toContain("permission denied");
  expect(workers.map(({ exitCode }) => exitCode)).toEqual([null, null]);
});

test.each([
  ["api-1", "DATABASE_URL", "DELETE FROM outbox"],
  ["api-1", "DATABASE_URL", "UPDATE outbox SET events = ''"],
  ["api-1", "DATABASE_URL", "TRUNCATE cells"],
  ["api-1", "DATABASE_URL", "CREATE TABLE mine ()"],
  ["api-1", "WARDEN_AUDIT_DATABASE_URL", "INSERT INTO audit_conflicts VALUES (0, '')"],
  ["relay", "DATABASE_URL", "SELECT FROM texts"],
  ["relay", "DATABASE_URL", "DELETE FROM outbox"],
  ["archiver", "DATABASE_URL", "UPDATE cells SET value = ''"],
  ["archiver", "DATABASE_URL", "UPDATE head SET size = 0"],
  ["archiver", "WARDEN_AUDIT_DATABASE_URL", "DELETE FROM audit_blocks"],
  ["archiver", "WARDEN_AUDIT_DATABASE_URL", "DROP TRIGGER insert_only ON audit_blocks"],
])("the role of %s in %s is denied: %s", async (service, database, sql) => {
  await expect(runQuery(getServiceEnv(service)[database]!, sql)).rejects.toThrow(/permission denied|must be owner/);
});

test("the alert rules name only metrics that the service has", async () => {
  const { body } = await apis[0]!.sendRequest("GET", "/metrics");
  const metricNames = readFileSync("deploy/prometheus/alerts.yml", "utf8").match(/warden_\w+/g)!;
  expect(metricNames.filter((name) => !body.includes(`# TYPE ${name.replace(/_bucket$/, "")} `))).toEqual([]);
});
