import { isObject, type JsonObject } from "../../shared/json.ts";
import { Keyring, hashLeaf, parseCheckpoint, toBase64, verifyInclusion } from "../../merkle/index.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";

export interface ProvenEvent {
  seq: number;
  event: JsonObject | null;
  line: string;
  leaf_hash: string;
  proof: string[];
  checkpoint: string;
  size: number;
  verified: boolean;
}

function parseJsonObject(line: string): JsonObject | null {
  try {
    const value: unknown = JSON.parse(line);
    return isObject(value) ? value : null;
  } catch {
    return null;
  }
}

/** Returns an event with its inclusion proof for the newest checkpoint, or undefined if `seq` is not yet stored. */
export async function proveEvent(
  store: AuditStore,
  seq: number,
  keys: readonly string[],
): Promise<ProvenEvent | undefined> {
  const { size, checkpoint } = await store.readHead();
  const [line] = await store.readLines([seq]);
  if (seq >= size || checkpoint === null || line === undefined) return undefined;
  const leaf = hashLeaf(line);
  const proof = await store.buildInclusionProof(seq, size);
  const head = parseCheckpoint(checkpoint);
  const verified = verifyInclusion(leaf, seq, proof, head) && new Keyring(keys).findSigningKey(head) !== undefined;
  return {
    seq,
    event: parseJsonObject(line),
    line,
    leaf_hash: toBase64(leaf),
    proof: proof.map(toBase64),
    checkpoint,
    size,
    verified,
  };
}
