import { DAY_MS } from "../../shared/duration.ts";
import { normalizeKeyword } from "../../tabular/table.ts";
import { getBookingTime, parseUtcOffset, toClockMs, toEpochDay, type BookingTime } from "../time.ts";

export type DateOrder = "dmy" | "mdy";

const TIME_SUFFIX =
  /(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([AP])\.?M\.?)?\s*(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?$/i;
const YEAR_LAST = /^(\d{1,2})([-/. ]) ?(\d{1,2})[-/. ] ?(\d{4}|\d\d)\.?$/;
const YEAR_FIRST = /^(\d{4})(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?|(\d\d)(\d\d))$/;
const LANGUAGES = ["en", "de", "fr", "es", "it", "nl", "pt", "sv", "da", "nb"];
/** Day 0 of a spreadsheet's serial dates. */
const SERIAL_EPOCH = Date.UTC(1899, 11, 30);

let months: [name: string, month: number][] | undefined;

function listMonthNames(locale: string, length: "long" | "short"): string[] {
  const formatter = new Intl.DateTimeFormat(locale, { month: length, timeZone: "UTC" });
  return Array.from({ length: 12 }, (_, index) => formatter.format(Date.UTC(2000, index)));
}

function parseMonthName(word: string): number | undefined {
  months ??= LANGUAGES.flatMap((locale) =>
    (["long", "short"] as const).flatMap((length) =>
      listMonthNames(locale, length).map((name, index): [string, number] => [normalizeKeyword(name), index + 1]),
    ),
  );
  const prefix = normalizeKeyword(word);
  const matchingMonths = new Set(
    months.filter(([name]) => prefix.length >= 3 && name.startsWith(prefix)).map(([, month]) => month),
  );
  return matchingMonths.size === 1 ? [...matchingMonths][0] : undefined;
}

function extractDateText(text: string): string {
  return text.normalize("NFKC").replace(/^'/, "").replace(TIME_SUFFIX, "").trim();
}

/** Infers the order of day and month from one date. Returns undefined if it is ambiguous. */
export function inferDateOrder(text: string): DateOrder | undefined {
  const parts = YEAR_LAST.exec(extractDateText(text));
  if (!parts) return undefined;
  return Number(parts[1]) > 12 ? "dmy" : Number(parts[3]) > 12 ? "mdy" : undefined;
}

type DateFields = { year: number; month: number; day: number };

function parseYear(digits: string): number {
  return Number(digits) + (digits.length === 2 ? 2000 : 0);
}

function parseDateFields(text: string, order: DateOrder | undefined): DateFields | "ambiguous" | undefined {
  const iso = YEAR_FIRST.exec(text);
  if (iso) return { year: Number(iso[1]), month: Number(iso[2] ?? iso[4]), day: Number(iso[3] ?? iso[5]) };
  const numeric = YEAR_LAST.exec(text);
  if (numeric) {
    const [first, second, year] = [Number(numeric[1]), Number(numeric[3]), parseYear(numeric[4]!)];
    // Dates separated by dots always have the day first.
    order ??= numeric[2] === "." || first === second ? "dmy" : undefined;
    if (order === undefined) return "ambiguous";
    return order === "dmy" ? { year, month: second, day: first } : { year, month: first, day: second };
  }
  // Use the last match: a weekday precedes the month and can resemble one, such as the French "mar.".
  const month = (text.match(/\p{L}+/gu) ?? []).map(parseMonthName).findLast((candidate) => candidate !== undefined);
  const [firstNumber, secondNumber, ...extraNumbers] = text.match(/\d+/g) ?? [];
  if (month === undefined || firstNumber === undefined || secondNumber === undefined || extraNumbers.length > 0)
    return undefined;
  const [day, year] = firstNumber.length === 4 ? [secondNumber, firstNumber] : [firstNumber, secondNumber];
  return year.length === 2 || year.length === 4 ? { year: parseYear(year), month, day: Number(day) } : undefined;
}

/** Converts Unix time or a spreadsheet serial date to ISO 8601. Returns any other `text` unchanged. */
function convertNumericTimestamp(text: string): string {
  if (/^\d{10}(\d{3})?$/.test(text)) return new Date(Number(text.padEnd(13, "0"))).toISOString();
  if (!/^[3-6]\d{4}([.,]\d+)?$/.test(text)) return text;
  const ms = Math.round((Number(text.replace(",", ".")) * DAY_MS) / 1000) * 1000;
  return new Date(SERIAL_EPOCH + ms).toISOString().slice(0, ms % DAY_MS === 0 ? 10 : 19);
}

/** Returns the time range of `cell`, or the predicate of an error message. */
export function parseTimeRange(cell: string, zone: string, order: DateOrder | undefined): BookingTime | string {
  const text = convertNumericTimestamp(cell).normalize("NFKC");
  const date = parseDateFields(extractDateText(text), order);
  if (date === "ambiguous")
    return "could have the day or the month first, and no other date tells. Pass --date-order dmy or --date-order mdy";
  const [, hours = "0", minutes = "0", seconds = "0", meridiem, offset] = TIME_SUFFIX.exec(text) ?? [];
  const hour = meridiem ? (Number(hours) % 12) + (meridiem.toUpperCase() === "P" ? 12 : 0) : Number(hours);
  const day = date && toEpochDay(date.year, date.month, date.day);
  const clockMs = toClockMs(hour, Number(minutes), Number(seconds));
  if (day === undefined || clockMs === undefined) return "is not a date. Write it as 2026-03-31";
  const offsetMinutes = offset === undefined ? undefined : parseUtcOffset(offset);
  // ISO 8601 allows 24:00 for the end of a day.
  return getBookingTime(day + Math.floor(clockMs / DAY_MS), clockMs % DAY_MS, offsetMinutes, zone);
}
