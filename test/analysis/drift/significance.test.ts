import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { computeFisherPValue, testRise } from "../../../src/analysis/drift/significance.ts";
import { createRandom } from "../../support/random.ts";

function computeBinomial(n, k) {
  let combinations = k > n ? 0n : 1n;
  for (let factor = 1; factor <= k && k <= n; factor++)
    combinations = (combinations * BigInt(n - k + factor)) / BigInt(factor);
  return combinations;
}

test("Fisher's test agrees with exact arithmetic", async () => {
  const proportion = fc
    .integer({ min: 1, max: 120 })
    .chain((calls) => fc.record({ calls: fc.constant(calls), count: fc.nat(calls) }));
  await fc.assert(
    fc.property(proportion, proportion, (before, after) => {
      const total = before.count + after.count;
      let combinations = 0n;
      for (let x = after.count; x <= total; x++)
        combinations += computeBinomial(after.calls, x) * computeBinomial(before.calls, total - x);
      const exact = Number(combinations) / Number(computeBinomial(before.calls + after.calls, total));
      expect(computeFisherPValue(before, after) / exact).toBeCloseTo(1, 9);
    }),
    { seed: 1, numRuns: 200 },
  );
});

/** Simulates 1,000 weeks with 100 checks each, and counts the weeks that alert. One tool gives the loosest threshold. */
function countAlertWeeks(calls, rateBefore, rateAfter) {
  const random = createRandom(calls + 1000 * rateAfter);
  const checkInterval = Math.ceil(calls / 100);
  let alertWeekCount = 0;
  for (let week = 0; week < 1000; week++) {
    const before = { calls, count: 0 };
    for (let call = 0; call < calls; call++) if (random() < rateBefore) before.count++;
    for (const after = { calls: 1, count: 0 }; after.calls <= calls; after.calls++) {
      if (random() < rateAfter) after.count++;
      if (after.calls % checkInterval !== 0 || testRise(before, after, 2) === undefined) continue;
      alertWeekCount++;
      break;
    }
  }
  return alertWeekCount;
}

test.each([
  [10, 0.1, 0],
  [30, 0.1, 0],
  [30, 0.5, 5],
  [100, 0.05, 2],
  [300, 0.2, 10],
  [2000, 0.02, 10],
])("noise in %d calls a week at a rate of %f alerts in at most %d weeks of 1,000", (calls, rate, maxAlertWeeks) => {
  expect(countAlertWeeks(calls, rate, rate)).toBeLessThanOrEqual(maxAlertWeeks);
});

test.each([
  [100, 0.05, 0.35],
  [300, 0.05, 0.2],
  [2000, 0.02, 0.06],
])("a rise in %d calls a week from %f to %f alerts in at least 98 weeks of 100", (calls, rateBefore, rateAfter) => {
  expect(countAlertWeeks(calls, rateBefore, rateAfter)).toBeGreaterThanOrEqual(980);
});

test("a significant but small rise, a decrease and fewer than 10 denials do not alert", () => {
  const createLargeSample = (count) => ({ count, calls: 1_000_000 });
  expect(computeFisherPValue(createLargeSample(100_000), createLargeSample(110_000))).toBeLessThan(1e-50);
  expect(testRise(createLargeSample(100_000), createLargeSample(110_000), 2)).toBeUndefined();
  expect(testRise(createLargeSample(100_000), createLargeSample(10_000), 2)).toBeUndefined();
  expect(testRise(createLargeSample(0), { count: 9, calls: 25 }, 2)).toBeUndefined();
  expect(testRise(createLargeSample(100_000), createLargeSample(160_000), 2)).toBeLessThan(1e-50);
});
