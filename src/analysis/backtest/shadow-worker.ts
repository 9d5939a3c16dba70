import { once } from "node:events";
import { constants, setPriority } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage } from "../../shared/errors.ts";
import { BundleArchive } from "../../journal/bundles.ts";
import { openPool } from "../../db/database.ts";
import { loadPolicy } from "../../policy/bundle/index.ts";
import { computeValidationHash, readBundleSettings } from "../../policy/diff.ts";
import { AuditStore } from "../../audit-store/store/store.ts";
import { Backtest } from "./backtest.ts";
import { openSnapshot } from "./database-snapshot.ts";
import type { ShadowJob, ShadowMessage } from "./shadow.ts";

const POLL_INTERVAL_MS = 250;
/** The maximum number of events processed between two reports. */
const REPORT_INTERVAL_EVENTS = 50_000;

function sendMessage(message: ShadowMessage): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}

async function followLog({ journalUrl, auditUrl, version, fromSeq }: ShadowJob): Promise<never> {
  const options = { max: 1, name: "warden shadow", queryTimeoutMs: 60_000 };
  const pool = openPool(journalUrl, options);
  const bundles = new BundleArchive(pool);
  const store = new AuditStore(openPool(auditUrl, options));
  const draft = await loadPolicy(await bundles.fetch(version));
  const session = new Backtest({
    draft,
    fromSeq,
    snapshot: await openSnapshot(pool, fromSeq),
    loadSettings: async (pastVersion) => readBundleSettings(await bundles.fetch(pastVersion)),
    loadChecksKey: async (policyVersion) => computeValidationHash(await bundles.fetch(policyVersion)),
  });
  for (let reportedPosition = -1; ;) {
    // Wait out a database outage: a restart would read the whole period again.
    const size = await store.readSize().catch(() => 0);
    if (size > session.position)
      await session.processEvents(store.scanEvents(session.position, session.position + REPORT_INTERVAL_EVENTS));
    if (session.position !== reportedPosition)
      await sendMessage({
        position: (reportedPosition = session.position),
        report: JSON.stringify(session.buildReport()),
      });
    if (session.position >= size) await sleep(POLL_INTERVAL_MS);
  }
}

setPriority(constants.priority.PRIORITY_LOW);
// Ctrl-C signals the whole process group. The service stops this process itself, and would report an exit as a crash.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => undefined);
process.on("disconnect", () => process.exit());
const [job] = (await once(process, "message")) as [ShadowJob];
await followLog(job).catch((error: unknown) => sendMessage({ problem: getErrorMessage(error) }));
process.exit(1);
