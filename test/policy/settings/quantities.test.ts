import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { formatMoney, MAX_MINOR, toDecimal } from "../../../src/gate/payments/money.ts";
import { parseAmount } from "../../../src/policy/settings/quantities.ts";
import { parseDuration } from "../../../src/shared/duration.ts";

describe("amounts", () => {
  test.each([
    ["250 USD", "USD 250.00"],
    ["usd250", "USD 250.00"],
    ["USD\u00a0250.5", "USD 250.50"],
    ["USD 2,500", "USD 2,500.00"],
    ["USD 2,500.00", "USD 2,500.00"],
    ["2.500,00 EUR", "EUR 2,500.00"],
    ["EUR 2\u202f500,50", "EUR 2,500.50"],
    ["CHF 2'500.00", "CHF 2,500.00"],
    ["INR 12,50,000", "INR 1,250,000.00"],
    ["JPY 150,000", "JPY 150,000"],
    ["JPY 700.00", "JPY 700"],
    ["KWD 2.500", "KWD 2.500"],
    ["USD 0", "USD 0.00"],
  ])("%s is %s", (input, text) => {
    expect(parseAmount(input)).toMatchObject({ text });
  });

  test.each([
    ["250", "has no currency"],
    ["$250", "currency symbol"],
    ["250 €", "currency symbol"],
    ["USD $250", "currency symbol"],
    ["USD 2.500", "ambiguous"],
    ["USD 250.000", "ambiguous"],
    ["JPY 150.000", "ambiguous"],
    ["KWD 2,500", "ambiguous"],
    ["USD 2,50", "ambiguous"],
    ["USD 0,500", "ambiguous"],
    ["USD 25,00.00", "ambiguous"],
    ["USD 1.000.000", "ambiguous"],
    ["USD 1e3", "not a number"],
    ["USD 5k", "not a number"],
    ["USD 250 EUR", "not a number"],
    ["USD 1000.000", "decimal places"],
    ["JPY 700.5", "decimal places"],
    ["USD -5", "negative"],
    ["UDS 250", "there is no UDS"],
    ["U\u0405D 250", "<U+0405>"],
    ["250 dollars", "not an amount"],
    ["USD 10000000000000", "15 digits"],
  ])("%s is rejected: %s", (input, cause) => {
    expect(parseAmount(input)).toEqual(expect.stringContaining(cause));
  });

  test("every formatted amount parses back to the same value", async () => {
    const currency = fc.constantFrom("USD", "JPY", "KWD", "CLF");
    const minor = fc.oneof(fc.nat(10_000_000), fc.integer({ min: 0, max: MAX_MINOR }));
    await fc.assert(
      fc.property(minor, currency, (minor, currency) => {
        for (const text of [formatMoney(minor, currency), `${toDecimal(minor, currency)} ${currency}`]) {
          expect(parseAmount(text)).toMatchObject({ minor, currency });
        }
      }),
      { seed: 16, numRuns: 2000 },
    );
  });

  test("a number in German notation is parsed correctly or rejected", async () => {
    await fc.assert(
      fc.property(fc.nat(10 ** 9), fc.boolean(), (cents, isInteger) => {
        const minor = isInteger ? cents - (cents % 100) : cents;
        const parsed = parseAmount(
          `EUR ${(minor / 100).toLocaleString("de", { minimumFractionDigits: isInteger ? 0 : 2 })}`,
        );
        expect(typeof parsed === "string" ? minor : parsed.minor).toBe(minor);
      }),
      { seed: 16, numRuns: 2000 },
    );
  });
});

describe("durations", () => {
  test.each([
    ["60m", "1h"],
    ["1 day", "24h"],
    ["1h30m", "90m"],
    ["2 Weeks", "14d"],
    ["366d", "366d"],
  ])("%s is %s", (input, text) => {
    expect(parseDuration(input)).toMatchObject({ text });
  });

  test.each(["60", "1M", "1 month", "1.5h", "-1h", "0s", "367d", "h", "10ms"])("%s is refused", (input) => {
    expect(parseDuration(input)).toEqual(expect.stringContaining(`"${input}"`));
  });
});
