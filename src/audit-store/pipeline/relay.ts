import { WardenError } from "../../shared/errors.ts";
import { encodeSeal, packHashes, splitLines } from "../../merkle/index.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { ensureTopic } from "../../kafka/admin.ts";
import { withTopic, type Topic } from "../../kafka/topic.ts";
import type { Block } from "../store/blocks.ts";
import type { AuditStore } from "../store/store.ts";
import { IDLE_MS, LINGER_MS, type PipelineOptions } from "./context.ts";
import { reconcileCursor } from "./truncation.ts";
import type { LeaderTask } from "../../db/leader-task.ts";
import {
  batchToMessages,
  moveRelayCursor,
  readOutbox,
  readPositions,
  type OutboxChunk,
  type OutboxMessage,
} from "./outbox.ts";

const BACKFILL_BYTES = 800_000;
const RECHECK_MS = 2000;

/** Reads pruned events from the audit store, and rebuilds their seals from its leaf hashes and signed checkpoints. */
async function readArchived(store: AuditStore, seq: number, endSeq: number): Promise<OutboxChunk> {
  const messages: OutboxMessage[] = [];
  let end = seq;
  let bytes = 0;
  let pendingBlocks: Block[] = [];
  for await (const block of store.scanBlocks(seq)) {
    if (block.first > (pendingBlocks.at(-1)?.end ?? end)) break;
    pendingBlocks.push(block);
    if (block.checkpoint === null) continue;
    const { first, frontier } = pendingBlocks[0] as Block;
    const leaves = packHashes(pendingBlocks.flatMap((pendingBlock) => pendingBlock.leaves));
    const lines = pendingBlocks.flatMap((pendingBlock) => splitLines(pendingBlock.events));
    const seal = encodeSeal(first, packHashes(frontier), leaves, block.checkpoint);
    for (const message of batchToMessages(first, lines, seal)) messages.push(message);
    bytes += pendingBlocks.reduce((sum, pendingBlock) => sum + pendingBlock.events.length, 0);
    end = block.end;
    pendingBlocks = [];
    if (bytes >= BACKFILL_BYTES || end >= endSeq) break;
  }
  if (end === seq) {
    const message = `The topic lacks event ${seq}, and neither the outbox nor the audit store has it.`;
    throw new WardenError("events_lost", message, "internal");
  }
  // The last block may reach into the outbox, which has the journal's own version of those events.
  return { messages, end: Math.min(end, endSeq), hasMore: true };
}

async function publishEvents(
  options: PipelineOptions,
  topic: Topic,
  task: LeaderTask,
  signal: AbortSignal,
): Promise<void> {
  const { journal, store } = options;
  let lastCheckMs = 0;
  while (!signal.aborted) {
    // Read on every iteration, because the archiver rewinds the cursor when it finds a gap.
    const positions = await readPositions(journal);
    if (Date.now() - lastCheckMs > RECHECK_MS) {
      const topicEnd = await topic.fetchEnd();
      lastCheckMs = Date.now();
      if (await reconcileCursor(options, topic, positions, topicEnd)) continue;
    }
    let delayMs = IDLE_MS;
    // Until a loss is acknowledged, the complete database may still be restored, and the topic must not conflict with it.
    if (positions.relayed < positions.size && !positions.status.loss) {
      const { messages, end, hasMore } =
        positions.relayed < positions.outboxStart
          ? await readArchived(store, positions.relayed, positions.outboxStart)
          : await readOutbox(journal, positions.relayed);
      if (messages.length > 0) {
        const offsets = await topic.append(messages);
        // The cursor advances only if the epoch is the same before and after the append.
        const { epoch } = await topic.fetchEnd();
        lastCheckMs = Date.now();
        if (await reconcileCursor(options, topic, positions, { offset: offsets.start, epoch })) continue;
        const lastSeal = messages.findLast(({ seal }) => seal)?.seal;
        await moveRelayCursor(journal, positions.relayed, end, { offset: offsets.end, epoch }, lastSeal);
      }
      delayMs = hasMore ? 0 : LINGER_MS;
    }
    task.markHealthy();
    if (delayMs > 0) await task.sleep(delayMs);
  }
}

/**
 * Publishes the outbox to the topic, in order and at least once: the cursor advances only after the broker
 * acknowledges.
 */
export async function runRelay(
  options: PipelineOptions,
  kafka: KafkaSettings,
  task: LeaderTask,
  signal: AbortSignal,
): Promise<void> {
  for (const { kind, settings, message } of await ensureTopic(kafka)) {
    options.log.warn({ task: "relay" }, message);
    options.alert?.({ kind, key: `${kind}:${kafka.topic}:${settings.join()}`, message });
  }
  await withTopic(kafka, (topic) => publishEvents(options, topic, task, signal));
}
