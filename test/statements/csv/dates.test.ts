import { expect, test } from "@jest/globals";
import { parseTimeRange } from "../../../src/statements/csv/dates.ts";

const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];

test.each([
  ["2026-03-31 14:05 UTC", "2026-03-31T14:05Z", MINUTE_MS, true],
  ["2026-03-31 14:05 gmt", "2026-03-31T14:05Z", MINUTE_MS, true],
  ["2026-03-31 14:05 +2", "2026-03-31T12:05Z", MINUTE_MS, true],
  ["2026-03-31 14:05 GMT+5:30", "2026-03-31T08:35Z", MINUTE_MS, true],
  ["2026-03-31 14:05 UTC-0330", "2026-03-31T17:35Z", MINUTE_MS, true],
  ["2026-03-31 14:05 -00:30", "2026-03-31T14:35Z", MINUTE_MS, true],
  ["3/31/2026 12:30 a.m.", "2026-03-30T22:30Z", MINUTE_MS, false],
  ["2026-03-31T00:00:00Z", "2026-03-31T00:00Z", 24 * HOUR_MS, false],
  ["2026-03-31 24:00", "2026-03-31T22:00Z", 24 * HOUR_MS, false],
  ["2026-03-29", "2026-03-28T23:00Z", 23 * HOUR_MS, false],
  ["2026-03-29 02:30", "2026-03-29T01:30Z", MINUTE_MS, false],
  ["2026年3月31日", "2026-03-30T22:00Z", 24 * HOUR_MS, false],
  ["1774958700000", "2026-03-31T12:05Z", MINUTE_MS, true],
  ["46112,5", "2026-03-31T10:00Z", MINUTE_MS, false],
  ...["mrt. 31 2026", "31 de março de 2026", "31 marzo 2026", "mar. 31 mars 2026", "31 Mär 26"].map((text) => [
    text,
    "2026-03-30T22:00Z",
    24 * HOUR_MS,
    false,
  ]),
])("%s in Berlin starts at %s and spans %d ms", (text, start, durationMs, hasOffset) => {
  const fromMs = Date.parse(start);
  expect(parseTimeRange(text, "Europe/Berlin", "mdy")).toEqual({
    day: expect.any(Number),
    fromMs,
    toMs: fromMs + durationMs,
    hasOffset: hasOffset || undefined,
  });
});

test.each([
  ["JST", "2026-03-30T15:00Z"],
  ["us/eastern", "2026-03-31T04:00Z"],
  ["+0530", "2026-03-30T18:30Z"],
])("a date in the zone %s starts at %s", (zone, start) => {
  expect(parseTimeRange("2026-03-31", zone, undefined)).toMatchObject({ fromMs: Date.parse(start) });
});

test.each(["2026-02-29", "2026-13-01", "2026-03-31 24:01", "2026-03-31 14:60", "2026-03-31 23:59:60", "31 jui 2026"])(
  "%s is rejected",
  (text) => {
    expect(parseTimeRange(text, "UTC", "dmy")).toMatch(/is not a date/);
  },
);
