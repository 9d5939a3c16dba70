import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import pg from "pg";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { PACKAGE_ROOT } from "../shared/release.ts";
import { resolveConnectionOptions } from "./tls.ts";

export const JOURNAL_MIGRATIONS = join(PACKAGE_ROOT, "migrations");
export const AUDIT_MIGRATIONS = join(JOURNAL_MIGRATIONS, "audit");

export interface PoolOptions {
  /** The maximum number of connections. Default 10. */
  max?: number;
  /** The timeout for opening a connection, or for waiting for one when the pool is exhausted. Default 3 s. */
  connectTimeoutMs?: number;
  /** The timeout for one statement. Default 5 s; 0 for no limit. */
  queryTimeoutMs?: number;
  /**
   * How long a transaction may be idle before the server aborts it and releases its locks. Default 30 s; 0 for no
   * limit.
   */
  idleTransactionTimeoutMs?: number;
  /** Makes every transaction read-only by default. */
  readOnly?: boolean;
  /** Sends a query without waiting for the results of earlier ones. The server still runs them in order. */
  pipeline?: boolean;
  /** Shown in pg_stat_activity. */
  name?: string;
  /** Called for each lost connection. The query that was using the connection also fails with its own error. */
  onError?: (error: Error) => void;
}

/**
 * How long after `statement_timeout` the client waits for the server's error before it treats the server as
 * unresponsive.
 */
const TIMEOUT_GRACE_MS = 500;

/**
 * `sslmode`, `sslrootcert`, `sslcert` and `sslkey` in the URL mean what they mean to libpq. A client whose query failed
 * may still be busy or inside a transaction: release it with `release(true)`, as `transaction` does.
 */
export function openPool(url: string, options: PoolOptions = {}): pg.Pool {
  const { max = 10, connectTimeoutMs = 3000, queryTimeoutMs = 5000, idleTransactionTimeoutMs = 30_000 } = options;
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    ...resolveConnectionOptions(url),
    application_name: options.name ?? "warden",
    max,
    types,
    pipeline: options.pipeline,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    idleTimeoutMillis: 60_000,
    connectionTimeoutMillis: connectTimeoutMs,
    query_timeout: queryTimeoutMs && queryTimeoutMs + TIMEOUT_GRACE_MS,
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- pg-pool awaits it, despite its types
    async onConnect(client) {
      // The pool listens only while a client is idle, and an error event with no listener terminates the process.
      client.on("error", (error) => options.onError?.(error));
      // Set here because connection poolers reject startup parameters. They override database defaults that would make
      // a commit less durable, or change what a statement sees after it waited for a lock.
      await client.query(
        `SELECT set_config('statement_timeout', $1, false),
                set_config('idle_in_transaction_session_timeout', $2, false),
                set_config('default_transaction_isolation', 'read committed', false),
                CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
                  THEN set_config('synchronous_commit', 'on', false) END`,
        [queryTimeoutMs, idleTransactionTimeoutMs],
      );
      if (options.readOnly) await client.query("SET default_transaction_read_only = on");
    },
  });
  pool.on("error", () => {});
  return pool;
}

/** Runs `work` in a transaction, and resolves only if that committed. */
export async function runTransaction<T>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    const result = await work(client);
    // After an error that `work` caught, COMMIT returns the command tag ROLLBACK and does not throw.
    if ((await client.query("COMMIT")).command !== "COMMIT") throw new Error("The transaction was rolled back.");
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back, and unlike ROLLBACK it does not wait for an unresponsive server.
    client.release(true);
    throw error;
  }
}

/** Formats the host and database name of `url` for messages, without the credentials. */
export function describeDatabase(url: string): string {
  const parsed = URL.parse(url);
  return parsed ? `${parsed.host}${parsed.pathname}` : "the configured address";
}

function getMigrationsTable(directory: string): string {
  return basename(directory) === "audit" ? "audit_migrations" : "migrations";
}

/** Lists the migrations in `directory` that are not applied. Throws if this release cannot safely use the database. */
export async function listPendingMigrations(pool: pg.Pool, directory: string): Promise<string[]> {
  const table = getMigrationsTable(directory);
  const { rows } = await pool.query<{ encoding: string; has_table: boolean }>(
    "SELECT current_setting('server_encoding') AS encoding, to_regclass($1) IS NOT NULL AS has_table",
    [table],
  );
  if (rows[0]?.encoding !== "UTF8") {
    const advice = "Create it with ENCODING 'UTF8' TEMPLATE template0.";
    throw new WardenError(
      "database_encoding",
      `The database's encoding is ${rows[0]?.encoding}. ${advice}`,
      "internal",
    );
  }
  const availableNames = (await readdir(directory))
    .filter((file) => file.endsWith(".sql"))
    .map((file) => basename(file, ".sql"));
  const applied = rows[0].has_table ? (await pool.query<{ name: string }>(`SELECT name FROM ${table}`)).rows : [];
  const unknownMigration = applied.find(({ name }) => !availableNames.includes(name));
  if (unknownMigration) {
    const message = `The database has the migration ${unknownMigration.name}, from a newer Warden than this one. Upgrade Warden.`;
    throw new WardenError("database_newer", message, "internal");
  }
  return availableNames.filter((file) => !applied.some(({ name }) => name === file)).sort();
}

/**
 * Applies the pending migrations in `directory` (`JOURNAL_MIGRATIONS` or `AUDIT_MIGRATIONS`) and returns their names.
 * If none is pending it only reads, so a role without DDL privileges can call it.
 */
export async function migrateDatabase(url: string, directory: string = JOURNAL_MIGRATIONS): Promise<string[]> {
  const pool = openPool(url, { max: 1, name: "warden migrate" });
  try {
    return (await listPendingMigrations(pool, directory)).length === 0 ? [] : await applyMigrations(url, directory);
  } catch (cause) {
    if (cause instanceof WardenError) throw cause;
    // node-pg-migrate drops the error's code and puts a stack trace in its message.
    const [problem = ""] = getErrorMessage(cause).split("\n");
    const isPermissionError = /permission denied|must be owner/.test(problem);
    const advice = isPermissionError ? ' Run "warden migrate" as the role that owns the database.' : "";
    const message = `Cannot prepare the database at ${describeDatabase(url)}: ${problem}.${advice}`;
    throw new WardenError("database_unavailable", message, "unavailable", { cause });
  } finally {
    await pool.end();
  }
}

async function applyMigrations(url: string, directory: string): Promise<string[]> {
  const { runner } = await import("node-pg-migrate");
  const pool = openPool(url, { max: 1, name: "warden migrate", queryTimeoutMs: 0 });
  const client = await pool.connect();
  try {
    const { rows } = await client.query<{ schema: string | null }>("SELECT current_schema() AS schema");
    const applied = await runner({
      dbClient: client,
      dir: directory,
      direction: "up",
      migrationsTable: getMigrationsTable(directory),
      migrationsSchema: rows[0]?.schema ?? "public",
      singleTransaction: true,
      advisoryLockMode: "wait",
      logger: { info() {}, warn() {}, error() {} },
    });
    return applied.map(({ name }) => name);
  } finally {
    client.release(true);
    await pool.end();
  }
}
