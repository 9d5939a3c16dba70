import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { openPool } from "../../src/db/database.ts";
import { setClock } from "../support/journal.ts";
import { createDatabase } from "../support/postgres.ts";
import { ROOT } from "../support/root.ts";
import { createScratchDirectory } from "../support/scratch.ts";

/** The path of a file that release 0.1.0 wrote. v1/README.md describes the samples. */
export function getSamplePath(...names: string[]) {
  return join(ROOT, "test/formats/v1", ...names);
}

/** Loads a sample into a new database and home directory, with the database clock set to the sample's time. */
export async function loadSample(name: "" | "payables" | "custom-rego" | "signed") {
  const [database, home] = [await createDatabase(), createScratchDirectory()];
  const pool = openPool(database, { max: 1, queryTimeoutMs: 0 });
  await pool.query(gunzipSync(readFileSync(getSamplePath(name, "database.sql.gz"))).toString());
  const [{ at_ms }] = (await pool.query("SELECT at_ms FROM public.head").finally(() => pool.end())).rows;
  await setClock(database, at_ms - Date.now());
  cpSync(getSamplePath(name, "keys.json"), join(home, "keys.json"));
  return { database, home, recorded: JSON.parse(readFileSync(getSamplePath(name, "calls.json"), "utf8")) };
}
