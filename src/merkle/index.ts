export { parseCheckpoint, signCheckpoint, type Checkpoint } from "./checkpoint.ts";
export { parseEnvelope, parseHeartbeatKeys, splitLines, type UnverifiedEnvelope } from "./envelope.ts";
export { EMPTY_ROOT, fromBase64, HASH_BYTES, hashLeaf, packHashes, toBase64, unpackHashes, type Hash } from "./hash.ts";
export { Keyring, type Handover } from "./keyring.ts";
export { createSigner, parseNote, parseVerifierKey, findNoteSigner, type Signer, type VerifierKey } from "./note.ts";
export {
  computeConsistencyPath,
  computeInclusionPath,
  verifyConsistency,
  verifyInclusion,
  type TreeHead,
} from "./proof.ts";
export { encodeSeal, decodeSeal, sealBatch, type Seal } from "./seal.ts";
export { listPerfectSubtrees, computeRoot, Tree, type LeafRange } from "./tree.ts";
