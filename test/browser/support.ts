import { execFileSync } from "node:child_process";
import { chromium, type Browser, type Locator, type Page } from "playwright-core";
import { DEBOUNCE_MS, INPUT_DELAY_MS } from "../../src/console/timing.ts";
import { createSignInLink } from "../../src/http/console/link.ts";
import type { ConsoleRole } from "../../src/http/console/wire.ts";
import type { TestService } from "../support/service.ts";
import { findViolations } from "./accessibility.ts";

export const DESKTOP_VIEWPORT = { width: 1440, height: 900 };
export const MOBILE_VIEWPORT = { width: 375, height: 740 };

export function launchBrowser(): Promise<Browser> {
  const lookupCommand = "command -v chromium || command -v chromium-browser || command -v google-chrome || true";
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", lookupCommand], { encoding: "utf8" }).trim();
  if (!executablePath) throw new Error("The browser tests need Chromium. Put it on PATH, or set CHROMIUM to its path.");
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // These features start renderer processes that a test never uses.
    "--disable-features=SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    // Resolve only loopback hosts, for requests from both the page and the browser itself.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  ];
  return chromium.launch({ executablePath, args });
}

export interface Tab {
  page: Page;
  /** Script errors, native dialogs, content security policy violations, and requests to non-loopback hosts. */
  errors: string[];
}

export async function openTab(browser: Browser, viewport = DESKTOP_VIEWPORT, deviceScaleFactor = 1): Promise<Tab> {
  const context = await browser.newContext({
    viewport,
    deviceScaleFactor,
    timezoneId: "Europe/London",
    reducedMotion: "reduce",
  });
  // The delays that protect a person's typing and tapping are skipped, unless a test sets `window.keepsInputDelays`.
  await context.addInitScript(`{
    const setRealTimeout = setTimeout;
    const isSkipped = (ms) => !window.keepsInputDelays && [${DEBOUNCE_MS}, ${INPUT_DELAY_MS}].includes(ms);
    window.setTimeout = (callback, ms, ...args) => setRealTimeout(callback, isSkipped(ms) ? 0 : ms, ...args);
  }`);
  const page = await context.newPage();
  page.setDefaultTimeout(30_000);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => void (errors.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  page.on("request", (request) => {
    if (!/^http:\/\/(127\.0\.0\.1|localhost):/.test(request.url())) errors.push(`request: ${request.url()}`);
  });
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      errors.push(message.text());
  });
  return { page, errors };
}

export async function signIn(page: Page, service: TestService, subject: string, ...roles: ConsoleRole[]) {
  await page.goto((await createSignInLink(service.keys, service.url, { subject, roles, groups: [] })).url);
  await page.getByRole("navigation", { name: "Sections" }).waitFor();
}

/** Gives the open console a new session without reloading it, as a sign-in in another tab would. */
export async function switchUser(page: Page, service: TestService, subject: string, ...roles: ConsoleRole[]) {
  const { url } = await createSignInLink(service.keys, service.url, { subject, roles, groups: [] });
  const body = { code: url.split("#code=")[1] };
  // The old session stays valid, so that a request in flight cannot get status 401 and end the new one.
  const { headers } = await service.sendRequest("POST", "/console/auth/session", undefined, body, {
    origin: service.url,
    "content-type": "application/json",
  });
  const [, name, value] = /^(.+?)=([^;]*)/.exec(headers["set-cookie"]![0]!)!;
  await page
    .context()
    .addCookies([{ name: name!, value: value!, url: service.url, httpOnly: true, sameSite: "Strict" }]);
  await page.evaluate(async () => {
    const previousMain = document.querySelector("main")!;
    localStorage.clear();
    dispatchEvent(new Event("visibilitychange"));
    while (previousMain.isConnected) await new Promise(requestAnimationFrame);
  });
}

/** Resolves when the page has a heading and no loading indicator. */
export async function waitForPageLoad(page: Page): Promise<void> {
  await page.waitForFunction(() => document.querySelector("h1") && !document.querySelector('[aria-label="Loading"]'));
}

/** Returns the violations of the page once it has loaded. */
export async function findPageViolations(page: Page): Promise<string[]> {
  await waitForPageLoad(page);
  return findViolations(page);
}

type Container = Page | Locator;

export const getButton = (container: Container, name: string) => container.getByRole("button", { name, exact: true });
export const getCard = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

/** What `getSectionNames` returns for a user with every role. */
export const SECTION_NAMES = "Overview Approvals Decisions Agents Policy Statements Returns Observe Revocations".split(
  " ",
);

export async function getSectionNames(page: Page): Promise<string[]> {
  const names = await page.getByRole("navigation", { name: "Sections" }).getByRole("link").allTextContents();
  return names.map((name) => name.trim().split(" ")[0]!);
}

/** Waits until each of `texts` is visible in `container`. Throws on timeout. */
export async function waitForTexts(container: Container, ...texts: string[]): Promise<void> {
  for (const text of texts) await container.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Fills `fields` in the open dialog, clicks the `submitLabel` button and waits for the dialog to close. */
export async function submitDialog(page: Page, submitLabel: string, fields: Record<string, string>): Promise<void> {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await getButton(dialog, submitLabel).click();
  await dialog.waitFor({ state: "hidden" });
}

/** Navigates to `/console/${path}` as a link would, so that the page keeps its cached responses. */
export async function navigateInApp(page: Page, path: string): Promise<void> {
  await page.evaluate(async (url) => {
    history.pushState(null, "", url);
    await new Promise(requestAnimationFrame);
  }, `/console/${path}`);
}
