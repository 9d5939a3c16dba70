import type pg from "pg";
import { parseSeqFromId } from "../../gate/events.ts";
import type { Approval } from "../../gate/state/entries.ts";
import { listSignatures, listSummaries } from "./catalog.ts";

const MAX_REJECTIONS = 5;

/**
 * For each of `approvals`, lists the ids of the latest other approvals of the same payment that were rejected. Compact
 * the journal first, to include the latest rejections.
 */
export async function findRejectionIds(pool: pg.Pool, approvals: Approval[]): Promise<string[][]> {
  if (approvals.length === 0) return [];
  const signatureLists = approvals.map(listSignatures);
  const idsBySignature = new Map(signatureLists.flat().map((signature): [string, string[]] => [signature, []]));
  for (const { id, signatures } of await listSummaries(pool, ["rejected"]))
    for (const signature of signatures) idsBySignature.get(signature)?.push(id);
  return signatureLists.map((signatures, index) =>
    [...new Set(signatures.flatMap((signature) => idsBySignature.get(signature)!))]
      .filter((id) => id !== approvals[index]!.id)
      .sort((left, right) => parseSeqFromId(right)! - parseSeqFromId(left)!)
      .slice(0, MAX_REJECTIONS),
  );
}
