import { z } from "zod";

/** Requires HTTPS except on loopback, because plaintext HTTP can be read or modified in transit. */
export const secureUrlSchema = z
  .url({ protocol: /^https?$/ })
  .regex(/^https:|^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$)/, "must be https, or http on this machine");

export const identityEnv = {
  WARDEN_TOKEN_ISSUER: z.string().min(1).optional().describe("The `iss` of an outside issuer of caller tokens."),
  WARDEN_TOKEN_JWKS_URL: secureUrlSchema.optional().describe("That issuer's key set."),
  WARDEN_TOKEN_AUDIENCE: z.string().min(1).default("warden").describe("The `aud` that its caller tokens must have."),
  WARDEN_TOKEN_SUBJECT_CLAIM: z
    .string()
    .min(1)
    .default("sub")
    .describe("The claim that names the caller. If credentials name people differently, list both names in `aliases`."),
  WARDEN_TOKEN_ROLES_CLAIM: z
    .string()
    .min(1)
    .default("roles")
    .describe("The claim that lists roles: a name, or a JSON pointer such as /resource_access/warden/roles."),
  WARDEN_TOKEN_GROUPS_CLAIM: z.string().min(1).default("groups").describe("The claim that lists approver groups."),
  WARDEN_CREDENTIAL_ISSUER: z
    .string()
    .min(1)
    .optional()
    .describe("The `iss` of an outside issuer of agent credentials."),
  WARDEN_CREDENTIAL_JWKS_URL: secureUrlSchema.optional().describe("That issuer's key set."),
};

export type IdentityConfig = z.input<z.ZodObject<typeof identityEnv>>;
