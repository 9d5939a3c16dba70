// Latency of 1,000-item batches with the OFAC list loaded, and of plain calls sent meanwhile: node bench/batch.ts DATA_DIR
import { DATA_DIRECTORY, runBenchmark } from "./support/environment.ts";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { formatList } from "../src/screening/index.ts";
import { readSources } from "../src/screening/publishers/index.ts";
import { BATCH_MAPPING, buildMappingYaml, createBatch } from "../test/support/mapping.ts";
import { createPolicyDirectory } from "../test/support/scratch.ts";
import { startService } from "../test/support/service.ts";

const ROUND_COUNT = 6;
const TARGET_MS = 1000;
const MS_PER_CLOCK_TICK = 10;

const policy = createPolicyDirectory(
  buildMappingYaml(
    `${BATCH_MAPPING}
    approval_above: [USD 1000000.00]
    budgets: [{ per: [agent], window: 1d, value: [USD 90000000.00] }, { per: [payee], window: 30d, value: [USD 50000.00] }]
  status: { surface: payments, tier: read, scope: payments.read }`,
    "runs: { max_calls: 1000000, max_repeats: 1000000 }",
  ),
);
const { entries } = await readSources(["sdn.csv", "alt.csv"].map((file) => join(DATA_DIRECTORY, "sanctions", file)));
mkdirSync(join(policy, "lists"));
writeFileSync(join(policy, "lists/ofac.csv"), formatList(entries));
const people = parse<{ full_name: string }>(readFileSync(join(DATA_DIRECTORY, "names/unlisted.csv")), {
  columns: true,
});

/** Each round has new accounts and new combinations of names, so that no cache holds its payees. */
function createRound(round: number): ReturnType<typeof createBatch> {
  const batch = createBatch(Array.from({ length: 1000 }, (_, index) => ({ to: `ACCT${round}X${index}` })));
  const getWords = (index: number): string[] => people[index % people.length]!.full_name.split(" ");
  batch.facts.items = batch.facts.items.map((_, index) => ({
    payee: { exists: true, name: `${getWords(index)[0]} ${getWords(index + round).at(-1)}` },
  }));
  return batch;
}

function readCpuMs(pid: number | undefined): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_CLOCK_TICK;
}

await runBenchmark(async (register) => {
  const warden = register(await startService({ policy, database: null }));
  console.log(`${entries.length} list entries, target under ${TARGET_MS} ms`);
  for (let round = 0; round < ROUND_COUNT; round++) {
    // In every other round, a second agent sends calls without pause.
    const hasOtherCalls = round % 2 === 1;
    const call = { tool: "pay", idempotency_key: `batch-${round}`, ...createRound(round) };
    // A near match sends a batch to review. The approved batch is then sent again, and measured as an allow.
    for (let outcome = "review"; outcome === "review";) {
      const [startMs, startCpuMs] = [performance.now(), readCpuMs(warden.child.pid)];
      let elapsedMs: number | undefined;
      const pending = warden.decide(call).finally(() => (elapsedMs = performance.now() - startMs));
      const latenciesMs: number[] = [];
      while (hasOtherCalls && elapsedMs === undefined) {
        const sentMs = performance.now();
        await warden.decide({ tool: "status" }, { agent: "reader" });
        latenciesMs.push(performance.now() - sentMs);
      }
      const decision = await pending;
      outcome = decision.outcome;
      console.log(
        `batch ${round}: ${outcome} in ${elapsedMs.toFixed(0)} ms, ${readCpuMs(warden.child.pid) - startCpuMs} ms of CPU; ` +
          `${latenciesMs.length} other calls meanwhile, the slowest in ${Math.max(0, ...latenciesMs).toFixed(0)} ms`,
      );
      if (elapsedMs >= TARGET_MS) process.exitCode = 1;
      if (outcome === "review")
        await warden.callApi("approver", "POST", `/v1/approvals/${decision.approval.id}/approve`, {});
    }
  }
});
