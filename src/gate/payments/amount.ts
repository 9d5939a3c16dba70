import { getOwnProperty, type Json } from "../../shared/json.ts";
import { fitsScale, parseDecimal, roundToScale, type Decimal, type Rounding } from "./decimal.ts";
import { Computation, type PaymentMapping } from "./expression.ts";
import { getAsset, getDecimalPlaces, MAX_MINOR, toMinor, type Assets } from "./money.ts";

/**
 * The currencies whose minor unit at a provider is not that of ISO 4217: CLP, CVE, IDR and ISK at Adyen, and ISK, MGA
 * and UGX at Stripe.
 */
const PROVIDER_DEPENDENT_CURRENCIES = new Set(["CLP", "CVE", "IDR", "ISK", "MGA", "UGX"]);

function toSafeMinor(amount: Decimal, precision: number, rounding: Rounding): number | string {
  const minor = Number(roundToScale(amount, precision, rounding));
  return Math.abs(minor) > MAX_MINOR ? "has more than 15 digits" : minor;
}

/**
 * Converts the value of an `amount` expression to the minor units in which `currency` is counted, rounding up.
 * A string result is an error: it completes a sentence that begins with the value.
 */
export function readAmount(
  value: Json | Computation | undefined,
  currency: string,
  { unit, exponents }: Pick<PaymentMapping, "unit" | "exponents">,
  assets: Assets | undefined,
): number | string {
  const asset = getAsset(currency, assets);
  const providerExponent = exponents && getOwnProperty(exponents, currency);
  if (unit === "minor" && providerExponent === undefined && PROVIDER_DEPENDENT_CURRENCIES.has(currency))
    return `is in minor units of ${currency}, whose size differs between providers. The policy must name ${currency} in the tool's payment.exponents`;
  const isComputed = value instanceof Computation;
  if (!isComputed && !asset && providerExponent === undefined) return toMinor(value, currency, unit);

  const amount = isComputed ? value.result : parseDecimal(value);
  if (typeof amount === "string") return `cannot be computed: ${amount}`;
  if (!amount) return "is not a plain decimal number such as 1250.00";
  const exponent = providerExponent ?? asset?.exponent ?? getDecimalPlaces(currency) ?? 0;
  if (!isComputed && !fitsScale(amount, unit === "major" ? exponent : 0)) {
    return unit === "major"
      ? `has more than the ${exponent} decimal places of ${currency}`
      : "is not a whole number of minor units";
  }
  const majorAmount = unit === "major" ? amount : { units: amount.units, scale: amount.scale + exponent };
  return toSafeMinor(majorAmount, getDecimalPlaces(currency, assets) ?? 0, "up");
}

/**
 * Parses an amount in a fact, which is in major units. Returns undefined if it is absent or invalid. `rounding` applies
 * to an asset that has more decimal places than are counted.
 */
export function readFactAmount(
  value: Json | undefined,
  currency: string,
  assets: Assets | undefined,
  rounding: Rounding,
): number | undefined {
  if (value == null) return undefined;
  const asset = getAsset(currency, assets);
  const amount = asset && parseDecimal(value);
  // A balance can be larger than any payment, and rounding it down to the limit overestimates no funds.
  if (amount && rounding === "down")
    return Math.max(-MAX_MINOR, Math.min(Number(roundToScale(amount, asset.precision, rounding)), MAX_MINOR));
  const minor = amount ? toSafeMinor(amount, asset.precision, rounding) : toMinor(value, currency);
  return typeof minor === "number" ? minor : undefined;
}
