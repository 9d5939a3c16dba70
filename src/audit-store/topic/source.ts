import { setTimeout as sleep } from "node:timers/promises";
import { WardenError } from "../../shared/errors.ts";
import type { Event } from "../../gate/events.ts";
import { Tree } from "../../merkle/index.ts";
import { Assembler } from "./assembler.ts";
import { buildTopicKeyring } from "./keys.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { Topic, type FetchResult } from "../../kafka/topic.ts";

const GRACE_MS = 500;

/**
 * Scans partition 0. A running relay may have sent a partial batch, so if `isMidBatch` is true at the end, it scans
 * again.
 */
export async function* scanLiveTopic(
  topic: Topic,
  from: number,
  isMidBatch: () => boolean,
): AsyncGenerator<FetchResult> {
  let next = from;
  for await (const fetched of topic.scan(from)) {
    next = fetched.next;
    yield fetched;
  }
  if (!isMidBatch()) return;
  await sleep(GRACE_MS);
  for await (const fetched of topic.scan(next)) {
    // Yield one message at a time, so that the scan stops before the next batch.
    for (const message of fetched.messages) {
      yield { ...fetched, messages: [message], next: message.offset + 1 };
      if (!isMidBatch()) return;
    }
  }
}

export function createTopicGapError({ topic }: KafkaSettings, assembler: Assembler): WardenError {
  const message = `The topic ${topic} lacks event ${assembler.size}, or its seal. Run \`warden audit verify --kafka\`.`;
  return new WardenError("topic_gap", message, "unprocessable");
}

/**
 * Yields every sealed event on the topic, once and in order, and skips duplicates and invalid messages. Throws at a
 * gap. If `keys` is empty, seals are checked for consistency with each other but their signatures are not verified.
 */
export async function* readTopicEvents(settings: KafkaSettings, keys: readonly string[] = []): AsyncGenerator<Event> {
  const topic = await Topic.open(settings);
  try {
    const assembler = new Assembler(new Tree(), keys.length > 0 ? await buildTopicKeyring(topic, keys) : undefined);
    let firstRejectionReason: string | undefined;
    for await (const { messages } of scanLiveTopic(topic, 0, () => assembler.size < assembler.signedEnd)) {
      assembler.addAll(messages);
      const { chunk, rejected } = assembler.take();
      firstRejectionReason ??= rejected[0]?.reason;
      for (const line of chunk?.lines ?? []) yield JSON.parse(line.toString()) as Event;
    }
    if (assembler.size < assembler.signedEnd) throw createTopicGapError(settings, assembler);
    firstRejectionReason ??= assembler.take(Infinity).rejected[0]?.reason;
    if (assembler.size === 0 && firstRejectionReason) throw createUnsignedTopicError(settings, firstRejectionReason);
  } finally {
    await topic.close();
  }
}

export function createUnsignedTopicError({ topic }: KafkaSettings, reason: string): WardenError {
  return new WardenError(
    "topic_unsigned",
    `No message on ${topic} is a signed event. The first was rejected for this reason: ${reason}`,
    "unprocessable",
  );
}
