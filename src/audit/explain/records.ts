import type { Pool } from "pg";
import { parseSeqFromId, type DecisionEvent, type Event } from "../../gate/events.ts";
import type { AuditView } from "../query/view.ts";
import type { RunRecord } from "./schema.ts";

type RecordEvent = Extract<Event, { type: "record" }>;

/** The limit for each kind of record. Cited evidence is always included. */
const MAX_RECORDS = 25;
const MAX_TEXT_BYTES = 65_536;

interface StoredText {
  record: string;
  hash: string;
  prefix: Buffer;
}

async function findRecords(
  view: AuditView,
  call: DecisionEvent,
  artifacts: boolean,
): Promise<{ candidateEvents: Event[]; omitted: string[] }> {
  const run = { field: "run", values: [call.run] } as const;
  const findByType = (
    type: string,
    side: "before" | "after",
    newestFirst: boolean,
    limit: number,
  ): Promise<Event[]> => {
    const range = side === "before" ? { end: call.seq } : { first: call.seq };
    return view.find({ clauses: [run, { field: "type", values: [type] }], ...range, newestFirst }, limit);
  };
  const citedSeqs = (call.evidence ?? []).flatMap((id) => parseSeqFromId(id) ?? []).filter((seq) => seq < call.seq);
  const [before, after, cited] = await Promise.all([
    findByType("record", "before", true, MAX_RECORDS + 1),
    artifacts ? findByType("artifact", "after", false, MAX_RECORDS + 1) : [],
    view.store.get(citedSeqs),
  ]);
  // An agent can cite any id, so exclude records that belong to another run.
  const citedInRun = cited.filter(
    (event) => event.type === "record" && event.run === call.run && call.evidence?.includes(event.id),
  );
  const candidateEvents = [...before.slice(0, MAX_RECORDS), ...after.slice(0, MAX_RECORDS), ...citedInRun];
  const omitted = [];
  if (before.length > MAX_RECORDS) {
    // The first and the latest prompts explain the run's actions, so include them however many records follow.
    candidateEvents.push(
      ...(await findByType("prompt", "before", true, MAX_RECORDS)),
      ...(await findByType("prompt", "before", false, 1)),
    );
    omitted.push(
      `The run has more than ${MAX_RECORDS} earlier records. The latest, its prompts and those cited are shown.`,
    );
  }
  if (after.length > MAX_RECORDS) omitted.push(`The run has more than ${MAX_RECORDS} later artifacts.`);
  return { candidateEvents, omitted };
}

/** Loads the records of the call's run, with their events and erasures. Each text is checked against its logged hash. */
export async function loadRunRecords(
  view: AuditView,
  texts: Pool,
  call: DecisionEvent,
  { artifacts }: { artifacts: boolean },
): Promise<{ records: RunRecord[]; events: Event[]; omitted: string[] }> {
  const { candidateEvents, omitted } = await findRecords(view, call, artifacts);
  const events = ([...new Map(candidateEvents.map((event) => [event.seq, event])).values()] as RecordEvent[])
    .filter((event) => artifacts || event.kind !== "artifact")
    .sort((a, b) => a.seq - b.seq);
  if (events[0] === undefined) return { records: [], events: [], omitted };

  const ids = events.map((event) => event.id);
  const [{ rows }, erasures] = await Promise.all([
    texts.query<StoredText>(
      "SELECT record, encode(sha256(text), 'hex') AS hash, substring(text FOR $2) AS prefix FROM texts WHERE record = ANY($1)",
      [ids, MAX_TEXT_BYTES],
    ),
    view.find(
      {
        clauses: [
          { field: "type", values: ["erasure"], isSelective: true },
          { field: "about", values: ids },
        ],
        first: events[0].seq,
      },
      ids.length,
    ),
  ]);
  const records = events.map(({ id, seq, at, kind, by, source, as_of, hash, bytes, classification }): RunRecord => {
    const stored = rows.find((row) => row.record === id);
    const erased = erasures.find((event) => event.type === "erasure" && event.record === id) as
      Extract<Event, { type: "erasure" }> | undefined;
    const status = erased ? "erased" : !stored ? "missing" : stored.hash === hash ? "intact" : "altered";
    // Streaming mode omits a multibyte character that the truncation split.
    const text =
      stored && status === "intact"
        ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(stored.prefix, { stream: true })
        : null;
    return {
      ...{ id, seq, at, kind, by, source, as_of, hash, bytes, classification, status, text },
      cited: call.evidence?.includes(id) ?? false,
      truncated: text !== null && bytes > MAX_TEXT_BYTES,
      erasure: erased && { id: erased.id, at: erased.at, by: erased.by, reason: erased.reason },
    };
  });
  return { records, events: [...events, ...erasures], omitted };
}
