import { WardenError } from "../../shared/errors.ts";
import { HASH_BYTES, parseCheckpoint, toBase64, type Handover, type LeafRange } from "../../merkle/index.ts";
import { createStoreDamagedError, readLeaves } from "../../audit-store/store/blocks.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { getLeafRange, type Manifest, type Plan } from "./format.ts";

export interface PackRequest {
  fromMs?: number;
  toMs?: number;
  /** The sizes of earlier checkpoints for which the pack should include a consistency proof. */
  ties?: number[];
}

export async function readHandovers(store: AuditStore): Promise<Handover[]> {
  const handovers: Handover[] = [];
  for (const { seq, checkpoint } of await store.listKeyChanges()) {
    const [event = ""] = await store.readLines([seq]);
    const proof = await store.buildInclusionProof(seq, parseCheckpoint(checkpoint).size);
    handovers.push({ event, proof: proof.map(toBase64), checkpoint });
  }
  return handovers;
}

/** Selects a pack's checkpoint and range. The store is append-only, so the range can be fetched at any later time. */
export async function planPack(store: AuditStore, { fromMs, toMs, ties = [] }: PackRequest = {}): Promise<Plan> {
  const { size, checkpoint } = await store.readHead();
  if (checkpoint === null) throw new WardenError("log_empty", "The audit store has no events yet.", "not_found");
  const first = fromMs === undefined ? 0 : Math.min(size, await store.findSeqAtTime(fromMs));
  const end = toMs === undefined ? size : Math.min(size, await store.findSeqAtTime(toMs));
  const [before] = first > 0 ? await store.readLines([first - 1]) : [];
  const [after] = end < size ? await store.readLines([end]) : [];
  const toIsoString = (ms?: number): string | undefined => (ms === undefined ? undefined : new Date(ms).toISOString());
  const manifest: Manifest = {
    ...{ format: 1, first, end, from: toIsoString(fromMs), to: toIsoString(toMs), before, after },
    ...{ frontier: [], proof: [], ties: {}, handovers: await readHandovers(store) },
  };
  const range = getLeafRange(manifest);
  manifest.frontier = (await store.readTree(range.first)).frontier.map(toBase64);
  manifest.proof = (await store.buildConsistencyProof(range.end, size)).map(toBase64);
  for (const earlierSize of ties)
    if (earlierSize < size)
      manifest.ties[earlierSize] = (await store.buildConsistencyProof(earlierSize, size)).map(toBase64);
  return { checkpoint, manifest };
}

/** Streams the lines of a range, exactly as they are stored. */
export async function* streamEventBytes(store: AuditStore, { first, end }: LeafRange): AsyncGenerator<Buffer> {
  let seq = first;
  for await (const block of store.scanBlocks(first, end)) {
    if (block.first > seq || block.end <= seq) break;
    const endOffset = end < block.end ? block.lineEnds[end - block.first - 1] : undefined;
    yield block.events.subarray(block.lineEnds[seq - block.first - 1] ?? 0, endOffset);
    seq = block.end;
  }
  if (seq < end) throw createStoreDamagedError(seq);
}

/** Streams the stored leaf hashes of a range, 32 bytes each. */
export async function* streamLeafBytes(store: AuditStore, { first, end }: LeafRange): AsyncGenerator<Buffer> {
  for (let seq = first; seq < end;) {
    const bytes = await readLeaves(store.pool, seq, end);
    if (bytes.length === 0) throw createStoreDamagedError(seq);
    seq += bytes.length / HASH_BYTES;
    yield bytes;
  }
}
