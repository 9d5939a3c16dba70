import { getAsset, getDecimalPlaces, formatMoney, toMinor, type Assets } from "../../gate/payments/money.ts";
import type { Limit } from "../../gate/settings.ts";
import { escapeNonAscii } from "../../shared/text.ts";

// Parsers for amounts and counts in policy.yaml. A string result is an error message, to be appended to the key's name.

export type Amount = Limit & { currency: string };

const CODE_FIRST = /^([a-z]{3}) ?([-+.\d].*)$/i;
const CODE_LAST = /^([-+.\d].*?) ?(?<![a-z])([a-z]{3})$/i;
const POINT_DECIMAL = /^(?:\d+|[1-9]\d{0,2}([, '’_])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?$/;
/** A comma is unambiguously the decimal separator only if the number also has a thousands separator. */
const COMMA_DECIMAL = /^[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3})*,\d{1,2}$/;

function normalizeDecimal(number: string): string | undefined {
  if (POINT_DECIMAL.test(number)) return number.replace(/[^\d.]/g, "");
  return COMMA_DECIMAL.test(number) ? number.replace(/[^\d,]/g, "").replace(",", ".") : undefined;
}

/** Returns the code and the number in `text`. An asset's code may contain digits, so it needs a space beside it. */
function splitAmount(text: string, assets: Assets | undefined): [code: string | undefined, number: string | undefined] {
  const [first, last] = [/^([a-z][a-z\d.]+) ([-+.\d].*)$/i.exec(text), /^([-+.\d].*) ([a-z][a-z\d.]+)$/i.exec(text)];
  const code = (first?.[1] ?? last?.[2])?.toUpperCase();
  if (code !== undefined && getAsset(code, assets)) return [code, first?.[2] ?? last?.[1]];
  const [isoFirst, isoLast] = [CODE_FIRST.exec(text), CODE_LAST.exec(text)];
  return [(isoFirst?.[1] ?? isoLast?.[2])?.toUpperCase(), isoFirst?.[2] ?? isoLast?.[1]];
}

export function parseAmount(input: string, assets?: Assets): Amount | string {
  const text = input.replace(/\s+/g, " ").trim();
  const messagePrefix = `has "${escapeNonAscii(text)}", which`;
  const [currency, number] = splitAmount(text, assets);
  if (currency === undefined || number === undefined) {
    if (/\p{Sc}/u.test(text)) {
      return `${messagePrefix} uses a currency symbol, and a symbol can be ambiguous. Write the three-letter code alone, as in USD 250.00.`;
    }
    if (/^[-+\d.,' ]+$/.test(text)) return `${messagePrefix} has no currency. Write its code too, as in USD 250.00.`;
    return `${messagePrefix} is not an amount. Write a currency code and a number, as in USD 250.00. Declare a code outside ISO 4217 under "currencies".`;
  }
  if (/[,;] ?[a-z]{3} ?\d|[a-z][,;] ?\d/i.test(number))
    return `${messagePrefix} is several amounts. Put them in [ ], with commas.`;
  const digits = getDecimalPlaces(currency, assets);
  if (digits === undefined) return `${messagePrefix} is not in an ISO 4217 currency: there is no ${currency}.`;
  if (number.startsWith("-")) return `${messagePrefix} is negative.`;
  // A single separator followed by three digits means thousands in some locales and decimals in others.
  const [, integerDigits, separator, trailingDigits] = /^([1-9]\d{0,2})([.,])(\d{3})$/.exec(number) ?? [];
  if (separator === (digits < 3 ? "." : ",")) {
    const decimals = digits === 0 ? "no" : digits;
    return `${messagePrefix} is ambiguous: "${separator}" may mark thousands or decimals, and ${currency} has ${decimals} decimal places. For thousands write ${currency} ${integerDigits}${trailingDigits}.`;
  }
  const decimal = normalizeDecimal(number);
  if (decimal === undefined) {
    return `${messagePrefix} is ambiguous or not a number. Write every digit, with a point before any decimals, as in ${formatMoney(2500 * 10 ** digits, currency, digits)}.`;
  }
  const fractionDigits = decimal.split(".")[1]?.length ?? 0;
  if (fractionDigits > Math.max(digits, 2))
    return `${messagePrefix} has more than the ${digits} decimal places of ${currency}.`;
  const minor = toMinor(decimal, currency, "major", digits);
  return typeof minor === "string"
    ? `${messagePrefix} ${minor}.`
    : { currency, minor, text: formatMoney(minor, currency, digits) };
}

export function parseCount(input: string, minimum: number): number | string {
  const count = /^(?:\d{1,15}|[1-9]\d{0,2}(?:[,_]\d{3}){1,4})$/.test(input) ? Number(input.replace(/\D/g, "")) : -1;
  return count >= minimum
    ? count
    : `has "${escapeNonAscii(input)}", which is not a whole number of ${minimum} or more.`;
}
