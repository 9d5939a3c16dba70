import { afterEach, expect, test } from "@jest/globals";
import type { Pool } from "pg";
import { startPipeline, type Pipeline, type PipelineOptions } from "../../../src/audit-store/pipeline/index.ts";
import { PipelineThread } from "../../../src/audit-store/pipeline/thread.ts";
import { createDatabaseFactory, silentLogger, TestLog } from "../../support/log.ts";
import { waitForAssertions } from "../../support/wait.ts";

const db = createDatabaseFactory();
let pipeline: Pipeline;
afterEach(async () => {
  await pipeline.stop();
  await db.close();
});

const getPoolSettings = (pool: Pool) => ({ url: pool.options.connectionString!, options: {} });

async function startThread(log: TestLog, journalUrl?: string) {
  const [journal, store] = [await db.createJournal(), await db.createStore()];
  await log.commit(journal);
  const [errors, alertKinds]: [string[], string[]] = [[], []];
  const options: PipelineOptions = {
    journal,
    store,
    keys: log.keys,
    log: { ...silentLogger, error: (_, message) => errors.push(message) },
    alert: ({ kind }) => alertKinds.push(kind),
  };
  const pools = { journal: getPoolSettings(journal), audit: getPoolSettings(store.pool) };
  pools.journal.url = journalUrl ?? pools.journal.url;
  pipeline = startPipeline(options, new PipelineThread(options, pools));
  return { journal, store, errors, alertKinds };
}

test("the thread archives the outbox, and reports its errors and alerts to the main thread", async () => {
  const log = new TestLog().addBatches([3, 70]);
  const { journal, store, errors, alertKinds } = await startThread(log);
  expect(await pipeline.waitUntilArchived()).toBe(73);
  expect(await store.readLines([0, 72])).toEqual([log.lines[0], log.lines[72]]);
  expect((await pipeline.readLag()).problems).toEqual([]);

  log.addBatches([1]).batches.at(-1)!.lines[0] += " ";
  await log.commit(journal);
  await waitForAssertions(() => expect(alertKinds).toContain("outbox_damaged"), 10_000);
  await waitForAssertions(() => expect(errors).toContain("The archiver failed and will be retried."));
  expect((await pipeline.readLag()).problems).toEqual([expect.stringContaining("does not match its signed hash")]);
});

test("a thread that throws is reported as a problem and restarted", async () => {
  const { errors } = await startThread(
    new TestLog().addBatches([1]),
    "postgres://127.0.0.1/x?sslrootcert=system&sslmode=require",
  );
  expect((await pipeline.readLag()).problems).toEqual([expect.stringContaining("needs sslmode=verify-full")]);
  await waitForAssertions(() => expect(errors.length).toBeGreaterThan(1), 20_000);
});
