import { afterEach, expect, test } from "@jest/globals";
import { STALE_POLICY } from "../../src/journal/batch.ts";
import { createTransfer } from "../support/calls.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { openJournals, submitCall } from "../support/journal.ts";
import { createRandom } from "../support/random.ts";

let fixture: Awaited<ReturnType<typeof openJournals>>;
afterEach(() => fixture.close());

const buildBudgetPolicy = (window: string) =>
  buildPaymentsYaml({ transfer: `budgets: [{ per: [agent], window: ${window}, value: [USD 5000000.00] }]` });

test("a new counter is exact although both replicas allow and release holds while it is filled", async () => {
  fixture = await openJournals(buildBudgetPolicy("1h"));
  const replicas = [fixture.journal, await fixture.openJournal()];
  const random = createRandom(1);
  const openHolds: { id: string; minor: number }[] = [];
  let runCount = 0;
  async function allowPayment(replicaIndex: number) {
    const amount = 1 + Math.floor(random() * 9);
    const event = await submitCall(replicas[replicaIndex]!, { ...createTransfer(amount), run: `run-${runCount++}` });
    expect(event.outcome).toBe("allow");
    openHolds.push({ id: event.id, minor: amount * 100 });
  }
  await Promise.all(Array.from({ length: 1200 }, () => allowPayment(0)));

  let isPublished = false;
  const publication = fixture.publishYaml(fixture.journal, buildBudgetPolicy("2h")).finally(() => (isPublished = true));
  const concurrentCounts = await Promise.all(
    replicas.map(async (journal, index) => {
      let count = 0;
      for (; !isPublished; count++) {
        await allowPayment(index).catch((error) => expect(error).toBe(STALE_POLICY));
        const [hold] = openHolds.splice(Math.floor(random() * openHolds.length), 1);
        await journal.submit({
          type: "result",
          decision: hold!.id,
          status: "failed",
          by: "tools",
          surface: "payments",
        });
      }
      return count;
    }),
  );
  await publication;
  expect(Math.min(...concurrentCounts)).toBeGreaterThan(2);
  const expectedUsage = { count: openHolds.length, minor: openHolds.reduce((sum, { minor }) => sum + minor, 0) };
  expect((await submitCall(await fixture.openJournal(), createTransfer("1"))).usage.budgets).toEqual([expectedUsage]);
});
