import type { Side } from "../entry.ts";
import { inferDecimalSeparator, type DecimalSeparator } from "./amounts.ts";
import { isDirectionCode, parseDirection } from "./codes.ts";
import { inferDateOrder, type DateOrder } from "./dates.ts";
import type { Draft } from "./drafts.ts";
import { SignEvidence } from "./sign-evidence.ts";

/** Says whose account a value is, if the log or the user tells. */
export type AccountClassifier = (account: string) => "own" | "payee" | undefined;

const MAX_TRACKED_ACCOUNTS = 1000;

function getOnlyValue<T>(values: Set<T | undefined>): T | undefined {
  values.delete(undefined);
  return values.size === 1 ? [...values][0] : undefined;
}

/** The conventions of a table, inferred from all of its rows. */
export class TableProfile {
  hasNegativeAmounts = false;
  hasLabelledSides = false;
  hasDates = false;
  readonly signEvidence = new SignEvidence();
  readonly #classifyAccount: AccountClassifier;
  readonly #separators = new Set<DecimalSeparator | undefined>();
  readonly #dateOrders = new Set<DateOrder | undefined>();
  readonly #directionCodes = new Set<string>();
  /** The sides and direction codes that occur with a positive amount. */
  readonly #positiveLabels = new Set<string>();
  /** For each value of the ambiguous account column, up to three of the counterparties that it occurs with. */
  readonly #counterparties = new Map<string, Set<string>>();
  #isPayeeAccountColumn = false;
  #hasExplicitPayeeAccounts = false;
  #hasPositiveDebits: boolean | undefined;
  #lastDate = "";

  constructor(classifyAccount: AccountClassifier) {
    this.#classifyAccount = classifyAccount;
  }

  addDraft(draft: Draft): void {
    this.#separators.add(inferDecimalSeparator(draft.number));
    if (draft.date !== this.#lastDate) this.#dateOrders.add(inferDateOrder((this.#lastDate = draft.date)));
    if (draft.label) return;
    this.signEvidence.addDraft(draft);
    this.hasDates ||= draft.date !== "";
    this.hasNegativeAmounts ||= draft.isNegative;
    const label = draft.side ?? (isDirectionCode(draft.direction) ? draft.direction : undefined);
    if (label !== undefined) {
      this.hasLabelledSides = true;
      if (!draft.side) this.#directionCodes.add(label);
      if (!draft.isNegative) this.#positiveLabels.add(label);
    }
    this.#hasExplicitPayeeAccounts ||= draft.payeeAccount !== "";
    if (!draft.iban || this.#isPayeeAccountColumn) return;
    const counterparties = this.#counterparties.getOrInsertComputed(draft.iban, () => {
      this.#isPayeeAccountColumn =
        this.#counterparties.size >= MAX_TRACKED_ACCOUNTS || this.#classifyAccount(draft.iban) === "payee";
      return new Set();
    });
    if (counterparties.size < 3) counterparties.add(draft.payee || draft.text || (draft.refs[0] ?? ""));
  }

  get decimalSeparator(): DecimalSeparator | undefined {
    return getOnlyValue(this.#separators);
  }

  get dateOrder(): DateOrder | undefined {
    return getOnlyValue(this.#dateOrders);
  }

  /** Returns undefined if the row may go either way. A row that is wrongly read as a credit would never be checked. */
  getSide(draft: Draft): Side | undefined {
    const labelledSide = draft.side ?? parseDirection(draft.direction, this.#directionCodes);
    this.#hasPositiveDebits ??= this.#positiveLabels
      .values()
      .some((label) => parseDirection(label, this.#directionCodes) === "debit");
    // The type "Credit" may mean a credit card or a credit transfer. It overrides a minus only if debits have none.
    if (labelledSide === "credit" && !draft.side && draft.isNegative && !this.#hasPositiveDebits) return undefined;
    // A negative amount among the positive amounts of its side is a reversal in some files and a plain debit in others.
    if (labelledSide)
      return draft.isNegative && this.#positiveLabels.has(draft.side ?? draft.direction) ? undefined : labelledSide;
    if (this.hasNegativeAmounts) return draft.isNegative ? "debit" : this.#hasPositiveDebits ? undefined : "credit";
    // With neither signs nor labels, the table is a list of payments.
    return this.hasLabelledSides ? undefined : "debit";
  }

  /** Says what a row is for which `getSide` returned "credit": a `credit`, probably a card's `charge`, or `unknown`. */
  classifyCredit(draft: Draft): "credit" | "charge" | "unknown" {
    if (!draft.side && !parseDirection(draft.direction, this.#directionCodes))
      return this.signEvidence.classifyPositiveAmounts();
    return this.signEvidence.isLedger ? "unknown" : "credit";
  }

  /** Says whose account a value of the ambiguous account column is. */
  getAccountRole(account: string): "own" | "payee" | "ambiguous" {
    if (this.#hasExplicitPayeeAccounts) return "own";
    if (this.#isPayeeAccountColumn) return "payee";
    // One account cannot belong to several counterparties, and an account number has digits.
    const isShared = this.#counterparties.get(account)!.size >= (this.#counterparties.size === 1 ? 2 : 3);
    return isShared || !/\d/.test(account) || this.#classifyAccount(account) === "own" ? "own" : "ambiguous";
  }
}
