// Times each console page and filter: node bench/console.ts [EVENTS [DIRECTORY [PATTERN]]]
// There is one pending approval for each 100 events. Run `make build` first. DIRECTORY caches the seeded database between
// runs, and PATTERN selects pages by name. WARDEN_TEST_BUILT=1 measures the build.
import { rmSync } from "node:fs";
import { loadavg } from "node:os";
import type { Page } from "playwright-core";
import { launchBrowser, openTab, waitForPageLoad, signIn } from "../test/browser/support.ts";
import { createScratchDirectory } from "../test/support/scratch.ts";
import type { TestService } from "../test/support/service.ts";
import { addBacklog } from "./support/console-backlog.ts";
import { withHistory } from "./support/seeded-history.ts";
import { computeMedian } from "./support/statistics.ts";

const EVENTS = Number(process.argv[2] ?? 1_000_000);
const directory = process.argv[3] ?? createScratchDirectory();
const namePattern = new RegExp(process.argv[4] ?? "");
const TARGET_MS = 1000;
const SAMPLES = 5;

declare const window: { openRequestCount: number; renderedAt?: Promise<number> };

interface Sample {
  /** From the navigation or the click until the page is painted and has the first response to each of its requests. */
  totalMs: number;
  slowestRequestMs: number;
  slowestRequest: string;
}

/** A path, or a path and the button that opens the dialog to measure. */
type Target = string | [path: string, button: string];

async function listTargets(service: TestService): Promise<Record<string, Target>> {
  const getJson = (path: string) => service.callApi("auditor", "GET", `/v1/${path}`);
  const { size } = await getJson("audit/status");
  const [decision] = (await getJson(`audit/search?outcome=review&limit=1&cursor=${Math.floor(size / 2)}`)).items;
  const [result] = (await getJson(`audit/search?type=result&limit=20&cursor=${Math.floor(size / 2)}`)).items.filter(
    ({ ledger_ref }: { ledger_ref?: string }) => ledger_ref,
  );
  const [approval] = (await getJson("approvals?limit=1")).items;
  const [report] = (await getJson("statements")).items;
  return {
    overview: "overview",
    "overview, 24 hours": "overview?from=24h",
    "overview, 90 days": "overview?from=90d",
    approvals: "approvals",
    "approvals, one": `approvals/${approval.id}`,
    "approvals, largest": "approvals?sort=largest",
    "approvals, search": "approvals?q=vendor+41+freight&sort=expiring",
    "approvals, filtered": "approvals?principal=chen&currency=EUR&min_amount=2000&reason=approval_required",
    "approvals, all states": "approvals?show=all&sort=largest",
    "approvals, filter values": ["approvals", "Filters"],
    decisions: "decisions",
    "decisions, all events": "decisions?type=all",
    "decisions, filtered": "decisions?outcome=deny&person=chen&min_amount=500",
    "decisions, allowed USD": "decisions?outcome=allow&currency=USD&min_amount=10&from=90d",
    "decisions, one payee": "decisions?payee=GB00-0000-0000-07&order=oldest",
    "decisions, no match": "decisions?tool=invoices.read&currency=USD",
    "one decision, with proof": `decisions/${decision.id}`,
    "one ledger reference": `decisions?ref=${result.ledger_ref}`,
    agents: "agents",
    "agents, new stop": ["agents", "New stop"],
    policy: "policy",
    "policy history": "policy/history",
    "policy shadow": "policy/shadow",
    "try a call": "policy/call",
    "check a name": "policy/name",
    clearances: "policy/clearances",
    statements: "statements",
    "statement findings": `statements/${report.id}`,
    "statement, filtered": `statements/${report.id}?kind=no_decision&state=reviewed`,
    returns: "returns",
    observe: "observe?from=90d",
    revocations: "revocations",
  };
}

/** Records when the page was last painted with no loading indicator, the time of the last click, and open requests. */
const INSTRUMENTATION = `
  new MutationObserver(() => {
    const isLoading = !document.querySelector("h1") || document.querySelector('[aria-label="Loading"]');
    if (isLoading) window.renderedAt = undefined;
    else window.renderedAt ??= new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
  }).observe(document, { childList: true, subtree: true });
  addEventListener("click", ({ timeStamp }) => (window.clickedAt = timeStamp), true);
  const sendRequest = fetch;
  window.openRequestCount = 0;
  window.fetch = (...args) => (openRequestCount++, sendRequest(...args).finally(() => setTimeout(() => openRequestCount--, 100)));`;

async function waitUntilSettled(page: Page): Promise<void> {
  await waitForPageLoad(page);
  await page.waitForFunction(() => window.openRequestCount === 0 && window.renderedAt !== undefined);
  if (await page.getByText("This could not be loaded").count()) throw new Error(`${page.url()} could not be loaded.`);
}

async function measureTarget(page: Page, baseUrl: string, target: Target): Promise<Sample> {
  const [path, button] = [target].flat();
  await page.goto(`${baseUrl}/console/${path}`, { waitUntil: "commit" });
  await waitUntilSettled(page);
  if (button) {
    await page.getByRole("button", { name: button }).click();
    await waitUntilSettled(page);
  }
  const { startMs, renderedMs, resources } = await page.evaluate<{
    startMs: number;
    renderedMs: number;
    resources: PerformanceResourceTiming[];
  }>(`renderedAt.then((renderedMs) =>
    ({ startMs: window.clickedAt ?? 0, renderedMs, resources: performance.getEntriesByType("resource").map((entry) => entry.toJSON()) }))`);
  // A repeated request is a poll.
  const requests = [...Map.groupBy(resources, ({ name }) => name).values()]
    .map(([first]) => first!)
    .filter(({ name, startTime }) => name.includes("/v1/") && startTime >= startMs);
  const slowest = requests.reduce((left, right) => (right.duration > left.duration ? right : left));
  return {
    totalMs: Math.max(renderedMs, ...requests.map(({ responseEnd }) => responseEnd)) - startMs,
    slowestRequestMs: slowest.duration,
    slowestRequest: new URL(slowest.name).pathname,
  };
}

function printRow(name: string, columns: string[], note: string): void {
  console.log(`${name.padEnd(28)}${columns.map((column) => column.padStart(10)).join("")}  ${note}`);
}

async function measureConsole(service: TestService): Promise<void> {
  await addBacklog(service, EVENTS / 100);
  await using browser = await launchBrowser();
  const { page, errors } = await openTab(browser);
  await signIn(page, service, "bench", "approver", "admin", "auditor");
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
  await page.addInitScript(INSTRUMENTATION);

  const { total } = await service.callApi("approver", "GET", "/v1/approvals?limit=1");
  const { size } = await service.callApi("auditor", "GET", "/v1/audit/status");
  console.log(`${size} events, ${total} pending approvals, no browser cache. Times are in ms.`);
  printRow("", ["median", "first", "request", "load avg"], "slowest request");
  for (const [name, target] of Object.entries(await listTargets(service)).filter(([name]) => namePattern.test(name))) {
    const samples = await Array.fromAsync({ length: SAMPLES }, () => measureTarget(page, service.url, target));
    if (errors.length > 0) throw new Error(`${name}: ${errors.join("; ")}`);
    const medianMs = computeMedian(samples.map(({ totalMs }) => totalMs));
    const times = [medianMs, samples[0]!.totalMs, computeMedian(samples.map((sample) => sample.slowestRequestMs))];
    const note = samples.at(-1)!.slowestRequest + (medianMs < TARGET_MS ? "" : "  MISSED");
    printRow(name, [...times.map((ms) => ms.toFixed(0)), loadavg()[0]!.toFixed(1)], note);
    if (medianMs >= TARGET_MS) process.exitCode = 1;
  }
}

try {
  await withHistory(directory, EVENTS, measureConsole);
} finally {
  if (process.argv[3] === undefined) rmSync(directory, { recursive: true, force: true });
}
