import { zstdCompressSync } from "node:zlib";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import kafkajs from "kafkajs";
import { createClientConfig } from "../../../src/kafka/driver.ts";
import { SEAL_HEADER, type OutgoingMessage } from "../../../src/kafka/records.ts";
import type { KafkaSettings } from "../../../src/kafka/settings.ts";
import { readTopicEvents } from "../../../src/audit-store/topic/source.ts";
import { ensureTopic } from "../../../src/kafka/admin.ts";
import { withTopic } from "../../../src/kafka/topic.ts";
import { findTopicLoss } from "../../../src/audit-store/pipeline/check.ts";
import { moveRelayCursor, readPositions } from "../../../src/audit-store/pipeline/outbox.ts";
import { startPipeline, type Pipeline, type PipelineOptions } from "../../../src/audit-store/pipeline/index.ts";
import { Keyring } from "../../../src/merkle/index.ts";
import { rebuildStore } from "../../../src/audit-store/pipeline/rebuild.ts";
import { verifyStore } from "../../../src/audit/verify/store.ts";
import { verifyTopic } from "../../../src/audit/verify/topic.ts";
import { startKafka, createTopicName, type Broker } from "../../support/kafka.ts";
import {
  collectItems,
  createDatabaseFactory,
  getBatchMessages,
  generateLogKey,
  silentLogger,
  TestLog,
  getEventTime,
} from "../../support/log.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { waitUntil } from "../../support/wait.ts";
import { runCli } from "../../support/cli.ts";
import { startService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const db = createDatabaseFactory();
const running: Pipeline[] = [];
let broker: Broker;
beforeAll(async () => {
  broker = await startKafka();
}, 600_000);
afterEach(async () => {
  await Promise.all(running.splice(0).map((pipeline) => pipeline.stop()));
  await db.close();
});
afterAll(() => broker?.stop());

const createTopicSettings = (): KafkaSettings => ({ brokers: [broker.brokers], topic: createTopicName() });
const createStandardClient = (kafka: KafkaSettings) =>
  new kafkajs.Kafka({ ...createClientConfig(kafka), retry: { retries: 8, initialRetryTime: 50 } });
const readTopicLines = async (kafka: KafkaSettings, keys?: string[]) =>
  (await collectItems(readTopicEvents(kafka, keys))).map((event) => JSON.stringify(event));
const createInvalidMessage = (text: string): OutgoingMessage => ({ seq: 0, value: Buffer.from(text) });

/** Sends with the standard kafkajs producer, as a tool that copies a topic would. */
async function publishMessages(
  messages: OutgoingMessage[],
  kafka = createTopicSettings(),
  compression = kafkajs.CompressionTypes.None,
) {
  await ensureTopic(kafka).catch(() => undefined);
  const producer = createStandardClient(kafka).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  const copies = messages.map(({ value, seal }) => ({
    value,
    headers: { other: "x", ...(seal && { [SEAL_HEADER]: seal }) },
  }));
  await producer.send({ topic: kafka.topic, messages: copies, compression }).finally(() => producer.disconnect());
  return kafka;
}

async function withAdminClient<T>(kafka: KafkaSettings, work: (admin: kafkajs.Admin) => Promise<T>) {
  const admin = createStandardClient(kafka).admin();
  await admin.connect();
  return work(admin).finally(() => admin.disconnect());
}

/**
 * Replaces the topic's configuration overrides with one setting. With a codec, the broker compresses later messages.
 */
async function configureTopic(kafka: KafkaSettings, name: string, value: string) {
  await ensureTopic(kafka).catch(() => undefined);
  const resource = { type: kafkajs.ConfigResourceTypes.TOPIC, name: kafka.topic };
  await withAdminClient(kafka, async (admin) => {
    await waitUntil(() =>
      admin.alterConfigs({ validateOnly: false, resources: [{ ...resource, configEntries: [{ name, value }] }] }),
    );
    await waitUntil(async () => {
      const { resources } = await admin.describeConfigs({
        includeSynonyms: false,
        resources: [{ ...resource, configNames: [name] }],
      });
      return resources[0]?.configEntries[0]?.configValue === value;
    });
  });
}

async function createFixture(log: TestLog, kafka = createTopicSettings()) {
  const [journal, store] = [await db.createJournal(), await db.createStore()];
  await log.commit(journal);
  const alerts: string[] = [];
  const recordAlert = ({ kind }) => alerts.push(kind);
  const startTestPipeline = (overrides: Partial<PipelineOptions> = {}) =>
    running[
      running.push(
        startPipeline({ journal, store, keys: log.keys, log: silentLogger, kafka, alert: recordAlert, ...overrides }),
      ) - 1
    ]!;
  return { journal, store, kafka, alerts, start: startTestPipeline };
}

describe("the pipeline", () => {
  test("publishes each event as a message that a standard consumer can read, and archives it", async () => {
    const log = new TestLog()
      .addHeartbeat()
      .addBatches([1, 512, 512, 512], "x".repeat(900))
      .addBatches([2], "y".repeat(1_500_000));
    const { store, kafka, start: startTestPipeline, alerts } = await createFixture(log);
    const pipeline = startTestPipeline();
    startTestPipeline();
    await pipeline.waitUntilArchived();
    expect(await verifyStore(store, { keys: log.keys })).toMatchObject({ ok: true, proven: { events: log.size } });
    expect(await verifyTopic(kafka, { keys: log.keys })).toMatchObject({
      ok: true,
      repeats: 0,
      proven: { events: log.size },
    });
    await waitUntil(async () => (await pipeline.readLag()).backlog === 0);
    expect([await ensureTopic(kafka), alerts]).toEqual([[], []]);

    const consumer = createStandardClient(kafka).consumer({ groupId: kafka.topic, maxWaitTimeInMs: 100 });
    const consumedLines: string[] = [];
    await consumer.connect();
    await consumer.subscribe({ topic: kafka.topic, fromBeginning: true });
    await consumer.run({
      eachMessage: ({ message }) =>
        Promise.resolve(void consumedLines.push(`${String(message.key)} ${String(message.value)}`)),
    });
    await waitUntil(() => consumedLines.length >= log.size).finally(() => consumer.disconnect());
    expect(consumedLines.join("\n") === log.lines.map((line, seq) => `${seq} ${line}`).join("\n")).toBe(true);
  });

  test("backfills the topic when the broker is configured after pruning, or when the topic is replaced", async () => {
    const log = new TestLog().addHeartbeat().addBatches([100, 3]);
    const { journal, kafka, start: startTestPipeline } = await createFixture(log);
    const direct = startTestPipeline({ kafka: undefined });
    await waitUntil(async () => (await direct.readLag()).backlog === 0);
    await direct.stop();
    for (const settings of [kafka, createTopicSettings()]) {
      await log.addBatches([7]).commit(journal);
      const pipeline = startTestPipeline({ kafka: settings });
      await pipeline.waitUntilArchived();
      expect(await verifyTopic(settings, { keys: log.keys })).toMatchObject({ ok: true, proven: { events: log.size } });
      await waitUntil(async () => (await pipeline.readLag()).backlog === 0);
      await pipeline.stop();
    }
  });

  test("automatically refills an empty store from the topic", async () => {
    const log = new TestLog().addBatches([100, 3]);
    const { start: startTestPipeline } = await createFixture(log);
    const first = startTestPipeline();
    await waitUntil(async () => (await first.readLag()).backlog === 0);
    await first.stop();
    const store = await db.createStore();
    await startTestPipeline({ store }).waitUntilArchived();
    expect(await store.readLines([...log.lines.keys()])).toEqual(log.lines);
  });

  test("prunes nothing while no archiver is running", async () => {
    const { start: startTestPipeline } = await createFixture(new TestLog().addBatches([5, 5]));
    const pipeline = startTestPipeline({ tasks: ["relay"] });
    await waitUntil(async () => (await pipeline.readLag()).relayed === 10);
    expect(await pipeline.readLag()).toMatchObject({ archived: 0, backlog: 10 });
    await expect(pipeline.waitUntilArchived(100)).rejects.toMatchObject({ code: "audit_behind", kind: "unavailable" });
  });

  test("quarantines invalid messages under any compression codec, and continues", async () => {
    const log = new TestLog().addBatches([5]);
    const kafka = await publishMessages([
      createInvalidMessage("{"),
      createInvalidMessage(""),
      ...new TestLog().addBatches([2], "forged").getMessages(),
    ]);
    await publishMessages([createInvalidMessage("gzip")], kafka, kafkajs.CompressionTypes.GZIP);
    for (const codec of ["lz4", "snappy"]) {
      await configureTopic(kafka, "compression.type", codec);
      await publishMessages([createInvalidMessage(codec.repeat(50))], kafka);
    }
    await configureTopic(kafka, "compression.type", "zstd");
    const { journal, store, start: startTestPipeline, alerts } = await createFixture(log, kafka);
    const pipeline = startTestPipeline();
    await pipeline.waitUntilArchived();
    await publishMessages([createInvalidMessage(log.lines[2]!.replace("expired", "missing"))], kafka);
    await log.addBatches([300]).commit(journal);
    await pipeline.waitUntilArchived();
    await waitUntil(async () => (await pipeline.readLag()).quarantined === 8);
    const { rows } = await store.pool.query("SELECT reason, excerpt FROM audit_quarantine ORDER BY topic_offset");
    expect(String(rows[5].excerpt)).toBe("lz4".repeat(50));
    expect(String(rows[6].excerpt)).toBe("snappy".repeat(50).slice(0, rows[6].excerpt.length));
    expect(rows[7].reason).toMatch(/differs from the event 2/);
    expect(await store.readLines([...log.lines.keys()])).toEqual(log.lines);
    expect(alerts).toEqual(expect.arrayContaining(["quarantine", "topic_retention"]));
  });

  test("resends the events of a gap in the topic", async () => {
    const log = new TestLog().addBatches([5, 5, 5]);
    const {
      journal,
      store,
      start: startTestPipeline,
      alerts,
    } = await createFixture(log, await publishMessages(log.getMessages().toSpliced(7, 1)));
    await journal.query("UPDATE cursors SET seq = 15 WHERE name = 'relayed'");
    await startTestPipeline().waitUntilArchived();
    expect([await store.readLines([...log.lines.keys()]), alerts]).toEqual([log.lines, ["topic_gap"]]);
  });

  test("resends the events that a leader election lost, even if other messages have taken their offsets", async () => {
    const log = new TestLog().addBatches([5, 5, 5]);
    const firstBatch = getBatchMessages(log.batches[0]!);
    const { journal, kafka, start: startTestPipeline } = await createFixture(log, await publishMessages(firstBatch));
    const fetchEnd = () => withTopic(kafka, (topic) => topic.fetchEnd());
    const { epoch } = await fetchEnd();
    // The previous leader acknowledged all 15 messages, and the next one has only the first 5.
    await moveRelayCursor(journal, 0, 15, { offset: 15, epoch }, log.batches[2]!.seal);
    await broker.kill();
    await broker.restart();
    await waitUntil(fetchEnd);
    await publishMessages([...firstBatch, ...firstBatch], kafka);
    expect(await fetchEnd()).toEqual({ offset: 15, epoch: expect.not.closeTo(epoch) });
    startTestPipeline({ tasks: ["relay"] });
    await waitUntil(async () => (await readPositions(journal)).relayedOffset === 25);
    expect(await readTopicLines(kafka, log.keys)).toEqual(log.lines);
  }, 300_000);

  test("halts and records the conflict when one position has two signed versions", async () => {
    const log = new TestLog().addBatches([5, 5]);
    const { journal, store, kafka, start: startTestPipeline, alerts } = await createFixture(log);
    const pipeline = startTestPipeline();
    await pipeline.waitUntilArchived();
    await publishMessages(getBatchMessages(log.fork(1).addBatches([5], "other").batches[1]!), kafka);
    await log.addBatches([5]).commit(journal);
    await waitUntil(() => alerts.filter((kind) => kind === "log_conflict").length > 1);
    expect(await pipeline.readLag()).toMatchObject({
      archived: 10,
      conflicts: 1,
      problems: [expect.stringContaining("event 5")],
    });
    expect(await store.readLines([5])).toEqual([log.lines[5]]);
  });

  test("uses the topic to detect a journal and a store that were restored together", async () => {
    const log = new TestLog().addBatches([5, 5]);
    const kafka = await publishMessages(log.getMessages());
    const checkHistory = async (history: TestLog) =>
      (await findTopicLoss((await createFixture(history, kafka)).journal, kafka, new Keyring(log.keys), 0))?.message;
    expect(await checkHistory(log)).toBeUndefined();
    expect(await checkHistory(log.fork(1))).toMatch(/restored to an earlier point/);
    expect(await checkHistory(log.fork(1).addBatches([9], "other"))).toMatch(/different histories/);
  });
});

describe("a copy of the topic", () => {
  const log = new TestLog().addHeartbeat().addBatches([9, 10, 10]);
  const { keys } = log;
  const validMessages = log.getMessages();
  const createEditedMessage = (seq: number) => ({
    ...validMessages[seq]!,
    value: Buffer.from(log.lines[seq]!.replace("expired", "missing")),
  });
  const unknownKeyMessages = log.fork(4, [generateLogKey()]).addBatches([2]).getMessages().slice(30);

  test("verifies despite duplicates, and reports the proven range", async () => {
    const kafka = await publishMessages([...validMessages.slice(0, 15), ...validMessages.slice(3)]);
    const verdict = await verifyTopic(kafka, { keys, externalCheckpoints: [log.getSavedCheckpoint()] });
    expect(verdict).toMatchObject({ ok: true, repeats: 12, proven: { events: 30, until: getEventTime(29) } });
    expect([await readTopicLines(kafka, keys), await readTopicLines(kafka)]).toEqual([log.lines, log.lines]);
  });

  test("verifies when the copying producer compresses with zstd", async () => {
    // kafkajs has no built-in zstd codec.
    kafkajs.CompressionCodecs[kafkajs.CompressionTypes.ZSTD] = () => ({
      compress: ({ buffer }: { buffer: Buffer }) => Promise.resolve(zstdCompressSync(buffer)),
    });
    const kafka = await publishMessages(validMessages, createTopicSettings(), kafkajs.CompressionTypes.ZSTD);
    expect(await verifyTopic(kafka, { keys })).toMatchObject({ ok: true, proven: { events: 30 } });
  });

  test.each([
    ["a dropped message", validMessages.toSpliced(13, 1), "missing", 13, 13],
    ["a dropped message that had the seal", validMessages.toSpliced(10, 1), "unsealed", 11, 10],
    ["a dropped batch", validMessages.toSpliced(10, 10), "missing", 10, 10],
    ["a dropped start", validMessages.slice(10), "missing", 0, 0],
    ["a dropped last message", validMessages.slice(0, -1), "missing", 29, 29],
    ["an edited message", validMessages.with(13, createEditedMessage(13)), "altered", 13, 13],
    ["an edited message that has the seal", validMessages.with(10, createEditedMessage(10)), "altered", 10, 10],
    [
      "two messages swapped",
      validMessages.toSpliced(13, 2, validMessages[14]!, validMessages[13]!),
      "reordered",
      13,
      30,
    ],
    ["all messages reversed", validMessages.toReversed(), "reordered", 0, 30],
    ["a forgery ahead of the real message", validMessages.toSpliced(5, 0, createEditedMessage(13)), "forged", 13, 30],
    ["a forged tail sealed by an unknown key", [...validMessages, ...unknownKeyMessages], "forged", 30, 30],
    ["a forged tail with no seal", [...validMessages, unknownKeyMessages[1]!], "unsealed", 31, 30],
    [
      "a message that is not an event",
      validMessages.toSpliced(5, 0, createInvalidMessage("hello")),
      "forged",
      null,
      30,
    ],
    [
      "a second signed history",
      [...validMessages, ...log.fork(3).addBatches([4], "other").getMessages().slice(20)],
      "conflict",
      20,
      20,
    ],
  ])("with %s fails verification, and reports the proven prefix", async (_, messages, kind, seq, proven) => {
    const kafka = await publishMessages(messages);
    const verdict = await verifyTopic(kafka, { keys });
    expect(verdict).toMatchObject({ ok: false, proven: { events: proven } });
    expect(verdict.faults).toContainEqual(expect.objectContaining({ kind, seq }));
    if (proven < 30) expect(verdict.faults[0]?.seq).toBe(proven);
    if (proven === 30) expect(await readTopicLines(kafka, keys)).toEqual(log.lines);
    else await expect(readTopicLines(kafka, keys)).rejects.toThrow(new RegExp(`event ${proven}`));
  });

  test("that was rewritten or truncated fails against an external checkpoint", async () => {
    const findViolations = async (other: TestLog) =>
      (
        await verifyTopic(await publishMessages(other.getMessages()), {
          keys,
          externalCheckpoints: [log.getSavedCheckpoint()],
        })
      ).faults;
    expect(await findViolations(log.fork(2).addBatches([25], "rewritten"))).toMatchObject([{ kind: "rewritten" }]);
    expect(await findViolations(log.fork(3))).toMatchObject([{ kind: "truncated", seq: 20 }]);
  });

  test("verifies and rebuilds a store with any key of a rotated log, but a retired key cannot extend it", async () => {
    const [a, b, c] = [generateLogKey(), generateLogKey(), generateLogKey()];
    const rotated = new TestLog([a])
      .addBatches([2])
      .addHeartbeat()
      .addHeartbeat([a, b])
      .addBatches([5])
      .addHeartbeat([b])
      .addBatches([5]);
    rotated.addHeartbeat([b, c]).addHeartbeat([c]).addBatches([70]);
    const kafka = await publishMessages(rotated.getMessages());
    for (const key of [a, b, c]) {
      const trustedKeys = new TestLog([key]).keys;
      expect(await verifyTopic(kafka, { keys: trustedKeys })).toMatchObject({ ok: true, proven: { events: 87 } });
      const store = await db.createStore();
      expect(await rebuildStore(store, kafka, trustedKeys)).toEqual({ size: 87, added: 87, quarantined: 0 });
      expect((await verifyStore(store, { keys: trustedKeys })).ok).toBe(true);
    }
    await expect(rebuildStore(await db.createStore(), kafka, new TestLog().keys)).rejects.toThrow(
      /No message .* is a signed event/,
    );
    await publishMessages(rotated.fork(Infinity, [a]).addBatches([3]).getMessages().slice(87), kafka);
    expect(await verifyTopic(kafka, { keys: rotated.keys })).toMatchObject({ ok: false, proven: { events: 87 } });
  });

  test("that does not exist fails with topic_missing, and is not created", async () => {
    const kafka = createTopicSettings();
    await expect(withTopic(kafka, () => Promise.resolve())).rejects.toMatchObject({ code: "topic_missing" });
    expect(await withAdminClient(kafka, (admin) => admin.listTopics())).not.toContain(kafka.topic);
  });
});

test("decisions made while Kafka is down survive a killed service, and verify in the pack, topic and store", async () => {
  const env = { KAFKA_BROKERS: broker.brokers, KAFKA_TOPIC: createTopicName() };
  let service = await startService({ env });
  try {
    const key = (await service.runCli(["audit", "key"])).stdout.trim();
    await broker.kill();
    const calls = Array.from({ length: 500 }, (_, i) =>
      service.decide(createTransfer("12.00"), { agent: `agent-${i % 100}` }),
    );
    const ids = (await Promise.all(calls)).map(({ id }) => id);
    await service.kill();
    await broker.restart();
    service = await service.startReplica();

    const [pack, checkpointDirectory] = [createScratchDirectory(), createScratchDirectory()];
    expect((await service.runCli(["audit", "checkpoint", "--out", checkpointDirectory])).status).toBe(0);
    expect(await service.runCli(["audit", "export", pack])).toMatchObject({ status: 0 });
    const stored = (await service.callApi("auditor", "GET", "/v1/audit/events"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(
      stored
        .filter(({ type }) => type === "decision")
        .map(({ id }) => id)
        .sort(),
    ).toEqual(ids.sort());

    // An external auditor has the public key and none of the service's other files.
    const auditorEnv = {
      ...env,
      WARDEN_HOME: createScratchDirectory(),
      WARDEN_AUDIT_DATABASE_URL: (await db.createStore()).pool.url,
    };
    expect(await runCli(["audit", "rebuild", "--key", key], { env: auditorEnv })).toMatchObject({ status: 0 });
    for (const source of [pack, "--kafka", "--store"]) {
      const { status, stdout } = await runCli(
        ["audit", "verify", source, "--key", key, "--checkpoint", checkpointDirectory, "--json"],
        { env: auditorEnv },
      );
      expect([status, JSON.parse(stdout)]).toMatchObject([0, { ok: true, outside: [{ agrees: true }] }]);
    }
  } finally {
    await service.stop();
  }
}, 300_000);
