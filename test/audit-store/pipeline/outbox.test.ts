import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, jest, test } from "@jest/globals";
import * as fc from "fast-check";
import { Assembler } from "../../../src/audit-store/topic/assembler.ts";
import { compareWithStore } from "../../../src/audit-store/pipeline/check.ts";
import { startPipeline, type Pipeline, type PipelineOptions } from "../../../src/audit-store/pipeline/index.ts";
import { moveRelayCursor, readPositions } from "../../../src/audit-store/pipeline/outbox.ts";
import { abandonIfUnchanged } from "../../../src/audit-store/pipeline/recovery.ts";
import { runTransaction } from "../../../src/db/database.ts";
import { Keyring, Tree } from "../../../src/merkle/index.ts";
import {
  collectItems,
  createDatabaseFactory,
  generateLogKey,
  silentLogger,
  TestLog,
  addOffsets,
} from "../../support/log.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { waitUntil } from "../../support/wait.ts";

const db = createDatabaseFactory();
const running: Pipeline[] = [];
afterEach(async () => {
  await Promise.all(running.splice(0).map((pipeline) => pipeline.stop()));
  await db.close();
});

async function createFixture(log: TestLog) {
  const [journal, store] = [await db.createJournal(), await db.createStore()];
  await log.commit(journal);
  const startTestPipeline = (overrides: Partial<PipelineOptions> = {}) =>
    running[running.push(startPipeline({ journal, store, keys: log.keys, log: silentLogger, ...overrides })) - 1]!;
  return { journal, store, start: startTestPipeline };
}

test("the assembler yields signed events once and in order from reordered, duplicated and invalid messages", async () => {
  const log = new TestLog().addHeartbeat().addBatches([3, 1, 8, 5]);
  const validMessages = log.getMessages();
  const invalidMessages = [
    ...new TestLog().addBatches([4, 9], "forged").getMessages(),
    { seq: 0, value: Buffer.from("\0"), seal: Buffer.of(1) },
  ];
  const messageSequences = fc
    .tuple(fc.subarray(validMessages), fc.subarray(invalidMessages))
    .map(([duplicates, invalidSubset]) => [...validMessages, ...duplicates, ...invalidSubset])
    .chain((all) => fc.shuffledSubarray(all, { minLength: all.length }));
  const property = fc.property(messageSequences, fc.integer({ min: 1, max: 9 }), (messages, takeInterval) => {
    const assembler = new Assembler(new Tree(), new Keyring(log.keys));
    const lines: Buffer[] = [];
    for (const remaining = addOffsets(messages); remaining.length > 0;) {
      assembler.addAll(remaining.splice(0, takeInterval));
      lines.push(...(assembler.take().chunk?.lines ?? []));
    }
    expect(lines.map(String)).toEqual(log.lines);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the assembler verifies one signature for batches that arrive in order", () => {
  const log = new TestLog().addBatches([3, 1, 8, 5]);
  const keyring = new Keyring(log.keys);
  const findSigningKey = jest.spyOn(keyring, "findSigningKey");
  const assembler = new Assembler(new Tree(), keyring);
  assembler.addAll(addOffsets(log.getMessages()));
  expect(assembler.take().chunk?.lines.map(String)).toEqual(log.lines);
  expect(findSigningKey).toHaveBeenCalledTimes(1);
});

test("the assembler accepts the same events together as one at a time, after any one change to the messages", async () => {
  const [oldKey, newKey] = [generateLogKey(), generateLogKey()];
  const log = new TestLog([oldKey]).addHeartbeat().addBatches([3, 1, 4]).addHeartbeat([oldKey, newKey]).addBatches([2]);
  const keys = log.keys.slice(0, 1);
  const validMessages = log.addHeartbeat([newKey]).addBatches([2, 3]).getMessages();
  const forks = log.batches.flatMap((_, index) => [
    log.fork(index, [generateLogKey()]).addBatches([2, 2], "forged"),
    log.fork(index, [oldKey]).addBatches([2, 2], "conflicting"),
  ]);
  const index = fc.nat(validMessages.length - 1);
  const changedMessages = fc.oneof(
    index.map((at) => validMessages.toSpliced(at, 1)),
    index.map((at) =>
      validMessages.with(at, { ...validMessages[at]!, value: Buffer.from(log.lines[at]!.replace("evt", "x")) }),
    ),
    fc.tuple(index, index).map(([from, to]) => validMessages.toSpliced(to, 0, ...validMessages.slice(from))),
    fc
      .tuple(index, fc.constantFrom(...forks))
      .map(([at, fork]) => validMessages.toSpliced(at, 0, ...fork.getMessages().slice(-4))),
  );
  function assembleEvents(addMessages: (assembler: Assembler) => void) {
    const assembler = new Assembler(new Tree(), new Keyring(keys));
    try {
      addMessages(assembler);
    } catch (error: any) {
      return error.code;
    }
    const { chunk, rejected } = assembler.take(Infinity);
    return [
      chunk?.lines.map(String),
      chunk?.checkpoint.text,
      chunk?.heartbeats,
      rejected.map(({ message }) => message.offset),
    ];
  }
  const property = fc.property(changedMessages.map(addOffsets), (messages) => {
    expect(assembleEvents((assembler) => assembler.addAll(messages))).toEqual(
      assembleEvents((assembler) => messages.forEach((message) => assembler.add(message))),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the archiver continues after a stale leader has archived and pruned the events that it was about to read", async () => {
  const log = new TestLog().addBatches([5]);
  const { journal, store, start: startTestPipeline } = await createFixture(log);
  const pipeline = startTestPipeline();
  await waitUntil(async () => (await pipeline.readLag()).backlog === 0);
  // In one transaction, so that the running archiver never sees the batch.
  await runTransaction(journal, async (client) => {
    await log.addBatches([4]).commit(client as any);
    await client.query("DELETE FROM outbox");
    await log.archive(store);
  });
  await log.addBatches([3]).commit(journal);
  expect(await pipeline.waitUntilArchived()).toBe(12);
  expect(await store.readLines([...log.lines.keys()])).toEqual(log.lines);
});

test("without a broker, the archiver reads the outbox, prunes it and exports checkpoints", async () => {
  const log = new TestLog().addHeartbeat().addBatches([...Array(600).fill(1), 512, 512], "x".repeat(900));
  const { store, start: startTestPipeline } = await createFixture(log);
  const directory = join(createScratchDirectory(), "checkpoints");
  const pipeline = startTestPipeline({ checkpoints: { dir: directory, everyMs: 1 } });
  expect(await pipeline.waitUntilArchived()).toBe(log.size);
  expect((await collectItems(store.scanEvents())).map((event) => JSON.stringify(event))).toEqual(log.lines);
  await waitUntil(async () => (await pipeline.readLag()).backlog === 0);
  expect(await pipeline.readLag()).toMatchObject({ size: log.size, archived: log.size, relayed: null, problems: [] });
  expect(readFileSync(join(directory, readdirSync(directory).sort().at(-1)!), "utf8")).toBe(
    await pipeline.readCheckpoint(),
  );
});

test("one archiver works at a time, and another takes over when it stops or loses its lock", async () => {
  const log = new TestLog().addBatches([10]);
  const { journal, start: startTestPipeline } = await createFixture(log);
  const [first, second] = [startTestPipeline(), startTestPipeline()];
  const lockHoldersSql =
    "FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
  for (const disrupt of [
    () => undefined,
    () => journal.query(`SELECT pg_terminate_backend(pid) ${lockHoldersSql}`),
    () => first.stop(),
  ]) {
    await disrupt();
    await log.addBatches([20, 30]).commit(journal);
    expect(await second.waitUntilArchived()).toBe(log.size);
    await waitUntil(async () => (await journal.query(`SELECT ${lockHoldersSql}`)).rowCount === 1);
  }
});

test.each([
  ["another character", 0x58],
  ["invalid UTF-8", 0xff],
])("an outbox event with %s halts the archiver with an alert, and no later event is pruned", async (_, byte) => {
  const { journal, store, start: startTestPipeline } = await createFixture(new TestLog().addBatches([5, 5, 5]));
  await journal.query(
    "UPDATE outbox SET events = overlay(events PLACING $1::bytea FROM length(events) - 4) WHERE first_seq = 5",
    [Buffer.of(byte)],
  );
  const alerts: string[] = [];
  const pipeline = startTestPipeline({ alert: ({ kind }) => alerts.push(kind) });
  await waitUntil(async () => (await pipeline.readLag()).problems.length > 0);
  await expect(pipeline.waitUntilArchived(200)).rejects.toThrow(
    /has 5 of 15 events.*event 9 does not match its signed hash/,
  );
  expect([await store.readSize(), alerts[0]]).toEqual([5, "outbox_damaged"]);
  expect((await pipeline.readLag()).backlog).toBeGreaterThanOrEqual(10);
});

test("the relay's cursor does not advance past events that a failover has replaced", async () => {
  const lostHistory = new TestLog().addBatches([5, 5]);
  const log = lostHistory.fork(1).addBatches([5], "other");
  const { journal } = await createFixture(log);
  async function advanceCursor(history: TestLog) {
    await moveRelayCursor(journal, 0, 10, { offset: 12, epoch: 3 }, history.batches[1]!.seal);
    return readPositions(journal);
  }
  expect(await advanceCursor(lostHistory)).toMatchObject({ relayed: 0, relayedOffset: 0, relayedEpoch: -1 });
  expect(await advanceCursor(log)).toMatchObject({ relayed: 10, relayedOffset: 12, relayedEpoch: 3 });
});

test("a stale archiver does not abandon events that were archived after it read the store", async () => {
  const log = new TestLog().addBatches([5, 5]);
  const store = await log.archive(await db.createStore());
  await expect(abandonIfUnchanged(store, 5, log.batches[0]!.checkpoint)).rejects.toThrow("Another archiver");
  expect(await store.readSize()).toBe(10);
  await abandonIfUnchanged(store, 5, log.batches[1]!.checkpoint);
  expect(await store.readSize()).toBe(5);
});

test("compareWithStore detects a journal that is behind the store or forked from it", async () => {
  const log = new TestLog().addBatches([5, 5, 5]);
  const store = await log.archive(await db.createStore());
  const checkHistory = async (history: TestLog) => {
    const journal = await db.createJournal();
    await history.commit(journal);
    return compareWithStore(journal, store).then(
      () => undefined,
      (error) => error.code,
    );
  };
  expect(await checkHistory(log)).toBeUndefined();
  expect(await checkHistory(log.fork(3).addBatches([4]))).toBeUndefined();
  expect(await checkHistory(log.fork(2))).toBe("journal_behind");
  expect(await checkHistory(log.fork(2).addBatches([5], "other"))).toBe("journal_forked");
  expect(await checkHistory(log.fork(2).addBatches([3, 9], "other"))).toBe("journal_forked");
});

test("the archiver reports an empty store after pruning, and does not archive the remaining events", async () => {
  const log = new TestLog().addBatches([5, 5]);
  const { journal, store, start: startTestPipeline } = await createFixture(log);
  await journal.query("DELETE FROM outbox WHERE first_seq = 0");
  const pipeline = startTestPipeline();
  expect(await waitUntil(async () => (await pipeline.readLag()).problems[0])).toMatch(/ends at 0 events.*rebuild it/);
  expect(await store.readSize()).toBe(0);
});
