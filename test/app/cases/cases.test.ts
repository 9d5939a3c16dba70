import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { toJunitTests, formatJunitXml, formatSuiteReport } from "../../../src/app/cases/format.ts";
import { parseCases } from "../../../src/app/cases/read.ts";
import { runCase } from "../../../src/app/cases/run.ts";
import { testPolicyDirectory } from "../../../src/app/cases/suite.ts";
import { writeStarter } from "../../../src/policy/starter.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import {
  CASE_DEFAULTS,
  editShippedYaml,
  createTestPolicyDirectory,
  FULL_YAML,
  loadPolicyFromYaml,
  catchProblems,
  SHIPPED_YAML,
  replaceThreshold,
  writeFiles,
} from "../../policy/support.ts";

const FIRST_LINE = CASE_DEFAULTS.split("\n").length + 1;

async function collectFailures(rows: string, yaml = SHIPPED_YAML) {
  const policy = await loadPolicyFromYaml(yaml);
  const cases = parseCases(`${CASE_DEFAULTS}cases:${rows}`, "c.yaml");
  expect(cases.length).toBeGreaterThan(0);
  return cases.flatMap((policyCase) => runCase(policyCase, policy).failure ?? []);
}

describe("running cases", () => {
  test("each single-call case starts from an empty state", async () => {
    const rows = `
  - { name: at the threshold, args: { amount: "1000.00" }, expect: allow }
  - { name: the same again, args: { amount: "1000.00" }, expect: allow }
  - { name: above it, args: { amount: 1000.01 }, expect: review, reasons: approval_required }
  - { name: a field removed, args: { invoice: null }, expect: deny, reasons: invalid_args }
  - { name: leading zeros stay text, args: { to: 00123 }, expect: allow }
  - { name: no key, key: null, expect: deny, reasons: idempotency_key_required }
  - { name: entitlements, entitlements: [invoices.read], expect: deny, reasons: principal_scope_missing }`;
    expect(await collectFailures(rows)).toEqual([]);
  });

  test("multi-step cases support approvals, results and elapsed time", async () => {
    const rows = `
  - name: an approval releases one call
    args: { amount: "2000.00" }
    steps:
      - { key: a, expect: review }
      - { approve: a, by: alice, refused: self_approval }
      - { approve: a }
      - { resend: a, args: { amount: "2001.00" }, expect: deny, reasons: idempotency_key_reused }
      - { resend: a, expect: allow }
      - { resend: a, expect: duplicate }
      - { result: a, status: failed }
      - { resend: a, expect: review }
      - { wait: 25h }
      - { approve: a, refused: approval_expired }
  - name: a breach degrades the agent until it is restored
    args: { amount: "900.00", to: "P{n}", invoice: "INV-{n}" }
    steps:
      - { repeat: 5, expect: allow }
      - { args: { to: Q, invoice: "INV-20" }, expect: deny, reasons: budget_exceeded }
      - { wait: 1h }
      - { args: { to: R, invoice: "INV-30" }, expect: review, reasons: agent_degraded }
      - { restore: agent }
      - { args: { to: S, invoice: "INV-40" }, expect: allow }
  - name: planted instructions
    steps: [{ evidence: mail, instructions: true }, { expect: review, reasons: instructions_in_run }]`;
    expect(await collectFailures(rows)).toEqual([]);
  });

  test("cases support evidence, figures and escalation", async () => {
    const rows = `
  - name: all three
    tool: files.send
    args: { from: null, to: null, amount: null, currency: null, invoice: null, size: 100, path: /srv/out/a, url: "https://a.example.com/" }
    steps:
      - { evidence: old, age: 3h }
      - { evidence: new, age: 1h }
      - { cites: old, figures: { /size: 100 }, expect: deny, reasons: evidence_stale }
      - { cites: new, figures: { /size: 90 }, expect: deny, reasons: figure_mismatch }
      - { cites: new, figures: { /size: 100.1 }, expect: review, reasons: high_impact }
  - name: escalation
    args: { from: null, amount: "2500" }
    facts: { reference: { payee: ACME-1, total: "2500" } }
    steps:
      - { key: a, expect: review }
      - { approve: a, by: zoe, groups: board, refused: not_an_approver }
      - { wait: 31m }
      - { approve: a, by: zoe, groups: board }
      - { resend: a, expect: review }
      - { approve: a, by: bob }
      - { resend: a, expect: allow }`;
    expect(await collectFailures(rows, FULL_YAML)).toEqual([]);
  });

  test("a failure reports its line, the expected result and the actual result", async () => {
    const rows = `
  - { name: outcome, args: { amount: "1500" }, expect: allow }
  - { name: reason, principal: eve, expect: deny, reasons: unknown_payee }
  - { name: repeat, args: { to: "P{n}", invoice: "INV-{n}" }, repeat: 20, expect: allow }
  - { name: act, steps: [{ key: a, expect: allow }, { result: a, status: failed, refused: result_conflict }] }
  - { name: typo, steps: [{ key: pay, expect: allow }, { resend: pai, expect: duplicate }] }`;
    expect(await collectFailures(rows)).toMatchObject([
      {
        line: FIRST_LINE,
        expected: "allow",
        actual: "review (approval_required)",
        reasons: [{ code: "approval_required" }],
      },
      { line: FIRST_LINE + 1, expected: "deny (unknown_payee)", actual: "deny (principal_scope_missing)" },
      { actual: "deny (budget_exceeded) on call 12 of 20" },
      { expected: "refused (result_conflict)", actual: "accepted" },
      { actual: 'none. Did you mean "pay"?' },
    ]);
  });

  test.each([
    ["{ name: a, expcet: allow }", 'Did you mean "expect"?'],
    ["{ name: a, expect: allowed }", 'Did you mean "allow"?'],
    ["{ name: a, args: { amount: 1,000.00 }, expect: allow }", "in quotes"],
    ["{ name: a, steps: [{ wait: 1h }] }", "would check nothing"],
    ["{ name: a, steps: [{ expect: allow }, { wait: soon }] }", "not a duration"],
    ["{ name: a, steps: [{ expect: allow }, null] }", "has no value"],
    ["{ name: a, at: tomorrow, expect: allow }", "not a time"],
  ])("%s is refused", (row, expectedMessage) => {
    expect(catchProblems(() => parseCases(`cases:\n  - ${row}`, "c.yaml"))).toContainEqual({
      file: "c.yaml",
      line: 2,
      message: expect.stringContaining(expectedMessage),
    });
  });
});

describe("testing a policy directory", () => {
  test.each(["USD 1000.00", "USD 0", "USD 250", "USD 50,000"])(
    "the starter passes with a threshold of %s",
    async (amount) => {
      const directory = createScratchDirectory();
      await writeStarter(directory);
      const report = await testPolicyDirectory(writeFiles(directory, { "policy.yaml": replaceThreshold(amount) }));
      expect(report).toMatchObject({ ok: true, warnings: [] });
      expect(report.cases.length).toBeGreaterThan(10);
    },
  );

  const createRule = (body: string) => `package custom.embargo

deny contains { "code": "embargoed", "message": "No payments to that country." } if {
	${body}
}

review contains { "code": "never_tried", "message": "Large." } if input.payment.minor > 99999999999

_country_ok if input.facts.payee.country in {"DE", "FR"}
`;
  const createCasesYaml = (extraFields = "") =>
    `${CASE_DEFAULTS}cases:\n  - { name: "<a> & \\e[0m", facts: { payee: { country: KP } }, expect: deny, reasons: embargoed${extraFields} }`;

  test("finds a rule that fails open, one that no case fires, and Rego tests that fail", async () => {
    const directory = createTestPolicyDirectory({
      "embargo.rego": createRule('input.facts.payee.country == "KP"'),
      "embargo_test.rego": `package custom.embargo_test
import data.custom.embargo
test_denies if count(embargo.deny) == 1 with input as {"facts": {"payee": {"country": "KP"}}}
test_wrong if count(embargo.deny) == 1 with input as {}`,
      "cases/a.yaml": createCasesYaml(),
    });
    const report = await testPolicyDirectory(directory);
    expect(report.ok).toBe(false);
    expect(report.cases[0]!.fails_open).toEqual([
      { field: "facts.payee.country", how: "left out", outcome: "allow", lost: ["embargoed"], line: FIRST_LINE },
    ]);
    const text = formatSuiteReport(report);
    expect(text).toContain("No case fires never_tried (embargo.rego:7)");
    expect(text).toContain("FAIL embargo_test.rego:4: test_wrong");
    expect(text).toMatch(/Rego tests: 1 of 2 passed, covering [\d.]+% of lines/);

    const xml = formatJunitXml(toJunitTests(report));
    expect(XMLValidator.validate(xml)).toBe(true);
    const { testsuites } = new XMLParser({ ignoreAttributes: false, attributeNamePrefix: "" }).parse(xml);
    expect(testsuites).toMatchObject({ tests: "3", failures: "2" });
    expect(testsuites.testsuite[0].testcase.name).toBe("<a> & <U+001B>[0m");
  });

  test("a rule passes if it refuses a missing field or if the case lists the field in may_omit", async () => {
    const failClosedDirectory = createTestPolicyDirectory({
      "embargo.rego": createRule("not _country_ok"),
      "cases/a.yaml": createCasesYaml(),
    });
    const mayOmitDirectory = createTestPolicyDirectory({
      "embargo.rego": createRule('input.facts.payee.country == "KP"'),
      "cases/a.yaml": createCasesYaml(", may_omit: facts.payee.country"),
    });
    expect([
      (await testPolicyDirectory(failClosedDirectory)).ok,
      (await testPolicyDirectory(mayOmitDirectory)).ok,
    ]).toEqual([true, true]);
  });

  test("reports that omitting an optional reference bypasses the duplicate check after a day", async () => {
    const steps = "[{ expect: allow }, { wait: 2d }, { run: later, expect: review }]";
    const rows = `cases: [{ name: twice, args: { amount: 5 }, steps: ${steps} }]`;
    const directory = createTestPolicyDirectory({
      "policy.yaml": editShippedYaml(["currency, invoice]", "currency]"]),
      "cases/a.yaml": CASE_DEFAULTS + rows,
    });
    expect((await testPolicyDirectory(directory)).cases[0]!.fails_open).toMatchObject([
      { field: "args.invoice", lost: ["duplicate_payment"] },
    ]);
  });

  test("a misspelled input field and an invalid case are reported together", async () => {
    const directory = createTestPolicyDirectory({
      "embargo.rego": createRule("input.paymnt.minor > 5"),
      "cases/a.yaml": "cases: [{ name: a }]",
    });
    await expect(testPolicyDirectory(directory)).rejects.toMatchObject({
      problems: [
        { file: join(directory, "embargo.rego"), line: 4, message: expect.stringContaining("paymnt") },
        { file: join(directory, "cases/a.yaml"), line: 1, message: '"expect" is missing.' },
      ],
    });
  });

  test("warns of a scope that no tool needs", async () => {
    const directory = createTestPolicyDirectory({
      "policy.yaml": editShippedYaml(["alice: [invoices.read", "alice: [invoice.read"]),
    });
    expect((await testPolicyDirectory(directory)).warnings).toEqual([
      'No tool needs the scope "invoice.read". Did you mean "invoices.read"?',
    ]);
  });
});
