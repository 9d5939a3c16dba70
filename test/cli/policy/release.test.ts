import { generateKeyPairSync } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import {
  buildBundle,
  packBundle,
  createBundleFile,
  extractPolicySource,
  unpackBundle,
} from "../../../src/policy/bundle/index.ts";
import { parseSettings } from "../../../src/policy/settings/index.ts";
import {
  buildBundleFromYaml,
  CASE_DEFAULTS,
  createTestPolicyDirectory,
  SHIPPED_YAML,
  replaceThreshold,
  writeFiles,
} from "../../policy/support.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { getReasonCodes, createTransfer } from "../../support/calls.ts";
import { startService, type TestService } from "../../support/service.ts";
import { runCli } from "../../support/cli.ts";

const services: TestService[] = [];
afterEach(() => Promise.all(services.splice(0).map((service) => service.stop())));

async function startPolicyService(policy = createTestPolicyDirectory(), env = {}) {
  const service = await startService({ policy, env });
  services.push(service);
  const runPolicyAs = async (user: string, ...args: string[]) =>
    service.runCli(["policy", ...args], { WARDEN_TOKEN: await service.getToken("admin", user) });
  const getOutcome = async (amount: string) => (await service.decide(createTransfer(amount))).outcome;
  return { service, runPolicyAs, getOutcome };
}

const writeThreshold = (directory: string, amount: string, extra = "") =>
  writeFiles(directory, { "policy.yaml": replaceThreshold(amount) + extra });

test("a threshold change under load reaches two processes, with no failed call and no stale verdict", async () => {
  const buildUnlimitedPolicy = (amount: string) =>
    replaceThreshold(amount).replace(/ {4}(calls_per_minute: 30|budgets:\n.*)\n/g, "");
  const directory = createTestPolicyDirectory({ "policy.yaml": buildUnlimitedPolicy("USD 1000") });
  const { service } = await startPolicyService(directory);
  services.push(await service.startReplica());

  let liveVersion: string | undefined;
  let stop = false;
  const decisionCounts = services.map(() => ({ before: 0, after: 0 }));
  const load = Array.from({ length: 8 }, async (_, worker) => {
    for (let n = 0; !stop; n++) {
      const published = liveVersion;
      const decision = await services[worker % 2]!.decide(createTransfer("420.00"), {
        agent: `a${worker}-${Math.floor(n / 50)}`,
      });
      if (published) expect(decision).toMatchObject({ outcome: "review", policy_version: published });
      else expect(["allow", "review"]).toContain(decision.outcome);
      if (published) decisionCounts[worker % 2]!.after++;
      else if (decision.outcome === "allow") decisionCounts[worker % 2]!.before++;
      if (decisionCounts.every(({ after }) => after >= 200)) stop = true;
    }
  });
  const publishing = (async () => {
    writeFiles(directory, { "policy.yaml": buildUnlimitedPolicy("USD 250") });
    const { stdout } = await service.runCli(["policy", "publish", directory, "--reason", "Incident", "--json"], {
      PATH: "",
    });
    liveVersion = JSON.parse(stdout).version;
    expect(liveVersion).toMatch(/^[\da-f]+$/);
  })();
  await Promise.all([...load, publishing]).finally(() => (stop = true));
  expect(decisionCounts.every(({ before }) => before > 0)).toBe(true);
});

test("diff, publish, history, rollback and pull", async () => {
  const directory = createTestPolicyDirectory();
  const { service, runPolicyAs, getOutcome } = await startPolicyService(directory);
  const expectedChange = "transfers.create: approval above USD 1,000.00 → USD 250.00";
  writeFiles(writeThreshold(directory, "250 USD"), { "lists/own.csv": "name;account\nEvil Corp;007\n" });
  const diff = await runPolicyAs("ann", "diff", directory);
  expect(diff).toMatchObject({
    status: 1,
    stdout: `${expectedChange}\nlist own: new, with 1 row\n  + Evil Corp, 007\n`,
  });

  expect(await runPolicyAs("ann", "publish", directory, "--reason", "Incident 42")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("is live"),
  });
  expect(await getOutcome("420")).toBe("review");
  const pulled = join(createScratchDirectory(), "live");
  await runPolicyAs("bob", "pull", pulled);
  expect(await runPolicyAs("bob", "diff", pulled)).toMatchObject({ status: 0, stdout: "No differences.\n" });

  expect((await runPolicyAs("bob", "rollback")).stdout).toContain("USD 250.00 → USD 1,000.00");
  expect(await getOutcome("420")).toBe("allow");
  const history = JSON.parse((await runPolicyAs("ann", "history", "--json")).stdout);
  expect(history).toMatchObject([
    { by: "bob", version: history[2].version },
    { by: "ann", reason: "Incident 42", changes: [expectedChange, "list own: new, with 1 row"] },
    { previous: null },
  ]);
  await service.callApi("admin", "POST", "/v1/policy/rollback", { version: history[1].version.slice(0, 8) });
  expect(await getOutcome("420")).toBe("review");
});

test("publishing a stale copy is rejected until --over names the live version", async () => {
  const original = createTestPolicyDirectory();
  const { runPolicyAs, getOutcome } = await startPolicyService(original);
  const [annDirectory, bobDirectory] = [createScratchDirectory(), createScratchDirectory()];
  for (const copy of [annDirectory, bobDirectory]) cpSync(original, copy, { recursive: true });
  const publishPolicy = (user: string, directory: string, ...extra: string[]) =>
    runPolicyAs(user, "publish", directory, "--reason", `By ${user}`, ...extra);

  expect((await publishPolicy("ann", writeThreshold(annDirectory, "USD 500"))).status).toBe(0);
  expect((await publishPolicy("ann", writeThreshold(annDirectory, "USD 250"))).status).toBe(0);
  const refused = await publishPolicy("bob", writeThreshold(bobDirectory, "USD 900"));
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringMatching(/ann: By ann[^]*USD 250.00 → USD 900.00/) });
  expect(await getOutcome("420")).toBe("review");

  expect((await publishPolicy("bob", bobDirectory, "--over", /--over (\w+)/.exec(refused.stderr)![1]!)).status).toBe(0);
  // A new copy inherits the base version that Ann last published.
  const laterCopy = createScratchDirectory();
  cpSync(annDirectory, laterCopy, { recursive: true });
  expect((await publishPolicy("ann", writeThreshold(laterCopy, "USD 100"))).status).toBe(1);
  expect((await publishPolicy("cat", writeThreshold(createTestPolicyDirectory(), "USD 100"))).status).toBe(0);
});

test("an invalid, failing, stale or truncated policy does not replace the live policy", async () => {
  const buildListCsv = (rows: number) => ["name", ...Array.from({ length: rows }, (_, n) => `Firm ${n}`)].join("\n");
  const directory = createTestPolicyDirectory({ "lists/a.csv": buildListCsv(600) });
  const { service, runPolicyAs } = await startPolicyService(directory);
  const { version } = await service.callApi("admin", "GET", "/v1/policy");
  const publishPolicy = (...extra: string[]) => runPolicyAs("ann", "publish", directory, "--reason", "x", ...extra);

  writeFiles(directory, { "policy.yaml": replaceThreshold("$250") });
  expect(await publishPolicy()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/policy.yaml:\d+: .*symbol/),
  });
  writeFiles(writeThreshold(directory, "USD 250"), {
    "cases/a.yaml": `${CASE_DEFAULTS}cases: [{ name: routine, expect: allow }]`,
  });
  expect(await publishPolicy()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/expected: allow\n.*actual: +review/),
  });
  writeFiles(directory, { "policy.yaml": SHIPPED_YAML, "lists/a.csv": buildListCsv(400) });
  expect(await publishPolicy()).toMatchObject({ status: 1, stderr: expect.stringContaining("200 of the list's 600") });

  const validBundle = await buildBundleFromYaml(replaceThreshold("USD 5"));
  const mismatchedBundle = await buildBundle({
    ...extractPolicySource(validBundle),
    settings: parseSettings(replaceThreshold("USD 99999")),
  });
  const altered = { ...validBundle, files: { ...validBundle.files, "policy.wasm": await createBundleFile("invalid") } };
  const uploadBundle = async (bytes: Buffer, expected = version) =>
    (
      await service.sendRequest("POST", "/v1/policy", service.getToken("admin"), {
        bundle: bytes.toString("base64"),
        reason: "x",
        expected,
      })
    ).body.code;
  for (const bytes of [Buffer.from("invalid"), await packBundle(mismatchedBundle), await packBundle(altered)]) {
    expect(await uploadBundle(bytes)).toBe("invalid_bundle");
  }
  expect(await uploadBundle(await packBundle(validBundle), "0123456789")).toBe("policy_changed");
  expect(await uploadBundle(await packBundle(validBundle))).toBe("list_shrunken");
  const { stderr } = await runPolicyAs("ann", "publish", createTestPolicyDirectory(), "--reason", "x");
  expect(stderr).toContain("600 of the list's 600");
  expect((await service.callApi("admin", "GET", "/v1/policy")).version).toBe(version);

  expect((await publishPolicy("--confirm-removals")).stdout).toContain("200 rows removed");
});

test("with second_admin, a version is not live until another admin confirms it", async () => {
  const twoAdmins = "publishing: { second_admin: true }";
  const directory = writeThreshold(createTestPolicyDirectory(), "USD 1000", twoAdmins);
  const { runPolicyAs, getOutcome } = await startPolicyService(directory);
  const proposed = await runPolicyAs(
    "ann",
    "publish",
    writeThreshold(directory, "USD 250"),
    "--reason",
    "Lower, and drop the rule",
  );
  const version = /confirm (\w+)/.exec(proposed.stdout)![1]!;
  expect(await runPolicyAs("ann", "confirm", version)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Another admin"),
  });
  expect((await runPolicyAs("bob", "confirm", "abcdef")).status).toBe(1);
  expect((await runPolicyAs("ann", "withdraw", version, "--reason", "Too early")).stdout).toContain("Withdrew");
  expect((await runPolicyAs("bob", "confirm", version)).stderr).toContain("No version is proposed");
  expect((await runPolicyAs("bob", "history")).stdout).toMatch(/\(withdrawn\)[^]*Withdrawn by ann: Too early/);
  await runPolicyAs("ann", "publish", directory, "--reason", "Now");
  expect(await getOutcome("420")).toBe("allow");
  expect((await runPolicyAs("bob", "confirm", version)).status).toBe(0);
  expect(await getOutcome("420")).toBe("review");
  expect(
    (await runPolicyAs("ann", "publish", writeThreshold(directory, "USD 300"), "--reason", "Again")).stdout,
  ).toContain("is live");
});

test("builds are reproducible, and WARDEN_BUNDLE_KEY rejects unsigned bundles for publish and shadow", async () => {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const outputDirectory = writeFiles(createScratchDirectory(), {
    "public.pem": publicKey.export({ type: "spki", format: "pem" }),
    "private.pem": privateKey.export({ type: "pkcs8", format: "pem" }),
  });
  const key = ["--key", join(outputDirectory, "private.pem")];
  const [firstBundlePath, secondBundlePath] = [join(outputDirectory, "1.tar.gz"), join(outputDirectory, "2.tar.gz")];
  for (const file of [firstBundlePath, secondBundlePath])
    await runCli(["policy", "build", createTestPolicyDirectory(), "-o", file, ...key]);
  expect(readFileSync(firstBundlePath).equals(readFileSync(secondBundlePath))).toBe(true);

  const { service, runPolicyAs } = await startPolicyService(firstBundlePath, {
    WARDEN_BUNDLE_KEY: join(outputDirectory, "public.pem"),
  });
  const directory = writeThreshold(createTestPolicyDirectory(), "USD 250");
  for (const unsigned of [
    ["publish", directory, "--reason", "x"],
    ["shadow", directory],
  ]) {
    expect(await runPolicyAs("ann", ...unsigned)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("no signature"),
    });
  }
  const { version } = JSON.parse(
    (await runPolicyAs("ann", "publish", directory, "--reason", "x", "--json", ...key)).stdout,
  );
  const headers = { authorization: `Bearer ${await service.getToken("auditor")}` };
  const download = await fetch(`${service.url}/v1/policy/versions/${version}/bundle`, { headers });
  expect((await unpackBundle(new Uint8Array(await download.arrayBuffer()))).version).toBe(version);
});

test("previews and name screening have no side effects, and only an admin can change the policy", async () => {
  const yaml = `${SHIPPED_YAML}clearances: { payee: ok 1, list: a, entry: E1, reason: Another firm }`;
  const { service } = await startPolicyService(
    createTestPolicyDirectory({
      "policy.yaml": yaml,
      "lists/a.csv": "id,name,account\nE1,Vostok Shadow Trading,XX01\n",
    }),
  );
  const { tool, args, facts, idempotency_key } = createTransfer("900");
  const previewRequest = {
    agent: "agent-1",
    agent_class: "payables",
    principal: "alice",
    tool,
    args,
    facts,
    idempotency_key,
  };
  const previewCall = (body: object) => service.callApi("auditor", "POST", "/v1/policy/preview", body);
  for (let n = 0; n < 7; n++) expect((await previewCall(previewRequest)).outcome).toBe("allow");
  expect((await service.decide({ tool, args, facts, idempotency_key })).outcome).toBe("allow");
  expect((await previewCall(previewRequest)).outcome).toBe("duplicate");
  expect(getReasonCodes(await previewCall({ ...previewRequest, idempotency_key: undefined }))).toContain(
    "duplicate_payment",
  );

  const screenPayee = (body: object) => service.callApi("approver", "POST", "/v1/policy/screen", body);
  expect(await screenPayee({ name: "vostok shadow trading" })).toMatchObject({
    outcome: "deny",
    matches: [{ id: "E1" }],
  });
  expect(await screenPayee({ name: "Vostok Shaddow Trading" })).toMatchObject({ outcome: "review" });
  expect(await screenPayee({ name: "Vostok Shaddow Trading", account: "OK1" })).toMatchObject({
    outcome: "allow",
    matches: [{ cleared: true }],
  });
  expect(await screenPayee({ account: "xx 01" })).toMatchObject({ outcome: "deny", blocked: "a:E1" });

  const summary = await service.callApi("approver", "GET", "/v1/policy");
  expect(summary.lists).toEqual([{ name: "a", rows: 1 }]);
  expect(summary.settings).toContainEqual({
    subject: tool,
    statements: expect.arrayContaining(["approval above USD 1,000.00"]),
    terms: expect.arrayContaining([{ label: "approval above", values: ["JPY 150,000", "USD 1,000.00"] }]),
  });
  for (const [method, path] of [
    ["POST", ""],
    ["POST", "/rollback"],
    ["POST", "/confirm"],
    ["PUT", "/shadow"],
    ["DELETE", "/shadow"],
  ]) {
    expect((await service.sendRequest(method!, `/v1/policy${path}`, service.getToken("auditor"))).status).toBe(403);
  }
});
