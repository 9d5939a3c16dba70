import { splitLine, streamCsv } from "../../tabular/csv.ts";
import { createRowError, type Row, type TableSpec } from "../../tabular/table.ts";
import { extractFromNumberField, extractIdentifiers, isGlobalIdentifier } from "../identifier.ts";
import {
  extractEuIdentifiers,
  formatBirthDate,
  joinNameParts,
  parsePartyKind,
  toIsoDate,
  type Party,
  type PublishedList,
} from "./party.ts";

interface Layout<Column extends string> {
  publisher: string;
  /** Matches headings that only this publisher uses. */
  marker: RegExp;
  columns: TableSpec<Column | "id" | "name">["columns"];
  parseParty(cells: Record<Column | "id" | "name", string>): Omit<Party, "id">;
}

function defineLayout<Column extends string>(layout: Layout<Column>): Layout<string> {
  return layout;
}

/** Splits a cell of OpenSanctions' CSV, which is itself a CSV row with ";" as the separator. */
function splitValues(cell: string): string[] {
  if (cell === "") return [];
  const values = cell.includes('"') ? splitLine(cell.replace(/[\r\n]+/g, " "), ";") : [];
  return values.length > 0 ? values : cell.split(";");
}

const LAYOUTS = [
  defineLayout({
    publisher: "UK",
    marker: /\b(?:Name 6|OFSI Group ID)\b/i,
    columns: {
      // The second of each pair is the heading in the older consolidated list.
      id: ["Unique ID", "Group ID"],
      kind: ["Designation Type", "Group Type"],
      nationalities: ["Nationality(/ies)", "Nationality"],
      addressCountry: ["Address Country", "Country"],
      birthDate: ["D.O.B"],
      native: ["Name non-latin script"],
      remarks: ["Other Information"],
      registrations: ["Business registration number (s)"],
      n1: ["Name 1"],
      n2: ["Name 2"],
      n3: ["Name 3"],
      n4: ["Name 4"],
      n5: ["Name 5"],
      name: ["Name 6"],
    },
    parseParty: ({ n1, n2, n3, n4, n5, name, ...cells }) => ({
      kind: parsePartyKind(cells.kind),
      names: [joinNameParts([n1, n2, n3, n4, n5, name]), cells.native],
      accounts: [...extractIdentifiers(cells.remarks), ...extractFromNumberField(cells.registrations)],
      birthDates: [toIsoDate(cells.birthDate)],
      countries: [...cells.nationalities.split(/[|;]|\(\d+\)/), cells.addressCountry],
    }),
  }),
  defineLayout({
    publisher: "EU",
    marker: /\bNameAlias_WholeName\b/i,
    columns: {
      id: ["Entity_LogicalId"],
      kind: ["Entity_SubjectType", "Entity_SubjectType_ClassificationCode"],
      name: ["NameAlias_WholeName"],
      remarks: ["Entity_Remark"],
      numberType: ["Identification_TypeCode"],
      number: ["Identification_Number"],
      numberRemarks: ["Identification_Remark"],
      birthDate: ["BirthDate_BirthDate"],
      birthYear: ["BirthDate_Year"],
      firstBirthYear: ["BirthDate_YearRangeFrom"],
      lastBirthYear: ["BirthDate_YearRangeTo"],
      isApproximate: ["BirthDate_Circa"],
      citizenship: ["Citizenship_CountryIso2Code"],
      addressCountry: ["Address_CountryIso2Code"],
    },
    parseParty: (cells) => ({
      kind: parsePartyKind(cells.kind),
      names: [cells.name],
      accounts: [
        ...extractIdentifiers(`${cells.remarks}; ${cells.numberRemarks}`),
        ...extractEuIdentifiers(cells.numberType, cells.number),
      ],
      birthDates: [
        formatBirthDate(
          [toIsoDate(cells.birthDate) || cells.birthYear, cells.firstBirthYear, cells.lastBirthYear],
          /^(?:true|yes)$/i.test(cells.isApproximate),
        ),
      ],
      countries: [cells.citizenship, cells.addressCountry],
    }),
  }),
  defineLayout({
    publisher: "OpenSanctions",
    marker: /^\uFEFF?"?id"?[,;]"?schema"?[,;]"?name"?[,;]/,
    columns: {
      id: ["id"],
      schema: ["schema"],
      name: ["name"],
      aliases: ["aliases"],
      birthDates: ["birth_date"],
      countries: ["countries"],
      identifiers: ["identifiers"],
      emails: ["emails"],
    },
    parseParty(cells) {
      const names = [cells.name, ...splitValues(cells.aliases)];
      const identifiers = splitValues(cells.identifiers);
      const isAccount = cells.schema === "CryptoWallet" || cells.schema === "BankAccount";
      // The name of a wallet is its address, unless it has another label.
      const accountNames = isAccount ? names.filter((name) => /^(?=.*\d)[\w:]{20,}$/.test(name)) : [];
      return {
        kind: cells.schema === "LegalEntity" || isAccount ? "" : parsePartyKind(cells.schema),
        names: names.filter((name) => !accountNames.includes(name)),
        accounts: [
          ...accountNames,
          ...identifiers.filter((value) => isAccount || isGlobalIdentifier(value)),
          ...splitValues(cells.emails),
        ],
        birthDates: splitValues(cells.birthDates),
        // A territory is written like "ua-cri".
        countries: splitValues(cells.countries).map((code) => code.split("-")[0]!),
      };
    },
  }),
];

/** Reads the CSV of the UK, the EU or OpenSanctions, in which a party may have several rows. Undefined for other files. */
export async function readPublishedTable(
  head: string,
  file: string,
  openText: () => AsyncGenerator<string>,
): Promise<PublishedList | undefined> {
  const layout = LAYOUTS.find(({ marker }) => marker.test(head));
  if (!layout) return undefined;
  let endsWithLineBreak = false;
  let isLastRowComplete = true;
  async function* streamChunks(): AsyncGenerator<string> {
    for await (const chunk of openText()) {
      if (chunk !== "") endsWithLineBreak = /[\r\n]/.test(chunk.at(-1)!);
      yield chunk;
    }
  }
  const spec: TableSpec<string> = {
    columns: layout.columns,
    required: [["id"], ["name"]],
    onRecord: (record, headings) => void (isLastRowComplete = record.length >= headings.length),
  };
  const parties: Party[] = [];
  let lastRow: Row<string> | undefined;
  for await (const row of streamCsv(streamChunks(), file, spec)) {
    if (row.cells.id === "") throw createRowError(file, row, "has no id. The file may be truncated.");
    parties.push({ id: row.cells.id!, ...layout.parseParty(row.cells) });
    lastRow = row;
  }
  if (lastRow && !isLastRowComplete && !endsWithLineBreak)
    throw createRowError(file, lastRow, "the file ends inside this row, so it is truncated. Fetch the list again.");
  return { publisher: layout.publisher, parties, notes: [] };
}
