// Measures the precision and recall of name matching: node eval/names.ts DATA_DIR [--development]
// Each data set is split in two by a hash of the row. Tune only on the development half. Targets apply to the other,
// which --development leaves out.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { buildScreener, type ListEntry } from "../src/screening/index.ts";
import { parseKind, type PartyKind } from "../src/screening/kinds.ts";
import { readSources } from "../src/screening/publishers/index.ts";
import { getSplit, type Split } from "./support/split.ts";

const SCRIPT_TARGETS = { russian: 0.95, arabic: 0.95, hebrew: 0.92, katakana: 0.8, korean: 0.7 };
const TYPO_COUNT = 5000;

const data = process.argv[2] ?? "";
if (!data) {
  console.error("Usage: node eval/names.ts DATA_DIR [--development]");
  process.exit(2);
}

interface Pair {
  schema: string;
  name1: string;
  name2: string;
  is_match: string;
}

type Target = { min?: number; max?: number };

function readRows<T>(file: string, options: object = {}): T[] {
  return parse<T>(readFileSync(join(data, "names", file)), { columns: true, ...options });
}

function createEntry(name: string, id: number, kind: PartyKind): ListEntry {
  return { id: String(id), name, account: "", kind };
}

function computeRate<T>(items: T[], predicate: (item: T, index: number) => boolean): number {
  return items.filter(predicate).length / items.length;
}

/** Prints `measure` for both halves of `rows`, and fails the run if the held-out half misses `target`. */
async function reportMeasure<T>(
  label: string,
  rows: T[],
  getKey: (row: T) => string,
  measure: (rows: T[]) => number | Promise<number>,
  { min, max }: Target = {},
): Promise<void> {
  const selectRows = (split: Split): T[] => rows.filter((row) => getSplit(getKey(row)) === split);
  const development = await measure(selectRows("development"));
  if (process.argv[3] === "--development") return console.log(`${label}: ${development.toFixed(3)} in development`);
  const heldOut = await measure(selectRows("held-out"));
  const isMissed = heldOut < (min ?? 0) || heldOut > (max ?? 1);
  const target = min !== undefined ? `; target at least ${min}` : max !== undefined ? `; target at most ${max}` : "";
  console.log(
    `${label}: ${heldOut.toFixed(3)} held out (${selectRows("held-out").length} rows), ` +
      `${development.toFixed(3)} in development${target}${isMissed ? "  MISSED" : ""}`,
  );
  if (isMissed) process.exitCode = 1;
}

/** Screens each pair, with the name in `listed` as the only list entry and the other name as the payee. */
async function measurePairs(
  pairs: Pair[],
  listed: "name1" | "name2",
  hasKind: boolean,
): Promise<{ f1: number; recall: number }> {
  let [truePositives, predictedCount] = [0, 0];
  for (const pair of pairs) {
    const kind = hasKind ? (parseKind(pair.schema) ?? "") : "";
    const screener = await buildScreener({ list: [createEntry(pair[listed], 0, kind)] });
    if (screener.screen(pair[listed === "name1" ? "name2" : "name1"]).length === 0) continue;
    predictedCount++;
    if (pair.is_match === "true") truePositives++;
  }
  const matchCount = pairs.filter(({ is_match }) => is_match === "true").length;
  return { f1: (2 * truePositives) / (predictedCount + matchCount), recall: truePositives / matchCount };
}

const pairs = readRows<Pair>("pairs.csv");
for (const [listed, hasKind] of [
  ["name2", true],
  ["name2", false],
  ["name1", true],
] as const) {
  for (const metric of ["f1", "recall"] as const) {
    await reportMeasure(
      `Labelled pairs, ${listed} listed ${hasKind ? "with" : "without"} its kind, ${metric}`,
      pairs,
      ({ name1, name2 }) => `${name1}\n${name2}`,
      async (rows) => (await measurePairs(rows, listed, hasKind))[metric],
      { min: 0.92 },
    );
  }
}

const ofac = (await readSources(["sdn.csv", "alt.csv"].map((file) => join(data, "sanctions", file)))).entries;
const ofacScreener = await buildScreener({ ofac });
const isFlagged = (name: string): boolean => ofacScreener.screen(name).length > 0;
const measureFlagged = (names: string[]): number => computeRate(names, isFlagged);

const unlisted = readRows<{ full_name: string; date_of_birth: string; nationality: string }>("unlisted.csv");
const unlistedNames = unlisted.map(({ full_name }) => full_name);
await reportMeasure("Unlisted people flagged against OFAC", unlistedNames, String, measureFlagged, { max: 0.01 });
await reportMeasure(
  "The same, with their birth dates and countries",
  unlisted,
  ({ full_name }) => full_name,
  (rows) =>
    computeRate(rows, ({ full_name, date_of_birth, nationality }) => {
      const attributes = { kind: ["person"], birth_date: [date_of_birth], country: [nationality] };
      return ofacScreener.screen(full_name, attributes).length > 0;
    }),
  { max: 0.01 },
);

const companyNames = readFileSync(join(import.meta.dirname, "support/company-names.txt"), "utf8")
  .split("\n")
  .flatMap((line) => (line === "" || line.startsWith("#") ? [] : line.split(",")));
await reportMeasure("Short company and brand names flagged (model-labelled)", companyNames, String, measureFlagged, {
  max: 0.05,
});

function measureTypos(entries: ListEntry[]): number {
  let seed = 1;
  const generateRandomInt = (upperBound: number): number => (seed = (seed * 48_271) % 0x7fffffff) % upperBound;
  return computeRate(Array.from({ length: TYPO_COUNT }), () => {
    const { id, name } = entries[generateRandomInt(entries.length)]!;
    const index = generateRandomInt(name.length);
    const letter = String.fromCharCode(0x61 + generateRandomInt(26));
    const suffixes = [
      letter + name.slice(index + 1),
      letter + name.slice(index),
      name.slice(index + 1),
      name.charAt(index + 1) + name[index] + name.slice(index + 2),
    ];
    const typedName = name.slice(0, index) + suffixes[generateRandomInt(suffixes.length)];
    return ofacScreener.screen(typedName).some((match) => match.id === id);
  });
}

const named = ofac.filter(({ name }) => name !== "");
await reportMeasure(
  `OFAC's names with one typing error found, in ${TYPO_COUNT} trials`,
  named,
  ({ name }) => name,
  measureTypos,
  { min: 0.99 },
);

type Transliteration = { script: string; latin: string; native: string };
const transliterations = readRows<Transliteration>("transliterations.tsv", { delimiter: "\t", quote: false });
for (const [script, min] of Object.entries(SCRIPT_TARGETS)) {
  const scriptRows = transliterations.filter((row) => row.script === script);
  const getLatinName = ({ latin }: Transliteration): string => latin;
  for (const [listed, payee] of [
    ["latin", "native"],
    ["native", "latin"],
  ] as const) {
    const measureRecall = async (rows: Transliteration[]): Promise<number> => {
      const screener = await buildScreener({
        list: rows.map((row, index) => createEntry(row[listed], index, "person")),
      });
      return computeRate(rows, (row, index) => screener.screen(row[payee]).some(({ id }) => id === String(index)));
    };
    await reportMeasure(`Recall, ${script}, ${listed} name listed`, scriptRows, getLatinName, measureRecall, { min });
  }
  // A few of these people are listed, so this is an upper bound on the false positive rate.
  await reportMeasure(`  ${script} names flagged against OFAC`, scriptRows, getLatinName, (rows) =>
    measureFlagged(rows.map(({ native }) => native)),
  );
}

// Many aliases are translations or other names altogether, which no spelling rule can connect, so there is no target.
const isPrimaryName = (index: number): boolean => named[index - 1]?.id !== named[index]!.id;
const primaryNameScreener = await buildScreener({ ofac: named.filter((_, index) => isPrimaryName(index)) });
for (const kind of ["person", "organisation"]) {
  await reportMeasure(
    `OFAC's ${kind} aliases found from the main name alone`,
    named.filter((entry, index) => !isPrimaryName(index) && entry.kind === kind),
    ({ name }) => name,
    (aliases) =>
      computeRate(aliases, ({ id, name }) => primaryNameScreener.screen(name).some((match) => match.id === id)),
  );
}
