import { z } from "zod";
import type { WardenError } from "../shared/errors.ts";
import { getOwnProperty, resolveJsonPointer, type Json, type JsonObject } from "../shared/json.ts";
import { escapeInvisible } from "../shared/text.ts";
import { ROLES } from "./roles.ts";

export { ROLES };
export type Role = (typeof ROLES)[number];

/** The sender of a request, read from a verified caller token. */
export interface Caller {
  subject: string;
  roles: Role[];
  /** Required for a tool server. If set for an orchestrator, it can issue credentials only for this surface. */
  surface?: string;
  groups: string[];
  /** When the token or session was issued, as a Unix time in milliseconds. */
  issuedAtMs: number;
}

export const MAX_NAME_LENGTH = 256;
/** A bearer token is limited further by its length. Only an OpenID Connect sign-in can have this many groups. */
export const MAX_GROUPS = 10_000;
export const MAX_TOKEN_LENGTH = 16_384;
export const MAX_CREDENTIAL_TTL_S = 15 * 60;
export const MAX_TOKEN_TTL_S = 366 * 86_400;

/** The name of an agent, class, person, run, surface or group. Names are displayed, and used in stop and budget keys. */
export const Name = z
  .string()
  .min(1, "must not be empty")
  .max(MAX_NAME_LENGTH, `must be at most ${MAX_NAME_LENGTH} characters`)
  .refine((text) => escapeInvisible(text) === text, "must have no control or invisible characters")
  .refine((text) => text.trim() === text, "must not start or end with a space");

export const IdentitySchema = z.strictObject({
  agent: Name.describe("The agent. Budgets, idempotency keys and degraded mode follow it across runs."),
  agent_class: Name.describe("A class under `agents` in the policy."),
  principal: Name.describe("The person that the agent acts for."),
  surface: Name.describe("The one tool surface that accepts the credential."),
  run: Name.describe("The run that the credential belongs to."),
});

export const CallerSchema = z
  .object({
    subject: Name,
    roles: z.array(z.enum(ROLES)),
    surface: Name.optional(),
    groups: z.array(Name).max(MAX_GROUPS).default([]),
  })
  .refine(({ roles, surface }) => surface !== undefined || !roles.includes("tool-server"), {
    path: ["surface"],
    error: "is needed for the tool-server role",
  });

/** Parses `value` with `schema`. On failure, throws an error that names the first invalid field but not its value. */
export function parseClaimsWithSchema<T>(
  schema: z.ZodType<T>,
  value: unknown,
  createError: (problem: string) => WardenError,
): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw createError(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`)[0] ?? "");
}

/** Returns the issue time. `iat` has whole seconds, so Warden's own tokens add `iat_ms`. It is 0 if both are absent. */
export function getIssuedAtMs({ iat = 0, iat_ms }: { iat?: number; iat_ms?: unknown }): number {
  return typeof iat_ms === "number" && Math.floor(iat_ms / 1000) === iat ? iat_ms : iat * 1000;
}

/** Returns the `iat` and `iat_ms` claims for a token that is issued now. */
export function createIssueTimeClaims(): { iat: number; iat_ms: number } {
  const nowMs = Date.now();
  return { iat: Math.floor(nowMs / 1000), iat_ms: nowMs };
}

/** Returns the claim that `name` selects: a claim name, or a JSON pointer if it starts with "/". */
export function getClaim(claims: JsonObject, name: string): Json | undefined {
  return name.startsWith("/") ? resolveJsonPointer(claims, name) : getOwnProperty(claims, name);
}

export function isEmailClaim(name: string): boolean {
  return name === "email" || name === "/email";
}

/** Whether the issuer has verified the `email` claim, or undefined if it does not say. Entra ID uses `xms_edov`. */
export function isEmailVerified({ email_verified, xms_edov }: JsonObject): boolean | undefined {
  const claim = email_verified ?? xms_edov;
  return claim == null ? undefined : claim === true || claim === "true" || claim === "1" || claim === 1;
}
