import { getOwnProperty } from "../shared/json.ts";
import { getCalendar } from "./decision/calendar.ts";
import type { Settings } from "./settings.ts";

// In observe mode, a call that the policy would deny or hold is allowed, and its event records the enforced verdict.

export interface ObservePeriod {
  /** Null for the top-level setting, which covers every tool without its own date. */
  tool: string | null;
  /** The first day of enforcement, in the policy's time zone. */
  until: string;
}

/** Returns the day on which enforcement of the tool `name` starts. Undefined if the policy does not observe it. */
export function getObserveUntil(settings: Settings, name: string): string | undefined {
  return getOwnProperty(settings.tools, name)?.observe_until ?? settings.observe_until;
}

export function isObserving(settings: Settings, name: string, now: number): boolean {
  const until = getObserveUntil(settings, name);
  return until !== undefined && getCalendar(now, settings.calendar).date < until;
}

/** Lists the `observe_until` settings that have not ended at `now`. */
export function listObservePeriods(settings: Settings, now: number): ObservePeriod[] {
  const { date } = getCalendar(now, settings.calendar);
  return [[null, settings] as const, ...Object.entries(settings.tools)].flatMap(
    ([tool, { observe_until: until, ...rest }]) =>
      until !== undefined && date < until && !("when" in rest) ? [{ tool, until }] : [],
  );
}

/** Returns a warning for operators, or undefined if every tool is enforced. */
export function describeObserveMode(periods: ObservePeriod[]): string | undefined {
  if (periods.length === 0) return undefined;
  const subjects = periods.map(({ tool, until }) => `${tool ?? "the whole policy"} until ${until}`);
  return `Observe mode is on for ${subjects.join(", ")}. Calls that the policy would deny or hold are allowed.`;
}

/** Returns `settings` as they apply once observe mode has ended. */
export function removeObserveMode(settings: Settings): Settings {
  const tools = Object.entries(settings.tools).map(([name, tool]) => [name, { ...tool, observe_until: undefined }]);
  return { ...settings, observe_until: undefined, tools: Object.fromEntries(tools) as Settings["tools"] };
}
