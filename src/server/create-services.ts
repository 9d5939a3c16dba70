import type { Logger } from "pino";
import { CheckpointWitness } from "../app/journal/witness.ts";
import { createBundleVerifier } from "../app/policy/bundle-verifier.ts";
import { RefusalRecorder } from "../app/refusals.ts";
import { readPipelineSettings, startPipeline, type PipelineOptions } from "../audit-store/pipeline/index.ts";
import { listEnabledTasks } from "../audit-store/pipeline/tasks.ts";
import { PipelineThread } from "../audit-store/pipeline/thread.ts";
import { SessionStore } from "../http/console/sessions.ts";
import type { Services } from "../http/services.ts";
import { Authenticator, openKeys } from "../identity/index.ts";
import { openFacts } from "../integrations/facts/index.ts";
import { BundleArchive } from "../journal/bundles.ts";
import { LOCK_IDLE_TIMEOUT_MS } from "../journal/head.ts";
import { Journal } from "../journal/journal.ts";
import { PolicyCache } from "../journal/policy-cache.ts";
import { LogSigningKeys } from "../keys/log-signing-keys.ts";
import { loadPolicy } from "../policy/bundle/index.ts";
import { getErrorMessage } from "../shared/errors.ts";
import { Metrics } from "../telemetry/metrics.ts";
import { throttleErrorLog } from "../telemetry/throttle.ts";
import { runInSpan } from "../telemetry/tracing.ts";
import { listCheckpointDirectories, openCheckpointFiles } from "./checkpoint-directories.ts";
import type { CleanupStack } from "./cleanup-stack.ts";
import type { Config } from "./config.ts";
import { checkLogOrigin } from "./log-origin.ts";
import { openStorage } from "./storage.ts";

/** Creates the services in dependency order, and registers the shutdown step of each with `cleanup`. */
export async function createServices(
  config: Config,
  log: Logger,
  cleanup: CleanupStack,
  shutdownSignal: AbortSignal,
): Promise<Services> {
  const keys = openKeys(config.WARDEN_HOME);
  const authenticator = new Authenticator(keys, config);
  const verifyBundleSignature = await createBundleVerifier(config.WARDEN_BUNDLE_KEY);
  const facts = openFacts(
    config,
    (source, detail) => log.warn({ source, detail }, "A fact source failed"),
    (source, query) => runInSpan("warden.fact_source", query, { attributes: { "warden.source": source } }),
  );
  cleanup.defer(() => facts.close());
  const signing = new LogSigningKeys(keys);
  const getSigner: Services["getSigner"] = () => signing.signer;
  const logReloadError = (error: Error): void => log.error({ error: error.message }, "The keys could not be reloaded");
  cleanup.defer(keys.watch(() => signing.updateSigner(), logReloadError));
  const storage = await openStorage(config, log, cleanup);
  const { pool, audit } = storage;
  await checkLogOrigin(pool, keys.origin, config.WARDEN_HOME);
  const pipelineOptions = {
    ...readPipelineSettings(config),
    journal: pool,
    store: audit,
    keys: getSigner().verifierKeys,
    log,
  };
  const witness = new CheckpointWitness({
    ...pipelineOptions,
    origin: keys.origin,
    directories: Object.values(listCheckpointDirectories(config)).flat(),
    files: openCheckpointFiles(config, log, cleanup),
    exportDirectory: config.WARDEN_CHECKPOINT_DIR,
  });

  const metrics = new Metrics();
  const bundles = new BundleArchive(pool);
  const policies = new PolicyCache(async (version) => {
    const bundle = await bundles.fetch(version);
    await verifyBundleSignature(bundle);
    const policy = await loadPolicy(bundle);
    for (const mismatch of facts.findMismatches(policy.settings)) log.warn({ policy_version: version }, mismatch);
    return policy;
  });
  const logCommitError = throttleErrorLog((error) =>
    log.error({ error: getErrorMessage(error) }, "A batch could not be committed"),
  );
  const journal = new Journal({
    pool: storage.openJournalPool({
      max: 1,
      pipeline: true,
      idleTransactionTimeoutMs: LOCK_IDLE_TIMEOUT_MS,
      name: "warden journal",
    }),
    queryPool: pool,
    getSigner,
    policies,
    witness,
    maxQueue: config.WARDEN_MAX_QUEUE,
    maxBacklog: config.WARDEN_MAX_BACKLOG,
    onCommit(events) {
      signing.handleCommittedEvents(events);
      metrics.recordCommit(events);
    },
    onError(error) {
      metrics.commitErrors.inc();
      logCommitError(error);
    },
  });
  cleanup.defer(() => journal.close());
  // The relay must not start before a loss has been recorded in the head, which pauses it. This fails if there is
  // no policy yet, or if its signature has yet to be stored. Startup reports any lasting error.
  const health = await journal.raiseHealthAlerts().catch(() => undefined);
  if (health?.refusal) log.error(health.refusal.message);
  const refusals = new RefusalRecorder(journal);
  cleanup.defer(() => refusals.close());
  const taskOptions: PipelineOptions = {
    ...pipelineOptions,
    alert: (alert) => void journal.submit({ type: "alert", ...alert }).catch(() => undefined),
  };
  const hasTasks = listEnabledTasks(taskOptions).length > 0;
  const pipeline = startPipeline(
    taskOptions,
    hasTasks ? new PipelineThread(taskOptions, storage.poolSettings) : undefined,
  );
  cleanup.defer(() => pipeline.stop());

  const sessions = new SessionStore(pool, keys, config, () => journal.nowMs);
  return {
    log,
    pool,
    journal,
    authenticator,
    sessions,
    getSigner,
    facts,
    bundles,
    policies,
    verifyBundleSignature,
    audit,
    pipeline,
    metrics,
    refusals,
    shutdownSignal,
  };
}
