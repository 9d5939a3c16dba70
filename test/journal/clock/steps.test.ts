import { afterEach, expect, test } from "@jest/globals";
import { acceptClock } from "../../../src/app/journal/acknowledge.ts";
import { createHostClocks } from "../../../src/journal/clock/host-clocks.ts";
import { listDueTimerIds } from "../../../src/journal/index-queries.ts";
import { createTransfer } from "../../support/calls.ts";
import { buildPaymentsYaml } from "../../support/gate.ts";
import { openJournals, setClock, submitCall } from "../../support/journal.ts";

const DAY_MS = 86_400_000;
const ADMIN = { by: "admin", reason: "Checked" };

let fixture: Awaited<ReturnType<typeof openJournals>>;
afterEach(() => fixture.close());

test.each([1, 401, -1, -401])(
  "a step of %d days expires nothing, also on a replica that starts later",
  async (days) => {
    fixture = await openJournals(buildPaymentsYaml());
    const [paid, large] = [createTransfer("900"), createTransfer("2000")];
    const { id } = await submitCall(fixture.journal, paid);
    await fixture.journal.submit({
      type: "result",
      decision: id,
      status: "succeeded",
      by: "tools",
      surface: "payments",
    });
    const { approval } = await submitCall(fixture.journal, large);
    await setClock(fixture.url, days * DAY_MS);

    const otherHost = await fixture.openJournal({ hostClocks: { ...createHostClocks(), bootId: "another host" } });
    for (const [index, journal] of [fixture.journal, otherHost, await fixture.openJournal()].entries()) {
      await journal.raiseHealthAlerts();
      await journal.compact(true);
      expect(await listDueTimerIds(fixture.pool, journal.nowMs, 10)).toEqual([]);
      expect((await submitCall(journal, paid)).outcome).toBe("duplicate");
      expect((await submitCall(journal, large)).approval).toEqual(approval);
      expect((await submitCall(journal, createTransfer("1"))).usage.budgets[0]!.count).toBe(1 + index);
    }
    expect(fixture.events.filter(({ type }) => type === "alert")).toMatchObject([{ kind: "clock_skew" }]);

    await setClock(fixture.url, 0);
    expect((await fixture.journal.readHealth()).clockProblem).toBeUndefined();
    expect(Math.abs(fixture.journal.nowMs - Date.now())).toBeLessThan(30_000);
  },
);

test("if both clocks step forward, calls are refused and a stop commits, until an admin accepts the clock", async () => {
  let hostOffsetMs = 0;
  const hostClocks = { ...createHostClocks(), readWallMs: () => Date.now() + hostOffsetMs };
  fixture = await openJournals(buildPaymentsYaml(), { hostClocks });
  const { journal } = fixture;
  await submitCall(journal, createTransfer("1"));
  await setClock(fixture.url, DAY_MS);
  await expect(acceptClock({ journal }, ADMIN)).rejects.toMatchObject({ code: "clocks_disagree" });

  hostOffsetMs = DAY_MS;
  const refusal = { code: "clock_untrusted", kind: "unavailable", message: expect.stringContaining("accept-clock") };
  await expect(submitCall(journal, createTransfer("1"))).rejects.toMatchObject(refusal);
  await expect(journal.checkReadiness()).rejects.toMatchObject(refusal);
  await journal.submit({ type: "stop", kind: "agent", target: "other", ...ADMIN });

  expect(await acceptClock({ journal }, ADMIN)).toMatchObject({ type: "acknowledgement", subject: "clock", ...ADMIN });
  expect((await submitCall(await fixture.openJournal(), createTransfer("1"))).usage.budgets).toEqual([
    { count: 0, minor: 0 },
  ]);
});

test("a log that is ahead of both clocks keeps advancing, and an admin can accept the difference", async () => {
  fixture = await openJournals(buildPaymentsYaml());
  await fixture.advanceClock(DAY_MS);
  await setClock(fixture.url, 0);
  const journal = await fixture.openJournal();
  const [first, second] = [
    await submitCall(journal, createTransfer("1")),
    await submitCall(journal, createTransfer("1")),
  ];
  expect(second.at > first.at).toBe(true);
  expect((await journal.readHealth()).clockProblem?.code).toBe("clock_skew");
  await acceptClock({ journal }, ADMIN);
  expect((await fixture.journal.readHealth()).clockProblem).toBeUndefined();
});
