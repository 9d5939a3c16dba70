import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { z } from "zod";
import { consoleEnv } from "../../../src/http/console/env.ts";
import { OidcProvider } from "../../../src/http/console/oidc.ts";

const REDIRECT_URI = "http://127.0.0.1:1/console/auth/callback";
const CLIENT = { client_id: "12-ab.apps.example", client_secret: "GOCSPX-a_b.c", redirect_uris: [REDIRECT_URI] };
const CHECKS = { state: "state", nonce: "nonce", verifier: "v".repeat(43) };

let server: Server;
let issuer: string;
/** The claims of the user who signs in, by where the provider sends them. */
let claims: { id_token: object; userinfo: object };
/** Answers a request in place of the provider, to reproduce the behavior of another one. */
let intercept: (request: IncomingMessage, response: ServerResponse) => unknown;
let userAgents: Set<string | undefined>;

beforeAll(async () => {
  server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    clients: [CLIENT],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["for tests"] },
    claims: { profile: ["roles", "groups", "hasgroups"], email: ["email", "email_verified", "xms_edov"] },
    conformIdTokenClaims: false,
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: (use) => ({ sub, ...claims[use as keyof typeof claims] }) }),
  });
  const handleProviderRequest = provider.callback();
  server.on("request", async (request, response) => {
    if (!/^\/(auth|interaction)/.test(request.url!)) userAgents.add(request.headers["user-agent"]);
    if (intercept(request, response)) return;
    if (!request.url!.startsWith("/interaction/")) return handleProviderRequest(request, response);
    const grant = new provider.Grant({ accountId: "u1", clientId: CLIENT.client_id });
    grant.addOIDCScope("openid profile email");
    const result = { login: { accountId: "u1" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
});
beforeEach(() => {
  claims = { id_token: { roles: ["approver"] }, userinfo: {} };
  intercept = () => false;
  userAgents = new Set();
});
afterAll(() => server.close().closeAllConnections());

async function signIn(env: object = {}) {
  const { client_id: WARDEN_OIDC_CLIENT_ID, client_secret: WARDEN_OIDC_CLIENT_SECRET } = CLIENT;
  const settings = { WARDEN_OIDC_ISSUER: issuer, WARDEN_OIDC_CLIENT_ID, WARDEN_OIDC_CLIENT_SECRET, ...env };
  const provider = new OidcProvider(z.object(consoleEnv).parse(settings), REDIRECT_URI);
  const cookies: string[] = [];
  let url = await provider.createAuthorizationUrl(CHECKS, false);
  while (url.origin === issuer) {
    const { headers } = await fetch(url, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
    cookies.unshift(...headers.getSetCookie().map((cookie) => cookie.split(";")[0]!));
    url = new URL(headers.get("location")!, issuer);
  }
  return provider.completeSignIn(url.search, CHECKS);
}

const sendError = (response: ServerResponse, status: number, error: string, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify({ error }));

test.each([
  ["Basic authentication", true, 401],
  ["a secret in the body with 401", false, 401],
  ["a secret in the body with 400", false, 400],
])("signs in at a provider that refuses %s", async (_, refusesBasic, status) => {
  intercept = ({ url, headers }, response) =>
    url === "/token" && "authorization" in headers === refusesBasic && sendError(response, status, "invalid_client");
  expect((await signIn()).person).toEqual({ subject: "u1", roles: ["approver"], groups: [] });
  expect(userAgents).not.toContain(undefined);
});

test("a wrong client secret is reported", async () => {
  await expect(signIn({ WARDEN_OIDC_CLIENT_SECRET: "wrong" })).rejects.toMatchObject({ code: "sign_in_failed" });
});

const email = "ana@bank.example";

test.each([
  [{ email }, {}],
  [{ email, email_verified: false }, {}],
  [{ email }, { email: "other@bank.example", email_verified: true }],
])("an email that is not verified is not a subject: %j, %j", async (id_token, userinfo) => {
  claims = { id_token, userinfo };
  for (const WARDEN_OIDC_SUBJECT_CLAIM of ["email", "/email"])
    await expect(signIn({ WARDEN_OIDC_SUBJECT_CLAIM })).rejects.toThrow("has not verified your email");
});

test.each([
  [{ email, email_verified: true }, {}],
  [{ email, xms_edov: true }, {}],
  [
    { email, roles: [], groups: [] },
    { email, email_verified: "true" },
  ],
])("a verified email is a subject: %j, %j", async (id_token, userinfo) => {
  claims = { id_token, userinfo };
  expect((await signIn({ WARDEN_OIDC_SUBJECT_CLAIM: "email" })).person.subject).toBe(email);
});

test("a person in 300 groups signs in with all of them", async () => {
  claims.userinfo = { groups: Array.from({ length: 300 }, (_, index) => `group-${index}`) };
  expect((await signIn()).person.groups).toHaveLength(300);
});

test.each([
  { hasgroups: true },
  { _claim_names: { groups: "src1" }, _claim_sources: { src1: { endpoint: "http://127.0.0.1:1/groups" } } },
])("a group overage is named: %j", async (overage) => {
  claims.id_token = { roles: ["approver"], ...overage };
  expect(await signIn()).toMatchObject({ person: { groups: [] }, warning: expect.stringContaining("too many groups") });
  await expect(signIn({ WARDEN_OIDC_ROLES_CLAIM: "groups" })).rejects.toMatchObject({ code: "groups_overage" });
});

test.each([{}, { "www-authenticate": 'Bearer error="invalid_token"' }])(
  "if userinfo responds with 401 and the headers %j, the ID token's claims are used",
  async (headers) => {
    intercept = ({ url }, response) => url === "/me" && sendError(response, 401, "invalid_token", headers);
    expect((await signIn()).person.roles).toEqual(["approver"]);
    await expect(signIn({ WARDEN_OIDC_SUBJECT_CLAIM: "email" })).rejects.toThrow(
      "userinfo responded with HTTP status 401",
    );
  },
);

test("a server error from userinfo fails the sign-in", async () => {
  intercept = ({ url }, response) => url === "/me" && sendError(response, 500, "server_error");
  await expect(signIn()).rejects.toMatchObject({ code: "sign_in_failed" });
});
