import { beforeAll, expect, test } from "@jest/globals";
import { checkFacts } from "../../../src/gate/payments/check-facts.ts";
import { checkRego } from "../../../src/policy/bundle/index.ts";
import { createPaymentInput, createPolicySource, GRANTED, listRulingCodes } from "../bundle/support.ts";
import { loadTestPolicy, YAML } from "../bundle/support.ts";

const RULES = `package custom.a
review contains "Rate." if input.payment.minor * input.facts.rate > 1000000
review contains "Risk." if input.facts.risk_score >= 3
review contains "Memo." if not startswith(input.facts.memo, "ok")
review contains "Ratio." if [ratio | some divisor in input.facts.divisors; ratio := 10 / divisor] == [5]
review contains "Text." if to_number(input.facts.text) == 7
review contains "Largest." if max(input.facts.scores) == 9
review contains "Guarded." if {
	is_number(input.facts.guarded)
	input.facts.guarded < 0
}
review contains $"é😀 {contains(input.facts.note, "a")} contains(" if contains(input.facts.note, "é")
`;
let policy;
beforeAll(async () => {
  policy = await loadTestPolicy({ rego: { "rules/a.rego": RULES } });
}, 60_000);

function evaluateWithFacts(facts: object) {
  const input = createPaymentInput();
  return policy.evaluate({ ...input, facts: { ...input.facts, memo: "ok", ...facts } });
}

test.each([
  [{ rate: "1.08" }, '"*" at rules/a.rego:2 '],
  [{ risk_score: null }, '">=" at rules/a.rego:3 '],
  [{ risk_score: "2" }, '">=" at rules/a.rego:3 '],
  [{ memo: 5 }, '"startswith" at rules/a.rego:4 '],
  [{ divisors: [2, 0] }, '"/" at rules/a.rego:5 '],
  [{ text: "seven" }, '"to_number" at rules/a.rego:6 '],
  [{ note: ["é"] }, '"contains" at rules/a.rego:12 '],
  [{ scores: 9 }, '"max" at rules/a.rego:7 '],
])("the facts %j deny the call with a policy error", (facts, expectedText) => {
  expect(evaluateWithFacts(facts)).toEqual({
    grant: false,
    review: [],
    deny: [{ code: "policy_error", message: expect.stringContaining(expectedText) }],
  });
});

test("valid, absent and guarded operands keep their results", () => {
  for (const facts of [{}, { rate: 1.08, risk_score: 2, text: "8", scores: [], guarded: "none" }])
    expect(evaluateWithFacts(facts)).toEqual(GRANTED);
  const facts = {
    rate: 500,
    risk_score: 3,
    memo: "no",
    divisors: [2],
    text: "7",
    scores: [1, 9],
    guarded: -1,
    note: "é",
  };
  expect(listRulingCodes(evaluateWithFacts(facts))).toEqual(Array(8).fill("review a"));
});

test("the shipped controls still name a mistyped fact", () => {
  expect(listRulingCodes(evaluateWithFacts({ payee: { exists: true, name: 5 } }))).toEqual(["deny missing_fact"]);
});

test("a near miss of a fact that a custom rule reads is reported", () => {
  expect(checkFacts({ riskScore: 9, region: "EU" }, false, policy.factNames)).toMatchObject([{ ref: "riskScore" }]);
});

test("arithmetic on a rate fails to build", async () => {
  const rule =
    'package custom.a\ndeny contains "No." if input.payment.minor * data.settings.rates[input.payment.currency] > 5\n';
  const source = createPolicySource({ yaml: `${YAML}\nrates: { USD: 1, EUR: 1.08 }\n`, rego: { "a.rego": rule } });
  expect(await checkRego(source)).toMatchObject([{ file: "a.rego", line: 2 }]);
});
