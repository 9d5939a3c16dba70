// Promises 6 and 7, and the delivery of every event to the audit store and the topic.
import { createPublicKey, hash, verify } from "node:crypto";
import { replayEvents } from "../../src/audit/replay/replay.ts";
import { verifyStore } from "../../src/audit/verify/store.ts";
import { decodeBatches } from "../../src/kafka/records.ts";
import { openAuditStore, SIGNER, type Cluster } from "./cluster.ts";
import type { Broker } from "./environment/kafka.ts";
import type { Violation } from "./model.ts";
import type { Row } from "./postgres/database.ts";
import { sortRows } from "./postgres/rows.ts";

const listStoredBlocks = ({ databases }: Cluster) =>
  sortRows([...databases.audit.getTable("audit_blocks").values()], "first_seq");
const listBlockLines = ({ events }: Row): string[] => events.toString().split("\n").slice(0, -1);

/** RFC 6962, section 2.1. */
function computeMerkleRoot(lines: string[]): Buffer {
  if (lines.length === 1) return hash("sha256", `\0${lines[0]}`, "buffer");
  const leftSize = 2 ** Math.floor(Math.log2(lines.length - 1));
  const children = [lines.slice(0, leftSize), lines.slice(leftSize)].map(computeMerkleRoot);
  return hash("sha256", Buffer.concat([Buffer.of(1), ...children]), "buffer");
}

/** Verifies `checkpoint` as docs/events.md specifies, with only the public key. */
function isSignedRoot(checkpoint: string, lines: string[]): boolean {
  const [origin, size, root, , signatureLine] = checkpoint.split("\n");
  const keyBytes = Buffer.from(SIGNER.verifierKeys[0]!.split("+").slice(2).join("+"), "base64").subarray(1);
  const key = createPublicKey({
    key: { kty: "OKP", crv: "Ed25519", x: keyBytes.toString("base64url") },
    format: "jwk",
  });
  const signature = Buffer.from(signatureLine!.split(" ").at(-1)!, "base64").subarray(4);
  const isSigned = verify(null, Buffer.from(`${origin}\n${size}\n${root}\n`), key, signature);
  return isSigned && Number(size) === lines.length && root === computeMerkleRoot(lines).toString("base64");
}

export const listStoredLines = (cluster: Cluster) => listStoredBlocks(cluster).flatMap(listBlockLines);

export function* checkStoredLog(cluster: Cluster, committedLines: string[]): Iterable<Violation> {
  const blocks = listStoredBlocks(cluster);
  const lines = listStoredLines(cluster);
  const differenceIndex = lines.findIndex((line, index) => line !== committedLines[index]);
  if (differenceIndex >= 0) yield ["record", `event ${differenceIndex} in the audit store is not the committed event`];
  if (lines.length > 0 && !isSignedRoot(blocks.at(-1)!.checkpoint, lines))
    yield ["verify", "the audit store's last checkpoint does not sign its events"];
}

/** Returns the position of the first of `committedLines` that the topic lacks, or -1. */
export function findUnpublishedSeq({ batches }: Broker, committedLines: string[]): number {
  const messages = batches.flatMap(({ bytes }) => decodeBatches(bytes, 0).messages);
  const publishedLines = new Set(messages.map(({ value }) => value.toString()));
  return committedLines.findIndex((line) => !publishedLines.has(line));
}

const TAMPERINGS: Record<string, (lines: string[]) => string[]> = {
  edited: (lines) => lines.with(0, lines[0]!.replace('"at":"2', '"at":"3')),
  dropped: (lines) => lines.slice(1),
  reordered: (lines) => lines.toReversed(),
  forged: (lines) => [...lines, lines.at(-1)!.replace(/"id":"/, "$&forged")],
};

/** Warden's verifier must accept the audit store, and reject it after one random change. */
export async function* checkVerifier(cluster: Cluster): AsyncIterable<Violation> {
  const { random } = cluster.network;
  const store = openAuditStore();
  const isAccepted = async () => (await verifyStore(store, { keys: SIGNER.verifierKeys })).ok;
  if (!(await isAccepted())) return yield ["verify", "the verifier rejects the audit store"];
  const block = random.pickItem(listStoredBlocks(cluster).filter((row) => row.end_seq - row.first_seq > 1));
  const [name, tamperWithLines] = random.pickItem(Object.entries(TAMPERINGS));
  const events = Buffer.from(`${tamperWithLines(listBlockLines(block)).join("\n")}\n`);
  const table = cluster.databases.audit.getTable("audit_blocks");
  // No query makes this change, so Postgres could not repeat the results from here on.
  cluster.databases.audit.trace = undefined;
  table.set(block.first_seq, { ...block, events });
  if (await isAccepted()) yield ["verify", `the verifier accepts ${name} events in block ${block.first_seq}`];
  table.set(block.first_seq, block);
}

export async function checkReplay({ policies }: Cluster, events: any[]): Promise<Violation[]> {
  const { differences } = await replayEvents(events, { loadPolicy: async (version) => policies.get(version)! });
  return differences.map(({ id, fields }) => ["replay", `${id} replays differently: ${JSON.stringify(fields[0])}`]);
}
