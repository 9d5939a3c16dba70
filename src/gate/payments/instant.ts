import type { Json } from "../../shared/json.ts";

const ISO_INSTANT = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/;

/**
 * Returns NaN unless `value` is an ISO date, or an ISO time with an offset. `Date.parse` would assume the host's zone.
 */
export function parseInstant(value: Json): number {
  return typeof value === "string" && ISO_INSTANT.test(value) ? Date.parse(value) : NaN;
}
