import type { Reason } from "../call.ts";
import type { Run } from "../state/entries.ts";
import type { Exposure } from "../input.ts";
import { createReason } from "../reasons.ts";
import type { Context } from "../state/state.ts";
import type { StateKey } from "../state/entries.ts";
import { readEntry, writeEntry } from "../state/state.ts";

/** A cycle of up to this many distinct calls is detected as a loop. */
const MAX_LOOP_LENGTH = 4;
const NEW_RUN: Run = { calls: 0, denials: 0, recent: [], repeats: 0 };

export function readRun(context: Context, key: StateKey<Run>): Run {
  return readEntry(context, key) ?? NEW_RUN;
}

/** The entry of a stopped run never expires. */
export function writeRun(context: Context, key: StateKey<Run>, run: Run): void {
  const { started, calls, denials, recent, repeats, exposure, stops, reviewed } = run;
  const until = stops ? undefined : (started ?? context.now) + context.policy.settings.retention.keys.ms;
  writeEntry(context, key, { started, calls, denials, recent, repeats, exposure, stops, reviewed, until });
}

function truncateFingerprint(fingerprint: string): string {
  return fingerprint.slice(0, 8);
}

/** The stop condition that this call meets, if any. */
export function checkStopConditions(
  context: Context,
  run: Run,
  fingerprint: string,
  waiting: boolean,
): Reason | undefined {
  const { max_calls, max_denials, max_duration, max_repeats } = context.policy.settings.runs;
  const messageSuffix = ", so it is ended. Report to a person.";
  if (run.calls >= max_calls)
    return createReason("run_too_many_calls", `This run has made ${run.calls} calls${messageSuffix}`);
  if (run.denials >= max_denials)
    return createReason("run_too_many_denials", `This run has had ${run.denials} denials${messageSuffix}`);
  if (run.started !== undefined && context.now - run.started > max_duration.ms) {
    return createReason("run_too_long", `This run has lasted more than ${max_duration.text}${messageSuffix}`);
  }
  if (!waiting && run.repeats >= max_repeats && run.recent.includes(truncateFingerprint(fingerprint))) {
    return createReason(
      "run_looping",
      `This run has repeated the same calls ${run.repeats} times in a row${messageSuffix}`,
    );
  }
  return undefined;
}

export interface RunStep {
  fingerprint: string;
  denied: boolean;
  /** The call has an approval. Polling for it does not count as a loop. */
  waiting: boolean;
  exposure: Run["exposure"];
}

export function advanceRun(context: Context, run: Run, { fingerprint, denied, waiting, exposure }: RunStep): Run {
  const repeated = run.recent.includes(truncateFingerprint(fingerprint));
  return {
    started: run.started ?? context.now,
    calls: run.calls + 1,
    denials: run.denials + (denied ? 1 : 0),
    recent: repeated ? run.recent : [truncateFingerprint(fingerprint), ...run.recent.slice(0, MAX_LOOP_LENGTH - 1)],
    repeats: repeated ? run.repeats + (waiting ? 0 : 1) : 0,
    exposure,
    stops: run.stops,
    reviewed: run.reviewed,
  };
}

/** Returns the union of two exposures. A flag is never cleared. */
export function mergeExposure(before: Exposure | undefined, added: Partial<Exposure>): Exposure | undefined {
  if (!added.untrusted && !added.private && !added.instructions) return before;
  return {
    untrusted: before?.untrusted === true || added.untrusted === true,
    private: before?.private === true || added.private === true,
    instructions: before?.instructions === true || added.instructions === true,
  };
}
