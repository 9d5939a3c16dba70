import { hash, randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { createPolicyDirectory, writeYamlFile } from "../../support/scratch.ts";
import { buildPaymentsYaml } from "../../support/gate.ts";
import { createTransfer } from "../../support/calls.ts";
import { BATCH_MAPPING, buildMappingYaml, createBatch } from "../../support/mapping.ts";
import { startReceiver, type Receiver } from "../../support/receiver.ts";
import { waitForAssertions } from "../../support/wait.ts";
import { runCli } from "../../support/cli.ts";
import { startService, type TestService } from "../../support/service.ts";

let service: TestService;
let receiver: Receiver;
beforeAll(async () => {
  receiver = await startReceiver();
  const webhooks = { ops: { url: receiver.url, secret: `whsec_${randomBytes(32).toString("base64")}` } };
  const batchTool = buildMappingYaml(BATCH_MAPPING).split("tools:\n")[1];
  service = await startService({
    policy: createPolicyDirectory(buildPaymentsYaml({}).replace("tools:\n", `tools:\n${batchTool}`)),
    env: { WARDEN_WEBHOOKS: writeYamlFile({ webhooks }) },
  });
}, 120_000);
afterAll(async () => {
  await service?.stop();
  receiver?.close();
});

const HEADER = "Reference,Type,Amount,Currency\n";

test("an upload's findings are stored, and raise one alert each", async () => {
  const csv = `${HEADER}X-1,,-48000.00,USD\nX-1,,-48000.00,USD\n`;
  const first = await service.callApi("auditor", "POST", "/v1/statements?name=march.csv", csv);
  expect(first).toMatchObject({ ok: false, finding_count: 2, alerts_raised: 2, files: [{ name: "march.csv" }] });
  const second = await service.callApi("auditor", "POST", "/v1/statements", csv.replace("\n", "\nX-2,,-1.00,USD\n"));
  expect(second).toMatchObject({ finding_count: 3, alerts_raised: 1 });
  expect((await service.callApi("admin", "GET", "/v1/statements")).items.map(({ id }) => id)).toEqual([
    second.id,
    first.id,
  ]);
  const page = await service.callApi("auditor", "GET", `/v1/statements/${second.id}/findings?limit=2&before=1`);
  expect(page).toEqual({ items: second.findings.slice(1), next: null });
  await waitForAssertions(() =>
    expect(JSON.stringify(receiver.requests).match(/has the finding no_decision/g)).toHaveLength(3),
  );
}, 120_000);

test("a bad file, and a resolution by an auditor, are refused", async () => {
  const uploadStatement = (query: string) =>
    service.sendRequest("POST", `/v1/statements${query}`, service.getToken("auditor"), ":20:A\n:25:1\n");
  expect(await uploadStatement("")).toMatchObject({ status: 400, body: { code: "invalid_statement" } });
  expect((await uploadStatement("?resolve_holds=true")).status).toBe(403);
}, 120_000);

test("--resolve-holds settles a hold, and the route records its return, in events that name the file", async () => {
  const { id } = await service.decide(createTransfer("420.00"));
  await service.reportResult(id, "unknown");
  const [{ payment }] = (await service.callApi("admin", "GET", "/v1/holds?state=unresolved")).items;
  const amount = `${(payment.minor / 100).toFixed(2)},${payment.currency}`;
  const [paid, returned] = [`${HEADER}${id},,-${amount}\n`, `${HEADER}${id},,-${amount}\n${id},Return,${amount}\n`];
  writeFileSync(join(service.home, "paid.csv"), paid);
  const { stdout } = await service.runCli([
    "audit",
    "reconcile",
    join(service.home, "paid.csv"),
    "--resolve-holds",
    "--json",
  ]);
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, findings: [], resolved: { succeeded: 1, refused: [] } });
  expect((await service.callApi("admin", "POST", "/v1/statements?resolve_holds=true", returned)).resolved).toEqual({
    succeeded: 0,
    returned: 1,
    refused: [],
  });
  expect((await service.callApi("admin", "POST", "/v1/statements", returned)).ok).toBe(true);
  const events = (await service.callApi("auditor", "GET", "/v1/audit/events")).trim().split("\n").map(JSON.parse);
  expect(events.filter(({ statement }) => statement).map(({ status, statement }) => [status, statement])).toEqual([
    ["succeeded", hash("sha256", paid)],
    ["returned", hash("sha256", returned)],
  ]);
}, 120_000);

test("a statement settles only the batch items that it shows", async () => {
  const batch = createBatch([{ amount: "10.00" }, { amount: "20.00" }, { amount: "30.00" }]);
  const { id, outcome } = await service.decide({ tool: "pay", ...batch, idempotency_key: "batch-1" });
  expect(outcome).toBe("allow");
  await service.reportResult(id, "unknown");
  const csv = `${HEADER}${id},,-10.00,USD\n${id},,-30.00,USD\n${id},Return,30.00,USD\n`;
  const uploadStatement = () => service.callApi("admin", "POST", "/v1/statements?resolve_holds=true", csv);
  expect((await uploadStatement()).resolved).toEqual({ succeeded: 2, returned: 1, refused: [] });
  const { resolved, findings } = await uploadStatement();
  expect(resolved).toEqual({ succeeded: 0, returned: 0, refused: [] });
  expect(findings.filter(({ decision }) => decision?.id === id)).toMatchObject([
    { kind: "never_settled", decision: { item: 1, state: "unknown" } },
  ]);
}, 120_000);

test("the command reads a statement from standard input", async () => {
  const pack = join(service.home, "empty-pack");
  mkdirSync(pack);
  writeFileSync(join(pack, "events.jsonl"), "");
  const { stdout } = await runCli(["audit", "reconcile", "-", "--pack", pack, "--json"], {
    input: `${HEADER}X-1,,-5.00,USD\n`,
  });
  expect(JSON.parse(stdout).findings).toMatchObject([{ kind: "no_decision", row: { amount: "5.00" } }]);
}, 120_000);
