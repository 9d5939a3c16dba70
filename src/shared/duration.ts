import { escapeNonAscii } from "./text.ts";

export interface Duration {
  ms: number;
  /** For display: "1h". */
  text: string;
}

export const DAY_MS = 86_400_000;

const UNITS: [RegExp, number][] = [
  [/^(?:s|secs?|seconds?)$/i, 1000],
  // A capital M may be a month.
  [/^(?:m|[Mm]ins?|[Mm]inutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/i, 3_600_000],
  [/^(?:d|days?)$/i, DAY_MS],
  [/^(?:w|weeks?)$/i, 7 * DAY_MS],
];

/** Gives each duration one canonical text, so that policies with "60m" and "1h" have the same version. */
export function createDuration(ms: number): Duration {
  if (ms > DAY_MS && ms % DAY_MS === 0) return { ms, text: `${ms / DAY_MS}d` };
  if (ms % 3_600_000 === 0) return { ms, text: `${ms / 3_600_000}h` };
  return { ms, text: ms % 60_000 === 0 ? `${ms / 60_000}m` : `${ms / 1000}s` };
}

export function parseDuration(text: string, maxDays = 366): Duration | string {
  const messagePrefix = `has "${escapeNonAscii(text)}", which`;
  let ms = /^(?:\d{1,9} ?[a-z]{1,7} ?){1,5}$/i.test(text) ? 0 : NaN;
  for (const [, count, unit = ""] of text.slice(0, 100).matchAll(/(\d+) ?([a-z]+)/gi)) {
    ms += Number(count) * (UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? NaN);
  }
  if (Number.isNaN(ms))
    return `${messagePrefix} is not a duration. Write a whole number and s, m, h, d or w, as in 30d.`;
  if (ms === 0) return `${messagePrefix} is zero. The duration must be at least 1s.`;
  return ms > maxDays * DAY_MS ? `${messagePrefix} is longer than ${maxDays}d, the maximum.` : createDuration(ms);
}
