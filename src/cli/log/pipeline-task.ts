import { readPipelineSettings, startPipeline } from "../../audit-store/pipeline/index.ts";
import { readConfig } from "../../server/config.ts";
import { CleanupStack } from "../../server/cleanup-stack.ts";
import { waitForShutdownSignal } from "../../server/shutdown-signal.ts";
import { createLogger } from "../../telemetry/logger.ts";
import { printResult, type OutputOptions } from "../output.ts";
import { openStorage } from "../../server/storage.ts";
import { resolveVerifierKeys } from "./keys.ts";
import { requireKafka } from "./sources.ts";

/** Runs the relay or the archiver as a standalone process until SIGTERM or SIGINT. */
export async function runPipelineTask(
  taskName: "relay" | "archiver",
  flags: OutputOptions & { key?: string[] },
): Promise<void> {
  const config = readConfig();
  if (taskName === "relay") requireKafka(config);
  const settings = readPipelineSettings(config);
  // The relay verifies no signatures, so it needs no keys.
  const keys = taskName === "archiver" ? await resolveVerifierKeys(config, flags.key) : [];
  const log = createLogger(config.WARDEN_LOG_LEVEL);
  await using cleanup = new CleanupStack(log);
  const shutdownRequested = waitForShutdownSignal();
  const { pool, audit } = await openStorage(config, log, cleanup);
  const pipeline = startPipeline({ ...settings, journal: pool, store: audit, keys, log, tasks: [taskName] });
  cleanup.defer(() => pipeline.stop());
  const topic = settings.kafka?.topic ?? null;
  printResult(flags, { running: taskName, topic }, () => `The ${taskName} is running on ${topic ?? "the outbox"}.`);
  await shutdownRequested;
}
