import { stringify } from "csv-stringify/sync";
import {
  isRoundedNumber,
  normalizeKeyword,
  parseTable,
  createRowError,
  streamTable,
  type Row,
  type TableSpec,
} from "../tabular/table.ts";
import { TimeSlicer } from "../shared/time-slicer.ts";
import { parseBirthDates } from "./birth-dates.ts";
import { parseCountries } from "./countries.ts";
import { parseKind, type PartyKind } from "./kinds.ts";
import { checkUnreadCell, checkUnreadSheet } from "./unread-data.ts";

/** One row of a list. Rows with one `id` are aliases and accounts of one party. */
export interface ListEntry {
  id: string;
  name: string;
  account: string;
  kind: PartyKind;
  /** Canonical birth dates and ISO 3166 alpha-2 codes, each separated by ";". Absent if unknown. */
  birth_date?: string;
  country?: string;
}

/** The longest name on the published lists has under 400 characters. */
export const MAX_CELL_LENGTH = 1000;

type Column =
  | "id"
  | "name"
  | "first"
  | "middle"
  | "last"
  | "aliases"
  | "account"
  | "iban"
  | "bic"
  | "wallet"
  | "kind"
  | "type"
  | "company"
  | "birthDate"
  | "country"
  | "nationality";

function splitHeadings(text: string): string[] {
  return text.split(/,\s*/);
}

export const LIST_TABLE: TableSpec<Column> = {
  columns: {
    id: splitHeadings("id, entry id, entity id, unique id, uid, vendor id, supplier id, payee id, reference, ref"),
    name: splitHeadings(`name, full name, legal name, payee name, payee, entity name, vendor name, supplier name,
      beneficiary name, beneficiary, counterparty name, counterparty, account name, account holder, company name,
      organisation name, organization name, party name, customer name, vendor, supplier, company, names,
      nom, nombre, nome, naam`),
    // Read in addition to a column of personal names.
    company: splitHeadings(`company, company name, organisation, organization, organisation name, organization name,
      business name, firma, société, empresa`),
    first: splitHeadings("first name, given name, given names, forename, vorname, prénom"),
    middle: splitHeadings("middle name, middle names"),
    last: splitHeadings("last name, surname, family name, nachname"),
    aliases: splitHeadings(`aliases, alias, aka, also known as, other names, alternate name, alternate names,
      alternative name, alternative names, trading name, trading as, dba, former name, former names`),
    account: splitHeadings(`account, account number, account no, account nr, account num, account id, acct, acct no,
      acct number, bank account, bank account number, accounts, identifier, konto, kontonummer, compte, cuenta,
      payee account, beneficiary account, vendor account, supplier account`),
    iban: splitHeadings(
      "iban, iban number, account iban, iban account, payee iban, beneficiary iban, vendor iban, supplier iban",
    ),
    bic: splitHeadings("bic, swift, swift bic, bic swift, swift code, bic code"),
    wallet: splitHeadings("wallet, wallet address"),
    kind: ["kind"],
    // May hold a kind, or anything else, such as "fraud".
    type: splitHeadings("type, entity type, party type"),
    birthDate: splitHeadings("birth date, birth dates, date of birth, dob, born, year of birth, birth year"),
    country: splitHeadings("country, countries, country code"),
    nationality: splitHeadings("nationality, nationalities, citizenship"),
  },
  required: [["name", "company", "account", "last", "iban", "bic", "wallet"]],
  checkUnused: checkUnusedColumn,
  checkUnusedCell: checkUnreadCell,
  checkUnusedSheet: checkUnreadSheet,
};

/** Returns an error message if the unused `heading` seems to hold names or accounts, which would silently go unscreened. */
function checkUnusedColumn(heading: string, foundColumns: Column[]): string | undefined {
  const word = normalizeKeyword(heading);
  if (word.startsWith("note")) return undefined;
  const lacksColumns = (...columns: Column[]): boolean => !columns.some((column) => foundColumns.includes(column));
  const { account, iban, aliases } = LIST_TABLE.columns;
  const isDuplicateColumn = [...account, ...iban, ...aliases].some((name) => normalizeKeyword(name) === word);
  if (
    isDuplicateColumn ||
    /^(?:account|iban|alias|name)\d+$/.test(word) ||
    (word.endsWith("iban") && !lacksColumns("account", "iban"))
  ) {
    return `the column "${heading}" would be ignored. Give each further name or account a row of its own, with the same id.`;
  }
  const isMetadata = /(?:type|status|currency|manager|owner|country|by|date)$/.test(word);
  const likelyColumn =
    lacksColumns("account", "iban") && /ac+o?u?nt|acct|iban|konto/.test(word)
      ? "account"
      : lacksColumns("name", "company", "last") && /na?me|nmae|payee|holder/.test(word)
        ? "name"
        : "";
  if (likelyColumn === "" || isMetadata) return undefined;
  return `the column "${heading}" would be ignored. Rename it to "${likelyColumn}" if it holds ${likelyColumn}s, or else remove it.`;
}

/** Placeholders that users and exports write in an empty cell. */
const PLACEHOLDER = /^(?:[\p{P}\p{S}\s]*|#?n\/a|null|-0-)$/iu;
/** Placeholders in account columns only. In a name column they could be real names. */
const NO_ACCOUNT = /^(?:na|nan|n\.a\.|none|unknown|tbd)$/i;
const NEEDS_CLEANING = /^[^A-Za-z0-9]|[^ -~]| {2}| $/;
const FORMULA_GUARD = /^'+(?=[=+\-@＝＋－＠])/;

/** Returns `cell` as one line, without control characters or spreadsheet formula escapes. A placeholder becomes "". */
export function cleanCell(cell: string): string {
  if (cell === "" || (cell.length > 4 && !NEEDS_CLEANING.test(cell))) return cell;
  const text = cell
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(FORMULA_GUARD, "")
    .replace(/^="([^"]*)"$/, "$1")
    .trim();
  return PLACEHOLDER.test(text) ? "" : text.normalize("NFC");
}

/** What a spreadsheet saves instead of a value: a formula error, or "###" for a column that is too narrow. */
const SPREADSHEET_ERROR = /^(?:#{3,}|#(?:REF|VALUE|NUM|NULL|SPILL|DIV\/0)!|#NAME\?)$/;
/** Text that the file's encoding could not represent, saved as one question mark per letter. */
const UNENCODABLE_TEXT = /^(?:[\s.,'"-]*\?){4,}[\s.,'"-]*$/;
const OVERLONG_IBAN = /^[A-Z]{2}\d\d(?=.*[\s/])(?:[\s./-]*[A-Z\d]){31}/i;

function checkForDataLoss(row: Row<Column>, file: string): void {
  const { name, company, first, last, aliases, account, iban, bic, wallet } = row.cells;
  const errorValue = [name, company, first, last, aliases, account, iban, bic, wallet].find((cell) =>
    SPREADSHEET_ERROR.test(cell),
  );
  if (errorValue)
    throw createRowError(file, row, `a spreadsheet saved ${errorValue} in place of a value. Enter the value again.`);
  if ([name, company, first, last, aliases].some((cell) => UNENCODABLE_TEXT.test(cell))) {
    throw createRowError(file, row, 'a name was saved as question marks. Save the original again as "CSV UTF-8".');
  }
}

/** Returns the reason why `account` could never match a payment's account, or undefined if it is usable. */
function findAccountProblem(account: string): string | undefined {
  if (/^\d+\.00?$/.test(account)) return "was saved as a number. Format the column as text";
  if (/[*•]{2}/.test(account)) return "is masked. Enter the full account number";
  if (/\(.*\p{L}.*\)/u.test(account)) return "has a note in it. Put the note in another column";
  return OVERLONG_IBAN.test(account) ? "is longer than an IBAN. Give each account a row, with no notes" : undefined;
}

function readAccounts(cell: string, row: Row<Column>, file: string): string[] {
  if (cell === "") return [];
  if (isRoundedNumber(cleanCell(cell).replace(/^'/, ""))) {
    throw createRowError(
      file,
      row,
      `the account ${cell} was rounded by a spreadsheet and has lost digits. Format the column as text and enter it again.`,
    );
  }
  const parts = cell.split(/[;,|\r\n]|\s\/\s/).map((part) => cleanCell(part).replace(/^'(?=\d)/, ""));
  const accounts = parts.filter((part) => part !== "" && !NO_ACCOUNT.test(part));
  const problem =
    accounts.length > 1 ? "may be several accounts. Give each a row" : findAccountProblem(accounts[0] ?? "");
  if (problem) throw createRowError(file, row, `the account ${JSON.stringify(cell)} ${problem}.`);
  return accounts;
}

/** Converts one `row` of a user's table to list entries. */
export function rowToEntries(row: Row<Column>, file: string): ListEntry[] {
  const { cells } = row;
  if (Object.values(cells).some((cell) => cell.length > MAX_CELL_LENGTH)) {
    throw createRowError(file, row, `a cell is longer than ${MAX_CELL_LENGTH} characters.`);
  }
  checkForDataLoss(row, file);
  const kind = cells.kind === "" ? (parseKind(cells.type) ?? "") : parseKind(cells.kind);
  if (kind === undefined) {
    throw createRowError(
      file,
      row,
      `the kind ${JSON.stringify(cells.kind)} is not person, organisation, vessel or aircraft.`,
    );
  }
  // If the table has a column of first names, the "Name" column holds surnames.
  const nameCell = cleanCell(cells.name);
  const surname = cleanCell(cells.last) || (cells.first === "" || nameCell.includes(cells.first) ? "" : nameCell);
  const parts = surname && [cleanCell(cells.first), cleanCell(cells.middle), surname].filter(Boolean).join(" ");
  const aliases = cells.aliases === "" ? [] : splitCell(cells.aliases);
  const names = [
    ...new Set([nameCell === surname ? "" : nameCell, parts, cleanCell(cells.company), ...aliases]),
  ].filter(Boolean);
  const accounts = [cells.account, cells.iban, cells.bic, cells.wallet].flatMap((cell) =>
    readAccounts(cell, row, file),
  );
  // The default id is not the row number: that changes when rows are added, and clearances refer to the id.
  const first = names[0] ?? accounts[0];
  if (first === undefined) throw createRowError(file, row, "needs a name or an account.");
  const attributes =
    cells.birthDate === "" && cells.country === "" && cells.nationality === ""
      ? undefined
      : formatAttributes(splitCell(cells.birthDate), [cells.country, cells.nationality].flatMap(splitCell));
  return toEntries({ id: cleanCell(cells.id) || first, kind, ...attributes }, names, accounts);
}

function splitCell(cell: string): string[] {
  return cell.split(/[;|\r\n]/).map(cleanCell);
}

/** Converts birth dates and countries, in any supported notation, to the fields of a list entry. */
export function formatAttributes(birthDates: string[], countries: string[]): Pick<ListEntry, "birth_date" | "country"> {
  const [birth_date, country] = [parseBirthDates(birthDates), parseCountries(countries)].map((values) =>
    // A truncated list of values could create a false conflict, so one that does not fit in a cell is omitted.
    values.join(";").length > MAX_CELL_LENGTH ? "" : values.join(";"),
  );
  return { ...(birth_date && { birth_date }), ...(country && { country }) };
}

/** Returns the fewest rows that hold all of the `names` and `accounts` of `party`. */
export function toEntries(
  { id, ...party }: Omit<ListEntry, "name" | "account">,
  names: string[],
  accounts: string[],
): ListEntry[] {
  const entries: ListEntry[] = [];
  for (let index = 0; index < Math.max(names.length, accounts.length); index++) {
    entries.push({ id, name: names[index] ?? "", account: accounts[index] ?? "", ...party });
  }
  return entries;
}

/** Parses a list file. It blocks the event loop for about one second per 200,000 rows; `loadList` does not. */
export function parseList(text: string, file: string): ListEntry[] {
  return parseTable(text, file, LIST_TABLE).flatMap((row) => rowToEntries(row, file));
}

/** Like `parseList`, but yields to the event loop every few milliseconds. */
export async function loadList(text: string, file: string): Promise<ListEntry[]> {
  const entries: ListEntry[] = [];
  const pace = new TimeSlicer();
  for await (const row of streamTable(text, file, LIST_TABLE)) {
    entries.push(...rowToEntries(row, file));
    if (pace.shouldYield()) await pace.yieldToEventLoop();
  }
  return entries;
}

/** The canonical CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe. */
export function formatList(entries: readonly ListEntry[]): string {
  const columns: (keyof ListEntry)[] = ["id", "name", "account", "kind"];
  if (entries.some(({ birth_date, country }) => birth_date ?? country)) columns.push("birth_date", "country");
  const rows = entries.map((entry) => columns.map((column) => entry[column] ?? ""));
  return stringify([columns, ...rows], { escape_formulas: true });
}
