/** Creating an `Intl.DateTimeFormat` is slow, and callers format many times in one zone. */
let lastResolved: { zone: string; id: string } | undefined;

/**
 * Returns the Temporal id of `zone`, or throws a RangeError. `Intl` resolves it first, because Temporal rejects aliases
 * such as "JST" and accepts a whole timestamp as a zone.
 */
export function resolveZoneId(zone: string): string {
  if (lastResolved?.zone !== zone) {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: zone }).resolvedOptions();
    lastResolved = { zone, id: Temporal.Now.zonedDateTimeISO(timeZone).timeZoneId };
  }
  return lastResolved.id;
}
