import type { LeaderTask } from "../../db/leader-task.ts";
import { ensureTopic } from "../../kafka/admin.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { withTopic } from "../../kafka/topic.ts";
import { Keyring } from "../../merkle/index.ts";
import { buildTopicKeyring } from "../topic/keys.ts";
import { Archive } from "./archive.ts";
import type { PipelineOptions } from "./context.ts";
import { createMaintenanceStep } from "./maintenance.ts";
import { archiveOutboxChunk, createStoreBehindError } from "./outbox-archiver.ts";
import { readPositions, rewindRelayCursor, type Positions } from "./outbox.ts";

const FETCH_WAIT_MS = 500;
/**
 * How long a message may wait for its seal, or for the events before it, before it is rejected or a resend is
 * requested.
 */
const GAP_TIMEOUT_MS = 3000;
const RESEND_INTERVAL_MS = 30_000;

/**
 * Archives up to `size` from the outbox, and skips everything that is on the topic now, which may include events of a
 * lost history. The relay then sends the later events again.
 */
async function skipLostMessages(options: PipelineOptions, kafka: KafkaSettings, size: number): Promise<void> {
  const { journal, store, keys } = options;
  const { end } = await withTopic(kafka, (topic) => topic.fetchOffsetRange());
  const archive = await Archive.open(store, new Keyring(keys));
  while (archive.size < size) {
    if ((await archiveOutboxChunk(journal, archive, end)).messages.length === 0)
      throw createStoreBehindError(archive.size, await readPositions(journal), "Restore the store.");
  }
  const positions = await readPositions(journal);
  if (positions.relayed > archive.size) await rewindRelayCursor(journal, positions, archive.size);
}

/**
 * Rewinds the relay's cursor to `size`. Call it when the topic was read to its end and lacks an event that was relayed.
 */
async function requestResend(
  { journal, log, alert }: PipelineOptions,
  size: number,
  positions: Positions,
): Promise<void> {
  if (size < positions.outboxStart)
    throw createStoreBehindError(size, positions, "The topic also lacks the missing events. Restore the store.");
  const message = `The topic lacks event ${size}, which was relayed. It is being sent again from the outbox.`;
  log.warn({ task: "archiver" }, message);
  alert?.({ kind: "topic_gap", key: `topic_gap:${size}`, message });
  await rewindRelayCursor(journal, positions, size);
}

/** `acknowledgedSize` is the result of `abandonLostEvents`. */
export async function archiveFromTopic(
  options: PipelineOptions,
  kafka: KafkaSettings,
  acknowledgedSize: number | undefined,
  task: LeaderTask,
  signal: AbortSignal,
): Promise<void> {
  const { journal, store, keys, log, alert } = options;
  await ensureTopic(kafka);
  if (acknowledgedSize !== undefined) await skipLostMessages(options, kafka, acknowledgedSize);
  await withTopic(kafka, async (topic) => {
    const { size, topicOffset } = await store.readHead();
    const archive = await Archive.open(store, size === 0 ? await buildTopicKeyring(topic, keys) : new Keyring(keys));
    const runMaintenance = createMaintenanceStep(options);
    const { start, end } = await topic.fetchOffsetRange();
    let offset = topicOffset !== null && topicOffset >= start && topicOffset <= end ? topicOffset : start;
    let nextGapCheckMs = Date.now() + GAP_TIMEOUT_MS;
    while (!signal.aborted) {
      const previousSize = archive.size;
      // Read the positions before the fetch, so that every event they count as relayed is already on the topic.
      const positions = Date.now() >= nextGapCheckMs ? await readPositions(journal) : undefined;
      const fetched = await topic.fetch(offset, FETCH_WAIT_MS);
      offset = fetched.next;
      const rejected = await archive.add(fetched.messages, offset, Date.now() - GAP_TIMEOUT_MS);
      if (rejected[0]) {
        const { message: firstMessage, reason } = rejected[0];
        const message = `Messages on ${kafka.topic} were quarantined, from offset ${firstMessage.offset}. ${reason}`;
        log.warn({ task: "archiver", count: rejected.length }, message);
        // At most one alert per hour, because each alert is an event and any producer can send invalid messages.
        alert?.({ kind: "quarantine", key: `quarantine:${new Date().toISOString().slice(0, 13)}`, message });
      }
      if (archive.size > previousSize) nextGapCheckMs = Date.now() + GAP_TIMEOUT_MS;
      else if (positions && offset >= fetched.end) {
        const hasGap = positions.relayed > archive.size;
        if (hasGap) await requestResend(options, archive.size, positions);
        nextGapCheckMs = Date.now() + (hasGap ? RESEND_INTERVAL_MS : GAP_TIMEOUT_MS);
      }
      await runMaintenance(archive.size);
      task.markHealthy();
    }
  });
}
