import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createScratchDirectory } from "../support/scratch.ts";
import { getReasonCodes, createTransfer } from "../support/calls.ts";
import { startService } from "../support/service.ts";
import { runCli } from "../support/cli.ts";
import { getSamplePath, loadSample } from "./support.ts";

test("a version 1 export verifies and replays", async () => {
  expect(
    await runCli(["audit", "verify", getSamplePath("export"), "--key", getSamplePath("verifier.key")]),
  ).toMatchObject({
    status: 0,
  });
  expect(await runCli(["audit", "replay", getSamplePath("export")])).toMatchObject({ status: 0 });
});

test("a version 1 bundle serves", async () => {
  const warden = await startService({ policy: getSamplePath("bundle.tar.gz") });
  try {
    expect([
      (await warden.decide(createTransfer("10"))).outcome,
      (await warden.decide(createTransfer("2000"))).outcome,
    ]).toEqual(["allow", "review"]);
  } finally {
    await warden.stop();
  }
});

test("a version 1 database opens with its keys, budgets, approvals, stops, records and log", async () => {
  const { database, home, recorded: calls } = await loadSample("");
  const warden = await startService({ database, home });
  try {
    expect(await warden.decide(calls.paid)).toMatchObject({
      outcome: "duplicate",
      original: { state: "succeeded", ledger_ref: "L-1" },
    });
    expect((await warden.decide(calls.approved)).outcome).toBe("allow");
    expect(getReasonCodes(await warden.decide(createTransfer("1"), { agent: "stopped" }))).toEqual(["stopped"]);
    const { items } = await warden.callApi("admin", "GET", "/v1/budgets?agent=agent-1");
    expect(items[0].limits.map(({ used_text }: any) => used_text)).toEqual(["19", "USD 2,590.00"]);
    expect((await warden.runCli(["audit", "why", "L-1"])).stdout).toContain("Pay invoice 7");
    const pack = join(createScratchDirectory(), "pack");
    for (const args of [
      ["export", pack],
      ["verify", pack, "--key", getSamplePath("verifier.key")],
      ["replay", pack],
    ]) {
      expect(await warden.runCli(["audit", ...args])).toMatchObject({ status: 0 });
    }
  } finally {
    await warden.stop();
  }
});
