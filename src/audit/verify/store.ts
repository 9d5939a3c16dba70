import { Keyring, splitLines, Tree } from "../../merkle/index.ts";
import { readHandovers } from "../pack/source.ts";
import type { Block } from "../../audit-store/store/blocks.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { LogVerifier } from "./log-verifier.ts";
import { formatEventRange, type Verdict, type VerifyOptions } from "./verdict.ts";

/** Checks a block's derived columns. Readers use them to slice lines, look up times and build proofs. */
function hasValidColumns(block: Block, lines: Buffer[], lastAt: string | undefined, tree: Tree): boolean {
  let bytes = 0;
  return (
    block.leaves.length === block.end - block.first &&
    block.lineEnds.length === lines.length &&
    lines.every((line, i) => block.lineEnds[i] === (bytes += line.length + 1)) &&
    block.lastAtMs === Date.parse(lastAt ?? "") &&
    block.frontier.join("") === tree.frontier.join("")
  );
}

/** Verifies the store's events, hashes and checkpoints from the start. It does not verify the search indexes. */
export async function verifyStore(
  store: AuditStore,
  { keys, externalCheckpoints = [], onProgress }: VerifyOptions,
): Promise<Verdict> {
  const keyring = new Keyring(keys);
  // If damage prevents reading the handover proofs, the loop below locates and reports it.
  for (const handover of await readHandovers(store).catch(() => [])) keyring.acceptHandover(handover);
  const formatLocation = (seq: number): string => `The stored line at position ${seq}`;
  const verifier = new LogVerifier({ source: "store", keyring, start: new Tree(), formatLocation });
  try {
    const head = await store.readHead();
    const tree = new Tree();
    let signedEnd = 0;
    let checkpointProblem: string | undefined;
    let areColumnsValid = true;
    for await (const block of store.scanBlocks(0, head.size)) {
      if (block.first !== tree.size) break;
      block.leaves.forEach((leaf, i) => verifier.claimLeaf(block.first + i, leaf));
      const lines = splitLines(block.events);
      const claims = lines.map((line, i) => verifier.checkLine(line, block.first + i));
      const intact = claims.length === block.leaves.length && claims.every(Boolean);
      if (areColumnsValid && intact && !hasValidColumns(block, lines, claims.at(-1)?.at, tree)) {
        const range = formatEventRange(block.first, block.end).toLowerCase();
        verifier.addFault("bad_hashes", block.first, `The frontier, offsets or time stored with ${range} are false.`);
        areColumnsValid = false;
      }
      for (const leaf of block.leaves) tree.append(leaf);
      onProgress?.(tree.size, head.size);
      if (block.checkpoint === null) continue;
      const checkpointOrError = verifier.verifyCheckpoint(block.checkpoint, `The checkpoint for ${block.end} events`);
      // A checkpoint signed by a retired key is not a fault if a later checkpoint is valid.
      if (typeof checkpointOrError === "string") checkpointProblem ??= checkpointOrError;
      else if (checkpointOrError.size !== tree.size)
        checkpointProblem ??= `The checkpoint stored at ${tree.size} is for ${checkpointOrError.size} events.`;
      else {
        verifier.addSignedRoot(checkpointOrError);
        [signedEnd, checkpointProblem] = [tree.size, undefined];
      }
    }
    if (head.size === 0) verifier.addFault("missing", 0, "The audit store has no events.");
    else if (tree.size < head.size) {
      verifier.verifyCheckpoint(head.checkpoint ?? "", "");
      verifier.addFault(
        "missing",
        tree.size,
        `The block that begins with event ${tree.size} is missing. Nothing after it was checked.`,
      );
    } else if (signedEnd < tree.size) {
      verifier.addFault(
        "bad_signature",
        signedEnd,
        checkpointProblem ?? `No checkpoint covers the events from ${signedEnd} on.`,
      );
    }
    return verifier.finish(externalCheckpoints);
  } finally {
    verifier.close();
  }
}
