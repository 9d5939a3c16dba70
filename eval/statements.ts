// Reads every sample statement against an empty log, and compares its debits with a total that is derived without
// Warden's readers: by one regular expression for each bank format, and from a model-labelled table for CSV.
import { globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { reconcileFiles } from "../test/statements/support.ts";

const directory = join(process.argv[2] ?? "../shared/data", "statements");

/** The outgoing amounts of each CSV sample. A file with neither signs nor sides is a list of payments. */
const CSV_DEBITS: Record<string, number[]> = {
  "c24.csv": [123.45, 50],
  "capitalone.csv": [1000],
  "creditunion.csv": [50000, 50000, 70000, 65000, 60000, 75000, 45000, 50000],
  "gls.csv": [98.76],
  "ingesp.csv": [17.6, 276.89, 1000, 37, 219.3],
  "mint.csv": [1000, 1500, 2500],
  "n26-fr.csv": [328],
  "outbank.csv": [63.89, 47, 25],
  "payoneer.csv": [100],
  "schwab-checking.csv": [103, 75, 57.27],
  "stripe-all.csv": [25, 27.5, 25, 25, 10],
  "stripe-default.csv": [25, 27.5, 25, 25, 10],
  "ubs-ch-fr_trimmed.csv": [10, 200],
  "xero.csv": [36000, 113000, 30000, 30000, 113000, 209000],
};

function listExpectedDebits(path: string): number[] {
  const text = readFileSync(path, "latin1");
  const listNumbers = (pattern: RegExp, source = text) =>
    [...source.matchAll(pattern)].map((match) => Number(match[1]!.replace(",", ".")));
  switch (basename(dirname(path))) {
    case "camt":
      return text
        .split("<Ntry>")
        .slice(1)
        .filter((entry) => !entry.includes("PDNG") && /<CdtDbtInd>(\w+)/.exec(entry)![1] === "DBIT")
        .map((entry) => listNumbers(/<Amt [^>]*>([\d.]+)/g, entry)[0]!);
    case "mt940":
      return listNumbers(/^:61:\d+(?:D|RC)[A-Z]?([\d,]+)/gm);
    case "bai2":
      return listNumbers(/(?:^|\/ +)16,[456]\d\d,(\d+)/gm).map((minor) => minor / 100);
    case "ofx":
      return listNumbers(/<TRNAMT>-([\d.]+)/g);
    default:
      return CSV_DEBITS[basename(path)] ?? [];
  }
}

/** Adds an option only after the reader has asked for it. */
async function reconcileSample(path: string, options = {}) {
  try {
    return { options, report: await reconcileFiles([path], [], options) };
  } catch (error) {
    const { message } = error as Error;
    if (message.includes("--currency") && !("currency" in options))
      return reconcileSample(path, { ...options, currency: "USD" });
    if (message.includes("--date-order") && !("dateOrder" in options))
      return reconcileSample(path, { ...options, dateOrder: "mdy" });
    return { options, error: message };
  }
}

const sumAmounts = (amounts: number[]) => amounts.reduce((sum, amount) => sum + amount, 0).toFixed(2);
const paths = globSync(join(directory, "*/*"))
  .filter((path) => !basename(path).startsWith("LICENSE"))
  .sort();
let agreedCount = 0;
for (const path of paths) {
  const { options, report, error } = await reconcileSample(path);
  const debits = report?.findings.filter(({ kind }) => kind === "no_decision") ?? [];
  const [actual, expected] = [
    sumAmounts(debits.map(({ row }) => Number(row!.amount))),
    sumAmounts(listExpectedDebits(path)),
  ];
  const isAgreed = report !== undefined && actual === expected;
  if (isAgreed) agreedCount++;
  const otherKinds = Map.groupBy(
    report?.findings.filter(({ kind }) => kind !== "no_decision") ?? [],
    ({ kind }) => kind,
  );
  const remarks = [
    error,
    ...[...otherKinds].map(([kind, findings]) => `${findings.length} ${kind}`),
    ...Object.keys(options).map((name) => `needs ${name}`),
  ];
  console.log(
    `${isAgreed ? "ok  " : "FAIL"} ${path.slice(directory.length + 1)}: ${debits.length} debits, ${actual} of ${expected}. ${remarks.filter(Boolean).join(", ")}`,
  );
}
console.log(`${agreedCount} of ${paths.length} files agree with their independent totals.`);
if (paths.length === 0 || agreedCount < paths.length) process.exitCode = 1;
