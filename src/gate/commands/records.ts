import { WardenError } from "../../shared/errors.ts";
import type { Envelope, ErasureBody, Event, RecordBody } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import type { Usage } from "../input.ts";
import { mergeExposure, readRun, writeRun } from "../decision/runs.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, readEntry, writeEntry } from "../state/state.ts";
import { quoteValue } from "../../shared/text.ts";
import { buildRecordKey, buildRunKey } from "../state/keys.ts";

export function addRecord(command: RecordBody, context: Context): { event: Event; result: Envelope & RecordBody } {
  const { run, kind, hash, bytes, source, as_of, by, classification } = command;
  const event = {
    ...createEnvelope(context, "record", "rec"),
    run,
    kind,
    hash,
    bytes,
    source,
    as_of,
    by,
    classification,
  };
  const asOfMs = kind === "evidence" && as_of !== undefined ? Date.parse(as_of) : NaN;
  // Evidence cannot be newer than the time at which it was recorded.
  writeEntry(context, buildRecordKey(event.id), {
    run,
    evidence_at: Number.isNaN(asOfMs) ? undefined : Math.min(asOfMs, context.now),
  });
  if (classification) {
    const runBefore = readRun(context, buildRunKey(run));
    writeRun(context, buildRunKey(run), { ...runBefore, exposure: mergeExposure(runBefore.exposure, classification) });
  }
  return { event, result: event };
}

export function eraseRecord(
  { record: id, by, reason }: Omit<ErasureBody, "type">,
  context: Context,
): { event: Event; result: Envelope & ErasureBody } {
  const stored = parseSeqFromId(id) === undefined ? undefined : readEntry(context, buildRecordKey(id));
  if (!stored) throw new WardenError("record_not_found", `No record has the id ${quoteValue(id)}.`, "not_found");
  if (stored.erased) throw new WardenError("already_erased", `The text of record ${id} is already erased.`, "conflict");
  writeEntry(context, buildRecordKey(id), { run: stored.run, erased: true });
  const event = { ...createEnvelope(context, "erasure"), record: id, by, reason };
  return { event, result: event };
}

export function readCitedEvidence(context: Context, run: string, ids: string[]): Usage["evidence"] {
  const recordKeys = ids.filter((id) => parseSeqFromId(id) !== undefined).map(buildRecordKey);
  const evidenceTimes = recordKeys.flatMap((key) => {
    const stored = readEntry(context, key, () => recordKeys);
    return stored?.run === run && stored.evidence_at !== undefined ? [stored.evidence_at] : [];
  });
  return {
    invalid: ids.length - evidenceTimes.length,
    oldest_ms: context.now - Math.min(context.now, ...evidenceTimes),
  };
}
