// C2SP signed notes with Ed25519 keys: https://c2sp.org/signed-note
import { createPublicKey, hash, sign, verify, type KeyObject } from "node:crypto";
import { WardenError } from "../shared/errors.ts";
import { quoteValue } from "../shared/text.ts";

const ED25519 = 1;
const KEY_ID_BYTES = 4;
const MAX_SIGNATURES = 100;
const KEY_NAME = /^[^\s+\p{Cc}]+$/u;

export interface Signer {
  origin: string;
  /** One for each private key, oldest first. */
  verifierKeys: string[];
  /** The note: `text`, which ends in a newline, and a signature by every key. */
  sign(text: string): string;
}

export interface VerifierKey {
  text: string;
  name: string;
  /** The name and the key's id in hex, joined by "+", as the key's text begins. */
  label: string;
  key: KeyObject;
}

export interface Note {
  text: string;
  signatures: { label: string; signature: Buffer }[];
}

function computeKeyId(name: string, typedKey: Buffer): Buffer {
  return hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), typedKey]), "buffer").subarray(0, KEY_ID_BYTES);
}

/** Returns undefined unless `text` is canonical base64. Node's decoder alone would skip invalid characters. */
export function decodeStrictBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : undefined;
}

export function createSigner(origin: string, privateKeys: KeyObject[]): Signer {
  if (!KEY_NAME.test(origin)) {
    throw new WardenError(
      "bad_origin",
      `The log's origin must be non-empty, with no spaces and no '+', but is ${quoteValue(origin)}.`,
    );
  }
  if (privateKeys.length === 0 || privateKeys.some((key) => key.asymmetricKeyType !== "ed25519")) {
    throw new WardenError("bad_key", "The log needs at least one private key, and each must be Ed25519.");
  }
  const keys = privateKeys.map((privateKey) => {
    const { x = "" } = createPublicKey(privateKey).export({ format: "jwk" });
    const typedKey = Buffer.concat([Buffer.of(ED25519), Buffer.from(x, "base64url")]);
    return { privateKey, typedKey, id: computeKeyId(origin, typedKey) };
  });
  return {
    origin,
    verifierKeys: keys.map(({ id, typedKey }) => `${origin}+${id.toString("hex")}+${typedKey.toString("base64")}`),
    sign(text: string): string {
      const message = Buffer.from(text);
      let note = `${text}\n`;
      for (const { id, privateKey } of keys) {
        note += `— ${origin} ${Buffer.concat([id, sign(null, message, privateKey)]).toString("base64")}\n`;
      }
      return note;
    },
  };
}

export function parseVerifierKey(text: string): VerifierKey {
  const [, name = "", id = "", encoded = ""] = /^([^+]+)\+([0-9a-f]{8})\+(.+)$/.exec(text) ?? [];
  const typedKey = decodeStrictBase64(encoded);
  if (!KEY_NAME.test(name) || typedKey?.length !== 33 || typedKey[0] !== ED25519) {
    throw new WardenError("bad_key", "A verifier key has the form NAME+ID+KEY, as `warden audit key` prints it.");
  }
  if (computeKeyId(name, typedKey).toString("hex") !== id) {
    throw new WardenError("bad_key", `The verifier key's id, ${id}, does not match its name and key. Copy it again.`);
  }
  const x = typedKey.subarray(1).toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  return { text, name, label: `${name}+${id}`, key };
}

/** Parses a note without verifying its signatures. */
export function parseNote(note: string): Note {
  const createParseError = (detail: string): WardenError =>
    new WardenError("bad_checkpoint", `Not a signed note: ${detail}.`);
  if (!note.isWellFormed() || /[^\n\x20-\uffff]/.test(note)) throw createParseError("it contains a control character");
  const separatorIndex = note.lastIndexOf("\n\n");
  if (separatorIndex < 0) throw createParseError("no empty line separates the text from the signatures");
  const lines = note.slice(separatorIndex + 2).split("\n", MAX_SIGNATURES + 2);
  if (lines.length > MAX_SIGNATURES + 1) throw createParseError(`it has more than ${MAX_SIGNATURES} signatures`);
  if (lines.pop() !== "" || lines.length === 0)
    throw createParseError("it does not end with a signature and a newline");
  const signatures = lines.map((line) => {
    const [, name = "", encoded = ""] = /^— (\S+) (\S+)$/.exec(line) ?? [];
    const bytes = decodeStrictBase64(encoded);
    if (!KEY_NAME.test(name) || !bytes || bytes.length <= KEY_ID_BYTES)
      throw createParseError("a signature is malformed");
    return { label: `${name}+${bytes.toString("hex", 0, KEY_ID_BYTES)}`, signature: bytes.subarray(KEY_ID_BYTES) };
  });
  return { text: note.slice(0, separatorIndex + 1), signatures };
}

/**
 * Returns the first of `keys` that signed `note`. Signatures by other keys, such as those of witnesses, are ignored.
 */
export function findNoteSigner(note: Note, keys: readonly VerifierKey[]): VerifierKey | undefined {
  return keys.find(({ label, key }) => {
    const line = note.signatures.find((signature) => signature.label === label);
    return line !== undefined && verify(null, Buffer.from(note.text), key, line.signature);
  });
}
