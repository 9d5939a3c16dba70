import { readFileSync, readlinkSync } from "node:fs";
import { readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createEmbeddedError } from "./binaries.ts";

// The Postgres lock file holds a process id, which is meaningless in another container or after a reboot. Postgres
// would then either never start, or start next to a running server and corrupt the data. So a second lock file
// identifies the host (boot id and PID namespace) that started Postgres, and Warden processes there refresh its mtime.

export const HOST_LOCK_REFRESH_MS = 1000;
const HOST_LOCK_TIMEOUT_MS = 3 * HOST_LOCK_REFRESH_MS;

export interface PostgresLock {
  pid: number;
  port: number;
  status: string;
  text: string;
}

const getPostgresLockPath = (dataDirectory: string): string => join(dataDirectory, "postmaster.pid");
const getHostLockPath = (dataDirectory: string): string => join(dataDirectory, "warden.place");

function getHostId(): string {
  if (process.platform !== "linux") return hostname();
  return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
}

export async function readPostgresLock(dataDirectory: string): Promise<PostgresLock | undefined> {
  const text = await readFile(getPostgresLockPath(dataDirectory), "utf8").catch(() => "");
  const lines = text.split("\n");
  const pid = Number(lines[0]);
  return pid > 0 ? { pid, port: Number(lines[3]), status: lines[7]?.trim() ?? "", text } : undefined;
}

export function removePostgresLock(dataDirectory: string): Promise<void> {
  return rm(getPostgresLockPath(dataDirectory), { force: true });
}

/** Classifies the process that has `pid` now. A zombie Postgres process counts as "other". */
export function classifyProcess(pid: number): "postgres" | "other" | "none" {
  try {
    process.kill(pid, 0);
    if (process.platform !== "linux") return "postgres";
    return /^\d+ \(postgres\) [^Z]/.test(readFileSync(`/proc/${pid}/stat`, "utf8")) ? "postgres" : "other";
  } catch {
    return "none";
  }
}

/** Acquires the host lock and removes a stale Postgres lock file. Throws if another host is using the database. */
export async function acquireHostLock(dataDirectory: string): Promise<void> {
  const file = getHostLockPath(dataDirectory);
  await writeFile(file, getHostId(), { mode: 0o600, flag: "wx" }).catch(() => {});
  const lock = await readPostgresLock(dataDirectory);
  const isTakeover = !(await isHostLockOwner(dataDirectory));
  if (isTakeover) {
    const lastRefreshMs = (await stat(file)).mtimeMs;
    if (lock || Date.now() - lastRefreshMs < HOST_LOCK_TIMEOUT_MS) await sleep(HOST_LOCK_TIMEOUT_MS);
    if ((await stat(file)).mtimeMs === lastRefreshMs) await writeFile(file, getHostId());
    // If two hosts take over concurrently, the last write wins.
    await sleep(HOST_LOCK_REFRESH_MS / 4);
    if (!(await isHostLockOwner(dataDirectory)))
      throw createEmbeddedError(`The embedded database in ${dataDirectory} is in use by another container or machine.`);
  }
  // Postgres itself removes the lock file of a process that has exited, and waits for that process's children.
  const isStale = lock && (isTakeover || classifyProcess(lock.pid) === "other");
  if (isStale && (await readPostgresLock(dataDirectory))?.text === lock.text) await removePostgresLock(dataDirectory);
}

async function isHostLockOwner(dataDirectory: string): Promise<boolean> {
  return (await readFile(getHostLockPath(dataDirectory), "utf8").catch(() => "")) === getHostId();
}

export async function refreshHostLock(dataDirectory: string): Promise<void> {
  const now = new Date();
  if (await isHostLockOwner(dataDirectory)) await utimes(getHostLockPath(dataDirectory), now, now).catch(() => {});
}
