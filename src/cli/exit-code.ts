import { WardenError, type ErrorKind } from "../shared/errors.ts";

/** 1: the command ran and was refused. 2: the command was misused or could not run. */
const EXIT_CODE_BY_KIND: Readonly<Record<ErrorKind, 1 | 2>> = {
  invalid: 2,
  unauthenticated: 2,
  forbidden: 1,
  not_found: 1,
  method_not_allowed: 2,
  conflict: 1,
  too_large: 2,
  unprocessable: 1,
  internal: 2,
  upstream_failed: 2,
  unavailable: 2,
};

export function getExitCode(error: unknown): 1 | 2 {
  if (!(error instanceof WardenError)) return 2;
  // An invalid policy is the result of the check that the user asked for.
  return error.code === "invalid_policy" ? 1 : EXIT_CODE_BY_KIND[error.kind];
}
