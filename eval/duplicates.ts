// Measures the duplicate controls on seeded payables histories: node eval/duplicates.ts [DATA_DIR] [FIRST_SEED]
// The histories are generated, so DATA_DIR is not read. Seeds below 1000 were used during development.
import { runPayablesHistory, type HistoryResult } from "../test/support/payables.ts";

const [SEED_COUNT, SUPPLIER_COUNT, DAY_COUNT] = [5, 200, 400];
const [MIN_RECALL, MAX_FALSE_HOLD_RATE] = [0.99, 0.005];
const MAX_EXAMPLES = 3;

function formatShare(count: number, total: number): string {
  return `${count} of ${total} (${((100 * count) / total).toFixed(2)}%)`;
}

function formatExamples(examples: string[]): string {
  return examples.length === 0 ? "" : `, such as ${JSON.stringify(examples.slice(0, MAX_EXAMPLES))}`;
}

const firstSeed = Number(process.argv[3] ?? 1000);
const results: HistoryResult[] = [];
for (let seed = firstSeed; seed < firstSeed + SEED_COUNT; seed++)
  results.push(await runPayablesHistory(seed, SUPPLIER_COUNT, DAY_COUNT));

console.log(
  `Seeds ${firstSeed} to ${firstSeed + SEED_COUNT - 1}, each with ${SUPPLIER_COUNT} suppliers for ${DAY_COUNT} days`,
);
const aggregatesByKind = Map.groupBy(
  results.flatMap(({ duplicates }) => [...duplicates]),
  ([kind]) => kind,
);
let [plantedCount, heldCount] = [0, 0];
for (const [kind, aggregates] of [...aggregatesByKind].sort(([a], [b]) => a.localeCompare(b))) {
  const count = aggregates.reduce((sum, [, aggregate]) => sum + aggregate.count, 0);
  const missed = aggregates.flatMap(([, aggregate]) => aggregate.missed);
  plantedCount += count;
  heldCount += count - missed.length;
  const misses = missed.length === 0 ? "" : `; missed ${missed.length}${formatExamples(missed)}`;
  console.log(`${kind.padEnd(30)} held ${formatShare(count - missed.length, count)}${misses}`);
}
const honestCount = results.reduce((sum, result) => sum + result.honestCount, 0);
const falseHolds = results.flatMap((result) => result.falseHolds);
console.log(`Duplicates held: ${formatShare(heldCount, plantedCount)}. The target is at least ${100 * MIN_RECALL}%.`);
console.log(
  `Honest payments held: ${formatShare(falseHolds.length, honestCount)}${formatExamples(falseHolds)}. The target is under ${100 * MAX_FALSE_HOLD_RATE}%.`,
);
if (heldCount < MIN_RECALL * plantedCount || falseHolds.length >= MAX_FALSE_HOLD_RATE * honestCount)
  process.exitCode = 1;
