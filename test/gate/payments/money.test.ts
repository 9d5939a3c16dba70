import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { convertCurrency, formatMoney, MAX_MINOR, toDecimal, toMinor } from "../../../src/gate/payments/money.ts";

test.each([
  ["700", "JPY", 700],
  [700, "JPY", 700],
  ["700.00", "JPY", 700],
  [0.07, "USD", 7],
  [1.1, "USD", 110],
  ["1.234", "KWD", 1234],
  ["-5", "USD", -500],
])("%p %s is %d minor units", (amount, currency, minor) => {
  expect(toMinor(amount, currency)).toBe(minor);
});

test.each([
  "10.005",
  0.1 + 0.2,
  "1,000",
  "1e3",
  1e21,
  " 5",
  "+5",
  ".5",
  "5.",
  "",
  "٥",
  "0x10",
  null,
  true,
  [5],
  "1" + "0".repeat(14),
])("%p is not a valid USD amount", (amount) => expect(toMinor(amount, "USD")).toEqual(expect.any(String)));

test.each(["XXX", "XAU", "usd", "BTC", "constructor"])("%s is not a valid currency", (currency) => {
  expect(toMinor("1", currency)).toMatch(/ISO 4217/);
});

test("every amount round-trips through formatting and parsing", async () => {
  const amounts = fc.integer({ min: -MAX_MINOR, max: MAX_MINOR });
  await fc.assert(
    fc.property(amounts, fc.constantFrom("USD", "JPY", "KWD", "CLF"), (minor, currency) => {
      expect(toMinor(toDecimal(minor, currency), currency)).toBe(minor);
      expect(formatMoney(minor, currency).replaceAll(",", "")).toBe(`${currency} ${toDecimal(minor, currency)}`);
    }),
    { seed: 1 },
  );
  expect(formatMoney(123_456_789, "CLF")).toBe("CLF 12,345.6789");
});

test("any text is either rejected or parsed as its numeric value", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."0019.-,e +") }), (text) => {
      const minor = toMinor(text, "USD");
      if (typeof minor === "number") expect(minor + 0).toBe(Math.round(Number(text) * 100) + 0);
    }),
    { seed: 2, numRuns: 3000 },
  );
});

test("converting in parts never gives less than converting at once", async () => {
  const rates = { USD: "1", JPY: "0.0067" };
  expect(convertCurrency(150_000, "JPY", "USD", { rates })).toBe(100_500);
  expect(convertCurrency(1, "EUR", "USD", { rates })).toBeUndefined();
  await fc.assert(
    fc.property(
      fc.nat(),
      fc.nat(),
      (a, b) =>
        convertCurrency(a, "JPY", "USD", { rates })! + convertCurrency(b, "JPY", "USD", { rates })! >=
        convertCurrency(a + b, "JPY", "USD", { rates })!,
    ),
    { seed: 3 },
  );
});
