export const ATTRIBUTE_NAMES = ["kind", "birth_date", "country"] as const;
export type AttributeName = (typeof ATTRIBUTE_NAMES)[number];

/** The values of the payee facts that weigh on a near match, as they were given. An absent fact is empty. */
export type PayeeAttributes = Record<AttributeName, string[]>;

/** A listed name that a payee's name matches closely enough to stop a payment. */
export interface NameMatch {
  list: string;
  id: string;
  name: string;
  /** From 0 to 1. */
  score: number;
  /** The names are equal after normalizing case, accents, look-alike letters, spacing and word order. */
  exact: boolean;
  /** The attributes that the payee and the entry share, and those that conflict. Absent if there are none. */
  agreements?: AttributeName[];
  conflicts?: AttributeName[];
}

/** Returns the best match of each list entry, by descending score. Equal scores keep their order. */
export function selectBestMatches(matches: NameMatch[]): NameMatch[] {
  const bestByEntry = new Map<string, NameMatch>();
  for (const match of matches.toSorted((a, b) => b.score - a.score)) {
    const entry = JSON.stringify([match.list, match.id]);
    if (!bestByEntry.has(entry)) bestByEntry.set(entry, match);
  }
  return [...bestByEntry.values()];
}

/** An approver's finding that a payee is not the listed party that its name resembles. */
export interface ClearanceProposal {
  id: string;
  at: string;
  /** The decision that had the near match. */
  decision: string;
  /** The identifier key of the payee's account. */
  payee: string;
  /** The payee's name. */
  name: string;
  list: string;
  entry: string;
  listed_name: string;
  by: string;
  reason: string;
}

export interface ListedProposal extends ClearanceProposal {
  /** `published` if the active policy has this clearance. */
  state: "proposed" | "published";
}

/** The id of a `propose` event is the proposal's id. */
export type ClearanceBody = { type: "clearance" } & (
  | ({ act: "propose" } & Omit<ClearanceProposal, "id" | "at">)
  | { act: "dismiss"; proposal: string; by: string; reason: string }
);

/** Whether `clearances` exempts the account with the identifier key `payee` from one list entry. */
export function hasClearance(
  clearances: readonly Pick<ClearanceProposal, "payee" | "list" | "entry">[],
  { payee, list, entry }: Pick<ClearanceProposal, "payee" | "list" | "entry">,
): boolean {
  return clearances.some(
    (clearance) => clearance.payee === payee && clearance.list === list && clearance.entry === entry,
  );
}
