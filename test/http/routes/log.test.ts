import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import {
  fromBase64,
  Keyring,
  hashLeaf,
  parseCheckpoint,
  verifyConsistency,
  verifyInclusion,
} from "../../../src/merkle/index.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { CLI, runCli } from "../../support/cli.ts";
import { waitUntil } from "../../support/wait.ts";
import { startService, type TestService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

let service: TestService;
let archiver: ReturnType<typeof spawn>;
let key: string;
const getAuditResource = (path: string) => service.callApi("auditor", "GET", `/v1/audit/${path}`);
const getStatus = async (path: string) =>
  (await service.sendRequest("GET", `/v1/audit/${path}`, service.getToken("auditor"))).status;

beforeAll(async () => {
  service = await startService({ env: { WARDEN_PIPELINE: "none" } });
  key = (await getAuditResource("key")).trim();
  // The archiver runs as a separate process that has only the public key.
  const env = {
    PATH: process.env.PATH,
    DATABASE_URL: service.database!,
    WARDEN_HOME: createScratchDirectory(),
    WARDEN_LOG_KEY: key,
  };
  archiver = spawn(process.execPath, [...CLI, "archiver"], { env, stdio: ["ignore", "pipe", "inherit"] });
  await once(archiver.stdout!, "data");
});
afterAll(async () => {
  archiver.kill();
  expect(await once(archiver, "exit")).toEqual([0, null]);
  await service.stop();
});

test("a decision has an inclusion proof immediately, and successive checkpoints are consistent", async () => {
  const earlierCheckpoint = parseCheckpoint(await getAuditResource("checkpoint"));
  const { id, seq } = await service.decide(createTransfer("10.00"));
  const head = parseCheckpoint(await getAuditResource("checkpoint"));
  expect(new Keyring([key]).findSigningKey(head)).toBeDefined();
  const inclusion = await getAuditResource(`proofs/inclusion?seq=${seq}&size=${head.size}`);
  const provenEvent = await getAuditResource(`events/${id}`);
  expect(provenEvent).toMatchObject({ verified: true, event: { id, outcome: "allow" } });
  expect(verifyInclusion(hashLeaf(provenEvent.line), seq, inclusion.proof.map(fromBase64), head)).toBe(true);
  const { proof } = await getAuditResource(`proofs/consistency?from=${earlierCheckpoint.size}&size=${head.size}`);
  expect(verifyConsistency(earlierCheckpoint, proof.map(fromBase64), head)).toBe(true);
  expect(await getAuditResource(`events?first=${seq}&end=${seq + 1}`)).toBe(`${provenEvent.line}\n`);
  expect(await getAuditResource("status")).toMatchObject({ size: head.size, archived: head.size, relayed: null });
});

test("a position beyond the log gets 404, an invalid query 400, and another role 403", async () => {
  for (const path of [
    "events/99999",
    "events/dec_0_x",
    "events/x",
    "proofs/inclusion?seq=9999",
    "proofs/consistency?from=1&size=9999",
    "leaves?end=9999",
  ]) {
    expect([path, await getStatus(path)]).toEqual([path, 404]);
  }
  for (const path of [
    "proofs/inclusion",
    "proofs/inclusion?seq=-1",
    "events?first=2&end=1",
    "export?from=never",
    "export?ties=x",
  ]) {
    expect([path, await getStatus(path)]).toEqual([path, 400]);
  }
  expect((await service.sendRequest("GET", "/v1/audit/events", service.getToken("tool-server"))).status).toBe(403);
});

test("an export verifies with no service, and fails at the line that was edited or removed", async () => {
  const { seq } = await service.decide(createTransfer("420.00"));
  const [packDirectory, auditorDirectory] = [join(createScratchDirectory(), "pack"), createScratchDirectory()];
  expect((await service.runCli(["audit", "export", packDirectory])).status).toBe(0);
  // A Windows shell writes UTF-16 with a byte order mark and CRLF line endings.
  const writeUtf16File = (name: string, text: string) => {
    writeFileSync(join(auditorDirectory, name), `\ufeff${text.replaceAll("\n", "\r\n")}\r\n`, "utf16le");
    return join(auditorDirectory, name);
  };
  const flags = [
    "--key",
    writeUtf16File("log.key", key),
    "--checkpoint",
    writeUtf16File("kept", readFileSync(join(packDirectory, "checkpoint"), "utf8")),
  ];
  const runVerify = (args = [packDirectory, ...flags]) =>
    runCli(["audit", "verify", ...args], { env: { WARDEN_HOME: auditorDirectory } });
  expect(await runVerify()).toMatchObject({ status: 0, stdout: expect.stringContaining(`Proven: events 0 to ${seq}`) });

  const path = join(packDirectory, "events.jsonl");
  const lines = readFileSync(path, "utf8").split("\n");
  writeFileSync(path, lines.with(seq, lines[seq]!.replace("420.00", "4.20")).join("\n"));
  expect(await runVerify()).toMatchObject({ status: 1, stdout: expect.stringContaining(`differs from event ${seq}`) });
  writeFileSync(path, lines.toSpliced(2, 1).join("\n"));
  expect(await runVerify()).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Event 2 is missing.*\n.*events 0 to 1/),
  });

  for (const args of [
    [packDirectory],
    [packDirectory, "--key", "nonsense"],
    [auditorDirectory, "--key", key],
    [packDirectory, "--kafka", "--key", key],
  ]) {
    expect((await runVerify(args)).status).toBe(2);
  }
});

test("a replica takes over from a suspended archiver process", async () => {
  archiver.kill("SIGSTOP");
  const replica = await service.startReplica({ WARDEN_PIPELINE: "all" });
  try {
    const { seq } = await service.decide(createTransfer("10.00"));
    expect(await waitUntil(async () => (await getAuditResource("status")).archived > seq)).toBe(true);
  } finally {
    archiver.kill("SIGCONT");
    await replica.stop();
  }
  const { id } = await service.decide(createTransfer("10.00"));
  expect(await getAuditResource(`events/${id}`)).toMatchObject({ verified: true });
});
