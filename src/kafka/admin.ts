import kafkajs, { type Cluster } from "kafkajs";
import { createCluster, createTopic } from "./driver.ts";
import { createUnavailableError, getErrorType } from "./errors.ts";
import type { KafkaSettings } from "./settings.ts";

/** With any other values, the broker may delete events. */
const RETENTION_CONFIG: Record<string, string> = {
  "retention.ms": "-1",
  "retention.bytes": "-1",
  "cleanup.policy": "delete",
};
/** Twice a broker's default, and within the limits of managed services. */
const CREATED_MAX_MESSAGE_BYTES = 2 * 2 ** 20;
const MIN_MAX_MESSAGE_BYTES = 2 ** 20;
/** The largest event with its seal, for a topic that stores messages uncompressed. */
const MIN_UNCOMPRESSED_MAX_MESSAGE_BYTES = 8 * 2 ** 20;
const REPLICA_COUNT = 3;

export interface TopicProblem {
  kind: "topic_retention" | "topic_message_size" | "topic_replication";
  /** The settings that cause the problem, as name=value. */
  settings: string[];
  message: string;
}

async function createAuditTopic(cluster: Cluster, topic: string): Promise<void> {
  const { brokers } = await cluster.metadata();
  const replicationFactor = Math.min(REPLICA_COUNT, brokers.length);
  const config = {
    ...RETENTION_CONFIG,
    "max.message.bytes": `${CREATED_MAX_MESSAGE_BYTES}`,
    ...(replicationFactor === REPLICA_COUNT && { "min.insync.replicas": "2" }),
  };
  await createTopic(await cluster.findControllerBroker(), { topic, replicationFactor, config });
}

/** Returns the topic's settings, or none if this client is not authorized to read them. */
async function readTopicConfig(cluster: Cluster, topic: string): Promise<Record<string, string>> {
  const configNames = [...Object.keys(RETENTION_CONFIG), "compression.type", "max.message.bytes"];
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic, configNames }];
  const broker = (await cluster.findControllerBroker()) as unknown as Pick<kafkajs.Admin, "describeConfigs">;
  const described = await broker.describeConfigs({ includeSynonyms: false, resources }).catch(() => undefined);
  const entries = described?.resources[0]?.configEntries ?? [];
  return Object.fromEntries(entries.map(({ configName, configValue }) => [configName, configValue]));
}

async function* findTopicProblems(cluster: Cluster, topic: string): AsyncGenerator<TopicProblem> {
  const config = await readTopicConfig(cluster, topic);
  const createProblem = (kind: TopicProblem["kind"], settings: string[], effect: string): TopicProblem => ({
    kind,
    settings,
    message: `The topic ${topic} has ${settings.join(", ")}, so ${effect}`,
  });
  const formatSetting = (name: string): string => `${name}=${config[name]}`;

  const unsafeNames = Object.keys(RETENTION_CONFIG).filter(
    (name) => name in config && config[name] !== RETENTION_CONFIG[name],
  );
  if (unsafeNames.length > 0) {
    const effect = "the broker may delete events. Set retention.ms=-1, retention.bytes=-1 and cleanup.policy=delete.";
    yield createProblem("topic_retention", unsafeNames.map(formatSetting), effect);
  }
  const isUncompressed = config["compression.type"] === "uncompressed";
  const minBytes = isUncompressed ? MIN_UNCOMPRESSED_MAX_MESSAGE_BYTES : MIN_MAX_MESSAGE_BYTES;
  if (Number(config["max.message.bytes"]) < minBytes) {
    const effect = `a large event would stop the relay. Set max.message.bytes to ${minBytes} or more.`;
    yield createProblem("topic_message_size", ["compression.type", "max.message.bytes"].map(formatSetting), effect);
  }
  const { brokers } = await cluster.metadata();
  if (brokers.length > 1 && cluster.findTopicPartitionMetadata(topic)[0]?.replicas.length === 1) {
    const effect = `the loss of one of the ${brokers.length} brokers stops the audit pipeline. Add replicas.`;
    yield createProblem("topic_replication", ["replication.factor=1"], effect);
  }
}

/** Creates the topic if it is missing, and returns the problems of an existing one. It reads no other topic's metadata. */
export async function ensureTopic(settings: KafkaSettings): Promise<TopicProblem[]> {
  const cluster = createCluster(settings);
  try {
    await cluster.connect();
    try {
      await cluster.addTargetTopic(settings.topic);
    } catch (error) {
      if (getErrorType(error) !== "UNKNOWN_TOPIC_OR_PARTITION") throw error;
      await createAuditTopic(cluster, settings.topic);
      return [];
    }
    return await Array.fromAsync(findTopicProblems(cluster, settings.topic));
  } catch (error) {
    throw createUnavailableError(settings, error);
  } finally {
    await cluster.disconnect();
  }
}
