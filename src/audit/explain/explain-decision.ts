import type { Pool } from "pg";
import { WardenError } from "../../shared/errors.ts";
import { parseSeqFromId, type DecisionEvent, type Event } from "../../gate/events.ts";
import type { Settings } from "../../gate/settings.ts";
import { normalizeIdentifier, escapeInvisible } from "../../shared/text.ts";
import type { Clause } from "../../audit-store/indexes/lookup.ts";
import { isCall } from "../../audit-store/indexes/terms.ts";
import type { AuditView } from "../query/view.ts";
import { describeLimits, describeScopeGrants } from "./limits.ts";
import { loadRunRecords } from "./records.ts";
import type { Result, TimelineStep, Explanation } from "./schema.ts";
import { summarizeEvent } from "./summary.ts";
import { combineStates, getItemResult } from "../../gate/payments/decision-payments.ts";

export interface ExplanationSources {
  view: AuditView;
  /** The journal's database, which holds the records' text. */
  texts: Pool;
  loadSettings(version: string): Promise<Settings>;
}

const MAX_ATTEMPTS = 50;
const MAX_FOLLOWING = 200;
const EARLIER_CALLS = 5;
const MAX_OTHER_RUNS = 5;
const MAX_SAME_LEDGER_REF = 50;

type Subject = Pick<Explanation, "matched" | "decision">;

async function resolveSubject(view: AuditView, ref: string): Promise<Subject> {
  const eventAtId = await view.getEventById(ref.trim());
  if (eventAtId && isCall(eventAtId)) {
    if (eventAtId.id === ref.trim()) return { matched: "decision", decision: eventAtId };
    if (eventAtId.approval?.id === ref.trim()) return { matched: "approval", decision: eventAtId };
  }
  const selectedResult = await findResultByLedgerRef(view, ref);
  const decision = selectedResult && (await view.getEventById(selectedResult.decision));
  if (!decision || !isCall(decision)) {
    throw new WardenError(
      "not_found",
      `No decision has the id or ledger reference ${escapeInvisible(JSON.stringify(ref))}.`,
      "not_found",
    );
  }
  return { matched: "ledger_ref", decision };
}

type ResultEvent = Extract<Event, { type: "result" }>;

function createLedgerRefClause(ref: string): Clause {
  return { field: "ledger_ref", values: [normalizeIdentifier(ref)] };
}

/** Prefers the exact spelling of `ref`, and then an attempt that succeeded to one that failed with the same reference. */
async function findResultByLedgerRef(view: AuditView, ref: string): Promise<ResultEvent | undefined> {
  const isExact = (result: ResultEvent): boolean =>
    [result, ...(result.items ?? [])].some((entry) => entry?.ledger_ref === ref);
  const hasSucceeded = (result: ResultEvent): boolean => result.status === "succeeded";
  const clauses = [createLedgerRefClause(ref)];
  const conditions = [[isExact, hasSucceeded], [isExact], [hasSucceeded], []];
  for (const predicates of conditions) {
    const matchesPredicates = (event: Event): boolean =>
      predicates.every((predicate) => predicate(event as ResultEvent));
    const [result] = await view.find({ clauses, where: matchesPredicates }, 1);
    if (result) return result as ResultEvent;
  }
  return undefined;
}

/** Lists the first decisions other than `decision` whose results gave the ledger reference `ref`. */
async function listSameLedgerRef(view: AuditView, ref: string, decision: string, omitted: string[]): Promise<string[]> {
  const seenIds = new Set([decision]);
  const isNewDecision = (event: Event): boolean => seenIds.size < seenIds.add((event as ResultEvent).decision).size;
  const search = { clauses: [createLedgerRefClause(ref)], where: isNewDecision };
  const results = (await view.find(search, MAX_SAME_LEDGER_REF + 1)) as ResultEvent[];
  if (results.length > MAX_SAME_LEDGER_REF) {
    omitted.push(
      `More than ${MAX_SAME_LEDGER_REF} other decisions gave the same ledger reference. Search by ledger_ref for them all.`,
    );
  }
  return results.slice(0, MAX_SAME_LEDGER_REF).map((result) => result.decision);
}

/** Loads the records of the run of `call`, and of the other runs that sent it, such as the one that asked for approval. */
async function loadAttemptRecords(
  { view, texts }: ExplanationSources,
  call: DecisionEvent,
  attempts: DecisionEvent[],
): ReturnType<typeof loadRunRecords> {
  const isDecisive = ({ outcome }: DecisionEvent): boolean => outcome === "allow" || outcome === "review";
  const attemptsByRun = Map.groupBy(
    attempts.filter(({ run }) => run !== call.run).sort((a, b) => Number(isDecisive(b)) - Number(isDecisive(a))),
    ({ run }) => run,
  );
  const otherCalls = [...attemptsByRun.values()].map(
    (runAttempts) => runAttempts.findLast(isDecisive) ?? runAttempts[0]!,
  );
  const runs = await Promise.all(
    [call, ...otherCalls.slice(0, MAX_OTHER_RUNS)].map((attempt) =>
      loadRunRecords(view, texts, attempt, { artifacts: true }),
    ),
  );
  const omitted = [...new Set(runs.flatMap((run) => run.omitted))];
  if (otherCalls.length > MAX_OTHER_RUNS)
    omitted.push(`${otherCalls.length} other runs sent this call. The records of ${MAX_OTHER_RUNS} are shown.`);
  return {
    records: runs.flatMap((run) => run.records).sort((a, b) => a.seq - b.seq),
    events: runs.flatMap((run) => run.events),
    omitted,
  };
}

/** Finds the decisions with the same idempotency key or approval as `call`, including `call`. */
async function findAttempts(view: AuditView, call: DecisionEvent, omitted: string[]): Promise<DecisionEvent[]> {
  const key = call.idempotency_key;
  if (key === undefined && !call.approval) return [call];
  const clause: Clause =
    key === undefined ? { field: "about", values: [call.approval!.id] } : { field: "key", values: [key] };
  const clauses: Clause[] = [clause, { field: "agent", values: [call.agent] }];
  const events = await view.find({ clauses }, MAX_ATTEMPTS + 1);
  if (events.length > MAX_ATTEMPTS) {
    events.pop();
    events.push(...(await view.find({ clauses: [...clauses, { field: "outcome", values: ["allow"] }] }, MAX_ATTEMPTS)));
    omitted.push(
      `The call was sent more than ${MAX_ATTEMPTS} times. The first ${MAX_ATTEMPTS} and the allows are shown.`,
    );
  }
  return [...new Map([...events, call].filter(isCall).map((event) => [event.seq, event])).values()].sort(
    (a, b) => a.seq - b.seq,
  );
}

/** Each item of a batch can have its own result, and its own return. */
function getFollowingLimit(calls: DecisionEvent[]): number {
  return MAX_FOLLOWING + 2 * Math.max(0, ...calls.map(({ items }) => items?.length ?? 0));
}

/** Finds the later events of the given `types` that refer to `calls` or to their approvals. */
export function findFollowingEvents(view: AuditView, calls: DecisionEvent[], types: string[]): Promise<Event[]> {
  const allows = calls.filter((call) => call.outcome === "allow").map((call) => call.id);
  const ids = [...new Set([...allows, ...calls.flatMap((call) => call.approval?.id ?? [])])];
  if (ids.length === 0) return Promise.resolve([]);
  const clauses: Clause[] = [
    { field: "about", values: ids },
    { field: "type", values: types },
  ];
  return view.find({ clauses, first: Math.min(...calls.map((call) => call.seq)) }, getFollowingLimit(calls));
}

/** Returns the state of the payment with the index `item`, or of a call that is not a batch, after `events`. */
export function getLatestResult(decision: string, events: Event[], item?: number): Result {
  const result: Result = { state: "in_flight", ledger_ref: null };
  for (const event of events) {
    const reported = event.type === "result" && event.decision === decision && getItemResult(event, item);
    if (!reported) continue;
    result.state = reported.status;
    result.ledger_ref = reported.ledger_ref ?? result.ledger_ref;
  }
  return result;
}

function describeResult(decision: string, events: Event[], itemCount: number | undefined): Explanation["result"] {
  if (itemCount === undefined) return { decision, ...getLatestResult(decision, events) };
  const results = events.filter(
    (event): event is ResultEvent => event.type === "result" && event.decision === decision,
  );
  const items = Array.from({ length: itemCount }, (_, item) => getLatestResult(decision, results, item));
  const ledger_ref = results.findLast((event) => event.ledger_ref !== undefined)?.ledger_ref ?? null;
  return { decision, state: combineStates(items.map(({ state }) => state)), ledger_ref, items };
}

/** Returns the id of the allow that `call` is, repeats or led to. `attempts` can include calls with other arguments. */
function findAllowId(call: DecisionEvent, attempts: DecisionEvent[]): string | undefined {
  if (call.original) return call.original.id;
  if (call.outcome === "allow") return call.id;
  return call.outcome === "review"
    ? attempts.find((later) => later.seq > call.seq && later.outcome === "allow")?.id
    : undefined;
}

async function findPolicyActivation(
  view: AuditView,
  call: DecisionEvent,
): Promise<Extract<Event, { type: "policy" }> | undefined> {
  const clauses: Clause[] = [
    { field: "type", values: ["policy"], isSelective: true },
    { field: "version", values: [call.policy_version] },
  ];
  const isActivation = (event: Event): boolean => event.type === "policy" && event.state === "active";
  const [event] = await view.find({ clauses, where: isActivation, end: call.seq, newestFirst: true }, 1);
  return event?.type === "policy" ? event : undefined;
}

/** Reads the stops and earlier payments that the call's reasons refer to. */
function readRelatedEvents(view: AuditView, call: DecisionEvent): Promise<Event[]> {
  const ids = [...call.reasons.map((reason) => reason.ref), call.usage.payment?.duplicate_of];
  const seqs = new Set(ids.flatMap((id) => parseSeqFromId(id ?? "") ?? []).filter((seq) => seq < call.seq));
  return view.store.get([...seqs].slice(0, MAX_ATTEMPTS));
}

/** Collects the events that led to a decision and followed it. `ref` is a decision id, approval id or ledger reference. */
export async function explainDecision(sources: ExplanationSources, ref: string): Promise<Explanation> {
  const { view } = sources;
  const subject = await resolveSubject(view, ref);
  const call = subject.decision;
  const omitted: string[] = [];
  const runClauses: Clause[] = [
    { field: "run", values: [call.run] },
    { field: "type", values: ["decision"] },
  ];
  const [attempts, published, settings, earlier, related] = await Promise.all([
    findAttempts(view, call, omitted),
    findPolicyActivation(view, call),
    sources.loadSettings(call.policy_version),
    view.find({ clauses: runClauses, end: call.seq, newestFirst: true }, EARLIER_CALLS + 1),
    readRelatedEvents(view, call),
  ]);
  const [run, following] = await Promise.all([
    loadAttemptRecords(sources, call, attempts),
    findFollowingEvents(view, attempts, ["approval", "result", "unresolved", "refusal"]),
  ]);
  const followingLimit = getFollowingLimit(attempts);
  if (following.length === followingLimit)
    omitted.push(`Only the first ${followingLimit} approvals, results and refusals are shown.`);
  if (earlier.length > EARLIER_CALLS)
    omitted.push(`The run made more than ${EARLIER_CALLS} earlier calls. Search by its id for them all.`);

  const allow = findAllowId(call, attempts);
  const result = allow === undefined ? null : describeResult(allow, following, call.items?.length);
  const ledgerRef = subject.matched === "ledger_ref" ? ref : result?.ledger_ref;
  const sameLedgerRef = ledgerRef ? await listSameLedgerRef(view, ledgerRef, allow ?? call.id, omitted) : [];

  // If an event is added twice, the later and more specific `kind` is kept.
  const steps = new Map<number, TimelineStep>();
  const addSteps = (events: Event[], kind?: TimelineStep["kind"]): void => {
    for (const event of events) {
      const defaultKind = (event.type === "record" ? event.kind : event.type) as TimelineStep["kind"];
      steps.set(event.seq, { kind: kind ?? defaultKind, summary: summarizeEvent(event), event });
    }
  };
  addSteps(earlier.slice(0, EARLIER_CALLS), "earlier_call");
  addSteps(related, "related");
  addSteps(attempts, "attempt");
  addSteps([...(published ? [published] : []), ...run.events, ...following]);
  addSteps([call], "decision");

  return {
    ...subject,
    same_ledger_ref: sameLedgerRef,
    result,
    policy: {
      version: call.policy_version,
      time_zone: settings.calendar.time_zone,
      published: published
        ? {
            id: published.id,
            at: published.at,
            by: published.by,
            reason: published.reason,
            proposed_by: published.proposed_by,
          }
        : null,
    },
    scope: describeScopeGrants(call, settings),
    limits: describeLimits(call, settings),
    records: run.records,
    timeline: [...steps.values()].sort((a, b) => a.event.seq - b.event.seq),
    omitted: [...run.omitted, ...omitted],
  };
}
