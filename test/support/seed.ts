import { Archive } from "../../src/audit-store/pipeline/archive.ts";
import { batchToMessages } from "../../src/audit-store/pipeline/outbox.ts";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import type { StateEntry } from "../../src/gate/state/entries.ts";
import { openKeys } from "../../src/identity/index.ts";
import { BundleArchive } from "../../src/journal/bundles.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../../src/db/database.ts";
import { compactChanges } from "../../src/journal/compaction.ts";
import { createSigner, Keyring, sealBatch } from "../../src/merkle/index.ts";
import type { History } from "./history.ts";

/**
 * Fills an empty database as if a service with the keys in `home` had produced `history`, which must end in the past.
 * `startService({ database, home })` continues from there. `batchSize` returns the size of each archived batch.
 */
export async function seedDatabase(url: string, home: string, history: History, batchSize = () => 2000): Promise<void> {
  await migrateDatabase(url);
  await migrateDatabase(url, AUDIT_MIGRATIONS);
  const pool = openPool(url, { queryTimeoutMs: 0 });
  try {
    const keys = openKeys(home);
    const signer = createSigner(keys.origin, keys.logKeys);
    const archive = await Archive.open(new AuditStore(pool), new Keyring(signer.verifierKeys));
    const changes = new Map<string, StateEntry | null>();
    let frontier: Buffer = Buffer.alloc(0);

    const commitLines = async (lines: string[]) => {
      const sealed = sealBatch(frontier, archive.size, lines, signer);
      frontier = sealed.frontier;
      const bytes = lines.map((line) => Buffer.from(line));
      const messages = batchToMessages(archive.size, bytes, sealed.seal);
      await archive.add(
        messages.map((message) => ({ ...message, offset: message.seq })),
        null,
      );
      const head = [archive.size, Date.parse(JSON.parse(lines.at(-1)!).at), frontier, sealed.checkpoint];
      await pool.query("UPDATE head SET size = $1, at_ms = $2, frontier = $3, checkpoint = $4", head);
      await compactChanges(pool, archive.size, [...changes]);
      changes.clear();
    };

    const batch: string[] = [];
    let targetSize = batchSize();
    const recordChange = (key: string, entry?: StateEntry) => changes.set(key, entry ?? null);
    for (const line of history.generateLines(recordChange)) {
      if (batch.length === targetSize) {
        await commitLines(batch.splice(0));
        targetSize = batchSize();
      }
      batch.push(line);
    }
    await commitLines(batch);

    await pool.query("UPDATE cursors SET seq = $1 WHERE name IN ('relayed', 'archived')", [archive.size]);
    for (const bundle of history.bundles) await new BundleArchive(pool).store(bundle);
    const texts = [[...history.texts.keys()], [...history.texts.values()].map((text) => Buffer.from(text))];
    await pool.query("INSERT INTO texts SELECT * FROM unnest($1::text[], $2::bytea[])", texts);
  } finally {
    await pool.end();
  }
}
