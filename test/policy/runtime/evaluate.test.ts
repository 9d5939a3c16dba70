import { execFileSync } from "node:child_process";
import { beforeAll, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { toCanonicalJson } from "../../../src/shared/json.ts";
import { buildBundle, loadPolicy, listRuleCodes } from "../../../src/policy/bundle/index.ts";
import { writeJson } from "../../../src/policy/runtime/input-writer.ts";
import { buildReadSet } from "../../../src/policy/bundle/outline.ts";
import {
  listRulingCodes,
  GRANTED,
  LISTS,
  createPaymentInput,
  createReadInput,
  saveBundle,
  createPolicySource,
  SPAWN_OPTIONS,
} from "../bundle/support.ts";

/** Creates a policy source with every optional control enabled. */
function createStrictSource() {
  const policy = createPolicySource({ lists: LISTS });
  const tool = policy.settings.tools["transfers.create"];
  const window = { ms: 1000, text: "1s" };
  Object.assign(tool, {
    sends_out: true,
    require_reference: true,
    evidence_max_age: window,
    figures: [{ arg: "/memo", source: "store", tolerance: { absolute: "0.1", percent: "0.5" } }],
    paths: [{ arg: "/memo", roots: ["/data"] }],
    urls: [{ arg: "/memo", domains: ["*.a.example"], schemes: ["https"] }],
  });
  tool.budgets.push({ per: [], window, all_tools: true, total: { minor: 900, text: "EUR 9.00", currency: "EUR" } });
  policy.settings.tools.deploy = { ...policy.settings.tools["invoices.read"], tier: "high_impact" };
  return policy;
}

function createStrictPayment() {
  const input = createPaymentInput();
  Object.assign(input, {
    claimed: ["/memo"],
    figures: [{ arg: "/memo", source: "store", claimed: "0.4", actual: "0.3", as_of: "noon" }],
    paths: [{ rule: 0, path: "/data/a" }],
    urls: [{ rule: 0, scheme: "https", host: "x.a.example" }],
  });
  input.usage.budgets.push({ count: 0, minor: 0, total_with_call: 900 });
  input.usage.evidence = { invalid: 0, oldest_ms: 5 };
  input.usage.exposure = { untrusted: true, private: false, instructions: false };
  return input;
}

const createMatches = (exact) => [{ list: "internal", id: "7", name: "Víktor", score: 0.9, exact }];

/** Each [path, value, code] change to the result of `createStrictPayment` produces the reason `code`. */
const VIOLATIONS = [
  ["tool", "shell", "unknown_tool"],
  ["tool", "deploy", "high_impact"],
  ["agent_class", "nobody", "agent_scope_missing"],
  ["principal", "constructor", "principal_scope_missing"],
  ["usage.calls", 30, "call_cap_exceeded"],
  ["usage.calls", null, "malformed_input"],
  ["usage.degraded", true, "agent_degraded"],
  ["usage.budgets.0.count", 20, "budget_exceeded"],
  ["usage.budgets.0.minor", 999_999_999_999_999, "budget_exceeded"],
  ["usage.budgets.1.total_with_call", 901, "budget_exceeded"],
  ["usage.budgets.1.total_with_call", undefined, "rate_missing"],
  ["usage.exposure.private", true, "exfiltration_risk"],
  ["usage.exposure.instructions", true, "instructions_in_run"],
  ["usage.evidence", undefined, "evidence_required"],
  ["usage.evidence.invalid", 1, "evidence_invalid"],
  ["usage.evidence.oldest_ms", 2 ** 33, "evidence_stale"],
  ["usage.payment.in_flight", 2_458_001, "insufficient_funds"],
  ["usage.payment.reference_paid", 1, "reference_total_exceeded"],
  ["usage.payment.unapproved", 58_001, "split_payment"],
  ["usage.payment.duplicate_of", "d1", "duplicate_payment"],
  ["usage.payment.payee_changed", true, "payee_changed"],
  ["payment.problem", "The amount is not a number.", "invalid_payment"],
  ["payment.minor", -5, "amount_not_positive"],
  ["payment.minor", 100_001, "approval_required"],
  ["payment.currency", "CHF", "currency_not_budgeted"],
  ["payment.identifiers", ["X", "GB33BUKB2020"], "payee_blocked"],
  ["payment.matches", createMatches(true), "payee_listed"],
  ["payment.matches", createMatches(false), "payee_near_match"],
  ["payment.reference_payee", "FR14", "reference_payee_mismatch"],
  ["facts.account.currency", "EUR", "currency_mismatch"],
  ["facts.reference.currency", "EUR", "reference_currency_mismatch"],
  ["facts.payee.exists", false, "unknown_payee"],
  ["facts.payee.name", " ", "missing_fact"],
  ["figures.0.claimed", "0.41", "figure_mismatch"],
  ["figures", [], "figure_unverified"],
  ["paths.0.path", "/database", "path_not_allowed"],
  ["urls.0.host", "xa.example", "url_not_allowed"],
];

function setPath(input, path, value) {
  const copy = JSON.parse(JSON.stringify(input));
  const steps = path.split(".");
  const parent = steps.slice(0, -1).reduce((node, step) => node?.[step], copy);
  if (typeof parent === "object" && parent !== null) parent[steps.at(-1)] = value;
  return JSON.parse(JSON.stringify(copy));
}

function listPaths(value, prefix = "") {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [prefix + key, ...listPaths(child, `${prefix}${key}.`)]);
}

const isAllowed = ({ grant, deny, review }) => grant && deny.length + review.length === 0;
const MISTYPED_VALUES = [undefined, null, false, 7, "7", [], {}];

let bundle, policy;
beforeAll(async () => {
  bundle = await buildBundle(createStrictSource());
  policy = await loadPolicy(bundle);
});

test("the WASM produces every shipped reason code with a complete message", () => {
  expect(policy.evaluate(createStrictPayment())).toEqual(GRANTED);
  const bounded = setPath(setPath(createStrictPayment(), "agent_class", "support"), "payment.minor", 100_000);
  const cases = [
    ...VIOLATIONS.map(([path, value, code]) => [setPath(createStrictPayment(), path, value), code]),
    [bounded, "scope_limit_exceeded"],
    // Not among VIOLATIONS, because the gate omits this field when there is no conflict.
    [setPath(createStrictPayment(), "usage.payment.reference_conflict", "d1"), "reference_reused"],
  ];
  for (const [input, code] of cases) {
    const { deny, review } = policy.evaluate(input);
    expect([...deny, ...review].map((reason) => reason.code)).toContain(code);
    for (const { message } of [...deny, ...review]) expect(message).toMatch(/^(?!.*<undefined>).+\.$/);
  }
  expect(new Set(cases.map(([, code]) => code))).toEqual(new Set(listRuleCodes(bundle).map(({ code }) => code)));
});

test("a refused call stays refused when any field is removed or has the wrong type", () => {
  // Removing one of these optional fields produces a different call, which is correctly allowed.
  const optional = /^(?:payment\.problem|usage\.exposure|facts\.reference\.currency)$/;
  const wronglyAllowed = VIOLATIONS.flatMap(([violationPath, value]) => {
    const refused = setPath(createStrictPayment(), violationPath, value);
    return listPaths(refused).flatMap((path) => {
      const before = path.split(".").reduce((node, step) => node[step], refused);
      const getJsonType = (child) => (Array.isArray(child) ? "array" : typeof child);
      return MISTYPED_VALUES.filter(
        (mistypedValue) => mistypedValue === null || getJsonType(mistypedValue) !== getJsonType(before),
      )
        .filter((mistypedValue) => isAllowed(policy.evaluate(setPath(refused, path, mistypedValue))))
        .filter((mistypedValue) => before !== null && !(optional.test(path) && !mistypedValue))
        .map((mistypedValue) => `${violationPath}: ${path} = ${JSON.stringify(mistypedValue)}`);
    });
  });
  expect(wronglyAllowed).toEqual([]);
});

test("the WASM with filtered input returns the same result as opa with the full input", async () => {
  const change = fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom(...VIOLATIONS) },
    {
      weight: 1,
      arbitrary: fc.tuple(fc.constantFrom(...listPaths(createStrictPayment())), fc.constantFrom(...MISTYPED_VALUES)),
    },
  );
  const samples = await fc.sample(
    fc.tuple(
      fc.constantFrom(createStrictPayment(), createStrictPayment(), createReadInput()),
      fc.array(change, { maxLength: 4 }),
    ),
    {
      seed: 4,
      numRuns: 1500,
    },
  );
  const inputs = samples.map(([base, changes]) =>
    changes.reduce((input, [path, value]) => setPath(input, path, value), base),
  );
  const query = "[ruling | some call in input; ruling := data.warden.decision with input as call]";
  const args = ["eval", "--bundle", await saveBundle(bundle), "-I", "--format", "raw", query];
  const expected = JSON.parse(execFileSync("opa", args, { ...SPAWN_OPTIONS, input: JSON.stringify(inputs) }));
  const normalizeRuling = ({ grant, deny, review }) => ({
    grant,
    deny: deny.map(toCanonicalJson).sort(),
    review: review.map(toCanonicalJson).sort(),
  });
  expect(expected).toHaveLength(inputs.length);
  for (const [index, input] of inputs.entries()) {
    expect({ input, ...normalizeRuling(policy.evaluate(input)) }).toEqual({
      input,
      ...normalizeRuling(expected[index]),
    });
  }
});

test("figures are compared exactly, and a value that is not a decimal is denied", () => {
  for (const claimed of ["0.40000000000000000000000000001", "1.2.3", "-", "NaN"]) {
    expect(policy.evaluate(setPath(createStrictPayment(), "figures.0.claimed", claimed)).deny).toHaveLength(1);
  }
});

test("lone surrogates, control characters and long strings are serialized safely", () => {
  for (const name of ["\ud800", 'a"\\\n\0', "é".repeat(5000), "\u{1f600}"]) {
    expect(listRulingCodes(policy.evaluate(setPath(createStrictPayment(), "facts.payee.name", name)))).toEqual([]);
    expect(policy.evaluate({ ...createReadInput(), principal: name }).deny[0].message).toContain(name.toWellFormed());
  }
});

test("the input is written as JSON without the fields that no rule reads", async () => {
  const memory = Buffer.alloc(1 << 20);
  const serializeInput = (value, reads) => memory.toString("utf8", 3, writeJson(memory, 3, value, reads));
  await fc.assert(
    fc.property(
      fc.jsonValue({ stringUnit: "grapheme" }),
      (value) => serializeInput(value, true) === JSON.stringify(value),
    ),
    { seed: 1, numRuns: 1000 },
  );
  const reads = buildReadSet([["a", "x"], ["b"], ["b", "y"], ["c", "x"], ["toString"]]);
  const value = { a: { x: [{ z: 1 }], y: 2 }, b: { x: 1, y: undefined }, c: null, d: 1 };
  expect(serializeInput(value, reads)).toBe('{"a":{"x":[{"z":1}]},"b":{"x":1},"c":null}');
});
