import { ensureInitialPolicy } from "../app/policy/startup.ts";
import { readBundleFromPath } from "../app/policy/read-bundle.ts";
import { createHttpServer } from "../http/app.ts";
import { createLogger } from "../telemetry/logger.ts";
import { startTracing } from "../telemetry/tracing.ts";
import { startBackgroundTasks } from "./background-tasks.ts";
import { CleanupStack } from "./cleanup-stack.ts";
import type { Config } from "./config.ts";
import { createServices } from "./create-services.ts";
import { startListening } from "./listen.ts";
import { checkLogOrigin } from "./log-origin.ts";
import { formatWelcomeMessage } from "./welcome.ts";

export interface RunningService {
  url: string;
  policy_version: string;
  /** Messages for the operator who started the service. */
  notes: string[];
  stop(): Promise<void>;
}

/** Starts the service. The policy at `policyPath` is published only if the database has no policy yet. */
export async function startService(config: Config, policyPath?: string): Promise<RunningService> {
  const log = createLogger(config.WARDEN_LOG_LEVEL);
  // If startup fails, this stops whatever has already been started.
  await using cleanup = new CleanupStack(log);
  cleanup.defer(await startTracing());
  const shutdown = new AbortController();
  const initialPolicy =
    policyPath === undefined ? undefined : { path: policyPath, bundle: await readBundleFromPath(policyPath) };
  const services = await createServices(config, log, cleanup, shutdown.signal);
  const { isPublished, notes } = await ensureInitialPolicy(services, initialPolicy);
  // Another replica may have written the first event since `createServices` checked.
  await checkLogOrigin(services.pool, services.authenticator.keys.origin, config.WARDEN_HOME);
  for (const note of notes) log.warn(note);
  startBackgroundTasks(services, config, cleanup);

  const url = await startListening(createHttpServer(services), config, cleanup);
  const { version, settings } = services.journal.policy;
  log.info({ url, policy_version: version }, "Serving");
  // The message contains tokens, so it is printed only with the embedded database and never to a deployment's logs.
  if (config.DATABASE_URL === undefined && (isPublished || process.stdout.isTTY)) {
    notes.push(await formatWelcomeMessage(url, services.authenticator.keys, settings));
  }
  const resources = cleanup.move();
  return {
    url,
    policy_version: version,
    notes,
    async stop() {
      log.info("Stopping");
      shutdown.abort();
      await resources.disposeAsync();
    },
  };
}
