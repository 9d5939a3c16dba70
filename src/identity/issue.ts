import { randomUUID } from "node:crypto";
import { SignJWT } from "jose";
import type { JWTPayload } from "jose";
import type { Identity } from "../gate/call.ts";
import { WardenError } from "../shared/errors.ts";
import {
  CallerSchema,
  createIssueTimeClaims,
  parseClaimsWithSchema,
  IdentitySchema,
  MAX_CREDENTIAL_TTL_S,
  MAX_TOKEN_LENGTH,
  MAX_TOKEN_TTL_S,
} from "./claims.ts";
import type { Role } from "./claims.ts";
import type { Keys } from "../keys/keys.ts";

/** Distinct `typ` headers prevent one kind of JWT from being used as the other (RFC 8725, section 3.11). */
export const TOKEN_TYPE = "warden-caller+jwt";
export const CREDENTIAL_TYPE = "warden-credential+jwt";
export const TOKEN_AUDIENCE = "warden";

export interface TokenRequest {
  subject: string;
  roles: readonly Role[];
  surface?: string;
  groups?: readonly string[];
  /** The lifetime in seconds. Default: 30 days if `roles` has only "tool-server" or "orchestrator", otherwise 12 hours. */
  ttlS?: number;
}

export async function issueToken(keys: Keys, request: TokenRequest): Promise<string> {
  const { subject, ...claims } = parseClaimsWithSchema(CallerSchema, request, createIssueError);
  const isService = claims.roles.every((role) => role === "tool-server" || role === "orchestrator");
  const ttlS = request.ttlS ?? (isService ? 30 * 86_400 : 12 * 3600);
  if (!(ttlS >= 1 && ttlS <= MAX_TOKEN_TTL_S))
    throw createIssueError(`the TTL of a caller token must be from 1 second to 366 days, but is ${ttlS} seconds`);
  return (await signToken(keys, TOKEN_TYPE, { sub: subject, aud: TOKEN_AUDIENCE, ...claims }, ttlS)).token;
}

export async function issueCredential(
  keys: Keys,
  identity: Identity,
  ttlS: number = MAX_CREDENTIAL_TTL_S,
): Promise<{ credential: string; expires_at: string }> {
  const { agent, agent_class, principal, surface, run } = parseClaimsWithSchema(
    IdentitySchema,
    identity,
    createIssueError,
  );
  if (!(ttlS >= 1 && ttlS <= MAX_CREDENTIAL_TTL_S))
    throw createIssueError(`the TTL of a credential must be from 1 second to 15 minutes, but is ${ttlS} seconds`);
  const claims = { sub: principal, aud: surface, act: { sub: agent }, agent_class, run };
  const { token, exp } = await signToken(keys, CREDENTIAL_TYPE, claims, ttlS);
  return { credential: token, expires_at: new Date(exp * 1000).toISOString() };
}

async function signToken(
  keys: Keys,
  typ: string,
  claims: JWTPayload,
  ttlS: number,
): Promise<{ token: string; exp: number }> {
  const issueTime = createIssueTimeClaims();
  const exp = issueTime.iat + Math.floor(ttlS);
  const { id, key } = keys.signingKey;
  const token = await new SignJWT({ iss: keys.origin, ...claims, ...issueTime, exp, jti: randomUUID() })
    .setProtectedHeader({ alg: "EdDSA", typ, kid: id })
    .sign(key);
  if (token.length > MAX_TOKEN_LENGTH)
    throw createIssueError(`its length, ${token.length}, exceeds the maximum of ${MAX_TOKEN_LENGTH} characters`);
  return { token, exp };
}

function createIssueError(problem: string): WardenError {
  return new WardenError("invalid_request", `Cannot issue that token: ${problem}.`);
}
