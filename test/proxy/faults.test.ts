import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createBank } from "../../examples/bank/bank.ts";
import { ACME } from "../../examples/bank/data.ts";
import { Ledger } from "../../examples/bank/ledger.ts";
import { createRandom } from "../support/random.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { waitUntil } from "../support/wait.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { CONFIG, connectHttp, connectStdioProxy, getDecision, serveMcp, startProxy, getText } from "./support.ts";

// The duplicate control is off and no invoice exists, so only the proxy's idempotency key prevents a double payment.
const POLICY = `
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
tools:
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
controls: { duplicate: { action: "off" } }
`;

const ledger = new Ledger(join(createScratchDirectory(), "ledger.csv"));
const findPayments = (invoice) => ledger.readEntries().filter((entry) => entry.invoice === invoice);
/** By invoice id: the fault to inject the next time that its transfer reaches the bank. */
const faultsByInvoice = new Map<string, (pay) => unknown>();
let service: TestService, bank, proxy;
let runCount = 0;

const restartProxy = async () =>
  (proxy = await startProxy(service, ["--surface", "payments", "--timeout", "0.4", ...CONFIG, "--", bank.url]));
const createTransferCall = (invoice) => ({
  name: "transfers.create",
  arguments: { from: "ops", to: ACME, amount: "3.00", currency: "USD", invoice, memo: invoice },
});

/** Each call uses a new connection and a new run. */
async function sendTransfer(invoice, signal?) {
  const client = await connectHttp(proxy.url, await service.getCredential({ run: `run-${runCount++}` }));
  return client.callTool(createTransferCall(invoice), { signal, timeout: 8000 }).finally(() => client.close());
}
const getCallState = async (invoice) => {
  const { status, original } = getDecision(await sendTransfer(invoice));
  return original?.state ?? status;
};

beforeAll(async () => {
  service = await startService({ policy: createPolicyDirectory(POLICY) });
  bank = await serveMcp(() =>
    createBank(ledger, (pay, invoice) => {
      const injectFault = faultsByInvoice.get(invoice) ?? (() => pay());
      faultsByInvoice.delete(invoice);
      return injectFault(pay) as never;
    }),
  );
  await restartProxy();
});

afterAll(async () => {
  await proxy?.stop("SIGKILL");
  await bank?.stop();
  await service?.stop();
});

const injectAfterPayment = (injectFault) => async (pay) => {
  const result = pay();
  await injectFault();
  return result;
};

test("the result is unknown after a timeout, and the late response resolves the hold", async () => {
  let releaseResponse;
  faultsByInvoice.set(
    "late",
    injectAfterPayment(() => new Promise((resolve) => (releaseResponse = resolve))),
  );
  const first = await sendTransfer("late");
  expect(getDecision(first).status).toBe("unknown");
  expect(getText(first)).toMatch(/whether it took effect is unknown/);
  const second = getDecision(await sendTransfer("late"));
  expect([second.original.state, second.repeat]).toEqual(["unknown", undefined]);
  releaseResponse();
  await waitUntil(
    async () => getDecision(await sendTransfer("late")).original.ledger_ref === findPayments("late")[0].ledger_ref,
  );
  expect(findPayments("late")).toHaveLength(1);
});

test("a broken stream does not stop the payment or its report", async () => {
  const abortController = new AbortController();
  faultsByInvoice.set(
    "broken",
    injectAfterPayment(() => (abortController.abort(), sleep(150))),
  );
  await expect(sendTransfer("broken", abortController.signal)).rejects.toThrow();
  await waitUntil(async () => (await getCallState("broken")) === "succeeded");
  expect(findPayments("broken")).toHaveLength(1);
});

test("an error is unknown unless it matches failed_when, and an admin can release the key", async () => {
  faultsByInvoice.set("ambiguous", () => Promise.reject(new Error("Gateway timeout")));
  const { id, status } = getDecision(await sendTransfer("ambiguous"));
  expect([status, await getCallState("ambiguous")]).toEqual(["unknown", "unknown"]);
  await service.callApi("admin", "POST", `/v1/holds/${id}/resolve`, {
    status: "failed",
    reason: "Not on the statement",
  });
  expect(await getCallState("ambiguous")).toBe("succeeded");

  faultsByInvoice.set("declined", () => Promise.reject(new Error("Declined: try later")));
  expect([await getCallState("declined"), await getCallState("declined")]).toEqual(["failed", "succeeded"]);
});

test("no hold is created while the bank is down, and the proxy reconnects", async () => {
  await bank.stop();
  expect(await getCallState("down")).toBe("no_verdict");
  await bank.start();
  expect(await getCallState("down")).toBe("succeeded");
});

test("the result is reported when the MCP host disconnects during a payment", async () => {
  const identity = ["--agent", "agent-1", "--agent-class", "payables", "--principal", "alice", "--run", "disconnect"];
  const client = await connectStdioProxy(service, ["--surface", "payments", ...identity, ...CONFIG, "--", bank.url]);
  let closing;
  faultsByInvoice.set(
    "left",
    injectAfterPayment(() => ((closing = client.close()), sleep(300))),
  );
  await client.callTool(createTransferCall("left")).catch(() => {});
  await closing;
  expect(await getCallState("left")).toBe("succeeded");
});

test("under seeded timeouts, retries and crashes, no payment executes twice and each has a decision", async () => {
  const random = createRandom(7);
  let recovery: Promise<unknown> = Promise.resolve();
  const restartWarden = async () => {
    await service.kill();
    service = await service.startReplica({ WARDEN_PORT: new URL(service.url).port });
  };
  const faults = [
    () => sleep(600),
    () => Promise.reject(new Error("Lost the core system")),
    () => bank.server.closeAllConnections(),
    () => (recovery = proxy.stop("SIGKILL").then(restartProxy)),
    () => void (recovery = restartWarden()),
    () => {},
  ];
  const invoices = [];
  for (const fault of faults) {
    for (const paysFirst of [true, false]) {
      const batch = [0, 1, 2].map((index) => `F-${invoices.length + index}`);
      invoices.push(...batch);
      faultsByInvoice.set(batch[0], paysFirst ? injectAfterPayment(fault) : async (pay) => (await fault(), pay()));
      const requests = [...batch, ...batch, ...batch].map((invoice) =>
        sleep(random() * 100).then(() => sendTransfer(invoice)),
      );
      await Promise.allSettled(requests);
      await recovery;
      for (const invoice of batch) await sendTransfer(invoice);
      expect(faultsByInvoice.size).toBe(0);
    }
  }
  const counts = invoices.map((invoice) => findPayments(invoice).length);
  expect(Math.max(...counts)).toBe(1);
  expect(counts.filter(Boolean).length).toBeGreaterThan(invoices.length / 2);

  const { findings, matched } = JSON.parse(
    (await service.runCli(["audit", "reconcile", ledger.path, "--json"])).stdout,
  );
  expect(matched).toBe(ledger.readEntries().length);
  // The only acceptable findings after a crash are unresolved holds.
  expect(findings.filter(({ decision }) => !["in_flight", "unknown"].includes(decision?.state))).toEqual([]);
}, 240_000);
