// Imports every published list, then checks its count and that each row stops a payment: node eval/lists.ts DATA_DIR
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createListCheck } from "../src/app/screening/list-check.ts";
import { importList } from "../src/screening/import.ts";
import { parseList } from "../src/screening/index.ts";

const data = process.argv[2];
if (!data) {
  console.error("Usage: node eval/lists.ts DATA_DIR");
  process.exit(2);
}

// The counts that the data set states.
const LISTS = [
  { name: "ofac-sdn", files: ["sdn.csv", "alt.csv"], entries: 8976 },
  { name: "ofac-other", files: ["ofac-consolidated.xml"], entries: 443 },
  { name: "un", files: ["un-consolidated.xml"], entries: 1003, people: 730 },
  { name: "uk", files: ["uk-sample.csv"], entries: 2 },
  { name: "eu", files: ["eu-sample.xml"], entries: 7 },
];

const policy = mkdtempSync(join(tmpdir(), "warden-lists-"));
try {
  for (const { name, files, entries, people } of LISTS) {
    const paths = files.map((file) => join(data, "sanctions", file));
    const result = await importList(paths, { policy, name });
    const rows = parseList(readFileSync(result.file, "utf8"), result.file);
    const idCount = new Set(rows.map(({ id }) => id)).size;
    const personCount = new Set(rows.filter(({ kind }) => kind === "person").map(({ id }) => id)).size;
    const check = await createListCheck({ [name]: rows }, []);
    const unmatched = rows.flatMap(({ id, name: listed, account }) =>
      [listed, account].filter((text) => text !== "" && !check(text).some((match) => match.id === id && match.exact)),
    );
    const secondImport = await importList(paths, { policy, name });
    const changeCount = secondImport.added.length + secondImport.removed.length;
    const meetsTarget =
      idCount === entries && (people ?? personCount) === personCount && unmatched.length === 0 && changeCount === 0;
    console.log(
      `${name}: ${idCount} entries (stated ${entries}), ${personCount} people, ${result.names} names, ${result.accounts} identifiers;`,
      `${unmatched.length} not denied; ${changeCount} changes on a second import${meetsTarget ? "" : "  MISSED"}`,
    );
    for (const text of unmatched.slice(0, 10)) console.log(`  not denied: ${text}`);
    if (!meetsTarget) process.exitCode = 1;
  }
} finally {
  rmSync(policy, { recursive: true });
}
