const DATE_OPTIONS = { day: "numeric", month: "short", year: "numeric" } as const;
const TIME_OPTIONS = { hour: "2-digit", minute: "2-digit" } as const;

const MAX_NAME_LENGTH = 200;

const formats = {
  day: new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" }),
  date: new Intl.DateTimeFormat("en-GB", DATE_OPTIONS),
  clock: new Intl.DateTimeFormat("en-GB", TIME_OPTIONS),
  minute: new Intl.DateTimeFormat("en-GB", { ...DATE_OPTIONS, ...TIME_OPTIONS }),
  second: new Intl.DateTimeFormat("en-GB", { ...DATE_OPTIONS, ...TIME_OPTIONS, second: "2-digit" }),
};
export type Precision = keyof typeof formats;

export const TIME_ZONE = formats.day.resolvedOptions().timeZone;

export function formatTime(timestamp: string, precision: Precision): string {
  // A date without a time is parsed as local noon, so that it displays as the same day in every time zone.
  if (timestamp.length === 10)
    return formats[precision === "day" ? "day" : "date"].format(new Date(`${timestamp}T12:00`));
  return formats[precision].format(new Date(timestamp));
}

/** Formats `timestamp` relative to `nowMs`, for example "5 min ago" or "in 23 h". */
export function formatRelativeTime(timestamp: string, nowMs: number): string {
  const offsetMs = Date.parse(timestamp) - nowMs;
  const minutes = Math.floor(Math.abs(offsetMs) / 60_000);
  if (minutes === 0) return offsetMs > 15_000 ? "in under a minute" : "just now";
  const duration =
    minutes < 60
      ? `${minutes} min`
      : minutes < 2880
        ? `${Math.floor(minutes / 60)} h`
        : `${Math.floor(minutes / 1440)} days`;
  return offsetMs > 0 ? `in ${duration}` : `${duration} ago`;
}

/** Inserts thousands separators. It operates on the string, because totals can exceed the precision of a double. */
export function addThousandsSeparators(decimal: string | number): string {
  return String(decimal).replace(/^-?\d+/, (integerPart) => integerPart.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** Sums `amounts` by currency, in order of first use. The sums are exact, because they may exceed 2^53 minor units. */
export function sumAmounts(amounts: { minor: number; currency: string; text: string }[]): { text: string }[] {
  return [...Map.groupBy(amounts, ({ currency }) => currency)].map(([currency, group]) => {
    const decimalPlaces = /\.(\d+)$/.exec(group[0]!.text)?.[1]?.length ?? 0;
    const digits = String(group.reduce((sum, { minor }) => sum + BigInt(minor), 0n)).padStart(decimalPlaces + 1, "0");
    const decimal = decimalPlaces === 0 ? digits : `${digits.slice(0, -decimalPlaces)}.${digits.slice(-decimalPlaces)}`;
    return { text: `${currency} ${addThousandsSeparators(decimal)}` };
  });
}

export function formatCount(count: number, singular: string, plural = `${singular}s`): string {
  return `${addThousandsSeparators(count)} ${count === 1 ? singular : plural}`;
}

export function formatPercent(ratio: number): string {
  return ratio > 0 && ratio < 0.0005 ? "<0.1%" : `${(ratio * 100).toFixed(1)}%`;
}

/** Converts a snake_case `code` to a label: "over_budget" becomes "Over budget". */
export function formatCode(code: string): string {
  return code.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}

export function shortenVersion(version: string): string {
  return version.slice(0, 12);
}

/** Removes thousands separators from `input`, such as "1,250.00". Other input is returned unchanged for the API to validate. */
export function removeThousandsSeparators(input: string): string {
  return /^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(input) ? input.replaceAll(",", "") : input;
}

/** Returns `facts.name`, truncated to `MAX_NAME_LENGTH`. `facts` is unvalidated and may have any type. */
export function getPayeeName(facts: unknown): string | undefined {
  const { name } = Object(facts) as { name?: unknown };
  if (typeof name !== "string" || name === "") return undefined;
  return name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH).replace(/\p{Cs}$/u, "")}…` : name;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
