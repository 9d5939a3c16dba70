import { setTimeout as sleep } from "node:timers/promises";
import { distance } from "fastest-levenshtein";
import { isCall } from "../audit-store/indexes/terms.ts";
import { AuditView } from "../audit/query/view.ts";
import { matchesStop, readStop } from "../gate/commands/stops.ts";
import type { Event, StopKind } from "../gate/events.ts";
import { listNamedTools } from "../gate/variants.ts";
import type { Dependencies } from "./dependencies.ts";

const RECENT_PERIOD_MS = 30 * 86_400_000;
/** The indexes match exact names only, so other spellings are looked for in this many of the newest events. */
const MAX_SCANNED_EVENTS = 5000;
const ARCHIVE_TIMEOUT_MS = 2000;

const INDEXED_FIELDS = { agent: "agent", principal: "person", run: "run", tool: "tool" } as const;

/** Finds a call of the last 30 days that the stop `id` applies to. If there is none, its target may be misspelt. */
export async function findStoppedCall(
  { journal, audit, pipeline }: Dependencies<"journal" | "audit" | "pipeline">,
  id: string,
): Promise<{ decision: string | null }> {
  const { stop, settings, now } = await journal.read((context) => ({
    stop: readStop(context, id),
    settings: context.policy.settings,
    now: context.now,
  }));
  await Promise.race([pipeline.waitUntilArchived(), sleep(ARCHIVE_TIMEOUT_MS, undefined, { ref: false })]);
  const view = await AuditView.create(audit);
  const { first } = await view.findRange(now - RECENT_PERIOD_MS, undefined);
  const isMatch = (event: Event): boolean => isCall(event) && matchesStop(settings, stop, event);
  const search = { first, newestFirst: true, where: isMatch };
  const typeClause = { field: "type", values: ["decision"] } as const;

  let event: Event | undefined;
  if (stop.kind !== "agent_class" && stop.kind !== "all_writes") {
    const nameClause = { field: INDEXED_FIELDS[stop.kind], values: [stop.target] };
    [event] = await view.find({ ...search, clauses: [typeClause, nameClause] }, 1);
  }
  const scanStart = Math.max(first, view.size - MAX_SCANNED_EVENTS);
  event ??= (await view.find({ ...search, first: scanStart, clauses: [typeClause] }, 1))[0];
  return { decision: event?.id ?? null };
}

const MAX_KNOWN_NAMES = 200;

/** Counts the latest calls that a stop would apply to, and lists the known names of its kind, nearest to `target` first. */
export async function measureStopCoverage(
  { journal, audit, pipeline }: Dependencies<"journal" | "audit" | "pipeline">,
  { kind, target }: { kind: Exclude<StopKind, "all_writes">; target: string },
): Promise<{ names: string[]; call_count: number; scanned_count: number }> {
  const { settings } = await journal.readActivePolicy();
  await Promise.race([pipeline.waitUntilArchived(), sleep(ARCHIVE_TIMEOUT_MS, undefined, { ref: false })]);
  const view = await AuditView.create(audit);
  const clauses = [{ field: "type", values: ["decision"] } as const];
  const calls = (await view.find({ clauses, newestFirst: true }, MAX_SCANNED_EVENTS)).filter(isCall);
  const policyNames = {
    agent: [],
    run: [],
    agent_class: Object.keys(settings.agents),
    principal: Object.keys(settings.principals),
    tool: listNamedTools(settings).map(([name]) => name),
  }[kind];
  const names = [...new Set([...calls.map((call) => call[kind]), ...policyNames])]
    .map((name) => ({ name, editCount: target ? distance(name.toLowerCase(), target.toLowerCase()) : 0 }))
    .sort((left, right) => left.editCount - right.editCount);
  const stop = { id: "", kind, target, by: "", reason: "", at: "" };
  return {
    names: names.slice(0, MAX_KNOWN_NAMES).map(({ name }) => name),
    call_count: calls.filter((call) => matchesStop(settings, stop, call)).length,
    scanned_count: calls.length,
  };
}
