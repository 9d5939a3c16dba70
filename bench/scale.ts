// Measures throughput with tenfold state, agents and lists. Also times listing approvals:
// node bench/scale.ts DATA_DIR
import { DATA_DIRECTORY, runBenchmark } from "./support/environment.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { measureLoad, type Target } from "./support/load.ts";
import { checkTarget, runInterleaved, waitUntilIdle } from "./support/rounds.ts";
import { computeMedian } from "./support/statistics.ts";
import { createDatabase, startWarden } from "./support/warden.ts";
import { writeBenchPolicy, readData, generateWorkload } from "./support/workload.ts";

const NO_PIPELINE_ENV = { WARDEN_PIPELINE: "none" };
const createMeasurement =
  (target: Target, seconds = 3) =>
  () =>
    measureLoad(target, { seconds });
const sendCalls = (target: Target, calls: number) => measureLoad(target, { seconds: 600, calls });

await runBenchmark(async (register) => {
  const data = await readData(DATA_DIRECTORY);
  const postgres = register(await startPostgres());
  const startTarget = async (name: string, policy = writeBenchPolicy(data.ofac)) =>
    register(await startWarden({ policy, database: await createDatabase(postgres.url, name), env: NO_PIPELINE_ENV }));
  const [mixed, oneAgent] = [generateWorkload(data), generateWorkload(data, { payments: 1, agents: 1 })];

  // Nine more copies of the list, each with its letters rotated by a different offset.
  const rotateLetters = (name: string, offset: number) =>
    name
      .toUpperCase()
      .replace(/[A-Z]/g, (letter) => String.fromCharCode(65 + ((letter.charCodeAt(0) - 65 + offset) % 26)));
  const copies = [1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((offset) =>
    data.ofac.map((entry) => ({
      ...entry,
      id: `${entry.id}-${offset}`,
      name: rotateLetters(entry.name, offset),
      account: entry.account && `${entry.account}${offset}`,
    })),
  );
  const [base, largeList] = [
    await startTarget("base"),
    await startTarget("listed", writeBenchPolicy([...data.ofac, ...copies])),
  ];
  const targets = {
    base: await base.createTarget(mixed),
    ten_times_the_agents: await base.createTarget(generateWorkload(data, { agents: 10_000 })),
    ten_times_the_list: await largeList.createTarget(mixed),
  };
  for (const target of Object.values(targets)) await sendCalls(target, mixed.length);
  const rates = await runInterleaved(
    Object.fromEntries(Object.entries(targets).map(([name, target]) => [name, createMeasurement(target)])),
  );
  for (const name of ["ten_times_the_agents", "ten_times_the_list"])
    checkTarget(name, rates[name]!.per_second / rates.base!.per_second, "at least", 0.75);
  await Promise.all([base.stop(), largeList.stop()]);

  // Every hold is also a stored key, and all are in one agent's window.
  const [fewHolds, manyHolds] = [
    await (await startTarget("few")).createTarget(oneAgent),
    await (await startTarget("many")).createTarget(oneAgent),
  ];
  await sendCalls(manyHolds, 1_050_000);
  await sendCalls(fewHolds, 60_000);
  const holdRates = await runInterleaved(
    { "100,000 holds": createMeasurement(fewHolds, 2), "1,000,000 holds": createMeasurement(manyHolds, 2) },
    { warmUp: false },
  );
  checkTarget(
    "ten_times_the_holds_and_keys",
    holdRates["1,000,000 holds"].per_second / holdRates["100,000 holds"].per_second,
    "at least",
    0.75,
  );

  const inbox = await startTarget("inbox");
  const largePayments = generateWorkload(data, { payments: 1, agents: 2000 }).map(({ agent, body }) => {
    const [args, facts] = [
      { ...body.args, amount: "2000000000.00" },
      { ...body.facts, reference: undefined },
    ];
    return { agent, body: { ...body, args, facts } };
  });
  const { outcomes } = await sendCalls(await inbox.createTarget(largePayments), 110_000);
  await waitUntilIdle();
  for (const query of ["", "?agent=agent-7", "?state=all&before=50000", "?state=rejected"]) {
    const times = [];
    for (let round = 0; round < 21; round++) {
      const startMs = performance.now();
      await inbox.service.callApi("approver", "GET", `/v1/approvals${query}`);
      times.push(performance.now() - startMs);
    }
    checkTarget(`ms to list approvals${query} of ${outcomes.review}`, computeMedian(times), "at most", 50);
  }
});
