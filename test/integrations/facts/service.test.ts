import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "@jest/globals";
import { openPool } from "../../../src/db/database.ts";
import { startCerbos } from "../../support/cerbos.ts";
import { waitForAssertions } from "../../support/wait.ts";
import { createDatabase } from "../../support/postgres.ts";
import { startReceiver } from "../../support/receiver.ts";
import { writeYamlFile } from "../../support/scratch.ts";
import { getReasonCodes, createTransfer } from "../../support/calls.ts";
import { startService } from "../../support/service.ts";
import { waitUntil } from "../../support/wait.ts";
import { openTestFacts, createFactRequest as factRequest } from "./request.ts";

const readExample = (file: string) => readFileSync(`examples/feature-store/${file}`, "utf8");
const erpUrl = await createDatabase();
const erp = openPool(erpUrl);
await erp.query(`${readExample("schema.sql")};
  CREATE TABLE payees (iban text, name text);
  INSERT INTO payees VALUES ('DE89', 'Acme Supplies Ltd'), ('FR76', 'Brie SARL');
  CREATE TABLE invoices (id text, payee text, total numeric);
  INSERT INTO invoices SELECT 'INV-' || n, 'DE89', 5000 FROM generate_series(1, 20) AS n`);
const getBalance = () => ({ currency: "USD", cleared: "3000.00" });
const ledger = await startReceiver(getBalance);
const cerbos = await startCerbos({ initiate: ["alice", "dara"], initiate_below_1000: ["bob"] });
const createSqlConfig = (query: string, param: string) => ({ url: "${ERP_URL}", query, params: [param] });
const sources = {
  ledger: { fact: "account", http: { url: `${ledger.url}/accounts/{account}`, headers: { "x-key": "${LEDGER_KEY}" } } },
  payees: { fact: "payee", sql: createSqlConfig("SELECT true AS exists, name FROM payees WHERE iban = $1", "payee") },
  invoices: { fact: "reference", sql: createSqlConfig("SELECT payee, total FROM invoices WHERE id = $1", "reference") },
};
const env = {
  ERP_URL: erpUrl,
  LEDGER_KEY: "sesame",
  WARDEN_SOURCES: writeYamlFile({ sources, entitlements: cerbos.entitlements }),
};
const warden = await startService({ env });

afterAll(async () => {
  ledger.close();
  await Promise.all([warden.stop(), cerbos.stop(), erp.end()]);
});

function waitForEvent(service: typeof warden, id: string) {
  return waitUntil(async () => {
    const { items } = await service.callApi("auditor", "GET", "/v1/audit/search");
    return items.find((event: { id: string }) => event.id === id);
  });
}

test("a payment needs no facts in its request, and its event records the origin of each fact", async () => {
  const decision = await warden.decide(createTransfer("1.00", { to: "DE89", invoice: "INV-1" }, { facts: undefined }));
  expect(decision).toMatchObject({ outcome: "allow" });
  expect(await waitForEvent(warden, decision.id)).toMatchObject({
    facts: { account: getBalance(), payee: { exists: true }, reference: { total: "5000" } },
    fact_origins: { account: { origin: "ledger" }, payee: { origin: "payees" }, reference: { origin: "invoices" } },
    entitlements: ["payments.initiate"],
  });
});

test.each([
  ["unknown_payee", "2.00", { to: "GB00", invoice: "INV-2" }],
  ["reference_payee_mismatch", "2.00", { to: "FR76", invoice: "INV-2" }],
  ["fact_not_found", "2.00", { to: "DE89", invoice: "INV-999" }],
  ["insufficient_funds", "3500.00", { to: "DE89", invoice: "INV-2" }],
])("sources override valid-looking facts in the request: %s", async (code, amount, args) => {
  const decision = await warden.decide(createTransfer(amount, args));
  expect([decision.outcome, getReasonCodes(decision)]).toEqual(["deny", expect.arrayContaining([code])]);
});

test("a source outage denies the call, logs no secret and leaves the idempotency key reusable", async () => {
  const call = createTransfer("3.00", { to: "DE89", invoice: "INV-3" });
  ledger.handle = (_, response) => response.writeHead(503).end();
  const denied = await warden.decide(call);
  ledger.handle = getBalance;
  expect([denied.outcome, getReasonCodes(denied)]).toEqual(["deny", expect.arrayContaining(["source_unavailable"])]);
  const allowed = await warden.decide(call);
  expect(allowed.outcome).toBe("allow");
  const output = JSON.stringify(await waitForEvent(warden, denied.id)) + warden.getLogs();
  expect([output.includes("sesame"), output.includes(new URL(erpUrl).password)]).toEqual([false, false]);

  ledger.handle = (_, response) => response.writeHead(503).end();
  expect(await warden.decide(call)).toMatchObject({ outcome: "duplicate", original: { id: allowed.id } });
  ledger.handle = getBalance;
});

test("does not query sources when the arguments are invalid", async () => {
  ledger.requests = [];
  expect(getReasonCodes(await warden.decide(createTransfer("1.00", { to: { $ne: "" } })))).toContain("invalid_args");
  expect(ledger.requests).toEqual([]);
});

test("enforces bounded scopes from Cerbos, and denies an approved call after a revocation", async () => {
  const bob = { principal: "bob", agent: "bobs" };
  expect((await warden.decide(createTransfer("4.00", { to: "DE89", invoice: "INV-4" }), bob)).outcome).toBe("allow");
  expect((await warden.decide(createTransfer("1500.00", { to: "DE89", invoice: "INV-5" }), bob)).outcome).toBe("deny");

  const call = createTransfer("1500.00", { to: "DE89", invoice: "INV-6" });
  const { approval } = await warden.decide(call);
  await warden.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, {});
  cerbos.setGrants({ initiate: ["dara"] });
  const direct = openTestFacts({ entitlements: { ...cerbos.entitlements, cache: 0 } });
  await waitForAssertions(async () =>
    expect(await direct.gather(factRequest())).toEqual({ facts: expect.anything(), entitlements: [] }),
  );
  await sleep(2000);
  expect((await warden.decide(call)).outcome).toBe("deny");
});

test("the feature store example denies a figure from a late-arriving row, and records both values", async () => {
  const settings = { FEATURE_STORE_URL: erpUrl, WARDEN_SOURCES: "examples/feature-store/sources.yaml" };
  const credit = await startService({ policy: "examples/feature-store/policy", env: settings });
  const raiseLimit = (exposure: string | number) =>
    credit.decide(
      {
        tool: "limits.raise",
        args: { customer: "C-1001", new_limit: "60000", exposure },
        idempotency_key: `k${exposure}`,
      },
      { agent_class: "credit", surface: "credit" },
    );
  try {
    const decisions = await Promise.all(["42420.00", 41580, "42420.01", "20000", "about 42000"].map(raiseLimit));
    expect(decisions.map(getReasonCodes)).toEqual([
      [],
      [],
      ["figure_mismatch"],
      ["figure_mismatch"],
      ["figure_unverified"],
    ]);
    expect((await waitForEvent(credit, decisions[3].id)).figures).toMatchObject([
      { claimed: "20000", actual: "42000.00" },
    ]);
  } finally {
    await credit.stop();
  }
});
