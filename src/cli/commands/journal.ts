import type { Command } from "commander";
import { escapeInvisible } from "../../shared/text.ts";
import { formatExamples } from "../options.ts";
import { JSON_OPTION, printResult, type OutputOptions } from "../output.ts";

type Options = OutputOptions & { reason: string; ignoreHostClock?: true };

async function sendAcknowledgement(action: string, options: Options, summary: string): Promise<void> {
  const { callApi } = await import("../api.ts");
  const body = { reason: options.reason, ignore_host_clock: options.ignoreHostClock };
  const event = await callApi<{ id: string; at: string; detail: string }>("POST", `/v1/journal/${action}`, {
    role: "admin",
    body,
  });
  printResult(options, event, () => [
    escapeInvisible(event.detail),
    `${summary} in event ${event.id}, at ${event.at}.`,
  ]);
}

export function registerJournalCommands(program: Command): void {
  const journal = program.command("journal").description("Resume service after lost commits or a change of clock");

  journal
    .command("acknowledge-loss")
    .description("Acknowledge that the database has lost commits. Payments in the lost events can be allowed again")
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples('warden journal acknowledge-loss --reason "Failover; ledger checked"'))
    .action((options: Options) => sendAcknowledgement("acknowledge-loss", options, "The loss was acknowledged"));

  journal
    .command("accept-clock")
    .description("Advance log time to the database's clock. This cannot be undone")
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option("--ignore-host-clock", "advance log time even if the service's host has a different time")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples('warden journal accept-clock --reason "The virtual machine was paused"'))
    .action((options: Options) => sendAcknowledgement("accept-clock", options, "The clock was accepted"));
}
