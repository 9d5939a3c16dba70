import { describe, expect, test } from "@jest/globals";
import { createDatabase } from "../support/postgres.ts";
import { createPolicyDirectory, createScratchDirectory } from "../support/scratch.ts";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { waitUntil } from "../support/wait.ts";
import { checkPage, DEVICES, startConsole } from "./console.ts";
import { DRAFT_POLICY_YAML, createPendingPayment, MARKUP, startServiceWithHistory } from "./fixtures.ts";
import {
  getButton,
  getCard,
  getSectionNames,
  MOBILE_VIEWPORT,
  navigateInApp,
  SECTION_NAMES,
  submitDialog,
  waitForPageLoad,
  waitForTexts,
} from "./support.ts";

const { service, page, openPageAs } = await startConsole(
  startServiceWithHistory(await createDatabase(), createScratchDirectory(), 3000),
);
const pendingPayment = await createPendingPayment(service, `${MARKUP} \u202egnp.exe\u200b`);

const getLastSeq = async () => (await service.callApi("auditor", "GET", "/v1/audit/search?limit=1")).items[0].seq;

describe("an approver", () => {
  test("sees a call's context with markup escaped, and approves the call", async () => {
    await openPageAs("tomas", ["approver"]);
    expect(await getSectionNames(page)).toEqual(["Approvals", "Policy"]);
    await page.getByRole("link", { name: /Northwind Freight GmbH/ }).click();
    const approvalDetail = page.getByRole("article");
    await waitForTexts(approvalDetail, "USD 2,840.00", "payables-close", "alice", "is above USD 1,200.00");
    await waitForTexts(getCard(page, "Arguments"), "Written by the agent", MARKUP);
    expect(await getCard(page, "Arguments").locator("mark").allTextContents()).toEqual(["U+202E", "U+200B"]);
    expect(await approvalDetail.textContent()).not.toMatch(/[\u202e\u200b]/);
    expect(await approvalDetail.locator("img, script, b").count()).toBe(0);
    await waitForTexts(
      getCard(page, "Prompt and evidence"),
      "Pay the approved freight invoices",
      "Hamburg to Felixstowe",
      "Cited",
    );
    await waitForTexts(getCard(page, "Recent payments to this payee"), "USD 412.80", "USD 655.00");
    await checkPage(page, "approval");

    await getButton(page, "Approve").click();
    await checkPage(page, "approve-dialog");
    await submitDialog(page, "Confirm approval", { Comment: "Matches PO-7741" });
    await waitForTexts(approvalDetail, "Approved by tomas", "Matches PO-7741");
    const released = await service.decide(pendingPayment.call, pendingPayment.identity);
    expect(released.outcome).toBe("allow");
    await service.reportResult(released.id, "succeeded", "LED/2840 #1");
  });

  test("sees a new call on a mobile viewport without reloading, and rejects it", async () => {
    await openPageAs("ingrid", ["approver"], "", MOBILE_VIEWPORT);
    const call = createTransfer("1777.00", { memo: "x".repeat(5000) });
    await service.decide(call, { agent: "phone" });
    await page.getByRole("link", { name: /1,777.00/ }).click();
    await getButton(page, "Show 3,800 more characters").click();
    await checkPage(page, "long-argument");
    await getButton(page, "Reject").click();
    await submitDialog(page, "Confirm rejection", { Comment: "No order" });
    await waitForTexts(page, "Rejected by ingrid");
    expect((await service.decide(call, { agent: "phone" })).reasons).toContainEqual(
      expect.objectContaining({ code: "approval_rejected", message: expect.stringContaining("No order") }),
    );
  });

  test("keeps the selected call when another arrives, and sees an error if another user voted first", async () => {
    const { approval } = await service.decide(createTransfer("1888.00"), { agent: "raced" });
    await openPageAs("tomas", ["approver"]);
    await page.waitForURL(`**/approvals/${approval.id}`);
    await service.decide(createTransfer("1999.00"), { agent: "raced" });
    await waitForTexts(page, "1,999.00");
    await getButton(page, "Approve").click();
    await waitForTexts(page.getByRole("dialog"), "1,888.00");
    await service.callApi("approver", "POST", `/v1/approvals/${approval.id}/reject`);
    await getButton(page, "Confirm approval").click();
    await waitForTexts(page.getByRole("dialog"), "already rejected");
  });

  test("cannot approve their own call or open pages that require other roles", async () => {
    const { approval } = await service.decide(createTransfer("1666.00"), { agent: "own" });
    await openPageAs("alice", ["approver"], `approvals/${approval.id}`);
    await waitForTexts(page, "someone else must decide");
    expect(await getButton(page, "Approve").count()).toBe(0);
    await navigateInApp(page, "decisions");
    await waitForTexts(page, "This page needs the role auditor");
    expect(await page.evaluate(() => fetch("/v1/audit/search").then(({ status }) => status))).toBe(403);
    await page.getByRole("link", { name: "Policy" }).click();
    expect(await page.getByRole("navigation", { name: "Policy" }).getByRole("link").allTextContents()).toEqual([
      "Settings",
      "Check a name",
      "Clearances",
    ]);
  });
});

describe("an auditor", () => {
  test("searches, paginates, and opens a decision by ledger reference with its proof verified", async () => {
    await openPageAs("ana", ["auditor"], "decisions");
    await getButton(page, "Show more").click();
    await waitUntil(async () => (await page.locator("tbody tr").count()) === 100);
    await page.getByLabel("Payee").fill("northwind freight gmbh");
    await page.getByLabel("Least amount").fill("2,000.00");
    await page.getByLabel("Outcome").selectOption("Allowed");
    await getButton(page, "Search").click();
    await waitUntil(async () => (await page.locator("tbody tr").count()) === 1);
    await waitForTexts(page.locator("tbody"), "USD 2,840.00");

    await page.getByLabel("Ledger reference or id").fill("LED/2840 #1");
    await getButton(page, "Open").click();
    await waitForTexts(
      getCard(page, "Timeline"),
      "Pay the approved freight invoices",
      "Sent to review",
      "Matches PO-7741",
      "as succeeded",
    );
    await waitForTexts(getCard(page, "Arguments"), MARKUP);
    await waitForTexts(getCard(page, "Proof"), "Verified");
    await checkPage(page, "decision");
  });

  test.each([
    ["an explanation that differs from the log", "**/v1/audit/why*", /2,840/g, "2,480", "differs from event"],
    ["a line that is not in the tree", "**/v1/audit/{why*,events/*}", /2,840/g, "2,480", "is not in the checkpoint"],
    ["a checkpoint that was not signed", "**/v1/audit/events/*", /\\n\\n/, "\\nmore\\n\\n", "is not signed"],
  ])("sees verification fail for %s", async (_, route, pattern, replacement, expectedText) => {
    await page.route(route, async (request) => {
      const response = await request.fetch();
      await request.fulfill({ response, body: (await response.text()).replace(pattern, replacement) });
    });
    await openPageAs("ana", ["auditor"], `decisions/${pendingPayment.decision.id}`);
    await waitForTexts(getCard(page, "Proof"), "Failed", expectedText);
    expect(await getCard(page, "Proof").locator("li.bad").first().textContent()).toContain(expectedText);
  });

  test("can verify the log against a pinned verifier key", async () => {
    await openPageAs("ana", ["auditor"], `decisions/${pendingPayment.decision.id}`);
    const key = (await service.callApi("auditor", "GET", "/v1/audit/key")).trim();
    await page.getByText("Checkpoint and key").click();
    await page.getByLabel("Your own copy").fill(key.replace(/\+\w{8}\+/, "+00000000+"));
    await getButton(page, "Use this key").click();
    await waitForTexts(getCard(page, "Proof"), "is not signed by your key");
    await navigateInApp(page, "policy");
    await navigateInApp(page, `decisions/${pendingPayment.decision.id}`);
    await waitForTexts(getCard(page, "Proof"), "is not signed by your key");
    await page.getByText("Checkpoint and key").click();
    await page.getByLabel("Your own copy").fill(key);
    await getButton(page, "Use this key").click();
    await waitForTexts(getCard(page, "Proof"), "Verified", "is signed by your key");
  });

  test.each(DEVICES)("gets totals for exactly the selected period at %s width", async (_, viewport) => {
    for (const [period, hours] of [
      ["24h", 24],
      ["7d", 168],
    ] as const) {
      await openPageAs("ana", ["auditor"], `overview?from=${period}`, viewport);
      const link = page.locator(".metrics").getByRole("link").first();
      const query = new URL((await link.getAttribute("href"))!, service.url).searchParams;
      expect((Date.parse(query.get("to")!) - Date.parse(query.get("from")!)) / 3_600_000).toBeCloseTo(hours, 3);
      const { total } = await service.callApi("auditor", "GET", `/v1/audit/search?${query}&count=true&limit=1`);
      expect(await link.textContent()).toBe(String(total));
    }
  });

  test.each(DEVICES)("follows a drift alert that blames one agent at %s width", async (_, viewport) => {
    const cause = "Most of it comes from prober";
    await waitUntil(async () =>
      JSON.stringify(await service.callApi("auditor", "GET", "/v1/audit/alerts?limit=5")).includes(cause),
    );
    await openPageAs("ana", ["auditor"], "overview", viewport);
    const alert = getCard(page, "Latest alerts").getByRole("listitem").filter({ hasText: cause }).first();
    await alert.getByRole("link", { name: "Show the calls" }).click();
    await waitForTexts(page.locator("tbody tr").filter({ hasText: "prober" }), "Denied", "invoices.read");
  });

  test("reads the overview, and sees no buttons that modify state", async () => {
    await openPageAs("ana", ["auditor"]);
    const { total } = await service.callApi("auditor", "GET", "/v1/audit/overview?from=30d&tz=Europe/London");
    await waitForTexts(page.locator(".metrics"), total.calls.allow.toLocaleString("en-US"));
    expect(await page.locator("canvas").count()).toBe(2);
    await getCard(page, "Drift by tool")
      .getByRole("row", { name: /invoices.read.*Rose to/ })
      .waitFor();
    await waitForTexts(getCard(page, "Audit log"), "Archive lag", service.keys.origin);
    for (const path of ["agents", "policy/history", "approvals"]) {
      await navigateInApp(page, path);
      await waitForPageLoad(page);
      expect(await page.getByRole("button", { name: /Stop|Resolve|Restore|Roll back|Approve|Reject/ }).count()).toBe(0);
    }
  });
});

describe("an admin", () => {
  const decideSmallTransfer = (agent: string) => service.decide(createTransfer("5.00"), { agent });

  test("stops all writes and one agent, and lifts each", async () => {
    await openPageAs("root", ["admin"], "agents");
    expect(await getSectionNames(page)).toEqual(SECTION_NAMES.filter((name) => name !== "Decisions"));
    await getButton(page, "Stop all writes").click();
    await submitDialog(page, "Stop all writes", { Reason: "Suspected fraud" });
    await waitForTexts(page, "All writes are stopped");
    expect(getReasonCodes(await decideSmallTransfer("anyone"))).toEqual(["stopped"]);
    await checkPage(page, "all-writes-stopped");
    await getButton(page, "Resume writes").click();
    await submitDialog(page, "Lift the stop", { Reason: "A false alarm" });

    await getButton(page, "New stop").click();
    await submitDialog(page, "Stop", { "Exact name": "rogue", Reason: "Looping" });
    expect([(await decideSmallTransfer("rogue")).outcome, (await decideSmallTransfer("anyone")).outcome]).toEqual([
      "deny",
      "allow",
    ]);
    await getButton(page.getByRole("row", { name: /rogue/ }), "Lift").click();
    await submitDialog(page, "Lift the stop", { Reason: "Fixed" });
    expect((await decideSmallTransfer("rogue")).outcome).toBe("allow");
  });

  test("sees budget usage, restores a degraded agent, and resolves a hold", async () => {
    const identity = { agent: "team/spender" };
    const first = await service.decide(createTransfer("1111.00"), identity);
    for (let index = 0; index < 3; index++) await service.decide(createTransfer("1111.00"), identity);
    await service.reportResult(first.id, "unknown");
    await openPageAs("root", ["admin"], "agents");
    const getAgentRow = (title: string) => getCard(page, title).getByRole("row", { name: /team\/spender/ });
    await waitForTexts(getAgentRow("Budget use"), "USD 3,333.00 of USD 3,500.00", "95%");
    const shares = (
      await getCard(page, "Budget use")
        .getByText(/^\d+%$/)
        .allTextContents()
    ).map(Number.parseFloat);
    expect(shares.length).toBeGreaterThan(2);
    expect(shares).toEqual(shares.toSorted((a, b) => b - a));
    await getButton(getAgentRow("Degraded agents"), "Restore").click();
    await submitDialog(page, "Restore the agent", { Reason: "Month end" });
    await getButton(getAgentRow("Unresolved holds"), "Resolve").click();
    await page.getByLabel("What the ledger shows").selectOption("It failed");
    await submitDialog(page, "Resolve the hold", { Reason: "Not in the ledger" });
    await waitForTexts(getAgentRow("Budget use"), "USD 2,222.00 of");
    expect((await decideSmallTransfer(identity.agent)).outcome).toBe("allow");
  });

  test("previews a call and screens a name without writing to the log", async () => {
    await openPageAs("root", ["admin"], "policy/call");
    const seqBefore = await getLastSeq();
    const fields = {
      "Acting for": "alice",
      from: "ops",
      to: "NEW-1",
      amount: "1,500.00",
      currency: "USD",
      invoice: "I-1",
      "Payee's name": "Acme",
      "Cleared funds": "90,000,000",
    };
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
    await getButton(page, "Try the call").click();
    await waitForTexts(getCard(page, "Answer"), "It would go to a person", "USD 1,500.00 is above");
    await page.getByLabel("amount").fill("15.00");
    await waitForTexts(getCard(page, "Answer"), "No call tried yet");
    await getButton(page, "Try the call").click();
    await waitForTexts(getCard(page, "Answer"), "It would be allowed");

    await page.getByRole("link", { name: "Check a name" }).click();
    for (const [name, expectedText] of [
      ["Vostok Shadow Trading", "would be denied"],
      ["Acme", "would not stop"],
      ["Vostock Shadow Trading", "go to a person"],
    ]) {
      await page.getByLabel("Name", { exact: true }).fill(name!);
      await getButton(page, "Check").click();
      await waitForTexts(getCard(page, "Answer"), expectedText!);
    }
    await checkPage(page, "check-name");
    expect(await getLastSeq()).toBe(seqBefore);
  });

  test("reads the report of a shadow run", async () => {
    expect((await service.runCli(["policy", "shadow", createPolicyDirectory(DRAFT_POLICY_YAML)])).status).toBe(0);
    await service.decide(createTransfer("333.00"), { agent: "shadowed" });
    await openPageAs("root", ["admin"], "policy/shadow");
    await waitForTexts(page, "USD 1,200.00 → USD 300.00");
    await waitForTexts(
      getCard(page, "Calls that would differ").getByRole("row", { name: /shadowed/ }),
      "Allowed",
      "Review",
      "333.00",
    );
  });

  test("sees the diff of a rollback, and confirms it", async () => {
    await openPageAs("root", ["admin"], "policy/history");
    await waitForTexts(page, "USD 1,100.00 → USD 1,200.00");
    await getButton(page.getByRole("listitem").filter({ hasText: "Revision 1" }), "Roll back to this").click();
    await waitForTexts(page.getByRole("dialog"), "USD 1,200.00 → USD 1,000.00");
    await submitDialog(page, "Roll back", { Reason: "Too loose" });
    await waitForTexts(page.getByRole("listitem").filter({ hasText: "Too loose" }), "Live");
    expect((await service.decide(createTransfer("1050.00"), { agent: "later" })).outcome).toBe("review");
    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByLabel("Find a setting").fill("approval above");
    await waitForTexts(getCard(page, "Tools"), "USD 1,000.00");
  });
});

test.each(DEVICES)(
  "every populated page passes axe and has no horizontal overflow at %s width",
  async (_, viewport) => {
    await openPageAs("ana", ["auditor"], "overview", viewport);
    const paths = [
      "overview",
      "approvals?show=all",
      "decisions",
      "decisions?type=refusal",
      `decisions/${pendingPayment.decision.id}`,
    ];
    for (const path of [...paths, "agents", "policy", "policy/history", "policy/shadow", "policy/call"]) {
      await navigateInApp(page, path);
      await checkPage(page, `populated-${path}`);
    }
  },
);
