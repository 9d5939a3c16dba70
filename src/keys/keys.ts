import { createHmac, hkdfSync, createSecretKey } from "node:crypto";
import type { KeyObject } from "node:crypto";
import { WardenError } from "../shared/errors.ts";
import {
  getActiveKeys,
  createKeyFile,
  getKeyFilePath,
  importPrivateKey,
  importPublicKey,
  readKeyFile,
} from "./key-file.ts";
import type { KeyFile } from "./key-file.ts";

const POLL_INTERVAL_MS = 1000;

interface LoadedKeys {
  text: string;
  logKeys: KeyObject[];
  tokenKeys: Map<string, KeyObject>;
  signingKey: { id: string; key: KeyObject };
}

function loadKeys(file: KeyFile): LoadedKeys {
  const activeTokenKeys = getActiveKeys(file, "token");
  const newestKey = activeTokenKeys.reduce((_, key) => key);
  return {
    text: JSON.stringify(file),
    logKeys: getActiveKeys(file, "log").map(importPrivateKey),
    tokenKeys: new Map(activeTokenKeys.map((key) => [key.id, importPublicKey(key)])),
    signingKey: { id: newestKey.id, key: importPrivateKey(newestKey) },
  };
}

/** The secret keys of one installation, shared by all of its replicas. */
export class Keys {
  /** The log's name in its checkpoints, and the issuer of Warden's own tokens. */
  readonly origin: string;
  readonly #path: string;
  readonly #hashKey: KeyObject;
  readonly #listeners = new Set<() => void>();
  #loaded: LoadedKeys;

  constructor(path: string) {
    const file = readKeyFile(path);
    this.#path = path;
    this.origin = file.origin;
    this.#hashKey = createSecretKey(file.hash_key, "base64url");
    this.#loaded = loadKeys(file);
  }

  /** The private keys that sign the log, oldest first. The array is replaced when the keys change. */
  get logKeys(): KeyObject[] {
    return this.#loaded.logKeys;
  }

  /** The public keys whose tokens are accepted, by id. The map is replaced when the keys change. */
  get tokenKeys(): ReadonlyMap<string, KeyObject> {
    return this.#loaded.tokenKeys;
  }

  /** The newest token key. */
  get signingKey(): { id: string; key: KeyObject } {
    return this.#loaded.signingKey;
  }

  /** Returns the HMAC-SHA-256 of `text` in hex. The key is never rotated, because a retry must produce the same hash. */
  readonly computeKeyedHash = (text: string | Uint8Array): string =>
    createHmac("sha256", this.#hashKey).update(text).digest("hex");

  /** Derives a secret for `purpose`. `computeKeyedHash` would not do, because callers can have any text hashed with it. */
  deriveSecret(purpose: string): Buffer {
    return Buffer.from(hkdfSync("sha256", this.#hashKey, "", purpose, 32));
  }

  /** Reloads the key file. Throws and keeps the current keys if the file is unreadable or its `origin` differs. */
  reload(): void {
    const file = readKeyFile(this.#path);
    if (JSON.stringify(file) === this.#loaded.text) return;
    if (file.origin !== this.origin) {
      throw new WardenError(
        "keys_replaced",
        `${this.#path} now contains the keys of another log: its origin is ${file.origin}, not ${this.origin}.`,
        "internal",
      );
    }
    this.#loaded = loadKeys(file);
    for (const listener of this.#listeners) listener();
  }

  /** Reloads the keys periodically until the returned function is called. `onError` skips consecutive identical errors. */
  watch(onChange: () => void = () => {}, onError: (error: Error) => void = () => {}): () => void {
    let lastErrorMessage = "";
    // Poll, because file system events are not delivered for network mounts or for the symlink swap of a mounted secret.
    const timer = setInterval(() => {
      try {
        this.reload();
        lastErrorMessage = "";
      } catch (error) {
        if (lastErrorMessage !== (error as Error).message) onError(error as Error);
        lastErrorMessage = (error as Error).message;
      }
    }, POLL_INTERVAL_MS).unref();
    this.#listeners.add(onChange);
    return () => {
      clearInterval(timer);
      this.#listeners.delete(onChange);
    };
  }
}

/** Loads the keys from the `home` directory, creating the key file if it does not exist. */
export function openKeys(home: string): Keys {
  createKeyFile(getKeyFilePath(home));
  return new Keys(getKeyFilePath(home));
}
