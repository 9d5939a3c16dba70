import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { getDataDirectory } from "../../src/db/embedded/cluster.ts";
import { readPostgresLock } from "../../src/db/embedded/lock.ts";
import { startEmbedded } from "../../src/db/embedded/index.ts";
import { openPool } from "../../src/db/database.ts";
import { waitForAssertions } from "../support/wait.ts";
import { createScratchDirectory } from "../support/scratch.ts";

async function queryRows(url: string, sql: string) {
  const pool = openPool(url);
  return (await pool.query(sql).finally(() => pool.end())).rows;
}

const isRunning = (home: string) => existsSync(join(getDataDirectory(home), "postmaster.pid"));

test("three concurrent starts share one durable, password-protected server, and the last stop shuts it down", async () => {
  const parent = createScratchDirectory();
  const home = join(parent, "a home 'é'");
  const listeners = process.listenerCount("SIGTERM");
  const [first, second, third] = await Promise.all([startEmbedded(home), startEmbedded(home), startEmbedded(home)]);
  expect([second.url, third.url]).toEqual([first.url, first.url]);
  expect(process.listenerCount("SIGTERM")).toBe(listeners);
  expect([parent, home, getDataDirectory(home)].map((directory) => statSync(directory).mode & 0o777)).toEqual([
    0o700, 0o700, 0o700,
  ]);

  const names = "'fsync', 'listen_addresses', 'server_encoding', 'synchronous_commit'";
  const settings = await queryRows(first.url, `SELECT setting FROM pg_settings WHERE name IN (${names}) ORDER BY name`);
  expect(settings.map(({ setting }) => setting)).toEqual(["on", "127.0.0.1", "UTF8", "on"]);
  const wrongPasswordUrl = Object.assign(new URL(first.url), { password: "password" }).href;
  await expect(queryRows(wrongPasswordUrl, "SELECT 1")).rejects.toThrow("authentication failed");

  await first.stop();
  expect(await queryRows(second.url, "SELECT 1 AS n")).toEqual([{ n: 1 }]);
  await Promise.all([second.stop(), third.stop()]);
  expect(isRunning(home)).toBe(false);
});

test("data survives SIGKILL of Warden, SIGKILL of Postgres, a copy of the home directory and a port conflict", async () => {
  const home = createScratchDirectory();
  const script = `import("./src/db/embedded/index.ts").then((m) => m.startEmbedded(process.argv[1])).then(({ url }) => console.log(url))`;
  const warden = spawn(process.execPath, ["-e", script, home], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const url = String(await once(warden.stdout, "data")).trim();
  await queryRows(url, "CREATE TABLE kept AS SELECT 7 AS n");
  warden.kill("SIGKILL");
  await once(warden, "exit");

  const joined = await startEmbedded(home);
  expect(joined.url).toBe(url);
  const { pid } = (await readPostgresLock(getDataDirectory(home)))!;
  process.kill(pid, "SIGKILL");
  await waitForAssertions(async () => expect(await queryRows(url, "SELECT n FROM kept")).toEqual([{ n: 7 }]));

  const copy = join(createScratchDirectory(), "copy");
  execFileSync("cp", ["-R", home, copy]);
  const copied = await startEmbedded(copy);
  await queryRows(copied.url, "UPDATE kept SET n = 8");
  await copied.stop();
  await joined.stop();
  expect([isRunning(home), isRunning(copy)]).toEqual([false, false]);

  const conflictingServer = createServer((socket) => socket.destroy());
  await once(conflictingServer.listen(Number(new URL(url).port), "127.0.0.1"), "listening");
  const moved = await startEmbedded(home);
  expect(await queryRows(moved.url, "SELECT n FROM kept")).toEqual([{ n: 7 }]);
  await moved.stop();
  conflictingServer.close();

  writeFileSync(join(getDataDirectory(home), "PG_VERSION"), "9.6\n");
  await expect(startEmbedded(home)).rejects.toThrow("incompatible");
  expect(readFileSync(join(home, "postgres.log"), "utf8")).not.toContain(new URL(url).password);
});

test("refuses to start while another container refreshes the host lock, and takes over once it stops", async () => {
  const home = createScratchDirectory();
  await (await startEmbedded(home)).stop();
  const data = getDataDirectory(home);
  // Each container has its own PID namespace, so the PID in the lock file is likely to belong to a running process.
  const writeStaleLock = () =>
    writeFileSync(join(data, "postmaster.pid"), `${process.pid}\n${data}\n0\n1\n\n\n\nready\n`);
  writeStaleLock();
  await (await startEmbedded(home)).stop();

  writeStaleLock();
  writeFileSync(join(data, "warden.place"), "another container");
  const refreshTimer = setInterval(() => writeFileSync(join(data, "warden.place"), "another container"), 200);
  await expect(startEmbedded(home)).rejects.toThrow("in use by another container");
  clearInterval(refreshTimer);
  const embedded = await startEmbedded(home);
  expect(await queryRows(embedded.url, "SELECT 1 AS n")).toEqual([{ n: 1 }]);
  await embedded.stop();
});
