import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "@jest/globals";
import { BATCH_MAPPING, buildMappingYaml, createBatch, listCodes } from "../support/mapping.ts";
import { createPolicyDirectory, createScratchDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";

const yaml = buildMappingYaml(`${BATCH_MAPPING}
    budgets: [{ per: [payee], window: 1d, value: [USD 1000.00] }]
  api:
    surface: payments
    args: { type: object }
    variants: [{ when: { /method: get }, tier: read, scope: payments.read }]`);

function createPolicyWithList(policyYaml: string): string {
  const directory = createPolicyDirectory(policyYaml);
  mkdirSync(join(directory, "lists"));
  writeFileSync(join(directory, "lists/internal.csv"), "id,name,account,kind\n1,Orlov Shipping Holdings,,entity\n");
  return directory;
}

let warden = await startService({ policy: createPolicyWithList(yaml) });
afterAll(() => warden.stop());

const decideBatch = (batch: object, idempotency_key: string) =>
  warden.decide({ tool: "pay", idempotency_key, ...batch });
const fullBatch = createBatch(
  Array.from({ length: 1000 }, (_, index) => ({ amount: 1 + index, memo: "x".repeat(200) })),
);
let batchId = "";

test("a batch of 1,000 with facts is screened item by item, and only a batch may exceed 256 KiB", async () => {
  const listed = structuredClone(fullBatch);
  listed.facts.items[999] = { payee: { exists: true, name: "Orlov Shipping Holdings" } };
  expect(listCodes(await decideBatch(listed, "listed"))).toEqual(["payee_listed@999"]);
  const allow = await decideBatch(fullBatch, "run");
  expect(allow.outcome).toBe("allow");
  batchId = allow.id;
  expect((await warden.sendCall({ tool: "api", ...fullBatch })).status).toBe(413);
});

test("a replica with an empty cache applies the result of each item", async () => {
  await warden.stop();
  warden = await warden.startReplica();
  const items = fullBatch.args.payouts.map((_, index) => ({
    status: index < 500 ? "failed" : "succeeded",
    ledger_ref: `L-${index}`,
  }));
  const result = await warden.callApi("tool-server", "POST", `/v1/decisions/${batchId}/result`, { items });
  expect([result.state, result.items[0]]).toEqual(["succeeded", { state: "failed", ledger_ref: "L-0" }]);
  expect((await decideBatch(createBatch([{ amount: 1 }]), "retry")).outcome).toBe("allow");
});

test("only an admin corrects a result, and `why` shows it", async () => {
  const body = { status: "failed", reason: "wrong" };
  expect(
    (await warden.sendRequest("POST", `/v1/decisions/${batchId}/correction`, warden.getToken("tool-server"), body))
      .status,
  ).toBe(403);
  const correction = await warden.runCli([
    "holds",
    "correct",
    batchId,
    "--item",
    "7",
    "--status",
    "succeeded",
    "--reason",
    "Booked",
  ]);
  expect(correction.stdout).toContain("Item 7 is now succeeded");
  const search = await warden.runCli(["audit", "search", "--ledger-ref", "l-7", "--count", "--json"]);
  expect(JSON.parse(search.stdout)).toEqual({ total: 1 });
  const { stdout } = await warden.runCli(["audit", "why", "L-7"]);
  expect(stdout).toContain("499 failed, 501 succeeded");
  expect(stdout).toContain(
    '7: USD 8.00 to ACCT1007 ("Supplier ACCT1007"), for INV-1007, succeeded, ledger reference "L-7"',
  );
});

test("a tool with variants is offered, and search finds a batch by any item", async () => {
  const { tools } = await warden.callApi("tool-server", "POST", "/v1/tools", {
    credential: await warden.getCredential(),
  });
  expect(tools[0]).toMatchObject({ name: "api", variants: [{ when: { "/method": ["get"] }, tier: "read" }] });
  expect(listCodes(await warden.decide({ tool: "api", args: { method: "put" } }))).toEqual(["unknown_variant"]);
  const { items } = await warden.callApi("auditor", "GET", "/v1/audit/search?payee=ACCT1700&amount=701&outcome=allow");
  expect(items.map(({ id }: { id: string }) => id)).toEqual([batchId]);
});

test("the log replays, and a backtest sums the payments of a batch", async () => {
  const pack = join(createScratchDirectory(), "pack");
  await warden.runCli(["audit", "export", pack]);
  expect(JSON.parse((await warden.runCli(["audit", "replay", pack, "--json"])).stdout)).toMatchObject({
    ok: true,
    differences: [],
  });
  const draft = createPolicyWithList(yaml.replace("budgets:", "approval_above: USD 5000.00\n    budgets:"));
  const { newly_reviewed } = JSON.parse(
    (await warden.runCli(["policy", "backtest", draft, "--export", pack, "--json"])).stdout,
  );
  expect(newly_reviewed).toMatchObject({ payee_count: 1000, totals: [{ text: "USD 500,500.00" }] });
});
