import { expect, test } from "@jest/globals";
import { createTransfer } from "../support/calls.ts";
import { startService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { checkPage, startConsole } from "./console.ts";
import { findPageViolations, getButton, navigateInApp, switchUser, waitForPageLoad, waitForTexts } from "./support.ts";

const { service, page, errors, openPageAs } = await startConsole(startService());

test.each([
  [
    "overview",
    "audit/overview",
    ["No calls in this period", "No calls in the last 8 weeks", "No alert has been raised"],
  ],
  ["approvals", "approvals", ["Nothing is waiting"]],
  ["decisions", "audit/search", ["No decisions yet"]],
  ["decisions/dec_999_none", "audit/why", ["No such decision"]],
  ["agents", "holds", ["No stop is in force", "No agent is degraded", "No hold is unresolved", "No budget is in use"]],
  ["policy", "policy", ["transfers.create"]],
  ["policy/history", "policy/history", ["The first version"]],
  ["policy/shadow", "policy/shadow", ["No draft is running in shadow"]],
  ["policy/call", "policy/versions/*/settings", ["No call tried yet"]],
  ["policy/name", "policy", ["No name checked yet"]],
  ["policy/clearances", "clearances", ["No clearance has been proposed"]],
  ["statements", "statements", ["No statement has been uploaded"]],
  ["returns", "audit/returns", ["None has been recorded"]],
  ["observe", "audit/observed", ["Nothing would have been stopped"]],
  ["revocations", "audit/revocations", ["Nothing has been revoked"]],
])("%s renders its loading, error and empty states", async (path, apiPath, expectedTexts) => {
  await navigateInApp(page, "blank");
  const { promise: responseReleased, resolve: releaseResponse } = Promise.withResolvers<void>();
  await page.route(`**/v1/${apiPath}{,\\?*}`, async (route) => {
    await responseReleased;
    await route.fulfill({ status: 503, json: { code: "unavailable", detail: "The database cannot be reached." } });
  });
  await switchUser(page, service, "root", "approver", "admin", "auditor");
  await navigateInApp(page, path);
  await page.getByRole("main").getByRole("status", { name: "Loading" }).first().waitFor();
  releaseResponse();
  await waitForTexts(page.getByRole("alert"), "This could not be loaded", "The database cannot be reached.");
  await waitForPageLoad(page);
  await page.unrouteAll();
  // A page that polls may already have retried, in which case there is no button.
  await getButton(page, "Try again").evaluateAll((elements) =>
    elements.forEach((element) => (element as HTMLElement).click()),
  );
  await waitForTexts(page, ...expectedTexts);
  await checkPage(page, `empty-${path}`);
});

test("pages are compressed, and their content security policy forbids inline and external resources", async () => {
  const headers = (await page.request.get(service.url)).headers();
  expect(headers).toMatchObject({ "content-encoding": "gzip", "cache-control": "no-store" });
  const sources = headers["content-security-policy"]!.split("; ").flatMap((rule) => rule.split(" ").slice(1));
  expect(new Set(sources)).toEqual(new Set(["'none'", "'self'", "'script'"]));
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>markup</b>"))).rejects.toThrow("TrustedHTML");
  await waitUntil(() => errors.length > 0);
  expect(errors.splice(0)).toEqual([expect.stringContaining("TrustedHTML")]);
  expect((await service.sendRequest("GET", "/console/assets/none.js")).status).toBe(404);
});

test("the accessibility check reports a new text style with low contrast, and an unnamed button", async () => {
  await openPageAs("root", ["approver"], "policy/name");
  await checkPage(page, "before-defects");
  await page.evaluate(() => {
    const paragraph = Object.assign(document.createElement("p"), { textContent: "Faint" });
    paragraph.style.color = "#ddd";
    document.querySelector("main")!.append(paragraph, document.createElement("button"));
  });
  expect(await findPageViolations(page)).toEqual([
    expect.stringContaining("button-name"),
    expect.stringContaining("color-contrast"),
  ]);
});

test("the approvals page warns of stale data when the service is unreachable", async () => {
  await service.decide(createTransfer("1060.00"));
  await openPageAs("root", ["approver"], "approvals");
  await getButton(page, "Approve").click();
  await service.stop();
  await getButton(page, "Confirm approval").click();
  await waitForTexts(page.getByRole("dialog"), "Warden did not answer");
  await waitForTexts(page, "This may be out of date", "1,060.00");
});
