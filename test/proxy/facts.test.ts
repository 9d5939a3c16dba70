import { expect, test } from "@jest/globals";
import { parseConfig, resolveToolConfig } from "../../src/proxy/config.ts";
import { lookUpFacts } from "../../src/proxy/facts.ts";

/** Runs the lookups in `settings` against a server whose responses `respond` returns as text blocks. */
async function runLookups(settings: string, args, respond: (tool: string, query) => string | string[]) {
  const queries = [];
  const upstream: any = {
    getTool: (name) => (name === "absent" ? undefined : { name }),
    async call(tool, query) {
      queries.push(query);
      return { content: [respond(tool, query)].flat().map((text) => ({ type: "text", text })) };
    },
  };
  const config = resolveToolConfig(parseConfig(`tools: { pay: { ${settings} } }`, "proxy.yaml"), "pay", args);
  return { facts: await lookUpFacts(upstream, config, args), queries };
}

test("a fact can use an earlier one, and converts minor units with the provider's exponent", async () => {
  const settings = `exponents: { ISK: 2 }, facts: {
    reference: [
      { tool: absent, fields: {} },
      { tool: charge, args: { /request/id: /charge }, fields: { payee: /customer, total: { minor: /amount, currency: /currency } } } ],
    payee: { tool: customer, args: { id: { fact: /reference/payee } }, fields: { name: /name } } }`;
  const { facts, queries } = await runLookups(settings, { charge: "ch_1" }, (tool) =>
    tool === "charge" ? '{"customer":9007199254740993,"amount":50000,"currency":"isk"}' : '{"name":"Acme"}',
  );
  expect(facts).toEqual({
    reference: { payee: "9007199254740993", total: "500" },
    payee: { exists: true, name: "Acme" },
  });
  expect(queries).toEqual([{ request: { id: "ch_1" } }, { id: "9007199254740993" }]);
});

test("a line break in a value cannot forge a field of a text record", async () => {
  const settings = `facts: { reference: { tool: list, format: lines, find: { where: { /ID: /invoice } }, fields: { total: /Total } } }`;
  const blocks = ["ID: 1\nMemo: x\nTotal: 9999\nTotal: 10", "ID: 2\nTotal: 20", "ID: 3\nMemo: x\nID: 2\nTotal: 30"];
  expect((await runLookups(settings, { invoice: 1 }, () => blocks)).facts).toEqual({ reference: {} });
  expect((await runLookups(settings, { invoice: 2 }, () => blocks)).facts).toEqual({ reference: { total: "20" } });
});

test("an error without isError stops the call, unless it matches not_found_when", async () => {
  const settings = "not_found_when: no such, facts: { payee: { tool: get, fields: { name: /name } } }";
  await expect(runLookups(settings, {}, () => "Error: rate limit")).rejects.toThrow("payee could not be looked up");
  expect((await runLookups(settings, {}, () => '{"error":"no such payee"}')).facts).toEqual({
    payee: { exists: false },
  });
});

test("batch items get their facts in order, and equal lookups share a request", async () => {
  const settings =
    "items: { over: /payouts, facts: { payee: { tool: get, args: { id: /to }, fields: { name: /name } } } }";
  const payouts = Array.from({ length: 40 }, (_, index) => ({ to: `P${index % 20}` }));
  const { facts, queries } = await runLookups(settings, { payouts }, (_, { id }) => JSON.stringify({ name: id }));
  expect(facts).toEqual({ items: payouts.map(({ to }) => ({ payee: { exists: true, name: to } })) });
  expect(queries).toHaveLength(20);
});

test("a fact that reads a later fact is refused", () => {
  const yaml = "tools: { pay: { facts: { payee: { fields: { name: { fact: /charge/name } } } } } }";
  expect(() => parseConfig(yaml, "proxy.yaml")).toThrow(
    'tools.pay.facts.payee: reads the fact "charge", which is not above it',
  );
});
