import { setTimeout as sleep } from "node:timers/promises";
import { LeaderTask, type TaskLogger } from "../../db/leader-task.ts";
import type { AlertBody, Envelope, PolicyBody } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import type { StateEntry } from "../../gate/state/entries.ts";
import { isListPath } from "../../policy/bundle/list-files.ts";
import { loadLists } from "../../policy/bundle/lists.ts";
import { computeFingerprint } from "../../policy/bundle/version.ts";
import { escapeInvisible } from "../../shared/text.ts";
import type { Dependencies } from "../dependencies.ts";
import { evaluatePayee } from "./evaluate-lists.ts";
import { selectStoppingMatches, type ListMatch, type PayeeCheck } from "./list-check.ts";
import { rescreenPayees, type NewlyListedPayee } from "./rescreen.ts";

type RescreeningDependencies = Dependencies<"pool" | "journal" | "bundles" | "audit">;
type Publication = Envelope & PolicyBody & StateEntry;

/** The name of the row in `cursors` that has the seq of the last publication whose lists were applied to the log. */
const CURSOR_NAME = "rescreened";
const POLL_MS = 500;
/** Detects a publication that this replica has not loaded, or that was reverted between two polls. */
const FULL_CHECK_MS = 60_000;
/** The pause after each time slice of 3 ms, which leaves three quarters of the event loop to decisions. */
const PAUSE_MS = 9;

function createAlert(finding: NewlyListedPayee, match: ListMatch): AlertBody {
  const { payee, name, allow_count, last_decision } = finding;
  const relation = match.account ? "has the account of" : match.exact ? "has the name of" : "has a name close to";
  const message =
    `The payee ${name === "" ? payee : `${name} (${payee})`} ${relation} ${match.name === "" ? "" : `${match.name}, `}` +
    `entry ${match.id} on the list ${match.list}. Payments allowed before it matched: ${allow_count}. ` +
    `The last decision is ${last_decision}.`;
  const key = `payee_listed ${JSON.stringify([payee, match.list, match.id, match.exact])}`;
  return { type: "alert", kind: "payee_listed", key, message: escapeInvisible(message) };
}

function createPolicyCheck(policy: Policy, accounts: ReadonlyMap<string, string>): PayeeCheck {
  const indexes = { screener: policy, accounts, clearances: policy.settings.clearances };
  return (payee, payeeFact) =>
    selectStoppingMatches(evaluatePayee(payee, payeeFact, indexes), (account) => {
      const [list = "", ...idParts] = accounts.get(account)!.split(":");
      return [{ list, id: idParts.join(":"), name: "", score: 1, exact: true, account }];
    });
}

/** Lists the activations after the event `seq`, newest first, and the one at `seq` if there is one. */
async function listActivationsFrom({ journal }: RescreeningDependencies, seq: number): Promise<Publication[]> {
  const activations: Publication[] = [];
  let before: number | undefined;
  do {
    const page = await journal.list<Publication>({ indexNames: ["policy"], before, limit: 100 });
    activations.push(...page.items.filter((item) => item.state === "active" && item.seq >= seq));
    before = page.next ?? undefined;
  } while (before !== undefined && before > seq);
  return activations;
}

/**
 * If the lists have changed since the last run, screens the payees that were decided before the latest publication and
 * raises an alert for each new match. Returns false if it must be called again, because the audit store is behind.
 */
export async function rescreenPublishedLists(
  dependencies: RescreeningDependencies,
  signal: AbortSignal,
): Promise<boolean> {
  const { pool, journal, bundles, audit } = dependencies;
  const { rows } = await pool.query<{ seq: number }>("SELECT seq FROM cursors WHERE name = $1", [CURSOR_NAME]);
  const cursor = rows[0]?.seq ?? -1;
  const activations = await listActivationsFrom(dependencies, cursor);
  const [latest] = activations;
  if (!latest || latest.seq === cursor) return true;
  const policy = await journal.readActivePolicy();
  if (policy.version !== latest.version || (await audit.readSize()) < latest.seq) return false;

  const bundle = await bundles.fetch(latest.version);
  const hasSameLists = async ({ version }: Publication): Promise<boolean> =>
    computeFingerprint((await bundles.fetch(version)).files, isListPath) ===
    computeFingerprint(bundle.files, isListPath);
  const isUnchanged =
    activations.length === 2 && activations[1]!.seq === cursor && (await hasSameLists(activations[1]!));
  if (!isUnchanged && Object.keys(bundle.files).some(isListPath)) {
    const checkPayee = createPolicyCheck(policy, (await loadLists(bundle)).blocked);
    const pauseRescreening = (): Promise<void> => sleep(PAUSE_MS, undefined, { signal });
    const { payees } = await rescreenPayees(audit.scanEvents(0, latest.seq), checkPayee, pauseRescreening);
    for (const finding of payees) {
      // The gate ignores a repeated key, so an interrupted run can start again from the beginning.
      for (const match of finding.matches) await journal.submit(createAlert(finding, match));
      signal.throwIfAborted();
    }
  }
  await pool.query(
    "INSERT INTO cursors VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET seq = greatest(cursors.seq, $2)",
    [CURSOR_NAME, latest.seq],
  );
  return true;
}

/** Runs `rescreenPublishedLists` on one replica after each publication. */
export function startRescreening(dependencies: RescreeningDependencies, log: TaskLogger): LeaderTask {
  const task = new LeaderTask("rescreening of payees", dependencies.pool, log);
  task.start(async (signal) => {
    let checked = { version: "", atMs: 0 };
    while (!signal.aborted) {
      const { version } = dependencies.journal.policy;
      try {
        const isDue = version !== checked.version || performance.now() - checked.atMs > FULL_CHECK_MS;
        if (isDue && (await rescreenPublishedLists(dependencies, signal)))
          checked = { version, atMs: performance.now() };
      } catch (error) {
        if (!signal.aborted) throw error;
        return;
      }
      task.markHealthy();
      await task.sleep(POLL_MS);
    }
  });
  return task;
}
