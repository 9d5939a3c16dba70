import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { SignJWT } from "jose";
import { createSignInLink } from "../../src/http/console/link.ts";
import { issueToken, type Role } from "../../src/identity/index.ts";
import { createTransfer } from "../support/calls.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";

let service: TestService;
let replica: TestService;

beforeAll(async () => {
  service = await startService();
  replica = await service.startReplica();
});
afterAll(() => Promise.all([service?.stop(), replica?.stop()]));

const createToken = (subject: string, role: Role) =>
  issueToken(service.keys, { subject, roles: [role], surface: "payments" });
const revokeSubject = (subject: string) =>
  service.callApi("admin", "POST", "/v1/revocations", { subject, reason: "Left" });
const REVOKED = { status: 401, body: { code: "token_revoked" } };

test("a tool server's token is refused on another replica from the next call, and a new token works", async () => {
  const credential = await service.getCredential();
  const sendCall = (token: string) =>
    replica.sendRequest("POST", "/v1/decide", token, { credential, ...createTransfer(1) });
  const [first, second, third] = await Promise.all([1, 2, 3].map(() => createToken("payments-api", "tool-server")));
  const allow = (await sendCall(first!)).body;
  expect(allow.outcome).toBe("allow");
  await revokeSubject("payments-api");
  expect(await sendCall(first!)).toMatchObject(REVOKED);
  const resultPath = `/v1/decisions/${allow.id}/result`;
  expect(await replica.sendRequest("POST", resultPath, second, { status: "failed" })).toMatchObject(REVOKED);
  expect(await replica.sendRequest("POST", "/v1/decide", third, "not JSON")).toMatchObject(REVOKED);
  expect((await sendCall(await createToken("payments-api", "tool-server"))).body.outcome).toBe("allow");
});

test("the command revokes a person's tokens, sessions and unused links, under any spelling", async () => {
  const { approval } = await service.decide(createTransfer(2000));
  const createLink = () =>
    createSignInLink(service.keys, service.url, { subject: "Dana", roles: ["admin"], groups: [] });
  const redeemLink = ({ url }: { url: string }) => {
    const [body, headers] = [{ code: url.split("#code=")[1] }, { "content-type": "application/json" }];
    return replica.sendRequest("POST", "/console/auth/session", undefined, body, headers);
  };
  const cookie = (await redeemLink(await createLink())).headers["set-cookie"]![0]!.split(";")[0];
  const [unusedLink, token] = [await createLink(), await createToken("dana@example.com", "approver")];

  expect(await service.runCli(["revoke", "--subject", "dana", "--reason", "Left"])).toMatchObject({ status: 0 });
  expect(await replica.sendRequest("POST", `/v1/approvals/${approval.id}/approve`, token, {})).toMatchObject(REVOKED);
  expect(await replica.sendRequest("GET", "/v1/me", undefined, undefined, { cookie })).toMatchObject(REVOKED);
  const sessionResponse = await replica.sendRequest("GET", "/console/auth/session", undefined, undefined, { cookie });
  expect(sessionResponse.body.session).toBeNull();
  expect(await redeemLink(unusedLink)).toMatchObject(REVOKED);
  expect((await redeemLink(await createLink())).status).toBe(200);
  const { items } = await service.callApi("auditor", "GET", "/v1/audit/search?type=revocation");
  expect(items[0]).toMatchObject({ subject: "dana", reason: "Left" });
});

test("a token that has only whole seconds is refused if it is from the second of the revocation", async () => {
  const { issued_until } = await revokeSubject("erin");
  const { id, key } = service.keys.signingKey;
  const getCaller = async (iat: number) => {
    const claims = { iss: service.keys.origin, sub: "erin", aud: "warden", roles: ["auditor"], iat, exp: iat + 600 };
    const token = new SignJWT(claims).setProtectedHeader({ alg: "EdDSA", typ: "warden-caller+jwt", kid: id }).sign(key);
    return replica.sendRequest("GET", "/v1/me", token);
  };
  const revokedAtS = Math.floor(Date.parse(issued_until) / 1000);
  expect(await getCaller(revokedAtS)).toMatchObject(REVOKED);
  expect((await getCaller(revokedAtS + 1)).status).toBe(200);
});

test("only an admin can revoke", async () => {
  const body = { subject: "the-admin", reason: "Left" };
  expect((await service.sendRequest("POST", "/v1/revocations", service.getToken("approver"), body)).status).toBe(403);
});

test("an approval says who is still needed, and why the caller may not approve", async () => {
  const { approval } = await service.decide(createTransfer(2000));
  const readAs = async (subject: string) =>
    (await service.sendRequest("GET", "/v1/approvals", service.getToken("approver", subject))).body.items[0];
  expect(await readAs("alice@example.com")).toMatchObject({
    id: approval.id,
    still_needed: [{ count: 1, groups: [] }],
    cannot_approve: { code: "self_approval" },
    cannot_reject: { code: "self_approval" },
  });
  expect(await readAs("bob")).not.toHaveProperty("cannot_approve");
});

test("a stop on a name that no recent call had prints a warning", async () => {
  await service.decide(createTransfer(1), { agent: "ap-7" });
  const stopAgent = async (agent: string) =>
    (await service.runCli(["stop", "--agent", agent, "--reason", "Test"])).stderr;
  expect(await stopAgent("ap-77")).toContain("No recent call had the agent ap-77");
  expect(await stopAgent("AP-7")).toBe("");
});

test("S9: the budgets of an agent with a name of 256 characters are listed under that name", async () => {
  const agent = "é".repeat(256);
  await service.decide(createTransfer(1), { agent, run: "long-name" });
  const { items } = await service.callApi("admin", "GET", `/v1/budgets?agent=${encodeURIComponent(agent)}`);
  expect(items[0].per).toMatchObject({ agent });
});

test("the log replays", async () => {
  const packDirectory = join(createScratchDirectory(), "pack");
  await service.runCli(["audit", "export", packDirectory]);
  expect(await service.runCli(["audit", "replay", packDirectory])).toMatchObject({ status: 0 });
});
