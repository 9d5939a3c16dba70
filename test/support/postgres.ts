import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { AUDIT_MIGRATIONS, JOURNAL_MIGRATIONS, migrateDatabase } from "../../src/db/database.ts";
import {
  getDataDirectory,
  ensureServerRunning,
  initializeCluster,
  shutDownServer,
} from "../../src/db/embedded/cluster.ts";
import { readPostgresLock } from "../../src/db/embedded/lock.ts";
import { createScratchDirectory } from "./scratch.ts";

const scratchRoot = process.env.WARDEN_TEST_SCRATCH;

/** Connects as superuser to the server that serves the whole jest run, and starts it at first use. */
async function connectToSharedServer() {
  if (!scratchRoot) throw new Error("createDatabase() needs jest's global set-up. Elsewhere, use startPostgres().");
  const home = join(scratchRoot, "shared");
  await initializeCluster(home);
  const { url, client } = await ensureServerRunning(home);
  return {
    client,
    async createDatabase(options = "") {
      const name = `test_${randomBytes(6).toString("hex")}`;
      await client.query(`CREATE DATABASE ${name} ${options}`);
      return { name, url: Object.assign(new URL(url), { pathname: name }).href };
    },
    [Symbol.asyncDispose]: () => client.end(),
  };
}

/** Returns the URL of a new, empty database, as superuser. */
export async function createDatabase(options = ""): Promise<string> {
  await using server = await connectToSharedServer();
  return (await server.createDatabase(options)).url;
}

/** Returns the URL of a new database with the migrations in `directories` applied. It is copied from a template. */
export async function createMigratedDatabase(directories = [JOURNAL_MIGRATIONS, AUDIT_MIGRATIONS]): Promise<string> {
  const template = ["template", ...directories.map((directory) => basename(directory))].join("_");
  await using server = await connectToSharedServer();
  const { client } = server;
  if ((await client.query("SELECT FROM pg_database WHERE datname = $1", [template])).rowCount === 0) {
    const { name, url } = await server.createDatabase();
    for (const directory of directories) await migrateDatabase(url, directory);
    await client.query(`ALTER DATABASE ${name} RENAME TO ${template}`).catch((error) => {
      // duplicate_database or unique_violation: another worker has created the template meanwhile.
      if (!["42P04", "23505"].includes(error.code)) throw error;
    });
  }
  return (await server.createDatabase(`TEMPLATE ${template}`)).url;
}

export interface PrivatePostgres {
  /** The URL does not change across restarts. */
  url: string;
  home: string;
  /** A clean shutdown. Call it when the test ends. */
  stop(): Promise<void>;
  /** kill -9 of all its processes. */
  kill(): Promise<void>;
  /** After `stop` or `kill`. */
  start(): Promise<void>;
  /** Suspends its processes until `resume`. Connections stay open and get no response. */
  freeze(): Promise<void>;
  resume(): Promise<void>;
}

/** Starts a Postgres server for one test. After `stop` or `kill`, nothing but `start` restarts it. */
export async function startPostgres(home = createScratchDirectory()): Promise<PrivatePostgres> {
  await initializeCluster(home);
  let url = "";
  let isRunning = false;

  async function startServer() {
    const running = await ensureServerRunning(home);
    await running.client.end();
    url = running.url;
    isRunning = true;
  }

  async function sendSignal(name: NodeJS.Signals) {
    const pid = (await readPostgresLock(getDataDirectory(home)))?.pid;
    if (!isRunning || !pid) return;
    // While it is suspended, the postmaster cannot fork a child that is missing from the list.
    process.kill(pid, "SIGSTOP");
    for (const processId of [...listChildProcesses(pid), pid]) {
      try {
        process.kill(processId, name);
      } catch {
        // The session's process has already exited.
      }
    }
  }

  await startServer();
  return {
    url,
    home,
    start: startServer,
    freeze: () => sendSignal("SIGSTOP"),
    resume: () => sendSignal("SIGCONT"),
    async kill() {
      await sendSignal("SIGKILL");
      isRunning = false;
    },
    async stop() {
      await sendSignal("SIGCONT");
      if (isRunning) await shutDownServer(home);
      isRunning = false;
    },
  };
}

function listChildProcesses(pid: number): number[] {
  const list =
    process.platform === "linux"
      ? readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")
      : execFileSync("pgrep", ["-P", String(pid)], { encoding: "utf8" });
  return list.split(/\s+/).filter(Boolean).map(Number);
}
