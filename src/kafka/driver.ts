// Every use of kafkajs internals is in this file, and is the reason that package.json pins its version. kafkajs manages
// connections, TLS, SASL and metadata. Warden builds the requests for which its public API is too slow or hides a cause.
import { createRequire } from "node:module";
import kafkajs, { type Broker, type Cluster, type KafkaConfig } from "kafkajs";
import type { KafkaSettings } from "./settings.ts";

interface Encoder {
  writeInt8(value: number): Encoder;
  writeInt16(value: number): Encoder;
  writeInt32(value: number): Encoder;
  writeInt64(value: number): Encoder;
  writeString(value: string | null): Encoder;
  writeBytes(value: Buffer): Encoder;
}

interface Decoder {
  readInt16(): number;
  readInt32(): number;
  readInt64(): { toString(): string };
  readString(): string;
  readBytes(): Buffer | null;
  forward(bytes: number): void;
}

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests: (this: RequestQueue) => void;
}

export type Leader = Broker & { connectionPool: { send(exchange: object): Promise<unknown> } };

const require = createRequire(import.meta.url);
const requireInternal = (path: string): unknown => require(`kafkajs/src/${path}`);
const ClusterClass = requireInternal("cluster") as new (options: object) => Cluster;
const EncoderClass = requireInternal("protocol/encoder") as new (bytes: number) => Encoder;
const DecoderClass = requireInternal("protocol/decoder") as new (bytes: Buffer) => Decoder;
const createSocketFactory = requireInternal("network/socketFactory") as () => unknown;
// A broker refuses to send zstd batches for any earlier version.
const createFetchRequest = requireInternal("protocol/requests/fetch/v10/request") as (options: object) => object;
const produceResponse = requireInternal("protocol/requests/produce/v3/response");
const createTopicsRequest = requireInternal("protocol/requests/createTopics/v3/request") as (options: object) => object;
const createTopicsResponse = requireInternal("protocol/requests/createTopics/v3/response") as object;
const metadataResponse = requireInternal("protocol/requests/metadata/v4/response");
const { createErrorFromCode } = requireInternal("protocol/error") as { createErrorFromCode: (code: number) => Error };

// With no pending requests, kafkajs endlessly reschedules a timer with a negative delay. That uses 4% of a core for
// each idle connection, and makes Node print a warning.
const requestQueuePrototype = (requireInternal("network/requestQueue") as { prototype: RequestQueue }).prototype;
const originalSchedule = requestQueuePrototype.scheduleCheckPendingRequests;
requestQueuePrototype.scheduleCheckPendingRequests = function () {
  if (this.pending.length > 0) originalSchedule.call(this);
};

// For an empty list of topics, kafkajs requests the metadata of every topic, and then fails if any of them has no
// leader. This requests only the brokers.
const brokerPrototype = (requireInternal("broker") as { prototype: Leader }).prototype;
// eslint-disable-next-line @typescript-eslint/unbound-method -- It is called with `this` below
const originalMetadata = brokerPrototype.metadata;
brokerPrototype.metadata = function (this: Leader, topics: string[] = []) {
  if (topics.length > 0) return originalMetadata.call(this, topics);
  const encode = (): Encoder => new EncoderClass(8).writeInt32(0).writeInt8(0);
  const request = { apiKey: 3, apiVersion: 4, apiName: "Metadata", encode };
  return this.connectionPool.send({ request, response: metadataResponse }) as ReturnType<Broker["metadata"]>;
};

const ACK_TIMEOUT_MS = 8000;
const TOPIC_ALREADY_EXISTS = 36;
const CONSUMER_REPLICA_ID = -1;
const LATEST_TIMESTAMP = -1;
const NO_EPOCH = -1;

export function createClientConfig({ brokers, ssl, sasl }: KafkaSettings): KafkaConfig {
  return {
    brokers,
    ssl,
    sasl,
    clientId: "warden",
    connectionTimeout: 3000,
    requestTimeout: ACK_TIMEOUT_MS + 2000,
    enforceRequestTimeout: true,
    // Enough to try each seed broker once. Callers retry from a durable position, and need to see each failure
    // promptly.
    retry: { retries: brokers.length - 1, initialRetryTime: 50, maxRetryTime: 200 },
    logLevel: kafkajs.logLevel.NOTHING,
  };
}

export function createCluster(settings: KafkaSettings): Cluster {
  const config = createClientConfig(settings);
  return new ClusterClass({
    ...config,
    logger: new kafkajs.Kafka(config).logger(),
    socketFactory: createSocketFactory(),
    metadataMaxAge: 300_000,
    // An auto-created topic would have the broker's default retention, usually a week.
    allowAutoTopicCreation: false,
    // Read uncommitted: another producer's open transaction must not hide the messages after it.
    isolationLevel: 0,
  });
}

/** Creates a topic with one partition, unless it exists. An error includes the broker's explanation. */
export async function createTopic(
  controller: Broker,
  { topic, replicationFactor, config }: { topic: string; replicationFactor: number; config: Record<string, string> },
): Promise<void> {
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
  const topics = [{ topic, numPartitions: 1, replicationFactor, configEntries }];
  const { topicErrors } = (await (controller as Leader).connectionPool.send({
    request: createTopicsRequest({ topics, validateOnly: false, timeout: ACK_TIMEOUT_MS }),
    response: { ...createTopicsResponse, parse: (decoded: unknown) => decoded },
  })) as { topicErrors: [{ errorCode: number; errorMessage: string | null }] };
  const [{ errorCode, errorMessage }] = topicErrors;
  if (errorCode === 0 || errorCode === TOPIC_ALREADY_EXISTS) return;
  throw new Error(`The topic ${topic} cannot be created: ${errorMessage ?? createErrorFromCode(errorCode).message}`);
}

/** Appends a record batch to partition 0, waits for every in-sync replica, and returns the batch's first offset. */
export async function produceBatch(leader: Leader, topic: string, batch: Buffer): Promise<number> {
  const encodeRequest = (): Encoder =>
    new EncoderClass(batch.length + 512)
      .writeString(null)
      .writeInt16(-1)
      .writeInt32(ACK_TIMEOUT_MS)
      .writeInt32(1)
      .writeString(topic)
      .writeInt32(1)
      .writeInt32(0)
      .writeBytes(batch);
  const request = { apiKey: 0, apiVersion: 3, apiName: "Produce", encode: encodeRequest };
  const response = (await leader.connectionPool.send({ request, response: produceResponse })) as {
    topics: [{ partitions: [{ baseOffset: string }] }];
  };
  return Number(response.topics[0].partitions[0].baseOffset);
}

async function sendRequest(leader: Leader, request: object): Promise<Decoder> {
  const returnUnchanged = (bytes: Buffer): Buffer => bytes;
  const response = { decode: returnUnchanged, parse: returnUnchanged };
  return new DecoderClass((await leader.connectionPool.send({ request, response })) as Buffer);
}

function checkErrorCode(response: Decoder): void {
  const code = response.readInt16();
  if (code !== 0) throw createErrorFromCode(code);
}

/** Skips the throttle time, the topic count, the topic name and the partition count. */
function skipToPartition(response: Decoder): void {
  response.forward(8);
  response.readString();
  response.forward(4);
}

/** Writes a list of one topic with partition 0, and no expected leader epoch. */
function writePartition(encoder: Encoder, topic: string): Encoder {
  return encoder.writeInt32(1).writeString(topic).writeInt32(1).writeInt32(0).writeInt32(NO_EPOCH);
}

/** The end of partition 0. Its `epoch` increases with every leader election, and is `NO_EPOCH` if there are none. */
export interface PartitionEnd {
  offset: number;
  epoch: number;
}

export async function fetchPartitionEnd(leader: Leader, topic: string): Promise<PartitionEnd> {
  const encode = (): Encoder =>
    writePartition(new EncoderClass(512).writeInt32(CONSUMER_REPLICA_ID).writeInt8(0), topic).writeInt64(
      LATEST_TIMESTAMP,
    );
  const response = await sendRequest(leader, { apiKey: 2, apiVersion: 4, apiName: "ListOffsets", encode });
  skipToPartition(response);
  // Skip the partition index.
  response.forward(4);
  checkErrorCode(response);
  // Skip the timestamp.
  response.forward(8);
  return { offset: Number(response.readInt64().toString()), epoch: response.readInt32() };
}

/** Returns the offset after the last message of partition 0 that was appended in `epoch` or before it (KIP-320). */
export async function fetchEpochEndOffset(leader: Leader, topic: string, epoch: number): Promise<number> {
  const encode = (): Encoder =>
    writePartition(new EncoderClass(512).writeInt32(CONSUMER_REPLICA_ID), topic).writeInt32(epoch);
  const response = await sendRequest(leader, { apiKey: 23, apiVersion: 3, apiName: "OffsetForLeaderEpoch", encode });
  skipToPartition(response);
  checkErrorCode(response);
  // Skip the partition index and the epoch.
  response.forward(8);
  // The offset is -1 if the broker does not know the epoch.
  return Math.max(0, Number(response.readInt64().toString()));
}

export interface FetchOptions {
  topic: string;
  partition: number;
  offset: number;
  maxBytes: number;
  waitMs: number;
}

/** Returns undecoded record batches and the partition's end offset. */
export async function fetchBatches(leader: Leader, options: FetchOptions): Promise<{ batches: Buffer; end: number }> {
  const { topic, partition, offset, maxBytes, waitMs } = options;
  const request = createFetchRequest({
    replicaId: CONSUMER_REPLICA_ID,
    maxWaitTime: waitMs,
    minBytes: 1,
    maxBytes,
    isolationLevel: 0,
    topics: [{ topic, partitions: [{ partition, fetchOffset: String(offset), maxBytes }] }],
  });
  const response = await sendRequest(leader, request);
  // Skip the throttle time.
  response.forward(4);
  checkErrorCode(response);
  // Skip the session id, the topic count, the topic name, the partition count and the partition index.
  response.forward(8);
  response.readString();
  response.forward(8);
  checkErrorCode(response);
  const end = Number(response.readInt64().toString());
  // Skip the last stable offset, the log start offset and the aborted transactions.
  response.forward(16);
  response.forward(16 * Math.max(0, response.readInt32()));
  return { batches: response.readBytes() ?? Buffer.alloc(0), end };
}
