import { chmodSync, readdirSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { runDiagnostics } from "../../src/cli/doctor/index.ts";
import { getKeyFilePath } from "../../src/keys/key-file.ts";
import { openKeys } from "../../src/identity/index.ts";
import { startReceiver } from "../support/receiver.ts";
import { writeYamlFile } from "../support/scratch.ts";
import { createDatabase } from "../support/postgres.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { waitForAssertions } from "../support/wait.ts";
import { runCli } from "../support/cli.ts";
import { startService } from "../support/service.ts";

/** An address on which nothing listens any more. */
const closedReceiver = await startReceiver();
closedReceiver.close();
const { host } = new URL(closedReceiver.url);

async function collectFailures(env: Record<string, string | undefined>) {
  const findings = await runDiagnostics({
    WARDEN_HOME: createScratchDirectory(),
    WARDEN_URL: closedReceiver.url,
    ...env,
  });
  return findings.filter(({ status }) => status === "fail").map(({ check, message }) => `${check}: ${message}`);
}

test("before the first start, doctor reports no failure and creates no files", async () => {
  const home = createScratchDirectory();
  const { status, stdout } = await runCli(["doctor"], {
    env: { WARDEN_HOME: home, WARDEN_URL: closedReceiver.url, WARDEN_PROT: "1" },
  });
  expect([status, readdirSync(home)]).toEqual([0, []]);
  expect(stdout).toContain('Did you mean "WARDEN_PORT"?');
});

test("doctor reports every failure in one run, exits 1 and prints no secret", async () => {
  const home = createScratchDirectory();
  openKeys(home);
  chmodSync(getKeyFilePath(home), 0o644);
  const env = {
    WARDEN_HOME: home,
    WARDEN_URL: closedReceiver.url,
    DATABASE_URL: `postgres://me:sesame@${host}/warden`,
    KAFKA_BROKERS: host,
    WARDEN_TOKEN_ISSUER: "https://login.example.com",
    WARDEN_TOKEN_JWKS_URL: closedReceiver.url,
    WARDEN_SOURCES: writeYamlFile({
      sources: { erp: { fact: "payee", http: { url: `${closedReceiver.url}/{payee}?key=sesame` } } },
    }),
    WARDEN_WEBHOOKS: writeYamlFile({ webhooks: { ops: { url: `${closedReceiver.url}/sesame` } } }),
  };
  const { status, stdout } = await runCli(["doctor", "--json"], { env });
  const failed = JSON.parse(stdout).findings.filter((finding: { status: string }) => finding.status === "fail");
  expect(failed.map(({ check }: { check: string }) => check)).toEqual([
    "keys",
    "database",
    "broker",
    "identity",
    "sources",
    "webhooks",
  ]);
  expect([status, stdout.includes("sesame")]).toEqual([1, false]);
});

test("doctor reports an invalid setting and an unsupported database encoding", async () => {
  expect(await collectFailures({ WARDEN_PORT: "eighty" })).toEqual([expect.stringContaining("WARDEN_PORT")]);
  const latin1DatabaseUrl = await createDatabase(
    "ENCODING 'LATIN1' TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C'",
  );
  expect(await collectFailures({ DATABASE_URL: latin1DatabaseUrl })).toEqual([expect.stringContaining("LATIN1")]);
});

test("with a running service, doctor reports mismatched keys and a figure with no source", async () => {
  const warden = await startService({ policy: "examples/feature-store/policy" });
  try {
    const env = { ...warden.env, WARDEN_URL: warden.url };
    const missingSourceFailure = expect.stringContaining('a source of figures named "exposure"');
    await waitForAssertions(async () => expect(await collectFailures(env)).toEqual([missingSourceFailure]));
    expect(await collectFailures({ ...env, WARDEN_HOME: createScratchDirectory() })).toEqual([
      expect.stringContaining("keys.json"),
      missingSourceFailure,
    ]);
  } finally {
    await warden.stop();
  }
});
