import { getDecimalPlaces } from "../gate/payments/money.ts";

/**
 * An exact amount in major units, with no leading or trailing zeros, so that equal amounts are equal strings. Minor
 * units would not do: statements use withdrawn currencies, and camt allows five decimal places in any currency.
 */
export type Decimal = string;

const SCALE = 18;
/** By the number of decimal places that a value has. */
const SCALE_FACTORS = Array.from({ length: SCALE + 1 }, (_, places) => 10n ** BigInt(SCALE - places));
const PLAIN_NUMBER = /^([+-]?)(?=[.,]?\d)0{0,30}(\d{0,18})(?:[.,](\d{0,18}?)0{0,30})?$/;

/** Parses digits with an optional sign and decimal point or comma. Returns undefined for any other text. */
export function parseDecimal(text: string): Decimal | undefined {
  const match = PLAIN_NUMBER.exec(text);
  if (!match) return undefined;
  const magnitude = match[3] ? `${match[2] || "0"}.${match[3]}` : match[2] || "0";
  return match[1] === "-" ? negateDecimal(magnitude) : magnitude;
}

export function negateDecimal(value: Decimal): Decimal {
  return value.startsWith("-") ? value.slice(1) : value === "0" ? value : `-${value}`;
}

export function getMagnitude(value: Decimal): Decimal {
  return value.startsWith("-") ? value.slice(1) : value;
}

/** Returns `value` in units of 10^-18, for arithmetic. */
export function toScaled(value: Decimal): bigint {
  const pointIndex = value.indexOf(".");
  if (pointIndex < 0) return BigInt(value) * 1_000_000_000_000_000_000n;
  const digits = value.slice(0, pointIndex) + value.slice(pointIndex + 1);
  // Up to 15 digits are exact as a number, which converts faster than text.
  return BigInt(digits.length <= 15 ? Number(digits) : digits) * SCALE_FACTORS[digits.length - pointIndex]!;
}

/** Converts an integer count of units of 10^-`exponent`. The default exponent inverts `toScaled`. */
export function fromScaled(units: bigint | number, exponent = SCALE): Decimal {
  const digits = String(units < 0 ? -units : units).padStart(exponent + 1, "0");
  const pointIndex = digits.length - exponent;
  let end = digits.length;
  while (end > pointIndex && digits[end - 1] === "0") end--;
  const fraction = end > pointIndex ? `.${digits.slice(pointIndex, end)}` : "";
  return `${units < 0 ? "-" : ""}${digits.slice(0, pointIndex)}${fraction}`;
}

let cldrCurrencies: Set<string> | undefined;
const withdrawnExponents = new Map<string, number>();

/** Returns the decimal places of a current or withdrawn currency, or undefined for any other text. */
export function findCurrencyExponent(currency: string): number | undefined {
  const exponent = getDecimalPlaces(currency);
  if (exponent !== undefined) return exponent;
  cldrCurrencies ??= new Set(Intl.supportedValuesOf("currency"));
  if (!cldrCurrencies.has(currency)) return undefined;
  return withdrawnExponents.getOrInsertComputed(
    currency,
    () => new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions().maximumFractionDigits ?? 2,
  );
}

/** Pads `value` to the decimal places of `currency`: "1250" in USD is "1250.00". */
export function formatDecimal(value: Decimal, currency: string): string {
  const [whole = "", fraction = ""] = value.split(".");
  const paddedFraction = fraction.padEnd(findCurrencyExponent(currency) ?? 0, "0");
  return paddedFraction ? `${whole}.${paddedFraction}` : whole;
}

/** "1250" in USD is "USD 1,250.00". */
export function formatAmount({ amount, currency }: { amount: Decimal; currency: string }): string {
  return `${currency} ${formatDecimal(amount, currency).replace(/(?<=^-?\d+)(?=(?:\d{3})+(?:\.|$))/g, ",")}`;
}
