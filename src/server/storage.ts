import type pg from "pg";
import type { Logger } from "pino";
import { upgradeDatabases } from "../app/upgrade/upgrade-databases.ts";
import type { ThreadData } from "../audit-store/pipeline/thread.ts";
import { AuditStore } from "../audit-store/store/store.ts";
import { getErrorMessage } from "../shared/errors.ts";
import { openPool } from "../db/database.ts";
import type { PoolOptions } from "../db/database.ts";
import type { Config } from "./config.ts";
import { startEmbedded } from "../db/embedded/index.ts";
import type { CleanupStack } from "./cleanup-stack.ts";

export interface Storage {
  /** Connections to the journal's database. */
  pool: pg.Pool;
  audit: AuditStore;
  /** The settings of `pool` and of the pool of `audit`, for another thread to open its own. */
  poolSettings: ThreadData["pools"];
  /** Opens another pool on the journal's database. */
  openJournalPool(options: PoolOptions): pg.Pool;
}

/** Connects to the journal and audit databases and migrates them. Without DATABASE_URL, starts the embedded Postgres. */
export async function openStorage(config: Config, log: Logger, cleanup: CleanupStack): Promise<Storage> {
  let url = config.DATABASE_URL;
  if (url === undefined) {
    const embedded = await startEmbedded(config.WARDEN_HOME);
    cleanup.defer(() => embedded.stop());
    url = embedded.url;
  }
  const auditUrl = config.WARDEN_AUDIT_DATABASE_URL ?? url;
  const { rebuilt_from_events } = await upgradeDatabases({ journalUrl: url, auditUrl });
  if (rebuilt_from_events > 0) log.info({ events: rebuilt_from_events }, "The state was rebuilt from the log");

  const onError = (error: Error): void => log.warn({ error: getErrorMessage(error) }, "A database connection was lost");
  const openManagedPool = (databaseUrl: string, options: PoolOptions): pg.Pool => {
    const pool = openPool(databaseUrl, { onError, ...options });
    cleanup.defer(() => pool.end());
    return pool;
  };
  const poolSettings = {
    journal: { url, options: { queryTimeoutMs: 30_000 } },
    audit: { url: auditUrl, options: { queryTimeoutMs: 60_000, name: "warden audit" } },
  };
  return {
    pool: openManagedPool(url, poolSettings.journal.options),
    audit: new AuditStore(openManagedPool(auditUrl, poolSettings.audit.options)),
    poolSettings,
    openJournalPool: (options) => openManagedPool(url, options),
  };
}
