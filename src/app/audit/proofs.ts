import { readHandovers } from "../../audit/pack/source.ts";
import { proveEvent, type ProvenEvent } from "../../audit/verify/event.ts";
import { parseSeqFromId } from "../../gate/events.ts";
import { toBase64, type Handover } from "../../merkle/index.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { quoteIdentifier } from "../../shared/text.ts";
import { waitForArchivedSize } from "./archived-size.ts";

/** Proves that the event `query.seq` is in the log of `query.size` events. The default size is the current one. */
export async function proveInclusion(
  dependencies: Dependencies<"audit" | "pipeline">,
  query: { seq: number; size?: number },
): Promise<{ seq: number; size: number; leaf_hash: string; proof: string[] }> {
  const { seq } = query;
  const size = await waitForArchivedSize(dependencies, query.size);
  if (seq >= size) throw new WardenError("beyond_log", `A log of ${size} events has no event ${seq}.`, "not_found");
  const [leafHash = ""] = await dependencies.audit.readNodeHashes([{ first: seq, end: seq + 1 }]);
  const proof = await dependencies.audit.buildInclusionProof(seq, size);
  return { seq, size, leaf_hash: toBase64(leafHash), proof: proof.map(toBase64) };
}

/** Proves that the log of `query.from` events is a prefix of the log of `query.size` events. */
export async function proveConsistency(
  dependencies: Dependencies<"audit" | "pipeline">,
  query: { from: number; size?: number },
): Promise<{ from: number; size: number; proof: string[] }> {
  const { from } = query;
  const size = await waitForArchivedSize(dependencies, query.size);
  if (from > size) throw new WardenError("beyond_log", `from (${from}) exceeds the log's size (${size}).`, "not_found");
  return { from, size, proof: (await dependencies.audit.buildConsistencyProof(from, size)).map(toBase64) };
}

/** Returns an event with its verified inclusion proof. `ref` is a sequence number or an event id. */
export async function getEventWithProof(
  { audit, pipeline, getSigner }: Dependencies<"audit" | "pipeline" | "getSigner">,
  ref: number | string,
): Promise<ProvenEvent> {
  const seq = typeof ref === "number" ? ref : parseSeqFromId(ref);
  if (seq !== undefined) {
    if (seq >= (await audit.readSize())) await pipeline.waitUntilArchived();
    const provenEvent = await proveEvent(audit, seq, getSigner().verifierKeys);
    if (provenEvent && (typeof ref === "number" || provenEvent.event?.id === ref)) return provenEvent;
  }
  const message = `The log has no event with the position or id ${quoteIdentifier(String(ref))}.`;
  throw new WardenError("unknown_event", message, "not_found");
}

/** Lists the heartbeats that changed the log's keys, oldest first, each with its inclusion proof. */
export async function listHandovers({ audit, pipeline }: Dependencies<"audit" | "pipeline">): Promise<Handover[]> {
  await pipeline.waitUntilArchived();
  return readHandovers(audit);
}
