import type pg from "pg";
import { readPositions } from "../../audit-store/pipeline/outbox.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { describeDatabase, listPendingMigrations } from "../../db/database.ts";
import { createFailure, createOkResult, createWarning } from "./finding.ts";
import type { CheckResult } from "./finding.ts";

const MIN_POSTGRES_VERSION = 15;
const MAX_CLOCK_SKEW_MS = 2000;
const MAX_LAG_EVENTS = 100_000;

interface ServerStatus {
  version: number;
  standby: boolean;
  fsync: string;
  full_page_writes: string;
  replicas: string;
  synchronous_commit: string;
  now_ms: number;
  tls: boolean;
  local: boolean;
  may_create: boolean;
}

/** Whether two clients share a server session, or one client's session changes between transactions. */
async function isPooledByTransaction(pool: pg.Pool): Promise<boolean> {
  using cleanup = new DisposableStack();
  const openConnection = async (): Promise<pg.PoolClient> =>
    cleanup.adopt(await pool.connect(), (client) => client.release(true));
  const readProcessId = async (client: pg.PoolClient): Promise<number | undefined> =>
    (await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid")).rows[0]?.pid;
  const [first, second] = [await openConnection(), await openConnection()];
  const firstProcessId = await readProcessId(first);
  // The open transaction occupies a session, which a pooler may take from the first client.
  await second.query("BEGIN");
  return (await readProcessId(second)) === firstProcessId || (await readProcessId(first)) !== firstProcessId;
}

/** Returns whether all migrations are applied, which later checks require. */
export async function* checkDatabase(
  pool: pg.Pool,
  url: string,
  migrations: string,
): AsyncGenerator<CheckResult, boolean> {
  const location = describeDatabase(url);
  let server: ServerStatus;
  try {
    const { rows } = await pool.query<ServerStatus>(
      `SELECT current_setting('server_version_num')::int / 10000 AS version, pg_is_in_recovery() AS standby,
         current_setting('fsync') AS fsync, current_setting('full_page_writes') AS full_page_writes,
         current_setting('synchronous_standby_names') AS replicas,
         (SELECT reset_val FROM pg_settings WHERE name = 'synchronous_commit') AS synchronous_commit,
         extract(epoch FROM clock_timestamp())::float8 * 1000 AS now_ms,
         (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()) AS tls,
         coalesce(inet_client_addr() << '127.0.0.0/8' OR inet_client_addr() = '::1', true) AS local,
         coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create`,
    );
    server = rows[0] as ServerStatus;
  } catch (error) {
    yield createFailure(
      `Cannot use the database at ${location}: ${getErrorMessage(error)}. Check its URL, and that it is running.`,
    );
    return false;
  }
  const skewMs = Math.abs(server.now_ms - Date.now());
  yield createOkResult(
    `Postgres ${server.version} at ${location}, with ${server.replicas ? "a" : "no"} synchronous standby.`,
  );
  if (server.version < MIN_POSTGRES_VERSION)
    yield createFailure(`Upgrade to Postgres ${MIN_POSTGRES_VERSION} or later.`);
  if (server.standby) yield createFailure("This is a read-only standby. Point the URL at the primary.");
  if (server.fsync !== "on")
    yield createFailure("fsync is off, so a power failure could lose committed decisions. Turn it on.");
  if (server.replicas && ["off", "local"].includes(server.synchronous_commit))
    yield createWarning(
      `synchronous_commit is ${server.synchronous_commit}, which does not wait for the standby. Warden turns it on in its own sessions. Set it to on for the database too.`,
    );
  if (server.full_page_writes !== "on")
    yield createWarning("full_page_writes is off. Turn it on, unless the storage writes pages atomically.");
  if (!server.tls && !server.local)
    yield createWarning("The connection is not encrypted. Add sslmode=verify-full to the URL.");
  if (skewMs > MAX_CLOCK_SKEW_MS)
    yield createWarning(
      `The database clock differs from this host's by ${Math.round(skewMs / 1000)} s. Run NTP on both.`,
    );

  if (await isPooledByTransaction(pool)) {
    yield createFailure(
      "The URL leads to a pooler in transaction mode, which drops Warden's session settings and locks. Connect directly, or set PgBouncer's pool_mode to session.",
    );
    return false;
  }

  const pendingCount = (await listPendingMigrations(pool, migrations)).length;
  if (pendingCount === 0) return true;
  yield server.may_create
    ? createOkResult(`Migrations pending: ${pendingCount}. The next start applies them.`)
    : createFailure(`Migrations pending: ${pendingCount}. Run "warden migrate" as the role that owns the database.`);
  return false;
}

export async function* checkLog(
  journal: pg.Pool,
  store: AuditStore,
  origin: string | undefined,
): AsyncGenerator<CheckResult> {
  const positions = await readPositions(journal);
  const [databaseOrigin] = positions.checkpoint.split("\n");
  if (databaseOrigin && databaseOrigin !== origin) {
    yield createFailure(
      `The database holds the log ${databaseOrigin}, and WARDEN_HOME does not have its keys. Copy that log's keys.json there.`,
    );
  }
  const archivedCount = Math.min(positions.size, await store.readSize());
  const progress = `The audit store has ${archivedCount} of ${positions.size} events.`;
  yield positions.size - archivedCount > MAX_LAG_EVENTS
    ? createWarning(`${progress} Check that the relay and the archiver are running.`)
    : createOkResult(progress);
  const { rows } = await store.pool.query<{ conflict: boolean; quarantined: boolean }>(
    "SELECT EXISTS (SELECT FROM audit_conflicts) AS conflict, EXISTS (SELECT FROM audit_quarantine) AS quarantined",
  );
  if (rows[0]?.conflict)
    yield createFailure("Two signed versions of one event were seen: read the table audit_conflicts.");
  if (rows[0]?.quarantined)
    yield createWarning("Another producer has written to the topic: read the table audit_quarantine.");
}
