import { generateKeyPairSync } from "node:crypto";
import { CheckpointWitness } from "../../src/app/journal/witness.ts";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import type { Event } from "../../src/gate/events.ts";
import { inspectCall } from "../../src/gate/decision/inspect.ts";
import { prepareCall } from "../../src/gate/decision/prepare.ts";
import { BundleArchive } from "../../src/journal/bundles.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../../src/db/database.ts";
import { Journal } from "../../src/journal/journal.ts";
import { PolicyCache } from "../../src/journal/policy-cache.ts";
import { createSigner } from "../../src/merkle/index.ts";
import { loadPolicy } from "../../src/policy/bundle/index.ts";
import { buildBundleFromYaml, createTestCall } from "./gate.ts";
import { createMigratedDatabase } from "./postgres.ts";
import type { TestService } from "./service.ts";

/** Steps the database clock to the real time plus `offsetMs`. Log time does not follow until an admin accepts it. */
export async function setClock(url: string, offsetMs: number) {
  const pool = openPool(url);
  await pool.query(`CREATE OR REPLACE FUNCTION clock_ms() RETURNS bigint LANGUAGE sql VOLATILE
    AS $$ SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint + ${offsetMs} $$`);
  await pool.end();
}

/** Advances the log time of a running service, and of its replicas, to the real time plus `offsetMs`. */
export async function advanceServiceClock(service: TestService, offsetMs: number) {
  await setClock(service.database!, offsetMs);
  await service.callApi("admin", "POST", "/v1/journal/accept-clock", { reason: "A test", ignore_host_clock: true });
}

/** Opens journals in this process on one new database. Maintenance is off: the test compacts and fires timers. */
export async function openJournals(yaml: string, limits = {}, database?: string) {
  const url = database ?? (await createMigratedDatabase());
  await migrateDatabase(url);
  await migrateDatabase(url, AUDIT_MIGRATIONS);
  const pool = openPool(url);
  const sequencerPool = openPool(url, { pipeline: true });
  const bundles = new BundleArchive(pool);
  const signer = createSigner("test", [generateKeyPairSync("ed25519").privateKey]);
  const events: Event[] = [];
  const opened: Journal[] = [];
  async function openJournal(overrides = {}) {
    const policies = new PolicyCache(async (version) => loadPolicy(await bundles.fetch(version)));
    const collectEvents = (batch: Event[]) => events.push(...batch);
    const options = {
      pool: sequencerPool,
      queryPool: pool,
      getSigner: () => signer,
      policies,
      onCommit: collectEvents,
      onError() {},
    };
    const sources = { journal: pool, store: new AuditStore(pool), origin: "test", keys: signer.verifierKeys };
    const witness = new CheckpointWitness({ ...sources, directories: [], files: [] });
    const journal = new Journal({ ...options, witness, maxQueue: 10_000, maxBacklog: 1e9, ...limits, ...overrides });
    opened.push(journal);
    if (events.length > 0) await journal.readActivePolicy();
    return journal;
  }
  async function publishYaml(journal: Journal, next: string) {
    const bundle = await buildBundleFromYaml(next);
    await bundles.store(bundle);
    return journal.submit({ type: "activate", policy: await loadPolicy(bundle), by: "admin", reason: "test" });
  }
  const journal = await openJournal();
  await publishYaml(journal, yaml);
  return {
    url,
    pool,
    events,
    journal,
    openJournal,
    publishYaml,
    /** Advances log time to the real time plus `offsetMs`, unless it is already later. */
    async advanceClock(offsetMs: number) {
      await setClock(url, offsetMs);
      await journal.submit({ type: "acknowledgement", subject: "clock", by: "admin", reason: "A test", detail: "" });
    },
    async close() {
      for (const openedJournal of opened) await openedJournal.close();
      await Promise.all([pool.end(), sequencerPool.end()]);
    },
  };
}

export function submitCall(journal: Journal, call: object) {
  return journal.submit({
    type: "decide",
    prepared: prepareCall(inspectCall(createTestCall(call), journal.policy), journal.policy),
  });
}
