import { startShadowSupervisor } from "../analysis/backtest/shadow.ts";
import { watchDrift } from "../analysis/drift/watcher.ts";
import { startRescreening } from "../app/screening/rescreen-published.ts";
import { readApproval } from "../gate/commands/approvals.ts";
import { listObservePeriods } from "../gate/observe-mode.ts";
import type { Services } from "../http/services.ts";
import { startNotifier, getWebhookBacklog } from "../integrations/webhooks/index.ts";
import { Election } from "../journal/forwarding/election.ts";
import { countIndexEntries } from "../journal/index-queries.ts";
import { startMaintenance } from "../journal/maintenance.ts";
import { getErrorMessage } from "../shared/errors.ts";
import { RELEASE } from "../shared/release.ts";
import { registerDriftGauges, registerStateGauges, type GaugeReaders } from "../telemetry/gauges.ts";
import { throttleErrorLog } from "../telemetry/throttle.ts";
import type { CleanupStack } from "./cleanup-stack.ts";
import { isWildcardAddress, type Config } from "./config.ts";

/** Tests for drift every `intervalS` seconds, records its alerts and updates the drift gauges. */
function startDriftMonitor({ audit, journal, metrics, log }: Services, intervalS: number): { stop(): Promise<void> } {
  const setDriftGauges = registerDriftGauges(metrics);
  return watchDrift({
    store: audit,
    intervalMs: intervalS * 1000,
    getTimeZone: () => journal.policy.settings.calendar.time_zone,
    submitAlert: (command) => journal.submit(command),
    onError: (error) => log.warn({ err: error }, "The drift test failed"),
    onReport({ tools }) {
      const samples = tools.flatMap(({ tool, weeks }) => {
        const currentWeek = weeks.at(-1)!;
        return (["deny", "review"] as const).map((outcome) => ({
          tool,
          outcome,
          rate: currentWeek[`${outcome}_rate`],
          hasIncreased: currentWeek.rose.includes(outcome),
        }));
      });
      setDriftGauges(samples);
    },
  });
}

function createGaugeReaders({ journal, pool, pipeline }: Services): GaugeReaders {
  return {
    warden_webhook_wait_seconds: async () =>
      Math.max(
        0,
        ...(await getWebhookBacklog({ pool, getNowMs: () => journal.nowMs })).map(({ oldest_s }) => oldest_s),
      ),
    warden_forwarding: () => Number(journal.isFollower),
    warden_queue_length: () => journal.queuedJobCount,
    warden_audit_lag_events: () => journal.backlog,
    warden_pending_approvals: () => countIndexEntries(pool, "approval.pending"),
    warden_unresolved_holds: () => countIndexEntries(pool, "hold.unresolved"),
    warden_degraded_agents: () => countIndexEntries(pool, "agent.degraded"),
    warden_quarantined_messages: async () => (await pipeline.readLag()).quarantined,
    warden_log_conflicts: async () => (await pipeline.readLag()).conflicts,
    warden_commits_lost: async () => Number((await journal.readHealth()).loss !== undefined),
    warden_clock_skew_seconds: async () => ((await journal.readHealth()).clockProblem?.skewMs ?? 0) / 1000,
    warden_observe_mode: () => Math.min(1, listObservePeriods(journal.policy.settings, Date.now()).length),
    warden_stops: () => countIndexEntries(pool, "stop"),
  };
}

/** Takes part in the election of the leader. The embedded database has one replica, which needs none. */
function startElection({ journal, pool, log, authenticator }: Services, config: Config): Election | undefined {
  if (config.WARDEN_FORWARDING === "off" || config.DATABASE_URL === undefined) return undefined;
  const host = config.WARDEN_PEER_HOST ?? (isWildcardAddress(config.WARDEN_HOST) ? undefined : config.WARDEN_HOST);
  // A replica of another release may prepare calls differently. It gets another key, and so commits its own.
  const deriveKey = (leaderPid: number): Buffer =>
    authenticator.keys.deriveSecret(`forwarding ${RELEASE} ${leaderPid}`);
  return new Election({ journal, pool, log, address: { host, port: config.WARDEN_PEER_PORT }, deriveKey });
}

/** Starts the election, journal maintenance, webhook delivery, shadow evaluation and drift tests, and registers the gauges. */
export function startBackgroundTasks(services: Services, config: Config, cleanup: CleanupStack): void {
  const { journal, pool, audit, log, metrics, getSigner } = services;
  const election = startElection(services, config);
  cleanup.defer(() => election?.stop());
  const maintenance = startMaintenance({
    journal,
    pool,
    heartbeatMs: config.WARDEN_HEARTBEAT_S * 1000,
    getVerifierKeys: () => getSigner().verifierKeys,
    onError: (error) => log.warn({ error: getErrorMessage(error) }, "Journal maintenance failed and will be retried"),
  });
  cleanup.defer(() => maintenance.stop());
  const notifier = startNotifier({
    queue: { pool, getNowMs: () => journal.nowMs },
    log,
    config,
    findApproval: (id) => journal.read((context) => readApproval(context, id)),
    submitAlert: (alert) => journal.submit(alert),
  });
  cleanup.defer(() => notifier.stop());
  const onError = throttleErrorLog((error) => log.warn({ error: getErrorMessage(error) }, "Shadow evaluation failed"));
  cleanup.defer(startShadowSupervisor({ pool, auditPool: audit.pool, onError }));
  const driftMonitor = startDriftMonitor(services, config.WARDEN_DRIFT_EVERY_S);
  cleanup.defer(() => driftMonitor.stop());
  const rescreening = startRescreening(services, log);
  cleanup.defer(() => rescreening.stop());
  registerStateGauges(metrics, createGaugeReaders(services));
}
