import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { runDiagnostics } from "../../src/cli/doctor/index.ts";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { openPool } from "../../src/db/database.ts";
import { createTransfer } from "../support/calls.ts";
import { createDatabase } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startService, type ServiceOptions, type TestService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const LOSS = { status: 503, body: { code: "commits_lost", detail: expect.stringContaining("acknowledge-loss") } };

const services: TestService[] = [];
afterEach(() => Promise.all(services.splice(0).map((service) => service.stop())));

async function startTrackedService(options: ServiceOptions): Promise<TestService> {
  services.push(await startService(options));
  return services.at(-1)!;
}

const copyDatabase = ({ database }: TestService) => createDatabase(`TEMPLATE ${new URL(database!).pathname.slice(1)}`);

async function listDoctorFailures({ env, url }: TestService) {
  const findings = await runDiagnostics({ ...env, WARDEN_URL: url });
  return findings.filter(({ status }) => status === "fail").map(({ check }) => check);
}

test("a loss is detected by root after kill -9, and refuses calls on every replica until it is acknowledged", async () => {
  const first = await startTrackedService({});
  await first.stop();
  const standby = await copyDatabase(first);
  const primary = await startTrackedService({ database: first.database, home: first.home });
  await primary.decide(createTransfer("10"));
  await primary.kill();

  // This replica has no access to the saved checkpoints, and grows the log beyond the lost size.
  const options = { database: standby, home: first.home };
  const unaware = await startTrackedService({ ...options, env: { WARDEN_STATE_DIR: createScratchDirectory() } });
  for (let count = 0; count < 4; count++) await unaware.decide(createTransfer("1"));

  const restarted = await startTrackedService(options);
  for (const service of [restarted, unaware]) {
    expect(await service.sendCall(createTransfer("1"))).toMatchObject(LOSS);
    expect(await service.sendRequest("GET", "/readyz")).toMatchObject(LOSS);
  }
  expect(await listDoctorFailures(restarted)).toEqual(["journal", "service"]);
  await restarted.callApi("admin", "POST", "/v1/stops", { agent: "other", reason: "Failover" });

  const { stdout } = await unaware.runCli(["journal", "acknowledge-loss", "--reason", "Ledger checked", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ subject: "lost_commits", detail: expect.stringContaining("histories") });
  for (const service of [restarted, unaware]) expect((await service.decide(createTransfer("1"))).outcome).toBe("allow");
  expect(await listDoctorFailures(restarted)).toEqual([]);
  const repeat = restarted.callApi("admin", "POST", "/v1/journal/acknowledge-loss", { reason: "Again" });
  await expect(repeat).rejects.toThrow("no_commits_lost");
}, 120_000);

test("after an acknowledgement, a separate audit store keeps the lost events apart and follows the journal", async () => {
  const env = { WARDEN_AUDIT_DATABASE_URL: await createDatabase() };
  const first = await startTrackedService({ env });
  await first.stop();
  const backup = await copyDatabase(first);
  const second = await startTrackedService({ database: first.database, home: first.home, env });
  await using cleanup = new AsyncDisposableStack();
  const audit = cleanup.adopt(openPool(env.WARDEN_AUDIT_DATABASE_URL), (pool) => pool.end());
  const lost = await second.decide(createTransfer("10"));
  await waitUntil(async () => (await new AuditStore(audit).readSize()) > lost.seq);
  await second.stop();

  // Only the audit store shows this loss.
  const restoredEnv = { ...env, WARDEN_STATE_DIR: createScratchDirectory() };
  const restored = await startTrackedService({ database: backup, home: first.home, env: restoredEnv });
  expect(await restored.sendCall(createTransfer("1"))).toMatchObject(LOSS);
  await restored.callApi("admin", "POST", "/v1/journal/acknowledge-loss", { reason: "Ledger checked" });
  await restored.decide(createTransfer("1"));

  const pack = join(createScratchDirectory(), "pack");
  for (const command of ["export", "verify", "replay"])
    expect(await restored.runCli(["audit", command, pack])).toMatchObject({ status: 0 });
  const { rows } = await audit.query("SELECT event FROM audit_abandoned_log WHERE seq = $1", [lost.seq]);
  expect(rows.map(({ event }) => JSON.parse(event).id)).toEqual([lost.id]);
  await expect(audit.query("DELETE FROM audit_blocks")).rejects.toThrow("insert-only");
  expect(await listDoctorFailures(restored)).toEqual([]);
}, 120_000);

test("restoring all of WARDEN_HOME with its embedded database is detected, and restoring the latest copy ends it", async () => {
  const [home, backups] = [createScratchDirectory(), createScratchDirectory()];
  async function payAndBackUp(name: string) {
    const service = await startTrackedService({ database: null, home });
    await service.decide(createTransfer("10"));
    await service.stop();
    cpSync(home, join(backups, name), { recursive: true });
  }
  async function payAfterRestore(name: string) {
    rmSync(home, { recursive: true });
    cpSync(join(backups, name), home, { recursive: true });
    const service = await startTrackedService({ database: null, home });
    return service.sendCall(createTransfer("10")).finally(service.stop);
  }
  await payAndBackUp("earlier");
  await payAndBackUp("latest");
  expect(await payAfterRestore("earlier")).toMatchObject(LOSS);
  expect(await payAfterRestore("latest")).toMatchObject({ status: 200 });
}, 120_000);
