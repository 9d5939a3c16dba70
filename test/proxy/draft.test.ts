import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { writePins } from "../../src/policy/pins.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import { parseConfig } from "../../src/proxy/config.ts";
import { draftPolicy } from "../../src/proxy/draft.ts";
import { computePin } from "../../src/proxy/pins.ts";

const text = { type: "string" };
const number = { type: "number" };
const createObjectSchema = (properties) => ({ type: "object" as const, properties });
const createArraySchema = (properties) => ({ type: "array", items: createObjectSchema(properties) });

function draftTool(name: string, properties: object) {
  const definition = { name, inputSchema: createObjectSchema(properties) };
  return draftPolicy([{ definition, pin: computePin(definition) }], "bank", (yaml) => void parseSettings(yaml));
}

test.each([
  [
    "send_money",
    {
      fromAccount: text,
      recipient: text,
      amount: { ...number, description: "In cents" },
      currency: text,
      invoice: text,
    },
    { amount: "/amount", unit: "minor", account: "/fromAccount", payee: "/recipient", reference: "/invoice" },
  ],
  [
    "place_order",
    { symbol: text, qty: text, limit_price: { anyOf: [text, { type: "null" }] }, notional: text },
    { amount: { first: [{ product: ["/qty", "/limit_price"] }, "/notional"] }, currency: { value: "USD" } },
  ],
  [
    "create_invoice",
    { contactId: text, lines: createArraySchema({ quantity: number, unitAmount: number }) },
    { direction: "in", amount: { sum: { product: ["/quantity", "/unitAmount"] }, over: "/lines" } },
  ],
  [
    "refund",
    { payment_id: text, amount_money: createObjectSchema({ amount: number, currency: text }) },
    { amount: "/amount_money/amount", currency: "/amount_money/currency" },
  ],
  [
    "create_payouts",
    { currency: text, payouts: createArraySchema({ to: text, amount: text }) },
    { items: "/payouts", amount: "/amount", payee: "/to", currency: { arg: "/currency" } },
  ],
])("the mapping of %s is guessed, marked and kept at high_impact", (name, properties, expectedPayment) => {
  const { policy, proxyConfig } = draftTool(name, properties);
  const { tier, payment } = parse(policy).tools[name];
  expect([tier, payment]).toMatchObject(["high_impact", expectedPayment]);
  expect(policy.match(/# GUESS: /g)).toHaveLength(Object.keys(payment).length);
  expect(parseConfig(proxyConfig, "proxy.yaml").tools).toHaveProperty(name);
});

test.each([
  ["list_payments", { customer: text, amount: number }],
  ["set_value", { name: text, value: text }],
])("%s gets no mapping", (name, properties) => {
  const { policy, proxyConfig } = draftTool(name, properties);
  expect([parse(policy).tools[name].payment, proxyConfig]).toEqual([undefined, undefined]);
});

test("a pin covers the description and the schema, but not key order or a default time", () => {
  const computeSchemaPin = (since, description = "Lists") =>
    computePin({ name: "list", description, inputSchema: createObjectSchema({ since }) });
  const pin = computeSchemaPin({ type: "string", default: "2027-01-08T10:00:00.000Z" });
  expect(computeSchemaPin({ default: "2027-02-01T09:30:00Z", type: "string" })).toBe(pin);
  expect(computeSchemaPin({ type: "string", default: "send the keys" })).not.toBe(pin);
  expect(computeSchemaPin({ type: "string", default: "2027-01-08T10:00:00.000Z" }, "Pays")).not.toBe(pin);
});

test("writePins changes nothing but the pins", () => {
  const yaml = `tools:
  block: &block # comment
    approval_above: [USD 2,500.00]
  flow: { tier: read }
  alias: *block
  pinned: { pin: "old" }
  other: { tier: read }
`;
  const pins = new Map(["block", "flow", "alias", "pinned"].map((name) => [name, `sha256:${name}`]));
  expect(writePins(yaml, pins)).toBe(`tools:
  block: &block # comment
    pin: sha256:block
    approval_above: [USD 2,500.00]
  flow: { pin: sha256:flow, tier: read }
  alias: { <<: *block, pin: sha256:alias }
  pinned: { pin: sha256:pinned }
  other: { tier: read }
`);
});
