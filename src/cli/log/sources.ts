import { existsSync } from "node:fs";
import { readKafkaSettings, type KafkaSettings } from "../../kafka/settings.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import type { Config } from "../../server/config.ts";

export function requireKafka(config: Config): KafkaSettings {
  const kafka = readKafkaSettings(config);
  if (!kafka) throw new WardenError("invalid_config", "Set KAFKA_BROKERS to the brokers that hold the topic.");
  return kafka;
}

/** Opens only the audit store. Mode "write" applies migrations. Mode "read" needs an existing store and a read-only role. */
export async function withAuditStore<T>(
  config: Config,
  mode: "read" | "write",
  callback: (store: AuditStore) => Promise<T>,
): Promise<T> {
  const [{ AuditStore }, database] = await Promise.all([
    import("../../audit-store/store/store.ts"),
    import("../../db/database.ts"),
  ]);
  const configuredUrl = config.WARDEN_AUDIT_DATABASE_URL ?? config.DATABASE_URL;
  if (configuredUrl === undefined && !existsSync(config.WARDEN_HOME)) {
    const settings = "WARDEN_AUDIT_DATABASE_URL, DATABASE_URL or WARDEN_HOME";
    throw new WardenError("invalid_config", `There is no audit store here. Set ${settings}.`);
  }
  const embedded =
    configuredUrl === undefined
      ? await (await import("../../db/embedded/index.ts")).startEmbedded(config.WARDEN_HOME)
      : undefined;
  const url = configuredUrl ?? embedded?.url ?? "";
  const pool = database.openPool(url, { max: 2, queryTimeoutMs: 60_000, name: "warden audit" });
  try {
    if (mode === "write") await database.migrateDatabase(url, database.AUDIT_MIGRATIONS);
    const store = new AuditStore(pool);
    await store.readSize().catch((error: unknown) => {
      const message = `Cannot read an audit store at ${database.describeDatabase(url)}: ${getErrorMessage(error)}`;
      throw new WardenError("database_unavailable", message, "unavailable");
    });
    return await callback(store);
  } finally {
    await pool.end();
    await embedded?.stop();
  }
}
