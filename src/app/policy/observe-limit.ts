import { getCalendar } from "../../gate/decision/calendar.ts";
import { listObservePeriods } from "../../gate/observe-mode.ts";
import type { Settings } from "../../gate/settings.ts";
import { WardenError } from "../../shared/errors.ts";

const MAX_OBSERVE_DAYS = 90;

/** Throws if `settings`, published at `now`, would keep observe mode on for more than 90 days. */
export function checkObserveLimit(settings: Settings, now: number): void {
  const today = Temporal.PlainDate.from(getCalendar(now, settings.calendar).date);
  const lastDate = today.add({ days: MAX_OBSERVE_DAYS }).toString();
  const period = listObservePeriods(settings, now).find(({ until }) => until > lastDate);
  if (!period) return;
  const subject = period.tool === null ? "observe_until" : `observe_until of the tool ${period.tool}`;
  const message = `${subject} is ${period.until}, more than ${MAX_OBSERVE_DAYS} days ahead. Set it to ${lastDate} or earlier.`;
  throw new WardenError("observe_too_long", message, "unprocessable");
}
