import { afterEach, expect, test } from "@jest/globals";
import { CheckpointWitness } from "../../../src/app/journal/witness.ts";
import { CheckpointFile } from "../../../src/journal/loss/checkpoint-files.ts";
import { createDatabaseFactory, TestLog } from "../../support/log.ts";
import { createScratchDirectory } from "../../support/scratch.ts";

const db = createDatabaseFactory();
afterEach(() => db.close());

test("another replica's checkpoint is compared again while it is ahead of this replica's own", async () => {
  const log = new TestLog().addBatches([5, 5]);
  const [ownCheckpoint, otherCheckpoint] = log.batches.map(({ checkpoint }, atMs) => ({ checkpoint, atMs }));
  const [journal, store, directory] = [await db.createJournal(), await db.createStore(), createScratchDirectory()];
  await log.commit(journal);
  const otherFile = new CheckpointFile(directory, () => undefined);
  otherFile.write(otherCheckpoint!);
  await otherFile.close();
  const witness = new CheckpointWitness({
    journal,
    store,
    origin: "warden.test/log",
    keys: log.keys,
    directories: [directory],
    files: [],
  });
  witness.save(ownCheckpoint!);
  expect((await witness.compare()).loss).toBeUndefined();

  await journal.query("DELETE FROM outbox WHERE first_seq = 5");
  await journal.query("UPDATE head SET size = 5, checkpoint = $1", [ownCheckpoint!.checkpoint]);
  expect((await witness.compare()).loss?.checkpoint).toBe(otherCheckpoint!.checkpoint);
});
