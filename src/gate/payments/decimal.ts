// Exact decimal arithmetic for amount expressions.

/** The number `units / 10^scale`. */
export interface Decimal {
  units: bigint;
  scale: number;
}

export type Rounding = "up" | "down";

/** 40 integer digits hold any plausible amount of an 18-decimal asset in its minor unit. */
const DECIMAL = /^(-?\d{1,40})(?:\.(\d{1,40}))?$/;
/** JavaScript formats a number below 10^-6 with an exponent. */
const SMALL_NUMBER = /^(-?\d)(?:\.(\d+))?e-(\d\d?)$/;

export function parseDecimal(value: unknown): Decimal | undefined {
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  const parts = DECIMAL.exec(String(value)) ?? (typeof value === "number" ? SMALL_NUMBER.exec(String(value)) : null);
  if (!parts) return undefined;
  const [, integerPart = "", fraction = "", exponent = "0"] = parts;
  return { units: BigInt(integerPart + fraction), scale: fraction.length + Number(exponent) };
}

export function multiplyDecimals(a: Decimal, b: Decimal): Decimal {
  return { units: a.units * b.units, scale: a.scale + b.scale };
}

export function addDecimals(a: Decimal, b: Decimal): Decimal {
  const scale = Math.max(a.scale, b.scale);
  return { units: roundToScale(a, scale, "up") + roundToScale(b, scale, "up"), scale };
}

/** Rounds toward positive or negative infinity. `divisor` must be positive. */
export function divideIntegers(dividend: bigint, divisor: bigint, rounding: Rounding): bigint {
  const [quotient, remainder] = [dividend / divisor, dividend % divisor];
  if (rounding === "up") return remainder > 0n ? quotient + 1n : quotient;
  return remainder < 0n ? quotient - 1n : quotient;
}

/** Returns the decimal as an integer count of 10^-`targetScale`. */
export function roundToScale({ units, scale }: Decimal, targetScale: number, rounding: Rounding): bigint {
  return targetScale >= scale
    ? units * 10n ** BigInt(targetScale - scale)
    : divideIntegers(units, 10n ** BigInt(scale - targetScale), rounding);
}

/** Whether every digit after the first `decimalPlaces` of the fraction is zero. */
export function fitsScale({ units, scale }: Decimal, decimalPlaces: number): boolean {
  return scale <= decimalPlaces || units % 10n ** BigInt(scale - decimalPlaces) === 0n;
}
