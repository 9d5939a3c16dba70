// Backtesting and publishing, through the command line: node bench/backtest.ts [DECISIONS [LIST_FILE...]]
// LIST_FILEs, such as OFAC's, are loaded before publishing. The default is a list of 21,000 synthetic names.
// Set WARDEN_TEST_BUILT=1 to measure the build.
import { createWriteStream, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { FILES } from "../src/audit/pack/format.ts";
import { packBundle, extractPolicySource } from "../src/policy/bundle/index.ts";
import { formatList } from "../src/screening/index.ts";
import { replaceThreshold, writeFiles } from "../test/policy/support.ts";
import { generateHistory, type History } from "../test/support/history.ts";
import { createRandom } from "../test/support/random.ts";
import { createScratchDirectory } from "../test/support/scratch.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { seedDatabase } from "../test/support/seed.ts";
import { runCli } from "../test/support/cli.ts";
import { startService } from "../test/support/service.ts";
import { measureCommand, reportResult, type CliRunner } from "./support/command.ts";
import { computeMedian } from "./support/statistics.ts";

const DECISIONS = Number(process.argv[2] ?? 1_000_000);
const LIST_FILES = process.argv.slice(3);
const TARGETS = { decisionsPerS: 10_000, mb: 400, publishS: 2 };
/** The history also contains result, approval and record events. */
const EVENTS_PER_DECISION = 1.65;
const directory = createScratchDirectory();

function generateDecisions(decisions: number): Promise<History> {
  const events = Math.round(decisions * EVENTS_PER_DECISION);
  return generateHistory({ events, agents: 1000, versions: 1, endMs: Date.now() - 60_000 });
}

async function runBacktests(history: History, run: CliRunner, source: string[], checkTargets: boolean): Promise<void> {
  const { yaml, lists } = extractPolicySource(history.bundles[0]!);
  const stricter = yaml.replace("above: [USD 1000.00", "above: [USD 250.00").replace("count: 20", "count: 5");
  const list = formatList(lists.blocked!);
  const drafts = {
    unchanged: [yaml, list],
    "stricter, with a new list entry": [stricter, `${list}B2,Alder Alder Supplies Ltd,,\n`],
  };
  for (const [name, [text = "", rows = ""]] of Object.entries(drafts)) {
    const policyDirectory = writeFiles(join(directory, "draft"), { "policy.yaml": text, "lists/blocked.csv": rows });
    const { output, seconds, cpuS, mb } = await measureCommand(run, ["policy", "backtest", policyDirectory, ...source]);
    const { decisions, difference_count: differences } = output;
    const speed = `${(decisions / seconds).toFixed(0)} a second (${(decisions / cpuS).toFixed(0)} a CPU second)`;
    const meetsTarget = !checkTargets || (decisions / seconds >= TARGETS.decisionsPerS && mb < TARGETS.mb);
    const summary = `${decisions} decisions, ${speed}, ${mb.toFixed(0)} MB, ${differences} differences`;
    reportResult(name, summary, meetsTarget && (differences === 0) === (name === "unchanged"));
  }
}

async function benchmarkExport(): Promise<void> {
  console.log("Backtest of an export");
  const history = await generateDecisions(DECISIONS);
  const [bundle] = history.bundles;
  const pack = writeFiles(join(directory, "pack"), {
    [`${FILES.bundles}/${bundle!.version}.tar.gz`]: await packBundle(bundle!),
  });
  await pipeline(
    function* () {
      for (const line of history.generateLines()) yield `${line}\n`;
    },
    createWriteStream(join(pack, FILES.events), { highWaterMark: 2 ** 20 }),
  );
  await runBacktests(history, (args, env) => runCli(args, { env }), ["--export", pack], true);
}

function generateNames(): string {
  const random = createRandom(6);
  const pickLetter = (letters: string): string => letters[Math.floor(random() * letters.length)]!;
  const generateWord = (): string =>
    Array.from({ length: 4 }, () => pickLetter("bdfghklmnprstvz") + pickLetter("aeiou")).join("");
  return [
    "name",
    ...Array.from({ length: 21_000 }, () => `${generateWord()} ${generateWord()} ${generateWord()}`),
  ].join("\n");
}

async function benchmarkService(): Promise<void> {
  console.log("Backtest of a tenth as many, from the service");
  const history = await generateDecisions(DECISIONS / 10);
  const postgres = await startPostgres(directory);
  try {
    await seedDatabase(postgres.url, directory, history);
    const service = await startService({ database: postgres.url, home: directory });
    try {
      await runBacktests(history, service.runCli, [], false);
      console.log("Publish of a new threshold, with a sanctions list loaded and no opa");
      const policyDirectory = join(directory, "published");
      await runCli(["init", policyDirectory]);
      if (LIST_FILES.length > 0)
        await runCli(["lists", "import", ...LIST_FILES, "--policy", policyDirectory, "--name", "large"]);
      else writeFiles(policyDirectory, { "lists/large.csv": generateNames() });
      const runs: Awaited<ReturnType<typeof measureCommand>>[] = [];
      for (let dollars = 250; dollars <= 255; dollars++) {
        writeFiles(policyDirectory, { "policy.yaml": replaceThreshold(`USD ${dollars}`) });
        runs.push(
          await measureCommand(service.runCli, ["policy", "publish", policyDirectory, "--reason", "Benchmark"], {
            PATH: "",
          }),
        );
      }
      // Exclude the first run, which uploads the list.
      const warmRuns = runs.slice(1);
      const seconds = computeMedian(warmRuns.map((run) => run.seconds));
      const { cpuS } = warmRuns.find((run) => run.seconds === seconds)!;
      const { lists } = await service.callApi("admin", "GET", "/v1/policy");
      const summary = `${seconds.toFixed(2)} s (${cpuS.toFixed(2)} s of the command's CPU)`;
      reportResult(`${lists[0].rows} rows, median of 5`, summary, seconds < TARGETS.publishS);
    } finally {
      await service.stop();
    }
  } finally {
    await postgres.stop();
  }
}

try {
  await benchmarkService();
  await benchmarkExport();
} finally {
  rmSync(directory, { recursive: true, force: true });
}
