import { WardenError } from "../../shared/errors.ts";
import { extractFromNumberField, extractIdentifiers } from "../identifier.ts";
import {
  extractEuIdentifiers,
  formatBirthDate,
  joinNameParts,
  parsePartyKind,
  toIsoDate,
  type Party,
  type PublishedList,
} from "./party.ts";
import { readRecords, type Element } from "./xml.ts";

interface Layout {
  publisher: string;
  records: string[];
  parseParty(record: Element): Party;
}

function listTexts(record: Element, ...names: string[]): string[] {
  return names.flatMap((name) => record.findAll(name)).map(({ content }) => content.trim());
}

function formatOfacName(element: Element): string {
  return [element.getChildText("lastName"), element.getChildText("firstName")].filter(Boolean).join(", ");
}

/** The UN packs several names into one field: "A; B b) C", and "Name (ACRONYM)" or "Name (in its own script)". */
function splitUnNames(field: string): string[] {
  return field.split(/;| [a-z]\) /).flatMap((name) => {
    const [, outside, inside = ""] = /^([^(]{4,})\(([^()]+)\)\s*$/.exec(name) ?? [];
    if (outside === undefined) return [name];
    const isName = /^[A-Z-]{4,}$/.test(inside) || !/[A-Za-z]/.test(inside);
    return [name, outside, isName && /\p{L}/u.test(inside) ? inside : ""];
  });
}

/** Keyed by the name of the root element. */
const LAYOUTS = new Map<string, Layout>();

LAYOUTS.set("sdnList", {
  publisher: "OFAC",
  records: ["sdnEntry", "Record_Count"],
  parseParty: (entry) => ({
    id: entry.getChildText("uid"),
    kind: parsePartyKind(entry.getChildText("sdnType")),
    names: [entry, ...entry.findAll("aka")].map(formatOfacName),
    accounts: extractIdentifiers(
      [
        entry.getChildText("remarks"),
        ...entry.findAll("id").map((id) => `${id.getChildText("idType")} ${id.getChildText("idNumber")}`),
      ].join("; "),
    ),
    birthDates: listTexts(entry, "dateOfBirth"),
    countries: listTexts(entry, "country", "vesselFlag"),
  }),
});

LAYOUTS.set("CONSOLIDATED_LIST", {
  publisher: "UN",
  records: ["INDIVIDUAL", "ENTITY"],
  parseParty: (entry) => ({
    id: entry.getChildText("REFERENCE_NUMBER") || entry.getChildText("DATAID"),
    kind: parsePartyKind(entry.name),
    names: [
      joinNameParts(["FIRST_NAME", "SECOND_NAME", "THIRD_NAME", "FOURTH_NAME"].map((part) => entry.getChildText(part))),
      entry.getChildText("NAME_ORIGINAL_SCRIPT"),
      ...entry.findAll("ALIAS_NAME").map((alias) => alias.content),
    ].flatMap(splitUnNames),
    accounts: extractIdentifiers(entry.getChildText("COMMENTS1")),
    birthDates: entry.findAll("INDIVIDUAL_DATE_OF_BIRTH").map((birth) =>
      formatBirthDate(
        ["DATE", "YEAR", "FROM_YEAR", "TO_YEAR"].map((part) => birth.getChildText(part).slice(0, 10)),
        birth.getChildText("TYPE_OF_DATE") === "APPROXIMATELY",
      ),
    ),
    countries: [
      ...entry.findAll("NATIONALITY").flatMap((nationality) => listTexts(nationality, "VALUE")),
      ...listTexts(entry, "COUNTRY"),
      // The UN writes "na" for an unknown value, which is also Namibia's code.
    ].filter((name) => name !== "na"),
  }),
});

LAYOUTS.set("Designations", {
  publisher: "UK",
  records: ["Designation"],
  parseParty: (entry) => ({
    id: entry.getChildText("UniqueID"),
    kind: parsePartyKind(entry.getChildText("IndividualEntityShip")),
    names: [
      ...entry
        .findAll("Name")
        .map((name) => joinNameParts([1, 2, 3, 4, 5, 6].map((part) => name.getChildText(`Name${part}`)))),
      ...entry.findAll("NameNonLatinScript").map((name) => name.content),
    ],
    accounts: [
      ...extractIdentifiers(entry.getChildText("OtherInformation")),
      ...listTexts(entry, "BusinessRegistrationNumber").flatMap(extractFromNumberField),
    ],
    birthDates: listTexts(entry, "DOB").map(toIsoDate),
    countries: listTexts(entry, "Nationality", "AddressCountry"),
  }),
});

LAYOUTS.set("export", {
  publisher: "EU",
  records: ["sanctionEntity"],
  parseParty: (entry) => ({
    // The reference number is sometimes missing or shared.
    id: entry.attributes["logicalId"] ?? "",
    kind: parsePartyKind(entry.findAll("subjectType")[0]?.attributes["code"] ?? ""),
    names: entry
      .findAll("nameAlias")
      .map(({ attributes: { wholeName, firstName, middleName, lastName } }) =>
        joinNameParts(wholeName ? [wholeName] : [firstName ?? "", middleName ?? "", lastName ?? ""]),
      ),
    accounts: [
      ...extractIdentifiers(listTexts(entry, "remark").join("; ")),
      ...entry
        .findAll("identification")
        .flatMap(({ attributes: { number = "", ...attributes } }) => [
          ...extractEuIdentifiers(attributes["identificationTypeCode"] ?? "", number),
          ...extractIdentifiers(`${attributes["identificationTypeDescription"]} ${number}`),
        ]),
    ],
    birthDates: entry
      .findAll("birthdate")
      .map(({ attributes: { birthdate, year, yearRangeFrom, yearRangeTo, circa } }) =>
        formatBirthDate([birthdate || year, yearRangeFrom, yearRangeTo], circa === "true"),
      ),
    countries: [...entry.findAll("citizenship"), ...entry.findAll("address")].map(
      ({ attributes }) => attributes["countryIso2Code"] ?? "",
    ),
  }),
});

/** Reads an OFAC, UN, UK or EU list in its publisher's XML. */
export async function readXmlList(chunks: AsyncIterable<string>, file: string): Promise<PublishedList> {
  const createError = (problem: string): WardenError => new WardenError("invalid_list", `${file}: ${problem}`);
  const parties: Party[] = [];
  const countsById = new Map<string, number>();
  const undecodableIds: string[] = [];
  let layout: Layout | undefined;
  let declaredCount: number | undefined;
  const getRecordNames = (root: string): string[] => {
    layout = LAYOUTS.get(root);
    if (layout) return layout.records;
    throw createError(
      root.toLowerCase() === "html"
        ? "this is a web page, so the download probably failed. Fetch the list again."
        : `<${root}> is not the root of a known list. Use OFAC's SDN.XML or CONSOLIDATED.XML (not the advanced or enhanced file), or the UN, UK or EU consolidated XML.`,
    );
  };
  await readRecords(chunks, file, getRecordNames, (record) => {
    if (record.name === "Record_Count") return void (declaredCount = Number(record.content));
    const party = layout!.parseParty(record);
    if (party.id === "" || !party.names.some((name) => name.trim()))
      throw createError(`line ${record.line}: this entry lacks an id or a name.`);
    // The UN's published file contains such a name, so this is a warning and not an error.
    if (party.names.some((name) => name.includes("\uFFFD"))) undecodableIds.push(party.id);
    const occurrence = (countsById.get(party.id) ?? 0) + 1;
    countsById.set(party.id, occurrence);
    parties.push({
      ...party,
      // Two records stay two entries, so that a clearance for one does not clear the other.
      id: occurrence === 1 ? party.id : `${party.id}-${occurrence}`,
      names: party.names.map((name) => name.replaceAll("\uFFFD", "")),
    });
  });
  if (declaredCount !== undefined && declaredCount !== parties.length) {
    throw createError(`it states ${declaredCount} entries but holds ${parties.length}. Fetch the list again.`);
  }
  const notes = undecodableIds.slice(0, 1).map((id) => {
    const description = undecodableIds.length === 1 ? `entry ${id}` : `${undecodableIds.length} entries, such as ${id}`;
    return `${file}: unreadable characters were left out of a name in ${description}. If the file is not UTF-8, give --encoding.`;
  });
  return { publisher: layout!.publisher, parties, notes };
}
