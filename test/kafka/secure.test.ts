import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { z } from "zod";
import { kafkaEnv } from "../../src/kafka/env.ts";
import { readKafkaSettings } from "../../src/kafka/settings.ts";
import { ensureTopic } from "../../src/kafka/admin.ts";
import { withTopic } from "../../src/kafka/topic.ts";
import { verifyTopic } from "../../src/audit/verify/topic.ts";
import { findFreePort } from "../support/ports.ts";
import { startLocalKafka, createTopicName, type Broker } from "../support/kafka.ts";
import { TestLog } from "../support/log.ts";
import { createScratchDirectory } from "../support/scratch.ts";

const directory = createScratchDirectory();
const parseSettings = (env: object) => readKafkaSettings(z.object(kafkaEnv).parse(env))!;
let broker: Broker;
let validEnv: Record<string, string>;

beforeAll(async () => {
  const [store, certificate, port] = [
    join(directory, "broker.p12"),
    join(directory, "broker.pem"),
    await findFreePort(),
  ];
  const runKeytool = (...args: string[]) =>
    execFileSync("keytool", [...args, "-alias", "broker", "-keystore", store, "-storepass", "test-only"], {
      stdio: "ignore",
    });
  runKeytool("-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1");
  runKeytool("-exportcert", "-rfc", "-file", certificate);
  const formatLoginModule = (name: string) => `org.apache.kafka.common.security.${name}LoginModule required`;
  const properties = {
    "ssl.keystore.location": store,
    "ssl.keystore.password": "test-only",
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    "listener.name.secure.plain.sasl.jaas.config": `${formatLoginModule("plain.Plain")} user_warden="secret";`,
    "listener.name.secure.scram-sha-512.sasl.jaas.config": `${formatLoginModule("scram.Scram")};`,
  };
  broker = await startLocalKafka({ port, properties, scram: "SCRAM-SHA-512=[name=warden,password=secret]" });
  validEnv = {
    KAFKA_BROKERS: `127.0.0.1:${port}`,
    KAFKA_TLS_CA_FILE: certificate,
    KAFKA_SASL_MECHANISM: "PLAIN",
    KAFKA_SASL_USERNAME: "warden",
    KAFKA_SASL_PASSWORD: "secret",
  };
}, 600_000);
afterAll(() => broker?.stop());

test.each(["PLAIN", "scram-sha-512"])("events round-trip over TLS with %s", async (mechanism) => {
  const kafka = parseSettings({ ...validEnv, KAFKA_SASL_MECHANISM: mechanism, KAFKA_TOPIC: createTopicName() });
  const log = new TestLog().addBatches([5, 5]);
  await ensureTopic(kafka);
  await withTopic(kafka, (topic) => topic.append(log.getMessages()));
  expect(await verifyTopic(kafka, { keys: log.keys })).toMatchObject({ ok: true, proven: { events: 10 } });
});

test("a wrong password and an untrusted certificate fail with specific messages", async () => {
  await expect(ensureTopic(parseSettings({ ...validEnv, KAFKA_SASL_PASSWORD: "wrong" }))).rejects.toThrow(
    /authentication failed/i,
  );
  await expect(ensureTopic(parseSettings({ ...validEnv, KAFKA_TLS_CA_FILE: undefined }))).rejects.toThrow(
    /self.signed certificate/,
  );
});

test("incomplete or contradictory settings are rejected", () => {
  expect(() => parseSettings({ ...validEnv, KAFKA_SASL_PASSWORD: undefined })).toThrow(/together/);
  expect(() => parseSettings({ ...validEnv, KAFKA_TLS: "false" })).toThrow(/KAFKA_TLS is false/);
  expect(() => parseSettings({ ...validEnv, KAFKA_TLS_CA_FILE: join(directory, "none") })).toThrow(
    /KAFKA_TLS_CA_FILE cannot be read/,
  );
});
