import type { Command } from "commander";
import type { ExportFlags } from "../log/export.ts";
import type { VerifyFlags } from "../log/verify.ts";
import { formatExamples, collectValues } from "../options.ts";
import { JSON_OPTION, printResult, type OutputOptions } from "../output.ts";

const KEY_DESCRIPTION =
  "the log's verifier key, or a file of keys; repeatable (default: WARDEN_LOG_KEY, or the local keys)";

async function fetchText(path: string): Promise<string> {
  const { fetchApi } = await import("../api.ts");
  return (await fetchApi("GET", path, { role: "auditor" })).text();
}

export function registerAuditLogCommands(audit: Command): void {
  audit
    .command("export <dir>")
    .description("Write a pack: the events up to now, a signed checkpoint and the policies used")
    .option("--from <time>", 'start of the period: a date, "2026-03-31 02:00", a month, or an age such as 24h')
    .option("--to <time>", "end of the period; a date or a month is inclusive")
    .option("--tz <zone>", "the IANA time zone of --from and --to (default: UTC)")
    .option(
      "--checkpoint <path>",
      "with --from or --to, add a consistency proof for this earlier checkpoint",
      collectValues,
    )
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples("warden audit export pack", "warden audit export q1 --from 2026-01 --to 2026-03"),
    )
    .action(async (directory: string, flags: ExportFlags) =>
      (await import("../log/export.ts")).runExport(directory, flags),
    );

  audit
    .command("verify [dir]")
    .description("Verify a pack, the Kafka topic or the audit store, using only the log's public key")
    .option("--key <key>", KEY_DESCRIPTION, collectValues)
    .option("--kafka", "verify the topic at KAFKA_BROKERS from its first offset")
    .option("--store", "verify the audit store's database")
    .option(
      "--checkpoint <path>",
      "a checkpoint saved outside Warden, or a directory of them; repeatable",
      collectValues,
    )
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden audit verify pack --key log.key",
        "warden audit verify --kafka --key log.key --checkpoint saved",
      ),
    )
    .action(async (directory: string | undefined, flags: VerifyFlags) =>
      (await import("../log/verify.ts")).runVerify(directory, flags),
    );

  audit
    .command("rebuild")
    .description("Rebuild the audit store from the Kafka topic")
    .option("--key <key>", KEY_DESCRIPTION, collectValues)
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples("WARDEN_AUDIT_DATABASE_URL=postgres://db/audit2 warden audit rebuild --key log.key"),
    )
    .action(async (flags: OutputOptions & { key?: string[] }) => (await import("../log/rebuild.ts")).runRebuild(flags));

  audit
    .command("key")
    .description("Print the log's verifier key, which is public")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden audit key > log.key"))
    .action(async (output: OutputOptions) =>
      printResult(output, { key: (await fetchText("/v1/audit/key")).trim() }, ({ key }) => key),
    );

  audit
    .command("checkpoint")
    .description("Print the log's latest signed checkpoint, for storage outside Warden")
    .option("--out <dir>", "write the checkpoint to a new file in this directory")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden audit checkpoint --out saved"))
    .action(async ({ out, json }: OutputOptions & { out?: string }) => {
      const [checkpoint, { parseCheckpoint, toBase64 }, { saveCheckpoint }] = await Promise.all([
        fetchText("/v1/audit/checkpoint"),
        import("../../merkle/index.ts"),
        import("../../audit-store/pipeline/checkpoints.ts"),
      ]);
      const { origin, size, root } = parseCheckpoint(checkpoint);
      const path = out === undefined ? undefined : await saveCheckpoint(out, checkpoint);
      printResult(
        { json },
        { origin, size, root: toBase64(root), checkpoint, path },
        () => path ?? checkpoint.trimEnd(),
      );
    });
}
