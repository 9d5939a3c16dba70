#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { getErrorMessage } from "../shared/errors.ts";
import { escapeInvisible } from "../shared/text.ts";
import { registerAgentsCommands } from "./commands/agents.ts";
import { registerApprovalsCommands } from "./commands/approvals.ts";
import { registerAuditCommands } from "./commands/audit.ts";
import { registerConsoleCommand } from "./commands/console.ts";
import { registerDoctorCommand } from "./commands/doctor.ts";
import { registerHoldsCommands } from "./commands/holds.ts";
import { registerInitCommand } from "./commands/init.ts";
import { registerJournalCommands } from "./commands/journal.ts";
import { registerKeysCommands } from "./commands/keys.ts";
import { registerListsCommands } from "./commands/lists.ts";
import { registerMigrateCommand } from "./commands/migrate.ts";
import { registerPipelineCommands } from "./commands/pipeline.ts";
import { registerPolicyCommands } from "./commands/policy.ts";
import { registerProxyCommand } from "./commands/proxy.ts";
import { registerRecordsCommands } from "./commands/records.ts";
import { registerServeCommand } from "./commands/serve.ts";
import { registerStopCommands } from "./commands/stops.ts";
import { registerTokenCommand } from "./commands/token.ts";
import { getExitCode } from "./exit-code.ts";

const { version, description } = createRequire(import.meta.url)("../../package.json") as Record<string, string>;

const program = new Command("warden")
  .description(description ?? "")
  .version(version ?? "")
  .exitOverride()
  .showHelpAfterError("Add --help for usage.")
  .addHelpText(
    "after",
    "\nExit status: 0 on success, 1 on a finding or a refusal, 2 on misuse or when the command could not run.",
  );

// The order of registration is the order in --help.
registerServeCommand(program);
registerListsCommands(program);
registerInitCommand(program);
registerPolicyCommands(program);
registerConsoleCommand(program);
registerApprovalsCommands(program);
registerStopCommands(program);
registerAgentsCommands(program);
registerHoldsCommands(program);
registerAuditCommands(program);
registerRecordsCommands(program);
registerProxyCommand(program);
registerTokenCommand(program);
registerKeysCommands(program);
registerPipelineCommands(program);
registerJournalCommands(program);
registerMigrateCommand(program);
registerDoctorCommand(program);

// EPIPE is not a failure: it means that a reader such as `head` has closed the pipe.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? process.exitCode : 2),
);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    process.exitCode = getExitCode(error);
    const { code = "error", problems } = Object(error) as { code?: string; problems?: unknown };
    const message = getErrorMessage(error);
    if (process.argv.includes("--json"))
      process.stdout.write(`${JSON.stringify({ error: { code, message, problems } })}\n`);
    process.stderr.write(`${message.split("\n").map(escapeInvisible).join("\n")}\n`);
  }
}
