import type { Command } from "commander";
import { configureServerHeap } from "../../server/heap.ts";
import { formatExamples } from "../options.ts";
import type { OutputOptions } from "../output.ts";
import { JSON_OPTION, printResult } from "../output.ts";

export function registerServeCommand(program: Command): void {
  program
    .command("serve")
    .description("Serve the API and the console. Settings come from the environment: see docs/settings.md")
    .option(
      "--policy <dir>",
      "a policy directory or bundle, published if the database has no policy yet (default: the shipped one)",
    )
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden serve --policy ./policy"))
    .action(async (options: OutputOptions & { policy?: string }) => {
      configureServerHeap();
      const [{ readConfig }, { startService }, { waitForShutdownSignal }] = await Promise.all([
        import("../../server/config.ts"),
        import("../../server/service.ts"),
        import("../../server/shutdown-signal.ts"),
      ]);
      const shutdownRequested = waitForShutdownSignal();
      const service = await startService(readConfig(), options.policy);
      const { url, policy_version, notes } = service;
      printResult(options, { url, policy_version, notes }, () => [
        `Warden is serving ${url} with policy ${policy_version}.`,
        ...notes,
      ]);
      await shutdownRequested;
      await service.stop();
    });
}
