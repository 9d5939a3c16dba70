import { expect, test } from "@jest/globals";
import { BbanStructure } from "ibankit";
import { isIban, isSameAccount, listAccountForms, toCanonicalAccount } from "../../../src/gate/payments/account.ts";

test.each([
  ["ops-1", "OPS\u20111", "ops\u2014１", "o.p.s/1", "\u043Eps\u200B 1"],
  [
    "GB29NWBK60161331926819",
    "IBAN: gb29 nwbk 6016 1331 9268 19",
    "60-16-13 31926819",
    "Sort code 601613, acc 31926819",
  ],
  ["DE89370400440532013000", "37040044 0532013000", "BLZ 370 400 44 Kto. 532013000"],
  ["NL91ABNA0417164300", "0417164300", "41.71.64.300"],
  ["FR1420041010050500013M02606", "20041 01005 0500013M026 06"],
  ["IT60X0542811101000000123456", "X 05428 11101 000000123456", "05428 11101 000000123456"],
  ["AT611904300234573201", "19043 234573201"],
  ["CH9300762011623852957", "00762 11623852957"],
  ["PL61109010140000071219812874", "61 1090 1014 0000 0712 1981 2874"],
  ["BE68539007547034", "539-0075470-34"],
])("%s has one canonical form", (account, ...spellings) => {
  for (const spelling of spellings) {
    expect([spelling, toCanonicalAccount(spelling)]).toEqual([spelling, toCanonicalAccount(account)]);
    expect([isSameAccount(account, spelling), isSameAccount(spelling, account)]).toEqual([true, true]);
  }
});

test.each([
  ["ops-1", "ops-01"],
  ["ACCT-O1", "ACCT-01"],
  ["60-16-13 31926819", "60-16-14 31926819"],
  ["GB29NWBK60161331926819", "60-16-14 31926819"],
  ["37040044 0000000010", "37040044 0000000100"],
  ["---", "..."],
])("%s and %s are different accounts", (left, right) => {
  expect(toCanonicalAccount(left)).not.toBe(toCanonicalAccount(right));
  expect(isSameAccount(left, right)).toBe(false);
});

test("an account number with no bank code is a form of the account", () => {
  expect(isSameAccount("31926819", "GB29NWBK60161331926819")).toBe(true);
  expect(isSameAccount("60-16-13 31926819", "31926819")).toBe(true);
  expect(isSameAccount("19-2000145399/0800", "CZ6508000000192000145399")).toBe(true);
});

test("in every country's layout, an IBAN has its BBAN and its account number as forms", () => {
  const countries = BbanStructure.supportedCountries();
  expect(countries.length).toBeGreaterThan(85);
  for (const country of countries) {
    const parts = BbanStructure.forCountry(country)!
      .getParts()
      .map((part, index) => ({
        isAccountNumber: Number(part.getPartType()) === 2,
        text: String(index + 1).repeat(part.getLength()),
      }));
    const bban = parts.map(({ text }) => text).join("");
    const candidates = Array.from({ length: 97 }, (_, index) => country + String(index + 2).padStart(2, "0") + bban);
    const accountNumbers = parts.filter(({ isAccountNumber, text }) => isAccountNumber && text.length >= 7);
    expect(listAccountForms(candidates.find(isIban)!)).toEqual(
      expect.arrayContaining([bban, ...accountNumbers.map(({ text }) => text)]),
    );
  }
});
