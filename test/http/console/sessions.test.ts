import { afterAll, beforeAll, expect, test } from "@jest/globals";
import pg from "pg";
import { createSignInLink } from "../../../src/http/console/link.ts";
import type { ConsoleRole } from "../../../src/http/console/wire.ts";
import { retireKey, rotateKeys } from "../../../src/keys/key-file.ts";
import { waitUntil } from "../../support/wait.ts";
import { startService, type TestService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const SESSION = "/console/auth/session";
const STOP = { agent: "nobody", reason: "A test" };
let firstReplica: TestService;
let secondReplica: TestService;
let database: pg.Client;

beforeAll(async () => {
  firstReplica = await startService();
  secondReplica = await firstReplica.startReplica();
  database = new pg.Client(firstReplica.database!);
  await database.connect();
});
afterAll(() => Promise.all([firstReplica?.stop(), secondReplica?.stop(), database?.end()]));

const extractCode = (url: string) => url.split("#code=")[1]!;
const createCode = async (roles: ConsoleRole[] = ["admin"], ttlS?: number) =>
  extractCode(
    (await createSignInLink(firstReplica.keys, firstReplica.url, { subject: "bob", roles, groups: [] }, ttlS)).url,
  );
const redeemCode = (code: string, headers = {}, service = firstReplica) =>
  service.sendRequest("POST", SESSION, undefined, { code }, { "content-type": "application/json", ...headers });

async function signIn(code?: string) {
  const { headers, body } = await redeemCode(code ?? (await createCode()));
  return { cookie: headers["set-cookie"]![0]!.split(";")[0]!, "warden-csrf": body.session.csrf as string };
}

const getCaller = (headers: object, service = firstReplica) =>
  service.sendRequest("GET", "/v1/me", undefined, undefined, headers);
const findRefusals = async (code: string) =>
  (await firstReplica.callApi("auditor", "GET", "/v1/audit/search?type=refusal")).items.filter(
    (event: any) => event.code === code,
  );

test("the command's link carries its subject, roles and groups to any replica", async () => {
  const { stdout } = await firstReplica.runCli([
    "console",
    "--role",
    "approver",
    "--subject",
    "carol",
    "--group",
    "treasury",
  ]);
  expect(stdout).toMatch(new RegExp(`^${firstReplica.url}/console/#code=\\S+\\n$`));
  const response = await getCaller(await signIn(extractCode(stdout.trim())), secondReplica);
  expect(response.body).toEqual({ subject: "carol", roles: ["approver"], groups: ["treasury"] });
  expect(response.headers["cache-control"]).toBe("no-store");
});

test("a session never has the tool-server or orchestrator role", async () => {
  expect(await firstReplica.runCli(["console", "--role", "tool-server"])).toMatchObject({ status: 2, stdout: "" });
  const headers = await signIn(await createCode(["orchestrator", "tool-server", "admin"] as ConsoleRole[]));
  expect((await getCaller(headers)).body.roles).toEqual(["admin"]);
  const call = { credential: await firstReplica.getCredential(), ...createTransfer(1) };
  expect((await firstReplica.sendRequest("POST", "/v1/decide", undefined, call, headers)).status).toBe(403);
});

test("when a link is redeemed concurrently on two replicas, one request succeeds and the rest are recorded", async () => {
  const code = await createCode();
  const responses = await Promise.all(
    Array.from({ length: 10 }, (_, index) => redeemCode(code, {}, index % 2 ? firstReplica : secondReplica)),
  );
  expect(responses.map(({ status }) => status).sort()).toEqual([200, ...Array(9).fill(401)]);
  const recorded = await findRefusals("link_used");
  expect(recorded).toHaveLength(9);
  expect(JSON.stringify(recorded) + firstReplica.getLogs()).not.toContain(code.slice(-20));
});

test("an expired or truncated link is refused, and links and tokens are not interchangeable", async () => {
  const code = await createCode();
  expect((await redeemCode(await createCode(["admin"], -1))).body.code).toBe("link_expired");
  expect((await redeemCode(code.slice(0, -9))).body.code).toBe("link_invalid");
  expect((await redeemCode(await firstReplica.getToken("admin"))).body.code).toBe("link_invalid");
  expect((await firstReplica.sendRequest("GET", "/v1/me", code)).status).toBe(401);
});

test("the cookie is Secure over HTTPS, and non-loopback HTTP is refused without consuming the link", async () => {
  const code = await createCode();
  expect((await redeemCode(code, { origin: "http://warden.example" })).body.code).toBe("https_required");
  expect((await redeemCode(code, { "sec-fetch-site": "cross-site" })).body.code).toBe("csrf");
  expect((await redeemCode(code, { "content-type": "text/plain" })).body.code).toBe("csrf");
  const [cookie] = (await redeemCode(code, { origin: "https://warden.example" })).headers["set-cookie"]!;
  expect(cookie).toMatch(/^__Host-warden_session_\w+=[\w-]{43}; Path=\/; HttpOnly; Secure; SameSite=Strict$/);
  expect((await getCaller({ cookie: cookie!.split(";")[0] })).status).toBe(200);
  const { rows } = await database.query("SELECT * FROM console_sessions");
  expect(JSON.stringify(rows)).not.toContain(/=([\w-]+)/.exec(cookie!)![1]);
});

test("a write request needs this session's CSRF token and a same-origin page", async () => {
  const [ownSession, otherSession] = [await signIn(), await signIn()];
  const { cookie } = ownSession;
  for (const headers of [{ cookie }, { ...otherSession, cookie }, { ...ownSession, "sec-fetch-site": "same-site" }]) {
    expect((await firstReplica.sendRequest("POST", "/v1/stops", undefined, STOP, headers)).body.code).toBe("csrf");
    expect((await firstReplica.sendRequest("DELETE", SESSION, undefined, undefined, headers)).body.code).toBe("csrf");
  }
  expect((await firstReplica.callApi("admin", "GET", "/v1/stops")).items).toEqual([]);
  expect((await secondReplica.sendRequest("POST", "/v1/stops", undefined, STOP, ownSession)).body).toMatchObject({
    by: "bob",
  });
});

test("signing out ends the session on every replica, even for a copy of the cookie", async () => {
  const headers = await signIn();
  const signOutResponse = await firstReplica.sendRequest("DELETE", SESSION, undefined, undefined, headers);
  expect(signOutResponse.headers["set-cookie"]![0]).toContain("Max-Age=0");
  expect((await getCaller(headers, secondReplica)).body.code).toBe("session_ended");
  expect((await getCaller({})).body.code).toBe("token_missing");
});

test("user activity resets the idle timeout, polling does not, and neither extends the maximum lifetime", async () => {
  const advanceMinutes = (minutes: number) =>
    database.query("UPDATE console_sessions SET active_ms = active_ms - $1, until_ms = until_ms - $1", [
      minutes * 60_000,
    ]);
  const [activeSession, pollingSession] = [await signIn(), { ...(await signIn()), "warden-idle": "1" }];
  const statuses: [number, number][] = [];
  for (let round = 0; round < 10; round++) {
    await advanceMinutes(50);
    statuses.push([(await getCaller(activeSession)).status, (await getCaller(pollingSession)).status]);
  }
  expect(statuses).toEqual([[200, 200], ...Array(8).fill([200, 401]), [401, 401]]);
});

test("an incomplete OpenID Connect configuration fails startup", async () => {
  await expect(firstReplica.startReplica({ WARDEN_OIDC_ISSUER: "http://127.0.0.1:1" })).rejects.toThrow(
    "WARDEN_OIDC_CLIENT_ID",
  );
});

test("retiring a token key ends its links and sessions", async () => {
  const [headers, code] = [await signIn(), await createCode()];
  rotateKeys(firstReplica.home, ["token"]);
  retireKey(firstReplica.home, firstReplica.keys.signingKey.id);
  await waitUntil(async () => (await getCaller(headers)).status === 401);
  expect((await redeemCode(code)).body.code).toBe("link_invalid");
});
