import { expect, test } from "@jest/globals";
import { explainRise } from "../../../src/analysis/drift/causes.ts";

const createEntry = (name, [countBefore, callsBefore], [count, calls]) => ({
  name,
  before: { count: countBefore, calls: callsBefore },
  after: { count, calls },
});

test.each([
  ["one agent among many, in the week of a new policy", 200, true, ["agents"]],
  ["one agent that makes nearly all calls", 5, false, ["agents"]],
  ["the only agent", 0, false, ["agents"]],
  ["the only agent, in the week of a new policy", 0, true, ["policy"]],
  ["one agent and too few others to exclude a new policy", 5, true, ["agents", "policy"]],
])("attributes a rise from %s", (_, otherCalls, hasNewPolicy, suspects) => {
  const [before, after] = [
    [1, 100 + otherCalls],
    [60, 100 + otherCalls],
  ];
  const total = createEntry("v1", before, after);
  const policy_versions = hasNewPolicy
    ? [createEntry("v2", [0, 0], after), createEntry("v1", before, [0, 0])]
    : [total];
  const rise = { tool: "pay", outcome: "deny", week: "2026-03-23", baseline_week: "2026-03-16", p_value: 0, ...total };
  const breakdown = { reasons: [], agents: [createEntry("prober", [1, 100], [60, 100])], policy_versions };
  expect(explainRise(rise, breakdown)).toMatchObject({
    suspects,
    agents: suspects.includes("agents") ? ["prober"] : [],
  });
});
