import type { Call, Reason } from "../call.ts";
import type { Run, Stop } from "../state/entries.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Event, LiftBody, StopBody, StopKind } from "../events.ts";
import { parseSeqFromId } from "../events.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { isSamePerson, listPersonNames, normalizePersonName } from "../people/person.ts";
import { isWrite, type Settings } from "../settings.ts";
import { createReason } from "../reasons.ts";
import { readRun, writeRun } from "../decision/runs.ts";
import type { Context } from "../state/state.ts";
import { createEnvelope, formatCurrentTime, readEntry, writeEntry } from "../state/state.ts";
import { normalizeIdentifier, quoteValue } from "../../shared/text.ts";
import { buildRunKey, buildStopKey, SINGLETON_KEYS } from "../state/keys.ts";

const MAX_STOPPED_TARGETS = 10_000;

/** Normalizes `target`, so that a stop applies even if its target was typed with different case or spacing. */
function formatStopTarget(kind: StopKind, target: string): string {
  return `${kind} ${kind === "principal" ? normalizePersonName(target) : normalizeIdentifier(target)}`;
}

function listPersonTargets(settings: Settings, name: string): string[] {
  return listPersonNames(settings, name).map((personName) => `principal ${personName}`);
}

/** Lists the formatted targets of the stops that apply to `call`, other than a stop on its run. */
function listCallTargets(settings: Settings, call: Call, isWriteCall: boolean): string[] {
  return [
    formatStopTarget("agent", call.agent),
    formatStopTarget("agent_class", call.agent_class),
    ...listPersonTargets(settings, call.principal),
    formatStopTarget("tool", call.tool),
    ...(isWriteCall ? [formatStopTarget("all_writes", "")] : []),
  ];
}

export function matchesStop(settings: Settings, { kind, target }: Stop, call: Call): boolean {
  if (kind === "run") return call.run === target;
  const tool = getOwnProperty(settings.tools, call.tool);
  return listCallTargets(settings, call, tool !== undefined && isWrite(tool)).includes(formatStopTarget(kind, target));
}

/** Returns the id of a stop on any name of the person `name`, or on an agent with that name. */
export function findPersonStop(context: Context, name: string): string | undefined {
  const stopIdsByTarget = readEntry(context, SINGLETON_KEYS.stops)?.on;
  if (!stopIdsByTarget) return undefined;
  const targets = [...listPersonTargets(context.policy.settings, name), formatStopTarget("agent", name)];
  return targets.flatMap((target) => getOwnProperty(stopIdsByTarget, target) ?? [])[0];
}

export function createPersonStoppedError(name: string, stopId: string, action: string): WardenError {
  const message = `User ${quoteValue(name)} is stopped, and cannot ${action} until an admin lifts stop ${stopId}.`;
  return new WardenError("person_stopped", message, "forbidden");
}

export function describeStop({ kind, target }: Pick<Stop, "kind" | "target">): string {
  const nouns = { agent: "Agent", agent_class: "Agent class", principal: "Person", run: "Run", tool: "Tool" };
  return kind === "all_writes" ? "All writes are stopped" : `${nouns[kind]} ${target} is stopped`;
}

export function findStopReasons(context: Context, call: Call, run: Run, isWriteCall: boolean): Reason[] {
  const stopIdsByTarget = readEntry(context, SINGLETON_KEYS.stops)?.on;
  if (!stopIdsByTarget && !run.stops) return [];
  const targets = listCallTargets(context.policy.settings, call, isWriteCall);
  const ids = [
    ...(run.stops ?? []),
    ...targets.flatMap((name) => (stopIdsByTarget && getOwnProperty(stopIdsByTarget, name)) ?? []),
  ];
  return ids.map((id) => {
    const stop = readEntry(context, buildStopKey(id));
    const description = stop ? `${describeStop(stop)} (${stop.reason})` : "A stop is in force";
    return createReason("stopped", `${description}. Do not retry: only a person can lift stop ${id}.`, id);
  });
}

function updateStopIds(context: Context, { kind, target }: Stop, updateIds: (ids: string[]) => string[]): void {
  if (kind === "run") {
    const run = readRun(context, buildRunKey(target));
    const stops = updateIds(run.stops ?? []);
    // Reset the counts when the last stop is lifted. Otherwise the same stop condition would end the run on its next
    // call.
    const resetRun = { ...run, stops: undefined, started: undefined, calls: 0, denials: 0, repeats: 0 };
    return writeRun(context, buildRunKey(target), stops.length > 0 ? { ...run, stops } : resetRun);
  }
  const name = formatStopTarget(kind, target);
  const { [name]: previousIds = [], ...others } = readEntry(context, SINGLETON_KEYS.stops)?.on ?? {};
  const ids = updateIds(previousIds);
  const stopIdsByTarget = ids.length > 0 ? { ...others, [name]: ids } : others;
  writeEntry(
    context,
    SINGLETON_KEYS.stops,
    Object.keys(stopIdsByTarget).length > 0 ? { on: stopIdsByTarget } : undefined,
  );
}

export function saveStop(context: Context, id: string, { kind, target, by, reason }: Omit<StopBody, "type">): Stop {
  const stop = { id, kind, target, by, reason, at: formatCurrentTime(context) };
  writeEntry(context, buildStopKey(id), stop);
  updateStopIds(context, stop, (ids) => [...ids, id]);
  return stop;
}

export function addStop(command: StopBody, context: Context): { event: Event; result: Stop } {
  const { kind, target, by, reason } = command;
  const stoppedTargetCount = Object.keys(readEntry(context, SINGLETON_KEYS.stops)?.on ?? {}).length;
  if (stoppedTargetCount >= MAX_STOPPED_TARGETS && kind !== "run" && kind !== "all_writes") {
    throw new WardenError(
      "too_many_stops",
      `${stoppedTargetCount} targets are stopped. Stop a class or all writes, or lift some.`,
      "conflict",
    );
  }
  const event = { ...createEnvelope(context, "stop", "stp"), kind, target, by, reason };
  return { event, result: saveStop(context, event.id, command) };
}

/** Returns the active stop with this `id`, or throws `stop_not_found`. */
export function readStop(context: Context, id: string): Stop {
  const stop = parseSeqFromId(id) === undefined ? undefined : readEntry(context, buildStopKey(id));
  if (stop) return stop;
  throw new WardenError("stop_not_found", `No active stop has the id ${quoteValue(id)}.`, "not_found");
}

export function removeStop({ stop: id, by, reason }: LiftBody, context: Context): { event: Event; result: Stop } {
  const { settings } = context.policy;
  const stop = readStop(context, id);
  const isOwnStop = (stop.kind === "principal" || stop.kind === "agent") && isSamePerson(settings, by, stop.target);
  if (isOwnStop && stop.by !== by) {
    const message = `Stop ${id} is on user ${quoteValue(by)}, so another admin must lift it.`;
    throw new WardenError("self_restore", message, "forbidden");
  }
  applyLift(context, id);
  return { event: { ...createEnvelope(context, "lift"), stop: id, by, reason }, result: stop };
}

/** Deletes the stop `id`, without checking who lifted it. */
export function applyLift(context: Context, id: string): void {
  const stop = readEntry(context, buildStopKey(id));
  if (!stop) return;
  writeEntry(context, buildStopKey(id), undefined);
  updateStopIds(context, stop, (ids) => ids.filter((other) => other !== id));
}
