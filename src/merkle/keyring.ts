import { escapeInvisible } from "../shared/text.ts";
import { parseCheckpoint, type Checkpoint } from "./checkpoint.ts";
import { parseEnvelope, parseHeartbeatKeys } from "./envelope.ts";
import { fromBase64, hashLeaf } from "./hash.ts";
import { parseVerifierKey, findNoteSigner, type VerifierKey } from "./note.ts";
import { verifyInclusion } from "./proof.ts";

/** A heartbeat that lists the log's keys, proven against a checkpoint that they signed. Hashes are in base64. */
export interface Handover {
  event: string;
  proof: string[];
  checkpoint: string;
}

/**
 * The keys that are trusted to sign checkpoints. A trusted key authenticates the keys listed after it in a heartbeat
 * that it signed. Earlier keys are trusted only up to a log size, so that a retired key cannot append to the log.
 */
export class Keyring {
  readonly #trustedKeys: VerifierKey[];
  #retiredKeys: VerifierKey[] = [];
  #retiredKeysMaxSize = Infinity;

  constructor(keys: readonly string[]) {
    this.#trustedKeys = keys.map(parseVerifierKey);
  }

  findSigningKey({ note, origin, size }: Checkpoint): VerifierKey | undefined {
    const keys = size <= this.#retiredKeysMaxSize ? [...this.#trustedKeys, ...this.#retiredKeys] : this.#trustedKeys;
    const candidates = keys.filter((key) => key.name === origin);
    return findNoteSigner(note, candidates);
  }

  /** Whether a signature names a trusted key, valid or not. */
  hasTrustedKeyLabel({ note }: Checkpoint): boolean {
    return this.#trustedKeys.some(({ label }) => note.signatures.some((line) => line.label === label));
  }

  /** Explains why `findSigningKey` found no key. The text completes a sentence that begins with the checkpoint. */
  describeRejection(checkpoint: Checkpoint): string {
    if (this.hasTrustedKeyLabel(checkpoint)) return "has a signature that does not verify";
    const labels = checkpoint.note.signatures.map(({ label }) => label);
    const trustedLabels = this.#trustedKeys.map(({ label }) => label).join(", ");
    return `is signed by ${escapeInvisible(labels.slice(0, 3).join(", ").slice(0, 300))}, not by ${trustedLabels}`;
  }

  /** Trusts the keys that follow a trusted key in `listed`, which must come from an authenticated heartbeat. */
  trustSuccessorKeys(listed: readonly string[]): void {
    const isTrusted = (text: string): boolean => this.#trustedKeys.some((key) => key.text === text);
    const firstTrustedIndex = listed.findIndex(isTrusted);
    const newKeys = firstTrustedIndex < 0 ? [] : listed.slice(firstTrustedIndex).filter((text) => !isTrusted(text));
    this.#trustedKeys.push(...newKeys.map(parseVerifierKey));
  }

  /** Trusts the keys of a handover if its proof and signature verify. An invalid handover is ignored. */
  acceptHandover({ event, proof, checkpoint: text }: Handover): void {
    const line = Buffer.from(event);
    try {
      const checkpoint = parseCheckpoint(text);
      const included = verifyInclusion(
        hashLeaf(line),
        parseEnvelope(line)?.seq ?? -1,
        proof.map(fromBase64),
        checkpoint,
      );
      if (included && this.findSigningKey(checkpoint)) this.trustSuccessorKeys(parseHeartbeatKeys(line) ?? []);
    } catch {
      // Checkpoints that need this handover's key are later reported as signed by an untrusted key.
    }
  }

  /** Replaces the retired keys, which are trusted only for checkpoints of at most `maxSize` events. */
  setRetiredKeys(keys: readonly string[], maxSize = this.#retiredKeysMaxSize): void {
    if (keys.join() !== this.#retiredKeys.map(({ text }) => text).join())
      this.#retiredKeys = keys.map(parseVerifierKey);
    this.#retiredKeysMaxSize = maxSize;
  }
}
