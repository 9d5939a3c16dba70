import { afterAll, afterEach, expect } from "@jest/globals";
import type { Page } from "playwright-core";
import type { ConsoleRole } from "../../src/http/console/wire.ts";
import type { TestService } from "../support/service.ts";
import {
  DESKTOP_VIEWPORT,
  findPageViolations,
  launchBrowser,
  MOBILE_VIEWPORT,
  navigateInApp,
  openTab,
  signIn,
  switchUser,
  waitForPageLoad,
} from "./support.ts";

export const DEVICES = [
  ["desktop", DESKTOP_VIEWPORT],
  ["phone", MOBILE_VIEWPORT],
] as const;

/** Asserts that `page` has no violations. Saves it as `${name}.png` if SCREENSHOT_DIRECTORY is set. */
export async function checkPage(page: Page, name: string): Promise<void> {
  expect({ name, violations: await findPageViolations(page) }).toEqual({ name, violations: [] });
  const directory = process.env.SCREENSHOT_DIRECTORY;
  const fileName = `${name.replace(/\W+/g, "-")}-${page.viewportSize()!.width}.png`;
  if (directory) await page.screenshot({ path: `${directory}/${fileName}` });
}

/**
 * Opens the one tab that a test file uses, and registers the hooks that clean it up and stop the service. Loading the
 * console's scripts and axe into a new tab costs about 4 s of CPU time.
 */
export async function startConsole(startingService: Promise<TestService>) {
  const [service, browser] = await Promise.all([startingService, launchBrowser()]);
  afterAll(() => Promise.all([browser.close(), service.stop()]));
  const { page, errors } = await openTab(browser);
  await signIn(page, service, "first-user", "approver");
  afterEach(async () => {
    await page.unrouteAll({ behavior: "ignoreErrors" });
    expect(errors.splice(0)).toEqual([]);
  });

  /** Opens `path` in a new session, with no cached response and no stored setting. */
  async function openPageAs(subject: string, roles: ConsoleRole[], path = "", viewport = DESKTOP_VIEWPORT) {
    await navigateInApp(page, "blank");
    await page.setViewportSize(viewport);
    await switchUser(page, service, subject, ...roles);
    await navigateInApp(page, path);
    await page.getByText("There is no such page").waitFor({ state: "detached" });
    await waitForPageLoad(page);
  }
  return { service, page, errors, openPageAs };
}
