import { afterAll, expect, test } from "@jest/globals";
import { generateHistory } from "../../support/history.ts";
import { createDatabase } from "../../support/postgres.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { startReceiver } from "../../support/receiver.ts";
import { writeYamlFile } from "../../support/scratch.ts";
import { seedDatabase } from "../../support/seed.ts";
import { waitUntil } from "../../support/wait.ts";
import { startService } from "../../support/service.ts";

const receiver = await startReceiver();
afterAll(() => receiver.close());

test("the background watcher alerts once for a rise, by webhook and metric", async () => {
  const today = Temporal.Now.plainDateISO("UTC");
  const endMs = today.subtract({ days: today.dayOfWeek - 1 }).toZonedDateTime("UTC").epochMilliseconds;
  const [database, home] = [await createDatabase(), createScratchDirectory()];
  await seedDatabase(database, home, await generateHistory({ events: 600, days: 6, endMs, versions: 1 }));
  const webhooks = { ops: { url: receiver.url, format: "slack", topics: ["alert.raised"] } };
  const env = { WARDEN_WEBHOOKS: writeYamlFile({ webhooks }), WARDEN_DRIFT_EVERY_S: "1" };
  const service = await startService({ database, home, env });
  const sendDeniedCalls = (count) =>
    Promise.all(Array.from({ length: count }, (_, id) => service.decide({ tool: "invoices.read", args: { id } })));
  const waitForMetric = (line) =>
    waitUntil(async () => (await service.sendRequest("GET", "/metrics")).body.includes(line));
  try {
    await sendDeniedCalls(5);
    await waitForMetric('warden_drift_rate{tool="invoices.read",outcome="deny"} 1');
    await waitForMetric('warden_drift_alert{tool="invoices.read",outcome="deny"} 0');

    await sendDeniedCalls(25);
    await waitForMetric('warden_drift_alert{tool="invoices.read",outcome="deny"} 1');
    await waitUntil(() => receiver.requests.length > 0);
    expect(receiver.requests[0].body).toContain("The deny rate of invoices.read rose");

    // The updated rate proves that the watcher has run another check.
    await Promise.all([sendDeniedCalls(1), service.decide({ tool: "invoices.read", args: { id: "fine" } })]);
    await waitForMetric(`warden_drift_rate{tool="invoices.read",outcome="deny"} ${31 / 32}`);
    expect((await service.callApi("admin", "GET", "/v1/audit/alerts")).items).toMatchObject([{ kind: "drift" }]);
    const { status, stdout } = await service.runCli(["audit", "drift"]);
    expect([status, stdout]).toEqual([1, expect.stringMatching(/96\.9% ROSE.*invalid_args.*agent-1/s)]);
  } finally {
    await service.stop();
  }
});
