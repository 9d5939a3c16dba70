import type { PartitionEnd } from "../../kafka/driver.ts";
import type { Topic } from "../../kafka/topic.ts";
import type { PipelineOptions } from "./context.ts";
import { moveRelayCursor, type Positions } from "./outbox.ts";

/**
 * Returns the offset up to which the topic still has what the relay sent. Kafka loses acknowledged messages only in a
 * leader election. The end offset alone would not show that, once other messages have taken the same offsets.
 */
async function findRetainedOffset(topic: Topic, positions: Positions, topicEnd: PartitionEnd): Promise<number> {
  const { relayedOffset, relayedEpoch } = positions;
  const isEpochKnown = relayedEpoch >= 0 && topicEnd.epoch >= 0;
  if (isEpochKnown && topicEnd.epoch > relayedEpoch)
    return Math.min(relayedOffset, topicEnd.offset, await topic.fetchEpochEndOffset(relayedEpoch));
  const isReplaced = topicEnd.offset < relayedOffset || (isEpochKnown && topicEnd.epoch < relayedEpoch);
  return isReplaced ? 0 : relayedOffset;
}

/**
 * Rewinds the relay's cursor if the topic was truncated or replaced, and records a new epoch. `topicEnd` must have been
 * read after `positions`. Returns whether `positions` are now outdated.
 */
export async function reconcileCursor(
  { journal, log }: PipelineOptions,
  topic: Topic,
  positions: Positions,
  topicEnd: PartitionEnd,
): Promise<boolean> {
  const { relayed, relayedOffset, relayedEpoch } = positions;
  const offset = await findRetainedOffset(topic, positions, topicEnd);
  if (offset === relayedOffset && topicEnd.epoch === relayedEpoch) return false;
  // Each offset held at most one new event, so rewinding by the number of lost offsets covers every lost event.
  const seq = Math.max(0, relayed - (relayedOffset - offset));
  if (seq < relayed) {
    const message = `The topic has lost its messages from offset ${offset} to ${relayedOffset - 1}. Resending events.`;
    log.warn({ task: "relay", from: seq }, message);
  }
  await moveRelayCursor(journal, relayed, seq, { offset, epoch: topicEnd.epoch });
  return true;
}
