import { describe, expect, test } from "@jest/globals";
import { parseCases } from "../../../src/app/cases/read.ts";
import { runCase } from "../../../src/app/cases/run.ts";
import { selectPermittedTools } from "../../../src/gate/access.ts";
import { diffSettings } from "../../../src/policy/diff.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { createTestCall } from "../../support/gate.ts";
import { BATCH_MAPPING, buildMappingYaml, createBatch, createMappingGate } from "../../support/mapping.ts";

const FIELDS = "currency: { value: USD }, account: /from, payee: /to";
const buildPayment = (amount: string, options = "") => `payment: { amount: ${amount}, ${FIELDS}${options} }`;
const parseTool = (tool: string, top?: string) => parseSettings(buildMappingYaml(tool, top));

describe("a bad mapping is refused with its line and cause", () => {
  test.each([
    [buildPayment("{ prodcut: [/a] }"), 'is not an operator. Did you mean "product"?'],
    [buildPayment("{ product: [] }"), "must be a list of 1 to 64"],
    [buildPayment("{ product: [/a, 2] }"), "must be a JSON pointer"],
    [buildPayment("{ product: [/a, { value: -2 }] }"), "not a plain decimal number of zero or more"],
    [buildPayment("{ sum: /a }"), '"over" is missing'],
    [buildPayment("{ fact: quote }"), '"fact" must be a JSON pointer'],
    [buildPayment("{ fact: /a, value: 1 }"), "several operators"],
    [buildPayment("{ first: [{ value: 1 }, /a] }"), "must be the last item"],
    [buildPayment(`${"{ first: [".repeat(8)}/a${"] }".repeat(8)}`), "more than 8 levels"],
    [buildPayment(`{ product: [${Array(64).fill("/a").join(", ")}] }`), "more than 64 operators"],
    [buildPayment("/a", ", reference: { product: [/a] }"), "cannot be a product"],
    [buildPayment("/a", ", exponents: { ISK: 2 }"), 'needs "unit: minor"'],
    [buildPayment("/a", ", unit: minor, exponents: { ZZZ: 2 }"), "is not an ISO 4217"],
    [buildPayment("/a", ", direction: in, convert: true"), "has no effect"],
    [`secret: [/lines/*/price]\n    ${buildPayment("{ sum: /price, over: /lines }")}`, "cannot be secret"],
    ["variants: []", "1 to 500 variants"],
    ["variants: [{ tier: read }]", '"when" is missing'],
    ["variants: [{ when: { /a: b }, surface: other }]", 'Unknown key "surface"'],
    ["variants: [{ when: { /a: [b, c] } }, { when: { /a: b, /d: e } }]", "never applies"],
    ["variants: [{ when: { /a: b }, scope: admin }]", "coarse role"],
    ["variants: [{ when: { /a: b }, approval_above: USD 5 }]", "needs a payment"],
  ])("%s", (tool, cause) => {
    expect(() => parseTool(tool)).toThrow(new RegExp(`^policy.yaml:10: .*${RegExp.escape(cause)}`));
  });

  test("a pointer inside an item is checked against the schema of the items", () => {
    const schema = "{ properties: { lines: { type: array, items: { properties: { price: {} } } }, from: {}, to: {} } }";
    const buildYaml = (term: string) =>
      buildMappingYaml(buildPayment(`{ sum: ${term}, over: /lines }`)).replace("{ type: object }", schema);
    expect(parseSettings(buildYaml("/price")).tools.pay?.payment?.amount).toEqual({ sum: "/price", over: "/lines" });
    expect(() => parseSettings(buildYaml("/prize"))).toThrow('has no "prize". Did you mean "price"?');
  });

  test("an asset cannot redefine an ISO currency, and must be declared before use", () => {
    expect(() => parseTool(buildPayment("/a"), "currencies: { USD: { exponent: 6 } }")).toThrow(
      "ISO 4217 currency already",
    );
    expect(() => parseTool(`${buildPayment("/a")}\n    approval_above: USDC 5`)).toThrow('under "currencies"');
  });
});

test("a policy that changes the precision of an asset is not activated", async () => {
  const { publishYaml } = await createMappingGate(buildPayment("/a"), "currencies: { USDC: { exponent: 2 } }");
  const publishAsset = (asset: string) =>
    publishYaml(buildMappingYaml(buildPayment("/a"), `currencies: { USDC: ${asset} }`));
  expect((await publishAsset("{ exponent: 6 }")).code).toBe("invalid_policy");
  expect((await publishAsset("{ exponent: 6, precision: 2 }")).state).toBe("active");
});

test("a tool is offered if any of its variants is permitted", () => {
  const listNames = (scope: string) => {
    const settings = parseTool(`variants: [{ when: { /a: b }, scope: x.delete }, { when: {}, scope: ${scope} }]`);
    return selectPermittedTools(settings, createTestCall({}), () => undefined).map(([name]) => name);
  };
  expect([listNames("payments.initiate"), listNames("x.create")]).toEqual([["pay"], []]);
});

test("a diff names a changed expression, a new variant and a new asset", () => {
  const before = parseTool(`variants: [{ when: { /op: buy }, ${buildPayment("/price")} }]`);
  const after = parseTool(
    `variants: [{ when: { /op: buy }, ${buildPayment("{ product: [/qty, /price] }")} }, { when: { /op: sell } }]`,
    "currencies: { ETH: { exponent: 18 } }",
  );
  expect(diffSettings(before, after)).toEqual(
    expect.arrayContaining([
      "pay [/op=buy]: the payment's amount is the argument /price → the argument /qty times argument /price",
      "pay [/op=sell]: variant added",
      "currencies: added: ETH has 18 decimal places, of which 8 are counted",
    ]),
  );
});

test("a case can report items, return and correct them, and expect a reason on an item", async () => {
  const { context } = await createMappingGate(BATCH_MAPPING);
  const runSteps = (reasons: string[]) => {
    const steps = [
      { key: "run", expect: "allow" },
      { result: "run", items: ["succeeded", "failed"] },
      { result: "run", status: "returned" },
      { correct: "run", items: [null, "succeeded"] },
      { expect: "review", reasons },
    ];
    const defaults = { agent_class: "payables", principal: "alice", tool: "pay", ...createBatch([{}, {}]) };
    const [policyCase] = parseCases(JSON.stringify({ defaults, cases: [{ name: "batch", steps }] }), "cases.yaml");
    return runCase(policyCase!, context.policy).failure;
  };
  expect(runSteps(["duplicate_payment@1"])).toBeUndefined();
  expect(runSteps(["duplicate_payment@0"])).toBeDefined();
});
