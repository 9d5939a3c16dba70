import { afterAll, beforeAll, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { indexEvents } from "../../../src/audit-store/indexes/index.ts";
import { listObservedSums } from "../../../src/audit/query/aggregates.ts";
import { computeOverview, overviewQuerySchema } from "../../../src/audit/query/overview.ts";
import { searchEvents, searchQuerySchema } from "../../../src/audit/query/search.ts";
import { parsePeriod } from "../../../src/audit/query/time.ts";
import { AuditView } from "../../../src/audit/query/view.ts";
import { AuditStore } from "../../../src/audit-store/store/store.ts";
import { toDecimal } from "../../../src/gate/payments/money.ts";
import { AUDIT_MIGRATIONS, migrateDatabase, openPool } from "../../../src/db/database.ts";
import { generateHistory } from "../../support/history.ts";
import { createRandom } from "../../support/random.ts";
import { createDatabase } from "../../support/postgres.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { seedDatabase } from "../../support/seed.ts";

let pool, view, events, decisions, payments;

beforeAll(async () => {
  const url = await createDatabase();
  // Eleven complete blocks and a partial one, stored in batches that are not aligned with block boundaries.
  const history = await generateHistory({ events: 11_700, agents: 12 });
  const random = createRandom(2);
  await seedDatabase(url, createScratchDirectory(), history, () => Math.ceil(1500 * random() ** 2));
  events = [...history.generateEvents()];
  decisions = events.filter((event) => event.type === "decision");
  payments = decisions.filter((event) => event.payment);
  pool = openPool(url);
  view = await AuditView.create(new AuditStore(pool));
});
afterAll(() => pool.end());

async function searchAllPages(query, snapshot = view) {
  const matches = [];
  let cursor;
  do {
    const page = await searchEvents(snapshot, searchQuerySchema.parse({ limit: 400, ...query, cursor }));
    matches.push(...page.items.map((event) => event.seq));
    cursor = page.next ?? undefined;
  } while (cursor);
  return matches;
}

const formatAmount = ({ payment }) => toDecimal(payment.minor, payment.currency);

/** The reference model: a linear scan of all decisions. */
function scanDecisions(query) {
  const matchesAny = (filter, values) =>
    filter === undefined || [filter].flat().some((value) => values.includes(value));
  const matches = decisions.filter(
    (event) =>
      matchesAny(query.agent, [event.agent]) &&
      matchesAny(query.person, [event.principal]) &&
      matchesAny(query.run, [event.run]) &&
      matchesAny(query.tool, [event.tool]) &&
      matchesAny(query.outcome, [event.outcome]) &&
      matchesAny(
        query.reason,
        event.reasons.map(({ code }) => code),
      ) &&
      matchesAny(query.payee, [event.payment?.payee, event.payment && event.facts.payee.name]) &&
      matchesAny(query.currency, [event.payment?.currency]) &&
      matchesAny(query.policy_version, [event.policy_version]) &&
      (query.min_amount === undefined || (event.payment && Number(formatAmount(event)) >= Number(query.min_amount))) &&
      (query.max_amount === undefined || (event.payment && Number(formatAmount(event)) <= Number(query.max_amount))) &&
      event.at >= (query.from ?? "") &&
      event.at < (query.to ?? "9"),
  );
  const seqs = matches.map((event) => event.seq);
  return query.order === "oldest" ? seqs : seqs.reverse();
}

test("search matches a linear scan for any filters, order and page size", async () => {
  const sampleFrom = (list, selectValue) => fc.nat(list.length - 1).map((index) => selectValue(list[index]));
  const refused = decisions.filter((event) => event.reasons.length > 0);
  const filters = {
    agent: fc.array(
      sampleFrom(decisions, (event) => event.agent),
      { minLength: 1, maxLength: 3 },
    ),
    person: sampleFrom(decisions, (event) => event.principal),
    run: sampleFrom(decisions, (event) => event.run),
    tool: sampleFrom(refused, (event) => event.tool),
    outcome: fc.subarray(["allow", "deny", "review", "duplicate"], { minLength: 1, maxLength: 2 }),
    reason: sampleFrom(refused, (event) => event.reasons[0].code),
    payee: fc.oneof(
      sampleFrom(payments, (event) => event.payment.payee),
      sampleFrom(payments, (event) => event.facts.payee.name),
    ),
    currency: fc.constantFrom("USD", "JPY", "CHF"),
    policy_version: sampleFrom(decisions, (event) => event.policy_version),
    min_amount: fc.oneof(sampleFrom(payments, formatAmount), fc.constantFrom("1000", "1000.01", "0")),
    max_amount: fc.oneof(sampleFrom(payments, formatAmount), fc.constantFrom("1000", "999.99")),
    from: sampleFrom(events.slice(0, 5000), (event) => event.at),
    to: sampleFrom(events.slice(6000), (event) => event.at),
  };
  const queries = fc
    .subarray(Object.keys(filters), { minLength: 1, maxLength: 3 })
    .chain((names) => fc.record(Object.fromEntries(names.map((name) => [name, filters[name]]))))
    .filter((query) => !(Number(query.min_amount) > Number(query.max_amount)));
  let nonEmptyCount = 0;
  await fc.assert(
    fc.asyncProperty(queries, fc.constantFrom("newest", "oldest"), async (filters, order) => {
      const expected = scanDecisions({ ...filters, order });
      nonEmptyCount += Math.sign(expected.length);
      const limit = Math.min(1000, Math.ceil(expected.length / 3) + (order === "newest" ? 1 : 0)) || 1;
      expect(await searchAllPages({ ...filters, order, limit })).toEqual(expected);
    }),
    { seed: 3, numRuns: 80 },
  );
  expect(nonEmptyCount).toBeGreaterThan(40);
});

test("search finds an exact amount, a payee with other spacing, a name with NUL and other event types", async () => {
  const thousands = payments.filter((event) => Number(formatAmount(event)) === 1000).map((event) => event.seq);
  expect(await searchAllPages({ amount: "1000.00", order: "oldest" })).toEqual(thousands);
  expect(await searchAllPages({ payee: "gb00 0000 0000 01" })).toEqual(scanDecisions({ payee: "GB000000000001" }));
  expect(await searchAllPages({ tool: "transfers.cre\u0430te\0" })).not.toEqual([]);
  expect(await searchAllPages({ type: "all", order: "oldest", limit: 1000 })).toEqual(events.map((event) => event.seq));
  const byTomas = events.filter((event) => event.by === "tomas").map((event) => event.seq);
  expect(await searchAllPages({ type: "approval", person: "tomas", order: "oldest" })).toEqual(byTomas);
});

test("a view excludes events appended after its creation, so pages do not shift", async () => {
  const store = new AuditStore(pool);
  for (const size of [11_300, 11_650, 11_400, 5000]) {
    const earlier = await AuditView.create(Object.assign(store, { readSize: async () => size }));
    expect(await searchAllPages({ outcome: "deny" }, earlier)).toEqual(
      scanDecisions({ outcome: "deny" }).filter((seq) => seq < size),
    );
  }
});

test("indexing that starts inside a block, after a rollback, produces the same index rows", async () => {
  const url = await createDatabase();
  await migrateDatabase(url, AUDIT_MIGRATIONS);
  const otherPool = openPool(url);
  await otherPool.query("SELECT audit_partition(0)");
  for (const row of (await pool.query("SELECT * FROM audit_blocks WHERE first_seq < 2100")).rows) {
    await otherPool.query("INSERT INTO audit_blocks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)", Object.values(row));
  }
  const client = await otherPool.connect();
  await client.query("BEGIN");
  await indexEvents(client, events.slice(700, 1500));
  await client.query("ROLLBACK");
  await indexEvents(client, events.slice(700, 2050));
  client.release();
  for (const table of ["audit_postings", "audit_amounts", "audit_tallies"]) {
    const sql = `SELECT t::text FROM ${table} t WHERE block < 2 ORDER BY 1`;
    expect((await otherPool.query(sql)).rows).toEqual((await pool.query(sql)).rows);
  }
  await otherPool.end();
});

test("times are parsed in the given zone, and a date as `to` includes the whole day", () => {
  const parseIsoPeriod = (from, to, zone) =>
    Object.values(parsePeriod({ from, to }, zone, 1e12)).map((ms) => ms && new Date(ms).toISOString());
  // Daylight saving time starts on this day.
  expect(parseIsoPeriod("2026-03-29", "2026-03-29", "Europe/Berlin")).toEqual([
    "2026-03-28T23:00:00.000Z",
    "2026-03-29T22:00:00.000Z",
  ]);
  expect(parseIsoPeriod("2026-03-31 02:00", "2026-04", "Asia/Kolkata")).toEqual([
    "2026-03-30T20:30:00.000Z",
    "2026-04-30T18:30:00.000Z",
  ]);
  expect(parseIsoPeriod("2026-03-31T02:00Z", undefined, "Asia/Tokyo")).toEqual(["2026-03-31T02:00:00.000Z", undefined]);
  expect(parsePeriod({ from: "2h" }, "UTC", 1e12).fromMs).toBe(1e12 - 7_200_000);
  expect(() => parseIsoPeriod("03/04/2026", undefined, "UTC")).toThrow(/is not a time/);
  expect(() => parseIsoPeriod("2026-02-30", undefined, "UTC")).toThrow(/is not a time/);
  expect(() => parseIsoPeriod("2026-03-02", "2026-03-01", "UTC")).toThrow(/must come after/);
  for (const zone of ["Mars/Olympus", "local", ""])
    expect(() => parseIsoPeriod("2026-03-02", undefined, zone)).toThrow(/not a time zone/);
});

test.each(["UTC", "Asia/Kathmandu", "America/New_York"])(
  "the overview's days in %s add up to the events",
  async (tz) => {
    const { series, total } = await computeOverview(
      view,
      overviewQuerySchema.parse({ from: "2026-02-01", to: "2026-04-01", tz }),
    );
    const days = decisions.map((event) =>
      Temporal.Instant.from(event.at).toZonedDateTimeISO(tz).toPlainDate().toString(),
    );
    expect(series).toHaveLength(60);
    for (const { start, calls, value } of series) {
      const dayDecisions = decisions.filter((_, index) => start.startsWith(days[index]));
      for (const outcome of Object.keys(calls))
        expect(calls[outcome]).toBe(dayDecisions.filter((event) => event.outcome === outcome).length);
      const yenPayments = dayDecisions.filter(
        (event) => event.outcome === "allow" && event.payment?.currency === "JPY",
      );
      expect(value.JPY?.allow ?? "0").toBe(String(yenPayments.reduce((sum, event) => sum + event.payment.minor, 0)));
    }
    expect(total.calls.allow + total.calls.deny + total.calls.review + total.calls.duplicate).toBe(decisions.length);
    await expect(computeOverview(view, overviewQuerySchema.parse({ from: "2020-01", step: "hour" }))).rejects.toThrow(
      /more than 1000 hours/,
    );
  },
);

test.each([
  ["UTC", "hour", "2026-03-25T10:00:00Z", "2026-03-25T11:00:00Z"],
  ["Asia/Kathmandu", "hour", "2026-03-25T10:00:00+05:45", "2026-03-25T11:00:00+05:45"],
  ["Europe/London", "week", "2026-03-23T00:00:00+00:00", "2026-03-30T00:00:00+01:00"],
  ["JST", "month", "2026-03-01T00:00:00+09:00", "2026-04-01T00:00:00+09:00"],
])("the overview in %s extends the period to a full %s", async (tz, step, from, to) => {
  const query = overviewQuerySchema.parse({ from: "2026-03-25 10:20", to: "2026-03-25 10:40", tz, step });
  expect(await computeOverview(view, query)).toMatchObject({ from, to });
});

test("overview totals and search counts equal a linear scan for any period", async () => {
  const periods = fc.tuple(fc.nat(events.length - 1), fc.oneof(fc.nat(300), fc.nat(events.length)));
  await fc.assert(
    fc.asyncProperty(periods, async ([first, length]) => {
      const lastMs = Date.parse(events[Math.min(first + length, events.length - 1)].at);
      const period = { from: events[first].at, to: new Date(lastMs + 1).toISOString() };
      const { total } = await computeOverview(view, overviewQuerySchema.parse(period));
      for (const outcome of ["allow", "deny"]) {
        const page = await searchEvents(view, searchQuerySchema.parse({ ...period, outcome, count: "true", limit: 1 }));
        const expectedCount = scanDecisions({ ...period, outcome }).length;
        expect([total.calls[outcome], page.total]).toEqual([expectedCount, expectedCount]);
      }
    }),
    { seed: 5, numRuns: 20 },
  );
});

test("observed sums count each call once, across indexed blocks and the events around them", async () => {
  const url = await createDatabase();
  const history = await generateHistory({ events: 3300, agents: 4 });
  const observed = { outcome: "deny", reasons: [{ code: "a" }, { code: "a" }, { code: "b" }] };
  const observedSeqs = [];
  function* markObserved(recordChange) {
    for (const line of history.generateLines(recordChange)) {
      const event = JSON.parse(line);
      const isObserved = event.type === "decision" && event.seq % 7 === 0;
      if (isObserved) observedSeqs.push(event.seq);
      yield isObserved ? JSON.stringify({ ...event, observed }) : line;
    }
  }
  await seedDatabase(url, createScratchDirectory(), { ...history, generateLines: markObserved });
  const otherPool = openPool(url);
  const sums = await listObservedSums(await AuditView.create(new AuditStore(otherPool)), { first: 500, end: 3200 });
  await otherPool.end();
  const expectedCount = observedSeqs.filter((seq) => seq >= 500 && seq < 3200).length;
  expect(expectedCount).toBeGreaterThan(50);
  for (const code of [null, "a", "b"])
    expect(sums.reduce((count, sum) => count + (sum.code === code ? sum.calls : 0), 0)).toBe(expectedCount);
});
