import { afterEach, expect, test } from "@jest/globals";
import { KEY_PREFIX } from "../../src/gate/state/keys.ts";
import { listBudgets } from "../../src/journal/budgets.ts";
import { createTransfer } from "../support/calls.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { openJournals, submitCall } from "../support/journal.ts";

let fixture: Awaited<ReturnType<typeof openJournals>>;
afterEach(() => fixture.close());

test("the fullest window is listed although fuller ones have expired", async () => {
  fixture = await openJournals(
    buildPaymentsYaml({ transfer: "budgets: [{ per: [agent], window: 1h, value: [USD 100.00] }]" }),
  );
  const { journal, pool } = fixture;
  const sendPayment = (agent: string, amount: string) =>
    submitCall(journal, { ...createTransfer(amount), agent, run: agent });
  for (const agent of ["a", "b", "c"]) expect((await sendPayment(agent, "90")).outcome).toBe("allow");
  await fixture.advanceClock(2 * 3_600_000);
  await sendPayment("current", "10");
  expect(await listBudgets(journal, pool, 1)).toMatchObject([{ per: { agent: "current" }, share: 0.1 }]);
});

test("the fullest window is listed although over 20,000 windows precede it", async () => {
  fixture = await openJournals(
    buildPaymentsYaml({ transfer: "budgets: [{ per: [agent], window: 1h, value: [USD 100.00] }]" }),
  );
  const { journal, pool } = fixture;
  await submitCall(journal, { ...createTransfer("10"), agent: "copied", run: "first" });
  await journal.compact();
  await pool.query(`INSERT INTO cells (key, value, until_ms)
    SELECT key || copy, value, until_ms FROM cells, generate_series(1, 20500) AS copy WHERE key LIKE '${KEY_PREFIX.budgetWindow}%copied'`);
  await submitCall(journal, { ...createTransfer("90"), agent: "last", run: "second" });
  expect(await listBudgets(journal, pool, 2)).toMatchObject([{ per: { agent: "last" }, share: 0.9 }, { share: 0.1 }]);
});
