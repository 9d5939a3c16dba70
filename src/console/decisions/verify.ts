// Verifies RFC 6962 inclusion proofs and C2SP signed notes with Web Crypto. It shares no code with the server under audit.

export interface Checkpoint {
  origin: string;
  size: number;
  /** The Merkle root hash, in base64. */
  root: string;
}

type Bytes = Uint8Array<ArrayBuffer>;

const encodeUtf8 = (text: string): Bytes => new TextEncoder().encode(text);
const decodeBase64 = (base64: string): Bytes => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const encodeHex = (bytes: Bytes): string => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");

async function computeSha256(...parts: Bytes[]): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", await new Blob(parts).arrayBuffer()));
}

export function parseCheckpoint(note: string): Checkpoint {
  const [origin = "", size = "", root = ""] = note.split("\n");
  return { origin, size: /^\d{1,15}$/.test(size) ? Number(size) : NaN, root };
}

/** Implements RFC 9162, section 2.1.3.2. It uses division and not bit shifts, because `seq` can exceed 32 bits. */
export async function isIncluded(
  line: string,
  seq: number,
  proof: string[],
  { size, root }: Checkpoint,
): Promise<boolean> {
  if (!(seq >= 0 && seq < size)) return false;
  let [index, lastIndex] = [seq, size - 1];
  const moveToParent = (): void => void ([index, lastIndex] = [Math.floor(index / 2), Math.floor(lastIndex / 2)]);
  let node = await computeSha256(Uint8Array.of(0), encodeUtf8(line));
  for (const sibling of proof.map(decodeBase64)) {
    if (lastIndex === 0 || sibling.length !== node.length) return false;
    if (index % 2 === 1 || index === lastIndex) {
      node = await computeSha256(Uint8Array.of(1), sibling, node);
      while (index % 2 === 0 && index !== 0) moveToParent();
    } else node = await computeSha256(Uint8Array.of(1), node, sibling);
    moveToParent();
  }
  return lastIndex === 0 && encodeHex(node) === encodeHex(decodeBase64(root));
}

export const VERIFIER_KEY_PATTERN = /^([^\s+]+)\+([\da-f]{8})\+(A[A-Za-z\d+/]{43})$/;

/** Returns the first of `keys` that is named after the origin of `note` and signed it. Throws if Ed25519 is unsupported. */
export async function findSigningKey(note: string, keys: string[]): Promise<string | undefined> {
  const separatorIndex = note.lastIndexOf("\n\n");
  const text = encodeUtf8(note.slice(0, separatorIndex + 1));
  for (const key of keys) {
    const [, name, id, encodedKey = ""] = VERIFIER_KEY_PATTERN.exec(key) ?? [];
    if (name !== parseCheckpoint(note).origin) continue;
    const publicKey = await crypto.subtle.importKey("raw", decodeBase64(encodedKey).slice(1), "Ed25519", false, [
      "verify",
    ]);
    for (const [, signer, encodedSignature = ""] of note
      .slice(separatorIndex)
      .matchAll(/^— (\S+) ([A-Za-z\d+/]{91}=)$/gm)) {
      const bytes = decodeBase64(encodedSignature);
      if (signer !== name || encodeHex(bytes.slice(0, 4)) !== id) continue;
      if (await crypto.subtle.verify("Ed25519", publicKey, bytes.slice(4), text)) return key;
    }
  }
  return undefined;
}

/** Returns the SHA-256 of `text` in UTF-8, in hex. */
export async function hashText(text: string): Promise<string> {
  return encodeHex(await computeSha256(encodeUtf8(text)));
}

/** A heartbeat that lists the log's keys, with its inclusion proof. */
export interface Handover {
  event: string;
  proof: string[];
  checkpoint: string;
}

/** Returns `keys` and their successors. A trusted key authorizes the keys listed after it in a heartbeat that it signed. */
export async function followHandovers(keys: string[], handovers: Handover[]): Promise<string[]> {
  const trustedKeys = [...keys];
  for (const { event, proof, checkpoint } of handovers) {
    const { type, seq, keys: listedKeys } = JSON.parse(event) as { type: string; seq: number; keys: string[] };
    const isAuthentic =
      (await isIncluded(event, seq, proof, parseCheckpoint(checkpoint))) &&
      (await findSigningKey(checkpoint, trustedKeys));
    if (type !== "heartbeat" || !isAuthentic) continue;
    const index = listedKeys.findIndex((key) => trustedKeys.includes(key));
    if (index >= 0) trustedKeys.push(...listedKeys.slice(index + 1));
  }
  return trustedKeys;
}
