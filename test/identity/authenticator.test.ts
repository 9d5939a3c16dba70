import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { once } from "node:events";
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from "@jest/globals";
import * as fc from "fast-check";
import { decodeJwt, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { Authenticator, issueCredential, issueToken, openKeys } from "../../src/identity/index.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const keys = openKeys(createScratchDirectory());
const identity = { agent: "a1", agent_class: "payables", principal: "alice", surface: "payments", run: "r1" };
const getNowS = () => Math.floor(Date.now() / 1000);
const credentialClaims = { sub: "alice", aud: "payments", act: { sub: "a1" }, agent_class: "payables", run: "r1" };

async function getResultCode(operation: () => unknown) {
  try {
    await operation();
    return "accepted";
  } catch (error) {
    const { kind, code } = error as { kind: string; code: string };
    return `${kind} ${code}`;
  }
}

afterEach(() => void jest.restoreAllMocks());

describe("Warden's own tokens", () => {
  const auth = new Authenticator(keys);
  const signToken = (claims: object, header: object = {}, key: Parameters<SignJWT["sign"]>[0] = keys.signingKey.key) =>
    new SignJWT({ iss: keys.origin, iat: getNowS(), exp: getNowS() + 60, ...credentialClaims, ...claims })
      .setProtectedHeader({ alg: "EdDSA", typ: "warden-credential+jwt", kid: keys.signingKey.id, ...header })
      .sign(key);

  test("a credential has the person in sub, the agent in act and the surface in aud", async () => {
    const { credential, expires_at } = await issueCredential(keys, identity);
    const { iat = 0, exp = 0, ...claims } = decodeJwt(credential);
    expect(claims).toMatchObject(credentialClaims);
    expect([exp - iat, Date.parse(expires_at)]).toEqual([900, exp * 1000]);
  });

  test("a cached credential is returned synchronously until it expires", async () => {
    const { credential, expires_at } = await issueCredential(keys, identity);
    expect(await auth.authenticateCredential(credential)).toEqual(identity);
    const clock = jest.spyOn(Date, "now").mockReturnValue(Date.parse(expires_at) - 1);
    expect(auth.authenticateCredential(credential)).toEqual(identity);
    clock.mockReturnValue(Date.parse(expires_at));
    expect(await getResultCode(() => auth.authenticateCredential(credential))).toBe(
      "unauthenticated credential_expired",
    );
  });

  test("caller tokens and credentials are not interchangeable, even when cached", async () => {
    const token = await issueToken(keys, { subject: "pay", roles: ["tool-server"], surface: "payments" });
    const { credential } = await issueCredential(keys, { ...identity, surface: "warden" });
    expect(await auth.authenticateCaller(token)).toEqual({
      subject: "pay",
      issuedAtMs: expect.any(Number),
      roles: ["tool-server"],
      surface: "payments",
      groups: [],
    });
    await auth.authenticateCredential(credential);
    expect(await getResultCode(() => auth.authenticateCaller(credential))).toBe("unauthenticated token_wrong_kind");
    expect(await getResultCode(() => auth.authenticateCredential(token))).toBe("unauthenticated credential_wrong_kind");
  });

  test.each([
    ["accepted", () => signToken({})],
    ["unauthenticated credential_expired", () => signToken({ iat: getNowS() - 100, exp: getNowS() - 1 })],
    ["unauthenticated credential_expired", () => signToken({ iat: getNowS() - 900, exp: getNowS() - 600 })],
    ["unauthenticated credential_too_long_lived", () => signToken({ iat: getNowS() - 800, exp: getNowS() + 200 })],
    ["unauthenticated credential_not_yet_valid", () => signToken({ iat: getNowS() + 3600, exp: getNowS() + 3700 })],
    ["unauthenticated credential_not_yet_valid", () => signToken({ nbf: getNowS() + 3600 })],
    ["unauthenticated credential_invalid_claims", () => signToken({ exp: undefined })],
    ["unauthenticated credential_invalid_claims", () => signToken({ run: undefined })],
    ["unauthenticated credential_invalid_claims", () => signToken({ act: "a1" })],
    ["unauthenticated credential_invalid_claims", () => signToken({ sub: "ali\u202ece" })],
    ["unauthenticated credential_wrong_audience", () => signToken({ aud: ["payments", "files"] })],
    ["unauthenticated credential_wrong_kind", () => signToken({}, { typ: "JWT" })],
    ["unauthenticated credential_wrong_algorithm", () => signToken({}, { alg: "HS256" }, new Uint8Array(32))],
    [
      "unauthenticated credential_wrong_algorithm",
      async () => new UnsecuredJWT(decodeJwt(await signToken({}))).encode(),
    ],
    ["unauthenticated credential_bad_signature", () => signToken({}, {}, keys.logKeys[0])],
    ["unauthenticated credential_unknown_key", () => signToken({}, { kid: "other" })],
    ["unauthenticated credential_unknown_issuer", () => signToken({ iss: "someone" })],
    ["unauthenticated credential_unknown_issuer", () => signToken({ iss: undefined })],
    ["unauthenticated credential_too_large", () => signToken({ padding: "x".repeat(20_000) })],
    ["unauthenticated credential_malformed", async () => ""],
  ])("case %#: %s", async (expected, createToken) => {
    const token = await createToken();
    expect(await getResultCode(() => auth.authenticateCredential(token))).toBe(expected);
  });

  test("no edit to the signed part of a cached token is accepted", async () => {
    const { credential } = await issueCredential(keys, identity);
    await auth.authenticateCredential(credential);
    const edits = fc.tuple(fc.nat(credential.lastIndexOf(".")), fc.string({ maxLength: 2 }));
    await fc.assert(
      fc.asyncProperty(edits, async ([index, text]) => {
        const edited = credential.slice(0, index) + text + credential.slice(index + 1);
        fc.pre(edited !== credential);
        expect(await getResultCode(() => auth.authenticateCredential(edited))).toMatch(/^unauthenticated /);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test.each(["", " alice", "a\nb", "a\u0000", "\ud800", "al\u200bice", "x".repeat(257)])(
    "the name %j is refused",
    async (name) => {
      expect(await getResultCode(() => issueCredential(keys, { ...identity, agent: name }))).toBe(
        "invalid invalid_request",
      );
      expect(await getResultCode(() => issueToken(keys, { subject: name, roles: ["admin"] }))).toBe(
        "invalid invalid_request",
      );
    },
  );

  test("a tool server's token requires a surface, and TTLs above the maximum are rejected", async () => {
    await expect(issueToken(keys, { subject: "pay", roles: ["tool-server"] })).rejects.toThrow("surface");
    await expect(issueToken(keys, { subject: "bo", roles: ["admin"], ttlS: 400 * 86_400 })).rejects.toThrow("366 days");
    await expect(issueCredential(keys, identity, 901)).rejects.toThrow("15 minutes");
  });
});

describe("an external issuer", () => {
  const ISSUER = "https://login.example.com";
  const server = createServer((request, response) => {
    response.statusCode = request.url === "/jwks" ? 200 : 500;
    response.end(JSON.stringify({ keys: publishedKeys }));
  });
  let publishedKeys: object[];
  let url: string;
  let keyPair: Awaited<ReturnType<typeof generateKeyPair>>;
  const signToken = (claims: object) =>
    new SignJWT({ iss: ISSUER, iat: getNowS(), exp: getNowS() + 600, ...claims })
      .setProtectedHeader({ alg: "ES256", kid: "one" })
      .sign(keyPair.privateKey);
  const getCallerIssuerConfig = () => ({ WARDEN_TOKEN_ISSUER: ISSUER, WARDEN_TOKEN_JWKS_URL: `${url}/jwks` });
  const getFullIssuerConfig = () => ({
    ...getCallerIssuerConfig(),
    WARDEN_CREDENTIAL_ISSUER: ISSUER,
    WARDEN_CREDENTIAL_JWKS_URL: `${url}/jwks`,
  });
  const personClaims = { sub: "bob", aud: ["warden", "mail"], roles: ["approver", "mail-user"], groups: ["treasury"] };

  beforeAll(async () => {
    keyPair = await generateKeyPair("ES256");
    publishedKeys = [{ ...(await exportJWK(keyPair.publicKey)), kid: "one" }];
    await once(server.listen(0, "127.0.0.1"), "listening");
    url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  afterAll(() => void server.close());

  test("can issue caller tokens and credentials, which are not interchangeable", async () => {
    const auth = new Authenticator(keys, getFullIssuerConfig());
    expect(await auth.authenticateCaller(await signToken(personClaims))).toEqual({
      subject: "bob",
      issuedAtMs: expect.any(Number),
      roles: ["approver"],
      groups: ["treasury"],
    });
    expect(await auth.authenticateCredential(await signToken(credentialClaims))).toEqual(identity);
    const delegated = await signToken({ ...credentialClaims, ...personClaims });
    expect(await getResultCode(() => auth.authenticateCaller(delegated))).toBe("unauthenticated token_wrong_kind");
    const undelegated = await signToken({ ...credentialClaims, act: undefined });
    expect(await getResultCode(() => auth.authenticateCredential(undelegated))).toBe(
      "unauthenticated credential_wrong_kind",
    );
  });

  test("is trusted only for the configured token kind and audience", async () => {
    const auth = new Authenticator(keys, getCallerIssuerConfig());
    expect(await getResultCode(async () => auth.authenticateCredential(await signToken(credentialClaims)))).toBe(
      "unauthenticated credential_unknown_issuer",
    );
    expect(
      await getResultCode(async () => auth.authenticateCaller(await signToken({ ...personClaims, aud: "mail" }))),
    ).toBe("unauthenticated token_wrong_audience");
    const tokenWithoutSurface = await signToken({ ...personClaims, roles: "tool-server" });
    expect(await getResultCode(() => auth.authenticateCaller(tokenWithoutSurface))).toBe(
      "unauthenticated token_invalid_claims",
    );
  });

  test("can use custom claim names", async () => {
    const names = { WARDEN_TOKEN_SUBJECT_CLAIM: "email", WARDEN_TOKEN_ROLES_CLAIM: "/access/warden/roles" };
    const token = await signToken({
      ...personClaims,
      email: "bob@example.com",
      access: { warden: { roles: ["auditor"] } },
    });
    const caller = await new Authenticator(keys, { ...getCallerIssuerConfig(), ...names }).authenticateCaller(token);
    expect(caller).toMatchObject({ subject: "bob@example.com", roles: ["auditor"] });
  });

  test("is reported as unavailable, not as an invalid token, when its JWKS endpoint fails", async () => {
    const auth = new Authenticator(keys, { ...getCallerIssuerConfig(), WARDEN_TOKEN_JWKS_URL: `${url}/broken` });
    expect(await getResultCode(async () => auth.authenticateCaller(await signToken(personClaims)))).toBe(
      "unavailable issuer_unavailable",
    );
  });

  test("requires both the issuer and the JWKS URL, and HTTPS for non-loopback hosts", () => {
    expect(() => new Authenticator(keys, { WARDEN_TOKEN_ISSUER: ISSUER })).toThrow("WARDEN_TOKEN_JWKS_URL");
    const httpConfig = { ...getCallerIssuerConfig(), WARDEN_TOKEN_JWKS_URL: "http://localhost.example.com/jwks" };
    expect(() => new Authenticator(keys, httpConfig)).toThrow("https");
  });

  test("has its cached tokens rejected within five minutes of revoking their key", async () => {
    const auth = new Authenticator(keys, getCallerIssuerConfig());
    const token = await signToken(personClaims);
    await auth.authenticateCaller(token);
    publishedKeys = [];
    jest.spyOn(Date, "now").mockReturnValue(Date.now() + 300_000);
    expect(await getResultCode(() => auth.authenticateCaller(token))).toBe("unauthenticated token_unknown_key");
  });
});
