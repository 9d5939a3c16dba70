import { createInterface } from "node:readline";
import type { Command } from "commander";
import { WardenError } from "../../shared/errors.ts";
import { escapeInvisible } from "../../shared/text.ts";
import type { AttributeQuery } from "../../app/screening/evaluate-lists.ts";
import type { ImportOptions, ImportResult } from "../../screening/import.ts";
import type { ListEntry } from "../../screening/list.ts";
import { registerClearanceCommands } from "../lists/clearances.ts";
import { describeMatches, formatCount } from "../lists/matches.ts";
import { formatExamples } from "../options.ts";
import { setFindingExitCode, JSON_OPTION, printNote, printResult, writeStdout, type OutputOptions } from "../output.ts";

const MAX_PRINTED_CHANGES = 20;

function describeChanges(sign: string, rows: ListEntry[]): string[] {
  const lines = rows.slice(0, MAX_PRINTED_CHANGES).map(({ id, name, account }) => {
    const value = name || account;
    return `  ${sign} ${value}${id === value ? "" : ` (${id})`}`;
  });
  if (rows.length > MAX_PRINTED_CHANGES)
    lines.push(
      `  ${sign} and ${formatCount(rows.length - MAX_PRINTED_CHANGES, "more", "more")}; --json lists them all`,
    );
  return lines;
}

function describeImport(result: ImportResult): string[] {
  const { file, entries, names, accounts, added, removed } = result;
  return [
    ...result.files.map((source) => `Read ${source.file} (${source.format})`),
    `${formatCount(entries, "entry", "entries")}, with ${formatCount(names, "name")} and ${formatCount(accounts, "account")}`,
    `Names and accounts: ${formatCount(added.length, "added", "added")}, ${formatCount(removed.length, "removed", "removed")}`,
    ...describeChanges("+", added),
    ...describeChanges("-", removed),
    result.written ? `Wrote ${file}. It takes effect when the policy is published.` : `${file} is unchanged.`,
  ].map(escapeInvisible);
}

async function runImport(files: string[], options: ImportOptions & OutputOptions): Promise<void> {
  const { importList } = await import("../../screening/import.ts");
  const result = await importList(files, options);
  printResult(options, result, describeImport);
  for (const text of result.notes) printNote(escapeInvisible(text));
  if (!result.held) return;
  printNote(
    `Not imported: ${result.shrunken}. Check that the files are complete. If this is intended, add --confirm-removals.`,
  );
  setFindingExitCode();
}

interface CheckOptions extends OutputOptions, Pick<AttributeQuery, "kind" | "country"> {
  policy: string;
  account?: string;
  birthDate?: string;
}

async function runCheck(names: string[], options: CheckOptions): Promise<void> {
  if (names.length === 0 && process.stdin.isTTY) {
    throw new WardenError(
      "invalid_request",
      "Pass the names to screen as arguments, or on standard input, one per line.",
    );
  }
  const { readPolicyDirectory } = await import("../../policy/directory.ts");
  const { createListCheck } = await import("../../app/screening/list-check.ts");
  const { lists, settings } = await readPolicyDirectory(options.policy);
  if (Object.values(lists).every((entries) => entries.length === 0)) {
    printNote(
      `${escapeInvisible(options.policy)} has no list entries, so nothing can match. "warden lists import" adds a list.`,
    );
  }
  const checkPayee = await createListCheck(lists, settings.clearances);
  const attributes = { kind: options.kind, birth_date: options.birthDate, country: options.country };
  let lineNumber = 0;
  for await (const text of names.length > 0 ? names : createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    const name = ++lineNumber === 1 ? text.replace(/^\uFEFF/, "") : text;
    if (name.trim() === "") continue;
    // Text in another encoding would be reported as "no match".
    if (/\uFFFD|\0.\0/.test(name))
      throw new WardenError("invalid_request", `The name on line ${lineNumber} is not UTF-8 text.`);
    const matches = checkPayee(name, options.account, attributes);
    if (matches.length > 0) setFindingExitCode();
    await writeStdout(`${options.json ? JSON.stringify({ name, matches }) : describeMatches(name, matches)}\n`);
  }
}

export function registerListsCommands(program: Command): void {
  const lists = program.command("lists").description("Import block lists and screen names against them");
  lists
    .command("import")
    .description("Turn a publisher's or a spreadsheet's files into lists/NAME.csv, replacing that list")
    .argument("<file...>", "OFAC, UN, UK, EU or OpenSanctions files as published, or your own CSV or .xlsx")
    .requiredOption("--policy <dir>", "the policy directory")
    .requiredOption("--name <name>", "the list's name")
    .option("--confirm-removals", "replace the list even if many entries would be removed")
    .option("--dry-run", "show the changes and write nothing")
    .option("--encoding <name>", "the encoding of files that are not UTF-8, such as windows-1252")
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        "warden lists import sdn.csv alt.csv --policy ./policy --name ofac",
        "warden lists import blocked.xlsx --policy ./policy --name internal",
      ),
    )
    .action(runImport);
  lists
    .command("check")
    .description("Show the list entries that would stop a payment to each name or account")
    .argument("[name...]", "names or accounts (default: one per line from standard input)")
    .requiredOption("--policy <dir>", "the policy directory")
    .option("--account <account>", "the payee's account, so that it is screened too and its clearances apply")
    .option("--kind <kind>", "the payee's kind: person or organisation")
    .option("--birth-date <date>", "the payee's birth date, such as 1971-03-12")
    .option("--country <country>", "the payee's country, as a code or a name")
    .option(...JSON_OPTION)
    .addHelpText(
      "after",
      formatExamples(
        'warden lists check --policy ./policy "Acme Supplies Ltd"',
        "warden lists check --policy ./policy --json < vendors.txt",
      ),
    )
    .action(runCheck);
  lists
    .command("rescreen")
    .description("Show the payees in the log that a policy directory's lists would now stop")
    .requiredOption("--policy <dir>", "the policy directory")
    .option("--export <dir>", "read the log from an exported pack, not from the service")
    .option(...JSON_OPTION)
    .addHelpText("after", formatExamples("warden lists rescreen --policy ./policy"))
    .action(async (options: OutputOptions & { policy: string; export?: string }) =>
      (await import("../lists/rescreen.ts")).runRescreen(options),
    );
  registerClearanceCommands(lists);
}
