import { expect, test } from "@jest/globals";
import { estimateDowntimeMs } from "../../../src/journal/clock/downtime.ts";
import { LogClock } from "../../../src/journal/clock/log-clock.ts";

const [MINUTE, HOUR, DAY, YEAR] = [60_000, 3_600_000, 86_400_000, 401 * 86_400_000];
const START_MS = Date.UTC(2027, 0, 4);

const createReadings = (databaseOffsetMs: number, hostOffsetMs: number, bootId?: string, uptimeMs = 0) => ({
  databaseMs: START_MS + databaseOffsetMs,
  hostMs: START_MS + hostOffsetMs,
  bootId,
  uptimeMs,
});
const CORRECT = createReadings(0, 0, "boot-1");

test.each([
  ["a real downtime", CORRECT, createReadings(3 * DAY, 3 * DAY), 3 * DAY],
  ["a forward step of the database's clock", CORRECT, createReadings(YEAR, HOUR), HOUR],
  ["a forward step of the host's clock", CORRECT, createReadings(HOUR, DAY), HOUR],
  ["a backward step of the database's clock", CORRECT, createReadings(-DAY, MINUTE), MINUTE],
  ["opposite steps of the two clocks", CORRECT, createReadings(-DAY, YEAR), 0],
  ["a backward step of both clocks", CORRECT, createReadings(-YEAR, -YEAR), 0],
  ["a step of both clocks without a reboot", CORRECT, createReadings(DAY, DAY, "boot-1", HOUR), HOUR],
  ["a step of both clocks by years across a reboot", CORRECT, createReadings(YEAR, YEAR, "boot-2", HOUR), 0],
  ["a database clock that was behind and is corrected", createReadings(-DAY, 0), createReadings(HOUR, HOUR), HOUR],
  ["a host clock that was ahead and is corrected", createReadings(0, YEAR), createReadings(HOUR, HOUR), HOUR],
  ["clocks that are still wrong", createReadings(YEAR, YEAR), createReadings(YEAR + HOUR, YEAR + HOUR), HOUR],
  ["an old log of an earlier release", undefined, createReadings(YEAR, YEAR), YEAR],
  ["an old log on a database clock that is set to its time", undefined, createReadings(MINUTE, YEAR), MINUTE],
  ["a future log on a database clock that is set to its time", undefined, createReadings(MINUTE, -YEAR), MINUTE],
])("estimates the downtime after %s", (_, previous, current, expectedMs) => {
  expect(estimateDowntimeMs(START_MS, previous, current)).toBe(expectedMs);
});

function createSimulatedClock() {
  const time = { elapsedMs: 0, hostErrorMs: 0 };
  const clock = new LogClock({
    bootId: undefined,
    readUptimeMs: () => time.elapsedMs,
    readWallMs: () => START_MS + time.elapsedMs + time.hostErrorMs,
  });
  /** Returns the error of log time after `ms` more milliseconds, and the problem's code. */
  function advanceTime(ms: number, databaseErrorMs: number, hostErrorMs: number) {
    Object.assign(time, { elapsedMs: time.elapsedMs + ms, hostErrorMs });
    clock.synchronize({ size: 1, atMs: START_MS, status: {} }, START_MS + time.elapsedMs + databaseErrorMs);
    return [clock.getNowMs() - START_MS - time.elapsedMs, clock.findProblem()?.code];
  }
  advanceTime(0, 0, 0);
  return advanceTime;
}

test.each([
  [DAY, 0, "clock_skew"],
  [-YEAR, 0, "clock_skew"],
  [0, YEAR, undefined],
  [-DAY, -DAY, "clock_skew"],
  [DAY, DAY, "clock_untrusted"],
  [YEAR, YEAR, "clock_untrusted"],
])("steps of %d ms (database) and %d ms (host) do not move log time", (databaseErrorMs, hostErrorMs, code) => {
  const advanceTime = createSimulatedClock();
  expect(advanceTime(0, databaseErrorMs, hostErrorMs)).toEqual([0, code]);
  expect(advanceTime(HOUR, 0, 0)).toEqual([0, undefined]);
});

test.each([1, -1])("drift in direction %d is corrected by at most 0.1%% of the elapsed time", (sign) => {
  const advanceTime = createSimulatedClock();
  expect(advanceTime(1_000_000, sign * 5000, sign * 5000)).toEqual([sign * 1000, undefined]);
  expect(advanceTime(DAY, sign * 5000, sign * 5000)).toEqual([sign * 5000, undefined]);
});
