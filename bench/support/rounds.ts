import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Measurement } from "./load.ts";
import { computeMedian } from "./statistics.ts";

const MIN_ALLOWED_FRACTION = 0.9;

type Round = Measurement & { cpuUs: number };

const readIdleMs = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0);
/** Only the difference between two readings is meaningful. I/O wait counts as busy time. */
const readBusyMs = (): number => performance.now() * cpus().length - readIdleMs();

/** Waits up to 5 s for idle CPUs, so that one target's background work does not slow down the next target. */
export async function waitUntilIdle(): Promise<void> {
  for (let attempt = 0; attempt < 25; attempt++) {
    const before = readIdleMs();
    await sleep(200);
    if (readIdleMs() - before > 0.8 * 200 * cpus().length) return;
  }
}

export interface RoundSummary {
  per_second: number;
  p50_ms: number;
  p99_ms: number;
  /** CPU time per call on the whole host: the server, its database and the load generator. */
  cpu_us: number;
  server_cpu_us?: number;
  main_thread_cpu_us?: number;
  rounds: number[];
  outcomes: Record<string, number>;
}

/** Runs each of `targets` once to warm up, then once per round in turn, and returns the medians for each. */
export async function runInterleaved<Name extends string>(
  targets: Record<Name, () => Promise<Measurement>>,
  { rounds = 3, warmUp = true } = {},
): Promise<Record<Name, RoundSummary>> {
  const entries = Object.entries<() => Promise<Measurement>>(targets);
  const runs = entries.map((): Round[] => []);
  for (let round = warmUp ? -1 : 0; round < rounds; round++) {
    for (const [index, [, run]] of entries.entries()) {
      await waitUntilIdle();
      const before = readBusyMs();
      const measured = await run();
      if (round >= 0) runs[index]!.push({ ...measured, cpuUs: ((readBusyMs() - before) * 1000) / measured.calls });
    }
  }
  return Object.fromEntries(entries.map(([name], index) => [name, summarizeRounds(name, runs[index]!)])) as Record<
    Name,
    RoundSummary
  >;
}

function summarizeRounds(name: string, runs: Round[]): RoundSummary {
  const outcomes: Record<string, number> = {};
  for (const [outcome, count] of runs.flatMap((run) => Object.entries(run.outcomes)))
    outcomes[outcome] = (outcomes[outcome] ?? 0) + count;
  const { allow = 0, deny = 0, review = 0 } = outcomes;
  const calls = runs.reduce((sum, run) => sum + run.calls, 0);
  if (allow + deny + review < calls || allow < MIN_ALLOWED_FRACTION * calls)
    throw new Error(
      `${name} returned invalid outcomes or under ${100 * MIN_ALLOWED_FRACTION}% allows: ${JSON.stringify(outcomes)}`,
    );
  const summarizeCpu = (field: "serverCpuUs" | "mainThreadCpuUs"): number | undefined =>
    runs[0]?.[field] === undefined ? undefined : Math.round(computeMedian(runs.map((run) => run[field]!)));
  const summary = {
    per_second: Math.round(computeMedian(runs.map(({ perSecond }) => perSecond))),
    p50_ms: Number(computeMedian(runs.map(({ p50Ms }) => p50Ms)).toFixed(2)),
    p99_ms: Number(computeMedian(runs.map(({ p99Ms }) => p99Ms)).toFixed(2)),
    cpu_us: Math.round(computeMedian(runs.map(({ cpuUs }) => cpuUs))),
    server_cpu_us: summarizeCpu("serverCpuUs"),
    main_thread_cpu_us: summarizeCpu("mainThreadCpuUs"),
    rounds: runs.map(({ perSecond }) => Math.round(perSecond)),
    outcomes,
  };
  const allowed = `${((100 * allow) / calls).toFixed(1)}% allowed`;
  const serverCpu = summary.server_cpu_us
    ? ` (server ${summary.server_cpu_us}, main thread ${summary.main_thread_cpu_us})`
    : "";
  console.log(
    `${name.padEnd(28)} ${String(summary.per_second).padStart(6)}/s (${summary.rounds.join(", ")})  p50 ${summary.p50_ms} ms  p99 ${summary.p99_ms} ms  CPU ${summary.cpu_us} µs${serverCpu}  ${allowed}`,
  );
  return summary;
}

/** Prints `value` with its `target`, and sets a failing exit code if the target is missed. */
export function checkTarget(name: string, value: number, bound: "at least" | "at most", target: number): number {
  const met = Number.isFinite(value) && (bound === "at least" ? value >= target : value <= target);
  console.log(`${met ? "ok  " : "MISS"} ${name}: ${value.toFixed(2)} (${bound} ${target})`);
  if (!met) process.exitCode = 1;
  return Number(value.toFixed(2));
}
