/** For an even number of `values`, returns the larger of the two middle values. */
export function computeMedian(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}
