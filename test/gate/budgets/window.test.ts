import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { MemoryState } from "../../../src/gate/state/memory-state.ts";
import {
  addToWindow,
  readWindow,
  releaseFromWindow,
  getCurrencyTotal,
  computeRetryDelayMs,
} from "../../../src/gate/budgets/window.ts";

const window = { key: "w", ms: 1000 };
const currency = fc.constantFrom("USD", "JPY");
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({ add: fc.integer({ min: 1, max: 4 }), currency, times: fc.integer({ min: 1, max: 20 }) }),
  },
  { weight: 4, arbitrary: fc.record({ wait: fc.constantFrom(0, 1, 50, 250, 499, 500, 999, 1000, 2500) }) },
  { weight: 3, arbitrary: fc.record({ release: fc.nat() }) },
);

test("a window matches a reference list of entries when expired state entries are deleted immediately", async () => {
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 120, size: "max" }), (steps: any[]) => {
      const state = new MemoryState();
      const context: any = { state, now: 10_000 };
      const entries: any[] = [];
      for (const action of steps) {
        for (let repetition = 0; repetition < (action.times ?? 0); repetition++) {
          addToWindow(context, window, action.add, action.currency);
          entries.push({ at: context.now, minor: action.add, currency: action.currency });
        }
        context.now += action.wait ?? 0;
        for (const [key, { until }] of state.entries) if (until! <= context.now) state.entries.delete(key);
        if (action.release !== undefined && entries.length > 0) {
          const [releasedEntry] = entries.splice(action.release % entries.length, 1);
          releaseFromWindow(context, window, releasedEntry.at, releasedEntry.minor, releasedEntry.currency);
        }
        // A read advances the cursor, so some steps skip it to test a cursor that is far behind.
        if (action.wait === 499) continue;
        const unexpiredEntries = entries.filter(({ at }) => at > context.now - window.ms);
        const series = readWindow(context, window);
        expect(series.count).toBe(unexpiredEntries.length);
        for (const code of ["USD", "JPY"]) {
          expect(getCurrencyTotal(series, code)).toBe(
            unexpiredEntries.reduce((sum, entry) => sum + (entry.currency === code ? entry.minor : 0), 0),
          );
        }
        if (unexpiredEntries.length > 0)
          expect(computeRetryDelayMs(context, window, 1, 0)).toBe(unexpiredEntries[0].at + window.ms - context.now);
      }
    }),
    { seed: 7, numRuns: 200 },
  );
});

test("adding an entry takes the same number of state reads in a window that is 100 times as large", () => {
  const readCounts = [1000, 100_000].map((entryCount) => {
    const state = new MemoryState();
    const context: any = { state, now: 0 };
    for (; context.now < entryCount; context.now++) addToWindow(context, { key: "w", ms: entryCount }, 1, "USD");
    let readCount = 0;
    const getEntry = state.get.bind(state);
    state.get = (key) => (readCount++, getEntry(key));
    for (let call = 0; call < 100; call++, context.now++) addToWindow(context, { key: "w", ms: entryCount }, 1, "USD");
    return readCount;
  });
  expect(readCounts[1]).toBe(readCounts[0]);
});
