import { getDecimalPlaces, type Unit } from "../../gate/payments/money.ts";
import { fromScaled, parseDecimal, type Decimal } from "../decimal.ts";

export type DecimalSeparator = "." | ",";

/** The components of an amount, parsed before the file's decimal separator is known. */
export interface ParsedAmount {
  negative: boolean;
  /** Set by a "DR" or "CR" next to the number. */
  side?: "debit" | "credit" | undefined;
  currency?: string | undefined;
  /** The digits, with decimal and grouping separators. */
  number: string;
}

/** "$" and "¥" are omitted, because each denotes several currencies. */
const SYMBOLS: Record<string, string> = {
  "€": "EUR",
  "£": "GBP",
  "₹": "INR",
  US$: "USD",
  ZŁ: "PLN",
  KČ: "CZK",
  FT: "HUF",
};
const NUMBER = /[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*/;

/** Returns undefined if `cell` is not an amount. */
export function parseAmountCell(cell: string): ParsedAmount | undefined {
  if (/^-?\d+(?:[.,]\d+)?$/.test(cell)) return { negative: cell.startsWith("-"), number: cell.replace("-", "") };
  const text = cell
    .normalize("NFKC")
    .replace(/[\u2212\u2013]/g, "-")
    .replace(/^'/, "");
  const match = NUMBER.exec(text);
  if (!match) return undefined;
  const amount: ParsedAmount = { negative: false, number: match[0].replace(/[ '’]/g, "") };
  const surroundingText = `${text.slice(0, match.index)} ${text.slice(match.index + match[0].length)}`.toUpperCase();
  const signs = surroundingText.replace(/[^-+()]/g, "");
  if (!["", "+", "-", "()"].includes(signs)) return undefined;
  amount.negative = signs === "-" || signs === "()";
  for (const word of surroundingText.match(/[A-Z]*\p{Sc}|\p{Lu}+|[^-+()\s]/gu) ?? []) {
    if (/^(?:D[RB]?|S|AF)$/.test(word)) amount.side = "debit";
    else if (/^(?:CR?|H|BIJ)$/.test(word)) amount.side = "credit";
    else if (word === "KR") continue;
    else if (getDecimalPlaces(word) !== undefined) amount.currency = word;
    else if (/\p{Sc}$/u.test(word) || Object.hasOwn(SYMBOLS, word)) amount.currency ??= SYMBOLS[word];
    else return undefined;
  }
  return amount;
}

function getOtherSeparator(separator: DecimalSeparator): DecimalSeparator {
  return separator === "." ? "," : ".";
}

/** Infers the decimal separator from one number. Returns undefined for "1,234" and "1234". */
export function inferDecimalSeparator(number: string): DecimalSeparator | undefined {
  const lastIndex = Math.max(number.lastIndexOf("."), number.lastIndexOf(","));
  if (lastIndex < 0) return undefined;
  const lastSeparator = number[lastIndex] as DecimalSeparator;
  if (number.indexOf(lastSeparator) < lastIndex) return getOtherSeparator(lastSeparator);
  return /^[1-9]\d{0,2}[.,]\d{3}$/.test(number) ? undefined : lastSeparator;
}

const GROUPED = /^(\d*|[1-9]\d{0,2}(_\d{2,3})*_\d{3})$/;

/**
 * Returns the amount, or the predicate of an error message. `exponent` is the currency's decimal places, and `separator`
 * is the file's decimal separator, if known.
 */
export function parseAmount(
  number: string,
  exponent: number,
  unit: Unit,
  separator: DecimalSeparator | undefined,
): { amount: Decimal } | string {
  // Most amounts have two decimal places and no grouping.
  const plainAmount = unit === "major" && exponent >= 2 && /^\d+[.,]\d\d$/.test(number) && parseDecimal(number);
  if (plainAmount) return { amount: plainAmount };
  const decimalPlaces = unit === "major" ? exponent : 0;
  let decimal = inferDecimalSeparator(number) ?? separator;
  if (decimal === undefined && /[.,]/.test(number)) {
    if (decimalPlaces > 0) {
      return "could have thousands or decimals, and no other amount tells. Pass --decimal point or --decimal comma";
    }
    decimal = number.includes(".") ? "," : ".";
  }
  const [integerPart = "", fraction = "", ...extraParts] = number.split(decimal ?? ".");
  const amount = parseDecimal(`${integerPart.replace(/[.,]/g, "")}.${fraction}`);
  if (amount === undefined || extraParts.length > 0 || !GROUPED.test(integerPart.replace(/[.,]/g, "_")))
    return "is not a number";
  if (/[1-9]/.test(fraction.slice(decimalPlaces)))
    return unit === "major"
      ? `has more than the ${exponent} decimal places of its currency`
      : "is not a whole number of minor units";
  return { amount: unit === "major" ? amount : fromScaled(BigInt(amount), exponent) };
}
