import { normalizeKeyword } from "../tabular/header.ts";

/** The types of party. "" means unknown. */
export const PARTY_KINDS = ["", "person", "organisation", "vessel", "aircraft"] as const;
export type PartyKind = (typeof PARTY_KINDS)[number];

const KIND_NAMES: [PartyKind, string][] = [
  ["person", "person, individual, natural person, people"],
  [
    "organisation",
    `organisation, organization, org, company, entity, legal entity, legal person, business, enterprise, corporation,
    bank, public body`,
  ],
  ["vessel", "vessel, ship"],
  ["aircraft", "aircraft, airplane"],
  ["", "unknown,"],
];
const KINDS = new Map(
  KIND_NAMES.flatMap(([kind, names]) => names.split(",").map((name) => [normalizeKeyword(name), kind] as const)),
);

/** Returns the kind that `text` names, or undefined if it names none. */
export function parseKind(text: string): PartyKind | undefined {
  return KINDS.get(text) ?? KINDS.get(normalizeKeyword(text));
}

/** Whether names of this kind are matched like those of organizations, which have no given name or surname. */
export function isOrganizationKind(kind: PartyKind): boolean {
  return kind !== "" && kind !== "person";
}
