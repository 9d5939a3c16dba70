import type { KeyObject } from "node:crypto";
import type { Event } from "../gate/events.ts";
import type { Keys } from "./keys.ts";
import { createSigner, type Signer } from "../merkle/index.ts";

/**
 * Selects the keys that sign the log. A retired key keeps signing until a heartbeat event has announced an active key.
 * Without that heartbeat, a verifier that trusts only the retired key, such as the archiver, could not verify later events.
 */
export class LogSigningKeys {
  signer: Signer;
  readonly #keys: Keys;
  #signingKeys: KeyObject[];
  #announcedKeys: string[] = [];

  constructor(keys: Keys) {
    this.#keys = keys;
    this.#signingKeys = keys.logKeys;
    this.signer = createSigner(keys.origin, keys.logKeys);
  }

  updateSigner(): void {
    const { origin, logKeys } = this.#keys;
    const isActiveKeyAnnounced = createSigner(origin, logKeys).verifierKeys.some((key) =>
      this.#announcedKeys.includes(key),
    );
    const retiredKeys = this.#signingKeys.filter((key) => !logKeys.some((activeKey) => activeKey.equals(key)));
    this.#signingKeys = isActiveKeyAnnounced ? logKeys : [...retiredKeys, ...logKeys];
    this.signer = createSigner(origin, this.#signingKeys);
  }

  handleCommittedEvents(events: Event[]): void {
    const heartbeat = events.findLast((event) => event.type === "heartbeat");
    if (!heartbeat) return;
    this.#announcedKeys = heartbeat.keys;
    this.updateSigner();
  }
}
