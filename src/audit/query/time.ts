import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { resolveZoneId } from "../../shared/time-zone.ts";

const UNIT_MS = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 7 * 86_400_000 };
const AGE = /^(\d{1,5})([mhdw])$/;
const MONTH_OR_DATE = /^\d{4}-\d\d(-\d\d)?$/;
/** Captures the date, hour, minute, second, fraction, UTC offset and bracketed zone name. */
const DATE_TIME =
  /^(\d{4}-\d\d-\d\d)[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d{1,30}))?)?)?([Zz]|[+-]\d\d(?::?\d\d)?)?(?:\[([\w/+-]+)\])?$/;

export function checkZone(zone: string): string {
  try {
    resolveZoneId(zone);
    return zone;
  } catch {
    throw new WardenError(
      "invalid_query",
      `"${escapeInvisible(zone)}" is not a time zone. Use a name such as Europe/London or UTC.`,
    );
  }
}

export function toZonedTime(epochMs: number, zone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(epochMs).toZonedDateTimeISO(resolveZoneId(zone));
}

/** Returns the start of the `unit` that contains `time`. Weeks start on Monday. */
export function truncateTime(
  time: Temporal.ZonedDateTime,
  unit: "hour" | "day" | "week" | "month",
): Temporal.ZonedDateTime {
  if (unit === "hour") return time.round({ smallestUnit: "hour", roundingMode: "floor" });
  const elapsedDays = { day: 0, week: time.dayOfWeek - 1, month: time.day - 1 }[unit];
  return time.toPlainDate().subtract({ days: elapsedDays }).toZonedDateTime(time.timeZoneId);
}

/** Throws a RangeError if `text` is not a valid date and time. */
function parseDateTime(text: string, zone: string): number {
  const [, date, hour, minute = "00", second = "00", fraction = "0", offset, namedZone] = DATE_TIME.exec(text) ?? [];
  // Temporal would read a leap second as second 59.
  if (date === undefined || second === "60") throw new RangeError(`Invalid date and time: ${text}`);
  const time = `${hour}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  // ISO 8601 allows 24:00 for the end of a day, but Temporal does not.
  const local =
    time === "24:00:00.000"
      ? Temporal.PlainDateTime.from(date).add({ days: 1 })
      : Temporal.PlainDateTime.from(`${date}T${time}`);
  if (offset !== undefined && namedZone === undefined) {
    return Temporal.Instant.from(local.toString() + offset).epochMilliseconds;
  }
  return local.toZonedDateTime(resolveZoneId(namedZone ?? zone)).epochMilliseconds;
}

function parseBound(text: string, zone: string, side: "from" | "to", nowMs: number): number {
  const age = AGE.exec(text);
  if (age) return nowMs - Number(age[1]) * UNIT_MS[age[2] as keyof typeof UNIT_MS];
  try {
    if (!MONTH_OR_DATE.test(text)) return parseDateTime(text, zone);
    const isMonth = text.length === 7;
    const start = Temporal.PlainDate.from(isMonth ? `${text}-01` : text);
    const date = side === "from" ? start : start.add(isMonth ? { months: 1 } : { days: 1 });
    return date.toZonedDateTime(resolveZoneId(zone)).epochMilliseconds;
  } catch (error) {
    if ((error as Error).name !== "RangeError") throw error;
    throw new WardenError(
      "invalid_query",
      `${side}: "${escapeInvisible(text)}" is not a time. Write 2026-03-31, "2026-03-31 02:00", 2026-03 or an age such as 24h or 7d.`,
    );
  }
}

export interface Period {
  fromMs: number | undefined;
  /** Exclusive. */
  toMs: number | undefined;
}

/** Parses `bounds`. A date or month as `to` includes that whole day or month. A time with no offset is in `zone`. */
export function parsePeriod(
  bounds: { from?: string | undefined; to?: string | undefined },
  zone: string,
  nowMs: number,
): Period {
  checkZone(zone);
  const fromMs = bounds.from === undefined ? undefined : parseBound(bounds.from.trim(), zone, "from", nowMs);
  const toMs = bounds.to === undefined ? undefined : parseBound(bounds.to.trim(), zone, "to", nowMs);
  if (fromMs !== undefined && toMs !== undefined && toMs <= fromMs) {
    throw new WardenError("invalid_query", `to (${bounds.to}) must come after from (${bounds.from}).`);
  }
  return { fromMs, toMs };
}

/**
 * Formats `timestamp` as "2026-03-31 02:00:00 +02:00". The offset disambiguates the hour that repeats when daylight
 * saving time ends. An invalid `timestamp` does not throw, so that a damaged event can still be listed.
 */
export function formatLocalTime(timestamp: string, zone: string): string {
  const epochMs = Date.parse(timestamp);
  if (Number.isNaN(epochMs)) return "Invalid DateTime";
  const time = toZonedTime(epochMs, zone);
  return `${time.toPlainDateTime().toString({ smallestUnit: "second" }).replace("T", " ")} ${time.offset}`;
}
