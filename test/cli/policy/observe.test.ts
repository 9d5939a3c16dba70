import { appendFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createTransfer } from "../../support/calls.ts";
import { ROOT } from "../../support/root.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { startService } from "../../support/service.ts";

test("a team observes, reads the report, suggests a draft, backtests it and enforces it", async () => {
  const [policy, draft] = [createScratchDirectory(), join(createScratchDirectory(), "draft")];
  for (const name of ["policy.yaml", "cases", "lists"])
    cpSync(join(ROOT, "rego", name), join(policy, name), { recursive: true });
  const until = Temporal.Now.plainDateISO("UTC").add({ days: 30 }).toString();
  appendFileSync(join(policy, "policy.yaml"), `\nobserve_until: ${until}\n`);
  const warden = await startService({ policy });
  const runJson = async (...args: string[]) => JSON.parse((await warden.runCli([...args, "--json"])).stdout);
  const readMetrics = async () => (await warden.sendRequest("GET", "/metrics")).body;
  try {
    expect(await warden.runCli(["policy", "test", policy])).toMatchObject({ status: 0 });
    expect(warden.getLogs()).toContain(`Observe mode is on for the whole policy until ${until}`);
    expect((await warden.runCli(["doctor"])).stdout).toMatch(/warn +policy +Observe mode is on/);
    await warden.decide(createTransfer("10.00"));
    await warden.decide(createTransfer("2000.00"));
    expect(await warden.decide(createTransfer("4000.00"))).toMatchObject({
      outcome: "allow",
      observed: { outcome: "deny" },
    });
    expect(await readMetrics()).toMatch(/^warden_observe_mode 1$/m);

    expect(await runJson("audit", "observed")).toMatchObject({
      observing: [{ tool: null, until }],
      calls: 2,
      tools: [{ tool: "transfers.create", deny: 1, review: 1, value: [{ currency: "USD", amount: "6000.00" }] }],
      reasons: [
        { code: "approval_required", calls: 2 },
        { code: "budget_exceeded", calls: 1, value: [{ text: "USD 4,000.00" }] },
      ],
    });
    expect((await warden.runCli(["audit", "observed"])).stdout).toContain("stopped 2 calls, worth USD 6,000.00");
    expect((await warden.runCli(["audit", "search", "--observed", "deny", "--count"])).stdout).toBe("1\n");

    expect(await runJson("policy", "suggest", draft)).toMatchObject({ calls: 3 });
    expect(await runJson("policy", "backtest", draft)).toMatchObject({ difference_count: 0 });
    expect(await runJson("policy", "publish", draft, "--reason", "Enforce")).toMatchObject({ state: "active" });
    expect((await warden.decide(createTransfer("9000.00"))).outcome).toBe("deny");
    expect(await readMetrics()).toMatch(/^warden_observe_mode 0$/m);
  } finally {
    await warden.stop();
  }
});
