import { afterEach, expect, test } from "@jest/globals";
import { AuditStore } from "../../../src/audit-store/store/store.ts";
import { AUDIT_MIGRATIONS, migrateDatabase } from "../../../src/db/database.ts";
import { CheckpointFile } from "../../../src/journal/loss/checkpoint-files.ts";
import { runCli } from "../../support/cli.ts";
import { createDatabaseFactory, TestLog } from "../../support/log.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

const db = createDatabaseFactory();
afterEach(() => db.close());

test("verify --store fails for a tail that the archiver will never add, and not for one that is on its way", async () => {
  const journal = await db.createJournal();
  await migrateDatabase(journal.url, AUDIT_MIGRATIONS);
  const log = new TestLog().addBatches([5, 5, 5]);
  await log.fork(1).archive(new AuditStore(journal));
  await log.fork(2).commit(journal);
  const env = {
    DATABASE_URL: journal.url,
    WARDEN_STATE_DIR: createScratchDirectory(),
    WARDEN_HOME: createScratchDirectory(),
  };
  async function saveCheckpoint(batchIndex: number) {
    const file = new CheckpointFile(env.WARDEN_STATE_DIR, () => undefined);
    file.write({ checkpoint: log.batches[batchIndex]!.checkpoint, atMs: 1000 });
    await file.close();
  }
  async function listFaults() {
    const { status, stdout } = await runCli(["audit", "verify", "--store", "--key", log.keys[0]!, "--json"], { env });
    const { faults } = JSON.parse(stdout);
    expect(status === 0).toBe(faults.length === 0);
    return faults;
  }
  const expectTruncation = (pattern: RegExp) => [
    { kind: "truncated", seq: 5, message: expect.stringMatching(pattern) },
  ];

  await saveCheckpoint(1);
  expect(await listFaults()).toEqual([]);

  await saveCheckpoint(2);
  expect(await listFaults()).toEqual(expectTruncation(/replica saved.* 15 events/));

  await journal.query("UPDATE head SET status = $1", [{ acknowledged: { atMs: 2000, size: 10 } }]);
  expect(await listFaults()).toEqual([]);

  await journal.query("DELETE FROM outbox");
  expect(await listFaults()).toEqual(expectTruncation(/journal's newest.* 10 events/));
});
