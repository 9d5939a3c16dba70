import { createHistoryYaml, generateHistory } from "../support/history.ts";
import { seedDatabase } from "../support/seed.ts";
import { startService, type TestService } from "../support/service.ts";
import { createTransfer } from "../support/calls.ts";

export const MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script><b>paid</b>';
export const NORTHWIND_ACCOUNT = "DE89370400440532013000";
/** A short history has few calls a day, so its runs last longer than the default limit. */
const RUN_SETTINGS = "runs: { max_duration: 30d }";
export const DRAFT_POLICY_YAML = createHistoryYaml(2).replace("USD 1200.00", "USD 300.00") + RUN_SETTINGS;

/** Starts a service with eight weeks of history. One agent raises the deny rate of "invoices.read" in the last week. */
export async function startServiceWithHistory(
  database: string,
  home: string,
  eventCount: number,
): Promise<TestService> {
  const endMs = Date.now() - 60_000;
  const history = await generateHistory({
    events: eventCount,
    endMs,
    editYaml: (_, text) => text + RUN_SETTINGS,
    transformCall: (call, nowMs, random) =>
      call.tool === "invoices.read" && nowMs > endMs - 6 * 86_400_000 && random() < 0.5
        ? { ...call, agent: "prober", run: `probe-${nowMs}`, args: { id: 7 } }
        : call,
  });
  await seedDatabase(database, home, history);
  return startService({ database, home });
}

function createNorthwindTransfer(amount: string, invoice: string, memo: string, overrides = {}) {
  const call = createTransfer(amount, { to: NORTHWIND_ACCOUNT, invoice, memo }, overrides);
  return { ...call, facts: { ...call.facts, payee: { exists: true, name: "Northwind Freight GmbH" } } };
}

/** Creates a payment that is pending approval, with a prompt, evidence, and two earlier payments to the same payee. */
export async function createPendingPayment(service: TestService, memo: string) {
  for (const [amount, invoice] of [
    ["412.80", "INV-20311"],
    ["655.00", "INV-20377"],
  ] as const) {
    const { id } = await service.decide(createNorthwindTransfer(amount, invoice, "Freight"), {
      agent: "payables-emea",
    });
    await service.reportResult(id, "succeeded", `LED-${invoice}`);
  }
  const identity = { agent: "payables-close", run: "month-end-close" };
  const createRecord = (body: object) =>
    service.callApi("orchestrator", "POST", `/v1/runs/${identity.run}/records`, body);
  await createRecord({
    kind: "prompt",
    text: "Pay the approved freight invoices that fall due this week.\nAsk Alice about anything that has no purchase order.",
  });
  const { id } = await createRecord({
    kind: "evidence",
    source: "ap-inbox/INV-20418.pdf",
    as_of: new Date(Date.now() - 3_600_000).toISOString(),
    text: "Invoice INV-20418, Northwind Freight GmbH. Hamburg to Felixstowe, 2 containers, order PO-7741. Total USD 2,840.00, due in 5 days.",
  });
  const call = createNorthwindTransfer("2840.00", "INV-20418", memo, { evidence: [id] });
  return { call, identity, decision: await service.decide(call, identity) };
}
