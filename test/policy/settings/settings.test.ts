import { describe, expect, test } from "@jest/globals";
import { Ajv } from "ajv";
import * as fc from "fast-check";
import { parse } from "yaml";
import { buildEditorSchema, parseSettings } from "../../../src/policy/settings/index.ts";
import { editShippedYaml, FULL_YAML, findLineNumber, catchProblems, SHIPPED_YAML, THRESHOLD } from "../support.ts";

const parseTransferTool = (yaml: string) => parseSettings(yaml).tools["transfers.create"]!;
const getYamlProblems = (yaml: string) => catchProblems(() => parseSettings(yaml, "p/policy.yaml"));
const createToolYaml = (extraSettings: string) =>
  `tools:\n  t:\n    { surface: s, tier: write, scope: things.change, ${extraSettings} }`;

describe("threshold notation", () => {
  test.each([
    ["approval_above: [250]", "has no currency"],
    ["approval_above: 250", "has no currency"],
    ["approval_above: [$250]", "currency symbol"],
    ["approval_above: [USD 2.500]", "ambiguous"],
    ["approval_above: [USD 2, 500.00]", '"500.00", which has no currency'],
    ["approval_above: [USD 250,00]", "ambiguous"],
    ["approval_above: [USD 1, 2 USD]", "USD twice"],
    ["approval_above: { USD: 250 }", "must be a single value, such as USD 250.00"],
    ["approval_above: USD 250, JPY 1000", "several amounts"],
    ["approval_above: 250 USD, 1000 JPY", "several amounts"],
    ["approval_above:", "has no value"],
    ["aproval_above: [USD 250]", 'Did you mean "approval_above"?'],
    ["approvalAbove: [USD 250]", 'Did you mean "approval_above"?'],
  ])("%s is rejected with its file, line and cause", (line, cause) => {
    expect(getYamlProblems(editShippedYaml([THRESHOLD, line]))).toEqual([
      { file: "p/policy.yaml", line: findLineNumber(SHIPPED_YAML, THRESHOLD), message: expect.stringContaining(cause) },
    ]);
  });

  test.each([
    ["[250 USD]", { USD: 25_000 }],
    ["USD 2,500.00", { USD: 250_000 }],
    ['["USD 2,500.00"]', { USD: 250_000 }],
    ["[USD 2,500.00]", { USD: 250_000 }],
    ["[USD 1,002,500.00, JPY 150,000]", { USD: 100_250_000, JPY: 150_000 }],
    ["[2,500.00 USD,JPY 1,000]", { USD: 250_000, JPY: 1000 }],
    ["\n      - USD 2,500.00\n      - 5 JPY", { USD: 250_000, JPY: 5 }],
  ])("%s is parsed correctly, although YAML splits a list at commas", (input, minors) => {
    const limits = parseTransferTool(editShippedYaml([THRESHOLD, `approval_above: ${input}`])).approval_above!;
    expect(Object.fromEntries(Object.entries(limits).map(([code, { minor }]) => [code, minor]))).toEqual(minors);
  });
});

describe("parseSettings accepts", () => {
  test("the shipped settings, whose commented defaults match the actual defaults", () => {
    expect(parseTransferTool(SHIPPED_YAML)).toMatchObject({
      approval_above: { USD: { minor: 100_000 }, JPY: { minor: 150_000 } },
      budgets: [{ per: ["agent"], window: { ms: 3_600_000 }, count: 20, value: { USD: { minor: 500_000 } } }],
    });
    const [head = "", defaults = ""] = SHIPPED_YAML.split(/# The rest shows.*\n/);
    expect(defaults).toContain("# controls:");
    expect(parseSettings(head + defaults.replace(/^# /gm, ""))).toEqual(parseSettings(SHIPPED_YAML));
  });

  test("every setting, and preserves the source text of numbers", () => {
    expect(parseSettings(FULL_YAML)).toMatchObject({
      principals: { "007": {} },
      rates: { EUR: "1.10" },
      clearances: [{ payee: "DE893704", entry: "0036" }],
      calendar: { business_hours: { from: 510, to: 1080, days: [1, 6, 7] }, holidays: ["2026-12-25"] },
      controls: { split: { action: "off" }, cleared_funds: { action: "deny" } },
      runs: { max_calls: 10_000 },
      tools: {
        "invoices.read": { budgets: [] },
        "transfers.create": {
          payment: { account: { value: "0042" }, unit: "major" },
          budgets: [
            { per: ["agent", "payee"], all_tools: false, window: { text: "1h" } },
            { per: [], all_tools: true, total: { currency: "EUR", minor: 9_000_000 } },
          ],
        },
        "files.send": {
          paths: [{ roots: ["/srv/out"] }],
          urls: [{ domains: ["xn--bcher-kva.example", "*.example.com"], schemes: ["https"] }],
          figures: [{ tolerance: { absolute: "0", percent: "0.50" } }],
        },
      },
    });
  });

  test("a minimal policy in JSON, whose schema is kept as it is", () => {
    const args = {
      type: "object",
      $defs: { id: { type: "string", description: "Such as 'sara_doe_496', in lower case." } },
      properties: {
        user_id: { $ref: "#/$defs/id" },
        size: { enum: [1, 2, 3], "x-order": 1 },
        type: { type: "string" },
      },
    };
    const tools = { get_user_details: { surface: "shop", tier: "read", scope: "get_user_details", args } };
    const settings = parseSettings(JSON.stringify({ agents: { shop: ["get_user_details"] }, tools }));
    expect(settings.tools.get_user_details!.args).toEqual(args);
    expect(settings.principals).toEqual({});
  });

  test("anchors and merge keys", () => {
    const yaml = `tools:
  a: &a { surface: s, tier: read, scope: things.read, args: { type: object, maxProperties: 3 } }
  b: { <<: *a, surface: t }`;
    expect(parseSettings(yaml).tools.b).toMatchObject({ surface: "t", args: { maxProperties: 3 } });
  });

  test("pointers through references, arrays and open objects", () => {
    const args = `{ $defs: { leg: { properties: { sum: { type: integer }, to: { anyOf: [{ type: string }, { type: "null" }] } } } },
      properties: { legs: { type: array, items: { $ref: "#/$defs/leg" } }, meta: { type: object } } }`;
    const payment = "{ amount: /legs/0/sum, currency: { value: USD }, account: /meta/from, payee: /legs/0/to }";
    expect(getYamlProblems(createToolYaml(`args: ${args}, payment: ${payment}, secret: /legs/*/pin`))).toEqual([]);
  });
});

describe("parseSettings rejects", () => {
  test.each([
    ["scope: payments.initiate", "scope: invoices.read", "the scope of the read tool invoices.read"],
    ["scope: payments.initiate", "scope: payments.view", "a scope for reading"],
    ["scope: payments.initiate", "scope: payments.initiate_below_1000", "is a bounded scope"],
    ["payables: [", "payables: [payments.*, ", "wildcard"],
    ["payables: [", 'payables: ["*", ', "wildcard"],
    ["payables: [", "payables: [*, ", "not valid YAML"],
    ["alice: [", "alice: [admin, ", "coarse role"],
    ["alice: [", "alice: [finance_team, ", "coarse role"],
    ["alice: [", "alice: [payments.admin, ", "coarse role"],
    ["alice: [", "alice: [p\u0430yments.initiate, ", "<U+0430>"],
    ["alice: [", '"*": [', "wildcard"],
    ["alice: [", "__proto__: [", "cannot be used as a key"],
    ["  invoices.read:", "  invoices.*:", "no wildcards"],
    ["tier: write", "tier: wrte", 'Did you mean "write"?'],
    ["tier: write", "tier: read", "must be write or high_impact"],
    ["amount: /amount", "amount: /amout", 'has no "amout". Did you mean "amount"?'],
    ["amount: /amount", "amount: /amount/value", "no object that could contain"],
    ["amount: /amount", "amount: amount", "JSON pointer"],
    ["payee: /to", "payee: /from", "both point to /from"],
    ["currency: /currency", "currency: { value: Dollar }", "not an ISO 4217"],
    ["unknown_payee: deny", "secret: [/to]", "/to cannot be secret"],
    ["unknown_payee: deny", "secret: [/*]", "/* cannot be secret"],
    ["window: 1h", "window: 367d", "longer than 366d"],
    ["count: 20", "count: 2.5", "not a whole number"],
    [", count: 20, value: [USD 5000.00, JPY 750000]", "", "limits nothing"],
    ["required: [from", "requried: [from", 'Did you mean "required"?'],
    ["memo: { type: string }", "memo: { type: text }", "not a JSON Schema type"],
    ["memo: { type: string }", "memo: { description: For the payee, if any }", "in quotes"],
    ["      type: object", "      approval_above: [USD 1]", "Check its indentation"],
    ["args: { type: object,", 'args: { type: object, pattern: "(",', "JSON Schema is not valid"],
    ["    unknown_payee: deny", "    tier: write", '"tier" is given twice'],
    ["    unknown_payee: deny", "\tunknown_payee: deny", "tab"],
    ["tier: write", "tier:\u00a0write", "no-break"],
    ["# publishing:", "---\npublishing:", "second document"],
    ["# publishing:", "retention: { keys: 30d }", "less than the longest window"],
    ["# publishing:", "approvals: { expire_after: 1h, escalate_to: board }", "never escalates"],
    ["# publishing:", "calendar: { time_zone: Mars/Olympus }", "not an IANA time zone"],
    ["# publishing:", "calendar: { holidays: [01/02/2026] }", "YYYY-MM-DD"],
    ["# publishing:", "calendar: { business_hours: { from: 18:00 } }", "end after they start"],
    ["# publishing:", "rates: { Euro: 1 }", "not an ISO 4217"],
    ["# publishing:", "rates: { EUR: 1,10 }", "plain decimal"],
    ["# publishing:", "publishing: { second_admin: yes }", "true or false"],
  ])("%s as %s", (from, to, cause) => {
    const line = findLineNumber(SHIPPED_YAML, from);
    expect(getYamlProblems(editShippedYaml([from, to]))[0]).toMatchObject({
      line,
      message: expect.stringContaining(cause),
    });
  });

  test.each([
    "budgets: { per: payee, window: 1h, count: 1 }",
    "budgets: { per: account, window: 1h, count: 1 }",
    "budgets: { window: 1h, value: USD 5 }",
    "approval_above: USD 5",
    "approvers: { above: USD 5 }",
    "require_reference: true",
  ])("%s on a tool that makes no payment", (setting) => {
    expect(getYamlProblems(createToolYaml(setting))).toEqual([
      expect.objectContaining({ message: expect.stringContaining("needs a payment") }),
    ]);
  });

  test("a file with several problems, and reports all of them in line order", () => {
    const yaml = editShippedYaml(
      ["principals:", "principles:"],
      ["support: [", "support: [root, "],
      ["window: 1h", "window: 60"],
      ["tier: read", "tier:"],
    );
    const lines = ["support: [", "principles:", "    tier: #", "window: 60"].map((substring) =>
      findLineNumber(yaml, substring),
    );
    expect(getYamlProblems(yaml).map(({ line }) => line)).toEqual(lines);
  });

  test.each([
    ["", "empty"],
    ["- a", "must be a map"],
    [`tools: ${"[".repeat(500)}${"]".repeat(500)}`, "levels deep"],
    ["tools: &a { t: *a }", "contains itself"],
    ["#".repeat(5 * 2 ** 20), "larger than 4 MiB"],
    [
      [..."abcdefghi"]
        .map(
          (name, index) =>
            `${name}: &n${index} [${Array(9)
              .fill(index ? `*n${index - 1}` : "x")
              .join(", ")}]`,
        )
        .join("\n"),
      "alias count",
    ],
  ])("a file that is not a policy (%#)", (yaml, cause) => {
    expect(getYamlProblems(yaml)[0]?.message).toContain(cause);
  });

  test("a random typo with line numbers unless the file is still valid, and never crashes", async () => {
    const typo = fc.tuple(
      fc.nat(FULL_YAML.length),
      fc.nat(6),
      fc.constantFrom("", " ", ",", ":", "[", "}", "\n", "0", "*a", "~", "- "),
    );
    await fc.assert(
      fc.property(typo, ([index, deletedCount, input]) => {
        for (const { line, message } of getYamlProblems(
          FULL_YAML.slice(0, index) + input + FULL_YAML.slice(index + deletedCount),
        )) {
          expect(line).toBeGreaterThan(0);
          expect(message).not.toMatch(/Invalid input|undefined|\[object/);
        }
      }),
      { seed: 6, numRuns: 400 },
    );
  });
});

test("the editor schema accepts the shipped settings and rejects a misspelled key", () => {
  const isValid = new Ajv({ strict: false, validateFormats: false }).compile(buildEditorSchema());
  expect(isValid(parse(SHIPPED_YAML))).toBe(true);
  expect(isValid(parse(editShippedYaml([THRESHOLD, "approval_above: USD 250"])))).toBe(true);
  expect(isValid(parse(editShippedYaml([THRESHOLD, "aproval_above: USD 250"])))).toBe(false);
  expect(isValid(parse(editShippedYaml(["tier: write", "tier: wrte"])))).toBe(false);
});
