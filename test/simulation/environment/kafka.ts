// Replaces src/kafka/driver.ts and src/kafka/admin.ts. Warden's own Topic class and record encoding run above it.
import type { FetchOptions } from "../../../src/kafka/driver.ts";
import type { Network } from "./network.ts";
import { SimulatedProcess } from "./scheduler.ts";

const REQUEST_TIMEOUT_MS = 10_000;
/** The position of `lastOffsetDelta` in a record batch. */
const LAST_DELTA_POSITION = 23;
/** A fetch may return fewer batches than exist, as it does at the byte limit. */
const MAX_FETCH_BATCHES = 20;

/** One partition on one broker. */
export class Broker {
  readonly process = new SimulatedProcess("kafka");
  readonly batches: { end: number; epoch: number; bytes: Buffer }[] = [];
  epoch = 0;
  readonly #network: Network;
  readonly #waitingFetches = new Set<() => void>();

  constructor(network: Network) {
    this.#network = network;
  }

  get endOffset(): number {
    return this.batches.at(-1)?.end ?? 0;
  }

  sendRequest<T>(handler: () => T | Promise<T>): Promise<T> {
    return this.#network.sendRequest("broker", this.process, REQUEST_TIMEOUT_MS, handler);
  }

  appendBatch(batch: Buffer): number {
    const [bytes, start] = [Buffer.from(batch), this.endOffset];
    bytes.writeBigInt64BE(BigInt(start));
    this.batches.push({ end: start + bytes.readInt32BE(LAST_DELTA_POSITION) + 1, epoch: this.epoch, bytes });
    for (const resumeFetch of this.#waitingFetches) resumeFetch();
    this.#waitingFetches.clear();
    return start;
  }

  /** The new leader lacks the last `lostBatchCount` batches, which the previous one had acknowledged. */
  electLeader(lostBatchCount: number): void {
    this.batches.length = Math.max(0, this.batches.length - lostBatchCount);
    this.epoch++;
  }

  async readBatches({ offset, waitMs }: FetchOptions) {
    if (offset === this.endOffset && waitMs > 0) {
      const { promise, resolve } = Promise.withResolvers<void>();
      this.#waitingFetches.add(resolve);
      await Promise.race([promise, this.#network.scheduler.sleep(waitMs)]);
    }
    if (offset > this.endOffset)
      throw Object.assign(new Error(`Offset ${offset} is out of range.`), { type: "OFFSET_OUT_OF_RANGE" });
    const batches = this.batches.filter(({ end }) => end > offset).slice(0, MAX_FETCH_BATCHES);
    return { batches: Buffer.concat(batches.map(({ bytes }) => bytes)), end: this.endOffset };
  }
}

/** Returns the methods of a kafkajs `Cluster` that `Topic` calls. */
export function createCluster({ broker }: { broker: Broker }) {
  return {
    connect: () => broker.sendRequest(() => undefined),
    async addTargetTopic() {},
    async disconnect() {},
    findLeaderForPartitions: () => ({ 0: [0] }),
    findBroker: async () => broker,
    fetchTopicsOffset: ([{ fromBeginning }]: [{ fromBeginning: boolean }]) =>
      broker.sendRequest(() => [{ partitions: [{ offset: fromBeginning ? 0 : broker.endOffset }] }]),
  };
}

export function produceBatch(broker: Broker, _topic: string, batch: Buffer) {
  return broker.sendRequest(() => broker.appendBatch(batch));
}

export function fetchPartitionEnd(broker: Broker) {
  return broker.sendRequest(() => ({ offset: broker.endOffset, epoch: broker.epoch }));
}

export function fetchEpochEndOffset(broker: Broker, _topic: string, epoch: number) {
  return broker.sendRequest(() => broker.batches.findLast((batch) => batch.epoch <= epoch)?.end ?? 0);
}

export function fetchBatches(broker: Broker, options: FetchOptions) {
  return broker.sendRequest(() => broker.readBatches(options));
}

export async function ensureTopic() {
  return [];
}
