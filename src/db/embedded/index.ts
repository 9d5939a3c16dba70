import { resolve } from "node:path";
import { getDataDirectory, ensureServerRunning, initializeCluster, shutDownServer } from "./cluster.ts";
import type { ServerConnection } from "./cluster.ts";
import { HOST_LOCK_REFRESH_MS, refreshHostLock } from "./lock.ts";

export interface EmbeddedPostgres {
  url: string;
  /** Releases the lease, and shuts Postgres down if no other Warden process is using it. End all pools first. */
  stop(): Promise<void>;
}

/**
 * Every process that uses the database holds this advisory lock in shared mode. Postgres releases it when a process
 * exits.
 */
const LEASE_LOCK_ID = 0x7761_7264_656e;

/** Starts the Postgres server in `homeDirectory`, or connects to it if it is running. Restarts it if it exits. */
export async function startEmbedded(homeDirectory: string): Promise<EmbeddedPostgres> {
  const home = resolve(homeDirectory);
  await initializeCluster(home);
  let lease = await acquireLease(home);
  let renewal: Promise<void> | undefined;

  async function renewLease(): Promise<void> {
    // On failure, queries keep failing and the next tick retries.
    lease = await acquireLease(home).catch(() => lease);
    renewal = undefined;
  }
  const timer = setInterval(() => {
    if (lease.lost) renewal ??= renewLease();
    else void refreshHostLock(getDataDirectory(home));
  }, HOST_LOCK_REFRESH_MS);

  async function releaseLease(): Promise<void> {
    clearInterval(timer);
    await renewal;
    const { client } = lease;
    try {
      // Two statements, so that if two processes release concurrently, the later one acquires the exclusive lock.
      await client.query("SELECT pg_advisory_unlock_shared($1)", [LEASE_LOCK_ID]);
      const { rows } = await client.query<{ last: boolean }>("SELECT pg_try_advisory_lock($1) AS last", [
        LEASE_LOCK_ID,
      ]);
      if (rows[0]?.last) await shutDownServer(home);
    } catch {
      // The server has already stopped.
    } finally {
      await client.end();
    }
  }
  let releasePromise: Promise<void> | undefined;
  return { url: lease.url, stop: () => (releasePromise ??= releaseLease()) };
}

async function acquireLease(home: string): Promise<ServerConnection & { lost: boolean }> {
  for (let attempt = 1; ; attempt++) {
    const lease = { ...(await ensureServerRunning(home)), lost: false };
    lease.client.once("end", () => (lease.lost = true));
    try {
      await lease.client.query("SELECT pg_advisory_lock_shared($1)", [LEASE_LOCK_ID]);
      return lease;
    } catch (error) {
      // The last lease holder was shutting the server down concurrently.
      await lease.client.end();
      if (attempt === 5) throw error;
    }
  }
}
