import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { JOURNAL_MIGRATIONS, migrateDatabase, openPool, runTransaction } from "../../src/db/database.ts";
import { createDatabase, startPostgres } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import type { PrivatePostgres } from "../support/postgres.ts";

async function queryRows(url: string, sql: string) {
  const pool = openPool(url);
  return (await pool.query(sql).finally(() => pool.end())).rows;
}

function createMigrationsDirectory(files: Record<string, string>, name = "migrations") {
  const directory = join(createScratchDirectory(), name);
  mkdirSync(directory);
  for (const [file, sql] of Object.entries(files)) writeFileSync(join(directory, file), sql);
  return directory;
}

describe("migrate", () => {
  test("applies each migration once when replicas start together", async () => {
    const url = await createDatabase();
    const applied = await Promise.all(Array.from({ length: 5 }, () => migrateDatabase(url, JOURNAL_MIGRATIONS)));
    expect(applied.filter((names) => names.length > 0)).toHaveLength(1);
    expect(await queryRows(url, "SELECT size FROM head")).toEqual([{ size: 0 }]);
  });

  test("tracks journal and audit migrations separately in one database", async () => {
    const url = await createDatabase();
    const journal = createMigrationsDirectory({ "0001_a.sql": "CREATE TABLE a ()" });
    const audit = createMigrationsDirectory({ "0001_b.sql": "CREATE TABLE b ()" }, "audit");
    expect(await Promise.all([migrateDatabase(url, journal), migrateDatabase(url, audit)])).toEqual([
      ["0001_a"],
      ["0001_b"],
    ]);
    expect(await Promise.all([migrateDatabase(url, journal), migrateDatabase(url, audit)])).toEqual([[], []]);
  });

  test("needs DDL privileges only when a migration is pending", async () => {
    const url = await createDatabase();
    const first = { "0001_a.sql": "CREATE TABLE a ()" };
    await migrateDatabase(url, createMigrationsDirectory(first));
    await queryRows(url, "CREATE ROLE reader LOGIN PASSWORD 'hush-hush'; GRANT SELECT ON migrations TO reader");
    const reader = Object.assign(new URL(url), { username: "reader", password: "hush-hush" }).href;
    expect(await migrateDatabase(reader, createMigrationsDirectory(first))).toEqual([]);
    const migration = migrateDatabase(
      reader,
      createMigrationsDirectory({ ...first, "0002_b.sql": "CREATE TABLE b ()" }),
    );
    await expect(migration).rejects.toThrow('Run "warden migrate"');
    await expect(migration).rejects.not.toThrow("hush-hush");
  });

  test("rolls back all pending migrations if one fails", async () => {
    const url = await createDatabase();
    const directory = createMigrationsDirectory({
      "0001_a.sql": "CREATE TABLE a ()",
      "0002_b.sql": "CREATE TABEL b ()",
    });
    await expect(migrateDatabase(url, directory)).rejects.toThrow("TABEL");
    expect(await queryRows(url, "SELECT to_regclass('a') AS a")).toEqual([{ a: null }]);
  });

  test("refuses a database that is newer than the code", async () => {
    const url = await createDatabase();
    await migrateDatabase(url, createMigrationsDirectory({ "0001_a.sql": "SELECT 1", "0002_b.sql": "SELECT 1" }));
    await expect(migrateDatabase(url, createMigrationsDirectory({ "0001_a.sql": "SELECT 1" }))).rejects.toMatchObject({
      code: "database_newer",
    });
  });

  test("refuses a database that is not UTF-8", async () => {
    const url = await createDatabase("ENCODING 'SQL_ASCII' TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C'");
    await expect(migrateDatabase(url)).rejects.toMatchObject({ code: "database_encoding" });
  });
});

describe("openPool", () => {
  let server: PrivatePostgres;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.stop());

  test.each(["off", "local"])("overrides a database default of synchronous_commit = %s", async (value) => {
    const url = await createDatabase();
    await queryRows(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = ${value}`);
    expect(await queryRows(url, "SHOW synchronous_commit")).toEqual([{ synchronous_commit: "on" }]);
  });

  test("rejects a transaction that was aborted by a caught error", async () => {
    const pool = openPool(server.url);
    const abortedTransaction = runTransaction(pool, (client) => client.query("SELECT 1/0").catch(() => {}));
    await expect(abortedTransaction).rejects.toThrow("rolled back");
    await pool.end();
  });

  test("fails against a frozen server, on old and new connections, and then recovers", async () => {
    const pool = openPool(server.url, { connectTimeoutMs: 1500, queryTimeoutMs: 500 });
    await pool.query("SELECT 1");
    await server.freeze();
    await expect(pool.query("SELECT 1")).rejects.toThrow("timeout");
    await expect(pool.query("SELECT 1")).rejects.toThrow("timeout");
    await server.resume();
    expect((await pool.query("SELECT 9007199254740991::int8 AS n")).rows).toEqual([{ n: 9007199254740991 }]);
    await pool.end();
  });

  test("never reports a commit that its synchronous standby has not confirmed", async () => {
    const setStandbyNames = async (names: string) => {
      await queryRows(server.url, `ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
      await server.stop();
      await server.start();
    };
    await queryRows(server.url, "CREATE TABLE replicated (n int)");
    await setStandbyNames("absent");
    const pool = openPool(server.url, { queryTimeoutMs: 300 });
    await expect(pool.query("INSERT INTO replicated VALUES ($1)", [1])).rejects.toThrow("timeout");
    const committing = runTransaction(pool, (client) => client.query("INSERT INTO replicated VALUES (2)"));
    await expect(committing).rejects.toThrow("timeout");
    await pool.end();
    await setStandbyNames("");
  });

  test("recovers from a killed server, with one connection idle and one checked out", async () => {
    const errors: Error[] = [];
    const pool = openPool(server.url, { onError: (error) => errors.push(error) });
    const checkedOutClient = await pool.connect();
    await pool.query("CREATE TABLE kept AS SELECT 7 AS n");
    await server.kill();
    await expect(checkedOutClient.query("SELECT 1")).rejects.toThrow();
    checkedOutClient.release(true);
    await server.start();
    expect((await pool.query("SELECT n FROM kept")).rows).toEqual([{ n: 7 }]);
    expect(errors.length).toBeGreaterThan(0);
    await pool.end();
  });
});
