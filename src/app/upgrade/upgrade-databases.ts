import { AuditStore } from "../../audit-store/store/store.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../../db/database.ts";
import { rebuildState } from "./rebuild-state.ts";

export interface DatabaseUrls {
  journalUrl: string;
  auditUrl: string;
}

export interface UpgradeReport {
  /** The names of the migrations that were applied to each database. */
  journal: string[];
  audit: string[];
  /** The number of events from which the state was rebuilt. 0 if the state was current. */
  rebuilt_from_events: number;
}

/** Applies the pending migrations, and then rebuilds the state if an earlier engine version wrote it. */
export async function upgradeDatabases({ journalUrl, auditUrl }: DatabaseUrls): Promise<UpgradeReport> {
  const journal = await migrateDatabase(journalUrl);
  const audit = await migrateDatabase(auditUrl, AUDIT_MIGRATIONS);
  const options = { max: 2, queryTimeoutMs: 0, idleTransactionTimeoutMs: 0, name: "warden migrate" };
  await using cleanup = new AsyncDisposableStack();
  const pool = cleanup.adopt(openPool(journalUrl, options), (opened) => opened.end());
  const auditPool = cleanup.adopt(openPool(auditUrl, options), (opened) => opened.end());
  return { journal, audit, rebuilt_from_events: await rebuildState({ pool, audit: new AuditStore(auditPool) }) };
}
