import type pg from "pg";
import { getOwnProperty } from "../shared/json.ts";
import { readCounterIds, listBudgetCounters } from "../gate/budgets/counters.ts";
import type { BudgetUsageReport } from "../gate/budgets/budget-usage.ts";
import { buildBudgetUsageReport } from "../gate/budgets/budget-usage.ts";
import type { Series } from "../gate/budgets/window.ts";
import { readWindow } from "../gate/budgets/window.ts";
import type { Journal } from "./journal.ts";
import { scanEntriesByPrefix } from "./index-queries.ts";
import { buildBudgetWindowKey } from "../gate/state/keys.ts";

const WINDOWS_PER_READ = 200;

/** Lists up to `limit` windows, by descending share of their budget. If `agent` is given, lists only its windows. */
export async function listBudgets(
  journal: Journal,
  pool: pg.Pool,
  limit: number,
  agent?: string,
): Promise<BudgetUsageReport[]> {
  await journal.compact();
  const { settings, ids: counterIds } = await journal.read((context) => ({
    settings: context.policy.settings,
    ids: readCounterIds(context),
  }));
  let fullest: BudgetUsageReport[] = [];
  for (const { tool, budget, signature } of listBudgetCounters(settings)) {
    if (agent !== undefined && !budget.per.includes("agent")) continue;
    const buildReport = (key: string, series: Series): BudgetUsageReport =>
      buildBudgetUsageReport(settings, tool, budget, key, series);
    // Dimensions are sorted, so the agent is the first part of the key unless the budget is also per account.
    const prefix = buildBudgetWindowKey(
      getOwnProperty(counterIds, signature) ?? "",
      agent !== undefined && budget.per[0] === "agent" ? [agent] : [],
    );
    for await (const entries of scanEntriesByPrefix<Series>(pool, prefix)) {
      // A stored total may include expired entries, so it is an upper bound. Exact totals are read in descending order
      // of that bound, until no remaining window can be among the fullest.
      const candidates = entries
        .map(([key, series]) => ({ key, stored: buildReport(key, series) }))
        .filter(({ stored }) => agent === undefined || stored.per.agent === agent)
        .sort((a, b) => b.stored.share - a.stored.share);
      for (let start = 0; start < candidates.length; start += WINDOWS_PER_READ) {
        if (candidates[start]!.stored.share <= (fullest[limit - 1]?.share ?? 0)) break;
        const usages = await Promise.all(
          candidates
            .slice(start, start + WINDOWS_PER_READ)
            .map(({ key }) =>
              journal.read((context) => buildReport(key, readWindow(context, { key, ms: budget.window.ms }))),
            ),
        );
        fullest = [...fullest, ...usages.filter(({ share }) => share > 0)]
          .sort((a, b) => b.share - a.share)
          .slice(0, limit);
      }
    }
  }
  return fullest;
}
