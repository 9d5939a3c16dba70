import type { Command } from "commander";
import { escapeInvisible } from "../../shared/text.ts";
import { formatExamples } from "../options.ts";
import { JSON_OPTION, printResult, type OutputOptions } from "../output.ts";

export function registerRecordsCommands(program: Command): void {
  const records = program.command("records").description("Read and erase the text of prompts, evidence and artifacts");
  const buildRecordPath = (id: string): string => `/v1/records/${encodeURIComponent(id)}`;

  records
    .command("show")
    .description("Print a record's text with invisible characters escaped. --json prints the exact text")
    .argument("<id>", "the record's id, from `warden audit why`")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden records show rec_41_k3f9a2"))
    .action(async (id: string, options: OutputOptions) => {
      const { callApi } = await import("../api.ts");
      const record = await callApi<{ text: string }>("GET", buildRecordPath(id), { role: "auditor" });
      printResult(options, record, ({ text }) => text.replace(/\r\n/g, "\n").replace(/[^\n\t]+/g, escapeInvisible));
    });

  records
    .command("erase")
    .description("Erase a record's text permanently. Its hash stays in the log, and every proof stays valid")
    .argument("<id>", "the record's id")
    .requiredOption("--reason <text>", "the reason, recorded in the audit log")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples('warden records erase rec_41_k3f9a2 --reason "Erasure request 2027-014"'))
    .action(async (id: string, options: OutputOptions & { reason: string }) => {
      const { callApi } = await import("../api.ts");
      const request = { role: "admin" as const, body: { reason: options.reason } };
      const erasure = await callApi<{ id: string; record: string }>("POST", `${buildRecordPath(id)}/erase`, request);
      printResult(options, erasure, () => `Erased the text of ${erasure.record}. The erasure is event ${erasure.id}.`);
    });
}
