import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "kafkajs";
import {
  createCluster,
  fetchBatches,
  fetchEpochEndOffset,
  fetchPartitionEnd,
  produceBatch,
  type Leader,
  type PartitionEnd,
} from "./driver.ts";
import { createUnavailableError, getErrorType } from "./errors.ts";
import { decodeBatches, encodeBatch, RECORD_OVERHEAD_BYTES, type Message, type OutgoingMessage } from "./records.ts";
import type { KafkaSettings } from "./settings.ts";

/** Below a broker's default limit of 1 MiB, which applies to topics that Warden did not create. */
const BATCH_BYTES = 1_000_000;
/** The errors that a broker returns during a leader election, such as the one for a new topic. */
const TRANSIENT_ERROR_TYPES = ["LEADER_NOT_AVAILABLE", "NOT_LEADER_FOR_PARTITION"];

export interface FetchResult {
  messages: Message[];
  /** The offset to fetch next. */
  next: number;
  /** The partition's end offset at the time of the fetch. */
  end: number;
}

/** A connection to the topic. It joins no consumer group, so a reader needs only the Read permission on the topic. */
export class Topic {
  readonly #settings: KafkaSettings;
  readonly #cluster: Cluster;

  private constructor(settings: KafkaSettings) {
    this.#settings = settings;
    this.#cluster = createCluster(settings);
  }

  static async open(settings: KafkaSettings): Promise<Topic> {
    const topic = new Topic(settings);
    try {
      await topic.#sendWithRetries(async (cluster) => {
        await cluster.connect();
        await cluster.addTargetTopic(settings.topic);
      });
      return topic;
    } catch (error) {
      await topic.close();
      throw error;
    }
  }

  listPartitions(): number[] {
    const partitions = this.#cluster.findTopicPartitionMetadata(this.#settings.topic);
    return partitions.map(({ partitionId }) => partitionId).sort((a, b) => a - b);
  }

  /** Returns the first offset that the broker retains, and the offset after the last message. */
  async fetchOffsetRange(partition = 0): Promise<{ start: number; end: number }> {
    const fetchOffset = (fromBeginning: boolean): Promise<number> =>
      this.#sendWithRetries(async (cluster) => {
        const query = { topic: this.#settings.topic, partitions: [{ partition }], fromBeginning };
        const [response] = await cluster.fetchTopicsOffset([query]);
        return Number(response?.partitions[0]?.offset);
      });
    return { start: await fetchOffset(true), end: await fetchOffset(false) };
  }

  fetchEnd(): Promise<PartitionEnd> {
    return this.#sendWithRetries(async () => fetchPartitionEnd(await this.#findLeader(0), this.#settings.topic));
  }

  /** Returns the offset up to which partition 0 still has the messages that it had in `epoch`. */
  fetchEpochEndOffset(epoch: number): Promise<number> {
    return this.#sendWithRetries(async () =>
      fetchEpochEndOffset(await this.#findLeader(0), this.#settings.topic, epoch),
    );
  }

  /**
   * Sends `messages` in order, one batch at a time. Returns the first message's offset and the offset after the last.
   */
  async append(messages: readonly OutgoingMessage[]): Promise<{ start: number; end: number }> {
    const batches: OutgoingMessage[][] = [];
    let remainingBytes = 0;
    for (const message of messages) {
      const bytes = RECORD_OVERHEAD_BYTES + message.value.length + (message.seal?.length ?? 0);
      if (bytes > remainingBytes) {
        batches.push([]);
        remainingBytes = BATCH_BYTES;
      }
      batches.at(-1)?.push(message);
      remainingBytes -= bytes;
    }
    let start: number | undefined;
    let end = 0;
    for (const batch of batches) {
      // Only a batch of one large event can exceed the limit.
      const bytes = encodeBatch(batch, Date.now(), BATCH_BYTES);
      const offset = await this.#sendWithRetries(async () =>
        produceBatch(await this.#findLeader(0), this.#settings.topic, bytes),
      );
      start ??= offset;
      end = offset + batch.length;
    }
    return { start: start ?? end, end };
  }

  /** Waits up to `waitMs` if there is no message at `offset` yet. */
  async fetch(offset: number, waitMs = 0, partition = 0): Promise<FetchResult> {
    const options = { topic: this.#settings.topic, partition, offset, waitMs, maxBytes: 2 ** 20 };
    const { batches, end } = await this.#sendWithRetries(async () =>
      fetchBatches(await this.#findLeader(partition), options),
    );
    return { ...decodeBatches(batches, offset), end };
  }

  /**
   * Reads from `offset`, or from the partition's start if that is later, to the partition's end at the time of the
   * call.
   */
  async *scan(offset = 0, partition = 0): AsyncGenerator<FetchResult> {
    const { start, end } = await this.fetchOffsetRange(partition);
    const from = Math.max(offset, start);
    let prefetch = from < end ? this.fetch(from, 0, partition) : undefined;
    while (prefetch) {
      const fetched: FetchResult = await prefetch;
      // Prefetch while the caller processes this result. The caller may stop iterating, so the rejection is handled
      // here.
      prefetch = fetched.next < Math.min(end, fetched.end) ? this.fetch(fetched.next, 0, partition) : undefined;
      prefetch?.catch(() => undefined);
      yield fetched;
    }
  }

  close(): Promise<void> {
    return this.#cluster.disconnect();
  }

  async #findLeader(partition: number): Promise<Leader> {
    const [nodeId = ""] = Object.keys(this.#cluster.findLeaderForPartitions(this.#settings.topic, [partition]));
    return (await this.#cluster.findBroker({ nodeId })) as Leader;
  }

  async #sendWithRetries<T>(request: (cluster: Cluster) => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await request(this.#cluster);
      } catch (error) {
        if (attempt === 30 || !TRANSIENT_ERROR_TYPES.includes(getErrorType(error)))
          throw createUnavailableError(this.#settings, error);
        await sleep(100);
        await this.#cluster.refreshMetadata().catch(() => undefined);
      }
    }
  }
}

export async function withTopic<T>(settings: KafkaSettings, work: (topic: Topic) => Promise<T>): Promise<T> {
  const topic = await Topic.open(settings);
  try {
    return await work(topic);
  } finally {
    await topic.close();
  }
}
