import { randomBytes } from "node:crypto";
import type { Request, Response, Router } from "express";
import { z } from "zod";
import { checkRevocation, readIsRevoked } from "../../app/revocations.ts";
import { WardenError } from "../../shared/errors.ts";
import { MAX_TOKEN_LENGTH } from "../../identity/claims.ts";
import { validateInput, readBody } from "../body.ts";
import { recordFailure } from "../handler.ts";
import { sendResponse } from "../response.ts";
import type { Services } from "../services.ts";
import { parseStrictJson } from "../strict-json.ts";
import { redeemLink } from "./link.ts";
import type { AuthorizationChecks, OidcProvider } from "./oidc.ts";
import type { SignIn } from "./person.ts";
import { checkSameOrigin, deriveSecret } from "./sessions.ts";
import type { Person, SessionResponse } from "./wire.ts";

const SIGN_IN_ACTION = "console sign-in";
const SIGN_IN_TIMEOUT_S = 600;
const LinkSignInRequest = z.strictObject({ code: z.string() });
/** Matches only paths of console pages, which prevents an open redirect after sign-in. */
const CONSOLE_PAGE_PATH = /^\/console\/(?!auth\/)[\x21-\x7e]{0,1000}$/;

async function startSession(
  services: Services,
  response: Response,
  signIn: SignIn,
): Promise<SessionResponse["session"]> {
  const { person, issuedAtMs } = signIn;
  await checkRevocation(services, { subject: person.subject, issuedAtMs });
  if (person.roles.length === 0) {
    const message = `${person.subject} has none of the roles approver, admin and auditor. Ask your identity provider's administrator.`;
    throw new WardenError("no_role", message, "forbidden");
  }
  const session = await services.sessions.start(response, signIn);
  services.log.info({ subject: person.subject, roles: person.roles }, "Signed in to the console");
  return session;
}

export function addSignInRoutes(router: Router, services: Services): void {
  const { sessions, authenticator, pool } = services;
  const sso = sessions.config.WARDEN_OIDC_ISSUER !== undefined;
  // The error message is passed in a cookie. If it were in the URL, any site could inject text into the page.
  const errorCookie = sessions.createCookie("notice", "lax");
  const sendSession = (response: Response, { session, refused }: Omit<SessionResponse, "sso">): void => {
    const body = { sso, session: session && { ...session, issuedAtMs: undefined }, refused };
    sendResponse(response, 200, "application/json", JSON.stringify(body));
  };

  router.get("/auth/session", async (request, response) => {
    const refused = errorCookie.read(request);
    if (refused) errorCookie.clear(response);
    const session = await sessions.find(request);
    sendSession(response, { session: session && (await readIsRevoked(services, session)) ? null : session, refused });
  });

  router.post("/auth/session", async (request, response) => {
    try {
      checkSameOrigin(request);
      // An HTML form cannot send this content type, and a cross-origin script needs a CORS preflight to send it.
      if (!request.is("application/json"))
        throw new WardenError("csrf", "The body must be application/json.", "forbidden");
      // Throws for an insecure origin before the link is marked as used.
      errorCookie.isSecureFor(request);
      const { code } = validateInput(
        LinkSignInRequest,
        parseStrictJson(await readBody(request, MAX_TOKEN_LENGTH)),
        "body",
      );
      const signIn = await redeemLink(pool, authenticator.keys, code);
      sendSession(response, { session: await startSession(services, response, signIn) });
    } catch (error) {
      throw await recordFailure(services, error, { action: SIGN_IN_ACTION });
    }
  });

  router.delete("/auth/session", async (request, response) => {
    await sessions.end(request, response);
    sendSession(response, { session: null });
  });

  if (!sso) return;
  const { origin, config } = sessions;
  if (origin === undefined || config.WARDEN_OIDC_CLIENT_ID === undefined) {
    throw new WardenError(
      "invalid_config",
      "WARDEN_OIDC_ISSUER needs WARDEN_OIDC_CLIENT_ID and WARDEN_CONSOLE_URL too.",
    );
  }
  let providerPromise: Promise<OidcProvider> | undefined;
  const loadProvider = (): Promise<OidcProvider> =>
    (providerPromise ??= import("./oidc.ts").then(
      ({ OidcProvider }) => new OidcProvider(config, `${origin}/console/auth/callback`),
    ));
  // SameSite=Lax, because the provider's redirect back is a cross-site navigation.
  const flowCookie = sessions.createCookie("flow", "lax");
  const deriveChecks = (secret: string): AuthorizationChecks => ({
    state: deriveSecret(authenticator.keys, "state", secret),
    nonce: deriveSecret(authenticator.keys, "nonce", secret),
    verifier: deriveSecret(authenticator.keys, "verifier", secret),
  });
  const redirectWithError = async (response: Response, error: unknown, by?: string): Promise<void> => {
    errorCookie.write(
      response,
      (await recordFailure(services, error, { action: SIGN_IN_ACTION, by })).message.slice(0, 400),
      60,
    );
    response.redirect(303, "/console/");
  };
  const toConsolePath = (text: unknown): string =>
    typeof text === "string" && CONSOLE_PAGE_PATH.test(text) ? text : "/console/";

  router.get("/auth/start", async (request: Request, response: Response) => {
    const secret = randomBytes(32).toString("base64url");
    try {
      const url = await (
        await loadProvider()
      ).createAuthorizationUrl(deriveChecks(secret), request.query.afresh !== undefined);
      flowCookie.write(response, `${secret} ${toConsolePath(request.query.next)}`, SIGN_IN_TIMEOUT_S);
      response.redirect(303, url.href);
    } catch (error) {
      await redirectWithError(response, error);
    }
  });

  router.get("/auth/callback", async (request: Request, response: Response) => {
    const [secret, next] = flowCookie.read(request)?.split(" ") ?? [];
    flowCookie.clear(response);
    let person: Person | undefined;
    try {
      if (!secret) {
        const message = `The sign-in took over ${SIGN_IN_TIMEOUT_S / 60} minutes, or did not begin at ${origin} in this browser. Try again.`;
        throw new WardenError("sign_in_failed", message, "unauthenticated");
      }
      const query = new URL(request.url, origin).search;
      const result = await (await loadProvider()).completeSignIn(query, deriveChecks(secret));
      person = result.person;
      if (result.warning) services.log.warn({ subject: person.subject }, result.warning);
      await startSession(services, response, {
        person,
        keyId: authenticator.keys.signingKey.id,
        issuedAtMs: Date.now(),
      });
      response.redirect(303, toConsolePath(next));
    } catch (error) {
      await redirectWithError(response, error, person?.subject);
    }
  });
}
