// Screening speed against the published lists and against 500,000 names: node bench/screening.ts DATA_DIR
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { parse } from "csv-parse/sync";
import { buildScreener, formatList, loadList, type ListEntry, type Screener } from "../src/screening/index.ts";
import { readSources } from "../src/screening/publishers/index.ts";
import { warmUpScreener } from "../src/screening/warm-up.ts";

const LARGE_LIST_SIZE = 500_000;
const MAX_STALL_MS = 100;

const data = process.argv[2];
if (data === undefined) {
  console.error("Usage: node bench/screening.ts DATA_DIR");
  process.exit(2);
}

let seed = 1;
function pickRandom<T>(items: readonly T[]): T {
  seed = (seed * 48_271) % 0x7fffffff;
  return items[seed % items.length]!;
}

function getCpuMs(since: NodeJS.CpuUsage): number {
  const { user, system } = process.cpuUsage(since);
  return (user + system) / 1000;
}

function measureRetainedMb(): number {
  globalThis.gc?.();
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

function addTypo(name: string): string {
  const typoIndex = pickRandom([...name].map((_, index) => index));
  return name.slice(0, typoIndex) + pickRandom([..."abcdeghiklmnoprstu"]) + name.slice(typoIndex + 1);
}

/** Generates names with the word structure of `listed`. One word in five is new, so the vocabulary grows with the list. */
function generateLargeList(listed: ListEntry[]): ListEntry[] {
  const words = listed.flatMap(({ name }) => name.match(/\p{L}{3,}/gu) ?? []);
  const generateWord = (): string =>
    pickRandom([0, 1, 2, 3, 4]) > 0 ? pickRandom(words) : pickRandom(words).slice(0, 4) + pickRandom(words).slice(-4);
  return Array.from({ length: LARGE_LIST_SIZE }, (_, id) => {
    const { name, kind } = pickRandom(listed);
    return { id: String(id), name: name.replace(/\p{L}{3,}/gu, generateWord), account: "", kind };
  });
}

async function loadScreener(text: string): Promise<{ screener: Screener; stallMs: number }> {
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const before = measureRetainedMb();
  const start = process.cpuUsage();
  delay.enable();
  const list = await loadList(text, "list.csv");
  const screener = await buildScreener({ list });
  // The service does this too when it loads a policy.
  await warmUpScreener(screener, list);
  delay.disable();
  const stallMs = delay.max / 1e6;
  console.log(`  load: ${(getCpuMs(start) / 1000).toFixed(1)} s of CPU`);
  console.log(
    `  event loop delay: ${(delay.percentile(99) / 1e6).toFixed(0)} ms at p99, ${stallMs.toFixed(0)} ms at most`,
  );
  if (globalThis.gc) console.log(`  index: ${(measureRetainedMb() - before).toFixed(0)} MB`);
  return { screener, stallMs };
}

function timeScreening(label: string, screener: Screener, names: string[]): number {
  const before = process.cpuUsage();
  const times = [...new Set(names)].map((name) => {
    const start = performance.now();
    screener.screen(name);
    return performance.now() - start;
  });
  const cpu = getCpuMs(before) / times.length;
  times.sort((a, b) => a - b);
  const mean = times.reduce((a, b) => a + b) / times.length;
  const p99 = times[Math.floor(times.length * 0.99)]!;
  console.log(`  ${label}: mean ${mean.toFixed(3)} ms, p99 ${p99.toFixed(2)} ms, CPU ${cpu.toFixed(3)} ms each`);
  return mean;
}

const lists = await readSources(
  ["sdn.csv", "alt.csv", "un-consolidated.xml"].map((file) => join(data, "sanctions", file)),
);
const published = lists.entries.filter(({ name }) => name !== "");
const people = parse<{ full_name: string }>(readFileSync(join(data, "names/unlisted.csv")), { columns: true });
const unlisted = people.map((person) => person.full_name);

for (const [label, createEntries, targetMs] of [
  ["OFAC and UN", () => published, 1],
  ["Synthetic", () => generateLargeList(published), 5],
] as const) {
  const entries = createEntries();
  console.log(`${label}: ${entries.length} names, target under ${targetMs} ms`);
  const { screener, stallMs } = await loadScreener(formatList(entries));
  const means = [
    timeScreening("unlisted people, first seen", screener, unlisted),
    timeScreening(
      "listed names with a typing error",
      screener,
      unlisted.map(() => addTypo(pickRandom(entries).name)),
    ),
  ];
  timeScreening("seen before", screener, unlisted);
  if (Math.max(...means) >= targetMs || stallMs > MAX_STALL_MS) {
    console.log("  MISSED");
    process.exitCode = 1;
  }
}
