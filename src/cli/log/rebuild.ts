import { rebuildStore } from "../../audit-store/pipeline/rebuild.ts";
import { readConfig } from "../../server/config.ts";
import { setFindingExitCode, printResult, createProgressReporter, type OutputOptions } from "../output.ts";
import { resolveVerifierKeys } from "./keys.ts";
import { requireKafka, withAuditStore } from "./sources.ts";

export async function runRebuild(flags: OutputOptions & { key?: string[] }): Promise<void> {
  const config = readConfig();
  const kafka = requireKafka(config);
  const keys = await resolveVerifierKeys(config, flags.key);
  const progressReporter = createProgressReporter("events");
  const rebuilt = await withAuditStore(config, "write", (store) =>
    rebuildStore(store, kafka, keys, (doneCount) => progressReporter.update(doneCount)),
  ).finally(() => progressReporter.end());
  if (rebuilt.quarantined > 0) setFindingExitCode();
  printResult(flags, rebuilt, ({ size, added, quarantined }) => [
    `The audit store has ${size.toLocaleString("en-US")} events, ${added.toLocaleString("en-US")} of them added now.`,
    ...(quarantined > 0
      ? [`Messages left out as unsigned: ${quarantined}. They are in the table audit_quarantine.`]
      : []),
  ]);
}
