import { createTransfer } from "../../test/support/calls.ts";
import { PEOPLE } from "../../test/support/history.ts";
import type { TestService } from "../../test/support/service.ts";

/** Below the history policy's cap of 30 calls a minute for each agent. */
const APPROVALS_PER_AGENT = 25;
const CONCURRENT_AGENTS = 16;
const LIST_ROW_COUNT = 100;
const STATEMENT_ROW_COUNT = 2000;

async function requestApprovals(service: TestService, agentIndex: number): Promise<void> {
  const identity = { agent: `backlog-${agentIndex}`, principal: PEOPLE[agentIndex % PEOPLE.length]! };
  for (let index = 0; index < APPROVALS_PER_AGENT; index++) {
    const serial = agentIndex * APPROVALS_PER_AGENT + index;
    const currency = serial % 4 === 0 ? "EUR" : "USD";
    const call = createTransfer((1400 + ((serial * 7919) % 150_000) / 100).toFixed(2), { currency });
    const payee = { exists: true, name: `Vendor ${serial % 997} Freight GmbH` };
    const { outcome, reasons } = await service.decide({ ...call, facts: { ...call.facts, payee } }, identity);
    if (outcome !== "review") throw new Error(`Expected review, but got ${outcome}: ${JSON.stringify(reasons)}`);
  }
}

/** Fills the returns, revocations and statements pages, which the generated history leaves empty. */
async function addOperations(service: TestService): Promise<void> {
  for (let index = 0; index < LIST_ROW_COUNT; index++) {
    const { id } = await service.decide(createTransfer("25.00"), { agent: `returned-${index}` });
    await service.reportResult(id, "succeeded", `RET-${index}`);
    await service.reportResult(id, "returned");
    await service.callApi("admin", "POST", "/v1/revocations", { subject: `leaver-${index}`, reason: "Left" });
  }
  const today = new Date().toISOString().slice(0, 10);
  const rows = Array.from({ length: STATEMENT_ROW_COUNT }, (_, row) => `${today},X-${row},Payee ${row},-${row}.17,USD`);
  const statement = ["date,reference,payee,amount,currency", ...rows].join("\n");
  await service.callApi("auditor", "POST", "/v1/statements?name=bench.csv", statement);
}

/** Brings the number of pending approvals up to `approvalCount`. A cached database keeps them for 24 hours. */
export async function addBacklog(service: TestService, approvalCount: number): Promise<void> {
  const { total } = await service.callApi("approver", "GET", "/v1/approvals?limit=1");
  const agentIndexes = Array.from({ length: Math.ceil((approvalCount - total) / APPROVALS_PER_AGENT) }).keys();
  await Promise.all(
    Array.from({ length: CONCURRENT_AGENTS }, async () => {
      for (const agentIndex of agentIndexes) await requestApprovals(service, agentIndex);
    }),
  );
  if ((await service.callApi("auditor", "GET", "/v1/statements")).items.length === 0) await addOperations(service);
}
