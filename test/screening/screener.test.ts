import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { buildScreener, toIdentifierKey } from "../../src/screening/index.ts";

const PROPERTY_OPTIONS = { seed: 4, numRuns: 100 };
const createEntry = (name: string, id = "1") => ({ id, name, account: "", kind: "" as const });
const word = fc.stringMatching(/^[b-df-hj-np-tv-z][aeiou][b-df-hj-np-tv-z][aeiou][k-n][a-z]{2,4}$/);

async function getMatchType(listed: string, payee: string) {
  const [match] = (await buildScreener({ list: [createEntry(listed)] })).screen(payee);
  return match ? (match.exact ? "exact" : "near") : "none";
}

describe.each<[string, [string, string][]]>([
  [
    "exact",
    [
      ["NÚÑEZ, José Ángel", "jose angel nunez"],
      ["Acme Supplies Ltd", "Асmе Suррliеs Ltd"],
      ["PEXA", "РЕХА"],
      ["Пётр Волков", "Пeтp Boлкoв"],
      ["Dorian Velk", "Ｄｏｒｉａｎ\u200b Ve\u00adlk"],
      ["Dorian Velk", "\u202ekleV nairoD"],
      ["Dorian Velk", `${"\u200b".repeat(5000)}Dorian Velk`],
      ["HAN, Sol Mi", "Solmi Han"],
      ["Orlo S.A.R.L.", "ORLO SARL"],
    ],
  ],
  [
    "near",
    [
      ["Yusuf Khalidi", "Youssef al-Khalidy"],
      ["Sergei Volkonsky", "Сергей Петрович Волконский"],
      ["Karim Mansour", "كريم منصور"],
      ["Zhang Weiming", "张伟明"],
      ["Dorian Velk", "D0rian Ve1k"],
      ["Dorian Velkovic", "Mr D. Velkovic"],
      ["Nordhavn Shipping Limited Liability Company", "OOO Nordhavn Shipping"],
      ["Tarvo Fund III", "Tarvo Fund 3 LP"],
      ["Abdul Rahman Tahiri", "Abdulrahman Taheri"],
      ["William Ostrander", "Bill Ostrander"],
      ["Quenlow Petrochem", "Harbor Agents c/o Quenlow Petrochem for invoice seven"],
      ["George Whitlock", "Джордж Уитлок"],
      ["Georges Marchetti", "جورج ماركيتي"],
      ["Jacques Feldman", "ז'אק פלדמן"],
      ["William Fletcher", "ウィリアム・フレッチャー"],
      ["Richard Velkamp", "리처드 벨캄프"],
      ["리처드 벨캄프", "VELKAMP, Richard"],
      ["Роснордхавн", "Rosnordkhavn"],
      ["TAMEK", "Tarnek"],
      ["VIKA", "VlKA"],
      ["TAMEK", "Tamrk"],
      ["Quenlow", "Quenlo Ltd"],
      ["Hamidullin, Gulbahor", "Hemidollin, Golbehor"],
      ["Zhang Weiming", "张伟明先生"],
    ],
  ],
  [
    "none",
    [
      ["Dorian Velkovic", "Amelia Velkovic"],
      ["Orlo Bank of Chile", "Orlo Bank of Norway"],
      ["Tarvo Management Company", "Management Company"],
      ["A.B.K. Ltd", "K.B.A. Ltd"],
      ["Victoria", "Victoria Lindqvist"],
      ["Dorian Velk", "..."],
      ["TARVA", "Tava"],
      ["KELO", "Kela"],
      ["ZORMA", "Norma"],
      ["TABLO", "Table"],
      ["Lantern Volunteers", "Lantern"],
      ["Tarvis Shipping SA", "Tarves"],
      ["Dorian Kowalczyk", "Dorian Kowalenko"],
      ["Richard Velkamp", "로버트 벨캄프"],
      ["LAU, Velkanora", "Velkanora Lee"],
      ["Dorian Velkamp", "Forian Velkamr Senn"],
      ["HO, Dorian", "Dorian Hollingsworth"],
      ["Kim Yong Chol", "영철 하윤 김"],
    ],
  ],
])("%s", (expected, pairs) => {
  test.each(pairs)("%#: %s", async (listed, payee) => expect(await getMatchType(listed, payee)).toBe(expected));
});

test("matches a name with any single substituted letter, with or without spaces", () =>
  fc.assert(
    fc.asyncProperty(
      word,
      word,
      fc.nat(),
      fc.stringMatching(/^[a-z]$/),
      fc.constantFrom("", " "),
      async (a, b, n, letter, separator) => {
        const index = n % a.length;
        expect(
          await getMatchType(`${b}, ${a}`, a.slice(0, index) + letter + a.slice(index + 1) + separator + b),
        ).not.toBe("none");
      },
    ),
    PROPERTY_OPTIONS,
  ));

test("any name matches itself, and results do not depend on query order", () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.string({ unit: "grapheme" }), { minLength: 1, maxLength: 5 }), async (texts) => {
      const names = texts.map((text) => `Orlo ${text}`);
      const lists = { list: names.map((name, id) => createEntry(name, String(id))) };
      const [forward, backward] = [await buildScreener(lists), await buildScreener(lists)];
      const results = names.map((name) => forward.screen(name));
      expect(names.toReversed().map((name) => backward.screen(name))).toEqual(results.toReversed());
      results.forEach((matches, id) =>
        expect(matches).toContainEqual(expect.objectContaining({ id: String(id), exact: true })),
      );
    }),
    PROPERTY_OPTIONS,
  ));

test("returns each entry once, best first, and includes an exact match among many near matches", async () => {
  const nearEntries = Array.from({ length: 1000 }, (_, id) => createEntry(`Dorian Velk ${id}`, `n${id}`));
  const screener = await buildScreener({
    a: nearEntries,
    b: [createEntry("Dorian Velck"), createEntry("VELK, Dorian")],
  });
  const matches = screener.screen("Dorian Velk");
  expect(matches[0]).toEqual({ list: "b", id: "1", name: "VELK, Dorian", score: 1, exact: true });
  expect(matches.slice(1).map(({ list }) => list)).toEqual(Array(99).fill("a"));
  expect(screener.screen("é ".repeat(500_000))).toEqual([]);
});

test("yields to the event loop while building the index", async () => {
  let hasYielded = false;
  setImmediate(() => (hasYielded = true));
  await buildScreener({ list: Array.from({ length: 5000 }, (_, id) => createEntry(`Dorian Velk ${id}`)) });
  expect(hasYielded).toBe(true);
});

test.each([
  ["de89 3704-0044", "DE8937040044"],
  ["IBAN: DЕ８９\u200b3704", "DE893704"],
  ["٠٠١٢", "0012"],
  ["O0I1", "O0I1"],
  ["ORLOGB2LXXX", "ORLOGB2L"],
])("the identifier %s has the key %s", (text, key) => expect(toIdentifierKey(text)).toBe(key));
