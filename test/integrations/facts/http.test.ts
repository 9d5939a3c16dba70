import { afterAll, beforeEach, expect, jest, test } from "@jest/globals";
import * as fc from "fast-check";
import { openFacts } from "../../../src/integrations/facts/index.ts";
import { startReceiver } from "../../support/receiver.ts";
import type { Receiver } from "../../support/receiver.ts";
import { openTestFacts, settings, createFactRequest } from "./request.ts";

const ACME = { exists: true, name: "Acme" };
const erp = await startReceiver();
afterAll(() => erp.close());
beforeEach(() => {
  erp.requests = [];
  erp.handle = () => ACME;
});

function openErpSource(http: object = {}, overrides: object = {}) {
  return openTestFacts({
    sources: { erp: { fact: "payee", http: { url: `${erp.url}/payees/{payee}`, ...http }, ...overrides } },
  });
}

test("returns the request's facts synchronously when no source applies", () => {
  const request = createFactRequest();
  expect(openFacts({}).gather(request)).toEqual({ facts: request.facts });
  expect(openErpSource().gather({ ...request, tool: "invoices.read" })).toEqual({ facts: request.facts });
  expect(openErpSource().gather({ ...request, tool: "constructor" })).toEqual({ facts: request.facts });
});

test("a source overrides the request, and is recorded as the origin", async () => {
  process.env.TEST_ERP_TOKEN = "sesame";
  const request = createFactRequest();
  const gathered = await openErpSource({ headers: { Authorization: "Bearer ${TEST_ERP_TOKEN}" } }).gather(request);
  expect(gathered).toEqual({
    facts: { account: request.facts.account, payee: ACME },
    fact_origins: { payee: { origin: "erp", as_of: expect.stringMatching(/Z$/) } },
  });
  expect(erp.requests).toMatchObject([{ url: "/payees/DE89", headers: { authorization: "Bearer sesame" } }]);
  expect(request.facts.payee).not.toEqual(ACME);
});

test("queries a source by POST and maps the fields of its response", async () => {
  erp.handle = () => ({ data: [{ legal: { name: "Acme" }, tax_id: "private" }] });
  const fields = { exists: { value: true }, name: "/legal/name" };
  const http = {
    url: `${erp.url}/search`,
    post: { iban: "payee", by: "principal", note: "/invoice" },
    pick: "/data",
    fields,
  };
  expect((await openErpSource(http).gather(createFactRequest())).facts.payee).toEqual(ACME);
  expect(JSON.parse(erp.requests[0]!.body)).toEqual({ iban: "DE89", by: "alice", note: "INV-7" });
});

test("encodes an argument as a single URL component, or sends no request", async () => {
  const facts = openErpSource({ url: `${erp.url}/payees/{payee}/card?q={payee}&end=1` });
  const text = fc.string({ minLength: 1, unit: fc.constantFrom(..."./\\?#&=%2e@:{}$' \né💶") });
  await fc.assert(
    fc.asyncProperty(text, async (to) => {
      erp.requests = [];
      const { problems } = await facts.gather(createFactRequest({ to }));
      const requestUrls = erp.requests.map(({ url }) => new URL(url, erp.url));
      const urlComponents = requestUrls.map(({ pathname, searchParams }) => [
        pathname.split("/").map(decodeURIComponent),
        [...searchParams.values()],
      ]);
      expect(urlComponents).toEqual(
        problems
          ? []
          : [
              [
                ["", "payees", to, "card"],
                [to, "1"],
              ],
            ],
      );
      if (problems) expect(to).toContain(".");
    }),
    { seed: 4, numRuns: 200, examples: [[".."], ["."], ["../x"], ["%2e%2e"]] },
  );
});

test.each<[string, string, Receiver["handle"]]>([
  ["source_unavailable", "status 500", (_, response) => response.writeHead(500).end("sesame")],
  [
    "source_unavailable",
    "status 302",
    (_, response) => response.writeHead(302, { location: `${erp.url}/other` }).end(),
  ],
  ["source_unavailable", "JSON", (_, response) => response.end("<html>sesame")],
  ["source_unavailable", "within 700 ms", () => undefined],
  ["source_unavailable", "within 700 ms", (_, response) => void response.write("{")],
  ["source_unavailable", "64 KiB", () => ({ name: "x".repeat(70_000) })],
  ["source_unavailable", "more than one", () => [ACME, ACME]],
  ["source_unavailable", "Unicode", () => ({ name: "\ud800" })],
  ["source_unavailable", "nested", (_, response) => response.end(`{"a":${"[".repeat(9000)}${"]".repeat(9000)}}`)],
  ["source_unavailable", "too large", (_, response) => response.end('{"id":9007199254740993}')],
  ["source_unavailable", "with a zone", () => ({ ...ACME, as_of: "2026-01-01 10:00" })],
  ["source_unavailable", "future", () => ({ ...ACME, as_of: "2999-01-01T00:00:00Z" })],
  ["stale_fact", "max_age is 300 s", () => ({ ...ACME, as_of: new Date(Date.now() - 400_000).toISOString() })],
  ["stale_fact", "max_age is 300 s", (_, response) => response.writeHead(200, { age: 400 }).end("{}")],
])("reports %s with %j, and does not fall back to the request's fact", async (code, expectedMessage, handle) => {
  erp.handle = handle;
  const gathered = await openErpSource({ url: `${erp.url}/{payee}?key=sesame` }, { timeout: "700ms" }).gather(
    createFactRequest(),
  );
  expect(gathered.problems).toEqual([{ code, message: expect.stringContaining(expectedMessage), ref: "erp" }]);
  expect(gathered.facts).not.toHaveProperty("payee");
  expect(JSON.stringify(gathered)).not.toMatch(/sesame|127\.0/);
  expect(erp.requests).toHaveLength(1);
});

test("maps a 404 to exists: false for a payee, and to fact_not_found for an invoice", async () => {
  erp.handle = (_, response) => response.writeHead(404).end();
  expect((await openErpSource().gather(createFactRequest())).facts.payee).toEqual({ exists: false });
  const invoices = openErpSource({ url: `${erp.url}/{reference}` }, { fact: "reference" });
  expect((await invoices.gather(createFactRequest())).problems).toMatchObject([{ code: "fact_not_found" }]);
  expect((await invoices.gather(createFactRequest({ invoice: undefined }))).problems).toBeUndefined();
  const flags = openErpSource({}, { fact: "flags", not_found: { count: 0 } });
  expect((await flags.gather(createFactRequest())).facts.flags).toEqual({ count: 0 });
});

test("a cached response keeps its original timestamp and expires after the TTL", async () => {
  const facts = openErpSource({}, { cache: "10s" });
  const [first, second] = await Promise.all([facts.gather(createFactRequest()), facts.gather(createFactRequest())]);
  expect([second, await facts.gather(createFactRequest())]).toEqual([first, first]);
  await facts.gather(createFactRequest({ to: "FR76" }));
  expect(erp.requests).toHaveLength(2);
  const clock = jest.spyOn(performance, "now").mockReturnValue(performance.now() + 10_000);
  await facts.gather(createFactRequest());
  clock.mockRestore();
  expect(erp.requests).toHaveLength(3);
});

test("reports a source whose tool is not in the policy", () => {
  expect(openErpSource({}, { tools: ["transfer.create"] }).findMismatches(settings)).toEqual([
    expect.stringContaining("transfer.create"),
  ]);
  expect(openErpSource({}, { tools: ["transfers.create"] }).findMismatches(settings)).toEqual([]);
});

test.each([
  ["url: https://{payee}.example.com/", "only in its path"],
  ["url: https://example.com{payee}", "only in its path"],
  ["url: https://example.com/{iban}", "unknown {parameter}"],
  ["url: https://me:sesame@example.com/", "contains credentials"],
  ["url: example.com/sesame", "http or https"],
  ["url: ${TEST_NOT_SET}", "TEST_NOT_SET"],
  ["uri: https://example.com/", 'Did you mean "url"'],
  ['{ url: https://example.com/, headers: { a: "sesame\\n" } }', "printable ASCII"],
])("rejects %s with its line number", (line, expectedMessage) => {
  const openSources = () => openTestFacts(`sources:\n  erp:\n    fact: payee\n    http:\n      ${line}\n`);
  expect(openSources).toThrow(/file\.yaml:[45]: /);
  expect(openSources).toThrow(expectedMessage);
  expect(openSources).not.toThrow("sesame");
});

test("rejects duplicate sources, a figure source without as_of, and a source without http or sql", () => {
  const http = { url: erp.url };
  expect(() => openTestFacts({ sources: { a: { fact: "payee", http }, b: { fact: "payee", http } } })).toThrow(
    "so does",
  );
  expect(() => openTestFacts({ sources: { a: { http } } })).toThrow("as_of");
  expect(() => openTestFacts({ sources: { a: { fact: "payee" } } })).toThrow("either");
});

test("rejects an empty sources file and a misspelled fact name", () => {
  expect(() => openTestFacts("# sources:\n")).toThrow("is empty");
  expect(() => openErpSource({}, { fact: "payees" })).toThrow('Did you mean "payee"?');
});
