// Regenerates the manual's screenshots: npx vite build && node test/browser/screenshots.ts
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createTransfer } from "../support/calls.ts";
import { startPostgres } from "../support/postgres.ts";
import { ROOT } from "../support/root.ts";
import { createPendingPayment, startServiceWithHistory } from "./fixtures.ts";
import { launchBrowser, navigateInApp, openTab, signIn, switchUser, waitForPageLoad, waitForTexts } from "./support.ts";

const OTHER_PAYMENTS = [
  ["Larch Software Ltd", "1980.00", "USD", "payables-emea", "bruno"],
  ["Harbor Catering SARL", "1315.40", "EUR", "payables-emea", "chen"],
  ["Kestrel Printing Ltd", "3120.00", "USD", "payables-us", "dara"],
  ["Juniper Timber AB", "2475.90", "EUR", "payables-emea", "bruno"],
  ["Flint Optics Inc.", "1499.00", "USD", "payables-us", "emeka"],
] as const;

await using resources = new AsyncDisposableStack();
const postgres = await startPostgres();
resources.defer(() => postgres.stop().then(() => rmSync(postgres.home, { recursive: true })));
const service = resources.adopt(
  await startServiceWithHistory(postgres.url, postgres.home, 12_000),
  async ({ stop }) => void (await stop()),
);
const { page } = await openTab(resources.use(await launchBrowser()));

async function saveScreenshot(name: string, path: string, expectedText: string): Promise<void> {
  await navigateInApp(page, path);
  await waitForTexts(page, expectedText);
  await waitForPageLoad(page);
  await page.evaluate(() => document.fonts.ready);
  await page.screenshot({ path: join(ROOT, "docs/images", `${name}.png`) });
}

for (const [name, amount, currency, agent, principal] of OTHER_PAYMENTS) {
  const call = createTransfer(amount, { currency });
  await service.decide({ ...call, facts: { ...call.facts, payee: { exists: true, name } } }, { agent, principal });
}
const { call, identity, decision } = await createPendingPayment(service, "Freight, Hamburg to Felixstowe");
await signIn(page, service, "tomas", "approver", "auditor");
await saveScreenshot("console", `approvals/${decision.approval.id}`, "would be allowed now");

const votePath = `/v1/approvals/${decision.approval.id}/approve`;
await service.sendRequest("POST", votePath, service.getToken("approver", "tomas"), { comment: "Matches PO-7741" });
const allow = await service.decide(call, identity);
await service.reportResult(allow.id, "succeeded", "LED-20418");
await switchUser(page, service, "ana", "auditor");
await saveScreenshot("console-overview", "overview", "Week of");
await saveScreenshot("console-decision", `decisions/${allow.id}`, "Verified");
