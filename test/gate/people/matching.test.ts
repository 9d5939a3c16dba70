import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { matchSeats, type Candidate } from "../../../src/gate/people/matching.ts";

/** Tries every assignment. */
function countMaxSeats([candidate, ...others]: Candidate[], seatCounts: number[]): number {
  if (!candidate) return 0;
  const compatible = others.filter((it) => it.person !== candidate.person && it.rightHolder !== candidate.rightHolder);
  const counts = candidate.requirementIndexes
    .filter((index) => seatCounts[index]! > 0)
    .map((index) => 1 + countMaxSeats(compatible, seatCounts.with(index, seatCounts[index]! - 1)));
  return Math.max(countMaxSeats(others, seatCounts), ...counts);
}

test("fills as many seats as an exhaustive search", async () => {
  const personIndex = fc.nat(4);
  const property = fc.property(
    fc.array(fc.subarray([0, 1, 2]), { minLength: 5, maxLength: 5 }),
    fc.array(fc.tuple(personIndex, personIndex), { maxLength: 8 }),
    fc.array(fc.integer({ min: 1, max: 2 }), { minLength: 3, maxLength: 3 }),
    (indexesByHolder, pairs, seatCounts) => {
      const candidates = pairs.map(([person, holder]) => ({
        person: String(person),
        rightHolder: String(holder),
        requirementIndexes: indexesByHolder[holder]!,
      }));
      const filledCounts = matchSeats(candidates, seatCounts);
      expect(filledCounts.every((count, index) => count <= seatCounts[index]!)).toBe(true);
      expect(filledCounts.reduce((sum, count) => sum + count)).toBe(countMaxSeats(candidates, seatCounts));
    },
  );
  await fc.assert(property, { seed: 14, numRuns: 500 });
});
