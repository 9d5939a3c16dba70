import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { createRandom } from "../support/random.ts";
import type { Broker } from "../support/kafka.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startCluster, type Cluster, type ClusterOptions } from "./cluster.ts";
import {
  waitUntilArchived,
  ARCHIVING_FAULTS,
  FAULTS,
  waitUntilServing,
  SERVING_FAULTS,
  type FaultKind,
  type FaultContext,
} from "./faults.ts";
import { startLoad, type Load } from "./load.ts";
import {
  BUDGETS,
  checkResponseInvariants,
  checkLogInvariants,
  checkRecordInvariants,
  getPaymentKey,
  type Violation,
} from "./model.ts";

const MAX_INJECTION_ATTEMPTS = 10;
/**
 * The responses that outages, advancing time and races between correct callers can cause. An approval is replaced if its
 * agent is degraded before the redemption. Any other response is a defect in Warden.
 */
const EXPECTED_RESPONSE_KINDS =
  /^(200 ok|no response|400 invalid_request|503 (unavailable|overloaded)|409 (not_degraded|approval_(approved|used|replaced|expired)))$/;
/** After a loss, callers also name decisions and approvals that no longer exist. */
const LOSS_RESPONSE_KINDS = /^(503 commits_lost|404 \w+_not_found)$/;
/** Run it in a plan of its own: the topic then has two histories, so the checks of the topic are omitted. */
export const LOSS_FAULT = "fail over and lose commits";

export interface FaultRunOptions extends ClusterOptions {
  kafka: Broker;
  seed: number;
  /** How many times to inject each kind of fault. */
  plan: Partial<Record<FaultKind, number>>;
  /** The load runs at least this long. */
  minDurationMs?: number;
  /** The timeout for the audit store to catch up at the end. */
  catchUpTimeoutMs?: number;
  onFault?(kind: FaultKind, recoveryMs: number): void;
}

export type Report = Awaited<ReturnType<typeof runFaultPlan>>;

/** Runs load against a new cluster while injecting the faults in `options.plan`, then runs the invariant checkers. */
export async function runFaultPlan(options: FaultRunOptions) {
  const cluster = await startCluster(options.kafka, options);
  const load = startLoad(cluster.replicas, options.seed);
  try {
    const { recoveries, breaches: violations } = await injectFaults(cluster, load, options).finally(load.stop);
    await waitUntilArchived(cluster, options.catchUpTimeoutMs).catch(() =>
      violations.push(["service", "the audit store never caught up"]),
    );
    const events: any[] = [];
    for await (const event of new AuditStore(cluster.pool).scanEvents()) events.push(event);

    const hasLoss = LOSS_FAULT in options.plan;
    const unexpectedKinds = Object.keys(load.responseCounts).filter(
      (responseKind) =>
        !EXPECTED_RESPONSE_KINDS.test(responseKind) && !(hasLoss && LOSS_RESPONSE_KINDS.test(responseKind)),
    );
    const violationsByChecker: Record<string, Violation[]> = {
      "model of the responses": [...checkResponseInvariants(load.observed)],
      "model of the records": [...checkRecordInvariants(load.observed, events)],
      "model of the log": [...checkLogInvariants(events)],
      ...(await runAuditCommands(cluster, events.length, violations.length === 0, hasLoss)),
      service: [
        ...violations,
        ...cluster.crashes.map((crash): Violation => ["service", crash]),
        ...unexpectedKinds.map((responseKind): Violation => [
          "service",
          `${load.responseCounts[responseKind]} requests ended in ${responseKind}`,
        ]),
      ],
    };
    const { responseCounts } = load;
    const counts = { events: events.length, decisionCount: load.observed.decisions.length };
    return {
      violationsByChecker,
      recoveries,
      responseCounts,
      ...counts,
      contention: countContention(load, events),
    };
  } finally {
    await cluster.stop();
  }
}

/** Runs two fault sequences concurrently, so that serving faults and archiving faults overlap. */
async function injectFaults(cluster: Cluster, load: Load, { seed, plan, minDurationMs = 0, onFault }: FaultRunOptions) {
  const recoveries: Partial<Record<FaultKind, number[]>> = {};
  const violations: Violation[] = [];
  const clock = { offsetMs: 0 };

  async function runFaultSequence(
    sequenceIndex: number,
    kinds: FaultKind[],
    waitForRecovery: (context: FaultContext) => Promise<unknown>,
  ) {
    const [nextSortKey, random] = [
      createRandom(seed * 1000 + 500 + sequenceIndex),
      createRandom(seed * 1000 + 600 + sequenceIndex),
    ];
    const context = { cluster, load, clock, randomInt: (end: number) => Math.floor(random() * end) };
    const schedule = kinds.flatMap((kind) =>
      Array.from({ length: plan[kind] ?? 0 }, () => ({ kind, sortKey: nextSortKey() })),
    );
    for (const { kind } of schedule.sort((a, b) => a.sortKey - b.sortKey)) {
      if (violations.length > 0) return;
      try {
        for (let attempt = 1, hadEffect = false; !hadEffect; attempt++) {
          if (attempt > MAX_INJECTION_ATTEMPTS)
            throw new Error(`the fault had no observable effect in ${MAX_INJECTION_ATTEMPTS} attempts`);
          await sleep(200 + context.randomInt(600));
          hadEffect = await FAULTS[kind](context);
          const faultEndMs = performance.now();
          await waitForRecovery(context);
          if (!hadEffect) continue;
          const ms = Math.round(performance.now() - faultEndMs);
          (recoveries[kind] ??= []).push(ms);
          onFault?.(kind, ms);
        }
      } catch (error) {
        violations.push(["service", `${kind}: ${(error as Error).message} ${(error as Error).cause ?? ""}`]);
      }
    }
  }

  await Promise.all([
    runFaultSequence(0, Object.keys(SERVING_FAULTS) as FaultKind[], (context) =>
      Promise.all([waitUntilServing(context, 0), waitUntilServing(context, 1)]),
    ),
    runFaultSequence(1, Object.keys(ARCHIVING_FAULTS) as FaultKind[], () => waitUntilArchived(cluster)),
    sleep(minDurationMs),
  ]);
  return { recoveries, breaches: violations };
}

/**
 * Each command must exit with 0 and read `size` events. An export waits for the store, so it runs only if `isCaughtUp`.
 */
async function runAuditCommands(
  cluster: Cluster,
  size: number,
  isCaughtUp: boolean,
  hasLoss: boolean,
): Promise<Record<string, Violation[]>> {
  const [directory, service] = [createScratchDirectory(), cluster.replicas[0]!];
  const pack = join(directory, "pack");
  async function runAuditCommand(command: string): Promise<[string, Violation[]]> {
    const args = command.split(" ").map((word) => (word === "PACK" ? pack : word));
    const { status, stdout, stderr } = await service.runCli(["audit", ...args, "--json"]);
    const report = JSON.parse(stdout || "{}");
    const eventCount = report.proven?.events ?? report.events;
    const firstFinding = JSON.stringify((report.faults ?? report.differences)?.[0]) ?? stdout + stderr;
    const hasPassed = status === 0 && eventCount >= size;
    return [
      `audit ${command}`,
      hasPassed ? [] : [["record", `exit ${status} after ${eventCount} of ${size} events: ${firstFinding}`]],
    ];
  }
  const exported = isCaughtUp ? [await runAuditCommand("export PACK")] : [];
  const commands = [
    "verify --store",
    ...(hasLoss ? [] : ["verify --kafka"]),
    ...(isCaughtUp ? ["verify PACK", "replay PACK"] : ["replay --kafka"]),
  ];
  const results = await Promise.all(commands.map(runAuditCommand)).finally(() =>
    rmSync(directory, { recursive: true }),
  );
  return Object.fromEntries([...exported, ...results]);
}

/**
 * Counts the contention scenarios that occurred. A run without violations is meaningful only if each count is positive.
 */
function countContention({ observed }: Load, events: any[]): Record<string, number> {
  const workerDecisions = observed.decisions.filter(({ payment }) => payment.agent.startsWith("agent-"));
  const raced = [...Map.groupBy(workerDecisions, ({ payment }) => getPaymentKey(payment)).values()].filter(
    (decisions) =>
      decisions.some(
        ({ response, replica }) =>
          response.original?.state === "in_flight" &&
          decisions.some((other) => other.response.id === response.original.id && other.replica !== replica),
      ),
  );
  const denials = BUDGETS.map(({ per }, index) => [
    `denials by the ${per} budget`,
    workerDecisions.filter(({ response }) =>
      response.reasons.some(({ code, ref }: any) => code === "budget_exceeded" && Number(ref) === index),
    ).length,
  ]);
  return {
    allows: workerDecisions.filter(({ response }) => response.outcome === "allow").length,
    ...Object.fromEntries(denials),
    "keys refused on one replica while in flight on the other": raced.length,
    "approvals used": events.filter(({ outcome, approval }) => outcome === "allow" && approval).length,
    "holds released": events.filter(({ status, repeat }) => status === "failed" && !repeat).length,
    "allows resent": events.filter(({ type }) => type === "resend").length,
  };
}
