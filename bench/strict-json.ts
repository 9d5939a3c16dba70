// The CPU time to parse bodies of growing size, after V8 has optimized the parser. Exits with 1 unless it is linear.
import { parseStrictJson } from "../src/http/strict-json.ts";

/** The allowed growth of the time per value. A quadratic scan gives 10. */
const MAX_GROWTH = 4;
const [SMALL_COUNT, LARGE_COUNT] = [9000, 90_000];
const MEMOS: Record<string, (count: number) => unknown> = {
  numbers: (count) => Array.from({ length: count }, (_, index) => index % 10),
  strings: (count) => Array.from({ length: count }, () => "a"),
  escapes: (count) => Array.from({ length: count }, () => "\n"),
  keys: (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, 0])),
};

function measureCpuMs(memo: unknown, repeatCount: number): number {
  const body = Buffer.from(JSON.stringify({ tool: "transfers.create", args: { amount: 12.5, memo } }));
  const start = process.threadCpuUsage();
  for (let repeat = 0; repeat < repeatCount; repeat++) parseStrictJson(body);
  const { user, system } = process.threadCpuUsage(start);
  return (user + system) / 1000 / repeatCount;
}

measureCpuMs("Invoice 7", 50_000);
const rows = Object.entries(MEMOS).map(([shape, createMemo]) => {
  measureCpuMs(createMemo(SMALL_COUNT), 30);
  const [smallMs, largeMs] = [measureCpuMs(createMemo(SMALL_COUNT), 50), measureCpuMs(createMemo(LARGE_COUNT), 8)];
  return { shape, smallMs, largeMs, growthPerValue: largeMs / LARGE_COUNT / (smallMs / SMALL_COUNT) };
});
console.table(rows);
process.exitCode = rows.some(({ growthPerValue }) => growthPerValue > MAX_GROWTH) ? 1 : 0;
