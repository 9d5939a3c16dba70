import { createHash } from "node:crypto";
import { afterAll, expect, test } from "@jest/globals";
import kafkajs from "kafkajs";
import { readTopicEvents } from "../../src/audit-store/topic/source.ts";
import { ensureTopic } from "../../src/kafka/admin.ts";
import { createClientConfig, createCluster, createTopic } from "../../src/kafka/driver.ts";
import { withTopic } from "../../src/kafka/topic.ts";
import { createTransfer } from "../support/calls.ts";
import { readAllEvents } from "../support/events.ts";
import { createTopicName, startKafkaCluster } from "../support/kafka.ts";
import { collectItems } from "../support/log.ts";
import { startService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

const nodes = await startKafkaCluster(3);
const brokers = nodes.map((node) => node.brokers);
const admin = new kafkajs.Kafka({ ...createClientConfig({ brokers, topic: "" }), retry: { retries: 8 } }).admin();
await admin.connect();
await waitUntil(async () => (await admin.describeCluster()).brokers.length === 3);
afterAll(async () => {
  await admin.disconnect();
  await Promise.all(nodes.map((node) => node.stop()));
});

async function createTopicOn(replicas: number[], config: Record<string, string> = {}) {
  const topic = createTopicName();
  const configEntries = Object.entries({ "retention.ms": "-1", ...config }).map(([name, value]) => ({ name, value }));
  const replicaAssignment = [{ partition: 0, replicas }];
  await admin.createTopics({ waitForLeaders: false, topics: [{ topic, replicaAssignment, configEntries }] });
  await waitUntil(() => withTopic({ brokers, topic }, (opened) => opened.fetchOffsetRange()));
  return { brokers, topic };
}

test("an existing topic's small message limit and single replica are reported", async () => {
  expect(await ensureTopic(await createTopicOn([1], { "max.message.bytes": "100000" }))).toMatchObject([
    { kind: "topic_message_size" },
    { kind: "topic_replication" },
  ]);
});

test("a created topic needs two replicas in sync, and has a message limit within Confluent Cloud's 8 MiB", async () => {
  const topic = createTopicName();
  await ensureTopic({ brokers, topic });
  const configNames = ["max.message.bytes", "min.insync.replicas"];
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic, configNames }];
  const described = await waitUntil(() => admin.describeConfigs({ includeSynonyms: false, resources }));
  const entries = described.resources[0].configEntries.map((entry: any) => `${entry.configName}=${entry.configValue}`);
  expect(entries.sort()).toEqual([`max.message.bytes=${2 * 2 ** 20}`, "min.insync.replicas=2"]);
});

test("a refused topic creation reports the broker's explanation", async () => {
  const cluster = createCluster({ brokers, topic: "" });
  await cluster.connect();
  await cluster.refreshMetadata();
  const request = { topic: createTopicName(), replicationFactor: 1, config: { "max.message.bytes": "-5" } };
  await expect(createTopic(await cluster.findControllerBroker(), request)).rejects.toThrow(/max\.message\.bytes/);
  await cluster.disconnect();
});

test.each(["producer", "snappy", "lz4", "zstd"])(
  "a 1.2 MB event passes through a topic with the default limit and compression.type=%s",
  async (codec) => {
    const kafka = await createTopicOn([1, 2], { "compression.type": codec });
    const words = Array.from({ length: 16_000 }, (_, index) =>
      createHash("sha256")
        .update(`${index % 300}`)
        .digest("hex"),
    );
    const value = Buffer.from(words.map((word) => `redacted:${word}`).join("  "));
    expect(value.length).toBeGreaterThan(1_150_000);
    await withTopic(kafka, async (topic) => {
      await topic.append([{ seq: 0, value }]);
      expect((await topic.fetch(0)).messages.map((message) => message.value.equals(value))).toEqual([true]);
    });
  },
);

test("the log survives the loss of its topic's leader, and another topic without a leader stops nothing", async () => {
  const kafka = { brokers, topic: createTopicName() };
  const env = { KAFKA_BROKERS: brokers.join(), KAFKA_TOPIC: kafka.topic };
  let partition: kafkajs.PartitionMetadata;
  // The first node is the controller, so the test needs a topic whose leader is another one.
  do {
    kafka.topic = env.KAFKA_TOPIC = createTopicName();
    await ensureTopic(kafka);
    const { topics } = await waitUntil(() => admin.fetchTopicMetadata({ topics: [kafka.topic] }));
    partition = topics[0].partitions[0];
  } while (partition.leader === 1);
  expect(partition.replicas).toHaveLength(3);
  await createTopicOn([partition.leader]);

  const warden = await startService({ env });
  try {
    for (let index = 0; index < 40; index++) {
      if (index === 20) await readAllEvents(warden).then(() => nodes[partition.leader - 1].kill());
      await warden.decide(createTransfer("1.00"), { agent: `agent-${index}` });
    }
    const archivedEvents = await readAllEvents(warden);
    expect(archivedEvents.filter(({ outcome }) => outcome === "allow")).toHaveLength(40);
    const topicEvents = await waitUntil(() => collectItems(readTopicEvents(kafka)));
    expect(topicEvents.slice(0, archivedEvents.length)).toEqual(archivedEvents);
    expect(await ensureTopic(kafka)).toEqual([]);
    expect(await ensureTopic({ brokers, topic: createTopicName() })).toEqual([]);
  } finally {
    await warden.stop();
  }
}, 300_000);
