import type { Calendar } from "../input.ts";
import type { Settings } from "../settings.ts";

const QUARTER_HOUR_MS = 900_000;

interface CalendarCache {
  /** The quarter hour since the epoch for which `offsetMs` was computed. */
  quarterHour?: number;
  offsetMs: number;
  /** The minute since the epoch for which `calendar` was computed. */
  minute?: number;
  calendar?: Calendar;
}

const caches = new WeakMap<Settings["calendar"], CalendarCache>();

function getUtcOffsetMs(epochMs: number, timeZone: string): number {
  return Temporal.Instant.fromEpochMilliseconds(epochMs).toZonedDateTimeISO(timeZone).offsetNanoseconds / 1e6;
}

export function getCalendar(now: number, settings: Settings["calendar"]): Calendar {
  const cached = caches.getOrInsertComputed(settings, () => ({ offsetMs: 0 }));
  const thisMinute = Math.floor(now / 60_000);
  if (cached.calendar && cached.minute === thisMinute) return cached.calendar;

  // A time zone lookup is slow, and zones change their offset only on a quarter hour.
  const quarterHour = Math.floor(now / QUARTER_HOUR_MS);
  if (cached.quarterHour !== quarterHour) {
    cached.offsetMs = getUtcOffsetMs(quarterHour * QUARTER_HOUR_MS, settings.time_zone);
    cached.quarterHour = quarterHour;
  }
  const localTime = new Date(now + cached.offsetMs);
  const [date, hour, minute, weekday] = [
    localTime.toISOString().slice(0, 10),
    localTime.getUTCHours(),
    localTime.getUTCMinutes(),
    localTime.getUTCDay() || 7,
  ];
  const { from, to, days } = settings.business_hours;
  const minuteOfDay = hour * 60 + minute;
  const isWorkingDay = days.includes(weekday) && !settings.holidays.includes(date);
  const month_end = new Date(localTime.getTime() + 86_400_000).getUTCDate() === 1;
  cached.calendar = {
    date,
    hour,
    minute,
    weekday,
    business_hours: isWorkingDay && minuteOfDay >= from && minuteOfDay < to,
    month_end,
    quarter_end: month_end && localTime.getUTCMonth() % 3 === 2,
  };
  cached.minute = thisMinute;
  return cached.calendar;
}
