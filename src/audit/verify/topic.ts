import { getErrorMessage } from "../../shared/errors.ts";
import { parseHeartbeatKeys, decodeSeal, Tree, type Seal } from "../../merkle/index.ts";
import { buildTopicKeyring } from "../../audit-store/topic/keys.ts";
import type { Message } from "../../kafka/records.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import { scanLiveTopic } from "../../audit-store/topic/source.ts";
import { withTopic } from "../../kafka/topic.ts";
import { LogVerifier } from "./log-verifier.ts";
import type { Verdict, VerifyOptions } from "./verdict.ts";

/** A message's location is `partition * PARTITION_SPAN + offset`. */
const PARTITION_SPAN = 2 ** 40;

function formatLocation(location: number): string {
  const partition = Math.floor(location / PARTITION_SPAN);
  return `The message at offset ${location % PARTITION_SPAN}${partition > 0 ? ` of partition ${partition}` : ""}`;
}

/** Adds a seal's hashes and root to the verifier. Returns its checkpoint's size, or 0 if the seal is invalid. */
function processSeal(verifier: LogVerifier, bytes: Buffer, location: number): number {
  let seal: Seal;
  try {
    seal = decodeSeal(bytes);
  } catch (error) {
    verifier.addFault("forged", null, `${formatLocation(location)} has a false seal. ${getErrorMessage(error)}`);
    return 0;
  }
  const { first, leaves, checkpoint } = seal;
  const checkpointOrError = verifier.verifyCheckpoint(checkpoint, `${formatLocation(location)} has a seal that`);
  if (typeof checkpointOrError === "string") {
    verifier.addFault("forged", first, checkpointOrError);
    return 0;
  }
  const conflictIndex = leaves.map((leaf, i) => verifier.claimLeaf(first + i, leaf)).indexOf(false);
  if (!verifier.addSignedRoot(checkpoint) || conflictIndex >= 0) {
    const seq = first + Math.max(0, conflictIndex);
    const message = `has a valid seal for another version of event ${seq}: the log's key has signed two histories.`;
    verifier.addFault("conflict", seq, `${formatLocation(location)} ${message}`);
  }
  return checkpoint.size;
}

/** Checks every message on the topic, from its start to its end at the time of the call. */
export function verifyTopic(
  kafka: KafkaSettings,
  { keys, externalCheckpoints = [], onProgress }: VerifyOptions,
): Promise<Verdict> {
  return withTopic(kafka, async (topic) => {
    const keyring = await buildTopicKeyring(topic, keys);
    const verifier = new LogVerifier({ source: "topic", keyring, start: new Tree(), formatLocation });
    let signedEnd = 0;
    let seenEnd = 0;
    let messageCount = 0;
    const processMessage = ({ offset, value, seal, decodeError: unreadable }: Message, partition: number): void => {
      if (unreadable) return verifier.addFault("unreadable", null, unreadable);
      const location = partition * PARTITION_SPAN + offset;
      if (seal) signedEnd = Math.max(signedEnd, processSeal(verifier, seal, location));
      const claim = verifier.checkLine(value, location);
      if (claim) seenEnd = Math.max(seenEnd, claim.seq + 1);
      if (claim?.type === "heartbeat") keyring.trustSuccessorKeys(parseHeartbeatKeys(value) ?? []);
    };
    const isBatchIncomplete = (): boolean => seenEnd < signedEnd;
    try {
      // The relay writes only to partition 0, but other consumers would also read messages in the other partitions.
      for (const partition of topic.listPartitions()) {
        for await (const { messages, end } of partition === 0
          ? scanLiveTopic(topic, 0, isBatchIncomplete)
          : topic.scan(0, partition)) {
          for (const message of messages) processMessage(message, partition);
          messageCount += messages.length;
          onProgress?.(messageCount, end);
        }
      }
      if (messageCount === 0) verifier.addFault("missing", 0, `The topic ${kafka.topic} has no messages.`);
      return verifier.finish(externalCheckpoints);
    } finally {
      verifier.close();
    }
  });
}
