import { LRUCache } from "lru-cache";
import { SINGLETON_KEYS } from "../../gate/state/keys.ts";
import { readEntry } from "../../gate/state/state.ts";
import type { PolicyHistoryEntry } from "../../gate/state/entries.ts";
import type { Activation } from "../../policy/base-version.ts";
import { diffBundles, type PolicyDiff } from "../../policy/diff.ts";
import { diffRuleFiles } from "../../policy/rule-diff.ts";
import type { PolicySummary } from "../../policy/summary.ts";
import { WardenError } from "../../shared/errors.ts";
import type { Dependencies } from "../dependencies.ts";

const MAX_DIFF_ROWS = 100;
const HISTORY_PAGE_SIZE = 200;

const diffCache = new LRUCache<string, PolicyDiff>({ max: 200 });

/** Returns the active version, and the proposal that is waiting for a second admin, if any. */
export function getActivePolicyState({
  journal,
}: Dependencies<"journal">): Promise<Pick<PolicySummary, "version" | "proposal">> {
  return journal.read((context) => {
    const proposal = readEntry(context, SINGLETON_KEYS.policy)?.proposal;
    return {
      version: context.policy.version,
      proposal: proposal ? { version: proposal.version, by: proposal.by } : null,
    };
  });
}

/** Returns the most recent activation of a version that starts with `versionPrefix`. */
export async function findLatestActivation(
  { journal }: Dependencies<"journal">,
  versionPrefix = "",
): Promise<Activation> {
  for (let before: number | null | undefined; before !== null;) {
    const page: { items: Activation[]; next: number | null } = await journal.list<PolicyHistoryEntry>({
      indexNames: ["policy"],
      limit: HISTORY_PAGE_SIZE,
      before,
    });
    const activation = page.items.find(({ state, version }) => state === "active" && version.startsWith(versionPrefix));
    if (activation) return activation;
    before = page.next;
  }
  throw new WardenError("unknown_policy", `No version that starts with ${versionPrefix} has been live.`, "not_found");
}

/** Compares two archived versions. `from` defaults to the active version. */
export async function diffPolicyVersions(
  dependencies: Dependencies<"journal" | "bundles">,
  from: string | undefined,
  to: string,
): Promise<PolicyDiff> {
  const { bundles } = dependencies;
  from ??= (await getActivePolicyState(dependencies)).version;
  const cacheKey = `${from} ${to}`;
  const diff =
    diffCache.get(cacheKey) ?? (await diffBundles(await bundles.fetch(from), await bundles.fetch(to), MAX_DIFF_ROWS));
  diffCache.set(cacheKey, diff);
  return diff;
}

/** Like `diffPolicyVersions`, with the changed lines of each rule file. */
export async function diffPolicyFiles(
  dependencies: Dependencies<"journal" | "bundles">,
  from: string | undefined,
  to: string,
): Promise<PolicyDiff & { rules: ReturnType<typeof diffRuleFiles> }> {
  const { bundles } = dependencies;
  const diff = await diffPolicyVersions(dependencies, from, to);
  return { ...diff, rules: diffRuleFiles(await bundles.fetch(diff.from), await bundles.fetch(diff.to)) };
}

type HistoryItem = PolicyHistoryEntry & { changes?: string[] };

/** Lists one page of activations and proposals, newest first. With `query.changes`, each says what it changed. */
export async function listPolicyHistory(
  dependencies: Dependencies<"journal" | "bundles">,
  query: { limit: number; before?: number; changes: boolean },
): Promise<{ items: HistoryItem[]; next: number | null }> {
  const { limit, before } = query;
  const page = await dependencies.journal.list<HistoryItem>({ indexNames: ["policy"], limit, before });
  for (const item of query.changes ? page.items : []) {
    item.changes = item.previous ? (await diffPolicyVersions(dependencies, item.previous, item.version)).changes : [];
  }
  return page;
}
