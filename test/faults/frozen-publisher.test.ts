import { expect, test } from "@jest/globals";
import { createTransfer, getReasonCodes } from "../support/calls.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { buildPaymentsYaml } from "../support/gate.ts";
import { createDatabase } from "../support/postgres.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService } from "../support/service.ts";
import { waitUntil } from "../support/wait.ts";

test("a stop commits while another replica is frozen in the middle of publishing a budget", async () => {
  const database = await createDatabase();
  const proxy = await startFaultProxy(database);
  const publisher = await startService({ database: proxy.url, policy: createPolicyDirectory(buildPaymentsYaml()) });
  const survivor = await startService({ database, home: publisher.home });
  try {
    await publisher.decide(createTransfer("1"));
    const frozen = Promise.withResolvers<boolean>();
    proxy.beforeQuery("BEGIN; SELECT FROM head FOR UPDATE", () => frozen.resolve(publisher.child.kill("SIGSTOP")));
    const draft = buildPaymentsYaml({ transfer: "budgets: [{ per: [agent], window: 2h, count: 7 }]" });
    const publication = publisher.runCli([
      "policy",
      "publish",
      createPolicyDirectory(draft),
      "--reason",
      "A new budget",
    ]);
    await frozen.promise;

    const stop = await survivor.runCli(["stop", "--all-writes", "--reason", "Incident"]);
    expect(stop).toMatchObject({ status: 0 });
    const response = await waitUntil(async () => {
      const { status, body } = await survivor.sendCall(createTransfer("2"));
      return status === 200 && body;
    }, 20_000);
    expect(getReasonCodes(response)).toContain("stopped");
    await publisher.kill();
    await publication;
  } finally {
    await Promise.all([publisher.kill(), survivor.stop()]);
    proxy.close();
  }
}, 120_000);
