// Simulates consecutive seeds, and exits with status 1 on a violation. See docs/simulation.md.
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { serialize } from "node:v8";
import { z } from "zod";
import { registerModuleHooks } from "./module-hooks.ts";
import { MUTATIONS } from "./mutations.ts";
import type { TraceEntry } from "./postgres/database.ts";
import { streamReports } from "./run-process.ts";
import type { RunReport } from "./simulate.ts";

const MAX_PRINTED_VIOLATIONS = 3;
/** A process takes several seconds to load and to compile the code. */
const MIN_FAULTS_PER_JOB = 10_000;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    faults: { type: "string", default: "1" },
    jobs: { type: "string" },
    "seed-step": { type: "string", default: "1" },
    mutation: { type: "string" },
    trace: { type: "string" },
    verbose: { type: "boolean" },
    json: { type: "boolean" },
  },
});
const options = z
  .object({
    seed: z.coerce.number().int(),
    faults: z.coerce.number().int().positive(),
    jobs: z.coerce.number().int().positive().optional(),
    "seed-step": z.coerce.number().int().positive(),
    mutation: z.enum(Object.keys(MUTATIONS)).optional(),
  })
  .parse(values);
const mutation = options.mutation === undefined ? undefined : MUTATIONS[options.mutation];

const sumCounts = (counts: Record<string, number>) => Object.values(counts).reduce((sum, count) => sum + count, 0);
function addCounts(totals: Record<string, number>, counts: Record<string, number>) {
  for (const [kind, count] of Object.entries(counts)) totals[kind] = (totals[kind] ?? 0) + count;
}

const faultCounts: Record<string, number> = {};
const eventCounts: Record<string, number> = {};
const trace: TraceEntry[] | undefined = values.trace === undefined ? undefined : [];
let [seedCount, failureCount] = [0, 0];

function recordReport(report: RunReport) {
  const { seed, logHash } = report;
  const violations = report.violations.filter(([invariant]) => !mutation || invariant === mutation.expectedInvariant);
  addCounts(faultCounts, report.faultCounts);
  addCounts(eventCounts, report.eventCounts);
  seedCount++;
  if (violations.length > 0) failureCount++;
  if (values.json) return console.log(JSON.stringify(report));
  const counts = `${sumCounts(report.faultCounts)} faults, ${sumCounts(report.eventCounts)} events`;
  console.log(`Seed ${seed}: ${counts}, log ${logHash.slice(0, 16)}`);
  for (const [invariant, message] of violations.slice(0, MAX_PRINTED_VIOLATIONS))
    console.log(`  Seed ${seed} violates "${invariant}": ${message}`);
}

async function simulateInProcess() {
  registerModuleHooks(mutation);
  const { simulateSeed } = await import("./simulate.ts");
  // A mutation needs to be detected only once.
  const isDone = () => sumCounts(faultCounts) >= options.faults || (mutation && failureCount > 0);
  for (let { seed } = options; !isDone(); seed += options["seed-step"])
    recordReport(await simulateSeed(seed, { trace, onLog: values.verbose ? console.log : undefined }));
}

/** Each process takes every `jobCount`th seed, and an equal share of the faults. */
async function simulateInJobs(jobCount: number) {
  const faults = Math.ceil(options.faults / jobCount);
  await Promise.all(
    Array.from({ length: jobCount }, async (_, index) => {
      const args = `--jobs 1 --seed ${options.seed + index} --seed-step ${jobCount} --faults ${faults}`;
      for await (const report of streamReports(args.split(" "))) recordReport(report);
    }),
  );
}

const isSequential = mutation || trace || values.verbose;
const jobCount = options.jobs ?? Math.min(availableParallelism(), Math.floor(options.faults / MIN_FAULTS_PER_JOB));
await (isSequential || jobCount <= 1 ? simulateInProcess() : simulateInJobs(jobCount));

if (trace) writeFileSync(values.trace!, serialize(trace));
if (!values.json) {
  console.log("Faults:", faultCounts, "\nEvents:", eventCounts);
  console.log(
    `${failureCount} of ${seedCount} seeds failed. ${sumCounts(faultCounts)} faults and ${sumCounts(eventCounts)} events ` +
      `in ${Math.round(process.uptime())} seconds.`,
  );
}
process.exitCode = failureCount > 0 ? 1 : 0;
