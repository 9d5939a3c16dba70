import { describe, expect, test } from "@jest/globals";
import { buildBundle, packBundle } from "../../src/policy/bundle/index.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import { createTransfer } from "../support/calls.ts";
import { BATCH_MAPPING, createBatch } from "../support/mapping.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { checkPage, DEVICES, startConsole } from "./console.ts";
import { getButton, getCard, navigateInApp, submitDialog, waitForTexts } from "./support.ts";

const POLICY_YAML = `
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
publishing: { second_admin: true }
tools:
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00]
    budgets: [{ per: [agent], window: 1h, value: [USD 3000.00] }]
  payouts.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    ${BATCH_MAPPING}
`;
const CUSTOM_RULE = `package custom.memo

deny contains {"code": "private_memo", "message": "The memo is private."} if input.args.memo == "private"
`;

const { service, page, openPageAs } = await startConsole(startService({ policy: createPolicyDirectory(POLICY_YAML) }));
const getDialog = () => page.getByRole("dialog");

describe.each(DEVICES)("agents at %s width", (device, viewport) => {
  const agent = `payables-${device}`;

  test("shows a hold's invoice and account, the budget that degraded an agent, and what a stop covers", async () => {
    const { id } = await service.decide(createTransfer("900.00", { invoice: `HELD-${device}` }), { agent });
    await service.reportResult(id, "unknown");
    for (let index = 0; index < 3; index++) await service.decide(createTransfer("900.00"), { agent });
    await openPageAs("root", ["admin"], "agents", viewport);
    const getRow = (title: string) => getCard(page, title).getByRole("row", { name: agent });
    await waitForTexts(getRow("Unresolved holds"), `HELD-${device}`, "OPS");
    await waitForTexts(getRow("Degraded agents"), "USD 3,000.00", "transfers.create for alice");

    const { total } = await service.callApi("auditor", "GET", "/v1/audit/search?count=true");
    await getButton(page, "New stop").click();
    await page.getByLabel("Exact name", { exact: true }).fill(`payabels-${device}`);
    await waitForTexts(page, `none of the last ${total} calls`, `known names: ${agent}`);
    expect(await getDialog().locator("datalist option").first().getAttribute("value")).toBe(agent);
    await page.getByLabel("Exact name", { exact: true }).fill(agent);
    await waitForTexts(page, `4 of the last ${total} calls`);
    await checkPage(page, "new-stop");
  });

  test("shows the invoices and the account of a batch's open payments, and resolves one", async () => {
    const invoices = [11, 22, 33, 44, 55].map((number) => `${device}-${number}`);
    const batch = createBatch(invoices.map((invoice, index) => ({ invoice, to: `${device}${index}` })));
    const call = { tool: "payouts.create", idempotency_key: "batch", ...batch };
    const { id } = await service.decide(call, { agent: `batch-${device}` });
    const items = invoices.map((_, index) => ({ status: index === 0 ? "succeeded" : "unknown" }));
    await service.callApi("tool-server", "POST", `/v1/decisions/${id}/result`, { items });
    await openPageAs("root", ["admin"], "agents", viewport);
    const row = getCard(page, "Unresolved holds").getByRole("row", { name: `batch-${device}` });
    await waitForTexts(row, invoices.slice(1, 4).join(", "), "and 1 more", "OPS", "USD 400.00");
    await checkPage(page, "agents");
    await getButton(row, "Resolve").click();
    await waitForTexts(getDialog(), `Item 4: ${invoices[4]}`);
    await checkPage(page, "resolve-batch");
    await page.getByLabel("Applies to").selectOption("Only item 1");
    await page.getByLabel("What the ledger shows").selectOption("It failed");
    await submitDialog(page, "Resolve the hold", { Reason: "Not in the ledger" });
    await waitForTexts(row, invoices.slice(2).join(", "), "USD 300.00");
  });

  test("says that the arguments of an early denial were not recorded", async () => {
    await service.callApi("admin", "POST", "/v1/stops", { agent, reason: "Looping" });
    const { id } = await service.decide(createTransfer("1.00", { memo: "x".repeat(20_000) }), { agent });
    await openPageAs("ana", ["auditor"], `decisions?agent=${agent}&reason=stopped`, viewport);
    await waitForTexts(page.locator("tbody"), "Arguments not recorded");
    await navigateInApp(page, `decisions/${id}`);
    await waitForTexts(getCard(page, "Arguments"), "were not recorded", "Fingerprint");
    expect(await getCard(page, "Arguments").textContent()).toMatch(/2\d,\d{3} bytes/);
    await checkPage(page, "early-denial");
  });
});

describe("a proposal with a list and a custom rule", () => {
  const lists = { blocked: [{ id: "B1", name: "Vostok Shadow Trading", account: "", kind: "organisation" as const }] };
  const yaml = POLICY_YAML.replace("USD 1000.00", "USD 50.00");
  const expectedDiff = ["+ Vostok Shadow Trading", '+deny contains {"code": "private_memo"'];
  const getVersion = () => page.getByRole("listitem").filter({ hasText: "Four eyes" }).first();
  let encodedBundle: string;

  async function proposeVersion(): Promise<void> {
    const source = { settings: parseSettings(yaml), yaml, lists, rego: { "memo.rego": CUSTOM_RULE } };
    encodedBundle ??= (await packBundle(await buildBundle(source))).toString("base64");
    const { version: expected } = await service.callApi("admin", "GET", "/v1/policy");
    await service.callApi("admin", "POST", "/v1/policy", { bundle: encodedBundle, reason: "Four eyes", expected });
  }

  test("is withdrawn by its author, who cannot confirm it", async () => {
    await proposeVersion();
    for (const [, viewport] of DEVICES) {
      await openPageAs("the-admin", ["admin"], "policy/history", viewport);
      await getButton(page, "Withdraw").click();
      expect(await page.locator("button", { hasText: "Review" }).count()).toBe(0);
      await waitForTexts(getDialog(), ...expectedDiff);
      await checkPage(page, "withdraw");
    }
    await submitDialog(page, "Withdraw the proposal", { Reason: "Too early" });
    await waitForTexts(getVersion(), "Withdrawn by the-admin: Too early");
    await page.getByText("waits for a second admin").waitFor({ state: "detached" });
    const { items } = await service.callApi("auditor", "GET", "/v1/audit/search?type=withdrawal");
    expect(items).toMatchObject([{ by: "the-admin", reason: "Too early" }]);
  });

  test("shows the second admin its settings, list rows and Rego, and is published", async () => {
    await proposeVersion();
    for (const [, viewport] of DEVICES) {
      await openPageAs("root", ["admin"], "policy/history", viewport);
      await checkPage(page, "proposal");
      await getButton(page, "Review").click();
      await waitForTexts(getDialog(), "USD 1,000.00 → USD 50.00", ...expectedDiff);
      await checkPage(page, "second-admin");
    }
    await submitDialog(page, "Publish", { Reason: "Agreed" });
    await waitForTexts(page, "by the-admin and root");
    expect((await service.decide(createTransfer("5.00", { memo: "private" }))).outcome).toBe("deny");
  });

  test.each(DEVICES)("has its list rows and Rego in the history at %s width", async (_, viewport) => {
    await openPageAs("ana", ["auditor"], "policy/history", viewport);
    await page.getByText("List rows and Rego").first().click();
    await waitForTexts(page, ...expectedDiff);
    await checkPage(page, "history");
  });
});

test.each(DEVICES)(
  "a clearance is proposed, dismissed, proposed and published at %s width",
  async (device, viewport) => {
    const decideNearMatch = (amount: string) => {
      const call = createTransfer(amount, { to: `NEAR${device}` });
      return service.decide({
        ...call,
        facts: { ...call.facts, payee: { exists: true, name: "Vostock Shadow Trading" } },
      });
    };
    const { approval } = await decideNearMatch("10.00");
    await service.callApi("approver", "POST", "/v1/clearances", {
      approval: approval.id,
      reason: `A guess, ${device}`,
    });
    await openPageAs("tomas", ["approver"], `approvals/${approval.id}`, viewport);
    await getButton(page, "Propose a clearance").click();
    await checkPage(page, "propose-clearance");
    await submitDialog(page, "Propose the clearance", { Reason: `Other registry number, ${device}` });
    await waitForTexts(page, "Clearance proposed");

    await openPageAs("root", ["admin"], "policy/clearances", viewport);
    const dismissedRow = page.getByRole("row", { name: `A guess, ${device}` });
    const row = page.getByRole("row", { name: `Other registry number, ${device}` });
    await waitForTexts(row, "Vostock Shadow Trading", "blocked, entry B1", "tomas");
    await checkPage(page, "clearances");
    await getButton(dismissedRow, "Dismiss").click();
    await submitDialog(page, "Dismiss the proposal", { Reason: "No evidence" });
    await dismissedRow.waitFor({ state: "detached" });
    await getButton(row, "Publish").click();
    await checkPage(page, "publish-clearance");
    await submitDialog(page, "Publish the clearance", { Reason: "Checked the registry" });
    await waitForTexts(page, "waits for a second admin");
    expect((await decideNearMatch("11.00")).outcome).toBe("review");

    const { proposal } = await service.callApi("admin", "GET", "/v1/policy");
    await service.callApi("admin", "POST", "/v1/policy/confirm", { version: proposal.version });
    expect((await decideNearMatch("12.00")).outcome).toBe("allow");
    await openPageAs("tomas", ["approver"], "policy/clearances", viewport);
    await waitForTexts(row, "Published");
  },
);
