import pg from "pg";
import { getOwnProperty } from "../shared/json.ts";
import { openPool, runTransaction } from "./database.ts";

/** The Postgres roles that each kind of process logs in as. */
export interface Roles {
  api?: string;
  relay?: string;
  archiver?: string;
}

/** Maps a table name to its privileges. "*" stands for every other table of that store. */
type Privileges = Record<keyof Roles, Record<string, string>>;

const READ = "SELECT";
const APPEND = "SELECT, INSERT";
const UPSERT = "SELECT, INSERT, UPDATE";

/**
 * Only the API adds events, and only the archiver deletes them from the outbox or inserts them into the audit store.
 */
const PRIVILEGES: Record<"journal" | "audit", Privileges> = {
  journal: {
    api: {
      migrations: READ,
      head: "SELECT, UPDATE",
      cursors: UPSERT,
      outbox: APPEND,
      bundle_parts: APPEND,
      bundles: UPSERT,
      "*": "SELECT, INSERT, UPDATE, DELETE",
    },
    relay: { migrations: READ, head: READ, outbox: READ, cursors: UPSERT },
    archiver: { migrations: READ, head: READ, outbox: "SELECT, DELETE", cursors: UPSERT },
  },
  audit: {
    api: { "*": READ },
    relay: { audit_migrations: READ, audit_blocks: READ, audit_keys: READ },
    archiver: { audit_migrations: READ, "*": APPEND },
  },
};

/** Grants each role its privileges on one store's tables. Run it after every migration, which may have added tables. */
export async function grantPrivileges(url: string, store: keyof typeof PRIVILEGES, roles: Roles): Promise<void> {
  const pool = openPool(url, { max: 1, name: "warden migrate", queryTimeoutMs: 60_000 });
  await runTransaction(pool, async (client) => {
    // The two stores may share a database, where only the `audit_` prefix distinguishes their tables.
    const { rows } = await client.query<{ name: string }>(
      `SELECT relname AS name FROM pg_class
       WHERE relnamespace = current_schema()::regnamespace AND pg_has_role(relowner, 'USAGE')
         AND relkind IN ('r', 'p', 'v') AND NOT relispartition AND starts_with(relname, 'audit_') = $1`,
      [store === "audit"],
    );
    for (const [kind, tablePrivileges] of Object.entries(PRIVILEGES[store])) {
      const role = roles[kind as keyof Roles];
      if (role === undefined) continue;
      for (const { name } of rows) {
        const privileges = getOwnProperty(tablePrivileges, name) ?? tablePrivileges["*"];
        if (privileges)
          await client.query(`GRANT ${privileges} ON ${pg.escapeIdentifier(name)} TO ${pg.escapeIdentifier(role)}`);
      }
    }
    if (store === "audit" && roles.archiver !== undefined)
      await client.query(`GRANT EXECUTE ON FUNCTION audit_abandon TO ${pg.escapeIdentifier(roles.archiver)}`);
  }).finally(() => pool.end());
}
