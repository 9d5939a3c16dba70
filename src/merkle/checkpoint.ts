// C2SP checkpoints: https://c2sp.org/tlog-checkpoint
import { WardenError } from "../shared/errors.ts";
import { HASH_BYTES, toBase64 } from "./hash.ts";
import { parseNote, decodeStrictBase64, type Note, type Signer } from "./note.ts";
import type { TreeHead } from "./proof.ts";

export interface Checkpoint extends TreeHead {
  origin: string;
  note: Note;
  /** The whole signed note. */
  text: string;
}

export function signCheckpoint({ size, root }: TreeHead, signer: Signer): string {
  return signer.sign(`${signer.origin}\n${size}\n${toBase64(root)}\n`);
}

/** Parses a checkpoint without verifying its signatures: see `Keyring`. */
export function parseCheckpoint(text: string): Checkpoint {
  const createParseError = (detail: string): WardenError =>
    new WardenError("bad_checkpoint", `Not a checkpoint: ${detail}.`);
  const note = parseNote(text);
  const lines = note.text.slice(0, -1).split("\n");
  const [origin = "", size = "", encoded = ""] = lines;
  if (lines.length < 3 || lines.includes(""))
    throw createParseError("it needs an origin, a size and a root, a line each");
  if (!/^(0|[1-9]\d*)$/.test(size) || !Number.isSafeInteger(Number(size)))
    throw createParseError("line 2 is not a size");
  const root = decodeStrictBase64(encoded);
  if (root?.length !== HASH_BYTES) throw createParseError("line 3 is not a SHA-256 in base64");
  return { origin, size: Number(size), root: root.toString("binary"), note, text };
}
