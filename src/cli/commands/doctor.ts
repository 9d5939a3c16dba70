import type { Command } from "commander";
import { escapeInvisible } from "../../shared/text.ts";
import { formatExamples } from "../options.ts";
import type { OutputOptions } from "../output.ts";
import { setFindingExitCode, JSON_OPTION, printResult } from "../output.ts";

async function runDoctor(output: OutputOptions): Promise<void> {
  const findings = await (await import("../doctor/index.ts")).runDiagnostics(process.env);
  const ok = findings.every(({ status }) => status !== "fail");
  printResult(output, { ok, findings }, () =>
    findings.map(({ status, check, message }) =>
      escapeInvisible(`${status.padEnd(4)}  ${check.padEnd(11)}  ${message}`),
    ),
  );
  if (!ok) setFindingExitCode();
}

export function registerDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("Check the settings, keys, databases, broker, sources, webhooks and tools, and suggest fixes")
    .option(...JSON_OPTION)
    .addHelpText("after", `\nRun it with the same environment as the service.\n${formatExamples("warden doctor")}`)
    .action(runDoctor);
}
