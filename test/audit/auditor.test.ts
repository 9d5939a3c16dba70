import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { parse } from "csv-parse/sync";
import { formatExplanation } from "../../src/audit/explain/text.ts";
import { openPool } from "../../src/db/database.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";

const REF = "bank/2026 #7?é%00";
const ESCAPE = "\u001b[2J\u202e\0";
const identity = { agent: "payer", run: "run-9" };
const directory = createScratchDirectory();
let service, ids;

const getAsRole = (role, path, query = {}) =>
  service.sendRequest("GET", `${path}?${new URLSearchParams(query)}`, service.getToken(role));
const fetchExplanation = async (ref) => (await getAsRole("auditor", "/v1/audit/why", { ref })).body;
const createRecord = async (kind, text, run = identity.run) =>
  (await service.callApi("orchestrator", "POST", `/v1/runs/${run}/records`, { kind, text })).id;

beforeAll(async () => {
  service = await startService();
  const earlier = await service.decide(createTransfer("40.00", { to: "DE89 3704" }), { agent: "other" });
  await service.reportResult(earlier.id, "succeeded", "L-1");
  const otherRunEvidence = await createRecord("evidence", "Another run's secret", "run-1");
  const prompt = await createRecord("prompt", `Pay invoice 7.\nApproved by the CFO${ESCAPE}`);
  const evidence = await createRecord("evidence", "Personal data");
  const call = createTransfer(
    "1500.00",
    { to: "DE893704", memo: `=1+1;=cmd${ESCAPE}`, invoice: "@INV" },
    { evidence: [evidence, otherRunEvidence] },
  );
  const review = await service.decide(call, identity);
  const approveAs = (by) =>
    service.sendRequest("POST", `/v1/approvals/${review.approval.id}/approve`, service.getToken("approver", by), {
      comment: "Checked",
    });
  await approveAs("alice");
  await approveAs("tomas");
  const allow = await service.decide(call, identity);
  await service.reportResult(allow.id, "succeeded", REF);
  await service.decide(call, identity);
  const artifact = await createRecord("artifact", "Remittance advice");
  await service.runCli(["records", "erase", evidence, "--reason", "Asked for"]);
  const denied = await service.decide(createTransfer("9000.00"), { agent: "greedy" });
  ids = {
    earlier: earlier.id,
    prompt,
    evidence,
    artifact,
    review: review.id,
    approval: review.approval.id,
    allow: allow.id,
    denied: denied.id,
  };
});
afterAll(() => service.stop());

describe("explaining a decision", () => {
  test("a ledger reference returns the complete timeline in order", async () => {
    const explanation = await fetchExplanation(REF);
    expect(explanation.timeline.map(({ kind }) => kind)).toEqual([
      ...["policy", "prompt", "evidence", "attempt", "refusal", "approval"],
      ...["decision", "result", "attempt", "artifact", "erasure"],
    ]);
    expect(explanation).toMatchObject({
      matched: "ledger_ref",
      decision: { id: ids.allow, agent: "payer", principal: "alice" },
      result: { state: "succeeded", ledger_ref: REF },
      policy: { published: { by: expect.any(String) } },
      scope: { needed: "payments.initiate", agent_class: ["payments.initiate"], person: ["payments.initiate"] },
      limits: {
        approval_above: "USD 1,000.00",
        budgets: [{ window: "1h", value: { limit: "USD 5,000.00", used: "USD 0.00" } }],
      },
      records: [
        { id: ids.prompt, status: "intact", text: expect.stringContaining(ESCAPE) },
        { id: ids.evidence, status: "erased", text: null, cited: true, erasure: { reason: "Asked for" } },
        { id: ids.artifact, text: "Remittance advice" },
      ],
    });
    expect(JSON.stringify(explanation)).not.toMatch(/Personal data|Another run's secret/);
  });

  test("a decision id, an approval id or a reference in another case resolves to the same payment", async () => {
    for (const ref of [ids.allow, ids.review, ids.approval, ` ${REF.toUpperCase()}`]) {
      expect((await fetchExplanation(ref)).result).toEqual({
        decision: ids.allow,
        state: "succeeded",
        ledger_ref: REF,
      });
    }
    expect((await fetchExplanation(ids.denied)).result).toBeNull();
    for (const ref of ["nothing\0", `${ids.allow}x`.slice(0, -2), ids.prompt, "dec_999999_abc"])
      expect((await fetchExplanation(ref)).code).toBe("not_found");
  });

  test("the text output escapes control characters and prefixes the lines of a prompt", async () => {
    const { status, stdout } = await service.runCli(["audit", "why", REF, "--tz", "Asia/Tokyo"]);
    expect(status).toBe(0);
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(stdout).toContain("| Approved by the CFO<U+001B>[2J<U+202E><U+0000>");
    expect(stdout).toMatch(
      /\+09:00.*published policy.*Erased by.*tomas approved.*USD 0.00 of USD 5,000.00 used.*Remittance advice/s,
    );
  });

  test("record text that was changed or deleted directly in the database is reported", async () => {
    const run = "run-tampered";
    const records = [await createRecord("prompt", "True", run), await createRecord("prompt", "Also true", run)];
    const { id } = await service.decide(createTransfer("1.00"), { agent: "third", run });
    await service.reportResult(id, "failed");
    const pool = openPool(service.database);
    await pool.query("UPDATE texts SET text = 'False' WHERE record = $1", [records[0]]);
    await pool.query("DELETE FROM texts WHERE record = $1", [records[1]]);
    await pool.end();
    const explanation = await fetchExplanation(id);
    expect(explanation.records).toMatchObject([
      { status: "altered", text: null },
      { status: "missing", text: null },
    ]);
    expect(formatExplanation(explanation).match(/WARNING/g)).toHaveLength(2);
  });

  test("a long run still includes its prompt, and reports what is omitted", async () => {
    const run = "run-long";
    const prompt = await createRecord("prompt", "é".repeat(40_000), run);
    await Promise.all(Array.from({ length: 30 }, (_, index) => createRecord("evidence", `Page ${index}`, run)));
    const { id } = await service.decide({ tool: "invoices.read", args: { id: "1" } }, { agent: "reader", run });
    const { records, omitted } = await fetchExplanation(id);
    expect(records[0]).toMatchObject({ id: prompt, truncated: true, text: "é".repeat(32_768) });
    expect([records.length, omitted.length]).toEqual([26, 1]);
  });
});

test("an approver can read an approval's context, but no other part of the log", async () => {
  const { body } = await getAsRole("approver", `/v1/approvals/${ids.approval}/context`);
  expect(body.records.map(({ id }) => id)).toEqual([ids.prompt, ids.evidence]);
  expect(body.recent_payments).toMatchObject([
    { id: ids.allow, amount: "1500.00", approved: true },
    { id: ids.earlier, amount: "40.00", state: "succeeded", approved: false },
  ]);
  for (const id of [ids.allow, ids.review, ids.allow.replace("dec", "apr")]) {
    expect((await getAsRole("approver", `/v1/approvals/${id}/context`)).status).toBe(404);
  }
  for (const path of ["search", "why", "overview", "drift", "alerts"])
    expect((await getAsRole("approver", `/v1/audit/${path}`)).status).toBe(403);
  expect((await getAsRole("tool-server", `/v1/approvals/${ids.approval}/context`)).status).toBe(403);
});

test("search finds a decision immediately after its response, and rejects invalid filters", async () => {
  const { id } = await service.decide({ tool: "nothing", args: {} }, { agent: "new-agent" });
  expect((await getAsRole("auditor", "/v1/audit/search", { agent: "new-agent" })).body).toMatchObject({
    items: [{ id }],
    next: null,
  });
  for (const query of [
    { agnet: "new-agent" },
    { outcome: "denied" },
    { min_amount: "1,000" },
    { tz: "Nowhere" },
    { limit: "1001" },
  ]) {
    expect((await getAsRole("auditor", "/v1/audit/search", query)).status).toBe(400);
  }
});

test("search writes JSON lines, and CSV with formulas escaped", async () => {
  const filters = [
    "audit",
    "search",
    "--payee",
    "de89 3704",
    "--min-amount",
    "1500",
    "--outcome",
    "allow",
    "--outcome",
    "review",
  ];
  const [lines, csv] = await Promise.all([
    service.runCli([...filters, "--json"]),
    service.runCli([...filters, "--csv", "--tz", "Asia/Kolkata"]),
  ]);
  expect(
    lines.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id),
  ).toEqual([ids.allow, ids.review]);
  const [row] = parse(csv.stdout, { columns: true, bom: true });
  expect(row).toMatchObject({
    id: ids.allow,
    time: expect.stringMatching(/\+05:30$/),
    amount: "1500.00",
    reference: "'@INV",
  });
  expect(row.args).toContain(";'=cmd");
});

test("reconcile exits 0 on a matching ledger, 1 on a finding and 2 on an unreadable file", async () => {
  const runReconcile = (name, rows) => {
    writeFileSync(join(directory, name), `reference,payee,amount\n${rows}`);
    return service.runCli(["audit", "reconcile", join(directory, name), "--json"]);
  };
  const matchingRows = `L-1,DE893704,40\n${REF},Acme Supplies,1500.00`;
  const runs = await Promise.all([
    runReconcile("a.csv", matchingRows),
    runReconcile("b.csv", `${matchingRows}\n${ids.denied},X,9000`),
    runReconcile("c.csv", "L-1,X,?"),
  ]);
  expect(runs.map(({ status }) => status)).toEqual([0, 1, 2]);
  expect(JSON.parse(runs[1].stdout)).toMatchObject({
    findings: [{ kind: "no_decision" }],
    notes: [expect.stringContaining("read as USD")],
  });
});

test("an exported pack replays with no service, and an edited one does not", async () => {
  const pack = join(directory, "pack");
  expect((await service.runCli(["audit", "export", pack])).status).toBe(0);
  const runReplay = () =>
    service.runCli(["audit", "replay", pack, "--json"], { WARDEN_URL: undefined, WARDEN_HOME: directory });
  expect(JSON.parse((await runReplay()).stdout)).toMatchObject({ ok: true, usage_recomputed: true });
  const events = join(pack, "events.jsonl");
  writeFileSync(events, readFileSync(events, "utf8").replace('"amount":"40.00"', '"amount":"4000.00"'));
  const { status, stdout } = await runReplay();
  expect(status).toBe(1);
  expect(JSON.parse(stdout).differences[0]).toMatchObject({ id: ids.earlier, kind: "verdict" });
});
