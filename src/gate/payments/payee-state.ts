import { toCanonicalJson } from "../../shared/json.ts";
import { replaceWindowPayee } from "../budgets/subjects.ts";
import type { Series, Window } from "../budgets/window.ts";
import { getCurrencyTotal, readWindow } from "../budgets/window.ts";
import type { Call } from "../call.ts";
import type { HeldPayment, Payee, StateKey } from "../state/entries.ts";
import { buildPayeeKey, shortenKeyPart } from "../state/keys.ts";
import type { Context } from "../state/state.ts";
import { readEntry, writeEntry } from "../state/state.ts";
import { isIban, isSameAccount, toCanonicalAccount } from "./account.ts";
import { parseInstant } from "./instant.ts";
import { getFact, normalizeValue } from "./read-payment.ts";

// A payee's details and accounts. Usage is stored by account, and a payee id links the accounts that were paid under it.

/** For a payee that has never been paid, a change of details triggers `payee_changed` for this long. */
const RECENT_CHANGE_MS = 30 * 86_400_000;
const MAX_ACCOUNTS_PER_PAYEE = 32;
const NO_ACCOUNTS: readonly string[] = [];

export interface PayeeKeys {
  payee: StateKey<Payee>;
  /** The canonical account that is paid. */
  payeeAccount: string;
  /** The identifier key of that account, as the call spelled it. */
  paidAccount: string;
  hasPayeeId: boolean;
  /** The payee's details from this call's facts, normalized. */
  details: string;
}

export function buildPayeeKeys(payment: HeldPayment, { facts }: Call): PayeeKeys {
  const { id, name, details, changed_at } = getFact(facts, "payee");
  const [payeeId, payeeAccount] = [normalizeValue(id), toCanonicalAccount(payment.payee)];
  let detailsText = payeeId ? `${normalizeValue(name)}\t${payeeAccount}` : normalizeValue(name);
  if (details != null || changed_at != null) detailsText += toCanonicalJson([details, changed_at]);
  return {
    payee: buildPayeeKey(payeeId, payeeAccount),
    payeeAccount,
    paidAccount: payment.payee,
    hasPayeeId: payeeId !== "",
    details: shortenKeyPart(detailsText),
  };
}

/** `details` has the canonical account, which IBANs of different banks or countries can share. */
function isOtherIban({ iban }: Payee, { paidAccount }: PayeeKeys): boolean {
  return iban !== undefined && iban !== paidAccount && !isSameAccount(iban, paidAccount);
}

export function hasPayeeChanged(context: Context, { facts }: Call, keys: PayeeKeys): boolean {
  const payee = readEntry(context, keys.payee);
  if (payee) return payee.details !== keys.details || isOtherIban(payee, keys);
  const changedAt = getFact(facts, "payee").changed_at;
  // A date that cannot be parsed counts as recent.
  return changedAt != null && !(parseInstant(changedAt) < context.now - RECENT_CHANGE_MS);
}

export function savePayee(context: Context, keys: PayeeKeys): void {
  const { payee: key, payeeAccount, paidAccount, hasPayeeId, details } = keys;
  const payee = readEntry(context, key);
  const isNewIban = hasPayeeId && payee?.iban !== paidAccount && isIban(paidAccount);
  if (payee?.details === details && !isNewIban) return;
  const otherAccounts = (payee?.accounts ?? []).filter((account) => account !== payeeAccount);
  const accounts = hasPayeeId ? [...otherAccounts, payeeAccount].slice(-MAX_ACCOUNTS_PER_PAYEE) : undefined;
  writeEntry(context, key, { details, accounts, iban: hasPayeeId && isIban(paidAccount) ? paidAccount : undefined });
}

/** Lists the other canonical accounts that were paid under this call's payee id. */
export function listOtherAccounts(context: Context, keys: PayeeKeys): readonly string[] {
  if (!keys.hasPayeeId) return NO_ACCOUNTS;
  return readEntry(context, keys.payee)?.accounts?.filter((account) => account !== keys.payeeAccount) ?? NO_ACCOUNTS;
}

function addWindowTotals(sum: Series, series: Series): Series {
  const currencies = [...new Set([...sum.currencies, ...series.currencies])];
  const totals = currencies.map((currency) =>
    Math.min(getCurrencyTotal(sum, currency) + getCurrencyTotal(series, currency), Number.MAX_SAFE_INTEGER),
  );
  return { ...sum, count: sum.count + series.count, currencies, totals };
}

/** Like `readWindow`, but the count and totals of a window per payee include the payee's other accounts. */
export function readPayeeWindow(context: Context, window: Window, keys: PayeeKeys | undefined): Series {
  let series = readWindow(context, window);
  if (!keys || window.payeeIndex === undefined) return series;
  for (const account of listOtherAccounts(context, keys))
    series = addWindowTotals(series, readWindow(context, replaceWindowPayee(window, window.payeeIndex, account)));
  return series;
}
