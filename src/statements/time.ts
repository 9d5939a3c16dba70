import { LRUCache } from "lru-cache";
import { DAY_MS } from "../shared/duration.ts";
import { resolveZoneId } from "../shared/time-zone.ts";

const MINUTE_MS = 60_000;

/** An entry was booked at some time from `fromMs` up to `toMs`. */
export interface BookingTime {
  /** The date that the file gives, in days since 1970-01-01. */
  day: number;
  fromMs: number;
  toMs: number;
  /** The file gives the UTC offset, so the range does not depend on an assumed time zone. */
  hasOffset?: true | undefined;
}

/** Returns the days since 1970-01-01, or undefined if the date does not exist. */
export function toEpochDay(year: number, month: number, day: number): number | undefined {
  const date = new Date(Date.UTC(year, month - 1, day));
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() / DAY_MS : undefined;
}

/** As `toEpochDay`, but 29 and 30 February, which banks use as value dates under 30/360, are the month's last day. */
export function toBankingDay(year: number, month: number, day: number): number | undefined {
  return month === 2 && (day === 29 || day === 30) ? Date.UTC(year, 2, 0) / DAY_MS : toEpochDay(year, month, day);
}

/** Parses YYMMDD, with the years 80 to 99 in the 20th century, or YYYYMMDD. */
export function parseCompactDate(text: string): number | undefined {
  if (!/^\d{6}(?:\d\d)?$/.test(text)) return undefined;
  const year = Number(text.slice(0, -4));
  const century = text.length === 8 ? 0 : year < 80 ? 2000 : 1900;
  return toBankingDay(century + year, Number(text.slice(-4, -2)), Number(text.slice(-2)));
}

/** Consecutive entries mostly have the same day. */
let lastFormatted = { day: NaN, text: "" };

export function formatEpochDay(day: number): string {
  if (day !== lastFormatted.day) lastFormatted = { day, text: new Date(day * DAY_MS).toISOString().slice(0, 10) };
  return lastFormatted.text;
}

function convertLocalTime(localMs: number, zone: string): number {
  const local = Temporal.Instant.fromEpochMilliseconds(localMs).toZonedDateTimeISO("UTC").toPlainDateTime();
  return local.toZonedDateTime(resolveZoneId(zone)).epochMilliseconds;
}

const dayRanges = new LRUCache<string, BookingTime>({ max: 4096 });
let lastRange: { zone: string; range: BookingTime } | undefined;

/** Returns the whole of `day` in `zone`. A clock change makes it shorter or longer than 24 hours. */
export function getDayRange(day: number, zone: string): BookingTime {
  if (lastRange?.range.day === day && lastRange.zone === zone) return lastRange.range;
  const key = `${day}${zone}`;
  let range = dayRanges.get(key);
  if (!range) {
    range = { day, fromMs: convertLocalTime(day * DAY_MS, zone), toMs: convertLocalTime((day + 1) * DAY_MS, zone) };
    dayRanges.set(key, range);
  }
  lastRange = { zone, range };
  return range;
}

/** Returns the minute that starts `clockMs` into `day`. Exports write a plain date as its midnight, which is the whole day. */
export function getBookingTime(
  day: number,
  clockMs: number,
  offsetMinutes: number | undefined,
  zone: string,
): BookingTime {
  const localMs = day * DAY_MS + clockMs;
  if (offsetMinutes !== undefined) {
    const fromMs = localMs - offsetMinutes * MINUTE_MS;
    return clockMs === 0
      ? { day, fromMs, toMs: fromMs + DAY_MS }
      : { day, fromMs, toMs: fromMs + MINUTE_MS, hasOffset: true };
  }
  const range = getDayRange(day, zone);
  if (clockMs === 0) return range;
  if (range.toMs - range.fromMs === DAY_MS)
    return { day, fromMs: range.fromMs + clockMs, toMs: range.fromMs + clockMs + MINUTE_MS };
  // On the day of a clock change, a local time may occur twice.
  const fromMs = convertLocalTime(localMs, zone);
  return { day, fromMs, toMs: Math.max(fromMs + MINUTE_MS, range.toMs - DAY_MS + clockMs + MINUTE_MS) };
}

export function toClockMs(hours: number, minutes: number, seconds: number): number | undefined {
  return (hours < 24 || (hours === 24 && minutes + seconds === 0)) && minutes < 60 && seconds < 60
    ? ((hours * 60 + minutes) * 60 + seconds) * 1000
    : undefined;
}

/** Parses "Z", "+02", "-0400" or "+05:30" as minutes east of UTC. */
export function parseUtcOffset(text: string): number {
  const [, sign, hours = "0", minutes = "0"] = /([+-])(\d\d??):?(\d\d)?$/.exec(text) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

const ISO_TIME = /^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?(Z|[+-]\d\d:?\d\d)?$/;

/** Parses an XML Schema date or dateTime. */
export function parseIsoTime(text: string, zone: string): BookingTime | undefined {
  const match = ISO_TIME.exec(text);
  if (!match) return undefined;
  const day = toBankingDay(Number(match[1]), Number(match[2]), Number(match[3]));
  const clockMs = toClockMs(Number(match[4] ?? 0), Number(match[5] ?? 0), Number(match[6] ?? 0));
  if (day === undefined || clockMs === undefined) return undefined;
  return getBookingTime(day, clockMs, match[7] === undefined ? undefined : parseUtcOffset(match[7]), zone);
}
