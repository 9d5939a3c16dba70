import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import type { Browser, Page } from "playwright-core";
import { createTransfer } from "../support/calls.ts";
import { createTopicName, startKafka, type Broker } from "../support/kafka.ts";
import { startService, type TestService } from "../support/service.ts";
import { checkPage } from "./console.ts";
import {
  getButton,
  getCard,
  MOBILE_VIEWPORT,
  SECTION_NAMES,
  submitDialog,
  findPageViolations,
  launchBrowser,
  openTab,
  getSectionNames,
  waitForTexts,
  signIn,
} from "./support.ts";

const USER_CLAIMS: Record<string, object> = {
  tomas: { roles: ["approver", "tool-server", "payroll"], groups: ["treasury"] },
  ana: { roles: ["risk-team", "admin"], email: "ana@bank.example", email_verified: true },
  unverified: { roles: ["risk-team"], email: "ana@bank.example", email_verified: false },
  maria: { roles: ["approver", "auditor"] },
  intern: { roles: ["orchestrator"] },
};

let browser: Browser;
let broker: Broker;
let server: Server;
let service: TestService;
let roleMapService: TestService;

async function startHttpServer(): Promise<[Server, number]> {
  const httpServer = createServer().listen(0, "127.0.0.1");
  await once(httpServer, "listening");
  return [httpServer, (httpServer.address() as AddressInfo).port];
}

/** Returns environment variables for a free port. The provider needs the service's URL before the service starts. */
async function allocateServiceAddress(): Promise<{ WARDEN_PORT: string; WARDEN_CONSOLE_URL: string }> {
  const [probe, port] = await startHttpServer();
  await once(probe.close(), "close");
  return { WARDEN_PORT: String(port), WARDEN_CONSOLE_URL: `http://127.0.0.1:${port}` };
}

beforeAll(async () => {
  broker = await startKafka();
  let port: number;
  [server, port] = await startHttpServer();
  // Browsers treat localhost and 127.0.0.1 as different sites, so the redirects are cross-site as in production.
  const issuer = `http://localhost:${port}`;
  const [first, second] = [await allocateServiceAddress(), await allocateServiceAddress()];
  const redirect_uris = [first, second].map(({ WARDEN_CONSOLE_URL }) => `${WARDEN_CONSOLE_URL}/console/auth/callback`);
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    clients: [{ client_id: "warden", client_secret: "a secret & more", redirect_uris }],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["for tests"] },
    claims: { profile: ["roles", "groups"], email: ["email", "email_verified"] },
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
    // The provider's built-in login form loads an external font.
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...USER_CLAIMS[sub] }) }),
  });
  const handleProviderRequest = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url!.startsWith("/interaction/")) return handleProviderRequest(request, response);
    if (request.method === "GET") {
      return response
        .setHeader("Content-Type", "text/html")
        .end('<form method="post"><input name="user" aria-label="User"></form>');
    }
    const accountId = new URLSearchParams(await text(request)).get("user")!;
    if (!USER_CLAIMS[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: "warden" });
    grant.addOIDCScope("openid profile email");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  const env = {
    KAFKA_BROKERS: broker.brokers,
    KAFKA_TOPIC: createTopicName(),
    WARDEN_OIDC_ISSUER: issuer,
    WARDEN_OIDC_CLIENT_ID: "warden",
    WARDEN_OIDC_CLIENT_SECRET: "a secret & more",
  };
  service = await startService({ env: { ...env, ...first } });
  browser = await launchBrowser();
  roleMapService = await service.startReplica({
    ...second,
    WARDEN_OIDC_SUBJECT_CLAIM: "email",
    WARDEN_OIDC_ROLE_MAP: "risk-team=auditor",
  });
});
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
afterAll(async () => {
  await Promise.all([browser?.close(), service?.stop(), roleMapService?.stop()]);
  await broker?.stop();
  server?.close().closeAllConnections();
});

async function signInWithProvider(url: string, user: string): Promise<Page> {
  const { page } = await openTab(browser);
  await page.goto(url);
  if (!url.includes("/auth/start")) await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.getByLabel("User").fill(user);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { level: 1 }).waitFor();
  return page;
}

const fetchCurrentUser = (page: Page) => page.evaluate(() => fetch("/v1/me").then((response) => response.json()));
const getLastRefusal = async () =>
  (await service.callApi("auditor", "GET", "/v1/audit/search?type=refusal")).items.find(
    (event: any) => event.action === "console sign-in",
  );

test("sign-in maps claims to roles and groups, returns to the requested page, and is valid on every replica", async () => {
  const page = await signInWithProvider(`${service.url}/console/policy/name`, "tomas");
  await waitForTexts(page, "Would this name be stopped?");
  expect(await fetchCurrentUser(page)).toEqual({ subject: "tomas", roles: ["approver"], groups: ["treasury"] });
  expect(await page.evaluate(() => document.cookie)).toBe("");
  await page.goto(roleMapService.url);
  await waitForTexts(page, "Nothing is waiting");
});

test("a call is approved on one replica and proved on the other, from events that went through Kafka", async () => {
  const call = createTransfer("2500.00");
  const { approval } = await roleMapService.decide(call);
  const page = await signInWithProvider(`${service.url}/console/approvals/${approval.id}`, "maria");
  await waitForTexts(page.getByRole("article"), "USD 2,500.00", "would be allowed now");
  await getButton(page, "Approve").click();
  await submitDialog(page, "Confirm approval", { Comment: "On the first replica" });
  const { id, outcome } = await roleMapService.decide(call);
  expect(outcome).toBe("allow");
  await service.reportResult(id, "succeeded", "LED-KAFKA");

  await page.setViewportSize(MOBILE_VIEWPORT);
  await page.goto(`${roleMapService.url}/console/decisions?ref=LED-KAFKA`);
  await waitForTexts(getCard(page, "Timeline"), "maria approved", "On the first replica", "as succeeded");
  await waitForTexts(getCard(page, "Proof"), "Verified");
  await checkPage(page, "replica");
  await page.getByRole("link", { name: "Overview" }).click();
  await waitForTexts(getCard(page, "Audit log"), "Kafka lag");
});

test("signing out ends the session, and the next sign-in requires reauthentication", async () => {
  const page = await signInWithProvider(service.url, "tomas");
  await getButton(page, "Sign out").click();
  await waitForTexts(page, "Continue with single sign-on");
  expect(await findPageViolations(page)).toEqual([]);
  expect(await fetchCurrentUser(page)).toMatchObject({ status: 401 });
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.getByLabel("User").waitFor();
});

test("with a role map, only mapped values grant roles, and the email must be verified", async () => {
  expect(await fetchCurrentUser(await signInWithProvider(roleMapService.url, "ana"))).toMatchObject({
    subject: "ana@bank.example",
    roles: ["auditor"],
  });
  await waitForTexts(await signInWithProvider(roleMapService.url, "unverified"), "has not verified your email address");
  await waitForTexts(await signInWithProvider(roleMapService.url, "tomas"), 'sent no "email" claim');
});

test.each([
  ["intern", "intern has none of the roles", { code: "no_role", by: "intern" }],
  ["stranger", "access_denied", { code: "sign_in_failed" }],
])("%s is rejected with a reason, and the refusal is logged", async (user, expectedText, expectedEvent) => {
  const page = await signInWithProvider(service.url, user);
  await waitForTexts(page.getByRole("alert"), expectedText);
  expect(await getLastRefusal()).toMatchObject(expectedEvent);
  expect(await fetchCurrentUser(page)).toMatchObject({ status: 401 });
});

test("a callback URL works only in the browser that started sign-in, and redirects only to the console", async () => {
  const page = await signInWithProvider(`${service.url}/console/auth/start?next=//localhost:1/`, "tomas");
  expect(await getSectionNames(page)).toEqual(["Approvals", "Policy"]);
  // Obtain an authorization code for this browser without delivering it to Warden.
  let redirectUrl = `${service.url}/console/auth/start`;
  while (!redirectUrl.includes("/auth/callback"))
    redirectUrl = (await page.request.get(redirectUrl, { maxRedirects: 0 })).headers().location!;

  const { page: otherPage } = await openTab(browser);
  await otherPage.goto(redirectUrl);
  await waitForTexts(otherPage, "did not begin at");
  await otherPage.goto(`${service.url}/console/auth/start`);
  await otherPage.goto(redirectUrl);
  await waitForTexts(otherPage, "The provider did not sign you in");
  expect(await fetchCurrentUser(otherPage)).toMatchObject({ status: 401 });
});

test("a one-time link signs in once, and its code is removed from the URL", async () => {
  const { url } = JSON.parse((await service.runCli(["console", "--json", "--subject", "root"])).stdout);
  const [{ page }, { page: secondPage }] = [await openTab(browser), await openTab(browser)];
  await page.goto(url);
  await page.waitForURL(`${service.url}/console/overview`);
  expect(await getSectionNames(page)).toEqual(SECTION_NAMES);
  await secondPage.goto(url);
  await waitForTexts(secondPage, "This sign-in link has been used");
  // The sign-in page is already open, so this link changes only the URL fragment.
  await signIn(secondPage, service, "bob", "approver");

  // Another tab of the same browser signs in as someone else.
  await signIn(await page.context().newPage(), service, "carol", "auditor");
  await page.evaluate(() => dispatchEvent(new Event("visibilitychange")));
  await waitForTexts(page.getByRole("banner"), "carol");

  await page.context().clearCookies();
  await waitForTexts(page, "Your session has ended");
});
