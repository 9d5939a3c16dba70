import { createPrivateKey, createPublicKey, generateKeyPairSync, hash, randomBytes } from "node:crypto";
import type { KeyObject } from "node:crypto";
import * as fs from "node:fs";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { syncDirectory } from "../shared/sync-directory.ts";

export const KEY_USES = ["token", "log"] as const;
export type KeyUse = (typeof KEY_USES)[number];

const base64url32 = z.base64url().length(43);

/** An Ed25519 key pair as JWK parameters: `x` is the public key and `d` the private key. Retiring a key deletes `d`. */
const StoredKey = z.strictObject({
  id: z.string().min(1),
  use: z.enum(KEY_USES),
  created_at: z.iso.datetime(),
  retired_at: z.iso.datetime().optional(),
  x: base64url32,
  d: base64url32.optional(),
});
export type StoredKey = z.infer<typeof StoredKey>;

const KeyFile = z
  .strictObject({
    v: z.literal(1),
    origin: z.string().regex(/^[^\s+]+$/),
    hash_key: base64url32,
    keys: z.array(StoredKey),
  })
  .refine(
    (file) => KEY_USES.every((use) => getActiveKeys(file, use).length > 0),
    "at least one token key and one log key must be active",
  );
export type KeyFile = z.infer<typeof KeyFile>;

export function getKeyFilePath(home: string): string {
  return resolve(home, "keys.json");
}

/** Returns the keys for `use` that are not retired, oldest first. */
export function getActiveKeys(file: { keys: StoredKey[] }, use: KeyUse): StoredKey[] {
  return file.keys.filter((key) => key.use === use && key.d !== undefined);
}

export function importPrivateKey({ x, d }: StoredKey): KeyObject {
  return createPrivateKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x, d } });
}

export function importPublicKey({ x }: StoredKey): KeyObject {
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
}

function generateKey(use: KeyUse): StoredKey {
  const { x = "", d } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  return { id: `${use}-${hash("sha256", x).slice(0, 12)}`, use, created_at: new Date().toISOString(), x, d };
}

export function readKeyFile(path: string): KeyFile {
  let problem: string;
  try {
    const { data, error } = KeyFile.safeParse(JSON.parse(fs.readFileSync(path, "utf8")));
    if (data) return data;
    problem = z.prettifyError(error).replace(/\s+/g, " ");
  } catch (error) {
    // A JSON.parse error message quotes part of the input, which contains private keys.
    problem = (error as Error).name === "SyntaxError" ? "it is not JSON" : getErrorMessage(error);
  }
  throw new WardenError("keys_unreadable", `Cannot read the keys in ${path}: ${problem}.`, "internal");
}

/** Creates the key file unless `path` exists. If processes race, exactly one creates it and all use its keys. */
export function createKeyFile(path: string): void {
  if (fs.existsSync(path)) return;
  const file: KeyFile = {
    v: 1,
    origin: `warden/${randomBytes(8).toString("hex")}`,
    hash_key: randomBytes(32).toString("base64url"),
    keys: KEY_USES.map(generateKey),
  };
  const temporaryPath = `${path}.${randomBytes(6).toString("hex")}`;
  try {
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.writeFileSync(temporaryPath, serializeKeyFile(file), { mode: 0o600, flush: true });
    // Unlike rename, link fails if `path` already exists.
    fs.linkSync(temporaryPath, path);
    syncDirectory(dirname(path));
  } catch (cause) {
    if (!fs.existsSync(path)) throw createWriteError(path, cause);
  } finally {
    if (fs.existsSync(temporaryPath)) fs.rmSync(temporaryPath);
  }
}

/** Adds a new key for each of `uses`. Existing keys stay active until they are retired. */
export function rotateKeys(home: string, uses: readonly KeyUse[]): StoredKey[] {
  const newKeys = uses.map(generateKey);
  updateKeyFile(getKeyFilePath(home), (file) => file.keys.push(...newKeys));
  return newKeys;
}

export function retireKey(home: string, id: string): void {
  updateKeyFile(getKeyFilePath(home), (file) => {
    const key = file.keys.find((candidate) => candidate.id === id);
    if (!key) throw new WardenError("unknown_key", `There is no key ${id}. "warden keys list" shows them.`);
    if (key.d === undefined) return;
    if (getActiveKeys(file, key.use).length === 1) {
      throw new WardenError("last_key", `${id} is the only ${key.use} key in use. Run "warden keys rotate" first.`);
    }
    delete key.d;
    key.retired_at = new Date().toISOString();
  });
}

/** Applies `edit` atomically. The temporary file also serves as an exclusive lock, which prevents lost updates. */
function updateKeyFile(path: string, edit: (file: KeyFile) => void): void {
  const temporaryPath = `${path}.lock`;
  try {
    fs.writeFileSync(temporaryPath, "", { flag: "wx", mode: 0o600 });
  } catch (cause) {
    if (!fs.existsSync(temporaryPath)) throw createWriteError(path, cause);
    throw new WardenError(
      "keys_locked",
      `Another command is changing the keys. If none is, delete ${temporaryPath}.`,
      "conflict",
    );
  }
  try {
    const file = readKeyFile(path);
    edit(file);
    fs.writeFileSync(temporaryPath, serializeKeyFile(file), { flush: true });
    // Preserve the file's owner, because root may rotate the keys of a service that runs as another user.
    const { uid, gid, mode } = fs.statSync(path);
    if (process.getuid?.() === 0) fs.chownSync(temporaryPath, uid, gid);
    fs.chmodSync(temporaryPath, mode);
    fs.renameSync(temporaryPath, path);
  } catch (error) {
    fs.rmSync(temporaryPath);
    throw error;
  }
  syncDirectory(dirname(path));
}

function serializeKeyFile(file: KeyFile): string {
  return `${JSON.stringify(file, null, 2)}\n`;
}

function createWriteError(path: string, cause: unknown): WardenError {
  return new WardenError(
    "keys_unwritable",
    `Cannot write the keys to ${path}: ${getErrorMessage(cause)}.`,
    "internal",
    {
      cause,
    },
  );
}
