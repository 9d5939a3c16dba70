import type { PoolClient } from "pg";
import type { Event } from "../../gate/events.ts";
import { AuditStore } from "../store/store.ts";
import { BlockIndexBuilder } from "./block.ts";
import { BLOCK_EVENTS } from "./offsets.ts";

/**
 * The incomplete block of each connection, cached so that its events need not be read and parsed again. It is reused
 * only if the next event has its `nextSeq`, which is not the case after a rollback or a write by another archiver.
 */
const incompleteBlocks = new WeakMap<PoolClient, BlockIndexBuilder>();

async function loadIncompleteBlock(client: PoolClient, seq: number): Promise<BlockIndexBuilder> {
  const cachedBlock = incompleteBlocks.get(client);
  incompleteBlocks.delete(client);
  if (cachedBlock?.nextSeq === seq) return cachedBlock;
  const block = new BlockIndexBuilder(Math.floor(seq / BLOCK_EVENTS));
  if (block.nextSeq < seq)
    for await (const event of new AuditStore(client).scanEvents(block.nextSeq, seq)) block.add(event);
  return block;
}

/** Indexes the next events of the log, in the transaction that stores them. */
export async function indexEvents(client: PoolClient, events: Iterable<Event>): Promise<void> {
  let block: BlockIndexBuilder | undefined;
  for (const event of events) {
    block ??= await loadIncompleteBlock(client, event.seq);
    block.add(event);
    if (!block.isFull) continue;
    await block.insert(client);
    block = new BlockIndexBuilder(block.number + 1);
  }
  if (block) incompleteBlocks.set(client, block);
}
