// The canonical form of a birth date is "1971", "1971-03", "1971-03-12", or a range of years such as "1960/1965".

/** The uncertainty, in years, of a date that a publisher marks as approximate. */
const APPROXIMATE_YEARS = 3;
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const YEAR = /(?<!\d)(?:18|19|20)\d\d(?!\d)/g;

/** Omits the day or the month if it is unknown or invalid. */
function formatDate(year: string, month: number, day: number): string {
  const parts = month >= 1 && month <= 12 ? (day >= 1 && day <= 31 ? [month, day] : [month]) : [];
  return [year, ...parts.map((part) => String(part).padStart(2, "0"))].join("-");
}

/** Returns the possible values of one date: two for "03/04/1971", and none if `text` has no four-digit year. */
function parseBirthDate(text: string): string[] {
  const [, isoYear, isoMonth, isoDay] =
    /^((?:18|19|20)\d\d)[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?(?:[T ]\d\d:.*)?$/.exec(text) ?? [];
  const years = text.match(YEAR)?.map(Number) ?? [];
  if (isoYear && years.length < 2) return [formatDate(isoYear, Number(isoMonth), Number(isoDay))];
  if (years.length === 0) return [];
  const margin = /circa|approx|about|\bca?\./i.test(text) ? APPROXIMATE_YEARS : 0;
  const [firstYear, lastYear] = [Math.min(...years) - margin, Math.max(...years) + margin];
  const year = String(firstYear);
  if (years.length > 1 || margin > 0) return [firstYear === lastYear ? year : `${firstYear}/${lastYear}`];
  const remainder = text.replace(YEAR, "").toLowerCase();
  const [first = 0, second] = remainder.match(/\d+/g)?.map(Number) ?? [];
  const month = MONTHS.findIndex((name) => remainder.includes(name)) + 1;
  if (month > 0) return [formatDate(year, month, first)];
  if (second === undefined) return [formatDate(year, /[/.-]/.test(remainder) ? first : 0, 0)];
  const dates = [formatDate(year, second, first), formatDate(year, first, second)];
  const completeDates = dates.filter((date) => date.length === 10);
  return completeDates.length > 0 ? completeDates : [dates[0]!];
}

/** Returns the canonical dates of `texts`, or none if any is unreadable, because a conflict could not be established. */
export function parseBirthDates(texts: string[]): string[] {
  const dates = texts.filter((text) => text.trim() !== "").map((text) => parseBirthDate(text.trim()));
  return dates.some((values) => values.length === 0) ? [] : [...new Set(dates.flat())];
}

/** `close` is neither an agreement nor a conflict: the dates differ as a transcription error or an estimate would. */
export type BirthDateRelation = "same_day" | "same_period" | "close" | "conflict";

function getYearRange(date: string): [first: number, last: number] {
  return [Number(date.slice(0, 4)), Number(date.includes("/") ? date.slice(5) : date.slice(0, 4))];
}

function compareDates(a: string, b: string): BirthDateRelation {
  const [[firstA, lastA], [firstB, lastB]] = [getYearRange(a), getYearRange(b)];
  const yearGap = Math.max(firstA - lastB, firstB - lastA);
  if (a.length === 10 && b.length === 10) {
    if (a === b) return "same_day";
    const differingDigitCount = [...a].filter((digit, index) => digit !== b[index]).length;
    const isSwapped = a === `${b.slice(0, 4)}-${b.slice(8)}-${b.slice(5, 7)}`;
    // Registers enter 1 January when only the year is known.
    const isEstimate = yearGap <= 1 && (a.endsWith("-01-01") || b.endsWith("-01-01"));
    return (differingDigitCount === 1 && yearGap <= 1) || isSwapped || isEstimate ? "close" : "conflict";
  }
  if (yearGap > 1) return "conflict";
  const isRange = a.includes("/") || b.includes("/");
  return (isRange ? yearGap <= 0 : a.startsWith(b) || b.startsWith(a)) ? "same_period" : "close";
}

/** Returns the closest relation between any two dates, or undefined if either side has none. */
export function compareBirthDates(payee: string[], listed: string[]): BirthDateRelation | undefined {
  const relations = payee.flatMap((a) => listed.map((b) => compareDates(a, b)));
  return (["same_day", "same_period", "close", "conflict"] as const).find((relation) => relations.includes(relation));
}
