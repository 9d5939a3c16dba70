import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, expect, test } from "@jest/globals";
import kafkajs from "kafkajs";
import { getSamplePath } from "../../formats/support.ts";
import { packBundle, loadShippedBundle } from "../../../src/policy/bundle/index.ts";
import { startKafka, createTopicName } from "../../support/kafka.ts";
import { createScratchDirectory } from "../../support/scratch.ts";
import { runCli } from "../../support/cli.ts";
import { startService } from "../../support/service.ts";
import { createTransfer } from "../../support/calls.ts";

const kafka = await startKafka();
afterAll(() => kafka.stop());

test("the topic replays with the service's bundles, or with only the key and a directory of them", async () => {
  const env = { KAFKA_BROKERS: kafka.brokers, KAFKA_TOPIC: createTopicName() };
  const service = await startService({ env });
  const replayed = { ok: true, decisions: 7, usage_recomputed: true };
  let key;
  try {
    for (let call = 0; call < 7; call++) await service.decide(createTransfer("900.00"));
    // It responds once the archiver, and so the topic, has every event.
    expect((await service.callApi("auditor", "GET", "/v1/audit/search?outcome=deny")).items).toHaveLength(2);
    key = (await service.callApi("auditor", "GET", "/v1/audit/key")).trim();
    expect(JSON.parse((await service.runCli(["audit", "replay", "--kafka", "--json"])).stdout)).toMatchObject(replayed);
  } finally {
    await service.stop();
  }
  const bundles = createScratchDirectory();
  writeFileSync(join(bundles, "any-name.tar.gz"), await packBundle(await loadShippedBundle()));
  const args = ["audit", "replay", "--kafka", "--key", key, "--bundles", bundles, "--json"];
  const { status, stdout } = await runCli(args, { env, cwd: createScratchDirectory() });
  expect([status, JSON.parse(stdout)]).toMatchObject([0, replayed]);
}, 300_000);

test("a topic that release 0.1.0 wrote verifies and replays", async () => {
  const env = { KAFKA_BROKERS: kafka.brokers, KAFKA_TOPIC: createTopicName() };
  const decodeBytes = (bytes) => (typeof bytes === "string" ? bytes : Buffer.from(bytes.base64, "base64"));
  const lines = gunzipSync(readFileSync(getSamplePath("kafka/messages.jsonl.gz")))
    .toString()
    .trim()
    .split("\n");
  const messages = lines.map((line) => {
    const { key, value, headers } = JSON.parse(line);
    const entries = Object.entries(headers ?? {}).map(([name, bytes]) => [name, decodeBytes(bytes)]);
    return { key, value, headers: Object.fromEntries(entries) };
  });
  const producer = new kafkajs.Kafka({ brokers: [kafka.brokers], logLevel: kafkajs.logLevel.NOTHING }).producer();
  await producer.connect();
  await producer.send({ topic: env.KAFKA_TOPIC, messages }).finally(() => producer.disconnect());

  const options = ["--kafka", "--key", getSamplePath("kafka/verifier.key"), "--json"];
  expect(await runCli(["audit", "verify", ...options], { env })).toMatchObject({ status: 0 });
  const bundles = getSamplePath("payables/export/bundles");
  const { stdout } = await runCli(["audit", "replay", ...options, "--bundles", bundles], { env });
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, events: 60, earlier_engine_events: 60 });
}, 300_000);
