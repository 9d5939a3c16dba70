import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import { FairScheduler } from "../../src/shared/fair-scheduler.ts";

/** The clock advances only by the duration of each task, and by the test. */
function createFixture() {
  const clock = { nowMs: 0, cpuMs: 0, idleMs: 0 };
  const scheduler = new FairScheduler({
    getNowMs: () => clock.nowMs,
    getCpuMs: () => clock.cpuMs,
    getIdleMs: () => clock.idleMs,
  });
  const completedOwners: string[] = [];
  const createWork = (owner: string, durationMs: number) => () => {
    clock.nowMs += durationMs;
    clock.cpuMs += durationMs;
    completedOwners.push(owner);
  };
  const startTasks = (owner: string, count: number, bytes = 0) =>
    Promise.allSettled(
      Array.from({ length: count }, async () => scheduler.start(owner, createWork(owner, 5), 0, bytes)),
    );
  const runLightTask = () => scheduler.resume("light", () => "done");
  return { clock, scheduler, completedOwners, startTasks, runLightTask };
}

test("a heavy owner gets a quarter of the time, while a light owner's tasks run synchronously", async () => {
  const { clock, completedOwners, startTasks, runLightTask } = createFixture();
  void runLightTask();
  const results = startTasks("heavy", 30);
  while (completedOwners.length < 30) {
    expect(runLightTask()).toBe("done");
    clock.nowMs += 5;
    clock.idleMs += 5;
    await sleep(2);
  }
  await results;
  // 150 ms of work, less the burst and the cancelled debt.
  expect(clock.nowMs).toBeGreaterThan(4 * 125);
});

test("heavy owners take turns with no idle time, and yield to the event loop", async () => {
  const { clock, completedOwners, startTasks } = createFixture();
  const results = Promise.all([startTasks("first", 30), startTasks("second", 30)]);
  await setImmediate();
  expect(completedOwners.length).toBeLessThan(20);
  await results;
  expect(clock.nowMs).toBe(300);
  expect(completedOwners.slice(0, 40).filter((owner) => owner === "second").length).toBeGreaterThan(15);
});

test("tasks over the byte limit or the wait limit are rejected without running", async () => {
  const { clock, completedOwners, startTasks, runLightTask } = createFixture();
  void runLightTask();
  const results = startTasks("heavy", 100, 2 ** 20);
  const startedCount = completedOwners.length;
  clock.nowMs += 10_001;
  const errors = (await results).flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  expect(completedOwners).toHaveLength(startedCount);
  expect(new Set(errors.map(({ code }) => code))).toEqual(new Set(["overloaded"]));
  expect(errors.filter(({ message }) => message.includes("waited over"))).toHaveLength(64);
  expect(errors).toHaveLength(100 - startedCount);
});

test("an owner is not charged for the time in which its tasks were preempted", () => {
  const { clock, scheduler, runLightTask } = createFixture();
  void runLightTask();
  const results = Array.from({ length: 5 }, () => scheduler.resume("preempted", () => (clock.nowMs += 100)));
  expect(results).toEqual([100, 200, 300, 400, 500]);
});

test("credit accrues in proportion to the CPU time that the thread gets", async () => {
  const { clock, completedOwners, startTasks, runLightTask } = createFixture();
  Object.assign(clock, { nowMs: 1000, cpuMs: 100 });
  void runLightTask();
  const results = startTasks("heavy", 10);
  const startedCount = completedOwners.length;
  clock.nowMs += 100;
  await sleep(5);
  // A quarter of a tenth of 100 ms is less than the debt of one task.
  expect(completedOwners).toHaveLength(startedCount);
  clock.nowMs += 3000;
  await results;
});
