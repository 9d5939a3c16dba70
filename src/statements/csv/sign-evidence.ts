import { normalizeKeyword } from "../../tabular/table.ts";
import type { Draft } from "./drafts.ts";

// A bank account's export has negative payments, but many card issuers export charges as positive amounts. These patterns
// are tested on text that `normalizeKeyword` has reduced.

/** Types of money going out, and of its refunds. A direct debit is not among them, because it may repay a card. */
const OUTGOING_TYPE =
  /purchase|withdrawal|cashadvance|cardpayment|^debit|^dr?$|^pos$|^atm$|^che(?:ck|que)$|kartenzahlung|^achat|^compra|^acquisto/;
/** How card issuers describe a repayment. */
const REPAYMENT_TEXT =
  /payment.{0,12}thank|thankyou.{0,12}payment|paymentreceived|cashbackbonus|statementcredit|zahlung.{0,12}erhalten|(?:paiement|prelevement).{0,24}merci|pagamentorecebido|pago.{0,12}gracias|bedanktvooruwbetaling/;
const CARD_HEADING =
  /^card(?:no|number|member|holder|holdername)?$|^purchasedby$|^appearsonyourstatementas$|^kartennummer$|^karteninhaber$/;
/** In a ledger, money going out is a credit of the bank account. */
const LEDGER_HEADING = /^journal|^nominal(?:code|account)$|^gl(?:account|code)$|^sachkonto$/;

/** Collects what a table's content says about the side that its payments are on. */
export class SignEvidence {
  isLedger = false;
  #hasCardHeading = false;
  #hasRepayment = false;
  #hasAccountDetails = false;
  #hasBalances = false;
  readonly #counts = { positive: 0, negative: 0 };
  readonly #hasOutgoingType = { positive: false, negative: false };

  addHeadings(headings: readonly string[]): void {
    const keys = headings.map(normalizeKeyword);
    this.#hasCardHeading ||= keys.some((key) => CARD_HEADING.test(key));
    this.isLedger ||= keys.some((key) => LEDGER_HEADING.test(key));
  }

  addDraft({ isNegative, side, direction, text, payee, payeeAccount, iban, balance }: Draft): void {
    // A negative payment determines the sign convention, whatever the other rows show.
    if (this.#hasOutgoingType.negative) return;
    const sign = isNegative ? "negative" : "positive";
    this.#counts[sign]++;
    this.#hasOutgoingType[sign] ||=
      side === "debit" || OUTGOING_TYPE.test(direction) || (isNegative && direction === "sale");
    this.#hasAccountDetails ||= payeeAccount !== "" || /^[A-Z]{2}\d\d/.test(iban);
    this.#hasBalances ||= balance !== "";
    this.#hasRepayment ||= isNegative && REPAYMENT_TEXT.test(normalizeKeyword(payee + text));
  }

  /**
   * Says what an unlabelled positive amount is, in a table that also has negative ones: a `credit`, probably a `charge`,
   * or `unknown`.
   */
  classifyPositiveAmounts(): "credit" | "charge" | "unknown" {
    if (this.#hasOutgoingType.negative) return "credit";
    if (this.#hasOutgoingType.positive) return "charge";
    if (this.#hasAccountDetails) return "credit";
    const hasMostlyPositives = this.#counts.positive >= this.#counts.negative;
    // A card's balance rises with its charges as an account's does with its credits, so a balance alone shows nothing.
    if (!this.#hasCardHeading && !this.#hasRepayment)
      return this.#hasBalances && !hasMostlyPositives ? "credit" : "unknown";
    return (this.#hasRepayment && !this.#hasBalances) || hasMostlyPositives ? "charge" : "unknown";
  }
}
