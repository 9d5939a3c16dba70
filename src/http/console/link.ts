import { randomBytes } from "node:crypto";
import type { KeyObject } from "node:crypto";
import { errors, jwtVerify, SignJWT } from "jose";
import type pg from "pg";
import { WardenError } from "../../shared/errors.ts";
import { createIssueTimeClaims, getIssuedAtMs } from "../../identity/claims.ts";
import type { Keys } from "../../identity/index.ts";
import { toPerson, type SignIn } from "./person.ts";
import type { Person } from "./wire.ts";

export const LINK_TTL_S = 300;
const LINK_TYPE = "warden-link+jwt";
/** How long a used link is stored after its expiry, in case a replica's clock is behind the database's. */
const USED_LINK_RETENTION_MS = 86_400_000;

/** The code is in the URL fragment, which browsers do not send, so it never appears in an access log. */
export async function createSignInLink(
  keys: Keys,
  baseUrl: string,
  person: Person,
  ttlS: number = LINK_TTL_S,
): Promise<{ url: string; expires_at: string }> {
  const { subject, roles, groups } = toPerson(person.subject, person.roles, person.groups);
  const issueTime = createIssueTimeClaims();
  const exp = issueTime.iat + ttlS;
  const { id, key } = keys.signingKey;
  const code = await new SignJWT({
    sub: subject,
    roles,
    groups,
    ...issueTime,
    exp,
    jti: randomBytes(16).toString("base64url"),
  })
    .setProtectedHeader({ alg: "EdDSA", typ: LINK_TYPE, kid: id })
    .sign(key);
  return { url: new URL(`/console/#code=${code}`, baseUrl).href, expires_at: new Date(exp * 1000).toISOString() };
}

function createLinkError(code: string, problem: string): WardenError {
  return new WardenError(
    code,
    `This sign-in link ${problem}. Create another with "warden console".`,
    "unauthenticated",
  );
}

/** Verifies `code` and marks it as used in the database, so that no replica accepts it again. */
export async function redeemLink(pool: pg.Pool, keys: Keys, code: string): Promise<SignIn> {
  const getVerificationKey = ({ kid = "" }): KeyObject => {
    const key = keys.tokenKeys.get(kid);
    if (!key) throw new errors.JWKSNoMatchingKey();
    return key;
  };
  const { payload, protectedHeader } = await jwtVerify<{ roles: string[]; groups: string[] }>(
    code,
    getVerificationKey,
    {
      algorithms: ["EdDSA"],
      typ: LINK_TYPE,
      requiredClaims: ["exp", "jti"],
    },
  ).catch((error: unknown) => {
    if (error instanceof errors.JWTExpired) throw createLinkError("link_expired", "has expired");
    throw createLinkError("link_invalid", "is incomplete, or was not signed with this service's keys");
  });
  const { rowCount } = await pool.query(
    `WITH expired AS (DELETE FROM console_links WHERE until_ms < (SELECT least(at_ms, $3) FROM head))
     INSERT INTO console_links VALUES ($1, $2) ON CONFLICT DO NOTHING`,
    [payload.jti, (payload.exp ?? 0) * 1000 + USED_LINK_RETENTION_MS, Date.now()],
  );
  if (rowCount === 0) throw createLinkError("link_used", "has been used");
  return {
    person: toPerson(payload.sub, payload.roles, payload.groups),
    keyId: protectedHeader.kid ?? "",
    issuedAtMs: getIssuedAtMs(payload),
  };
}
