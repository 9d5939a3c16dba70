import { escapeInvisible } from "../../shared/text.ts";
import { incrementCount, type Causes } from "../../audit-store/indexes/aggregates.ts";
import type { AggregateSum } from "../../audit/query/aggregates.ts";
import type { Breakdown, BreakdownEntry, MonitoredOutcome, Rise } from "./schema.ts";
import { computeFisherPValue, isLargeRise, MIN_CALLS, computeRate, type Proportion } from "./significance.ts";

const MAX_LISTED_AGENTS = 5;
/** A rise across more agents than this suggests a shared cause instead of probing. */
const MAX_SUSPECT_AGENTS = 3;

type Sums = AggregateSum<"tool" | "policy_version">[];

interface Counts {
  calls: number;
  reasons: Map<string, number>;
  agents: Map<string, number>;
  versions: Map<string, number>;
  versionCalls: Map<string, number>;
}

function computeCounts(sums: Sums, outcome: MonitoredOutcome): Counts {
  const counts: Counts = {
    calls: 0,
    reasons: new Map(),
    agents: new Map(),
    versions: new Map(),
    versionCalls: new Map(),
  };
  for (const sum of sums) {
    counts.calls += sum.calls;
    incrementCount(counts.versionCalls, sum.policy_version, sum.calls);
    incrementCount(counts.versions, sum.policy_version, sum.outcome === outcome ? sum.calls : 0);
    if (sum.outcome !== outcome || sum.causes === null) continue;
    for (const { reasons, agents } of JSON.parse(sum.causes) as Causes[]) {
      for (const [code, count] of reasons) incrementCount(counts.reasons, code, count);
      for (const [agent, count] of agents) incrementCount(counts.agents, agent, count);
    }
  }
  return counts;
}

/** Compares one tool's `outcome` in two weeks by reason, agent and policy version. The largest increase comes first. */
export function computeBreakdown(beforeSums: Sums, afterSums: Sums, outcome: MonitoredOutcome): Breakdown {
  const [before, after] = [computeCounts(beforeSums, outcome), computeCounts(afterSums, outcome)];
  const computeExcess = (entry: BreakdownEntry): number =>
    entry.after.count - (entry.before.count * after.calls) / (before.calls || 1);
  const buildEntries = (
    dimension: "reasons" | "agents" | "versions",
    getCallCount: (week: Counts, name: string) => number | null,
  ): BreakdownEntry[] =>
    [...new Set([...before[dimension].keys(), ...after[dimension].keys()])]
      .sort()
      .map((name) => ({
        name,
        before: { count: before[dimension].get(name) ?? 0, calls: getCallCount(before, name) },
        after: { count: after[dimension].get(name) ?? 0, calls: getCallCount(after, name) },
      }))
      .sort((a, b) => computeExcess(b) - computeExcess(a));
  return {
    reasons: buildEntries("reasons", (week) => week.calls),
    agents: buildEntries("agents", () => null).slice(0, MAX_LISTED_AGENTS),
    policy_versions: buildEntries("versions", (week, name) => week.versionCalls.get(name) ?? 0),
  };
}

/** If an agent's total `calls` was not counted, `count` is used as its lower bound. */
function toProportion({ count, calls }: BreakdownEntry["after"]): Proportion {
  return { count, calls: calls ?? count };
}

function subtractProportion(total: Proportion, entry: Proportion): Proportion {
  return { count: total.count - entry.count, calls: total.calls - entry.calls };
}

/** Uses a higher p-value threshold than alerts do, because it only selects an explanation for an established rise. */
function hasRisen(before: Proportion, after: Proportion): boolean {
  return isLargeRise(before, after) && computeFisherPValue(before, after) < 0.01;
}

interface SuspectAgents {
  agents: BreakdownEntry[];
  /** The last week's calls by all other agents. They are the control group for a cause that agents share. */
  otherCallCount: number;
}

/** Returns the smallest set of agents that accounts for 75% of the rise, if there is one. */
function findSuspectAgents(before: Proportion, after: Proportion, agents: BreakdownEntry[]): SuspectAgents | undefined {
  const excess = after.count - computeRate(before) * after.calls;
  let [othersBefore, others] = [before, after];
  for (const [index, agent] of agents.slice(0, MAX_SUSPECT_AGENTS).entries()) {
    othersBefore = subtractProportion(othersBefore, toProportion(agent.before));
    others = subtractProportion(others, toProportion(agent.after));
    // Several agents that make nearly all calls are not a minority. One agent is still the source of the rise.
    if (index > 0 && others.calls < MIN_CALLS) break;
    const remainingExcess = others.count - computeRate(othersBefore) * others.calls;
    if (remainingExcess <= excess / 4) return { agents: agents.slice(0, index + 1), otherCallCount: others.calls };
  }
  return undefined;
}

export function formatPercent(rate: number): string {
  return `${(100 * rate).toFixed(1)}%`;
}

export function explainRise(rise: Omit<Rise, "suspects" | "agents" | "message">, breakdown: Breakdown): Rise {
  const { before, after } = rise;
  const formatProportion = (proportion: Proportion): string =>
    `${formatPercent(computeRate(proportion))} (${proportion.count} of ${proportion.calls})`;
  const suspects: Rise["suspects"] = [];
  const sentences = [
    `The ${rise.outcome} rate of ${rise.tool} rose from ${formatProportion(before)} in the week of ${rise.baseline_week} to ${formatProportion(after)} in the week of ${rise.week}.`,
  ];
  if (breakdown.reasons[0])
    sentences.push(`The reason that rose most is ${escapeInvisible(breakdown.reasons[0].name)}.`);

  const versions = breakdown.policy_versions;
  const coincidesWithPolicy =
    versions.length > 1 &&
    !versions.some((version) => hasRisen(toProportion(version.before), toProportion(version.after)));
  const { agents: candidates = [], otherCallCount = 0 } = findSuspectAgents(before, after, breakdown.agents) ?? {};
  // A tool's only caller accounts for every rise, including one that a new policy caused.
  const agents = coincidesWithPolicy && otherCallCount === 0 ? [] : candidates.map(({ name }) => name);
  if (agents.length > 0) {
    suspects.push("agents");
    const names = agents.map(escapeInvisible).join(", ");
    sentences.push(`Most of it comes from ${names}, which suggests probing or a stuck agent.`);
  }
  if (coincidesWithPolicy && otherCallCount >= MIN_CALLS) {
    sentences.push("The policy also changed, but the other agents' calls do not show the rise.");
  } else if (coincidesWithPolicy) {
    suspects.push("policy");
    sentences.push(`It came with policy version ${versions[0]!.name}, and does not show under any one version.`);
  }
  if (suspects.length === 0) {
    suspects.push("spread");
    sentences.push("Neither a policy change nor a few agents explain it: look for a changed model, prompt or input.");
  }
  return { ...rise, suspects, agents, message: sentences.join(" ") };
}
