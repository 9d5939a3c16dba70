import { computeShortDigest, toCanonicalJson } from "../../shared/json.ts";
import { findLookalikeInAnyCase } from "../../shared/lookalikes.ts";
import { normalizeIdentifier } from "../../shared/text.ts";

// Names are compared in two ways. To refuse something, a possible match is enough: use `isSamePerson`. To grant a
// right, the names must be equal or aliases of each other: use `isExactlySamePerson`.

export interface AliasSettings {
  /** The other names of each person. */
  aliases?: Record<string, string[]>;
}

interface AliasIndex {
  /** Maps a normalized name to all normalized names of that person. The first is the person's key. */
  normalizedNames: Map<string, string[]>;
  /** Maps each name, as the policy spells it, to its key in `aliases`. */
  primaryNames: Map<string, string>;
}

const ALREADY_NORMALIZED = /^[a-z\d._-]*$/;
/** "Alice Smith <alice@example.com>". */
const NAME_WITH_ADDRESS = /<([^<>]+@[^<>]+)>$/;
/** Entra ID names the guest alice@example.com "alice_example.com#EXT#@tenant.onmicrosoft.com". */
const ENTRA_GUEST_SUFFIX = /_[^_]*#ext#$/;

/** Removes case, spacing, a Windows domain, a mail domain and a "+tag" from `name`. It does not apply aliases. */
export function normalizePersonName(name: string): string {
  if (ALREADY_NORMALIZED.test(name)) return name;
  let text = normalizeIdentifier(name);
  // A name written wholly in another script is a different name, not an imitation of a Latin one.
  if (/[A-Z]/.test(text)) text = text.replace(/\P{ASCII}/gu, (char) => findLookalikeInAnyCase(char) ?? char);
  text = text.toLowerCase();
  text = (NAME_WITH_ADDRESS.exec(text)?.[1] ?? text).replace(/^mailto:/, "");
  const account = text.slice(text.lastIndexOf("\\") + 1);
  const atIndex = account.lastIndexOf("@");
  if (atIndex <= 0) return account.slice(atIndex + 1) || text;
  const localPart = account.slice(0, atIndex).replace(ENTRA_GUEST_SUFFIX, "");
  return localPart.replace(/(?<=.)\+.*/, "") || text;
}

function buildAliasIndex(aliases: Record<string, string[]>): AliasIndex {
  const index: AliasIndex = { normalizedNames: new Map(), primaryNames: new Map() };
  for (const primaryName of Object.keys(aliases).sort()) {
    const names = [primaryName, ...aliases[primaryName]!];
    for (const name of names) index.primaryNames.set(name, primaryName);
    // Two entries that share a normalized name may be one person, so they are merged.
    const merged = new Set(names.map(normalizePersonName).flatMap((name) => index.normalizedNames.get(name) ?? name));
    const mergedNames = [...merged];
    for (const name of mergedNames) index.normalizedNames.set(name, mergedNames);
  }
  return index;
}

const aliasIndexes = new WeakMap<Record<string, string[]>, AliasIndex>();

function getAliasIndex({ aliases }: AliasSettings): AliasIndex | undefined {
  return aliases && aliasIndexes.getOrInsertComputed(aliases, buildAliasIndex);
}

/** Lists the normalized form of `name` and of each of its aliases. */
export function listPersonNames(settings: AliasSettings, name: string): readonly string[] {
  const normalized = normalizePersonName(name);
  return getAliasIndex(settings)?.normalizedNames.get(normalized) ?? [normalized];
}

/** Returns a key that is equal for all names that may belong to one person. It changes if `aliases` changes. */
export function getPersonKey(settings: AliasSettings, name: string): string {
  const normalized = normalizePersonName(name);
  return getAliasIndex(settings)?.normalizedNames.get(normalized)?.[0] ?? normalized;
}

/** Whether the two names may belong to one person. */
export function isSamePerson(settings: AliasSettings, name: string, otherName: string): boolean {
  return getPersonKey(settings, name) === getPersonKey(settings, otherName);
}

/** Whether the two names are equal, or are listed in one entry of `aliases`. */
export function isExactlySamePerson(settings: AliasSettings, name: string, otherName: string): boolean {
  const primaryNames = getAliasIndex(settings)?.primaryNames;
  return (primaryNames?.get(name) ?? name) === (primaryNames?.get(otherName) ?? otherName);
}

/** Identifies the mapping of `getPersonKey`, for state that is keyed by it. Returns "" if there are no aliases. */
export function getAliasesDigest({ aliases }: AliasSettings): string {
  return aliases ? computeShortDigest(toCanonicalJson(aliases)) : "";
}
