import type { Command } from "commander";
import { formatExamples, collectValues } from "../options.ts";
import { JSON_OPTION, type OutputOptions } from "../output.ts";

const STANDBY_HELP = "Several instances may run: one is the leader, and the others are standbys.";

export function registerPipelineCommands(program: Command): void {
  program
    .command("relay")
    .description("Publish events from the outbox to Kafka, as a separate process")
    .option(...JSON_OPTION)
    .addHelpText("after", `\n${STANDBY_HELP}\n${formatExamples("KAFKA_BROKERS=localhost:9092 warden relay")}`)
    .action(async (flags: OutputOptions) => (await import("../log/pipeline-task.ts")).runPipelineTask("relay", flags));
  program
    .command("archiver")
    .description("Copy events from Kafka or the outbox to the audit store, as a separate process")
    .option(
      "--key <key>",
      "the log's verifier key, or a file of keys (default: WARDEN_LOG_KEY, or the local keys)",
      collectValues,
    )
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      `\n${STANDBY_HELP}\n${formatExamples("KAFKA_BROKERS=localhost:9092 warden archiver --key log.key")}`,
    )
    .action(async (flags: OutputOptions & { key?: string[] }) =>
      (await import("../log/pipeline-task.ts")).runPipelineTask("archiver", flags),
    );
}
