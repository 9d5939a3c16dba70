import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import type pg from "pg";
import { CheckpointWitness } from "../../app/journal/witness.ts";
import type { AuditStore } from "../../audit-store/store/store.ts";
import { openKeys } from "../../identity/index.ts";
import { LogClock } from "../../journal/clock/log-clock.ts";
import { probeCommit } from "../../journal/commit-probe.ts";
import { readHead, type Head } from "../../journal/head.ts";
import { formatLossMessage } from "../../journal/loss/loss-guard.ts";
import { readKafkaSettings } from "../../kafka/settings.ts";
import { createSigner } from "../../merkle/index.ts";
import { formatUnwritableMessage, listCheckpointDirectories } from "../../server/checkpoint-directories.ts";
import type { Config } from "../../server/config.ts";
import { getErrorMessage } from "../../shared/errors.ts";
import { createFailure, createOkResult, createWarning, type CheckResult } from "./finding.ts";

/** Whether `directory` is writable, or can be created. */
function isWritable(directory: string): boolean {
  if (!existsSync(directory)) return dirname(directory) !== directory && isWritable(dirname(directory));
  try {
    accessSync(directory, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** `origin` is the log's name in the local keys, or undefined if there are none. */
export async function* checkJournal(
  journal: pg.Pool,
  store: AuditStore,
  config: Config,
  origin: string | undefined,
): AsyncGenerator<CheckResult> {
  const { head, clock } = await readLogClock(journal);
  const clockProblem = clock.findProblem();
  yield clockProblem
    ? createFailure(clockProblem.message)
    : createOkResult("The database's clock agrees with log time.");

  const { durable, fallback } = listCheckpointDirectories(config);
  if (origin !== undefined && !durable.some(isWritable)) yield createWarning(formatUnwritableMessage(durable));
  const witness = new CheckpointWitness({
    journal,
    store,
    origin: origin ?? "",
    keys: origin === undefined ? [] : createSigner(origin, openKeys(config.WARDEN_HOME).logKeys).verifierKeys,
    kafka: readKafkaSettings(config),
    directories: [...durable, ...fallback],
    files: [],
    exportDirectory: config.WARDEN_CHECKPOINT_DIR,
  });
  const loss = head.status.loss ?? (await witness.compare()).loss;
  yield loss ? createFailure(formatLossMessage(loss)) : createOkResult("No saved checkpoint shows lost commits.");

  const { rowCount } = await journal.query("SELECT WHERE has_table_privilege('head', 'UPDATE')");
  if (rowCount === 0) {
    yield createWarning("This role cannot commit. Only a relay or an archiver can run with it.");
    return;
  }
  yield await probeCommit(journal).then(
    () => createOkResult("A test commit succeeded."),
    (error: unknown) => createFailure(`Commits are failing: ${getErrorMessage(error)}.`),
  );
}

/** Returns the head, and log time as a replica that started now would compute it. */
export async function readLogClock(journal: pg.Pool): Promise<{ head: Head; clock: LogClock }> {
  const { head, clockMs } = await readHead(journal, Number.MAX_SAFE_INTEGER, []);
  const clock = new LogClock();
  clock.synchronize(head, clockMs);
  return { head, clock };
}
