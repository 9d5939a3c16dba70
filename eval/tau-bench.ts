// Recorded tool calls, over HTTP and through a real broker into the audit store: node eval/tau-bench.ts DATA_DIR
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { readAllEvents } from "../test/support/events.ts";
import { startKafka } from "../test/support/kafka.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { createPolicyDirectory, createScratchDirectory } from "../test/support/scratch.ts";
import { startService } from "../test/support/service.ts";

const SUITES = [
  { domain: "retail", runs: "retail-test.jsonl", calls: 582, denied: 0 },
  { domain: "airline", runs: "airline-gpt-4o-recorded.jsonl", calls: 1164, denied: 1 },
];
const READS = /^(get|find|list|search)_|^(calculate|think)$/;

const readDataFile = (file: string): string => readFileSync(join(process.argv[2] ?? "", "tau-bench", file), "utf8");

/** Each tool with its published schema, and nothing else changed from the defaults. */
function buildPolicyYaml(): string {
  const tools = SUITES.flatMap(({ domain }) =>
    JSON.parse(readDataFile(`${domain}-tools.json`)).map(({ name, parameters }: any) => [
      `${domain}.${name}`,
      { surface: domain, tier: READS.test(name) ? "read" : "write", scope: `${domain}.${name}`, args: parameters },
    ]),
  );
  const listScopes = (): string[] => tools.map(([name]) => name);
  return stringify({
    agents: { support: listScopes() },
    principals: { customer: listScopes() },
    tools: Object.fromEntries(tools),
  });
}

const [postgres, kafka] = await Promise.all([startPostgres(), startKafka()]);
try {
  const warden = await startService({
    policy: createPolicyDirectory(buildPolicyYaml()),
    database: postgres.url,
    env: { KAFKA_BROKERS: kafka.brokers },
  });
  try {
    const responses: any[] = [];
    for (const { domain, runs, calls, denied } of SUITES) {
      const decisions = [];
      for (const [run, line] of readDataFile(runs).trim().split("\n").entries()) {
        const identity = {
          agent: domain,
          agent_class: "support",
          principal: "customer",
          surface: domain,
          run: `${domain}-${run}`,
        };
        for (const [step, { function: name, args }] of JSON.parse(line).calls.entries()) {
          const idempotency_key = READS.test(name) ? undefined : `${run}-${step}`;
          decisions.push(await warden.decide({ tool: `${domain}.${name}`, args, idempotency_key }, identity));
        }
      }
      const notAllowed = decisions.filter(({ outcome }) => outcome !== "allow");
      console.log(`${domain}: ${decisions.length - notAllowed.length} of ${decisions.length} allowed`);
      for (const { outcome, reasons } of notAllowed)
        console.log(`  ${outcome}: ${reasons.map(({ message }: any) => message).join(" ")}`);
      const areSchemaDenials = notAllowed.every(
        ({ outcome, reasons }) => outcome === "deny" && reasons[0].code === "invalid_args",
      );
      if (decisions.length !== calls || notAllowed.length !== denied || !areSchemaDenials) process.exitCode = 1;
      responses.push(...decisions);
    }
    const events = await readAllEvents(warden);
    const storedCount = responses.filter(
      ({ seq, id, outcome }) => events[seq]?.id === id && events[seq].outcome === outcome,
    ).length;
    const verified = await warden.runCli(["audit", "verify", "--kafka"]);
    console.log(
      `${storedCount} of ${responses.length} are in the audit store. The topic: ${verified.stdout}${verified.stderr}`,
    );
    if (storedCount !== responses.length || verified.status !== 0) process.exitCode = 1;

    const draft = join(createScratchDirectory(), "draft");
    const suggested = await warden.runCli(["policy", "suggest", draft]);
    const tested = await warden.runCli(["policy", "test", draft]);
    const backtest = JSON.parse((await warden.runCli(["policy", "backtest", draft, "--json"])).stdout);
    console.log(
      `Suggested draft: policy test exits ${tested.status}, and the backtest changes ${backtest.difference_count} outcomes.`,
    );
    if (suggested.status !== 0 || tested.status !== 0 || backtest.difference_count !== 0) process.exitCode = 1;
  } finally {
    await warden.stop();
  }
} finally {
  await Promise.all([postgres.stop(), kafka.stop()]);
}
