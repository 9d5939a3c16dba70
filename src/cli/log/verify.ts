import { formatVerdict } from "../../audit/verify/text.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import type { ExternalCheckpoint, Verdict, VerifyOptions } from "../../audit/verify/verdict.ts";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import { readConfig, type Config } from "../../server/config.ts";
import { setFindingExitCode, printResult, createProgressReporter, type OutputOptions, printNote } from "../output.ts";
import { resolveVerifierKeys, readCheckpoints } from "./keys.ts";
import { requireKafka, withAuditStore } from "./sources.ts";

export interface VerifyFlags extends OutputOptions {
  key?: string[];
  checkpoint?: string[];
  kafka?: boolean;
  store?: boolean;
}

/** Lists what this deployment knows of a tail that `store` lacks. An auditor who cannot read the journal gets a warning. */
async function listOwnCheckpoints(
  config: Config,
  store: AuditStore,
  keys: readonly string[],
): Promise<ExternalCheckpoint[]> {
  const hasSeparateStore = config.WARDEN_AUDIT_DATABASE_URL !== undefined;
  if (hasSeparateStore && config.DATABASE_URL === undefined) return [];
  const [{ findMissingTail }, { openPool }, { listCheckpointDirectories }] = await Promise.all([
    import("../../app/audit/missing-tail.ts"),
    import("../../db/database.ts"),
    import("../../server/checkpoint-directories.ts"),
  ]);
  const journal = hasSeparateStore ? openPool(config.DATABASE_URL!, { max: 1, readOnly: true }) : store.pool;
  const directories = Object.values(listCheckpointDirectories(config)).flat();
  const checkpoint = await findMissingTail({ journal, store, keys, directories }).catch((error: unknown) => {
    printNote(`The journal could not be read, so a deleted tail may go undetected: ${getErrorMessage(error)}`);
    return undefined;
  });
  if (hasSeparateStore) await journal.end();
  return checkpoint ? [checkpoint] : [];
}

async function verifySource(
  directory: string | undefined,
  kafka: boolean,
  config: Config,
  options: VerifyOptions,
): Promise<Verdict> {
  if (directory !== undefined) return (await import("../../audit/verify/pack.ts")).verifyPack(directory, options);
  if (kafka) return (await import("../../audit/verify/topic.ts")).verifyTopic(requireKafka(config), options);
  const { verifyStore } = await import("../../audit/verify/store.ts");
  return withAuditStore(config, "read", async (store) => {
    const externalCheckpoints = [
      ...(options.externalCheckpoints ?? []),
      ...(await listOwnCheckpoints(config, store, options.keys)),
    ];
    return verifyStore(store, { ...options, externalCheckpoints });
  });
}

export async function runVerify(directory: string | undefined, flags: VerifyFlags): Promise<void> {
  if ([directory, flags.kafka, flags.store].filter((source) => source !== undefined).length !== 1) {
    throw new WardenError("misuse", "Specify exactly one source to verify: a pack directory, --kafka or --store.");
  }
  const config = readConfig();
  const progressReporter = createProgressReporter("events");
  const verdict = await verifySource(directory, flags.kafka === true, config, {
    keys: await resolveVerifierKeys(config, flags.key),
    externalCheckpoints: await readCheckpoints(flags.checkpoint),
    onProgress: (doneCount, total) => progressReporter.update(doneCount, total),
  }).finally(() => progressReporter.end());
  if (!verdict.ok) setFindingExitCode();
  printResult(flags, verdict, formatVerdict);
}
