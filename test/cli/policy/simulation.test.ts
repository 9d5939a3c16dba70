import { spawn } from "node:child_process";
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { createTestPolicyDirectory, replaceThreshold, writeFiles } from "../../policy/support.ts";
import { startKafka, createTopicName } from "../../support/kafka.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { CLI, runCli } from "../../support/cli.ts";
import { waitUntil } from "../../support/wait.ts";
import { startService, type TestService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const services: TestService[] = [];
afterEach(() => Promise.all(services.splice(0).map((service) => service.stop())));

async function trackService(pendingService: Promise<TestService>) {
  services.push(await pendingService);
  return services.at(-1)!;
}

const createLowThresholdPolicy = () => createTestPolicyDirectory({ "policy.yaml": replaceThreshold("USD 250") });

test("backtest reads the service's log or an export, and changes nothing", async () => {
  const directory = createTestPolicyDirectory();
  const service = await trackService(startService({ policy: directory }));
  for (const amount of ["100", "420", "600.50", "2000"]) await service.decide(createTransfer(amount));
  const runBacktest = (...args: string[]) => service.runCli(["policy", "backtest", ...args]);

  expect(await runBacktest(directory)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/over 4 calls[^]*No differences/),
  });
  const csv = join(createScratchDirectory(), "out.csv");
  const result = await runBacktest(createLowThresholdPolicy(), "--json", "--csv", csv);
  expect(result.status).toBe(1);
  expect(JSON.parse(result.stdout)).toMatchObject({
    decisions: 4,
    newly_reviewed: { calls: 2, totals: [{ amount: "1020.50" }] },
  });
  expect(readFileSync(csv, "utf8").trim().split("\n")).toHaveLength(3);
  expect((await service.callApi("approver", "GET", "/v1/approvals")).items).toHaveLength(1);

  const blocklistPolicy = createTestPolicyDirectory({ "lists/new.csv": "name\nAcme Supplies Ltd\n" });
  expect(JSON.parse((await runBacktest(blocklistPolicy, "--json")).stdout).newly_denied.calls).toBe(4);

  const pack = join(createScratchDirectory(), "pack");
  await service.runCli(["audit", "export", pack]);
  const from = JSON.parse(result.stdout).differences[1].at;
  const offline = await runCli([
    "policy",
    "backtest",
    createLowThresholdPolicy(),
    "--export",
    pack,
    "--from",
    from,
    "--json",
  ]);
  expect(JSON.parse(offline.stdout).differences).toMatchObject([{ amount: "600.50" }]);

  await service.runCli(["policy", "publish", createLowThresholdPolicy(), "--reason", "Lower"]);
  expect(await runBacktest(createLowThresholdPolicy())).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Left out: 2 calls"),
  });
  expect((await runBacktest(createLowThresholdPolicy(), "--against-record")).status).toBe(1);
});

test("backtest reads the topic", async () => {
  const kafka = await startKafka();
  try {
    const service = await trackService(
      startService({ env: { KAFKA_BROKERS: kafka.brokers, KAFKA_TOPIC: createTopicName() } }),
    );
    const { seq } = await service.decide(createTransfer("420"));
    await waitUntil(() => service.callApi("auditor", "GET", `/v1/audit/events/${seq}`), 120_000);
    const { stdout } = await service.runCli(["policy", "backtest", createLowThresholdPolicy(), "--kafka", "--json"]);
    expect(JSON.parse(stdout).differences).toMatchObject([{ seq, draft: "review" }]);
    await services.pop()!.stop();
  } finally {
    await kafka.stop();
  }
}, 400_000);

test("a shadow run covers every replica, changes no decision and continues after a restart", async () => {
  const first = await trackService(startService({ policy: createTestPolicyDirectory() }));
  const second = await trackService(first.startReplica());
  await first.decide(createTransfer("500"));
  const draft = createLowThresholdPolicy();
  expect(await first.runCli(["policy", "shadow", draft])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("No decisions yet"),
  });
  for (const service of [first, second]) expect((await service.decide(createTransfer("420"))).outcome).toBe("allow");
  const waitForShadowReport = (service: TestService, decisions: number) =>
    waitUntil(async () => {
      const shadow = await service.callApi("auditor", "GET", "/v1/policy/shadow");
      return shadow.report?.decisions === decisions && shadow;
    });
  expect((await waitForShadowReport(second, 2)).report.newly_reviewed).toMatchObject({
    calls: 2,
    totals: [{ text: "USD 840.00" }],
  });

  await Promise.all(services.splice(0).map((service) => service.stop()));
  const third = await trackService(first.startReplica());
  await third.decide(createTransfer("300"));
  await waitForShadowReport(third, 3);
  const report = await third.runCli(["policy", "shadow", draft]);
  expect(report).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("Newly sent to review: 3 calls, USD 1,140.00"),
  });

  await third.callApi("admin", "DELETE", "/v1/policy/shadow");
  await third.decide(createTransfer("300"));
  const stopped = await third.callApi("admin", "GET", "/v1/policy/shadow");
  expect(stopped).toMatchObject({ stopped_at: expect.any(String), behind: 0, report: { decisions: 3 } });
});

test("test --watch reruns after each save, and the JUnit report includes an invalid policy as a failure", async () => {
  const [directory, junit] = [join(createScratchDirectory(), "policy"), join(createScratchDirectory(), "junit.xml")];
  expect((await runCli(["init", directory])).status).toBe(0);
  const child = spawn(process.execPath, [...CLI, "policy", "test", directory, "--watch", "--junit", junit]);
  let output = "";
  child.stdout.on("data", (chunk) => (output += String(chunk)));
  const saveAndWaitForOutput = (amount: string, text: string) => {
    output = "";
    // Save by renaming a temporary file, as editors do.
    renameSync(
      join(writeFiles(directory, { ".draft": replaceThreshold(amount) }), ".draft"),
      join(directory, "policy.yaml"),
    );
    return waitUntil(() => output.includes(text));
  };
  try {
    await waitUntil(() => output.includes("Cases:"));
    await saveAndWaitForOutput("250", "has no currency");
    expect(readFileSync(junit, "utf8")).toContain('failures="1"');
    await saveAndWaitForOutput("USD 250", "Cases:");
    expect(readFileSync(junit, "utf8")).not.toContain("<failure");
  } finally {
    child.kill();
  }
});
