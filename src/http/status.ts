import type { ErrorKind } from "../shared/errors.ts";

export const STATUS_BY_KIND: Readonly<Record<ErrorKind, number>> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  too_large: 413,
  unprocessable: 422,
  internal: 500,
  upstream_failed: 502,
  unavailable: 503,
};

/** Maps an HTTP error `status` to its error kind. */
export function toErrorKind(status: number): ErrorKind {
  const kinds = Object.keys(STATUS_BY_KIND) as ErrorKind[];
  return kinds.find((kind) => STATUS_BY_KIND[kind] === status) ?? (status < 500 ? "invalid" : "internal");
}
