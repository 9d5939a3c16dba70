// A backtest of a short period at two log sizes, through the command line: node bench/snapshot.ts [EVENTS]
import { rmSync } from "node:fs";
import { join } from "node:path";
import { extractPolicySource } from "../src/policy/bundle/index.ts";
import { formatList } from "../src/screening/index.ts";
import { writeFiles } from "../test/policy/support.ts";
import { generateHistory } from "../test/support/history.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { createScratchDirectory } from "../test/support/scratch.ts";
import { seedDatabase } from "../test/support/seed.ts";
import { startService } from "../test/support/service.ts";
import { measureCommand } from "./support/command.ts";

const EVENT_COUNT = Number(process.argv[2] ?? 330_000);
const PERIOD_EVENT_COUNT = 300;
const DAY_MS = 86_400_000;

async function measureBacktests(eventCount: number): Promise<void> {
  await using cleanup = new AsyncDisposableStack();
  const home = cleanup.adopt(createScratchDirectory(), (path) => rmSync(path, { recursive: true, force: true }));
  const postgres = cleanup.adopt(await startPostgres(home), (started) => started.stop());
  const endMs = Date.now() - 60_000;
  const history = await generateHistory({ events: eventCount, agents: 1000, versions: 1, days: 1, endMs });
  await seedDatabase(postgres.url, home, history);
  const service = await startService({ database: postgres.url, home });
  cleanup.defer(async () => void (await service.stop()));
  const from = new Date(endMs - (DAY_MS * PERIOD_EVENT_COUNT) / eventCount).toISOString();
  const { yaml, lists } = extractPolicySource(history.bundles[0]!);
  const drafts = { unchanged: yaml, "new budget window": yaml.replace("window: 1h", "window: 24h") };
  for (const [name, text] of Object.entries(drafts)) {
    const files = { "policy.yaml": text, "lists/blocked.csv": formatList(lists.blocked!) };
    const args = ["policy", "backtest", writeFiles(join(home, "draft"), files), "--from", from];
    const { output, seconds, cpuS, mb } = await measureCommand(service.runCli, args);
    const cost = `${seconds.toFixed(1)} s, ${cpuS.toFixed(1)} CPU s, ${mb.toFixed(0)} MB`;
    console.log(
      `${eventCount} events, ${name}: ${output.decisions} decisions, ${output.difference_count} differences, ${cost}`,
    );
  }
}

for (const eventCount of [EVENT_COUNT / 10, EVENT_COUNT]) await measureBacktests(eventCount);
