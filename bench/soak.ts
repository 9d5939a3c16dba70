// Memory under full load, with the default settings, for ten minutes: node bench/soak.ts DATA_DIR [MINUTES]
import { DATA_DIRECTORY, runBenchmark } from "./support/environment.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { measureLoad } from "./support/load.ts";
import { checkTarget } from "./support/rounds.ts";
import { computeMedian } from "./support/statistics.ts";
import { createDatabase, readResidentMb, startWarden } from "./support/warden.ts";
import { writeBenchPolicy, readData, generateWorkload } from "./support/workload.ts";

await runBenchmark(async (register) => {
  const data = await readData(DATA_DIRECTORY);
  const database = await createDatabase(register(await startPostgres()).url, "soak");
  const warden = register(await startWarden({ policy: writeBenchPolicy(data.ofac), database }));
  const target = await warden.createTarget(generateWorkload(data));
  const samples: number[] = [];
  const sampler = setInterval(() => samples.push(readResidentMb(warden.service.child.pid)), 1000).unref();
  const medianMbByMinute: number[] = [];
  while (medianMbByMinute.length < Number(process.argv[3] ?? 10)) {
    const { perSecond, outcomes } = await measureLoad(target, { seconds: 60 });
    medianMbByMinute.push(computeMedian(samples.slice(-60)));
    console.log(
      `minute ${medianMbByMinute.length}: ${Math.round(perSecond)}/s, ${Math.round(medianMbByMinute.at(-1)!)} MB, ${JSON.stringify(outcomes)}`,
    );
  }
  clearInterval(sampler);
  checkTarget("peak MB", Math.max(...samples), "at most", 300);
  checkTarget(
    "last minute's MB over the second's",
    medianMbByMinute.at(-1)! / (medianMbByMinute[1] ?? NaN),
    "at most",
    1.1,
  );
});
