import { existsSync } from "node:fs";
import type pg from "pg";
import { AuditStore } from "../../audit-store/store/store.ts";
import { findControlsProblem, readActiveBundle } from "../../app/upgrade/controls.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { describeObserveMode, listObservePeriods } from "../../gate/observe-mode.ts";
import type { Settings } from "../../gate/settings.ts";
import { AUDIT_MIGRATIONS, JOURNAL_MIGRATIONS, openPool } from "../../db/database.ts";
import { readBundleSettings } from "../../policy/diff.ts";
import { readConfig } from "../../server/config.ts";
import type { Config } from "../../server/config.ts";
import { getDataDirectory } from "../../db/embedded/cluster.ts";
import { startEmbedded } from "../../db/embedded/index.ts";
import { findBinaryDirectory, findUnprivilegedAccount } from "../../db/embedded/binaries.ts";
import { CleanupStack } from "../../server/cleanup-stack.ts";
import { createLogger } from "../../telemetry/logger.ts";
import { createBundleVerifier } from "../../app/policy/bundle-verifier.ts";
import { createFailure, createOkResult, createWarning } from "./finding.ts";
import type { Finding, CheckResult } from "./finding.ts";
import { checkJournal } from "./journal.ts";
import { checkKeys, checkSettingNames, checkTools } from "./local.ts";
import { checkDatabase, checkLog } from "./postgres.ts";
import { checkBroker, checkIdentity, checkService, checkSources, checkWebhooks } from "./remote.ts";

type Check<T> = Generator<CheckResult, T> | AsyncGenerator<CheckResult, T>;

/** Runs every check whose prerequisites pass. It creates no keys, database, table or topic, and sends no webhook. */
export async function runDiagnostics(env: NodeJS.ProcessEnv): Promise<Finding[]> {
  const findings: Finding[] = [];

  /** Collects the findings of one check. An error that the check throws becomes its last finding. */
  async function runCheck<T>(check: string, notes: Check<T>): Promise<T | undefined> {
    try {
      for (;;) {
        const next = await notes.next();
        if (next.done) return next.value;
        findings.push({ check, ...next.value });
      }
    } catch (error) {
      for (const line of getErrorMessage(error).split("\n")) findings.push({ check, ...createFailure(line) });
      return undefined;
    }
  }

  await runCheck("tools", checkTools());
  const config = await runCheck("settings", checkSettings(env));
  if (!config) return findings;
  await using cleanup = new CleanupStack(createLogger(config.WARDEN_LOG_LEVEL));

  /** Returns a pool on `databaseUrl` if the database passes its check. */
  async function openCheckedPool(
    check: string,
    databaseUrl: string | undefined,
    migrations: string,
  ): Promise<pg.Pool | undefined> {
    if (databaseUrl === undefined) return undefined;
    const pool = openPool(databaseUrl, { max: 2, name: "warden doctor" });
    cleanup.defer(() => pool.end());
    return (await runCheck(check, checkDatabase(pool, databaseUrl, migrations))) ? pool : undefined;
  }

  const origin = await runCheck("keys", checkKeys(config.WARDEN_HOME));
  const journalUrl =
    config.DATABASE_URL ?? (await runCheck("database", checkEmbeddedDatabase(config.WARDEN_HOME, cleanup)));
  const journalPool = await openCheckedPool("database", journalUrl, JOURNAL_MIGRATIONS);
  const auditUrl = config.WARDEN_AUDIT_DATABASE_URL ?? (journalPool && journalUrl);
  const auditPool = await openCheckedPool("audit store", auditUrl, AUDIT_MIGRATIONS);
  if (journalPool && auditPool) {
    const store = new AuditStore(auditPool);
    await runCheck("log", checkLog(journalPool, store, origin));
    await runCheck("journal", checkJournal(journalPool, store, config, origin));
  }
  if (journalPool) await runCheck("policy", checkPolicy(journalPool, config));
  await runCheck("broker", checkBroker(config));
  await runCheck("identity", checkIdentity(config));
  await runCheck(
    "sources",
    checkSources(config, async () => journalPool && readActiveSettings(journalPool)),
  );
  await runCheck("webhooks", checkWebhooks(config, journalPool));
  await runCheck("service", checkService(config));
  return findings;
}

async function* checkSettings(env: NodeJS.ProcessEnv): AsyncGenerator<CheckResult, Config> {
  yield* checkSettingNames(env);
  const config = readConfig(env);
  await createBundleVerifier(config.WARDEN_BUNDLE_KEY);
  yield createOkResult("The settings are valid.");
  return config;
}

async function* checkEmbeddedDatabase(
  home: string,
  cleanup: CleanupStack,
): AsyncGenerator<CheckResult, string | undefined> {
  if (!existsSync(getDataDirectory(home))) {
    await findBinaryDirectory(home, await findUnprivilegedAccount());
    yield createOkResult(`DATABASE_URL is unset. The first start creates an embedded database in ${home}.`);
    return undefined;
  }
  const embedded = await startEmbedded(home);
  cleanup.defer(() => embedded.stop());
  return embedded.url;
}

async function* checkPolicy(journal: pg.Pool, { WARDEN_BUNDLE_KEY }: Config): AsyncGenerator<CheckResult, void> {
  const problem = await findControlsProblem(journal, await createBundleVerifier(WARDEN_BUNDLE_KEY));
  if (problem !== undefined) yield createFailure(problem);
  const settings = await readActiveSettings(journal);
  const observeWarning = settings && describeObserveMode(listObservePeriods(settings, Date.now()));
  if (observeWarning) yield createWarning(observeWarning);
}

async function readActiveSettings(journal: pg.Pool): Promise<Settings | undefined> {
  const bundle = await readActiveBundle(journal);
  return bundle && readBundleSettings(bundle);
}
