import { formatMoney, getDecimalPlaces } from "../payments/money.ts";
import { convertWindowTotals } from "../payments/payment-state.ts";
import type { Budget, Limit, Settings } from "../settings.ts";
import type { Series } from "./window.ts";
import { getCurrencyTotal } from "./window.ts";
import { parseBudgetWindowKey } from "../state/keys.ts";

export interface BudgetUsageReport {
  tool: string | null;
  per: Record<string, string>;
  window: string;
  limits: { unit: string; used: number; limit: number; used_text: string; limit_text: string }[];
  share: number;
}

/** Compares the totals of one window with the limits of `budget`, for display. */
export function buildBudgetUsageReport(
  settings: Settings,
  tool: string | null,
  budget: Budget,
  key: string,
  series: Series,
): BudgetUsageReport {
  const limits: BudgetUsageReport["limits"] = [];
  const addMoneyLimit = (unit: string, currency: string, used: number, { minor, text }: Limit): void => {
    limits.push({
      unit,
      used,
      limit: minor,
      used_text: formatMoney(used, currency, getDecimalPlaces(currency, settings.currencies)),
      limit_text: text,
    });
  };
  const { count, value = {}, total } = budget;
  if (count !== undefined) {
    limits.push({
      unit: "calls",
      used: series.count,
      limit: count,
      used_text: String(series.count),
      limit_text: String(count),
    });
  }
  for (const [currency, limit] of Object.entries(value)) {
    if (getCurrencyTotal(series, currency) > 0)
      addMoneyLimit(currency, currency, getCurrencyTotal(series, currency), limit);
  }
  if (total) addMoneyLimit("total", total.currency, convertWindowTotals(series, total.currency, settings).minor, total);
  const subjects = series.labels ?? parseBudgetWindowKey(key).subjects;
  return {
    tool,
    per: Object.fromEntries(budget.per.map((dimension, index) => [dimension, subjects[index] ?? ""])),
    window: budget.window.text,
    limits,
    share: Math.max(0, ...limits.map(({ used, limit }) => used / Math.max(1, limit))),
  };
}
