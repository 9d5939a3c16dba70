import currencyCodes from "currency-codes";
import { getOwnProperty } from "../../shared/json.ts";
import { divideIntegers, type Rounding } from "./decimal.ts";
import { WardenError } from "../../shared/errors.ts";

/** The largest amount in minor units. It is below 2^53, so JavaScript, JSON and Rego all represent it exactly. */
export const MAX_MINOR = 999_999_999_999_999;

/** Metals, units of account and the test and "no currency" codes, to which ISO 4217 gives no minor unit. */
const NON_MONETARY_CODES = new Set("XAG XAU XBA XBB XBC XBD XDR XPD XPT XSU XTS XUA XXX".split(" "));

const DECIMAL_PLACES = new Map<string, number>([
  ...currencyCodes.data
    .filter(({ code }) => !NON_MONETARY_CODES.has(code))
    .map(({ code, digits }) => [code, digits] as const),
  // Assigned after the library's copy of the standard.
  ["XCG", 2],
]);

/** A currency outside ISO 4217 that the policy declares. */
export interface Asset {
  /** The decimal places of its smallest unit. */
  exponent: number;
  /** The decimal places in which it is counted. Fewer than `exponent` keep large amounts within `MAX_MINOR`. */
  precision: number;
}

export const MAX_PRECISION = 12;

export type Assets = Record<string, Asset>;

export function getAsset(currency: string, assets: Assets | undefined): Asset | undefined {
  return assets && getOwnProperty(assets, currency);
}

/** The decimal places in which an ISO 4217 currency or one of `assets` is counted, or undefined for any other text. */
export function getDecimalPlaces(currency: string, assets?: Assets): number | undefined {
  return DECIMAL_PLACES.get(currency) ?? getAsset(currency, assets)?.precision;
}

export type Unit = "major" | "minor";

const DECIMAL = /^(-?)(\d{1,30})(?:\.(\d{1,30}))?$/;

/**
 * Parses a plain decimal as a signed integer of minor units, without floating-point arithmetic.
 * A string result is an error: it completes a sentence that begins with the value.
 */
export function toMinor(value: unknown, currency: string, unit: Unit = "major", exponent?: number): number | string {
  const digits = exponent ?? getDecimalPlaces(currency);
  if (digits === undefined) return "is not in an ISO 4217 currency";
  const parts = typeof value === "string" || typeof value === "number" ? DECIMAL.exec(String(value)) : null;
  if (!parts) return "is not a plain decimal number such as 1250.00";
  const [, sign, integerPart = "", fraction = ""] = parts;
  const decimalPlaces = unit === "major" ? digits : 0;
  if (fraction.length > decimalPlaces && /[^0]/.test(fraction.slice(decimalPlaces))) {
    return unit === "major"
      ? `has more than the ${digits} decimal places of ${currency}`
      : "is not a whole number of minor units";
  }
  const minor = Number(integerPart + fraction.slice(0, decimalPlaces).padEnd(decimalPlaces, "0"));
  if (minor > MAX_MINOR) return "has more than 15 digits";
  return sign && minor > 0 ? -minor : minor;
}

/** 125000 USD is "1250.00". For an asset outside ISO 4217, pass its decimal places as `exponent`. */
export function toDecimal(minor: number | bigint, currency: string, exponent?: number): string {
  const digits = exponent ?? getDecimalPlaces(currency) ?? 0;
  const text = String(minor < 0 ? -minor : minor).padStart(digits + 1, "0");
  return (minor < 0 ? "-" : "") + (digits === 0 ? text : `${text.slice(0, -digits)}.${text.slice(-digits)}`);
}

/** 125000 USD is "USD 1,250.00". */
export function formatMoney(minor: number | bigint, currency: string, exponent?: number): string {
  const [integerPart = "", fraction] = toDecimal(minor, currency, exponent).split(".");
  const grouped = integerPart.length > 3 ? integerPart.replace(/\B(?=(\d{3})+$)/g, ",") : integerPart;
  return fraction === undefined ? `${currency} ${grouped}` : `${currency} ${grouped}.${fraction}`;
}

/** The settings that conversion needs. `rates` gives each currency's value in one common unit, as a decimal. */
export interface ExchangeRates {
  rates: Record<string, string>;
  currencies?: Assets;
}

/** Rounds up by default, so that splitting a payment cannot reduce its total. Returns undefined if a rate is missing. */
export function convertCurrency(
  minor: number,
  from: string,
  to: string,
  { rates, currencies }: ExchangeRates,
  rounding: Rounding = "up",
): number | undefined {
  if (from === to) return minor;
  const [source, target] = [rates[from], rates[to]];
  if (source === undefined || target === undefined) return undefined;
  const numerator = BigInt(minor) * computeMinorUnitValue(source, getDecimalPlaces(from, currencies));
  const denominator = computeMinorUnitValue(target, getDecimalPlaces(to, currencies));
  const converted = Number(divideIntegers(numerator, denominator, rounding));
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(converted, Number.MAX_SAFE_INTEGER));
}

function computeMinorUnitValue(rate: string, decimalPlaces = 0): bigint {
  const [integerPart = "", fraction = ""] = rate.split(".");
  return BigInt(integerPart + fraction.padEnd(34 - decimalPlaces, "0"));
}

/** Throws if `next` counts an asset in other units than `active`: the stored totals would change their value. */
export function checkPrecisionChange(active: Assets | undefined, next: Assets | undefined): void {
  for (const [code, { precision }] of Object.entries(active ?? {})) {
    const nextPrecision = getAsset(code, next)?.precision ?? precision;
    if (nextPrecision === precision) continue;
    const message = `${code} is counted to ${precision} decimal places, and this policy has ${nextPrecision}, which would misread its budgets and holds. Add "precision: ${precision}" to ${code} in "currencies".`;
    throw new WardenError("invalid_policy", message);
  }
}
