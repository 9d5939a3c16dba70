// Compares the optional attributes of a payee and a listed party: kind, birth date and country.
import type { AttributeName, NameMatch, PayeeAttributes } from "../gate/screening.ts";
import { compareBirthDates, parseBirthDates } from "./birth-dates.ts";
import { parseCountries } from "./countries.ts";
import { parseKind, type PartyKind } from "./kinds.ts";

/** Attributes in canonical form. An unknown attribute is empty. */
export interface Attributes {
  kind: PartyKind;
  birthDates: string[];
  countries: string[];
}

// The changes to a near match's score. A country weighs little, because a party can bank or live anywhere.
const BIRTH_DATE_WEIGHTS = { same_day: 0.15, same_period: 0.06, close: 0, conflict: -0.22 };
const COUNTRY_WEIGHTS = { agreement: 0.03, conflict: -0.05 };
const KIND_WEIGHTS = { agreement: 0.01, conflict: -0.15 };

/** The most that agreeing attributes can add to a score. */
export const MAX_ATTRIBUTE_GAIN = BIRTH_DATE_WEIGHTS.same_day + COUNTRY_WEIGHTS.agreement + KIND_WEIGHTS.agreement;

export function parseAttributes({ kind, birth_date, country }: PayeeAttributes): Attributes {
  return {
    kind: kind.length === 1 ? (parseKind(kind[0]!) ?? "") : "",
    birthDates: parseBirthDates(birth_date),
    countries: parseCountries(country),
  };
}

function weighKinds(payee: PartyKind, listed: PartyKind): number {
  if (payee === "" || listed === "") return 0;
  if (payee === listed) return KIND_WEIGHTS.agreement;
  // A company that owns one vessel is often named after it.
  return payee === "person" || listed === "person" ? KIND_WEIGHTS.conflict : 0;
}

function weighCountries(payee: string[], listed: string[]): number {
  if (payee.length === 0 || listed.length === 0) return 0;
  return payee.some((code) => listed.includes(code)) ? COUNTRY_WEIGHTS.agreement : COUNTRY_WEIGHTS.conflict;
}

/** Returns the total change to a score, and the names of the attributes that agree and that conflict. */
export function compareAttributes(
  payee: Attributes,
  listed: Attributes,
): { scoreChange: number } & Pick<NameMatch, "agreements" | "conflicts"> {
  const weights: [AttributeName, number][] = [
    ["kind", weighKinds(payee.kind, listed.kind)],
    ["birth_date", BIRTH_DATE_WEIGHTS[compareBirthDates(payee.birthDates, listed.birthDates) ?? "close"]],
    ["country", weighCountries(payee.countries, listed.countries)],
  ];
  const agreements = weights.filter(([, weight]) => weight > 0).map(([name]) => name);
  const conflicts = weights.filter(([, weight]) => weight < 0).map(([name]) => name);
  return {
    scoreChange: weights.reduce((sum, [, weight]) => sum + weight, 0),
    ...(agreements.length > 0 && { agreements }),
    ...(conflicts.length > 0 && { conflicts }),
  };
}
