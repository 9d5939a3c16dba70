/** Of `calls` calls, `count` had a given outcome. */
export interface Proportion {
  count: number;
  calls: number;
}

/** The family-wise error rate: the probability of a false rise in one check of all tools. */
const FAMILY_ALPHA = 0.002;
/** The test assumes independent calls. Below this count, one call and its retries could be significant. */
const MIN_COUNT = 10;
export const MIN_CALLS = 20;
/** At high volume any fluctuation is significant, so a rise also needs a minimum effect size. */
const MIN_RATE_INCREASE = 0.01;
const MIN_ODDS_RATIO = 1.5;

export function computeRate({ count, calls }: Proportion): number {
  return calls === 0 ? 0 : count / calls;
}

/**
 * Fisher's exact test, one-sided: the probability of a count of at least `after.count` if both samples have one rate.
 * Each term is derived from the adjacent term, starting at the mode, which avoids factorials that would overflow.
 */
export function computeFisherPValue(before: Proportion, after: Proportion): number {
  const total = before.count + after.count;
  const minCount = Math.max(0, total - before.calls);
  const maxCount = Math.min(total, after.calls);
  const mode = Math.floor(((total + 1) * (after.calls + 1)) / (before.calls + after.calls + 2));
  const computeTermRatio = (x: number): number =>
    ((total - x) * (after.calls - x)) / ((x + 1) * (before.calls - total + x + 1));
  let totalWeight = 0;
  let tailWeight = 0;
  const addTerm = (x: number, weight: number): void => {
    totalWeight += weight;
    if (x >= after.count) tailWeight += weight;
  };
  for (let x = mode, weight = 1; x <= maxCount && weight > 1e-300; weight *= computeTermRatio(x++)) addTerm(x, weight);
  for (let x = mode - 1, weight = 1; x >= minCount && weight > 1e-300; x--) addTerm(x, (weight /= computeTermRatio(x)));
  return tailWeight / totalWeight;
}

export function isLargeRise(before: Proportion, after: Proportion): boolean {
  const [rateBefore, rateAfter] = [computeRate(before), computeRate(after)];
  return (
    rateAfter - rateBefore >= MIN_RATE_INCREASE &&
    rateAfter * (1 - rateBefore) >= MIN_ODDS_RATIO * rateBefore * (1 - rateAfter)
  );
}

/** Returns the p-value of a rise that is large and is significant after Bonferroni correction for `testCount` tests. */
export function testRise(before: Proportion, after: Proportion, testCount: number): number | undefined {
  if (after.count < MIN_COUNT || Math.min(before.calls, after.calls) < MIN_CALLS || !isLargeRise(before, after))
    return undefined;
  const pValue = computeFisherPValue(before, after);
  return pValue < FAMILY_ALPHA / testCount ? pValue : undefined;
}
