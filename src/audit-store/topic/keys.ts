import { parseEnvelope, Keyring, parseHeartbeatKeys, hashLeaf, decodeSeal, type Seal } from "../../merkle/index.ts";
import type { Message } from "../../kafka/records.ts";
import type { Topic } from "../../kafka/topic.ts";

/** The maximum number of distinct key lists that a scan stores. A log has only a few, so any excess is forged. */
const MAX_KEY_LISTS = 1000;

function tryDecodeSeal(message: Pick<Message, "seal">): Seal | undefined {
  try {
    return message.seal && decodeSeal(message.seal);
  } catch {
    return undefined;
  }
}

/** If `keyring` is undefined, the signature is not verified. */
export function getVerifiedSeal(message: Pick<Message, "seal">, keyring: Keyring | undefined): Seal | undefined {
  const seal = tryDecodeSeal(message);
  return seal && (!keyring || keyring.findSigningKey(seal.checkpoint)) ? seal : undefined;
}

/**
 * Builds a keyring for reading the topic from its start. If the log began under a key that is not in `keys`, this scans
 * for heartbeats that `keys` signed and that list earlier keys. Those are trusted up to the last position `keys`
 * signed.
 */
export async function buildTopicKeyring(topic: Topic, keys: readonly string[]): Promise<Keyring> {
  const keyring = new Keyring(keys);
  const keyLists = new Map<string, { keys: string[]; seal: Seal }>();
  let seal: Seal | undefined;
  let signedSize = 0;
  for await (const { messages } of topic.scan()) {
    for (const message of messages) {
      const messageSeal = tryDecodeSeal(message);
      if (
        messageSeal &&
        (messageSeal.first === 0 || messageSeal.checkpoint.size > signedSize) &&
        keyring.findSigningKey(messageSeal.checkpoint)
      ) {
        if (messageSeal.first === 0) return keyring;
        signedSize = messageSeal.checkpoint.size;
      }
      seal = messageSeal ?? seal;
      const claim = parseEnvelope(message.value);
      if (claim?.type !== "heartbeat" || seal?.leaves[claim.seq - seal.first] !== hashLeaf(message.value)) continue;
      const listedKeys = parseHeartbeatKeys(message.value) ?? [];
      if (keyLists.has(listedKeys.join()) || !isSignedByAll(listedKeys, seal)) continue;
      if (keyring.findSigningKey(seal.checkpoint)) keyring.trustSuccessorKeys(listedKeys);
      if (keyLists.size < MAX_KEY_LISTS) keyLists.set(listedKeys.join(), { keys: listedKeys, seal });
    }
  }
  const earlierKeys = new Set<string>();
  for (const list of [...keyLists.values()].reverse()) {
    if (!keyring.findSigningKey(list.seal.checkpoint)) continue;
    for (const key of list.keys) earlierKeys.add(key);
    keyring.setRetiredKeys([...earlierKeys], signedSize);
  }
  return keyring;
}

/**
 * True for every authentic heartbeat. It prevents a forged heartbeat from displacing the authentic one with the same
 * keys.
 */
function isSignedByAll(keys: string[], { checkpoint }: Seal): boolean {
  try {
    return keys.every((key) => new Keyring([key]).findSigningKey(checkpoint));
  } catch {
    return false;
  }
}
