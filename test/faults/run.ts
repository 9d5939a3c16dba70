// make faults [SEED=n]. Exits with 1 unless the real build passes every checker and every mutated build is detected.
import { rmSync } from "node:fs";
import { startKafka } from "../support/kafka.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import type { FaultKind } from "./faults.ts";
import { MUTATIONS, createMutatedBuild } from "./mutations.ts";
import { LOSS_FAULT, runFaultPlan, type FaultRunOptions, type Report } from "./fault-run.ts";

const PLAN: Record<Exclude<FaultKind, typeof LOSS_FAULT>, number> = {
  "kill server": 8,
  "kill the leader": 8,
  "freeze the leader": 6,
  "kill Postgres": 8,
  "freeze Postgres": 2,
  "freeze the head's holder": 6,
  "drop a commit's reply": 14,
  "cut connections": 14,
  "step the clock forward a day": 3,
  "step the clock back a day": 3,
  "step the clock forward years": 3,
  "step the clock back years": 3,
  "accept a later time": 2,
  overload: 6,
  "kill relay": 15,
  "kill archiver": 15,
  "kill broker": 6,
};

const FURTHER_RUNS: Record<string, Pick<FaultRunOptions, "plan" | "forwarding">> = {
  "Failovers that lose commits": { plan: { [LOSS_FAULT]: 3, "kill archiver": 3 } },
  "Replicas with no leader": {
    forwarding: "off",
    plan: { "kill server": 3, "kill Postgres": 2, "freeze the head's holder": 3, "cut connections": 3 },
  },
};

const seed = Number(process.argv[2] ?? 1);
if (!Number.isSafeInteger(seed))
  throw new Error(`The seed must be an integer, not ${JSON.stringify(process.argv[2])}.`);
const startMs = performance.now();
const formatElapsed = () => `${((performance.now() - startMs) / 1000).toFixed(0)} s`;
const failures: string[] = [];

function printCheckResults({ violationsByChecker, decisionCount, events }: Report) {
  console.log(`${decisionCount} decisions received, ${events} events in the audit store`);
  for (const [checker, violations] of Object.entries(violationsByChecker)) {
    console.log(`  ${checker.padEnd(24)}${violations.length === 0 ? "clean" : "VIOLATED"}`);
    for (const invariant of new Set(violations.map(([name]) => name))) {
      const texts = violations.filter(([name]) => name === invariant).map(([, text]) => text);
      console.log(`    ${invariant}: ${texts.length}, such as: ${texts[0]!.slice(0, 400)}`);
    }
  }
}

// Exit handlers kill the child processes, and Node does not run them when a signal terminates it.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const kafka = await startKafka();
try {
  console.log(`Seed ${seed}`);
  let count = 0;
  const onFault = (kind: FaultKind, ms: number) =>
    console.log(`${formatElapsed()}\t${++count}. ${kind}: resumed in ${ms} ms`);
  const report = await runFaultPlan({ kafka, seed, plan: PLAN, onFault });
  console.table(
    Object.entries(report.recoveries).map(([fault, times]) => ({
      fault,
      injected: times.length,
      "median ms to resume": times.toSorted((a, b) => a - b)[times.length >> 1],
      longest: Math.max(...times),
    })),
  );
  console.table({ ...report.responseCounts, ...report.contention });
  printCheckResults(report);
  for (const [checker, { length }] of Object.entries(report.violationsByChecker))
    if (length > 0) failures.push(`${checker} found violations`);
  for (const [scenario, times] of Object.entries(report.contention))
    if (times < 10) failures.push(`too few ${scenario}`);

  for (const [title, options] of Object.entries(FURTHER_RUNS)) {
    console.log(`\n${formatElapsed()}\t${title}`);
    const furtherReport = await runFaultPlan({ kafka, seed, onFault, ...options });
    printCheckResults(furtherReport);
    for (const [checker, { length }] of Object.entries(furtherReport.violationsByChecker))
      if (length > 0) failures.push(`${checker} found violations in the run "${title}"`);
  }

  for (const [name, mutation] of Object.entries(MUTATIONS)) {
    console.log(`\n${formatElapsed()}\tA build with ${name}, which the checkers must detect`);
    const directory = createScratchDirectory();
    const cli = createMutatedBuild(mutation, directory);
    const mutationReport = await runFaultPlan({
      kafka,
      seed,
      plan: {},
      minDurationMs: 8000,
      catchUpTimeoutMs: 8000,
      cli,
      // Both mutations matter only if two replicas commit.
      forwarding: "off",
    }).finally(() => rmSync(directory, { recursive: true }));
    printCheckResults(mutationReport);
    for (const [checker, invariants] of Object.entries(mutation.expectedViolations)) {
      const missed = invariants.filter(
        (invariant) => !mutationReport.violationsByChecker[checker]?.some(([reported]) => reported === invariant),
      );
      if (missed.length > 0) failures.push(`${checker} found no ${missed.join(" or ")} violation with ${name}`);
    }
  }
  console.log(
    `\n${formatElapsed()}\t${failures.length > 0 ? `FAILED: ${failures.join("; ")}` : `Passed, with ${count} faults.`}`,
  );
} finally {
  await kafka.stop();
}
process.exit(failures.length > 0 ? 1 : 0);
