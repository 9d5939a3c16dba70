import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { createTransfer, getReasonCodes } from "../support/calls.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { startReceiver, type Receiver } from "../support/receiver.ts";
import { createScratchDirectory, writeYamlFile } from "../support/scratch.ts";
import { writeFiles } from "../policy/support.ts";
import { startService, type TestService } from "../support/service.ts";
import { waitForAssertions } from "../support/wait.ts";

const CARD = "4111 1111 1111 1111";
const LISTED_CARD = "5555555555554444";
const KEY = `sk_live_${"a1B2c3D4".repeat(3)}`;
const TEXT = `Card ${CARD}, key ${KEY}`;
const PLAIN_VALUE = /4111\W?1111|5555\W?5555|a1B2c3D4/i;

let service: TestService;
let receiver: Receiver;

beforeAll(async () => {
  receiver = await startReceiver();
  const policy = createScratchDirectory();
  writeFiles(policy, { "policy.yaml": buildPaymentsYaml(), "lists/cards.csv": `account\n${LISTED_CARD}\n` });
  const webhooks = { ops: { url: receiver.url, secret: `whsec_${randomBytes(32).toString("base64")}` } };
  service = await startService({ policy, env: { WARDEN_WEBHOOKS: writeYamlFile({ webhooks }) } });
});
afterAll(async () => {
  await service?.stop();
  receiver?.close();
});

test("R1: an allow has the plain arguments, and a listed card number is denied", async () => {
  const call = createTransfer("10", { memo: TEXT }, { idempotency_key: TEXT, attempt: TEXT });
  const facts = { ...call.facts, notes: { [CARD]: 4111111111111111, token: KEY } };
  const allow = await service.decide({ ...call, facts }, { run: `run ${CARD}` });
  expect(allow).toMatchObject({ outcome: "allow", args: { memo: TEXT } });
  await service.reportResult(allow.id, "succeeded", CARD);
  expect((await service.decide(call)).outcome).toBe("duplicate");
  const listed = await service.decide(createTransfer("10", { to: "5555-5555-5555-4444" }));
  expect(getReasonCodes(listed)).toEqual(["payee_blocked"]);
});

test("a run with a card number in its name can be stopped by that name, and has its records", async () => {
  const run = `job ${CARD}`;
  const body = { kind: "evidence", text: TEXT, source: TEXT };
  const record = await service.callApi("orchestrator", "POST", `/v1/runs/${encodeURIComponent(run)}/records`, body);
  expect(record.classification.findings).toEqual(["card_number", "secret_key"]);
  const stored = await service.callApi("auditor", "GET", `/v1/records/${record.id}`);
  expect(stored).toMatchObject({ hash: record.hash, text: expect.not.stringMatching(PLAIN_VALUE) });
  await service.callApi("admin", "POST", "/v1/stops", { run, reason: TEXT });
  expect(getReasonCodes(await service.decide(createTransfer("10"), { run }))).toEqual(["stopped"]);
});

test("a preview that has a secret is recorded, and agrees with the decision", async () => {
  const call = { tool: "secrets.rotate", args: { password: "hunter2" }, idempotency_key: "rotate-1" };
  const { approval } = await service.decide(call);
  await service.callApi("approver", "POST", `/v1/approvals/${approval.id}/approve`, {});
  await service.decide(call);
  const identity = { agent: "agent-1", agent_class: "payables", principal: "alice" };
  const previewCall = (fields: object) =>
    service.callApi("auditor", "POST", "/v1/policy/preview", { ...identity, ...fields });
  expect((await previewCall(call)).outcome).toBe("duplicate");
  expect((await previewCall({ ...call, args: { password: "guess" } })).outcome).toBe("deny");
  await previewCall(createTransfer("10"));
  const { items } = await service.callApi("auditor", "GET", "/v1/audit/search?type=preview");
  const expected = { by: "the-auditor", idempotency_key: "rotate-1" };
  expect(items).toMatchObject([
    { ...expected, outcome: "deny" },
    { ...expected, outcome: "duplicate" },
  ]);
});

test("R1: no plain value reaches the log or a webhook, and the log replays in full", async () => {
  const { approval } = await service.decide(createTransfer("2000", { to: CARD, invoice: KEY }));
  await service.callApi("approver", "POST", `/v1/approvals/${approval.id}/reject`, { comment: TEXT });
  await service.decide({ tool: TEXT, args: { [CARD]: KEY }, evidence: [CARD] });
  await service.decide(createTransfer(4111111111111111, { [CARD]: 1 }));
  await service.decide(createTransfer(4111111111111111));
  await service.sendCall({ tool: "invoices.read", [TEXT]: 1 });
  await service.sendRequest("POST", `/v1/approvals/${KEY}/approve`, service.getToken("approver"), {});
  await service.sendRequest("POST", `/v1/records/${KEY}/erase`, service.getToken("admin"), { reason: TEXT });
  await service.sendRequest("POST", `/v1/${KEY}`, service.getToken("admin"), {});
  await service.callApi("admin", "POST", "/v1/revocations", { subject: "dana", reason: TEXT });

  const packDirectory = join(createScratchDirectory(), "pack");
  await service.runCli(["audit", "export", packDirectory]);
  const lines = readFileSync(join(packDirectory, "events.jsonl"), "utf8").split("\n");
  expect(lines.filter((line) => line.includes("redacted:")).length).toBeGreaterThan(10);
  expect(lines.filter((line) => PLAIN_VALUE.test(line))).toEqual([]);
  await waitForAssertions(() => expect(receiver.requests).toHaveLength(3));
  expect(JSON.stringify(receiver.requests) + service.getLogs()).not.toMatch(PLAIN_VALUE);
  const replay = await service.runCli(["audit", "replay", packDirectory]);
  expect(replay).toMatchObject({ status: 0, stdout: expect.not.stringMatching(/redact|secret/i) });
});
