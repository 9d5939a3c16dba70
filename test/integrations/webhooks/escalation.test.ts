import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "@jest/globals";
import { Webhook } from "standardwebhooks";
import { parse } from "yaml";
import { waitForAssertions } from "../../support/wait.ts";
import { startReceiver } from "../../support/receiver.ts";
import { writeYamlFile } from "../../support/scratch.ts";
import { waitUntil } from "../../support/wait.ts";
import { createPolicyDirectory } from "../../support/scratch.ts";
import { startService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const policy = parse(readFileSync("rego/policy.yaml", "utf8"));
policy.tools["transfers.create"].approvers = [{ count: 1, groups: ["treasury"] }];
Object.assign(policy, {
  approvals: { groups: { treasury: ["bob"], cfo: ["carol"] }, escalate_after: "2s", escalate_to: ["cfo"] },
  holds: { unresolved_after: "2s" },
  runs: { max_denials: 3 },
});

const secret = `whsec_${randomBytes(32).toString("base64")}`;
const receiver = await startReceiver();
const webhooks = {
  all: { url: `${receiver.url}/all`, secret },
  treasury: { url: `${receiver.url}/treasury`, secret, groups: ["treasury"] },
  cfo: { url: `${receiver.url}/cfo`, secret, groups: ["cfo"] },
  slack: { url: `${receiver.url}/slack`, format: "slack", topics: ["stop.created"] },
};
const env = { WARDEN_WEBHOOKS: writeYamlFile({ webhooks }), WARDEN_CONSOLE_URL: "https://warden.example.com" };
let warden = await startService({ policy: createPolicyDirectory(JSON.stringify(policy)), env });

afterAll(async () => {
  await warden.stop();
  receiver.close();
});

function getReceivedMessages(path: string): any[] {
  return receiver.requests
    .filter(({ url }) => url === path)
    .map(({ body, headers }) => new Webhook(secret).verify(body, headers));
}

const waitForMessage = (path: string, type: string, data: object) =>
  waitForAssertions(() =>
    expect(getReceivedMessages(path)).toContainEqual(
      expect.objectContaining({ type, data: expect.objectContaining(data) }),
    ),
  );

test("notifies the approver group once, and then the escalation group", async () => {
  const call = createTransfer("2000.00", { memo: "a private note" });
  const { approval, id } = await warden.decide(call);
  await warden.decide(call);
  const expectedData = {
    approval: approval.id,
    decision: id,
    agent: "agent-1",
    payment: expect.objectContaining({ text: "USD 2,000.00" }),
  };
  await waitForMessage("/treasury", "approval.pending", { ...expectedData, groups: ["treasury"] });
  await waitForMessage("/cfo", "approval.escalated", { ...expectedData, groups: ["cfo"] });
  await waitForMessage("/all", "approval.escalated", expectedData);
  expect(["/treasury", "/cfo", "/all"].map((path) => getReceivedMessages(path).length)).toEqual([1, 1, 2]);
  expect(JSON.stringify(receiver.requests)).not.toContain("a private note");
});

test("notifies about a budget breach and about holds without a result", async () => {
  const decisions = [];
  for (let n = 0; n < 6; n++) decisions.push(await warden.decide(createTransfer("900.00"), { agent: "spender" }));
  await waitForMessage("/all", "agent.degraded", { agent: "spender", decision: decisions[5].id });
  await waitForMessage("/all", "hold.unresolved", { agent: "spender", decision: decisions[0].id });
  expect(getReceivedMessages("/treasury")).toHaveLength(1);
});

test("notifies about a manual stop in JSON and Slack formats", async () => {
  const { id } = await warden.callApi("admin", "POST", "/v1/stops", { agent: "<!channel>", reason: "Incident" });
  await waitForMessage("/all", "stop.created", {
    stop: { id, kind: "agent", target: "<!channel>", by: "the-admin", reason: "Incident" },
  });
  const { body } = await waitUntil(() => receiver.requests.find(({ url }) => url === "/slack"));
  expect(body).toContain("Stopped: agent &lt;!channel&gt;");
  expect(body).toContain("<https://warden.example.com/console/agents|Open Warden>");
});

test("notifies when a run limit ends a run", async () => {
  for (let n = 0; n < 4; n++)
    await warden.decide({ tool: `unknown.tool${n}`, args: {} }, { agent: "denied-agent", run: "run-7" });
  await waitForMessage("/all", "stop.created", {
    agent: "denied-agent",
    stop: expect.objectContaining({ kind: "run", target: "run-7" }),
  });
});

test("an unresponsive webhook does not delay decisions, and its message is redelivered after SIGKILL", async () => {
  receiver.handle = () => undefined;
  const { approval } = await warden.decide(createTransfer("2000.00"), { agent: "reviewed-agent" });
  await waitForMessage("/treasury", "approval.pending", { approval: approval.id });
  expect((await warden.decide(createTransfer("2000.00"), { agent: "reviewed-agent" })).outcome).toBe("review");
  await warden.kill();
  receiver.requests = [];
  receiver.handle = () => ({});
  warden = await warden.startReplica();
  await waitForMessage("/treasury", "approval.pending", { approval: approval.id });
});
