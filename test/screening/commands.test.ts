import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createScratchDirectory } from "../support/scratch.ts";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { ROOT } from "../support/root.ts";
import { runCli } from "../support/cli.ts";

const CLEARANCE = "\nclearances:\n  - { payee: ok-1, list: own, entry: V1, reason: Another company }\n";

test("an imported list blocks payments, and `lists check` reports the same matches", async () => {
  const policy = createPolicyDirectory(readFileSync(join(ROOT, "rego/policy.yaml"), "utf8") + CLEARANCE);
  const file = join(createScratchDirectory(), "own.csv");
  const importText = (text: string) => {
    writeFileSync(file, text);
    return runCli(["lists", "import", file, "--policy", policy, "--name", "own"]);
  };
  expect(await importText("id;name;account\nV1;Orlo Petrochem;00123456\n")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("+ Orlo Petrochem (V1)"),
  });
  expect(await importText("id;name;account\n")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("--confirm-removals"),
  });

  const input = "Оrlo Рetrochem\r\nOrlo Petrokem Ltd\n0012 3456\nAcme\n";
  const checkResult = await runCli(["lists", "check", "--policy", policy, "--json"], { input });
  const lines = checkResult.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(checkResult.status).toBe(1);
  expect(lines.map(({ matches }) => matches[0]?.exact)).toEqual([true, false, true, undefined]);
  expect((await runCli(["lists", "check", "--policy", policy, "--account", "OK 1", "Orlo Petrochem"])).status).toBe(0);

  const service = await startService({ policy });
  try {
    const decidePayment = async (name: string, to: string) => {
      const call = createTransfer("10.00", { to });
      const decision = await service.decide({ ...call, facts: { ...call.facts, payee: { exists: true, name } } });
      return [decision.outcome, ...getReasonCodes(decision)];
    };
    expect(await decidePayment("Оrlo Рetrochem", "a-1")).toEqual(["deny", "payee_listed"]);
    expect(await decidePayment("Orlo Petrokem Ltd", "a-2")).toEqual(["review", "payee_near_match"]);
    expect(await decidePayment("Acme", "0012 3456")).toEqual(["deny", "payee_blocked"]);
    expect(await decidePayment("Acme", "Orlo Petrochem")).toEqual(["deny", "payee_listed"]);
    expect(await decidePayment("Orlo Petrokem Ltd", "ORLO PETROCHEM")).toEqual(["deny", "payee_listed"]);
    for (const name of [" ", "-", "\u00a0", "\u200b", "\u3164"]) {
      expect(await decidePayment(name, "a-3")).toEqual(["deny", "missing_fact"]);
    }
    expect((await decidePayment("Orlo Petrochem", "OK 1"))[0]).toBe("allow");
  } finally {
    await service.stop();
  }
}, 300_000);
