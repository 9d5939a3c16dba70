import type { ClockReadings } from "../../db/head-status.ts";

/** Clocks that differ by no more than this agree. */
export const CLOCK_TOLERANCE_MS = 30_000;
/** The longest downtime that one clock can establish if the other has gone backwards. */
const MAX_SINGLE_CLOCK_DOWNTIME_MS = 300_000;
/** A longer downtime needs an admin: one wrong hardware clock can set both the host's and the database's time. */
const MAX_UNCONFIRMED_DOWNTIME_MS = 30 * 86_400_000;

/**
 * Estimates the time since the last commit, whose log time was `atMs` and whose readings were `previous`. It returns
 * the lower estimate if the clocks conflict, because log time can be advanced later but never moved back.
 */
export function estimateDowntimeMs(atMs: number, previous: ClockReadings | undefined, current: ClockReadings): number {
  const { databaseMs, hostMs } = previous ?? { databaseMs: atMs, hostMs: atMs };
  const [databaseElapsedMs, hostElapsedMs] = [current.databaseMs - databaseMs, current.hostMs - hostMs];
  const [lowerMs, upperMs] = [Math.min(databaseElapsedMs, hostElapsedMs), Math.max(databaseElapsedMs, hostElapsedMs)];

  if (previous?.bootId !== undefined && previous.bootId === current.bootId && current.uptimeMs >= previous.uptimeMs) {
    return current.uptimeMs - previous.uptimeMs;
  }
  if (Math.abs(current.databaseMs - current.hostMs) <= CLOCK_TOLERANCE_MS) {
    // A clock that was wrong at the last commit has been corrected since, so the other one measured the downtime.
    const wasHostCloser = Math.abs(databaseMs - atMs) > Math.abs(hostMs - atMs) + CLOCK_TOLERANCE_MS;
    const elapsedMs =
      upperMs - lowerMs <= CLOCK_TOLERANCE_MS ? lowerMs : wasHostCloser ? hostElapsedMs : databaseElapsedMs;
    return previous && elapsedMs > MAX_UNCONFIRMED_DOWNTIME_MS ? 0 : Math.max(0, elapsedMs);
  }
  const isSingleClock = lowerMs < -CLOCK_TOLERANCE_MS && upperMs <= MAX_SINGLE_CLOCK_DOWNTIME_MS;
  return Math.max(0, isSingleClock ? upperMs : lowerMs);
}
