import { hash } from "node:crypto";
import { loadPolicy } from "../../src/policy/bundle/index.ts";
import { buildBundleFromYaml } from "../support/gate.ts";
import { checkReplay, checkStoredLog, checkVerifier, findUnpublishedSeq, listStoredLines } from "./audit-checks.ts";
import { Cluster, type Topology } from "./cluster.ts";
import { installGlobals } from "./environment/globals.ts";
import { Network } from "./environment/network.ts";
import { Random } from "./environment/random.ts";
import { Scheduler, START_MS } from "./environment/scheduler.ts";
import { injectFaults, type FaultOptions } from "./faults.ts";
import { History } from "./history.ts";
import type { Violation } from "./model.ts";
import { buildPolicyYaml, LIMITS } from "./policies.ts";
import { createClientClass } from "./postgres/client.ts";
import type { TraceEntry } from "./postgres/database.ts";
import { Workload } from "./workload.ts";

const FAULT_PERIOD_MS = 30_000;
const RECOVERY_TIMEOUT_MS = 180_000;
/** Late enough that every delayed message has arrived. A round takes about 1 second. */
const TOPIC_REPLACEMENT_ROUND = 30;
/** Rounding, and the drift correction of 0.1%. */
const MAX_LOG_TIME_LEAD_MS = 100;

const POLICIES = await Array.fromAsync(LIMITS, async (limits) =>
  // The timeout is in real time, which a seed does not determine.
  Object.assign(await loadPolicy(await buildBundleFromYaml(buildPolicyYaml(limits))), {
    runWithTimeout: <T>(work: () => T) => work(),
  }),
);
const POLICIES_BY_VERSION = new Map(POLICIES.map((policy) => [policy.version, policy]));
const LIMITS_BY_VERSION = new Map(POLICIES.map(({ version }, index) => [version, LIMITS[index]!]));

export interface RunOptions {
  /** Receives each fault, commit and logged error, with its simulated time and process. */
  onLog?(line: string): void;
  /** Receives every query. The run then has a broker and one database, and loses no commits, so that Postgres can repeat it. */
  trace?: TraceEntry[];
}

export interface RunReport {
  seed: number;
  /** SHA-256 of the committed events, including the lost ones, and of the last signed checkpoint. */
  logHash: string;
  faultCounts: Record<string, number>;
  eventCounts: Record<string, number>;
  violations: Violation[];
}

/** Each seed enables a different subset of the faults, because one frequent fault can mask the effects of another. */
function chooseConfiguration(random: Random, isTraced: boolean): Topology & FaultOptions {
  // A follower stops forwarding whenever its database connection fails, so these seeds make that rare.
  const targetsForwarding = random.nextBoolean(0.35);
  return {
    replicaCount: random.pickItem(targetsForwarding ? [2, 3, 3] : [1, 2, 2, 3, 3]),
    hostCount: random.nextInt(1, 4),
    hasKafka: random.nextBoolean(0.6) || isTraced,
    hasAuditDatabase: random.nextBoolean() && !isTraced,
    hasForwarding: targetsForwarding || random.nextBoolean(0.75),
    messageFaultRate: random.pickItem([0.005, 0.02, 0.03, 0.05]),
    linkFaultRates: targetsForwarding ? { caller: 0.1, database: 0.002, forwarding: 0.08 } : {},
    maxPauseMs: random.pickItem(targetsForwarding ? [1000, 3000] : [500, 1000, 3000]),
    losesCommits: random.nextBoolean(0.4) && !isTraced,
    truncatesTopic: random.nextBoolean(0.3),
    stepsHostClocks: random.nextBoolean(0.4),
  };
}

/** After the faults, a new payment must be allowed, and every event must reach the audit store and the topic. */
async function* checkRecovery(cluster: Cluster, workload: Workload, history: History): AsyncIterable<Violation> {
  const { broker, network } = cluster;
  const deadlineMs = network.scheduler.elapsedMs + RECOVERY_TIMEOUT_MS;
  let expectedLines: string[] | undefined;
  let problem: string | undefined;
  for (let index = 0; network.scheduler.elapsedMs < deadlineMs; index++) {
    await workload.resolveRefusal();
    // The topic has both histories, and there is no loss to acknowledge. docs/events.md tells the operator to do this.
    if (
      index === TOPIC_REPLACEMENT_ROUND &&
      history.hasUnreportedLoss &&
      cluster.databases.audit.getTable("audit_conflicts").size > 0
    )
      cluster.replaceTopic();
    if (!expectedLines) {
      const key = `recovery-${index}`;
      const decision = await workload.requestDecision({ agent: key, key, account: key, amounts: [1 + index] }, key);
      if (decision?.outcome === "allow") expectedLines = [...history.lines];
    }
    await network.scheduler.sleep(1000);
    // The sizes would not do, because the store may still have a lost history.
    const storedLines = listStoredLines(cluster);
    const unstoredSeq = expectedLines?.findIndex((line, seq) => line !== storedLines[seq]) ?? -1;
    if (!expectedLines) problem = "no payment is allowed";
    else if (unstoredSeq >= 0) problem = `the audit store lacks event ${unstoredSeq}`;
    else {
      const seq = broker ? findUnpublishedSeq(broker, expectedLines) : -1;
      if (seq < 0) return;
      problem = `the topic lacks event ${seq}`;
    }
  }
  yield ["recovery", `${problem}, ${RECOVERY_TIMEOUT_MS} ms after the last fault`];
}

function countEvents(events: any[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { type, outcome, act, status, items, approval } of events) {
    const details =
      type === "decision" ? [outcome, items && "batch", outcome === "allow" && approval && "approved"] : [];
    const kind = [type, act, status, ...details].filter(Boolean).join(" ");
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  return counts;
}

export async function simulateSeed(seed: number, { onLog, trace }: RunOptions = {}): Promise<RunReport> {
  const [scheduler, random] = [new Scheduler(), new Random(seed)];
  const network = new Network(scheduler, random);
  const configuration = chooseConfiguration(random, trace !== undefined);
  const cluster = new Cluster(network, POLICIES_BY_VERSION, configuration);
  const history = new History(LIMITS_BY_VERSION);
  const workload = new Workload(cluster, history);
  const { violations } = history;
  const { journal } = cluster.databases;

  cluster.onLog = onLog && ((message) => onLog(`${scheduler.elapsedMs} ${scheduler.currentProcess.name}: ${message}`));
  cluster.onLog?.(JSON.stringify(configuration));
  journal.trace = trace;
  journal.onCommitRow = (table, row) => {
    if (table === "outbox") {
      history.recordCommit(row.events);
      cluster.onLog?.(`Committed ${row.events}`);
    }
    // If log time ran ahead of the true time, windows would expire early and the model would not detect it.
    const leadMs = table === "head" ? row.at_ms - START_MS - scheduler.elapsedMs : 0;
    if (leadMs > MAX_LOG_TIME_LEAD_MS && !configuration.stepsHostClocks)
      violations.push(["budget", `log time is ${leadMs} ms ahead of the true time at size ${row.size}`]);
  };

  async function runScenario() {
    for (let index = 0; index < configuration.replicaCount; index++) cluster.startReplica(index);
    while (!(await workload.activatePolicy()));
    scheduler.scheduleTask(scheduler.rootProcess, FAULT_PERIOD_MS, () => (workload.isRunning = false));
    await Promise.all([workload.run(), injectFaults(cluster, workload, history, configuration)]);
    violations.push(...(await Array.fromAsync(checkRecovery(cluster, workload, history))));
    for (const replica of cluster.replicas) replica.process.crash();
    await scheduler.sleep(1000);
    violations.push(...checkStoredLog(cluster, history.lines));
    if (violations.length === 0) violations.push(...(await Array.fromAsync(checkVerifier(cluster))));
  }

  {
    // eslint-disable-next-line @typescript-eslint/no-unused-vars -- only its disposal is needed
    using _globals = installGlobals(network, createClientClass(network, cluster.databases));
    await scheduler.run(runScenario).catch((cause) => {
      throw new Error(`Seed ${seed} threw in ${scheduler.currentProcess.name} at ${scheduler.elapsedMs} ms.`, {
        cause,
      });
    });
  }
  const events = history.checkLog();
  violations.push(...(await checkReplay(cluster, events)));
  const { checkpoint } = journal.getTable("head").get(0)!;
  const logHash = hash("sha256", [...history.lostLines, ...history.lines, checkpoint].join("\n"));
  return { seed, logHash, faultCounts: network.faultCounts, eventCounts: countEvents(events), violations };
}
