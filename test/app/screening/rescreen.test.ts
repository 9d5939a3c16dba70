import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { createTransfer, getReasonCodes } from "../../support/calls.ts";
import { ROOT } from "../../support/root.ts";
import { createPolicyDirectory, createScratchDirectory } from "../../support/scratch.ts";
import { startService, type TestService } from "../../support/service.ts";
import { waitUntil } from "../../support/wait.ts";

const FIRST_ROWS = `id,name,account,kind,birth_date,country
P1,Dorian Velkovic,,person,1971-03-12,RS
C1,Quenlow,,organisation,,
A1,,GB29NWBK60161331926819,,,
A2,,37040044 0532013000,,,
`;
const policy = createPolicyDirectory(readFileSync(join(ROOT, "rego/policy.yaml"), "utf8"));
let service: TestService;
let paymentCount = 0;

function writeList(rows: string): void {
  mkdirSync(join(policy, "lists"), { recursive: true });
  writeFileSync(join(policy, "lists/own.csv"), rows);
}

function decidePayment(to: string, payee: object) {
  const call = createTransfer(`${10 + paymentCount++}.00`, { to });
  const facts = { ...call.facts, payee: { exists: true, ...payee } };
  return service.decide({ ...call, facts }, { agent: `agent-${paymentCount}` });
}

async function publishPolicy(): Promise<void> {
  expect(await service.runCli(["policy", "publish", policy, "--reason", "Update"])).toMatchObject({ status: 0 });
}

async function listAlerts(): Promise<string[]> {
  const { items } = await service.callApi("auditor", "GET", "/v1/audit/search?type=alert&order=oldest");
  return items.map(({ message }: { message: string }) => message);
}

beforeAll(async () => {
  writeList(FIRST_ROWS);
  service = await startService({ policy });
}, 120_000);
afterAll(() => service.stop());

test.each([
  ["60-16-13 31926819", "Harbor Agents", ["payee_blocked"]],
  ["DE89 3704 0044 0532 0130 00", "Harbor Agents", ["payee_blocked"]],
  ["20-00-00 31926819", "Harbor Agents", []],
  ["Quenlow", "Harbor Agents", ["payee_listed"]],
  ["Quenl0w", "Harbor Agents", ["payee_near_match"]],
])("a payment to %s, named %s, has the reasons %j at every entry point", async (account, name, expectedCodes) => {
  const decision = await decidePayment(account, { name });
  expect(getReasonCodes(decision)).toEqual(expectedCodes);
  expect((await service.callApi("admin", "POST", "/v1/policy/screen", { name, account })).outcome).toBe(
    decision.outcome,
  );
});

test("an approver proposes a clearance, which applies only after an admin publishes it", async () => {
  const payee = { name: "Dorian Velkovik Jr", kind: "person", country: "FR" };
  const held = await decidePayment("acct-7", payee);
  expect(held.reasons).toMatchObject([
    {
      code: "payee_near_match",
      message: expect.stringContaining("The entry agrees on kind. The entry differs on country."),
    },
  ]);
  const body = { approval: held.approval.id, reason: "Another person" };
  expect((await service.sendRequest("POST", "/v1/clearances", service.getToken("auditor"), body)).status).toBe(403);
  const mismatch = await service.sendRequest("POST", "/v1/clearances", service.getToken("approver"), {
    ...body,
    ref: "own:C1",
  });
  expect([mismatch.status, mismatch.body.detail]).toEqual([400, expect.stringContaining("own:P1")]);

  const dismissed = await service.callApi("approver", "POST", "/v1/clearances", body);
  await service.callApi("admin", "DELETE", `/v1/clearances/${dismissed.id}`, { reason: "No evidence" });
  const proposed = await service.runCli([
    "lists",
    "clearances",
    "propose",
    held.approval.id,
    "--reason",
    "Passport seen",
    "--json",
  ]);
  const proposal = JSON.parse(proposed.stdout);
  expect((await service.callApi("admin", "GET", "/v1/clearances")).items).toEqual([proposal]);
  expect(proposal).toMatchObject({ state: "proposed", payee: "ACCT7", list: "own", entry: "P1" });
  expect((await decidePayment("acct-7", payee)).outcome).toBe("review");

  expect(await service.runCli(["lists", "clearances", "accept", proposal.id, "--policy", policy])).toMatchObject({
    status: 0,
  });
  await publishPolicy();
  expect((await decidePayment("acct-7", payee)).outcome).toBe("allow");
  expect((await decidePayment("acct-8", payee)).outcome).toBe("review");
  expect((await service.callApi("admin", "GET", "/v1/clearances")).items).toMatchObject([{ state: "published" }]);
}, 120_000);

test("payees who are listed after being paid are reported before publication, and alerted once after it", async () => {
  await decidePayment("acct-20", { name: "Nordhavn Petrochem" });
  await decidePayment("acct-20", { name: "Nordhavn Petrochem" });
  await decidePayment("GB33BUKB20201555555555", { name: "Tarvo Metals" });
  await decidePayment("acct-22", { name: "Ostrander Freight" });
  const rows = `${FIRST_ROWS}N1,Nordhavn Petrochem,,,,\nN2,,20-20-15 55555555,,,\n`;
  writeList(rows);
  const report = await service.runCli(["lists", "rescreen", "--policy", policy, "--json"]);
  expect([report.status, JSON.parse(report.stdout).payees]).toMatchObject([
    1,
    [
      { payee: "ACCT20", outcome: "deny", allow_count: 2, matches: [{ id: "N1" }] },
      { payee: "GB33BUKB20201555555555", outcome: "deny", allow_count: 1, matches: [{ id: "N2" }] },
    ],
  ]);
  await publishPolicy();
  await waitUntil(async () => (await listAlerts()).length === 2);

  writeList(`${rows}N3,Ostrander Frieght,,,,\n`);
  await publishPolicy();
  await waitUntil(async () => (await listAlerts()).length >= 3);
  expect(await listAlerts()).toEqual([
    expect.stringMatching(/ACCT20.* has the name of .*entry N1/),
    expect.stringMatching(/Tarvo Metals.* has the account of entry N2/),
    expect.stringMatching(/ACCT22.* has a name close to .*entry N3/),
  ]);
  const pack = join(createScratchDirectory(), "pack");
  await service.runCli(["audit", "export", pack]);
  expect(await service.runCli(["audit", "replay", pack])).toMatchObject({ status: 0 });
}, 180_000);
