// Compares decision throughput with OPA, Cerbos and a transaction-per-call baseline, and writes bench/results.json:
// node bench/decisions.ts DATA_DIR [--short] [--compare OTHER_BUILD/dist/cli/main.js]
import { DATA_DIRECTORY, runBenchmark } from "./support/environment.ts";
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { readBundleFromPath } from "../src/app/policy/read-bundle.ts";
import { startKafka } from "../test/support/kafka.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { isForwarding } from "../test/faults/cluster.ts";
import type { ServiceOptions, TestService } from "../test/support/service.ts";
import { waitUntil } from "../test/support/wait.ts";
import { startDelayProxy } from "./support/delay-proxy.ts";
import { MAX_LOAD_SECONDS, measureLoad, type Load, type Measurement, type Target } from "./support/load.ts";
import { measureArchived, measureWithCpu } from "./support/measure-warden.ts";
import { buildRuleInputs, startCerbos, startBaselineServer, startOpa } from "./support/peers.ts";
import { checkTarget, runInterleaved } from "./support/rounds.ts";
import { createDatabase, readResidentMb, startWarden, type BenchWarden } from "./support/warden.ts";
import { generateWorkload, readData, replaceWithUnseen, writeBenchPolicy } from "./support/workload.ts";

const { values: flags } = parseArgs({
  allowPositionals: true,
  options: { short: { type: "boolean", default: false }, compare: { type: "string" } },
});
/** The `rounds` give the ratios of throughput. The `extraRounds` give the latencies and the other workloads. */
const PLAN = flags.short
  ? { rounds: 3, seconds: 1.5, archivedSeconds: 2.5, extraRounds: 1, extraSeconds: 1.5, unseenCalls: 3000 }
  : { rounds: 5, seconds: 4, archivedSeconds: 6, extraRounds: 3, extraSeconds: 2, unseenCalls: 6000 };
const DATABASE_DELAY_MS = 2;

type Measure = (load?: Partial<Load>) => Promise<Measurement>;

function createPeerMeasure(peer: Target): Measure {
  return (load) => measureLoad(peer, { seconds: PLAN.seconds, ...load });
}

await runBenchmark(async (register) => {
  const data = await readData(DATA_DIRECTORY);
  const policy = writeBenchPolicy(data.ofac);
  const bundle = await readBundleFromPath(policy);
  const [mixed, oneAgent] = [generateWorkload(data), generateWorkload(data, { payments: 1, agents: 1 })];
  const [postgres, kafka] = [register(await startPostgres()), register(await startKafka())];

  const wardens: BenchWarden[] = [];
  /** Each deployment has its own database, since even an idle replica reads the changes that the others write. */
  async function startDeployment(options: ServiceOptions = {}, { delayMs = 0, hasReplica = false } = {}) {
    const directUrl = await createDatabase(postgres.url, `deployment_${wardens.length}`);
    const database = delayMs > 0 ? register(await startDelayProxy(directUrl, delayMs)).url : directUrl;
    const warden = register(await startWarden({ policy, ...options, database }, directUrl));
    wardens.push(warden);
    const replicas: TestService[] = hasReplica ? [register(await warden.service.startReplica())] : [];
    for (const replica of replicas) await waitUntil(() => isForwarding(replica));
    const urls = [warden.service, ...replicas].map(({ url }) => url);
    const replicaPids = replicas.map(({ child }) => child.pid!);
    /** Warms the token and screening caches of every replica with `calls`, and returns their measurement. */
    async function prepareMeasure(calls = mixed, { results = false } = {}): Promise<Measure> {
      for (const url of urls) await warden.warmCaches(calls, url);
      const target = await warden.createTarget(calls, { urls, results });
      return (load) =>
        load || options.env?.WARDEN_PIPELINE === "none"
          ? measureWithCpu([warden.service.child.pid!, ...replicaPids], target, { seconds: PLAN.seconds, ...load })
          : measureArchived(warden, target, { seconds: PLAN.archivedSeconds }, replicaPids);
    }
    /** Sends every call to the follower, and measures the CPU time of the leader alone. */
    async function prepareForwardedMeasure(): Promise<Measure> {
      const target = await warden.createTarget(mixed, { urls: urls.slice(1) });
      return () => measureWithCpu([warden.service.child.pid!], target, { seconds: PLAN.seconds });
    }
    return { warden, prepareMeasure, prepareForwardedMeasure };
  }
  const prepareDeployment = async (...args: Parameters<typeof startDeployment>) =>
    (await startDeployment(...args)).prepareMeasure();

  const inputs = await buildRuleInputs(bundle, mixed);
  const [opa, opaWithoutLog, cerbos] = [
    register(await startOpa(bundle, inputs, true)),
    register(await startOpa(bundle, inputs, false)),
    register(await startCerbos(bundle, inputs)),
  ];
  const baseline = register(
    await startBaselineServer(
      opaWithoutLog.urls[0]!,
      await createDatabase(postgres.url, "baseline"),
      await buildRuleInputs(bundle, oneAgent),
      oneAgent,
    ),
  );

  const defaults = await startDeployment();
  const twoReplicas = await startDeployment({}, { hasReplica: true });
  const compared = {
    warden_defaults: await defaults.prepareMeasure(),
    opa: createPeerMeasure(opa),
    cerbos: createPeerMeasure(cerbos),
  };
  const measures: Record<string, Measure> = {
    ...compared,
    warden_with_kafka: await prepareDeployment({ env: { KAFKA_BROKERS: kafka.brokers } }),
    warden_one_agent: await defaults.prepareMeasure(oneAgent),
    transaction_per_call: createPeerMeasure(baseline),
    warden_two_replicas: await twoReplicas.prepareMeasure(),
    warden_forwarded: await twoReplicas.prepareForwardedMeasure(),
    warden_remote_database: await prepareDeployment({}, { delayMs: DATABASE_DELAY_MS }),
  };
  if (!flags.short) {
    measures.warden_archiver_off = await prepareDeployment({ env: { WARDEN_PIPELINE: "none" } });
    measures.warden_payments = await defaults.prepareMeasure(generateWorkload(data, { payments: 1 }));
    measures.warden_decide_and_result = await defaults.prepareMeasure(mixed, { results: true });
    measures.opa_no_log = createPeerMeasure(opaWithoutLog);
  }
  const ownWardens = [...wardens];
  if (flags.compare !== undefined) {
    const otherPolicy = writeBenchPolicy(data.ofac, resolve(flags.compare, "../../.."));
    measures.other_build_defaults = await prepareDeployment({ cli: [resolve(flags.compare)], policy: otherPolicy });
  }
  for (const measure of Object.values(measures)) await measure({ seconds: PLAN.seconds });
  const rates = await runInterleaved(measures, { rounds: PLAN.rounds, warmUp: false });
  const serverMb = Math.max(...ownWardens.map(({ service }) => readResidentMb(service.child.pid)));

  const halfOpaPeak = { rate: Math.round(rates.opa!.per_second / 2) };
  const latencies = await runInterleaved(
    {
      warden_at_half_opa_peak: () => compared.warden_defaults(halfOpaPeak),
      opa_at_half_opa_peak: () => compared.opa(halfOpaPeak),
    },
    { warmUp: false },
  );

  const extraMeasures: Record<string, () => Promise<Measurement>> = {};
  for (const connections of [1, 16, 256]) {
    for (const [name, measure] of Object.entries(compared))
      extraMeasures[`${name}_connections_${connections}`] = () => measure({ connections, seconds: PLAN.extraSeconds });
  }
  const unseenCalls = replaceWithUnseen(data, mixed);
  const unseenTargets: Target[] = [];
  for (let round = 0; round < PLAN.extraRounds; round++)
    unseenTargets.push(await defaults.warden.createTarget(unseenCalls.splice(0, PLAN.unseenCalls)));
  extraMeasures.warden_unseen_tokens_and_names = () =>
    measureWithCpu([defaults.warden.service.child.pid!], unseenTargets.pop()!, {
      seconds: MAX_LOAD_SECONDS,
      calls: PLAN.unseenCalls,
    });
  const extras = await runInterleaved(extraMeasures, { rounds: PLAN.extraRounds, warmUp: false });

  for (const [name, peer] of Object.entries({ opa, cerbos }))
    if (peer.getLogBytes() < 1e6)
      throw new Error(`${name} wrote ${peer.getLogBytes()} bytes of decision log; expected at least 1 MB.`);

  const fastestPeer = rates.opa!.per_second > rates.cerbos!.per_second ? "opa" : "cerbos";
  const computeRatio = (name: string, base: string): number => rates[name]!.per_second / rates[base]!.per_second;
  const leaderCpuShare = rates.warden_forwarded!.main_thread_cpu_us! / rates.warden_defaults!.main_thread_cpu_us!;
  const checks: Parameters<typeof checkTarget>[] = [
    ["defaults_vs_fastest_peer", computeRatio("warden_defaults", fastestPeer), "at least", 2],
    ["pipeline_vs_fastest_peer", computeRatio("warden_with_kafka", fastestPeer), "at least", 1.5],
    ["vs_transaction_per_call", computeRatio("warden_one_agent", "transaction_per_call"), "at least", 15],
    ["p99_vs_opa", latencies.warden_at_half_opa_peak.p99_ms / latencies.opa_at_half_opa_peak.p99_ms, "at most", 1],
    ["two_replicas_vs_one", computeRatio("warden_two_replicas", "warden_defaults"), "at least", 0.9],
    ["remote_database_vs_local", computeRatio("warden_remote_database", "warden_defaults"), "at least", 0.85],
    ["leader_cpu_of_forwarded_call", leaderCpuShare, "at most", 0.33],
    ["defaults_vs_opa", computeRatio("warden_defaults", "opa"), "at least", 1],
    ["median_ms_at_one_connection", extras.warden_defaults_connections_1!.p50_ms, "at most", 1.5],
    ["server_mb", serverMb, "at most", 300],
  ];
  if (flags.compare !== undefined)
    checks.push(["defaults_vs_other_build", computeRatio("warden_defaults", "other_build_defaults"), "at least", 1]);
  const checkedFields = Object.fromEntries(checks.map((check) => [check[0], checkTarget(...check)]));

  let responseCount = 0;
  for (const warden of wardens) responseCount += await warden.checkAndStop();
  console.log(`All ${responseCount} responses have a matching event.`);
  const results = {
    ...checkedFields,
    answers_with_their_event: responseCount,
    mode: flags.short ? "short" : "full",
    machine: { cpu: cpus()[0]?.model, cores: cpus().length, node: process.version },
    ...rates,
    ...latencies,
    ...extras,
  };
  writeFileSync(new URL("results.json", import.meta.url), `${JSON.stringify(results, null, 2)}\n`);
});
