// Fuzz tests for the parsers whose unit tests use only well-formed or fixed inputs.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { parsePeriod } from "../../src/audit/query/time.ts";
import {
  inferDecimalSeparator,
  parseAmount as parseLedgerAmount,
  parseAmountCell,
} from "../../src/statements/csv/amounts.ts";
import { parseTimeRange } from "../../src/statements/csv/dates.ts";
import { WardenError } from "../../src/shared/errors.ts";
import { parseEnvelope, createSigner, parseVerifierKey } from "../../src/merkle/index.ts";
import { parseAmount, parseCount } from "../../src/policy/settings/quantities.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import { readAmount } from "../../src/gate/payments/amount.ts";
import { evaluateExpression } from "../../src/gate/payments/expression.ts";
import { parseDuration } from "../../src/shared/duration.ts";
import { formatList, loadList, parseList } from "../../src/screening/index.ts";
import { readSources } from "../../src/screening/publishers/index.ts";
import { buildMappingYaml } from "../support/mapping.ts";
import { generateLogKey } from "../support/log.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const fragment = fc.oneof(
  fc.string({ unit: "binary", maxLength: 2 }),
  fc.constantFrom(..."019 .,;'\"-+=<>/&\t\r\n\0\u00a0\ufeff", "", "999999999", "m", "h"),
);

/** Generates one of `samples` with up to three substrings replaced. */
function mutateSamples(...samples: string[]) {
  const edits = fc.array(fc.tuple(fc.nat(1000), fc.nat(3), fragment), { maxLength: 3 });
  return fc.tuple(fc.constantFrom(...samples), edits).map(([sample, edits]) =>
    edits.reduce((text, [position, deleteCount, insertion]) => {
      const index = position % (text.length + 1);
      return (text.slice(0, index) + insertion + text.slice(index + deleteCount)).toWellFormed();
    }, sample),
  );
}

/** Returns undefined if `work` throws a `WardenError`. Any other error fails the test. */
async function tryParse<T>(work: () => T) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof WardenError)) throw error;
    return undefined;
  }
}

/** `check` returns whether the text was accepted. The run must produce both accepted and rejected texts. */
async function runFuzzer(
  texts: fc.Arbitrary<string>,
  numRuns: number,
  check: (text: string) => boolean | Promise<boolean>,
) {
  const outcomes = new Set<boolean>();
  await fc.assert(
    fc.asyncProperty(texts, async (text) => void outcomes.add(await check(text))),
    { seed: 9, numRuns },
  );
  expect(outcomes.size).toBe(2);
}

test("a duration is rejected, or equals the sum of its parts and round-trips through its text", () => {
  const seconds: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
  return runFuzzer(mutateSamples("90m", "1h30m", "2 weeks", "1 day 12 hours", "366d", "45 secs"), 1500, (text) => {
    const span = parseDuration(text);
    if (typeof span === "string") return false;
    const tokens = text.toLowerCase().match(/\d+|[a-z]+|[^ ]/g)!;
    let total = 0;
    while (tokens.length > 0) total += Number(tokens.shift()) * seconds[tokens.shift()![0]!]!;
    expect(span.ms).toBe(total * 1000);
    expect(total > 0 && total <= 366 * 86_400).toBe(true);
    expect(parseDuration(span.text)).toEqual(span);
    return true;
  });
});

const getSignificantDigits = (digits: string) => digits.replace(/\D/g, "").replace(/^0+|0+$/g, "");

test("a policy amount is rejected, or keeps every digit and round-trips through its text", () =>
  runFuzzer(mutateSamples("USD 2,500.00", "2.500,00 EUR", "JPY 150,000", "KWD 2.500", "usd250"), 1500, (text) => {
    const amount = parseAmount(text);
    if (typeof amount === "string") return false;
    expect(getSignificantDigits(String(amount.minor))).toBe(getSignificantDigits(text));
    expect(text).not.toContain("-");
    expect(parseAmount(amount.text)).toEqual(amount);
    return true;
  }));

test("an amount expression is rejected, or yields a safe integer or an error message for any arguments", async () => {
  const operand = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.double(), fc.stringMatching(/^-?\d{1,45}(\.\d{1,45})?$/));
  const line = fc.record({ qty: operand, price: operand }, { requiredKeys: [] });
  const argsSamples = await fc.sample(fc.record({ qty: operand, lines: fc.oneof(operand, fc.array(line)) }), {
    seed: 9,
    numRuns: 40,
  });
  const expressions = mutateSamples(
    "{ product: [/qty, { first: [{ fact: /price }, { value: 1.5 }] }] }",
    "{ sum: { product: [/price, { arg: /qty }] }, over: /lines }",
  );
  return runFuzzer(expressions, 300, async (text) => {
    const tool = `payment: { amount: ${text}, currency: { value: USD }, account: /from, payee: /to }`;
    const mapping = (await tryParse(() => parseSettings(buildMappingYaml(tool))))?.tools.pay?.payment;
    if (!mapping) return false;
    const amounts = argsSamples.map((args) =>
      readAmount(evaluateExpression(mapping.amount, { args, facts: {} }), "USD", mapping, undefined),
    );
    expect(amounts.filter((amount) => typeof amount !== "string" && !Number.isSafeInteger(amount))).toEqual([]);
    return true;
  });
});

test("a count is rejected, or equals the integer in the text", () =>
  runFuzzer(mutateSamples("20", "5,000", "1_000_000"), 2000, (text) => {
    const count = parseCount(text, 1);
    if (typeof count === "number") expect(count).toBe(Number(text.replace(/[,_]/g, "")));
    return typeof count === "number";
  }));

test("the end of a period is rejected, or is a valid Date value", () =>
  runFuzzer(mutateSamples("24h", "2026-03", "2026-03-31 02:00", "2026-10-25T02:30:00+02:00"), 1000, async (to) => {
    const period = await tryParse(() => parsePeriod({ to }, "Europe/Berlin", Date.UTC(2027, 0)));
    if (period) expect(new Date(period.toMs!).getTime()).toBe(period.toMs);
    return period !== undefined;
  }));

test("a ledger amount is rejected, or keeps every digit", () =>
  runFuzzer(mutateSamples("1,250.00", "(1.250,00)", "-€ 420", "1 250,50 DR"), 1000, (text) => {
    const written = parseAmountCell(text);
    const parsed = written && parseLedgerAmount(written.number, 2, "major", inferDecimalSeparator(written.number));
    if (typeof parsed === "object")
      expect(getSignificantDigits(parsed.amount)).toBe(getSignificantDigits(text.normalize("NFKC")));
    return typeof parsed === "object";
  }));

test("a ledger date is rejected, or is a valid time interval", () =>
  runFuzzer(
    mutateSamples("2026-03-31 02:00", "31/03/2026", "Mar 31, 2026 2:00 PM", "2026-03-31T02:00:00Z"),
    1000,
    (text) => {
      const interval = parseTimeRange(text, "UTC", "dmy");
      if (typeof interval !== "string")
        expect(new Date(interval.toMs).getTime()).toBeGreaterThanOrEqual(interval.fromMs);
      return typeof interval !== "string";
    },
  ));

const LISTS = [
  'id,name,account,kind\n1,"Orlo, Ltd",00123456,organisation\n2,Dorian Velk,,person\n',
  '\uFEFFBlocked payees;;\r\n;;\r\nVendor Name;Account No.;Type\r\nOrlo Ltd;00123456;Company\r\n;="007";\r\n',
];

test("both list parsers reject a list or return the same entries, and the entries round-trip", () =>
  runFuzzer(mutateSamples(...LISTS), 200, async (text) => {
    const entries = await tryParse(() => parseList(text, "list.csv"));
    expect(await tryParse(() => loadList(text, "list.csv"))).toEqual(entries);
    if (entries) expect(parseList(formatList(entries), "list.csv")).toEqual(entries);
    return entries !== undefined;
  }));

test("a publisher's file is rejected, or yields entries that each have an id and a name or an account", () => {
  const file = join(createScratchDirectory(), "download");
  const published = mutateSamples(
    `7,"VELK, Dorian","individual","X",${"-0- ,".repeat(7)}"SWIFT/BIC ORLOGB2L."\r\n\x1a`,
    "<sdnList><sdnEntry><uid>7</uid><lastName>A &amp; B</lastName><sdnType>Entity</sdnType></sdnEntry></sdnList>",
    '<export><sanctionEntity logicalId="5"><nameAlias wholeName="Do Velk"/></sanctionEntity></export>',
    "Report Date: 1\nUnique ID,Name 6,Name 1,Designation Type\nU1,VELK,Do,Individual\n",
    "Entity_LogicalId;Entity_SubjectType;NameAlias_WholeName\n5;P;Do Velk\n",
  );
  return runFuzzer(published, 200, async (text) => {
    writeFileSync(file, text);
    const parsed = await tryParse(() => readSources([file]));
    expect(parsed?.entries.filter(({ id, name, account }) => !id || !(name || account)) ?? []).toEqual([]);
    return parsed !== undefined;
  });
});

test("a verifier key is accepted only if it is unmodified", () => {
  const [key = ""] = createSigner("example.org/log", [generateLogKey()]).verifierKeys;
  return runFuzzer(mutateSamples(key), 1000, async (text) => {
    const parsed = (await tryParse(() => parseVerifierKey(text))) !== undefined;
    expect(parsed).toBe(text === key);
    return parsed;
  });
});

test("the fields extracted from an event line equal those that JSON.parse returns", () => {
  const line = '{"v":1,"seq":41,"at":"2027-01-02T10:00:00.000Z","type":"heartbeat","id":"evt_41_a"}';
  return runFuzzer(mutateSamples(line, line.replace('"v":1,', "")), 2000, async (text) => {
    const claim = parseEnvelope(Buffer.from(text));
    const event = await Promise.resolve(text)
      .then(JSON.parse)
      .catch(() => undefined);
    if (claim && event) expect(event).toMatchObject({ ...claim });
    return claim !== undefined;
  });
});
