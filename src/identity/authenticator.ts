import { z } from "zod";
import type { Identity } from "../gate/call.ts";
import { WardenError } from "../shared/errors.ts";
import { resolveJsonPointer } from "../shared/json.ts";
import type { Json, JsonObject } from "../shared/json.ts";
import { TokenCache } from "./cache.ts";
import {
  CallerSchema,
  getClaim,
  getIssuedAtMs,
  isEmailClaim,
  isEmailVerified,
  parseClaimsWithSchema,
  IdentitySchema,
  ROLES,
} from "./claims.ts";
import type { Caller } from "./claims.ts";
import { identityEnv } from "./env.ts";
import type { IdentityConfig } from "./env.ts";
import { TOKEN_AUDIENCE } from "./issue.ts";
import type { Keys } from "../keys/keys.ts";
import { createExternalIssuer, createAuthenticationError, Verifier } from "./verify.ts";
import type { TokenKind, ExternalIssuer, VerifiedToken } from "./verify.ts";

const Config = z.object(identityEnv);

/** The required audience of a caller token, and the claim name or JSON pointer for each `Caller` field. */
interface ClaimNames {
  audience: string;
  subject: string;
  roles: string;
  groups: string;
}

const LOCAL_CLAIM_NAMES: ClaimNames = { audience: TOKEN_AUDIENCE, subject: "sub", roles: "roles", groups: "groups" };

/**
 * Verifies caller tokens and agent credentials. A cache hit returns synchronously. A cache miss returns a promise,
 * which rejects with a `WardenError` if verification fails. Results are frozen, because requests share them.
 */
export class Authenticator {
  readonly keys: Keys;
  readonly #verifier: Verifier;
  readonly #issuers: Record<TokenKind, ExternalIssuer | undefined>;
  readonly #externalClaimNames: ClaimNames;
  readonly #callers = new TokenCache<Caller>();
  readonly #identities = new TokenCache<Identity>();
  /** The value of `keys.tokenKeys` that the cached entries were verified against. */
  #cachedTokenKeys: Keys["tokenKeys"];

  constructor(keys: Keys, settings: IdentityConfig = {}) {
    const config = Config.parse(settings);
    this.keys = keys;
    this.#cachedTokenKeys = keys.tokenKeys;
    this.#verifier = new Verifier(keys);
    this.#issuers = createExternalIssuers(config);
    this.#externalClaimNames = {
      audience: config.WARDEN_TOKEN_AUDIENCE,
      subject: config.WARDEN_TOKEN_SUBJECT_CLAIM,
      roles: config.WARDEN_TOKEN_ROLES_CLAIM,
      groups: config.WARDEN_TOKEN_GROUPS_CLAIM,
    };
  }

  authenticateCaller(token: string): Caller | Promise<Caller> {
    this.#clearCachesIfKeysChanged();
    return this.#callers.get(token) ?? this.#verifyAndCache(token, "token", this.#callers, this.#parseCaller);
  }

  /** The route must check that the returned `surface` matches the caller's surface. */
  authenticateCredential(token: string): Identity | Promise<Identity> {
    this.#clearCachesIfKeysChanged();
    return this.#identities.get(token) ?? this.#verifyAndCache(token, "credential", this.#identities, parseIdentity);
  }

  getCachedIdentity(token: string): Identity | undefined {
    this.#clearCachesIfKeysChanged();
    return this.#identities.get(token);
  }

  #clearCachesIfKeysChanged(): void {
    if (this.#cachedTokenKeys === this.keys.tokenKeys) return;
    this.#cachedTokenKeys = this.keys.tokenKeys;
    this.#callers.clear();
    this.#identities.clear();
  }

  async #verifyAndCache<T>(
    token: string,
    kind: TokenKind,
    cache: TokenCache<T>,
    parseClaims: (verified: VerifiedToken) => T,
  ): Promise<T> {
    const tokenKeys = this.keys.tokenKeys;
    const verified = await this.#verifier.verify(token, kind, this.#issuers[kind]);
    const value = Object.freeze(parseClaims(verified));
    // Skip caching if the keys changed during verification, because the token's key may have been retired.
    if (tokenKeys === this.keys.tokenKeys) cache.set(token, value, verified.expiresAtMs);
    return value;
  }

  readonly #parseCaller = ({ claims, isExternal }: VerifiedToken): Caller => {
    const names = isExternal ? this.#externalClaimNames : LOCAL_CLAIM_NAMES;
    const readClaim = (name: string): Json | undefined => getClaim(claims as JsonObject, name);
    if (!toArray(readClaim("aud")).includes(names.audience)) {
      throw createAuthenticationError("token", "wrong_audience", `is not for the audience "${names.audience}"`);
    }
    // Access tokens rarely say whether the address is verified, so only an explicit denial is refused.
    if (isEmailClaim(names.subject) && isEmailVerified(claims as JsonObject) === false)
      throw createAuthenticationError(
        "token",
        "invalid_claims",
        'has an "email" claim that its issuer has not verified',
      );
    // A string is space-delimited, like the OAuth `scope` claim. Roles that are not in `ROLES` are ignored.
    const rolesClaim = readClaim(names.roles);
    const roles = typeof rolesClaim === "string" ? rolesClaim.split(" ") : toArray(rolesClaim);
    const caller = {
      subject: readClaim(names.subject),
      roles: ROLES.filter((role) => roles.includes(role)),
      groups: toArray(readClaim(names.groups)),
      ...(claims.surface !== undefined && { surface: claims.surface }),
    };
    const validClaims = parseClaimsWithSchema(CallerSchema, caller, (problem) =>
      createAuthenticationError("token", "invalid_claims", `has an invalid ${problem}`),
    );
    return { ...validClaims, issuedAtMs: getIssuedAtMs(claims) };
  };
}

function parseIdentity({ claims }: VerifiedToken): Identity {
  const { sub, aud, act, agent_class, run } = claims as JsonObject;
  const surfaces = toArray(aud);
  if (surfaces.length !== 1)
    throw createAuthenticationError("credential", "wrong_audience", 'must name exactly one surface in "aud"');
  const identity = { agent: resolveJsonPointer(act, "/sub"), agent_class, principal: sub, surface: surfaces[0], run };
  return parseClaimsWithSchema(IdentitySchema, identity, (problem) =>
    createAuthenticationError("credential", "invalid_claims", `has an invalid ${problem}`),
  );
}

function toArray(claim: Json | undefined): Json[] {
  return claim === undefined || claim === null ? [] : Array.isArray(claim) ? claim : [claim];
}

export function createExternalIssuers(config: IdentityConfig): Record<TokenKind, ExternalIssuer | undefined> {
  return {
    token: createIssuerFromConfig("TOKEN", config.WARDEN_TOKEN_ISSUER, config.WARDEN_TOKEN_JWKS_URL),
    credential: createIssuerFromConfig(
      "CREDENTIAL",
      config.WARDEN_CREDENTIAL_ISSUER,
      config.WARDEN_CREDENTIAL_JWKS_URL,
    ),
  };
}

function createIssuerFromConfig(variableInfix: string, issuer?: string, jwksUrl?: string): ExternalIssuer | undefined {
  if (issuer && jwksUrl) return createExternalIssuer(issuer, jwksUrl);
  if (!issuer && !jwksUrl) return undefined;
  throw new WardenError(
    "invalid_config",
    `Set both WARDEN_${variableInfix}_ISSUER and WARDEN_${variableInfix}_JWKS_URL, or neither.`,
  );
}
