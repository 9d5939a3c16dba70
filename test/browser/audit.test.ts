import { beforeAll, describe, expect, test } from "@jest/globals";
import { BATCH_MAPPING, buildMappingYaml, createBatch } from "../support/mapping.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { checkPage, DEVICES, startConsole } from "./console.ts";
import { getButton, getCard, navigateInApp, submitDialog, waitForTexts } from "./support.ts";

const OBSERVE_UNTIL = new Date(Date.now() + 10 * 86_400_000).toISOString().slice(0, 10);
const YAML = buildMappingYaml(`${BATCH_MAPPING}
    approval_above: [USD 1000.00]
  pilot:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    observe_until: ${OBSERVE_UNTIL}
    approval_above: [USD 10.00]
    ${BATCH_MAPPING}`);
const SHARED_REF = "RUN 100%25 %41";

const { service, page, openPageAs } = await startConsole(startService({ policy: createPolicyDirectory(YAML) }));
let originalKey: string;
let redeemedId: string;
let callCount = 0;

function createCall(items: object[], tool = "pay") {
  const id = 5000 + 10 * ++callCount;
  const payouts = items.map((item, index) => ({
    to: `ACCT${id + index}`,
    invoice: `INV-${id + index}`,
    amount: `${100 + callCount}.00`,
    ...item,
  }));
  return { tool, idempotency_key: `key-${id}`, ...createBatch(payouts) };
}

async function makePayment(ledgerRef: string, items: object[] = [{}]): Promise<string> {
  const { id } = await service.decide(createCall(items), { agent: `agent-${callCount}` });
  await service.reportResult(id, "succeeded", ledgerRef);
  return id;
}

beforeAll(async () => {
  originalKey = (await service.callApi("auditor", "GET", "/v1/audit/key")).trim();
  for (let index = 0; index < 53; index++) await makePayment(SHARED_REF);
  await makePayment("IBAN-1", [{ to: "DE89370400440532013000" }]);
  await service.decide(createCall([{ amount: "77.00" }], "pilot"));

  const call = createCall([{ amount: "2000.00" }]);
  for (const run of ["monday", "tuesday"])
    await service.callApi("orchestrator", "POST", `/v1/runs/${run}/records`, {
      kind: "prompt",
      text: `Prompt of ${run}`,
    });
  const { approval } = await service.decide(call, { run: "monday" });
  await service.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, { comment: "Checked" });
  redeemedId = (await service.decide(call, { run: "tuesday" })).id;

  const oldKeyId = /^log-\w+/m.exec((await service.runCli(["keys", "list"])).stdout)![0];
  await service.runCli(["keys", "rotate", "--use", "log"]);
  await waitUntil(async () => (await service.callApi("auditor", "GET", "/v1/audit/handovers")).items.length === 2);
  expect((await service.runCli(["keys", "retire", oldKeyId])).stderr).toBe("");
  await waitUntil(async () => (await service.callApi("auditor", "GET", "/v1/audit/handovers")).items.length === 3);
});

describe.each(DEVICES)("at %s width", (name, viewport) => {
  const openPage = (path: string) => openPageAs("root", ["admin", "auditor"], path, viewport);

  test("an overview total leads to a search with the same count, and a resent allow is not added", async () => {
    const call = { ...createCall([{}]), attempt: "first" };
    await service.decide(call);
    await openPage("overview?from=24h");
    const allowed = page.locator(".metric").first();
    const [count, totals] = [await allowed.getByRole("link").textContent(), await allowed.textContent()];
    await checkPage(page, "overview");
    expect((await service.decide(call)).outcome).toBe("allow");
    await openPage("overview?from=24h");
    expect(await allowed.textContent()).toBe(totals);
    await allowed.getByRole("link").click();
    await waitForTexts(page, `${count} matches`);
    await checkPage(page, "search");
  });

  test("a drift alert leads to the suspected agent's calls", async () => {
    const rise = { tool: "pay", outcome: "review", week: "2026-03-23", agents: ["prober"], message: "The rate rose." };
    await page.route("**/v1/audit/drift", async (route) =>
      route.fulfill({ json: { ...(await (await route.fetch()).json()), rises: [rise] } }),
    );
    const alert = {
      id: "alt_1_a",
      at: new Date().toISOString(),
      kind: "drift",
      key: "drift 2026-03-23 review pay",
      message: rise.message,
    };
    await page.route("**/v1/audit/alerts*", (route) => route.fulfill({ json: { items: [alert] } }));
    await openPage("overview");
    await getCard(page, "Latest alerts").getByRole("link", { name: "Show the calls" }).click();
    expect(new URL(page.url()).search).toBe(
      "?tool=pay&outcome=review&agent=prober&from=2026-03-23&to=2026-03-29&tz=UTC",
    );
    await checkPage(page, "drift-calls");
  });

  test("search keeps every filter of a link, and finds a hyphenated IBAN", async () => {
    const query = "outcome=allow&outcome=deny&payee=de89-3704-0044-0532-0130-00&currency=USD&from=24h&tz=Asia/Tokyo";
    await openPage(`decisions?${query}`);
    await waitForTexts(page, "1 match", "Batch of 1 payment");
    await page.getByLabel("Tool", { exact: true }).fill("pay");
    await getButton(page, "Search").click();
    expect([...new URL(page.url()).searchParams].sort()).toEqual([...new URLSearchParams(`${query}&tool=pay`)].sort());
    await checkPage(page, "search-filters");
  });

  test("a ledger reference with percent signs is exact, and its decisions are paged", async () => {
    await openPage(`decisions?${new URLSearchParams({ ref: SHARED_REF })}`);
    const notice = page.getByRole("status").filter({ hasText: "Other decisions gave" });
    await getButton(notice, "Show more").click();
    await waitUntil(async () => (await notice.getByRole("link").count()) === 52);
    await checkPage(page, "shared-reference");
  });

  test("both runs are shown, and a key from before a rotation verifies them", async () => {
    await openPage(`decisions/${redeemedId}`);
    await waitForTexts(getCard(page, "Timeline"), "Prompt of monday", "Prompt of tuesday", "the-approver approved");
    await page.getByText("Checkpoint and key").click();
    await page.getByLabel("Your own copy").fill(originalKey);
    await getButton(page, "Use this key").click();
    await waitForTexts(getCard(page, "Proof"), "Verified", "your key authorized in a handover");
    await checkPage(page, "proof");
  });

  test.each([
    ["approver", "the-approver", "differs from event"],
    ["prompt", "Prompt of monday", "does not match the log"],
  ])("an altered %s fails verification", async (_, text, expectedText) => {
    await page.route("**/v1/audit/why*", async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: (await response.text()).replaceAll(text, "other") });
    });
    await openPage(`decisions/${redeemedId}`);
    await waitForTexts(getCard(page, "Proof"), "Failed", expectedText);
    await checkPage(page, "proof-failed");
  });

  test("observe mode has a banner and a report that leads to the calls", async () => {
    await openPage("agents");
    await page.getByRole("link", { name: "See which" }).click();
    await waitForTexts(getCard(page, "By reason"), "pilot", "USD 77.00");
    await checkPage(page, "observe");
    await getCard(page, "By reason").getByRole("link").first().click();
    await waitForTexts(getCard(page, "Newest first"), "1 match", "Would hold");
    await checkPage(page, "observed-calls");
  });

  test("a return of one item and a correction are recorded and listed", async () => {
    const id = await makePayment(`RET-${name}`, [{ amount: "11.00" }, { amount: "12.00" }]);
    await openPage(`decisions/${id}`);
    await getButton(page, "Record a return").click();
    await submitDialog(page, "Record the return", { Item: "1", Reason: `Account closed, ${name}` });
    await waitForTexts(getCard(page, "Payments in this batch"), "Returned", "Succeeded");
    await navigateInApp(page, "returns");
    await getButton(page, "Correct a result").click();
    await page.getByLabel("What the ledger shows").selectOption("failed");
    await submitDialog(page, "Correct the result", { "Decision id": id, Item: "0", Reason: `Never booked, ${name}` });
    await waitForTexts(page.getByRole("row", { name: `Account closed, ${name}` }), "Returned", "USD 12.00");
    await waitForTexts(page.getByRole("row", { name: `Never booked, ${name}` }), "Failed", "USD 11.00");
    await checkPage(page, "returns");
  });

  test("revoking a subject refuses its token", async () => {
    const token = await service.getToken("auditor", `leaver-${name}`);
    await openPage("revocations");
    await getButton(page, "Revoke access").click();
    await submitDialog(page, "Revoke", { Subject: `leaver-${name}`, Reason: "Left" });
    await waitForTexts(page.locator("tbody"), `leaver-${name}`);
    expect((await service.sendRequest("GET", "/v1/me", token)).body.code).toBe("token_revoked");
    await checkPage(page, "revocations");
  });

  test("statement findings are filtered and reviewed", async () => {
    await openPage("statements");
    const csv = `date,reference,payee,amount,currency\n2026-03-02,X-${name},Stranger Ltd,-987.65,USD\n2026-03-02,Y-${name},Other Ltd,-5.43,USD\n`;
    await page
      .getByLabel("Statement file")
      .setInputFiles({ name: "march.csv", mimeType: "text/csv", buffer: Buffer.from(csv) });
    await checkPage(page, "statements");
    await getButton(page, "Reconcile").click();
    await waitForTexts(page, "2 open of 2 findings", "USD 987.65");
    await page.getByLabel("Kind").selectOption("no_decision");
    await getButton(page, "Mark as reviewed").first().click();
    await submitDialog(page, "Save", { Note: "A manual payment" });
    await waitForTexts(page, "1 open of 2 findings");
    await page.getByLabel("State", { exact: true }).selectOption("reviewed");
    await waitForTexts(page.locator(".findings"), "A manual payment", "USD 987.65");
    expect(await page.locator(".findings > li").count()).toBe(1);
    await checkPage(page, "findings");
  });
});
