import { afterAll, describe, expect, test } from "@jest/globals";
import { startReceiver } from "../support/receiver.ts";
import { createPolicyDirectory, writeYamlFile } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { checkPage, DEVICES, startConsole } from "./console.ts";
import { getButton, getCard, waitForTexts } from "./support.ts";

const MAPPING = "{ amount: /amount, unit: major, currency: /currency, account: /from, payee: /to/iban }";
const POLICY_YAML = `
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
tools:
  direct.pay:
    surface: payments
    tier: write
    scope: payments.initiate
    args: &args
      type: object
      required: [from, to, amount, currency]
      properties:
        from: { type: string }
        to: { type: object, required: [iban], properties: { iban: { type: string } } }
        amount: { anyOf: [{ type: string }, { type: number }] }
        currency: { enum: [USD, EUR] }
        priority: { enum: [1, 2] }
        copies: { anyOf: [{ type: integer }, { type: "null" }] }
        urgent: { type: boolean }
    payment: ${MAPPING}
    approval_above: [USD 1000.00, EUR 1000.00]
  sourced.pay: { surface: payments, tier: write, scope: payments.initiate, args: *args, payment: ${MAPPING}, approval_above: [USD 1000.00] }
`;

const ledger = await startReceiver();
afterAll(() => ledger.close());
const createSource = (fact: string) => ({
  fact,
  tools: ["sourced.pay"],
  cache: 0,
  http: { url: `${ledger.url}/${fact}/{${fact}}` },
});
const env = {
  WARDEN_SOURCES: writeYamlFile({ sources: { ledger: createSource("account"), payees: createSource("payee") } }),
};
const { service, page, openPageAs } = await startConsole(
  startService({ policy: createPolicyDirectory(POLICY_YAML), env }),
);

const getField = (label: string) => page.getByLabel(label, { exact: true });
const getAnswer = () => getCard(page, "Answer");

async function fillFields(values: Record<string, string>): Promise<void> {
  for (const [label, value] of Object.entries(values)) await getField(label).fill(value);
}

/** Submits the form, waits for `expectedTexts` in the answer, and returns the body of the request. */
async function submitPreview(...expectedTexts: string[]): Promise<any> {
  const [request] = await Promise.all([
    page.waitForRequest("**/v1/policy/preview"),
    getButton(page, "Try the call").click(),
  ]);
  await waitForTexts(getAnswer(), ...expectedTexts);
  return request.postDataJSON();
}

describe.each(DEVICES)("at %s width", (device, viewport) => {
  async function openForm(tool: string): Promise<void> {
    await openPageAs("root", ["admin"], "policy/call", viewport);
    await getField("Tool").selectOption(tool);
    await fillFields({ "Acting for": "alice", from: "ops", "to.iban": "DE89370400440532013000", amount: "1,250.50" });
    await getField("currency").selectOption("USD");
  }

  test("sends anyOf, enum and nested arguments with their types, and merges nested facts", async () => {
    await openForm("direct.pay");
    await fillFields({ copies: "1,200", "Payee's name": "Acme", "Cleared funds": "90,000.00" });
    await getField("priority").selectOption("2");
    await getField("urgent").selectOption("false");
    await page.getByText("More, as JSON").click();
    await fillFields({ "Other facts": '{"payee": {"details": {"bank": "Nord"}}}' });
    const { args, facts } = await submitPreview("It would go to a person", "USD 1,250.50 is above");
    const to = { iban: "DE89370400440532013000" };
    expect(args).toEqual({
      from: "ops",
      to,
      amount: "1250.50",
      currency: "USD",
      priority: 2,
      copies: 1200,
      urgent: false,
    });
    expect(facts).toEqual({
      account: { currency: "USD", cleared: "90000.00" },
      payee: { exists: true, name: "Acme", details: { bank: "Nord" } },
    });
    await checkPage(page, "try-a-call");

    await fillFields({ copies: "null", amount: "12,50" });
    expect((await submitPreview("It would be denied")).args).toMatchObject({ copies: null, amount: "12,50" });
    await fillFields({ copies: "many" });
    await getButton(page, "Try the call").click();
    await waitForTexts(getAnswer(), "copies must be a number");
  });

  test("drops an answer when the input changes, also one that is still on its way", async () => {
    await openForm("direct.pay");
    await fillFields({ "Payee's name": "Acme", "Cleared funds": "90,000" });
    await submitPreview("It would go to a person");
    await getField("currency").selectOption("EUR");
    await waitForTexts(getAnswer(), "No call tried yet");

    const release = Promise.withResolvers<void>();
    await page.route("**/v1/policy/preview", (route) => release.promise.then(() => route.continue()), { times: 1 });
    await submitPreview();
    await fillFields({ amount: "5" });
    const response = page.waitForResponse("**/v1/policy/preview");
    release.resolve();
    await (await response).finished();
    await page.evaluate(() => new Promise((resolve) => requestIdleCallback(resolve)));
    expect(await getAnswer().textContent()).toContain("No call tried yet");
    await submitPreview("It would be allowed");
  });

  test("takes facts from the sources, in the form and on an approval", async () => {
    const setBalance = (cleared: string) => {
      ledger.handle = ({ url }) =>
        url.startsWith("/account/") ? { currency: "USD", cleared } : { exists: true, name: "Acme" };
    };
    setBalance("5000.00");
    await openForm("sourced.pay");
    await submitPreview("It would go to a person");
    const args = { from: "ops", to: { iban: `ACCT-${device}` }, amount: "1250.50", currency: "USD" };
    const { approval } = await service.decide({ tool: "sourced.pay", args, idempotency_key: device });

    setBalance("100.00");
    await fillFields({ "Cleared funds": "90,000" });
    await submitPreview("It would be denied", "Insufficient funds");
    await checkPage(page, "fact-sources");
    await openPageAs("tomas", ["approver"], `approvals/${approval.id}`, viewport);
    await waitForTexts(page.getByRole("article"), "Even if approved, this call would be denied now");
  });
});
