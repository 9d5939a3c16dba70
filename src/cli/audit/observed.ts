import type { ObservedCounts, ObservedReport } from "../../analysis/observed/schema.ts";
import { describeObserveMode } from "../../gate/observe-mode.ts";
import { formatTable } from "../output.ts";

function formatValue({ value }: ObservedCounts): string {
  return value.map(({ text }) => text).join(", ");
}

export function formatObservedReport(report: ObservedReport): string[] {
  const status = describeObserveMode(report.observing) ?? "Observe mode is off.";
  if (report.calls === 0) return [status, "Enforcement would have stopped no call that was allowed."];
  const worth = report.value.length > 0 ? `, worth ${formatValue(report)}` : "";
  const formatCounts = (counts: ObservedCounts): (string | number)[] => [
    counts.deny,
    counts.review,
    formatValue(counts),
  ];
  return [
    status,
    `Enforcement would have stopped ${report.calls} calls${worth}: ${report.deny} denied, and ${report.review} held for review.`,
    "",
    formatTable(
      ["TOOL", "DENIED", "HELD", "VALUE"],
      report.tools.map((row) => [row.tool, ...formatCounts(row)]),
    ),
    "",
    formatTable(
      ["TOOL", "REASON", "DENIED", "HELD", "VALUE", "EXAMPLE"],
      report.reasons.map((row) => [row.tool, row.code, ...formatCounts(row), row.example]),
    ),
  ];
}
