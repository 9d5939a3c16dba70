import { readFileSync } from "node:fs";
import { afterAll, afterEach, describe, expect, jest, test } from "@jest/globals";
import { openPool } from "../../../src/db/database.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import { createDatabase } from "../../support/postgres.ts";
import { openTestFacts, createFactRequest } from "./request.ts";

const url = await createDatabase();
const pool = openPool(url);
await pool.query(`
  CREATE TABLE accounts (id text, currency text, cleared numeric, number bigint, opened date);
  INSERT INTO accounts VALUES ('ops', 'USD', 25000.10, 9007199254740993, '2020-02-03'), ('twice', 'USD', 1, 1, NULL), ('twice', 'USD', 2, 2, NULL);
  CREATE SEQUENCE counter`);
afterAll(() => pool.end());

function openLedgerSource(query: string, overrides: object = {}) {
  return openTestFacts({
    sources: { ledger: { fact: "account", sql: { url, query, params: ["account"] }, ...overrides } },
  });
}
const BY_ID = "SELECT currency, cleared, number, opened FROM accounts WHERE id = $1;";

test("converts a row to a fact without rounding numbers or applying a time zone", async () => {
  const { facts } = await openLedgerSource(BY_ID).gather(createFactRequest());
  expect(facts.account).toEqual({
    currency: "USD",
    cleared: "25000.10",
    number: "9007199254740993",
    opened: "2020-02-03",
  });
});

test.each([
  [BY_ID, "x' OR id = 'ops", "has no such account"],
  [BY_ID, "ops\0", "one short value"],
  [BY_ID, "twice", "more than one"],
  ["SELECT pg_sleep(5), $1::text -- slow", "ops", "within 1000 ms"],
  ["SELECT repeat($1, 30000)", "ops", "64 KiB"],
  ["SELECT nextval('counter'), $1::text", "ops", "SQLSTATE 25006"],
  ["DELETE FROM accounts WHERE id = $1 RETURNING *", "ops", "SQLSTATE 42601"],
])("%s with %j is rejected", async (query, from, expectedMessage) => {
  const gathered = await openLedgerSource(query, { timeout: "1s" }).gather(createFactRequest({ from }));
  expect(gathered.problems).toMatchObject([{ message: expect.stringContaining(expectedMessage) }]);
  expect(gathered.facts).not.toHaveProperty("account");
});

test("a probe reports an invalid query", async () => {
  expect(await openLedgerSource(BY_ID).probe()).toEqual([{ name: "ledger" }]);
  expect(await openLedgerSource(BY_ID.replace("cleared", "clered")).probe()).toMatchObject([
    { problem: expect.stringContaining("clered") },
  ]);
});

describe("the feature store example", () => {
  const readExample = (file: string) => readFileSync(`examples/feature-store/${file}`, "utf8");
  const loaded = pool.query(readExample("schema.sql"));
  process.env.FEATURE_STORE_URL = url;
  afterEach(() => void jest.useRealTimers());

  async function gatherLimitFacts(customer: string, exposure: string | number, nowMs = Date.now()) {
    await loaded;
    const request = {
      ...createFactRequest(),
      tool: "limits.raise",
      settings: parseSettings(readExample("policy/policy.yaml")),
    };
    const facts = openTestFacts(readExample("sources.yaml"));
    jest.useFakeTimers({
      now: nowMs,
      doNotFake: ["nextTick", "setTimeout", "clearTimeout", "setImmediate", "performance"],
    });
    return facts.gather({ ...request, args: { customer, new_limit: "1", exposure } });
  }

  test("excludes future and late-arriving rows, and records both values", async () => {
    expect((await gatherLimitFacts("C-1001", 20000)).figures).toEqual([
      { arg: "/exposure", source: "exposure", claimed: "20000", actual: "42000.00", as_of: new Date().toISOString() },
    ]);
  });

  test("returns the value that was current at as_of, before a later correction", async () => {
    const { figures } = await gatherLimitFacts("C-1001", 1e-7, Date.now() - 90 * 60_000);
    expect(figures).toMatchObject([{ claimed: "0.0000001", actual: "41000.00" }]);
  });

  test("reports a missing or stale figure", async () => {
    expect((await gatherLimitFacts("C-9", "1")).problems).toMatchObject([{ code: "fact_not_found" }]);
    expect((await gatherLimitFacts("C-2002", "500")).problems).toMatchObject([{ code: "stale_fact" }]);
  });
});
