import { toCanonicalAccount } from "../payments/account.ts";
import { getPersonKey } from "../people/person.ts";
import type { Dimension, Settings } from "../settings.ts";
import { buildBudgetWindowKey, parseBudgetWindowKey, shortenKeyPart } from "../state/keys.ts";
import type { Window } from "./window.ts";

/**
 * Returns the window of one budget counter. `labels` has one value for each dimension in `per`. All spellings of a
 * payee, an account or a person share a window.
 */
export function createBudgetWindow(
  settings: Settings,
  counterId: string,
  per: Dimension[],
  labels: string[],
  ms: number,
): Window {
  const subjects = labels.map((label, index) => {
    if (per[index] === "agent" || per[index] === "direction") return label;
    return per[index] === "principal" ? getPersonKey(settings, label) : shortenKeyPart(toCanonicalAccount(label));
  });
  return {
    key: buildBudgetWindowKey(counterId, subjects),
    ms,
    payeeIndex: per.includes("payee") ? per.indexOf("payee") : undefined,
    labels: subjects.some((subject, index) => subject !== labels[index]) ? labels : undefined,
  };
}

/** Returns the window of the same counter and subjects, with the canonical `account` as its payee. */
export function replaceWindowPayee({ key, ms }: Window, payeeIndex: number, account: string): Window {
  const { counterId, subjects } = parseBudgetWindowKey(key);
  return { key: buildBudgetWindowKey(counterId, subjects.with(payeeIndex, shortenKeyPart(account))), ms };
}
