import { afterAll, expect, test } from "@jest/globals";
import { startKafka } from "../support/kafka.ts";
import { FAULTS } from "./faults.ts";
import { LOSS_FAULT, runFaultPlan } from "./fault-run.ts";

const kafka = await startKafka();
afterAll(() => kafka.stop());

/** Injects each of `kinds` once, and expects no violation. */
async function expectCleanRun(kinds: string[]) {
  const report = await runFaultPlan({ kafka, seed: 1, plan: Object.fromEntries(kinds.map((kind) => [kind, 1])) });
  expect(Object.entries(report.violationsByChecker).filter(([, violations]) => violations.length > 0)).toEqual([]);
  expect(Object.keys(report.recoveries).sort()).toEqual(kinds.toSorted());
  return report;
}

test("under one fault of each kind, no decision is lost, no key is allowed twice and no budget is exceeded", async () => {
  const { contention } = await expectCleanRun(Object.keys(FAULTS).filter((kind) => kind !== LOSS_FAULT));
  expect(Object.entries(contention).filter(([, count]) => count === 0)).toEqual([]);
}, 400_000);

test("a failover that loses commits refuses calls until it is acknowledged, and the audit store then recovers", async () => {
  await expectCleanRun([LOSS_FAULT]);
}, 400_000);
