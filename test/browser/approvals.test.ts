import { beforeAll, describe, expect, test } from "@jest/globals";
import { createTransfer } from "../support/calls.ts";
import { BATCH_MAPPING, createBatch } from "../support/mapping.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";
import { checkPage, startConsole } from "./console.ts";
import { DESKTOP_VIEWPORT, getButton, getCard, navigateInApp, submitDialog, waitForTexts } from "./support.ts";

const POLICY_YAML = `
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
approvals: { groups: { treasury: [tomas, ingrid], legal: [lena] }, max_pending_per_agent: 200 }
tools:
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00, EUR 1000.00]
    approvers:
      - { above: [USD 5000.00, EUR 5000.00], count: 2, groups: [treasury] }
    budgets:
      - { per: [agent], window: 1h, value: [USD 9000.00, EUR 9000.00] }
  contracts.sign:
    { surface: payments, tier: high_impact, scope: payments.initiate, args: { type: object }, approvers: [{ count: 1, groups: [legal] }] }
  payouts.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    approval_above: [USD 1000.00]
    ${BATCH_MAPPING}
`;

const { service, page, openPageAs } = await startConsole(startService({ policy: createPolicyDirectory(POLICY_YAML) }));

const readApproval = (id: string) => service.callApi("approver", "GET", `/v1/approvals/${id}`);
const submitVote = (subject: string, id: string, type: string, comment?: string) =>
  service.sendRequest("POST", `/v1/approvals/${id}/${type}`, service.getToken("approver", subject), { comment });

function createPayment(amount: string, args: Record<string, unknown>, payee: object) {
  const call = createTransfer(amount, args);
  return { ...call, facts: { ...call.facts, payee: { exists: true, ...payee } } };
}

describe.each([
  ["desktop", DESKTOP_VIEWPORT],
  ["phone", { width: 320, height: 568 }],
])("at %s width", (device, viewport) => {
  beforeAll(() => openPageAs("tomas", ["approver"], "policy", viewport));

  const getIdentity = (name: string) => ({ agent: `${name}-${device}` });
  const requestApproval = async (call: object, name: string): Promise<string> =>
    (await service.decide(call, getIdentity(name))).approval.id;
  const getDetail = () => page.getByRole("article");
  const getRows = () => page.getByRole("region", { name: "Inbox" }).getByRole("listitem");

  async function openApproval(id: string, ...expectedTexts: string[]) {
    await navigateInApp(page, `approvals/${id}`);
    await waitForTexts(getDetail(), ...expectedTexts);
  }

  test("searches, filters and sorts through the URL, and keeps its position after a vote", async () => {
    const ids = await Promise.all(
      Array.from({ length: 60 }, (_, index) =>
        requestApproval(createPayment(`${2000 + index}.00`, {}, { name: `Vendor ${index} Müller` }), "volume"),
      ),
    );
    await navigateInApp(page, `approvals?agent=volume-${device}`);
    await waitForTexts(page, "60 calls");
    await page.keyboard.press("/");
    await page.keyboard.insertText("muller 2,041.00");
    await waitUntil(async () => (await getRows().count()) === 1);
    await getButton(page, "Clear").click();
    await getButton(page, "Filters").click();
    await page.getByLabel("Agent", { exact: true }).selectOption(`volume-${device}`);
    await page.getByLabel("Least amount").fill("2,002");
    await waitForTexts(page, "58 calls");
    await page.getByLabel("Sort").selectOption("Largest first");
    await page.waitForURL(/sort=largest/);
    await openPageAs("tomas", ["approver"], `approvals${new URL(page.url()).search}`, viewport);
    await waitForTexts(page, "58 calls");
    await waitForTexts(getRows().first(), "2,059.00");
    await checkPage(page, "inbox");

    await getButton(page, "Show more").click();
    await getRows()
      .getByRole("link", { name: /2,006.00/ })
      .click();
    await waitForTexts(getDetail(), "2,006.00");
    await page.keyboard.press("a");
    await submitDialog(page, "Confirm approval", {});
    await page.getByRole("link", { name: "Next" }).click();
    await page.waitForURL(`**/${ids[5]}?*`);
    for (const [key, index] of [
      ["j", 4],
      ["j", 3],
      ["k", 4],
    ] as const) {
      await page.keyboard.press(key);
      await getDetail()
        .getByRole("heading", { name: `USD 2,00${index}.00` })
        .waitFor();
    }
    if (device === "phone") await getDetail().getByRole("link", { name: "Approvals" }).click();
    const row = getRows().filter({ hasText: "2,004.00" });
    await waitUntil(async () => {
      const box = await row.boundingBox();
      return box !== null && box.y >= 0 && box.y < viewport.height;
    });
  }, 120_000);

  test("approves several calls, with the total of each currency and a result for each call", async () => {
    const calls = [
      createTransfer("1100.10"),
      createTransfer("1200.25"),
      createTransfer("1300.00", { currency: "EUR" }),
    ];
    const ids = await Promise.all(calls.map((call) => requestApproval(call, "bulk")));
    await navigateInApp(page, `approvals?agent=bulk-${device}`);
    await page.getByLabel("Select all 3 shown").check();
    await getButton(page, "Approve selected").click();
    await waitForTexts(page.getByRole("dialog"), "USD 2,300.35", "EUR 1,300.00");
    await checkPage(page, "bulk");
    await submitVote("ingrid", ids[0]!, "reject");
    await getButton(page, "Approve 3 calls").click();
    await waitForTexts(page.getByRole("dialog", { name: "Results" }), "2 of 3 votes recorded", "already rejected");
    await checkPage(page, "bulk-results");
    await getButton(page, "Close").click();
    const approvals = await Promise.all(ids.map(readApproval));
    expect(approvals.map(({ state }) => state)).toEqual(["rejected", "approved", "approved"]);
  });

  test("rejects several calls with one comment, and records an event for each", async () => {
    const calls = ["1400.00", "1450.00", "1475.00"].map((amount) => createTransfer(amount));
    const ids = await Array.fromAsync(calls, (call) => requestApproval(call, "bulk-reject"));
    await navigateInApp(page, `approvals?agent=bulk-reject-${device}`);
    for (const amount of ["1,400.00", "1,475.00"]) await page.getByRole("checkbox", { name: amount }).check();
    await getButton(page, "Reject selected").click();
    await waitForTexts(page.getByRole("dialog"), "USD 2,875.00");
    await checkPage(page, "bulk-reject");
    await page.getByLabel("Comment").fill("No order");
    await getButton(page, "Reject 2 calls").click();
    await waitForTexts(page.getByRole("dialog", { name: "Results" }), "2 of 2 votes recorded");
    await getButton(page, "Close").click();
    const { items } = await service.callApi("auditor", "GET", "/v1/audit/search?type=approval&limit=2");
    expect(items.map(({ approval, act, by, comment }: any) => [approval, act, by, comment]).sort()).toEqual(
      [ids[0], ids[2]].sort().map((id) => [id, "reject", "tomas", "No order"]),
    );
    expect((await readApproval(ids[1]!)).state).toBe("pending");
  });

  test("selects and rejects with the keyboard, and offers no next call after the last", async () => {
    const [oldest, newest] = await Array.fromAsync(["1010.00", "1020.00"], (amount) =>
      requestApproval(createTransfer(amount), "last"),
    );
    await navigateInApp(page, `approvals/${oldest}?agent=last-${device}`);
    await waitForTexts(getDetail(), "USD 1,010.00", "would be allowed now");
    await page.locator(`#${newest}`).waitFor({ state: "attached" });
    await page.keyboard.press("x");
    await page.getByText("1 selected").waitFor({ state: "attached" });
    await page.keyboard.press("r");
    await submitDialog(page, "Confirm rejection", {});
    await waitForTexts(getDetail(), "Rejected by tomas");
    await page.locator(`#${oldest}`).waitFor({ state: "detached" });
    expect(await page.getByRole("link", { name: "Next" }).count()).toBe(0);
  });

  test("lists the payments of a batch", async () => {
    const batch = createBatch([
      { amount: "900.00", invoice: `A-${device}` },
      { amount: "800.00", invoice: `B-${device}` },
    ]);
    const id = await requestApproval({ tool: "payouts.create", idempotency_key: "batch", ...batch }, "batch");
    await openApproval(id, "USD 1,700.00", "in a batch of 2 payments", "would be allowed now");
    await waitForTexts(getCard(page, "Payments in this batch"), "Supplier ACCT1001", "USD 800.00");
    await checkPage(page, "batch");
  });

  test("says what would happen now, with current limits and payments", async () => {
    const to = device === "phone" ? "GB29NWBK60161331926819" : "DE89370400440532013000";
    const id = await requestApproval(createTransfer("4500.00", { to }), "spender");
    await openApproval(id, "would be allowed now", "No earlier payment");
    await navigateInApp(page, "policy");
    await service.decide(createTransfer("100.00", { to: to.replace(/(.{4})/g, "$1-") }), getIdentity("spender"));
    await openApproval(id, "USD 100.00 of USD 9,000.00");
    await waitForTexts(getCard(page, "Recent payments to this payee"), "USD 100.00");

    await navigateInApp(page, "policy");
    for (let index = 0; index < 5; index++) await service.decide(createTransfer("950.00"), getIdentity("spender"));
    await service.callApi("admin", "POST", "/v1/stops", { ...getIdentity("spender"), reason: "Audit" });
    await openApproval(id, "Even if approved, this call would be denied now", "exceed the budget", "is stopped");
    await getButton(page, "Approve").click();
    await waitForTexts(page.getByRole("dialog"), "would be denied now");
    await checkPage(page, "denied");
    await getButton(page, "Cancel").click();
  });

  test("shows changed payee details side by side, and an earlier rejection of the payment", async () => {
    const payee = { id: `V-${device}`, name: `Kestrel ${device}` };
    await service.decide(createPayment("50.00", { to: `OLD${device}` }, payee), getIdentity("changed"));
    const args = { to: `NEW${device}`, invoice: "INV-77" };
    const first = await requestApproval(createPayment("60.00", args, payee), "changed");
    await submitVote("ingrid", first, "reject", "The supplier denies it");
    const second = await requestApproval(createPayment("60.00", args, payee), "changed");
    await openApproval(second, "ingrid rejected a matching payment", "The supplier denies it");
    const cells = getCard(page, "Changed payee details")
      .getByRole("row", { name: /Account paid/ })
      .getByRole("cell");
    expect(await cells.allTextContents()).toEqual([`OLD${device}`.toUpperCase(), `NEW${device}`.toUpperCase()]);
    await checkPage(page, "changed-payee");
  });

  test("says who is still needed, and why the user cannot approve", async () => {
    await openApproval(await requestApproval(createTransfer("6000.00"), "quorum"), "2 approvers of treasury");
    await getButton(page, "Approve").click();
    await submitDialog(page, "Confirm approval", {});
    await waitForTexts(getDetail(), "It still needs 1 approver of treasury");
    expect(await getButton(page, "Approve").count()).toBe(0);
    await checkPage(page, "quorum");

    const contract = await requestApproval({ tool: "contracts.sign", args: {}, idempotency_key: "sign" }, "quorum");
    await openApproval(contract, "You cannot approve this call. This call needs a member of: legal.");
    await checkPage(page, "not-an-approver");
    expect(
      await getDetail()
        .getByRole("button", { name: /Approve|Reject/ })
        .count(),
    ).toBe(0);
  });

  test("ignores a double tap, and cannot be cancelled while the vote is being sent", async () => {
    const id = await requestApproval(createTransfer("1234.00"), "tap");
    await openApproval(id, "would be allowed now");
    await page.evaluate("window.keepsInputDelays = true");
    // Both clicks run in the page, so that a loaded machine cannot lengthen the interval.
    await getButton(page, "Approve").evaluate(async (button: HTMLElement) => {
      button.click();
      await new Promise(requestAnimationFrame);
      document.querySelector<HTMLElement>("dialog .primary")!.click();
    });
    await getButton(page, "Cancel").click();
    expect((await readApproval(id)).state).toBe("pending");
    await page.evaluate("window.keepsInputDelays = false");

    const release = Promise.withResolvers<void>();
    await page.route("**/approve", (route) => release.promise.then(() => route.continue()), { times: 1 });
    await getButton(page, "Approve").click();
    await getButton(page, "Confirm approval").click();
    await waitForTexts(page, "can no longer be cancelled");
    expect(await getButton(page, "Cancel").isDisabled()).toBe(true);
    for (let index = 0; index < 3; index++) await page.keyboard.press("Escape");
    await waitForTexts(page.getByRole("dialog"), "can no longer be cancelled");
    release.resolve();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    await waitForTexts(getDetail(), "Approved by tomas");
  });

  test("gives the real cause of a replacement", async () => {
    const call = createPayment("1500.00", {}, { name: "First Name Ltd" });
    const renamed = await requestApproval(call, "replaced");
    await requestApproval(
      { ...call, facts: { ...call.facts, payee: { exists: true, name: "Other Ltd" } } },
      "replaced",
    );
    await openApproval(renamed, "Replaced because the payee's details changed", "Open the new request");

    const other = createTransfer("1600.00");
    const voided = await requestApproval(other, "replaced");
    await submitVote(`leaver-${device}`, voided, "approve");
    await service.callApi("admin", "POST", "/v1/stops", { principal: `leaver-${device}`, reason: "Left" });
    await requestApproval(other, "replaced");
    await openApproval(voided, "Replaced because a vote no longer counted");

    const third = createTransfer("1700.00");
    const outdated = await requestApproval(third, "replaced");
    await submitVote("ingrid", outdated, "approve");
    await service.decide(createTransfer("9500.00"), getIdentity("replaced"));
    await requestApproval(third, "replaced");
    await openApproval(outdated, "Replaced because a new reason for review appeared", "budget");
    await checkPage(page, "replaced");
  });
});
