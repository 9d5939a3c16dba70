import type { Explanation, RunRecord } from "../../audit/explain/schema.ts";
import type { Event } from "../../gate/events.ts";
import { sendRequest } from "../api.ts";
import { addThousandsSeparators, formatCount } from "../format.ts";
import type { Handover } from "./verify.ts";
import { findSigningKey, followHandovers, hashText, isIncluded, parseCheckpoint } from "./verify.ts";

const CONCURRENT_PROOFS = 6;

export interface Check {
  /** Undefined if the check could not be made. */
  passed: boolean | undefined;
  message: string;
}

export interface Verification {
  checks: Check[];
  checkpoint: string;
  keys: string[];
}

interface EventProof {
  seq: number;
  matchesLog: boolean;
  included: boolean;
  checkpoint: string;
}

async function proveEvents(events: Event[], signal: AbortSignal): Promise<EventProof[]> {
  const proofs: EventProof[] = [];
  const queue = events.entries();
  const drainQueue = async (): Promise<void> => {
    for (const [index, event] of queue) {
      signal.throwIfAborted();
      const { seq } = event;
      const { line, proof, checkpoint } = await sendRequest<{ line: string; proof: string[]; checkpoint: string }>(
        "GET",
        `/v1/audit/events/${seq}`,
      );
      const matchesLog = JSON.stringify(JSON.parse(line)) === JSON.stringify(event);
      proofs[index] = {
        seq,
        matchesLog,
        checkpoint,
        included: await isIncluded(line, seq, proof, parseCheckpoint(checkpoint)),
      };
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_PROOFS }, drainQueue));
  return proofs;
}

async function checkSignatures(checkpoints: string[], keys: string[], keyName: string): Promise<Check> {
  const verifyCheckpoints = async (candidates: string[]): Promise<boolean> =>
    (await Promise.all(checkpoints.map((checkpoint) => findSigningKey(checkpoint, candidates)))).every(Boolean);
  const signed = await verifyCheckpoints(keys).catch(() => undefined);
  if (signed === undefined)
    return { passed: undefined, message: 'This browser cannot check Ed25519 signatures. Use "warden audit verify".' };
  if (signed) return { passed: true, message: `The checkpoint is signed by ${keyName}.` };
  const { items } = await sendRequest<{ items: Handover[] }>("GET", "/v1/audit/handovers");
  return (await verifyCheckpoints(await followHandovers(keys, items)))
    ? { passed: true, message: `The checkpoint is signed by a later key, which ${keyName} authorized in a handover.` }
    : { passed: false, message: `The checkpoint is not signed by ${keyName}.` };
}

/** Compares `record` with its event. Returns undefined for a truncated text, which cannot be hashed. */
async function isRecordIntact(record: RunRecord, events: Event[]): Promise<boolean | undefined> {
  const event = events.find(({ id }) => id === record.id);
  if (event?.type !== "record") return false;
  const fields = ["kind", "source", "as_of", "bytes", "classification"] as const;
  if (fields.some((field) => JSON.stringify(record[field]) !== JSON.stringify(event[field]))) return false;
  if (record.text === null)
    return record.status === "erased" && events.some((other) => other.type === "erasure" && other.record === record.id);
  return record.truncated ? undefined : (await hashText(record.text)) === event.hash;
}

async function checkRecords(records: RunRecord[], events: Event[]): Promise<Check> {
  const results = await Promise.all(records.map((record) => isRecordIntact(record, events)));
  const [failed, truncated] = [records[results.indexOf(false)], records[results.indexOf(undefined)]];
  if (failed) return { passed: false, message: `The text of ${failed.id} is missing or does not match the log.` };
  if (truncated)
    return { passed: undefined, message: `Only the start of ${truncated.id} is shown, so its hash was not checked.` };
  return { passed: true, message: "Each text shown has its logged hash." };
}

/** Proves the decision and every step of its timeline. Without `pinnedKey`, it trusts the key that the service gives. */
export async function verifyExplanation(
  { decision, timeline, records }: Explanation,
  pinnedKey: string,
  signal: AbortSignal,
): Promise<Verification> {
  const events = [decision, ...timeline.map(({ event }) => event)];
  const [proofs, keys] = await Promise.all([
    proveEvents(events, signal),
    pinnedKey ? [pinnedKey] : sendRequest<string>("GET", "/v1/audit/key").then((text) => text.trim().split("\n")),
  ]);
  const { checkpoint } = proofs[0]!;
  const different = proofs.find(({ matchesLog }) => !matchesLog);
  const excluded = proofs.find(({ included }) => !included);
  const checks: Check[] = [
    {
      passed: !different,
      message: different
        ? `A step shown here differs from event ${addThousandsSeparators(different.seq)} of the log.`
        : `The decision is event ${addThousandsSeparators(decision.seq)}, and the timeline matches ${formatCount(timeline.length, "event")} of the log.`,
    },
    {
      passed: !excluded,
      message: `${excluded ? `Event ${addThousandsSeparators(excluded.seq)} is not` : "Each event is"} in the checkpoint of ${formatCount(parseCheckpoint((excluded ?? proofs.at(-1)!).checkpoint).size, "event")}.`,
    },
    await checkSignatures(
      [...new Set(proofs.map((proof) => proof.checkpoint))],
      keys,
      pinnedKey ? "your key" : "the key that the service gave",
    ),
  ];
  if (records.length > 0) checks.push(await checkRecords(records, events));
  return { checks, checkpoint, keys };
}
