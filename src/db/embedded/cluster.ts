import { spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, chown, mkdir, mkdtemp, open, readFile, rm, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { getErrorMessage } from "../../shared/errors.ts";
import { syncDirectory } from "../../shared/sync-directory.ts";
import { acquireHostLock, removePostgresLock, classifyProcess, readPostgresLock, refreshHostLock } from "./lock.ts";
import {
  findBinaryDirectory,
  IS_ROOT,
  publishDirectory,
  execFileAsync,
  createEmbeddedError,
  findUnprivilegedAccount,
} from "./binaries.ts";
import type { Account } from "./binaries.ts";

const SETTINGS = {
  listen_addresses: "127.0.0.1",
  unix_socket_directories: "",
  fsync: "on",
  synchronous_commit: "on",
  max_connections: 200,
  shared_buffers: "256MB",
  // Infrequent checkpoints cause few full-page writes, and recycled WAL segments need no zero-filling.
  checkpoint_timeout: "15min",
  min_wal_size: "256MB",
  max_wal_size: "2GB",
  // Every commit leaves a dead version of the `head` row.
  autovacuum_naptime: "10s",
  random_page_cost: 1.1,
  jit: "off",
  // Containers often give /dev/shm only 64 MB.
  max_parallel_workers_per_gather: 0,
  io_method: "sync",
  log_checkpoints: "off",
};

/** How long Postgres may take to replay its WAL after a crash, or to write its shutdown checkpoint. */
const START_STOP_TIMEOUT_MS = 120_000;
const POLL_MS = 10;
const LOG_LIMIT_BYTES = 10_000_000;

const ENV = { PATH: process.env.PATH, SystemRoot: process.env.SystemRoot, LC_ALL: "C", TZ: "UTC" };

export interface ServerConnection {
  url: string;
  /** Connected as the superuser. */
  client: pg.Client;
}

export function getDataDirectory(home: string): string {
  return resolve(home, "postgres");
}

/**
 * Returns the data directory path to pass to Postgres. The process enters the directory before it drops root, and
 * `/proc/self/cwd` reaches it without traversing the parent directories, which its account may not be allowed to enter.
 */
function getServerDataPath(dataDirectory: string): string {
  return IS_ROOT && process.platform === "linux" ? "/proc/self/cwd" : dataDirectory;
}

/**
 * Connects to the Postgres server in `home`, and starts it first if necessary. Safe to call from concurrent processes.
 */
export async function ensureServerRunning(home: string): Promise<ServerConnection> {
  const dataDirectory = getDataDirectory(home);
  await acquireHostLock(dataDirectory);
  const deadline = Date.now() + START_STOP_TIMEOUT_MS;
  let launched: { exited: boolean } | undefined;
  for (let launchCount = 0; Date.now() < deadline; await sleep(POLL_MS)) {
    await refreshHostLock(dataDirectory);
    const server = await readPostgresLock(dataDirectory);
    const running = server?.status === "ready" && (await connectToServer(dataDirectory, server.port));
    if (running) return running;
    if (launched?.exited === false || (server && server.status !== "ready" && isPostgresRunning(server.pid))) continue;
    // A start can fail transiently: the previous server's processes are still exiting, or a concurrent start won the
    // race.
    if (launchCount === 7) break;
    if (launched) await sleep(50 * 2 ** launchCount);
    launched = await launchServer(home);
    launchCount++;
  }
  const logTail = (await readFile(join(home, "postgres.log"), "utf8").catch(() => "")).trim().split("\n").slice(-4);
  throw createEmbeddedError(
    `The embedded Postgres in ${dataDirectory} did not start. Its log ends:\n${logTail.join("\n")}`,
  );
}

/** Performs a fast shutdown, which terminates every session and writes a checkpoint. */
export async function shutDownServer(home: string): Promise<void> {
  const dataDirectory = getDataDirectory(home);
  const pid = (await readPostgresLock(dataDirectory))?.pid;
  if (pid === undefined || !isPostgresRunning(pid)) return;
  process.kill(pid, "SIGINT");
  const deadline = Date.now() + START_STOP_TIMEOUT_MS;
  while ((await readPostgresLock(dataDirectory))?.pid === pid && isPostgresRunning(pid) && Date.now() < deadline)
    await sleep(POLL_MS);
}

function isPostgresRunning(pid: number): boolean {
  return classifyProcess(pid) === "postgres";
}

/** Derives the name from the directory's inode, so it is the same through any path and differs for a copy. */
async function getClusterName(dataDirectory: string): Promise<string> {
  return `warden-${(await stat(dataDirectory, { bigint: true })).ino}`;
}

async function connectToServer(dataDirectory: string, port: number): Promise<ServerConnection | undefined> {
  const url = `postgres://warden:${await readFile(join(dataDirectory, "warden.password"), "utf8")}@127.0.0.1:${port}/postgres?sslmode=disable`;
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 3000, query_timeout: 10_000 });
  client.on("error", () => {});
  try {
    await client.connect();
    const { rows } = await client.query<{ cluster_name: string }>("SHOW cluster_name");
    if (rows[0]?.cluster_name === (await getClusterName(dataDirectory))) return { url, client };
    // The directory was copied from a running server, and the copied lock file points to that server.
    await removePostgresLock(dataDirectory);
  } catch {
    // The server is not accepting connections. The caller retries, and finally reports the Postgres log.
  }
  await client.end();
  return undefined;
}

/**
 * Creates the cluster if it is missing. It is built in a temporary directory, so no crash or race exposes a partial
 * one.
 */
export async function initializeCluster(home: string): Promise<void> {
  if (existsSync(getDataDirectory(home))) return;
  await mkdir(home, { recursive: true, mode: 0o700 });
  const account = await findUnprivilegedAccount();
  const binaryDirectory = await findBinaryDirectory(home, account);
  const temporaryDirectory = await mkdtemp(`${getDataDirectory(home)}.new-`);
  try {
    const [dataDirectory, password] = [join(temporaryDirectory, "data"), randomBytes(24).toString("hex")];
    await mkdir(dataDirectory, { mode: 0o700 });
    await writeFile(join(temporaryDirectory, "password"), password, { mode: 0o600 });
    if (IS_ROOT) await changeOwner(temporaryDirectory, account);
    const options = ["--username=warden", "--pwfile=../password", "--auth=scram-sha-256", "--encoding=UTF8"];
    const locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"];
    await execFileAsync(
      join(binaryDirectory, "initdb"),
      ["-D", getServerDataPath(dataDirectory), ...options, ...locale],
      {
        ...account,
        cwd: dataDirectory,
        env: ENV,
      },
    );
    await writeFile(join(dataDirectory, "warden.password"), password, { mode: 0o600, flush: true });
    await publishDirectory(dataDirectory, getDataDirectory(home));
    syncDirectory(home);
  } catch (cause) {
    throw createEmbeddedError(
      `Cannot create the embedded database in ${home}: ${getErrorMessage(cause).trim()}`,
      cause,
    );
  } finally {
    await rm(temporaryDirectory, { recursive: true, force: true });
  }
}

async function changeOwner(directory: string, { uid, gid }: Account): Promise<void> {
  await execFileAsync("chown", ["-hR", `${uid}:${gid}`, directory]);
}

/**
 * Returns the directory's owner. If that is root, as after a restore from a copy, changes it to an unprivileged
 * account.
 */
async function resolveAccount(dataDirectory: string): Promise<Account> {
  if (!IS_ROOT) return {};
  const { uid, gid } = await stat(dataDirectory);
  if (uid !== 0) return { uid, gid };
  const account = await findUnprivilegedAccount();
  await changeOwner(dataDirectory, account);
  return account;
}

async function launchServer(home: string): Promise<{ exited: boolean }> {
  const dataDirectory = getDataDirectory(home);
  const account = await resolveAccount(dataDirectory);
  const binaryDirectory = await findBinaryDirectory(home, account);
  await chmod(dataDirectory, 0o700);
  const settings = {
    ...SETTINGS,
    port: await choosePort(dataDirectory, account),
    cluster_name: await getClusterName(dataDirectory),
  };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  const logFile = join(home, "postgres.log");
  const isLogTooLarge = existsSync(logFile) && (await stat(logFile)).size > LOG_LIMIT_BYTES;
  const log = await open(logFile, isLogTooLarge ? "w" : "a", 0o600);
  try {
    // Detached, so that Ctrl-C does not reach Postgres and Warden can finish its commits first.
    const child = spawn(join(binaryDirectory, "postgres"), ["-D", getServerDataPath(dataDirectory), ...flags], {
      ...account,
      cwd: dataDirectory,
      env: ENV,
      detached: true,
      stdio: ["ignore", log.fd, log.fd],
    });
    const state = { exited: false };
    child.on("exit", () => (state.exited = true)).unref();
    await once(child, "spawn");
    return state;
  } finally {
    await log.close();
  }
}

/**
 * Reuses the previous port if it is free, so that pools reconnect after a restart. New ports are below the ephemeral
 * range.
 */
async function choosePort(dataDirectory: string, { uid = -1, gid = -1 }: Account): Promise<number> {
  const file = join(dataDirectory, "warden.port");
  const previousPort = Number(await readFile(file, "utf8").catch(() => ""));
  if (previousPort > 0 && (await isPortFree(previousPort))) return previousPort;
  const lock = await readPostgresLock(dataDirectory);
  if (previousPort > 0 && lock?.port === previousPort && isPostgresRunning(lock.pid)) return previousPort;
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(20_000, 32_000);
    if (!(await isPortFree(port))) continue;
    await writeFile(file, String(port), { mode: 0o600 });
    await chown(file, uid, gid);
    return port;
  }
  throw createEmbeddedError("The embedded Postgres found no free port from 20000 to 31999 on 127.0.0.1.");
}

function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolveResult) => {
    const server = createServer().on("error", () => resolveResult(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolveResult(true)));
  });
}
