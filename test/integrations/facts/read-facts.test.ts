import { afterAll, expect, test } from "@jest/globals";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { BATCH_MAPPING, buildMappingYaml, createBatch } from "../../support/mapping.ts";
import { startReceiver } from "../../support/receiver.ts";
import { createFactRequest, openTestFacts } from "./request.ts";

const erp = await startReceiver(({ url }, response) => {
  if (url.endsWith("MISSING")) return response.writeHead(404).end();
  return url.startsWith("/invoices/") ? { payee: `OWNER-${url.slice("/invoices/".length)}` } : { url };
});
afterAll(() => erp.close());

const sources = {
  payees: { fact: "payee", http: { url: `${erp.url}/payees/{payee}` } },
  invoices: { fact: "reference", http: { url: `${erp.url}/invoices/{reference}` } },
  ledger: { fact: "account", http: { url: `${erp.url}/accounts/{account}` } },
};

async function gatherFacts(tool: string, call: { args: any; facts: any }) {
  const settings = parseSettings(buildMappingYaml(tool));
  return openTestFacts({ sources }).gather({ ...createFactRequest(), tool: "pay", settings, ...call });
}

test("a payee that comes from a fact is looked up after that fact's source, not from the request", async () => {
  const { facts } = await gatherFacts(
    "payment: { amount: /amount, currency: /currency, account: /from, payee: { fact: /reference/payee }, reference: /invoice }",
    { args: { from: "ops", invoice: "7" }, facts: { reference: { payee: "FORGED" } } },
  );
  expect(facts.payee).toEqual({ url: "/payees/OWNER-7" });
});

test("a batch reads the account once and the payee and reference of each item", async () => {
  erp.requests.length = 0;
  const { facts, problems } = await gatherFacts(BATCH_MAPPING, createBatch([{}, { invoice: "MISSING" }]));
  expect(facts).toEqual({
    account: { url: "/accounts/ops" },
    items: [
      { payee: { url: "/payees/ACCT1000" }, reference: { payee: "OWNER-INV-1000" } },
      { payee: { url: "/payees/ACCT1001" } },
    ],
  });
  expect(problems).toMatchObject([{ code: "fact_not_found", item: 1 }]);
  expect(erp.requests).toHaveLength(5);
});
