// The package's main module loads every language, by computed paths that a bundler cannot follow.
import countries from "i18n-iso-countries/index.js";
import english from "i18n-iso-countries/langs/en.json" with { type: "json" };
import { normalizeKeyword } from "../tabular/header.ts";

countries.registerLocale(english);

/** Names that publishers use and that neither ISO 3166 nor CLDR has. */
const PUBLISHER_NAMES = { Burma: "MM", Palestinian: "PS", DPRK: "KP", Macedonia: "MK", "Cabo Verde": "CV" };
const LANGUAGES = ["en", "fr", "es", "de"];

/** Ignores word order and particles, so that "Korea, North" equals "North Korea". */
function toCountryKey(name: string): string {
  const words = name.split(/[\s,()-]+/).map(normalizeKeyword);
  return words
    .filter((word) => !["the", "of", "and"].includes(word))
    .sort()
    .join("");
}

function indexCountryNames(): Map<string, string> {
  const names = Object.entries(PUBLISHER_NAMES);
  const displayNames = LANGUAGES.map((language) => new Intl.DisplayNames(language, { type: "region" }));
  for (const [code, isoNames] of Object.entries(countries.getNames("en", { select: "all" }))) {
    const localNames = displayNames.map((display) => display.of(code)!);
    for (const name of [code, countries.alpha2ToAlpha3(code) ?? code, ...isoNames, ...localNames])
      names.push([name, code]);
  }
  names.push(
    ["Democratic People's Republic of Korea", "KP"],
    ["United Kingdom of Great Britain and Northern Ireland", "GB"],
    ["The Former Yugoslav Republic of Macedonia", "MK"],
  );
  return new Map(names.reverse().map(([name, code]) => [toCountryKey(name), code]));
}

let codesByName: Map<string, string> | undefined;

/** Returns the ISO 3166 alpha-2 codes of the country names and codes in `texts`. Unknown values are omitted. */
export function parseCountries(texts: string[]): string[] {
  const codes = texts.flatMap((text) => {
    // "N/A" would be read as the code of Namibia.
    if (text === "" || /^n\/a$/i.test(text)) return [];
    codesByName ??= indexCountryNames();
    return codesByName.get(toCountryKey(text)) ?? [];
  });
  return [...new Set(codes)];
}
