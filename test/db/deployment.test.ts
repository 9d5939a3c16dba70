import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { checkDatabase } from "../../src/cli/doctor/postgres.ts";
import { AUDIT_MIGRATIONS, JOURNAL_MIGRATIONS, migrateDatabase, openPool } from "../../src/db/database.ts";
import { IS_ROOT } from "../../src/db/embedded/binaries.ts";
import { grantPrivileges } from "../../src/db/grants.ts";
import { findFreePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { waitForAssertions, waitUntil } from "../support/wait.ts";

const server = await startPostgres();
afterAll(() => server.stop());

const buildUrl = (parts: Partial<URL>) => Object.assign(new URL(server.url), parts).href;

async function runQuery(url: string, sql: string) {
  const pool = openPool(url, { queryTimeoutMs: 60_000 });
  return pool.query(sql).finally(() => pool.end());
}

async function listProblems(url: string) {
  const pool = openPool(url, { max: 2 });
  const results = await Array.fromAsync(checkDatabase(pool, url, JOURNAL_MIGRATIONS)).finally(() => pool.end());
  return results.filter(({ status }) => status !== "ok").map(({ status, message }) => `${status}: ${message}`);
}

test.each([
  ["session", 0, []],
  ["transaction", 0, [expect.stringMatching(/^fail: .*transaction mode/)]],
  ["transaction", 1, [expect.stringMatching(/^fail: .*transaction mode/)]],
])("doctor checks PgBouncer with pool_mode %s and server_round_robin %d", async (mode, roundRobin, expected) => {
  const [{ port: serverPort, username, password }, port] = [new URL(server.url), await findFreePort()];
  const path = join(createScratchDirectory(), "pgbouncer.ini");
  writeFileSync(
    path,
    `[databases]\n* = host=127.0.0.1 port=${serverPort} user=${username} password=${password}\n[pgbouncer]\n` +
      `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\n` +
      `pool_mode = ${mode}\nserver_round_robin = ${roundRobin}\n`,
  );
  chmodSync(path, 0o600);
  const pooler = spawn("/usr/sbin/pgbouncer", [...(IS_ROOT ? ["--user=nobody"] : []), path], { stdio: "ignore" });
  const exited = once(pooler, "exit");
  try {
    const url = buildUrl({ port: String(port) });
    await waitUntil(() => runQuery(url, "SELECT"), 15_000);
    expect(await listProblems(url)).toEqual(expected);
  } finally {
    pooler.kill("SIGKILL");
    await exited;
  }
});

test("roles.sql needs no superuser, and only the archiver may abandon events", async () => {
  await runQuery(server.url, "CREATE ROLE managed_admin LOGIN CREATEROLE CREATEDB PASSWORD 'secret'");
  const passwords = ["OWNER", "API", "RELAY", "ARCHIVER"].map((role) => [`WARDEN_${role}_PASSWORD`, "secret"]);
  const buildRoleUrl = (username: string, pathname: string) => buildUrl({ username, password: "secret", pathname });
  const args = ["-X", "-v", "ON_ERROR_STOP=1", "-f", "deploy/postgres/roles.sql"];
  execFileSync("psql", [...args, buildRoleUrl("managed_admin", "postgres")], {
    env: { ...process.env, ...Object.fromEntries(passwords) },
  });
  const ownerUrl = buildRoleUrl("warden_owner", "warden_audit");
  await migrateDatabase(ownerUrl, AUDIT_MIGRATIONS);
  await grantPrivileges(ownerUrl, "audit", { api: "warden_api", archiver: "warden_archiver" });
  const abandonAs = (role: string) => runQuery(buildRoleUrl(role, "warden_audit"), "SELECT audit_abandon(0)");
  await abandonAs("warden_archiver");
  await expect(abandonAs("warden_api")).rejects.toThrow("permission denied for function");
});

test("doctor reports synchronous_commit = local beside a synchronous standby", async () => {
  await runQuery(server.url, "ALTER DATABASE postgres SET synchronous_commit = local");
  await runQuery(server.url, "ALTER SYSTEM SET synchronous_standby_names = standby");
  await runQuery(server.url, "SELECT pg_reload_conf()");
  await waitForAssertions(async () =>
    expect(await listProblems(server.url)).toEqual([expect.stringContaining("synchronous_commit is local")]),
  );
});
