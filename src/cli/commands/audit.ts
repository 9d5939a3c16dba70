import { Option, type Command } from "commander";
import type { DriftReport } from "../../analysis/drift/schema.ts";
import type { ObservedReport } from "../../analysis/observed/schema.ts";
import type { Explanation } from "../../audit/explain/schema.ts";
import type { ReconcileFlags } from "../audit/reconcile.ts";
import type { ReplayFlags } from "../audit/replay.ts";
import type { Filters } from "../audit/search.ts";
import { formatExamples, collectValues, parsePositiveInteger, toQueryParameters } from "../options.ts";
import { setFindingExitCode, JSON_OPTION, printResult, type OutputOptions } from "../output.ts";
import { registerAuditLogCommands } from "./audit-log.ts";

const TIME_ZONE_FLAG = "--tz <zone>";

function registerWhyCommand(audit: Command): void {
  audit
    .command("why <ref>")
    .description("Explain a call, given its ledger reference, decision id or approval id")
    .option(TIME_ZONE_FLAG, "show times in this IANA time zone (default: the policy's)")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden audit why LED-20417 --tz Europe/London"))
    .action(async (ref: string, { tz, ...output }: OutputOptions & { tz?: string }) => {
      const [{ callApi }, { formatExplanation }, { checkZone }] = await Promise.all([
        import("../api.ts"),
        import("../../audit/explain/text.ts"),
        import("../../audit/query/time.ts"),
      ]);
      const zone = tz === undefined ? undefined : checkZone(tz);
      const explanation = await callApi<Explanation>("GET", "/v1/audit/why", { role: "auditor", query: { ref } });
      printResult(output, explanation, () => formatExplanation(explanation, zone));
    });
}

function registerSearchCommand(audit: Command): void {
  type Flags = OutputOptions & { csv?: boolean; count?: boolean; format: string; limit?: number };
  audit
    .command("search")
    .description("Search decisions or other events. Repeat a filter to match any of its values")
    .option("--from <time>", 'start of the period: a date, "2026-03-31 02:00", a month, or an age such as 24h')
    .option("--to <time>", "end of the period; a date or a month is inclusive")
    .option(TIME_ZONE_FLAG, "the IANA time zone for input and output (default: UTC)")
    .option("--agent <name>", "by this agent", collectValues)
    .option("--person <name>", "calls with this principal, or other events by this user", collectValues)
    .option("--run <id>", "in this run", collectValues)
    .option("--tool <name>", "of this tool", collectValues)
    .option("--outcome <outcome>", "allow, deny, review or duplicate", collectValues)
    .option("--observed <outcome>", "allowed in observe mode instead of deny or review", collectValues)
    .option("--reason <code>", "with this reason, such as budget_exceeded", collectValues)
    .option("--payee <payee>", "to this full account or name, ignoring spacing and case", collectValues)
    .option("--ledger-ref <ref>", "results with this ledger reference, ignoring spacing and case", collectValues)
    .option("--currency <code>", "in this currency", collectValues)
    .option("--amount <decimal>", "of exactly this amount")
    .option("--min-amount <decimal>", "of at least this amount")
    .option("--max-amount <decimal>", "of at most this amount")
    .option("--policy-version <version>", "under this policy", collectValues)
    .option(
      "--type <type>",
      "result, return, correction, approval, refusal, stop, policy, alert and so on, or all (default: decision)",
      collectValues,
    )
    .addOption(new Option("--order <order>", "which events to list first").choices(["newest", "oldest"]))
    .option("--limit <n>", "the maximum number of events (default: 50 in a table, otherwise all)", parsePositiveInteger)
    .addOption(
      new Option("--count", "print only the number of matches").conflicts(["csv", "format", "limit", "cursor"]),
    )
    .option("--cursor <cursor>", "continue an earlier search")
    .addOption(new Option("--format <format>", "the output format").choices(["table", "jsonl", "csv"]).default("table"))
    .addOption(new Option("--json", "write each event as a line of JSON").conflicts(["csv", "format"]))
    .addOption(new Option("--csv", "write CSV that is safe to open in a spreadsheet").conflicts("format"))
    .addHelpText(
      "after",
      formatExamples(
        'warden audit search --from "2026-03-31 00:00" --to "2026-03-31 06:00" --tz America/New_York --outcome allow',
        "warden audit search --from 2026-01 --to 2026-03 --currency USD --min-amount 1000 --csv > q1.csv",
      ),
    )
    .action(async ({ json, csv, count, format, limit, ...flags }: Flags) => {
      const filters = toQueryParameters(flags as Filters);
      const { countMatches, runSearch } = await import("../audit/search.ts");
      if (count) return printResult({ json }, await countMatches(filters), ({ total }) => String(total));
      await runSearch(filters, json ? "jsonl" : csv ? "csv" : format, limit);
    });
}

function registerReplayCommand(audit: Command): void {
  audit
    .command("replay [dir]")
    .description("Re-evaluate every event in a pack or the Kafka topic, and show differences from the log")
    .option("--kafka", "read the topic at KAFKA_BROKERS instead of a pack")
    .option(
      "--bundles <dir>",
      "a directory of policy bundles, or a pack (default: the pack's or the service's bundles)",
    )
    .option(
      "--key <key>",
      "with --kafka, the log's verifier key, or a file of keys (default: as for verify)",
      collectValues,
    )
    .option("--limit <n>", "the maximum number of differences to list", parsePositiveInteger, 100)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples("warden audit replay pack", "warden audit replay --kafka --bundles bundles --key log.key"),
    )
    .action(async (directory: string | undefined, flags: ReplayFlags) => {
      await (await import("../audit/replay.ts")).runReplay(directory, flags);
    });
}

function registerReconcileCommand(audit: Command): void {
  audit
    .command("reconcile <files...>")
    .description("Compare statements (camt, MT940, MT942, BAI2, OFX, CSV or .xlsx) with the allowed payments")
    .option("--pack <dir>", "read decisions from a pack instead of the service")
    .addOption(
      new Option("--resolve-holds", "record the results and returns that the files prove (admin)").conflicts("pack"),
    )
    .option("--from <time>", "expect payments allowed from this date or time (default: the file's first day)")
    .option("--to <time>", "expect payments allowed up to this date or time (default: the file's last day)")
    .option(TIME_ZONE_FLAG, "the IANA time zone of the file's dates (default: UTC, with a tolerance for other zones)")
    .option(
      "--days <n>",
      "the maximum days from decision to booking for a payment with no reference",
      parsePositiveInteger,
      5,
    )
    .option("--account <account>", "expect only the allows that pay from this account")
    .option("--currency <code>", "the currency of rows that specify none")
    .addOption(
      new Option("--payments <side>", "which rows are outgoing payments").choices([
        "debit",
        "credit",
        "negative",
        "positive",
      ]),
    )
    .addOption(new Option("--decimal <mark>", "the decimal mark").choices(["point", "comma"]))
    .addOption(new Option("--date-order <order>", "how to read 01/02/2026").choices(["dmy", "mdy"]))
    .option("--encoding <name>", "the file's encoding, such as windows-1252 (default: detected)")
    .option("--column <column=heading>", "map a column to an unrecognized heading, such as amount=Net", collectValues)
    .option(...JSON_OPTION)
    .addOption(new Option("--csv", "write the findings as CSV").conflicts("json"))
    .addHelpText("after", formatExamples("warden audit reconcile march.csv --tz Europe/Berlin --account ops"))
    .action(async (files: string[], flags: ReconcileFlags) => {
      await (await import("../audit/reconcile.ts")).runReconcile(files, flags);
    });
}

function registerDriftCommand(audit: Command): void {
  audit
    .command("drift")
    .description("Show each tool's weekly deny and review rates, and the causes of any increase")
    .option("--weeks <n>", "the number of weeks", parsePositiveInteger, 8)
    .option("--to <date>", "any date in the final week (default: today)")
    .option("--tool <name>", "only this tool, with each agent's rate")
    .option(TIME_ZONE_FLAG, "the IANA time zone of the weeks (default: the policy's)")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden audit drift --tool transfers.create --weeks 12"))
    .action(async ({ json, ...query }: OutputOptions & { weeks: number; to?: string; tool?: string; tz?: string }) => {
      const [{ callApi }, { formatDriftReport }] = await Promise.all([
        import("../api.ts"),
        import("../audit/drift.ts"),
      ]);
      const report = await callApi<DriftReport>("GET", "/v1/audit/drift", { role: "auditor", query });
      if (report.rises.length > 0) setFindingExitCode();
      printResult({ json }, report, formatDriftReport);
    });
}

function registerObservedCommand(audit: Command): void {
  audit
    .command("observed")
    .description("Show what enforcement would have stopped in observe mode, by tool, reason and value")
    .option("--from <time>", "start of the period: a date, time, month, or age such as 7d (default: the first event)")
    .option("--to <time>", "end of the period; a date or a month is inclusive (default: now)")
    .option(TIME_ZONE_FLAG, "the IANA time zone of --from and --to (default: UTC)")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden audit observed --from 7d"))
    .action(async ({ json, ...query }: OutputOptions & { from?: string; to?: string; tz?: string }) => {
      const [{ callApi }, { formatObservedReport }] = await Promise.all([
        import("../api.ts"),
        import("../audit/observed.ts"),
      ]);
      const report = await callApi<ObservedReport>("GET", "/v1/audit/observed", { role: "auditor", query });
      printResult({ json }, report, formatObservedReport);
    });
}

export function registerAuditCommands(program: Command): void {
  const audit = program.command("audit").description("Search, explain, export, verify, replay and reconcile the log");
  registerWhyCommand(audit);
  registerSearchCommand(audit);
  registerAuditLogCommands(audit);
  registerReplayCommand(audit);
  registerReconcileCommand(audit);
  registerDriftCommand(audit);
  registerObservedCommand(audit);
}
