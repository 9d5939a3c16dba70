import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { NATIVE_BUILTINS } from "../../../src/policy/compiler/capabilities.ts";
import {
  buildBundle,
  checkRego,
  loadPolicy,
  listRuleCodes,
  extractPolicySource,
  testRego,
} from "../../../src/policy/bundle/index.ts";
import { runOpa } from "../../../src/policy/compiler/opa.ts";
import {
  listRulingCodes,
  GRANTED,
  createPaymentInput,
  loadTestPolicy,
  createReadInput,
  createPolicySource,
  YAML,
} from "../bundle/support.ts";

const GUIDE = readFileSync("docs/rules.md", "utf8");
const [EXAMPLE, EXAMPLE_TEST] = [...GUIDE.matchAll(/```rego\n(.*?)```/gs)].map(([, text]) => text);

describe("the guide's example", () => {
  const rego = { "quarter_end.rego": EXAMPLE, "quarter_end_test.rego": EXAMPLE_TEST };
  let bundle;
  beforeAll(async () => {
    bundle = await buildBundle(createPolicySource({ rego }));
  });

  test("adds its review to the shipped reasons", async () => {
    const policy = await loadPolicy(bundle);
    const afterHoursPayment = {
      ...createPaymentInput(),
      calendar: { ...createPaymentInput().calendar, business_hours: false },
    };
    expect(policy.evaluate(createPaymentInput())).toEqual(GRANTED);
    expect(listRulingCodes(policy.evaluate(afterHoursPayment))).toEqual(["review quarter_end_after_hours"]);
    expect(listRulingCodes(policy.evaluate({ ...afterHoursPayment, principal: "eve" }))).toContain(
      "deny principal_scope_missing",
    );
    expect(listRuleCodes(bundle).filter(({ shipped }) => !shipped)).toMatchObject([{ file: "quarter_end.rego" }]);
  });

  test("is tested and covered", async () => {
    const report = await testRego(createPolicySource({ rego }));
    expect(report.tests).toMatchObject([{ file: "quarter_end_test.rego", outcome: "pass" }, { outcome: "pass" }]);
    expect(report).toMatchObject({ percent: 100, coverage: [{ file: "quarter_end.rego", missed: [] }] });
    const broken = await testRego(
      createPolicySource({ rego: { ...rego, "quarter_end.rego": EXAMPLE.replace("<= 25000", "<= 99999") } }),
    );
    expect(broken.tests.map(({ outcome }) => outcome)).toEqual(["fail", "pass"]);
    const untested = await testRego(createPolicySource({ rego: { "quarter_end.rego": EXAMPLE } }));
    expect(untested).toMatchObject({ tests: [], percent: 0 });
    expect(untested.coverage[0].missed).toContain(7);
    await expect(
      testRego(createPolicySource({ rego: { "a_test.rego": "package a\n\ntest_a if nope(1)" } })),
    ).rejects.toThrow("a_test.rego:3");
  });

  test("is not compiled again for a change of settings", async () => {
    const next = await buildBundle(
      { ...createPolicySource({ yaml: YAML.replace("count: 20", "count: 2") }), rego },
      bundle,
    );
    expect(next.version).not.toBe(bundle.version);
    expect(next.files["policy.wasm"]).toBe(bundle.files["policy.wasm"]);
    expect(extractPolicySource(next).rego).toEqual({ "quarter_end.rego": EXAMPLE });
  });
});

describe("a compile error is reported with its file and line", () => {
  const createRule = (body) => `package custom.a\n\nimport data.warden.call\n\ndeny contains "No." if ${body}\n`;
  test.each([
    [createRule("input.payment.minr > 1"), 5, 'There is no input.payment.minr. Did you mean "minor"?'],
    [createRule('input.args.meno == "x"'), 5, 'Did you mean "memo"?'],
    [createRule('call.tool.teir == "write"'), 5, 'Did you mean "tier"?'],
    [createRule('data.settings.calender.time_zone == "UTC"'), 5, 'Did you mean "calendar"?'],
    [createRule("data.setings.rates"), 5, "There is no data.setings.rates"],
    [createRule("call.write"), 5, 'Did you mean "warden.call.writes"?'],
    [createRule("input.facts.payee.exsits == false"), 5, 'a typo for "exists"'],
    [createRule('input.payment.minor == "1"'), 5, "different types"],
    [createRule("time.now_ns() > 1"), 5, "time.now_ns is not available in WebAssembly"],
    [createRule('sprintf("%d", [1]) == ""'), 5, "template string"],
    [createRule("{ input.tool == }"), 5, "Unexpected"],
    ["package warden.controls\n\nclass_permits := true\n", 1, '"custom.NAME"'],
    ['package custom.a.b\n\ndeny contains "No."\n', 1, '"custom.NAME"'],
    ["package custom.a\n\ndeny if input.approved\n", 3, "deny contains"],
    ['package custom.a\n\nrefuse contains "No."\n', 1, "would be ignored"],
    [`${createRule("input.approved")}\nreveiw contains "No."\n`, 7, 'Did you mean "review"?'],
    [`${createRule("input.approved")}\nallow := true\n`, 7, "can only deny"],
  ])("%j", async (text, line, expectedMessage) => {
    const problems = await checkRego(createPolicySource({ rego: { "rules/a.rego": text } }));
    expect(problems[0]).toEqual({ file: "rules/a.rego", line, message: expect.stringContaining(expectedMessage) });
  });

  test("and stops the build", async () => {
    await expect(
      loadTestPolicy({ rego: { "a.rego": createRule("true"), "b.rego": createRule("true") } }),
    ).rejects.toThrow("b.rego:1: Another file");
    await expect(loadTestPolicy({ rego: { "a.rego": createRule("input.tol") } })).rejects.toThrow(
      "a.rego:5: There is no input.tol.",
    );
    await expect(loadTestPolicy({ rego: { "../a.rego": createRule("true") } })).rejects.toThrow(
      "inside the policy directory",
    );
  });
});

test("every allowed built-in runs inside the WASM", async () => {
  const { builtins } = JSON.parse((await runOpa(["capabilities", "--current"], ".")).stdout);
  const rules = builtins
    .filter(({ name }) => NATIVE_BUILTINS.includes(name))
    .map(({ name, decl }) => `deny contains ${name}(${decl.args.map(() => "input.facts.x")})`);
  expect(rules).toHaveLength(NATIVE_BUILTINS.length);
  const policy = await loadTestPolicy({ rego: { "a.rego": ["package custom.a", ...rules].join("\n") } });
  expect(policy.evaluate(createReadInput())).toEqual(GRANTED);
});

test("a rule can read the input through an alias, a function, a template string or object.get", async () => {
  const helper = "package custom.lib\n\nfield(name) := input.calendar[name]\n";
  const rules = `package custom.a
import data.custom.lib
import input.payment as paid
review contains "Alias." if paid.account == "OPS"
review contains "Helper." if lib.field("hour") == 10
review contains $"In {input.run}." if input.facts.payee.country == "DE"
`;
  const policy = await loadTestPolicy({ rego: { "a.rego": rules, "lib.rego": helper } });
  const input = createPaymentInput();
  input.facts.payee.country = "DE";
  const messages = policy.evaluate(input).review.map(({ message }) => message);
  expect(messages.sort()).toEqual(["Alias.", "Helper.", "In run-0192."]);
  expect((await loadTestPolicy({ rego: { "lib.rego": helper, "a.rego": rules } })).version).toBe(policy.version);

  const fullInputRule = 'package custom.a\n\ndeny contains 1 if object.get(input, ["args", "memo"], "") == "x"\n';
  expect(
    listRulingCodes((await loadTestPolicy({ rego: { "a.rego": fullInputRule } })).evaluate(createPaymentInput("x"))),
  ).toEqual(["deny a"]);
});

test("a custom rule cannot suppress a shipped reason by overriding data using `with`", async () => {
  const rules = `package custom.a
deny contains "Never." if {
	count(data.warden.payments.review) == 9 with input.payment.minor as 1
		with data.settings.tools["transfers.create"].approval_above.USD.minor as 999999
		with data.warden.call.tool as {}
}
`;
  const policy = await loadTestPolicy({ rego: { "a.rego": rules } });
  const large = createPaymentInput();
  Object.assign(large.payment, { minor: 200_000, reference_total: 200_000 });
  expect([large, large].flatMap((input) => listRulingCodes(policy.evaluate(input)))).toEqual(
    Array(2).fill("review approval_required"),
  );
});

describe("a rule that", () => {
  const rules = `package custom.a
value := 1 if input.args.memo == "throw"
value := 2 if input.args.memo == "throw"
deny contains "Conflict." if value
deny contains "Timeout." if {
	input.args.memo == "loop"
	many := numbers.range(1, 2000)
	some a in many
	some b in many
	some c in many
	a == b
	b == c
	c == input.facts.never
}
double(text) := concat("", [text, text, text, text, text, text, text, text])
deny contains "Out of memory." if {
	input.args.memo == "allocate"
	double(double(double(double(double(double(double(double(double(input.args.memo))))))))) == ""
}
`;
  let policy;
  beforeAll(async () => {
    policy = await loadTestPolicy({ rego: { "a.rego": rules } });
  });
  const createErrorRuling = (expectedMessage) => ({
    grant: false,
    review: [],
    deny: [{ code: "policy_error", message: expect.stringMatching(expectedMessage) }],
  });

  test("throws denies only that call, even after 5,000 errors", () => {
    expect(policy.evaluate(createPaymentInput("throw"))).toEqual(createErrorRuling(/a\.rego:\d+.*conflict/));
    for (let round = 0; round < 100; round++) {
      const last = policy.runWithTimeout(() =>
        Array.from({ length: 50 }, () => policy.evaluate(createPaymentInput("throw"))).at(-1),
      );
      expect(last).toEqual(createErrorRuling(/conflict/));
    }
    expect(policy.evaluate(createPaymentInput())).toEqual(GRANTED);
  });

  test.each([
    ["loop", /ran for more than/],
    ["allocate", /out of memory|ran for more than/],
  ])("would %s indefinitely denies only that call", (memo, expectedMessage) => {
    const rulings = policy.runWithTimeout(() =>
      ["a", memo, "b"].map((text) => policy.evaluate(createPaymentInput(text))),
    );
    expect(rulings).toEqual([GRANTED, createErrorRuling(expectedMessage), GRANTED]);
    expect(policy.evaluate(createPaymentInput(memo))).toEqual(createErrorRuling(expectedMessage));
    expect(listRulingCodes(policy.evaluate({ ...createPaymentInput(), principal: "eve" }))).toEqual([
      "deny principal_scope_missing",
    ]);
  });

  test("is valid does not suppress an error thrown by the caller", () => {
    const error = new Error("The state is not loaded.");
    expect(() =>
      policy.runWithTimeout(() => {
        throw error;
      }),
    ).toThrow(error);
    expect(policy.evaluate(createPaymentInput("loop"))).toEqual(createErrorRuling(/ran for more than/));
  });
});
