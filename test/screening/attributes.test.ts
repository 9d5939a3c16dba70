import { expect, test } from "@jest/globals";
import { compareBirthDates, parseBirthDates } from "../../src/screening/birth-dates.ts";
import { parseCountries } from "../../src/screening/countries.ts";
import { buildScreener } from "../../src/screening/index.ts";

const screener = await buildScreener({
  list: [
    { id: "1", name: "VELKOVIC, Dorian", account: "", kind: "person", birth_date: "1971-03-12", country: "RS" },
    { id: "1", name: "Teodor Brankov", account: "", kind: "person" },
  ],
});

function screenWith(name: string, kind = "", birthDate = "", country = "") {
  return screener.screen(name, { kind: [kind], birth_date: [birthDate], country: [country] });
}

test.each([
  ["12 Mar 1971", ["1971-03-12"]],
  ["1971-03-12T00:00:00Z", ["1971-03-12"]],
  ["19710312", ["1971-03-12"]],
  ["March 12, 1971", ["1971-03-12"]],
  ["25.03.1971", ["1971-03-25"]],
  ["03/04/1971", ["1971-04-03", "1971-03-04"]],
  ["Mar 1971", ["1971-03"]],
  ["dd/mm/1971", ["1971"]],
  ["1971.", ["1971"]],
  ["circa 1971", ["1968/1974"]],
  ["1960-1965", ["1960/1965"]],
  ["1960/1965", ["1960/1965"]],
  ["01 Jan 1961 to 31 Dec 1962", ["1961/1962"]],
  ["12/03/71", []],
])("the birth date %s is read as %j", (text, expected) => expect(parseBirthDates([text])).toEqual(expected));

test("one unreadable birth date discards the others, so that it cannot create a conflict", () =>
  expect(parseBirthDates(["1971", "spring"])).toEqual([]));

test.each([
  ["1971-03-12", "same_day"],
  ["1971", "same_period"],
  ["1960/1975", "same_period"],
  ["1971-12-03", "close"],
  ["1971-03-13", "close"],
  ["1972", "close"],
  ["1972-01-01", "close"],
  ["1971-08-25", "conflict"],
  ["1981-03-12", "conflict"],
])("%s against 1971-03-12 is %s", (date, expected) => expect(compareBirthDates([date], ["1971-03-12"])).toBe(expected));

test("countries are read from codes and from publishers' names", () => {
  const names = [
    "de",
    "GBR",
    "Korea, North",
    "Iran (Islamic Republic of)",
    "Congo, Democratic Republic of the",
    "Burma",
  ];
  expect(parseCountries([...names, "Türkiye", "Turkey", "N/A", "Atlantis"])).toEqual([
    "DE",
    "GB",
    "KP",
    "IR",
    "CD",
    "MM",
    "TR",
  ]);
});

test("a conflicting birth date removes a near match, also on an alias row that does not state it", () => {
  for (const name of ["Dorian Velkovik Jr", "Teodor Branko"]) {
    expect(screener.screen(name)).toHaveLength(1);
    expect(screenWith(name, "", "1990-07-01", "FR")).toEqual([]);
  }
});

test("a conflicting country lowers a near match, and the match names what agreed and what did not", () => {
  const [match] = screenWith("Teodor Branko", "person", "", "France");
  expect(match).toMatchObject({ exact: false, agreements: ["kind"], conflicts: ["country"] });
  expect(match!.score).toBeLessThan(screener.screen("Teodor Branko")[0]!.score);
});

test("an agreeing birth date raises a weak similarity to a near match", () => {
  expect(screener.screen("Todor Brenkic")).toEqual([]);
  expect(screenWith("Todor Brenkic", "", "1971-03-12", "RS")).toMatchObject([
    { exact: false, agreements: ["birth_date", "country"] },
  ]);
});

test.each([
  ["Dorian Velkovic", true],
  ["D0rian Velk0vic", false],
])("no conflict removes the listed name written as %s", (name, exact) =>
  expect(screenWith(name, "organisation", "1990-07-01", "FR")).toMatchObject([
    { exact, conflicts: ["kind", "birth_date", "country"] },
  ]),
);
