import { expect, test } from "@jest/globals";
import { createTestGate, buildPaymentsYaml } from "../../support/gate.ts";

// State keys are a stored format. If a key's text changes, a database written by an earlier release needs a migration.
test("every type of state entry is written under its released key", async () => {
  const gate = await createTestGate(
    buildPaymentsYaml({
      transfer: `calls_per_minute: 100
    approval_above: [USD 1000.00]
    budgets: [{ per: [account, agent], window: 1h, count: 20 }]`,
    }),
  );
  const createPayment = (idempotency_key: string, args: object, payee = {}) => ({
    tool: "transfers.create",
    idempotency_key,
    args: { from: "ops", to: "P 1", amount: "5", currency: "USD", ...args },
    facts: { account: { currency: "USD", cleared: "9000" }, payee: { exists: true, name: "Acme", ...payee } },
  });
  gate.reportResult(gate.decide(createPayment("1", { invoice: "INV-7" })).id, "succeeded");
  gate.decide(createPayment("2", { invoice: "INV-7", amount: "6" }));
  gate.decide(createPayment("3", { amount: "7" }, { id: "supplier-1" }));
  gate.decide(createPayment("4", { amount: "2000" }));
  // These calls fill the first page of the call window.
  for (let index = 0; index < 12; index++) gate.decide({ tool: "transfers.create", args: { index } });
  gate.decide({ args: { id: "1" } }, { run: "r".repeat(129) });
  gate.runCommand({ type: "record", run: "run-1", kind: "prompt", hash: "00", bytes: 1, by: "tools" });
  gate.runCommand({ type: "alert", kind: "drift", key: "alert-1", message: "Drift" });
  gate.runCommand({ type: "stop", kind: "tool", target: "invoices.read", by: "admin", reason: "Incident" });

  expect([...gate.context.state.entries.keys()].sort()).toEqual([
    "P",
    "S",
    "aagent-1",
    "bUSD\tOPS",
    "cagent-1\ttransfers.create",
    "dUSD\tOPS",
    "erec_19_mm94mtc0",
    "faP1\t7",
    "h0",
    "k093cb08c2068894c544f",
    "k12ba5a73b8c8da3062a4",
    "k7bdf7ccf5d08909f4124",
    "k8d527ef5c831f09f851d",
    "l682dc44f5fe343288d2f",
    "pcagent-1\ttransfers.create\t0",
    "r#823571b215e235cb47fd",
    "rrun-1",
    "sstp_21_mm94mtc0",
    "tUSD\t500\t*P1",
    "tUSD\t600\t*P1",
    "tUSD\t600\taP1\t 7 \t\t",
    "tUSD\t700\t-P1",
    "vapr_5_mm94mtc0",
    "w0.0\tP1",
    "w0.1\tOPS\tagent-1",
    "y\t\tACME",
    "y\tSUPPLIER-1",
    "yP1",
  ]);
});
