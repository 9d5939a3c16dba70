import { expect, test } from "@jest/globals";
import { listDueTimerIds } from "../../src/journal/index-queries.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { createRandom } from "../support/random.ts";
import { submitCall, openJournals } from "../support/journal.ts";
import { createTransfer } from "../support/calls.ts";
import { LIMITS, Model, type ModelCall } from "./model.ts";

const YAML = buildPaymentsYaml({
  transfer: `approval_above: [USD ${LIMITS.threshold}.00]
    budgets: [{ per: [agent], window: 1h, count: ${LIMITS.count}, value: [USD ${LIMITS.value}.00] }]`,
  top: "approvals: { expire_after: 2h, max_pending_per_agent: 1000 }",
});

test.each([1, 2, 3])(
  "seed %d: random calls, results, approvals, stops and clock steps on two replicas agree with the reference model",
  async (seed) => {
    const random = createRandom(seed);
    const pickRandom = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)]!;
    const fixture = await openJournals(YAML);
    const replicas = [fixture.journal, await fixture.openJournal()];
    const model = new Model();
    const calls: ModelCall[] = [];
    const allowed: string[] = [];
    const approvals = new Map<string, string>();
    const stops = new Map<string, string>();
    const coveredScenarios = new Set<string>();
    let offsetMs = 0;
    const isAccepted = (work: Promise<unknown>) =>
      work.then(
        () => true,
        (error) =>
          ["invalid", "forbidden", "not_found", "conflict", "unprocessable"].includes(error.kind)
            ? false
            : Promise.reject(error),
      );
    const getLastEventMs = () => Date.parse(fixture.events.at(-1)!.at);

    try {
      for (let step = 0; step < 900; step++) {
        const [journal, agent, roll] = [pickRandom(replicas), pickRandom(["a", "b"]), random()];
        if (roll < 0.62 || calls.length === 0) {
          const newCall = { agent, key: `k${step}`, amount: pickRandom([5, 50, 50, 300, 1000, 1001, 4000]) };
          const earlierCall = pickRandom(random() < 0.7 ? calls.slice(-12) : calls) ?? newCall;
          const call = random() < 0.6 ? newCall : random() < 0.9 ? earlierCall : { ...earlierCall, amount: 7 };
          calls.push(call);
          const args = { to: call.key, invoice: call.key };
          const event = await submitCall(journal, {
            ...createTransfer(call.amount, args, { idempotency_key: call.key }),
            agent: call.agent,
            run: `r${step}`,
          });
          expect({ step, outcome: event.outcome }).toEqual({ step, outcome: model.decide(call, Date.parse(event.at)) });
          if (event.outcome === "allow") allowed.push(event.id);
          if (event.outcome === "review") approvals.set(call.key, event.approval!.id);
          for (const scenario of [
            event.outcome,
            ...event.reasons.map(({ code }) => code),
            `${event.outcome} ${event.standing?.approval?.state}`,
          ])
            coveredScenarios.add(scenario);
        } else if (roll < 0.76 && allowed.length > 0) {
          const [index, status] = [
            Math.max(0, allowed.length - 1 - Math.floor(random() ** 2 * 60)),
            pickRandom(["failed", "succeeded", "unknown"] as const),
          ];
          const result = journal.submit({
            type: "result",
            decision: allowed[index]!,
            status,
            by: "tools",
            surface: "payments",
          });
          expect({ step, accepted: await isAccepted(result) }).toEqual({
            step,
            accepted: model.applyResult(index, status),
          });
        } else if (roll < 0.88 && approvals.size > 0) {
          const [[key, approval], approve] = [
            pickRandom([...approvals].slice(random() < 0.8 ? -4 : 0)),
            random() < 0.8,
          ];
          const voted = await isAccepted(
            journal.submit({ type: approve ? "approve" : "reject", approval, by: "carol", groups: [] }),
          );
          expect({ step, voted }).toEqual({ step, voted: model.applyVote(key, approve, getLastEventMs()) });
        } else if (roll < 0.92) {
          expect(await isAccepted(journal.submit({ type: "restore", agent, by: "admin", reason: "Seen" }))).toBe(
            model.degraded.delete(agent),
          );
        } else if (roll < 0.95) {
          if (model.stopped.delete(agent)) await journal.submit({ type: "lift", stop: stops.get(agent)!, by: "admin" });
          else if (random() < 0.25) {
            stops.set(
              agent,
              (await journal.submit({ type: "stop", kind: "agent", target: agent, by: "admin", reason: "Odd" })).id,
            );
            model.stopped.add(agent);
          }
        } else if (roll < 0.975) {
          await journal.compact(true);
          for (const id of await listDueTimerIds(fixture.pool, journal.nowMs, 5))
            await journal.submit({ type: "timer", id });
        } else if (roll < 0.98) {
          await replicas[1]!.close();
          replicas[1] = await fixture.openJournal();
        } else await fixture.advanceClock((offsetMs += pickRandom([-10, 5, 10, 20, 45, 130]) * 60_000));
      }
      expect(fixture.events.map(({ seq }) => seq)).toEqual(fixture.events.map((_, index) => index));
      expect(fixture.events.map(({ at }) => at)).toEqual(fixture.events.map(({ at }) => at).sort());
      const expected = [
        "duplicate",
        "budget_exceeded",
        "agent_degraded",
        "stopped",
        "approval_rejected",
        "idempotency_key_reused",
        "allow approved",
        "review void",
      ];
      expect(expected.filter((scenario) => !coveredScenarios.has(scenario))).toEqual([]);
    } finally {
      await fixture.close();
    }
  },
);
