import { createRemoteJWKSet, decodeJwt, decodeProtectedHeader, errors, jwtVerify } from "jose";
import type { JWTPayload, JWTVerifyGetKey } from "jose";
import { getErrorMessage, WardenError } from "../shared/errors.ts";
import { MAX_CREDENTIAL_TTL_S, MAX_TOKEN_LENGTH, MAX_TOKEN_TTL_S } from "./claims.ts";
import { CREDENTIAL_TYPE, TOKEN_TYPE } from "./issue.ts";
import type { Keys } from "../keys/keys.ts";

/** The kind of JWT. It is also the prefix of authentication error codes. */
export type TokenKind = "token" | "credential";

const KINDS = {
  token: {
    noun: "caller token",
    type: TOKEN_TYPE,
    maxTtlS: MAX_TOKEN_TTL_S,
    maxTtlText: "366 days",
    otherKindNoun: "an agent's credential",
  },
  credential: {
    noun: "credential",
    type: CREDENTIAL_TYPE,
    maxTtlS: MAX_CREDENTIAL_TTL_S,
    maxTtlText: "15 minutes",
    otherKindNoun: "a caller token",
  },
};

/** Asymmetric only: with HMAC, anyone who has the public key could sign. */
const EXTERNAL_ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");

/** The clock skew allowed for `iat` and `nbf`. No skew is allowed for `exp`. */
const CLOCK_SKEW_S = 60;
const MIN_RELOAD_INTERVAL_MS = 100;

/** The TTL of both the JWKS cache and the token cache. A revoked external key is rejected within twice this duration. */
const EXTERNAL_CACHE_TTL_MS = 150_000;

export interface ExternalIssuer {
  issuer: string;
  getKey: JWTVerifyGetKey;
}

export interface VerifiedToken {
  claims: JWTPayload;
  isExternal: boolean;
  /** The Unix time, in milliseconds, at which the token must be verified again. */
  expiresAtMs: number;
}

export function createAuthenticationError(kind: TokenKind, code: string, detail: string): WardenError {
  return new WardenError(`${kind}_${code}`, `The ${KINDS[kind].noun} ${detail}.`, "unauthenticated");
}

export function createExternalIssuer(issuer: string, jwksUrl: string): ExternalIssuer {
  const options = { cacheMaxAge: EXTERNAL_CACHE_TTL_MS, cooldownDuration: 5000, timeoutDuration: 3000 };
  const keySet = createRemoteJWKSet(new URL(jwksUrl), options);
  const getKey: JWTVerifyGetKey = (header, token) =>
    keySet(header, token).catch((cause: unknown) => {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys) throw cause;
      const message = `The keys of ${issuer} could not be fetched: ${getErrorMessage((cause as Error).cause ?? cause)}.`;
      throw new WardenError("issuer_unavailable", message, "unavailable", { cause });
    });
  return { issuer, getKey };
}

/** Runs the checks common to both kinds of JWT: format, issuer, algorithm, signature, kind and validity period. */
export class Verifier {
  readonly #keys: Keys;
  #lastReloadMs = 0;

  constructor(keys: Keys) {
    this.#keys = keys;
  }

  async verify(token: string, kind: TokenKind, trustedIssuer: ExternalIssuer | undefined): Promise<VerifiedToken> {
    if (token.length > MAX_TOKEN_LENGTH)
      throw createAuthenticationError(
        kind,
        "too_large",
        `has ${token.length} characters, but the maximum is ${MAX_TOKEN_LENGTH}`,
      );
    try {
      const { iss } = decodeJwt(token);
      const isExternal = iss !== this.#keys.origin;
      const getKey = isExternal
        ? iss === trustedIssuer?.issuer
          ? trustedIssuer?.getKey
          : undefined
        : this.#getLocalKey;
      if (!getKey)
        throw createAuthenticationError(
          kind,
          "unknown_issuer",
          'has an "iss" claim that is not a trusted issuer for this kind of token',
        );
      const { payload: claims } = await jwtVerify(token, getKey, {
        algorithms: isExternal ? EXTERNAL_ALGORITHMS : ["EdDSA"],
        requiredClaims: ["exp", "iat"],
        clockTolerance: CLOCK_SKEW_S,
      });
      const isOtherKind =
        (claims.act !== undefined) !== (kind === "credential") ||
        (!isExternal && decodeProtectedHeader(token).typ !== KINDS[kind].type);
      if (isOtherKind) {
        throw createAuthenticationError(
          kind,
          "wrong_kind",
          `is ${KINDS[kind].otherKindNoun}: only a credential has the "act" claim`,
        );
      }
      const expiresMs = checkValidityPeriod(kind, claims);
      return {
        claims,
        isExternal,
        expiresAtMs: isExternal ? Math.min(expiresMs, Date.now() + EXTERNAL_CACHE_TTL_MS) : expiresMs,
      };
    } catch (error) {
      throw toAuthenticationError(kind, error);
    }
  }

  readonly #getLocalKey: JWTVerifyGetKey = ({ kid = "" }) => {
    // An unknown `kid` may be a rotated key that another replica has already loaded.
    if (!this.#keys.tokenKeys.has(kid) && Date.now() - this.#lastReloadMs >= MIN_RELOAD_INTERVAL_MS) {
      this.#lastReloadMs = Date.now();
      try {
        this.#keys.reload();
      } catch {
        // `Keys.watch` reports reload errors.
      }
    }
    const key = this.#keys.tokenKeys.get(kid);
    if (!key) throw new errors.JWKSNoMatchingKey();
    return key;
  };
}

function checkValidityPeriod(kind: TokenKind, { iat = 0, exp = 0 }: JWTPayload): number {
  const nowS = Date.now() / 1000;
  if (exp <= nowS) throw createExpiredError(kind);
  if (iat > nowS + CLOCK_SKEW_S) throw createNotYetValidError(kind);
  const { maxTtlS, maxTtlText } = KINDS[kind];
  if (exp - iat > maxTtlS) {
    throw createAuthenticationError(
      kind,
      "too_long_lived",
      `has a lifetime of ${exp - iat} seconds, but the maximum is ${maxTtlText}`,
    );
  }
  return exp * 1000;
}

function createExpiredError(kind: TokenKind): WardenError {
  return createAuthenticationError(kind, "expired", "has expired. Get a new one");
}

function createNotYetValidError(kind: TokenKind): WardenError {
  return createAuthenticationError(kind, "not_yet_valid", "is not valid yet. Check the issuer's clock");
}

function toAuthenticationError(kind: TokenKind, error: unknown): WardenError {
  if (error instanceof WardenError) return error;
  if (error instanceof errors.JWTExpired) return createExpiredError(kind);
  if (error instanceof errors.JOSEAlgNotAllowed)
    return createAuthenticationError(kind, "wrong_algorithm", 'has an "alg" header that is not allowed');
  if (error instanceof errors.JWSSignatureVerificationFailed)
    return createAuthenticationError(kind, "bad_signature", "has an invalid signature");
  if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) {
    return createAuthenticationError(kind, "unknown_key", 'has a "kid" header that names an unknown or retired key');
  }
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.claim === "nbf" && error.reason === "check_failed") return createNotYetValidError(kind);
    return createAuthenticationError(kind, "invalid_claims", `needs a number in its "${error.claim}" claim`);
  }
  return createAuthenticationError(kind, "malformed", "is not a signed JWT");
}
