import { getErrorMessage, WardenError } from "../shared/errors.ts";

/** The error for a command that may or may not have committed. */
export function createCommitError(cause: unknown): WardenError {
  const message = `Warden cannot record a decision now. Do not execute. Send it again with the same key and attempt. Cause: ${getErrorMessage(cause)}`;
  return new WardenError("unavailable", message, "unavailable", { cause });
}
