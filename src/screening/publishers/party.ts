import { extractFromNumberField } from "../identifier.ts";
import { parseKind } from "../kinds.ts";
import { cleanCell, type ListEntry } from "../list.ts";

/** One listed party, as a publisher describes it. */
export interface Party {
  id: string;
  kind: ListEntry["kind"];
  /** The primary name is first. Empty and duplicate names are removed later. */
  names: string[];
  accounts: string[];
  /** As the publisher writes them. They are converted to canonical form later. */
  birthDates: string[];
  countries: string[];
}

export interface PublishedList {
  publisher: string;
  parties: Party[];
  notes: string[];
}

/** Returns the identifiers in one of the EU's identification records, given its type code and its number. */
export function extractEuIdentifiers(typeCode: string, number: string): string[] {
  // A type code such as "swiftbic" or "iban" serves as the label. The EU writes some BICs in groups.
  const isBic = /^swift/i.test(typeCode);
  const compactNumber = isBic ? number.replace(/^([A-Z]{4}) ?([A-Z]{2}) ?(\w\w) ?(?=\w{3}\b|$)/, "$1$2$3") : number;
  return [...extractFromNumberField(number), ...extractFromNumberField(`${typeCode.toUpperCase()} ${compactNumber}`)];
}

/** Converts a day-first date, whose order would otherwise be ambiguous. Other text is returned unchanged. */
export function toIsoDate(text: string): string {
  return text.replace(/^(\d\d)\/(\d\d)\/(\d{4})$/, "$3-$2-$1");
}

/** Joins a date, or the bounds of a range, into text that `parseBirthDates` reads. */
export function formatBirthDate(parts: (string | undefined)[], isApproximate: boolean): string {
  const text = parts.filter(Boolean).join(" to ");
  return isApproximate && text !== "" ? `circa ${text}` : text;
}

export function joinNameParts(parts: string[]): string {
  return parts.map(cleanCell).filter(Boolean).join(" ");
}

export function parsePartyKind(type: string): ListEntry["kind"] {
  return /^p$/i.test(type) ? "person" : parseKind(type) || "organisation";
}
