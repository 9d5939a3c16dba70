import { WardenError } from "../../shared/errors.ts";
import type { StateEntry, StateKey } from "../state/entries.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";
import { buildWindowPageKey } from "../state/keys.ts";

// An exact rolling window whose cost is independent of its entry count: running totals, and a cursor over numbered
// entries. The newest entries are stored with the totals. Each full page is a separate state entry, which is read again
// on expiry.

const PAGE_ENTRIES = 16;
/** An entry is three numbers: its time offset from the page's `at`, its amount, and its index in `currencies`. */
const NUMBERS_PER_ENTRY = 3;
const RELEASED = -1;
const MAX_SCANNED_ENTRIES = 256;

interface Page extends StateEntry {
  at: number;
  entries: number[];
}

export interface Series extends Page {
  /** Entries from `first` up to `next` are in the window. */
  first: number;
  next: number;
  /** The time of entry `first`. */
  oldest: number;
  count: number;
  currencies: string[];
  totals: number[];
  /** `Window.labels` of the latest entry. */
  labels?: string[];
}

export interface Window {
  key: StateKey<Series>;
  ms: number;
  /** For a budget: the index of the payee among the subjects in `key`. */
  payeeIndex?: number;
  /** For a budget: the subjects as the call spelled them, if `key` has other canonical forms. */
  labels?: string[];
}

const EMPTY_SERIES: Series = { at: 0, entries: [], first: 0, next: 0, oldest: 0, count: 0, currencies: [], totals: [] };

function getPageKey(window: Window, page: number): StateKey<Page> {
  return buildWindowPageKey(window.key, page);
}

function getPageIndex(index: number): number {
  return Math.floor(index / PAGE_ENTRIES);
}

function readPage(context: Context, window: Window, series: Series, page: number): Page {
  const lastPageIndex = getPageIndex(series.next);
  if (page === lastPageIndex) return series;
  // Prefetch twice as many pages as have been read, so that a long scan needs few queries.
  const listPrefetchKeys = (): string[] => {
    const firstPageIndex = getPageIndex(series.first);
    const length = Math.min(
      lastPageIndex - page - 1,
      Math.max(2 * (page - firstPageIndex), (lastPageIndex - firstPageIndex) >> 7),
      65_536,
    );
    return Array.from({ length }, (_, step) => getPageKey(window, page + 1 + step));
  };
  const storedPage = readEntry(context, getPageKey(window, page), listPrefetchKeys);
  if (!storedPage) throw new Error(`Page ${page} of window ${window.key} is missing`);
  return storedPage;
}

interface WindowEntry {
  at: number;
  minor: number;
  currency: number;
}

function readWindowEntry(context: Context, window: Window, series: Series, index: number): WindowEntry {
  const { at, entries } = readPage(context, window, series, getPageIndex(index));
  const offset = (index % PAGE_ENTRIES) * NUMBERS_PER_ENTRY;
  return { at: at + (entries[offset] ?? 0), minor: entries[offset + 1] ?? 0, currency: entries[offset + 2] ?? 0 };
}

function subtractEntry(totals: number[], { minor, currency }: WindowEntry): void {
  if (minor > 0) totals[currency] = (totals[currency] ?? 0) - minor;
}

/** Returns the window at `context.now`. An entry expires exactly `window.ms` after it was added. */
export function readWindow(context: Context, window: Window): Series {
  const series = readEntry(context, window.key);
  if (!series) return EMPTY_SERIES;
  const cutoffMs = context.now - window.ms;
  if (series.oldest > cutoffMs) return series;

  const totals = series.totals.slice();
  let { first, count, oldest } = series;
  for (; first < series.next; first++) {
    const entry = readWindowEntry(context, window, series, first);
    oldest = entry.at;
    if (oldest > cutoffMs) break;
    if (entry.minor !== RELEASED) count--;
    subtractEntry(totals, entry);
  }
  const { at, entries, next, currencies, labels, until } = series;
  const advanced = { at, entries, first, next, oldest, count, currencies, totals, labels, until };
  writeEntry(context, window.key, advanced);
  return advanced;
}

export function getCurrencyTotal(series: Series, currency: string): number {
  return series.totals[series.currencies.indexOf(currency)] ?? 0;
}

export function addToWindow(context: Context, window: Window, minor = 0, currency?: string): void {
  const { now } = context;
  const series = readWindow(context, window);
  let { currencies, totals } = series;
  let currencyIndex = 0;
  if (currency !== undefined) {
    if (!currencies.includes(currency)) currencies = [...currencies, currency];
    currencyIndex = currencies.indexOf(currency);
    totals = totals.slice();
    totals[currencyIndex] = addSafeIntegers(totals[currencyIndex] ?? 0, minor);
  }
  const at = series.entries.length === 0 ? now : series.at;
  let entries = [...series.entries, now - at, minor, currencyIndex];
  if (entries.length === PAGE_ENTRIES * NUMBERS_PER_ENTRY) {
    // A window is advanced only when it is read, so the cursor can reach this page up to two window lengths from now.
    writeEntry(context, getPageKey(window, getPageIndex(series.next)), { at, entries, until: now + 2 * window.ms });
    entries = [];
  }
  writeEntry(context, window.key, {
    at,
    entries,
    first: series.first,
    next: series.next + 1,
    oldest: series === EMPTY_SERIES ? now : series.oldest,
    count: series.count + 1,
    currencies,
    totals,
    labels: window.labels,
    until: now + window.ms,
  });
}

/** A decision is denied before it overflows. A correction, or the backfill of a new budget, can still get the error. */
export function addSafeIntegers(a: number, b: number): number {
  if (Number.isSafeInteger(a + b)) return a + b;
  const message = `The total ${a} + ${b} is above 2^53 minor units, the most that Warden can count. Nothing was changed.`;
  throw new WardenError("total_too_large", message, "conflict");
}

/** Releases the entry added at `at`, unless it has expired. Entries with equal time and amount are interchangeable. */
export function releaseFromWindow(context: Context, window: Window, at: number, minor = 0, currency?: string): void {
  if (at <= context.now - window.ms) return;
  const series = readWindow(context, window);
  const currencyIndex = currency === undefined ? 0 : series.currencies.indexOf(currency);
  for (let index = findLastIndexAtOrBefore(context, window, series, at); index >= series.first; index--) {
    const entry = readWindowEntry(context, window, series, index);
    if (entry.at < at) return;
    if (entry.minor !== minor || entry.currency !== currencyIndex) continue;

    const page = readPage(context, window, series, getPageIndex(index));
    const entries = page.entries.with((index % PAGE_ENTRIES) * NUMBERS_PER_ENTRY + 1, RELEASED);
    const totals = series.totals.slice();
    subtractEntry(totals, entry);
    if (page !== series) writeEntry(context, getPageKey(window, getPageIndex(index)), { ...page, entries });
    const tail = page === series ? entries : series.entries;
    writeEntry(context, window.key, { ...series, entries: tail, totals, count: series.count - 1 });
    return;
  }
}

/**
 * Returns the index of the newest entry no later than `at`. Most results come soon, so it searches exponentially from
 * the end.
 */
function findLastIndexAtOrBefore(context: Context, window: Window, series: Series, at: number): number {
  const isLater = (index: number): boolean => readWindowEntry(context, window, series, index).at > at;
  let high = series.next;
  let low = high - 1;
  for (let step = 1; low >= series.first && isLater(low); step *= 4) {
    high = low;
    low = Math.max(series.first - 1, low - step);
  }
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (isLater(middle)) high = middle;
    else low = middle;
  }
  return low;
}

/** Returns the delay until `count` more entries have expired. The window must have no released entries. */
export function computeExpiryDelayMs(context: Context, window: Window, count: number): number {
  const series = readWindow(context, window);
  if (count <= 0 || series === EMPTY_SERIES) return 0;
  const index = Math.min(series.first + count, series.next) - 1;
  return readWindowEntry(context, window, series, index).at + window.ms - context.now;
}

/**
 * Returns the delay until `count` entries and `minor` units of `currency` have expired, or `window.ms` if the scan
 * limit is reached.
 */
export function computeRetryDelayMs(
  context: Context,
  window: Window,
  count: number,
  minor: number,
  currency = "",
): number {
  const series = readWindow(context, window);
  const currencyIndex = series.currencies.indexOf(currency);
  const end = Math.min(series.next, series.first + MAX_SCANNED_ENTRIES);
  for (let index = series.first; index < end; index++) {
    const entry = readWindowEntry(context, window, series, index);
    if (entry.minor === RELEASED) continue;
    count--;
    if (entry.currency === currencyIndex) minor -= entry.minor;
    if (count <= 0 && minor <= 0) return entry.at + window.ms - context.now;
  }
  return window.ms;
}
