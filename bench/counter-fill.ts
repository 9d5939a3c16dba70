// node bench/counter-fill.ts [HOLDS]. Publishes a new budget over existing holds, while calls continue.
import { rmSync } from "node:fs";
import { createTransfer } from "../test/support/calls.ts";
import { buildPaymentsYaml } from "../test/support/gate.ts";
import { openJournals, submitCall } from "../test/support/journal.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { STALE_POLICY } from "../src/journal/batch.ts";
import { openPool } from "../src/db/database.ts";

const holdCount = Number(process.argv[2] ?? 200_000);
const buildPolicy = (window: string): string =>
  buildPaymentsYaml({ transfer: `budgets: [{ per: [agent], window: ${window}, value: [USD 900000000.00] }]` });

const postgres = await startPostgres();
const fixture = await openJournals(buildPolicy("1h"), {}, postgres.url);
try {
  const { journal } = fixture;
  await submitCall(journal, createTransfer("1"));
  await journal.compact();
  const pool = openPool(postgres.url, { queryTimeoutMs: 0 });
  await pool
    .query(
      `INSERT INTO cells (key, value, made_ms)
       SELECT key || n, (value::jsonb || jsonb_build_object('at', made_ms - n))::text, made_ms - n
       FROM cells, generate_series(1, $1) n WHERE made_ms IS NOT NULL`,
      [holdCount - 1],
    )
    .finally(() => pool.end());

  const [startMs, startCpu] = [performance.now(), process.cpuUsage()];
  const progress = { isPublished: false, allowCount: 0, longestCallMs: 0 };
  const publication = fixture.publishYaml(journal, buildPolicy("30d")).finally(() => (progress.isPublished = true));
  for (let run = 0; !progress.isPublished; run++) {
    const callStartMs = performance.now();
    try {
      const { outcome } = await submitCall(journal, { ...createTransfer("1"), run: `run-${run}` });
      progress.allowCount += Number(outcome === "allow");
    } catch (error) {
      if (error !== STALE_POLICY) throw error;
    }
    progress.longestCallMs = Math.max(progress.longestCallMs, performance.now() - callStartMs);
  }
  await publication;
  const { user, system } = process.cpuUsage(startCpu);
  const { usage } = await submitCall(journal, createTransfer("1"));
  const isExact = usage.budgets[0]?.count === holdCount + progress.allowCount;
  console.table({
    holds: holdCount,
    "publication ms": Math.round(performance.now() - startMs),
    "CPU ms": Math.round((user + system) / 1000),
    "calls meanwhile": progress.allowCount,
    "longest call ms": Math.round(progress.longestCallMs),
    "peak RSS MB": Math.round(process.resourceUsage().maxRSS / 1024),
    "counter is exact": isExact,
  });
  process.exitCode = isExact ? 0 : 1;
} finally {
  await fixture.close();
  await postgres.stop();
  rmSync(postgres.home, { recursive: true });
}
