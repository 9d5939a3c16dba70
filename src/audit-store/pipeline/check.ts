import type { Pool } from "pg";
import type { Loss } from "../../db/head-status.ts";
import { WardenError } from "../../shared/errors.ts";
import {
  EMPTY_ROOT,
  type Keyring,
  decodeSeal,
  hashLeaf,
  parseEnvelope,
  parseCheckpoint,
  Tree,
  type Hash,
} from "../../merkle/index.ts";
import { getVerifiedSeal } from "../topic/keys.ts";
import type { Message } from "../../kafka/records.ts";
import type { KafkaSettings } from "../../kafka/settings.ts";
import type { AuditStore } from "../store/store.ts";
import { readPositions, readSeal, type Positions } from "./outbox.ts";

const ADVICE = 'Run "warden doctor" with the environment of the service, which says how to recover.';

function describeBehind(size: number, sourceName: string, sourceSize: number): string {
  return `The journal has ${size} events, but ${sourceName} has ${sourceSize}: it was restored to an earlier point, failed over, or is another database.`;
}

function describeFork(size: number, sourceName: string): string {
  return `The journal and ${sourceName} have different histories of the first ${size} events.`;
}

/** Computes the journal's Merkle root at `size`. Returns undefined if the outbox has been pruned past `size`. */
export async function computeJournalRoot(journal: Pool, positions: Positions, size: number): Promise<Hash | undefined> {
  if (size === 0) return EMPTY_ROOT;
  if (size === positions.size) return parseCheckpoint(positions.checkpoint).root;
  const bytes = await readSeal(journal, size);
  if (!bytes) return undefined;
  const { first, frontier, leaves } = decodeSeal(bytes);
  const tree = new Tree(first, frontier);
  for (const leaf of leaves.slice(0, size - first)) tree.append(leaf);
  return tree.computeRoot();
}

/**
 * Throws unless the store holds a prefix of the journal's log. Returns the size that was compared, or 0 if none was.
 */
export async function compareWithStore(
  journal: Pool,
  store: AuditStore,
): Promise<{ verifiedSize: number; positions: Positions }> {
  // Read the store first: it always lags the journal, so a race cannot make the journal appear to be behind.
  const { size, checkpoint } = await store.readHead();
  const positions = await readPositions(journal);
  if (size > positions.size)
    throw new WardenError(
      "journal_behind",
      `${describeBehind(positions.size, "the audit store", size)} ${ADVICE}`,
      "internal",
    );
  const root = await computeJournalRoot(journal, positions, size);
  if (root === undefined || checkpoint === null) return { verifiedSize: 0, positions };
  if (root !== parseCheckpoint(checkpoint).root)
    throw new WardenError("journal_forked", `${describeFork(size, "the audit store")} ${ADVICE}`, "internal");
  return { verifiedSize: size, positions };
}

/**
 * Returns a loss unless the journal's log extends `checkpoint`, which must have been read before this call. `store`
 * supplies the root at a size that the outbox no longer has: the outbox is pruned only as far as the two agree.
 */
export async function compareWithCheckpoint(
  journal: Pool,
  store: AuditStore | undefined,
  checkpoint: string,
  sourceName: string,
): Promise<Loss | undefined> {
  const { size, root } = parseCheckpoint(checkpoint);
  const positions = await readPositions(journal);
  if (size > positions.size) return { message: describeBehind(positions.size, sourceName, size), checkpoint };
  let journalRoot = await computeJournalRoot(journal, positions, size);
  if (journalRoot === undefined && store && (await store.readSize()) >= size)
    journalRoot = (await store.readTree(size)).computeRoot();
  return journalRoot === undefined || journalRoot === root
    ? undefined
    : { message: describeFork(size, sourceName), checkpoint };
}

/** Compares the journal with the end of the store, unless that precedes the acknowledgement at `acknowledgedMs`. */
export async function findStoreLoss(
  journal: Pool,
  store: AuditStore,
  acknowledgedMs: number,
): Promise<Loss | undefined> {
  const { rows } = await store.pool.query<{ checkpoint: string | null; last_at_ms: number }>(
    "SELECT checkpoint, last_at_ms FROM audit_blocks ORDER BY first_seq DESC LIMIT 1",
  );
  const [block] = rows;
  if (!block?.checkpoint || block.last_at_ms < acknowledgedMs) return undefined;
  return compareWithCheckpoint(journal, undefined, block.checkpoint, "the audit store");
}

/**
 * Compares the journal with the events on the topic from `acknowledgedMs` on. An unreachable broker is ignored, because
 * the outbox lets the service run without it.
 */
export async function findTopicLoss(
  journal: Pool,
  kafka: KafkaSettings,
  keyring: Keyring,
  acknowledgedMs: number,
): Promise<Loss | undefined> {
  const { relayedOffset } = await readPositions(journal);
  const getCheckpoint = (message: Message): string | undefined => {
    const seal = getVerifiedSeal(message, keyring);
    // The event's time is authentic only if the seal covers the event.
    if (seal?.leaves[0] !== hashLeaf(message.value)) return undefined;
    return Date.parse(parseEnvelope(message.value)?.at ?? "") < acknowledgedMs ? undefined : seal.checkpoint.text;
  };
  // Imported on demand, because the archiver's thread loads this module even with no broker.
  const { withTopic } = await import("../../kafka/topic.ts");
  return withTopic(kafka, async (topic) => {
    for await (const { messages } of topic.scan(relayedOffset)) {
      const message = messages.findLast((candidate) => candidate.seal && getCheckpoint(candidate));
      const checkpoint = message && getCheckpoint(message);
      const loss =
        checkpoint && (await compareWithCheckpoint(journal, undefined, checkpoint, `the topic ${kafka.topic}`));
      if (loss) return loss;
    }
    return undefined;
  }).catch((error: unknown) => {
    if (!(error instanceof WardenError && ["kafka_unavailable", "topic_missing"].includes(error.code))) throw error;
    return undefined;
  });
}
