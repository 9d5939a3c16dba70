/** The category of an error. `http/` maps each kind to a status, and `cli/` maps it to an exit code. */
export type ErrorKind =
  | "invalid"
  | "unauthenticated"
  | "forbidden"
  | "not_found"
  | "method_not_allowed"
  | "conflict"
  | "too_large"
  | "unprocessable"
  | "internal"
  | "upstream_failed"
  | "unavailable";

/** An error with a stable `code`. A policy's refusal of a call is a value, not an error: see `Reason`. */
export class WardenError extends Error {
  readonly code: string;
  readonly kind: ErrorKind;

  constructor(code: string, message: string, kind: ErrorKind = "invalid", options?: ErrorOptions) {
    super(message, options);
    this.name = "WardenError";
    this.code = code;
    this.kind = kind;
  }
}

/** The message of any thrown value. WASM throws strings and plain objects, and a refused connection has only a code. */
export function getErrorMessage(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  const { message, code } = thrown as { message?: unknown; code?: unknown };
  if (typeof message === "string" && message !== "") return message;
  return typeof code === "string" ? code : JSON.stringify(thrown);
}
