import { escapeInvisible } from "../../shared/text.ts";
import type { Clause } from "../../audit-store/indexes/lookup.ts";
import { UNKNOWN_TOOL } from "../../audit-store/indexes/aggregates.ts";
import { sumAggregates, type AggregateSum } from "../../audit/query/aggregates.ts";
import { parsePeriod, toZonedTime, truncateTime } from "../../audit/query/time.ts";
import type { AuditView } from "../../audit/query/view.ts";
import { computeBreakdown, explainRise } from "./causes.ts";
import type { DriftReport, DriftQuery, BreakdownEntry, MonitoredOutcome, Rise, Week } from "./schema.ts";
import { MIN_CALLS, computeRate, testRise, type Proportion } from "./significance.ts";

const MONITORED_OUTCOMES: MonitoredOutcome[] = ["deny", "review"];
/** The number of earlier weeks searched for a baseline that has at least `MIN_CALLS` calls. */
const BASELINE_WEEKS = 4;

function getProportion(week: Week, outcome: MonitoredOutcome): Proportion {
  return { count: week[outcome], calls: week.calls };
}

function groupWeeksByTool(sums: AggregateSum<"tool">[], mondays: string[]): Map<string, Week[]> {
  const tools = new Map<string, Week[]>();
  const createEmptyWeek = (week: string): Week => ({
    week,
    calls: 0,
    deny: 0,
    review: 0,
    deny_rate: 0,
    review_rate: 0,
    rose: [],
  });
  for (const tool of [...new Set(sums.map((sum) => sum.tool))].sort()) tools.set(tool, mondays.map(createEmptyWeek));
  for (const { tool, span, outcome, calls } of sums) {
    const week = tools.get(tool)![span]!;
    week.calls += calls;
    if (outcome === "deny" || outcome === "review") week[outcome] += calls;
  }
  for (const week of [...tools.values()].flat()) {
    for (const outcome of MONITORED_OUTCOMES) week[`${outcome}_rate`] = computeRate(getProportion(week, outcome));
  }
  return tools;
}

function findBaselineIndex(weeks: Week[], weekIndex: number): number | undefined {
  for (let candidateIndex = weekIndex - 1; candidateIndex >= Math.max(0, weekIndex - BASELINE_WEEKS); candidateIndex--)
    if (weeks[candidateIndex]!.calls >= MIN_CALLS) return candidateIndex;
  return undefined;
}

/** Every call to an unknown tool is denied, so its deny rate is computed relative to the calls to all tools. */
function computeUnknownToolRates(tools: Map<string, Week[]>): void {
  for (const [weekIndex, week] of (tools.get(UNKNOWN_TOOL) ?? []).entries()) {
    week.calls = [...tools.values()].reduce((calls, weeks) => calls + weeks[weekIndex]!.calls, 0);
    week.deny_rate = computeRate(getProportion(week, "deny"));
  }
}

async function countAgentCalls(
  view: AuditView,
  tool: string,
  agents: BreakdownEntry[],
  side: "before" | "after",
  edgesMs: number[],
): Promise<void> {
  const range = await view.findRange(edgesMs[0], edgesMs[1]);
  for (const agent of agents) {
    const clauses: Clause[] = [
      { field: "agent", values: [agent.name], isSelective: true },
      { field: "type", values: ["decision"] },
    ];
    if (tool !== UNKNOWN_TOOL) clauses.push({ field: "tool", values: [tool] });
    agent[side].calls = await view.count({ clauses }, range);
  }
}

/** Computes each tool's weekly deny and review rates, with a breakdown of the last week. */
export async function computeDriftReport(
  view: AuditView,
  query: DriftQuery & { tz: string },
  nowMs = Date.now(),
): Promise<DriftReport> {
  const lastMs = (parsePeriod({ to: query.to }, query.tz, nowMs).toMs ?? nowMs + 1) - 1;
  const lastDay = toZonedTime(lastMs, query.tz);
  // Also read the baseline weeks before the reported ones, so that detecting a rise does not depend on `query.weeks`.
  const lastIndex = query.weeks + BASELINE_WEEKS - 1;
  const edges = Array.from({ length: lastIndex + 2 }, (_, weekIndex) =>
    truncateTime(lastDay.add({ weeks: weekIndex - lastIndex }), "week"),
  );
  const edgesMs = edges.map((edge) => edge.epochMilliseconds);
  const mondays = edges.slice(0, -1).map((edge) => edge.toPlainDate().toString());

  const tools = groupWeeksByTool(await sumAggregates(view, edgesMs, ["tool"]), mondays);
  computeUnknownToolRates(tools);
  const testRiseAt = (weeks: Week[], weekIndex: number, outcome: MonitoredOutcome): number | undefined => {
    const baseline = findBaselineIndex(weeks, weekIndex);
    if (baseline === undefined) return undefined;
    const testedToolCount = [...tools.values()].filter((other) => other[weekIndex]!.calls >= MIN_CALLS).length;
    return testRise(
      getProportion(weeks[baseline]!, outcome),
      getProportion(weeks[weekIndex]!, outcome),
      MONITORED_OUTCOMES.length * testedToolCount,
    );
  };

  const reportedTools = [...tools].filter(
    ([tool, weeks]) =>
      tool === escapeInvisible(query.tool ?? tool) && weeks.slice(BASELINE_WEEKS).some((week) => week.calls > 0),
  );
  const earliestIndex = Math.min(
    lastIndex,
    ...reportedTools.map(([, weeks]) => findBaselineIndex(weeks, lastIndex) ?? lastIndex),
  );
  const details = await sumAggregates(view, edgesMs.slice(earliestIndex), ["tool", "policy_version"], { causes: true });

  const report: DriftReport = { tz: query.tz, weeks: mondays.slice(BASELINE_WEEKS), tools: [], rises: [] };
  for (const [tool, weeks] of reportedTools) {
    for (const [weekIndex, week] of weeks.entries())
      week.rose = MONITORED_OUTCOMES.filter((outcome) => testRiseAt(weeks, weekIndex, outcome) !== undefined);
    const baseline = findBaselineIndex(weeks, lastIndex);
    const getSumsAt = (weekIndex: number | undefined): typeof details =>
      details
        .filter((sum) => sum.span + earliestIndex === weekIndex && (sum.tool === tool || tool === UNKNOWN_TOOL))
        .map((sum) => (sum.tool === tool ? sum : { ...sum, outcome: "allow" }));
    const [before, after] = [getSumsAt(baseline), getSumsAt(lastIndex)];
    const breakdown = {
      deny: computeBreakdown(before, after, "deny"),
      review: computeBreakdown(before, after, "review"),
    };

    for (const outcome of MONITORED_OUTCOMES) {
      const p_value = testRiseAt(weeks, lastIndex, outcome);
      if (p_value === undefined && query.tool === undefined) continue;
      const { agents } = breakdown[outcome];
      await countAgentCalls(view, tool, agents, "after", edgesMs.slice(lastIndex));
      if (baseline === undefined) continue;
      await countAgentCalls(view, tool, agents, "before", edgesMs.slice(baseline));
      if (p_value === undefined) continue;
      const rise: Omit<Rise, "suspects" | "agents" | "message"> = {
        tool,
        outcome,
        week: mondays[lastIndex]!,
        baseline_week: mondays[baseline]!,
        before: getProportion(weeks[baseline]!, outcome),
        after: getProportion(weeks[lastIndex]!, outcome),
        p_value,
      };
      report.rises.push(explainRise(rise, breakdown[outcome]));
    }
    const baseline_week = baseline === undefined ? null : mondays[baseline]!;
    report.tools.push({ tool, weeks: weeks.slice(BASELINE_WEEKS), baseline_week, breakdown });
  }
  return report;
}
