import { buildTopicKeyring } from "../topic/keys.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { createTopicGapError, createUnsignedTopicError, scanLiveTopic } from "../topic/source.ts";
import { withTopic } from "../../kafka/topic.ts";
import type { AuditStore } from "../store/store.ts";
import { Archive } from "./archive.ts";

export interface RebuildResult {
  /** Events in the store now, and how many of them this run added. */
  size: number;
  added: number;
  quarantined: number;
}

/** Fills `store` from the topic, without the journal. Events that the store already has are verified and kept. */
export function rebuildStore(
  store: AuditStore,
  kafka: KafkaSettings,
  keys: readonly string[],
  onProgress?: (events: number) => void,
): Promise<RebuildResult> {
  return withTopic(kafka, async (topic) => {
    const archive = await Archive.open(store, await buildTopicKeyring(topic, keys));
    const { assembler, size: initialSize } = archive;
    let quarantined = 0;
    let firstRejectionReason: string | undefined;
    const countRejected = (rejected: { reason: string }[]): void => {
      quarantined += rejected.length;
      firstRejectionReason ??= rejected[0]?.reason;
    };
    // Scan from offset 0 even if the store has events, to detect a store that belongs to another log.
    for await (const { messages, next } of scanLiveTopic(topic, 0, () => assembler.size < assembler.signedEnd)) {
      countRejected(await archive.add(messages, next));
      onProgress?.(archive.size);
    }
    countRejected(await archive.add([], 0, Infinity));
    if (archive.size < assembler.signedEnd) throw createTopicGapError(kafka, assembler);
    if (archive.size === 0 && firstRejectionReason) throw createUnsignedTopicError(kafka, firstRejectionReason);
    return { size: archive.size, added: archive.size - initialSize, quarantined };
  });
}
