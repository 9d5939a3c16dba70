import { formatPercent } from "../../analysis/drift/causes.ts";
import type { DriftReport, BreakdownEntry, MonitoredOutcome, Week } from "../../analysis/drift/schema.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { formatTable } from "../output.ts";

const OUTCOMES: MonitoredOutcome[] = ["deny", "review"];

function formatRate(week: Week, outcome: MonitoredOutcome): string {
  return week.calls === 0 ? "" : formatPercent(week[`${outcome}_rate`]) + (week.rose.includes(outcome) ? " ROSE" : "");
}

function formatShare({ count, calls }: BreakdownEntry["after"]): string {
  return calls === null
    ? String(count)
    : calls === 0
      ? "no calls"
      : `${count} of ${calls} (${formatPercent(count / calls)})`;
}

export function formatDriftReport({ tz, weeks, tools, rises }: DriftReport): string[] {
  if (tools.length === 0) return [`No decisions since ${weeks[0]}.`];
  const lines =
    rises.length > 0 ? rises.map(({ message }) => escapeInvisible(message)) : ["No rate rose significantly."];
  for (const { tool, weeks: weeklyStats, baseline_week, breakdown } of tools) {
    const rows = weeklyStats
      .slice(weeklyStats.findIndex((week) => week.calls > 0))
      .map((week) => [
        week.week,
        week.calls,
        week.deny,
        formatRate(week, "deny"),
        week.review,
        formatRate(week, "review"),
      ]);
    lines.push(
      "",
      escapeInvisible(tool),
      formatTable([`WEEK (${tz})`, "CALLS", "DENIED", "RATE", "REVIEWED", "RATE"], rows),
    );
    const breakdownRows = OUTCOMES.filter((outcome) => breakdown[outcome].reasons.length > 0).flatMap((outcome) => {
      const { reasons, agents, policy_versions } = breakdown[outcome];
      return Object.entries({ reason: reasons, agent: agents, policy: policy_versions }).flatMap(([dimension, list]) =>
        list.map(({ name, before, after }) => [
          outcome,
          dimension,
          name,
          baseline_week === null ? "" : formatShare(before),
          formatShare(after),
        ]),
      );
    });
    if (breakdownRows.length > 0)
      lines.push("", formatTable(["OUTCOME", "BY", "", baseline_week ?? "", weeks.at(-1)!], breakdownRows));
  }
  return lines;
}
