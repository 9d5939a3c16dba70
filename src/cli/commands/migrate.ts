import type { Command } from "commander";
import { WardenError } from "../../shared/errors.ts";
import { formatExamples } from "../options.ts";
import { JSON_OPTION, printResult, type OutputOptions } from "../output.ts";

interface MigrateOptions extends OutputOptions {
  apiRole?: string;
  relayRole?: string;
  archiverRole?: string;
  keepControls?: boolean;
}

/** Throws if the active policy would keep the controls of an earlier release after the upgrade. */
async function checkControls(journalUrl: string, bundleKeyFile: string | undefined): Promise<void> {
  const [{ openPool }, { findControlsProblem }, { createBundleVerifier }] = await Promise.all([
    import("../../db/database.ts"),
    import("../../app/upgrade/controls.ts"),
    import("../../app/policy/bundle-verifier.ts"),
  ]);
  const verifySignature = await createBundleVerifier(bundleKeyFile);
  const pool = openPool(journalUrl, { max: 1, queryTimeoutMs: 60_000, name: "warden migrate" });
  const problem = await findControlsProblem(pool, verifySignature).finally(() => pool.end());
  if (problem === undefined) return;
  const advice = 'To upgrade first and publish afterwards, run "warden migrate --keep-controls".';
  throw new WardenError("outdated_controls", `Nothing was changed. ${problem} ${advice}`, "conflict");
}

async function runMigrations({
  apiRole,
  relayRole,
  archiverRole,
  keepControls,
  ...output
}: MigrateOptions): Promise<void> {
  const [{ readConfig }, { upgradeDatabases }, { grantPrivileges }, { startEmbedded }] = await Promise.all([
    import("../../server/config.ts"),
    import("../../app/upgrade/upgrade-databases.ts"),
    import("../../db/grants.ts"),
    import("../../db/embedded/index.ts"),
  ]);
  const { DATABASE_URL, WARDEN_AUDIT_DATABASE_URL, WARDEN_BUNDLE_KEY, WARDEN_HOME } = readConfig();
  await using cleanup = new AsyncDisposableStack();
  const journalUrl = DATABASE_URL ?? cleanup.adopt(await startEmbedded(WARDEN_HOME), (server) => server.stop()).url;
  const auditUrl = WARDEN_AUDIT_DATABASE_URL ?? journalUrl;
  if (!keepControls) await checkControls(journalUrl, WARDEN_BUNDLE_KEY);
  const report = await upgradeDatabases({ journalUrl, auditUrl });
  const roles = { api: apiRole, relay: relayRole, archiver: archiverRole };
  const granted = [...new Set(Object.values(roles))].filter((role) => role !== undefined);
  if (granted.length > 0) {
    await grantPrivileges(journalUrl, "journal", roles);
    await grantPrivileges(auditUrl, "audit", roles);
  }
  printResult(output, { ...report, granted }, ({ journal, audit, rebuilt_from_events }) => [
    `Journal: ${journal.length > 0 ? `applied ${journal.join(", ")}` : "up to date"}.`,
    `Audit store: ${audit.length > 0 ? `applied ${audit.join(", ")}` : "up to date"}.`,
    ...(rebuilt_from_events > 0 ? [`State: rebuilt from ${rebuilt_from_events} events.`] : []),
    ...(granted.length > 0 ? [`Granted privileges to ${granted.join(", ")}.`] : []),
  ]);
}

export function registerMigrateCommand(program: Command): void {
  program
    .command("migrate")
    .description(
      "Apply pending journal and audit store migrations, and grant each process's role its minimum privileges",
    )
    .option("--api-role <role>", "the Postgres role of warden serve, run with WARDEN_PIPELINE=none")
    .option("--relay-role <role>", "the role of warden relay, or of a server that relays")
    .option("--archiver-role <role>", "the role of warden archiver, or of a server that archives")
    .option(
      "--keep-controls",
      "migrate even if the live policy cannot get this release's controls until you publish it",
    )
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples("warden migrate --api-role warden_api --relay-role warden_relay --archiver-role warden_archiver"),
    )
    .action(runMigrations);
}
