import * as client from "openid-client";
import { getErrorMessage, WardenError } from "../../shared/errors.ts";
import type { Json, JsonObject } from "../../shared/json.ts";
import { isObject } from "../../shared/json.ts";
import { getClaim, isEmailClaim, isEmailVerified } from "../../identity/claims.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import type { ConsoleConfig } from "./env.ts";
import { toPerson } from "./person.ts";
import type { Person } from "./wire.ts";

const TIMEOUT_S = 8;
const DISCOVERY_TTL_MS = 3_600_000;

/**
 * In order of preference. Basic authentication form-encodes the client id and secret, and some providers, such as
 * Google, do not decode them.
 */
const AUTH_METHODS = { client_secret_post: client.ClientSecretPost, client_secret_basic: client.ClientSecretBasic };
type AuthMethod = keyof typeof AUTH_METHODS;

/** The values that bind a provider's response to the browser that started the sign-in. */
export interface AuthorizationChecks {
  state: string;
  nonce: string;
  verifier: string;
}

/** The authorization code flow, with PKCE. */
export class OidcProvider {
  readonly #config: ConsoleConfig;
  readonly #redirectUri: string;
  /** The client authentication method that the provider accepted last. */
  #authMethod: AuthMethod | undefined;
  #discovery: { configuration: client.Configuration; fetchedAtMs: number } | undefined;

  constructor(config: ConsoleConfig, redirectUri: string) {
    this.#config = config;
    this.#redirectUri = redirectUri;
  }

  /** With `forceLogin`, the provider authenticates the user again even if the browser has a session there. */
  async createAuthorizationUrl({ state, nonce, verifier }: AuthorizationChecks, forceLogin: boolean): Promise<URL> {
    return client.buildAuthorizationUrl(await this.#discoverConfiguration(), {
      redirect_uri: this.#redirectUri,
      scope: this.#config.WARDEN_OIDC_SCOPES,
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      ...(forceLogin && { prompt: "login" }),
    });
  }

  async completeSignIn(query: string, checks: AuthorizationChecks): Promise<{ person: Person; warning?: string }> {
    const claims = await this.#fetchClaims(await this.#discoverConfiguration(), query, checks).catch(
      (error: unknown) => {
        const { error: code, cause } = Object(error) as { error?: unknown; cause?: unknown };
        const detail = typeof code === "string" ? code : getErrorMessage(cause instanceof Error ? cause : error);
        throw new WardenError(
          "sign_in_failed",
          `The provider did not sign you in: ${escapeNonAscii(detail.slice(0, 200))}.`,
          "unauthenticated",
        );
      },
    );
    const person = claimsToPerson(claims, this.#config);
    const { WARDEN_OIDC_ROLES_CLAIM: rolesClaim, WARDEN_OIDC_GROUPS_CLAIM: groupsClaim } = this.#config;
    if (isOmittedAsOverage(claims, rolesClaim))
      throw new WardenError("groups_overage", describeOverage(rolesClaim), "unauthenticated");
    // The person still has the groups that the policy lists, and fewer groups can only grant less.
    return { person, warning: isOmittedAsOverage(claims, groupsClaim) ? describeOverage(groupsClaim) : undefined };
  }

  async #fetchClaims(
    configuration: client.Configuration,
    query: string,
    checks: AuthorizationChecks,
  ): Promise<JsonObject> {
    const tokens = await this.#exchangeCode(configuration, query, checks);
    const claims = tokens.claims() as client.IDToken;
    const { WARDEN_OIDC_SUBJECT_CLAIM: subjectClaim, WARDEN_OIDC_ROLES_CLAIM, WARDEN_OIDC_GROUPS_CLAIM } = this.#config;
    const hasClaim = (name: string): boolean => getClaim(claims, name) !== undefined;
    const hasSubject = hasClaim(subjectClaim) && !(isEmailClaim(subjectClaim) && isEmailVerified(claims) === undefined);
    const hasAllClaims = hasSubject && hasClaim(WARDEN_OIDC_ROLES_CLAIM) && hasClaim(WARDEN_OIDC_GROUPS_CLAIM);
    if (hasAllClaims || !configuration.serverMetadata().userinfo_endpoint) return claims;
    let status: number | undefined;
    try {
      const userInfo: JsonObject = { ...(await client.fetchUserInfo(configuration, tokens.access_token, claims.sub)) };
      // The verification flags of userinfo apply to its own address, which may not be the one in the ID token.
      if (claims.email !== undefined && claims.email !== userInfo.email)
        userInfo.email_verified = userInfo.xms_edov = undefined;
      return { ...userInfo, ...claims };
    } catch (error) {
      // If the scopes name another API, the access token is for that API, and userinfo refuses it.
      status = getResponseStatus(error);
      if (status !== 401 && status !== 403) throw error;
      if (hasClaim(subjectClaim)) return claims;
    }
    throw new Error(`the ID token has no "${subjectClaim}" claim, and userinfo responded with HTTP status ${status}`);
  }

  /** A provider may advertise both authentication methods and accept only the one that the client is registered with. */
  async #exchangeCode(
    discovered: client.Configuration,
    query: string,
    { state, nonce, verifier }: AuthorizationChecks,
  ): ReturnType<typeof client.authorizationCodeGrant> {
    const requestTokens = (configuration: client.Configuration): ReturnType<typeof client.authorizationCodeGrant> =>
      client.authorizationCodeGrant(configuration, new URL(this.#redirectUri + query), {
        expectedState: state,
        expectedNonce: nonce,
        pkceCodeVerifier: verifier,
        idTokenExpected: true,
      });
    const { WARDEN_OIDC_CLIENT_ID: id = "", WARDEN_OIDC_CLIENT_SECRET: secret } = this.#config;
    if (!secret) return requestTokens(discovered);
    const metadata = discovered.serverMetadata();
    const methods = listAuthMethods(metadata, this.#authMethod);
    for (let index = 0; ; index++) {
      const method = methods[index]!;
      const configuration = new client.Configuration(metadata, id, undefined, AUTH_METHODS[method](secret));
      configuration.timeout = TIMEOUT_S;
      for (const configure of this.#listConfigurationSteps()) configure(configuration);
      try {
        const tokens = await requestTokens(configuration);
        this.#authMethod = method;
        return tokens;
      } catch (error) {
        // The provider authenticates the client first, so the code has not been used.
        const isClientRefused = (Object(error) as { error?: unknown }).error === "invalid_client";
        if (index === methods.length - 1 || !(isClientRefused || getResponseStatus(error) === 401)) throw error;
      }
    }
  }

  #listConfigurationSteps(): ((configuration: client.Configuration) => void)[] {
    // The schema of WARDEN_OIDC_ISSUER allows plain HTTP only for a loopback address.
    const isPlainHttp = this.#config.WARDEN_OIDC_ISSUER?.startsWith("http:");
    return [client.enableNonRepudiationChecks, ...(isPlainHttp ? [client.allowInsecureRequests] : [])];
  }

  async #discoverConfiguration(): Promise<client.Configuration> {
    if (this.#discovery && Date.now() - this.#discovery.fetchedAtMs < DISCOVERY_TTL_MS)
      return this.#discovery.configuration;
    const { WARDEN_OIDC_ISSUER: issuer = "", WARDEN_OIDC_CLIENT_ID: id = "" } = this.#config;
    const configuration = await client
      .discovery(new URL(issuer), id, undefined, client.None(), {
        execute: this.#listConfigurationSteps(),
        timeout: TIMEOUT_S,
      })
      .catch((error: Error) => {
        const detail = getErrorMessage(error.cause instanceof Error ? error.cause : error);
        throw new WardenError(
          "issuer_unavailable",
          `The provider at ${issuer} could not be read: ${detail}.`,
          "unavailable",
        );
      });
    this.#discovery = { configuration, fetchedAtMs: Date.now() };
    return configuration;
  }
}

/** Lists the methods to try. A provider that advertises none gets `client_secret_basic`, the standard's default. */
function listAuthMethods(metadata: client.ServerMetadata, lastAccepted: AuthMethod | undefined): AuthMethod[] {
  const advertised = metadata.token_endpoint_auth_methods_supported ?? [];
  const methods = (Object.keys(AUTH_METHODS) as AuthMethod[]).filter((method) => advertised.includes(method));
  if (methods.length === 0) return ["client_secret_basic"];
  return methods.sort((a, b) => Number(b === lastAccepted) - Number(a === lastAccepted));
}

/** Returns the HTTP status that caused an error of openid-client. It is on the error, or on the response in `cause`. */
function getResponseStatus(error: unknown): number | undefined {
  const { status, cause } = Object(error) as { status?: number; cause?: { status?: number } };
  return status ?? cause?.status;
}

/** Whether the provider left out the claim `name` because it has too many values, as Entra ID does above 200 groups. */
function isOmittedAsOverage(claims: JsonObject, name: string): boolean {
  const claimName = name.replace(/^\//, "");
  const { _claim_names: distributedClaims, hasgroups } = claims;
  const isDistributed = isObject(distributedClaims) && Object.hasOwn(distributedClaims, claimName);
  return getClaim(claims, name) === undefined && (isDistributed || (claimName === "groups" && hasgroups === true));
}

function describeOverage(name: string): string {
  return `The provider left out the "${name}" claim, because this user is in too many groups. Set it to send only the groups that are assigned to Warden.`;
}

function claimsToPerson(claims: JsonObject, config: ConsoleConfig): Person {
  const getClaimValues = (name: string): Json[] => [getClaim(claims, name) ?? []].flat(1);
  const name = config.WARDEN_OIDC_SUBJECT_CLAIM;
  const subject = getClaim(claims, name);
  if (subject === undefined)
    throw new WardenError("invalid_claims", `The provider sent no "${name}" claim.`, "unauthenticated");
  if (isEmailClaim(name) && isEmailVerified(claims) !== true) {
    const message =
      'The provider has not verified your email address. It must send "email_verified" or "xms_edov" as true.';
    throw new WardenError("invalid_claims", message, "unauthenticated");
  }
  const claimedRoles = getClaimValues(config.WARDEN_OIDC_ROLES_CLAIM);
  const mappedRoles = config.WARDEN_OIDC_ROLE_MAP?.split(",").flatMap((pair) => {
    const separatorIndex = pair.lastIndexOf("=");
    return claimedRoles.includes(pair.slice(0, separatorIndex).trim()) ? [pair.slice(separatorIndex + 1).trim()] : [];
  });
  return toPerson(subject, mappedRoles ?? claimedRoles, getClaimValues(config.WARDEN_OIDC_GROUPS_CLAIM));
}
