import { WardenError } from "../../shared/errors.ts";
import { CallerSchema, parseClaimsWithSchema } from "../../identity/claims.ts";
import type { Person } from "./wire.ts";
import { CONSOLE_ROLES } from "./wire.ts";

export interface SignIn {
  person: Person;
  /** The token key whose retirement ends the session. */
  keyId: string;
  /** When the link was created, or the provider authenticated the person. A later revocation ends the session. */
  issuedAtMs: number;
}

/** Validates the claims and keeps only the console roles. The resulting `roles` may be empty. */
export function toPerson(subject: unknown, roles: readonly unknown[], groups: unknown): Person {
  const consoleRoles = CONSOLE_ROLES.filter((role) => roles.includes(role));
  const caller = parseClaimsWithSchema(
    CallerSchema,
    { subject, roles: consoleRoles, groups },
    (problem) => new WardenError("invalid_claims", `The sign-in has an invalid ${problem}.`, "unauthenticated"),
  );
  return { subject: caller.subject, roles: consoleRoles, groups: caller.groups };
}
