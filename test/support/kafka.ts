import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, open, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { findFreePort } from "./ports.ts";

const runFile = promisify(execFile);
const root = fileURLToPath(new URL("../..", import.meta.url));
const classpath = join(root, ".cache/kafka/libs/*");

/** A real one-node broker on loopback. */
export interface Broker {
  /** As KAFKA_BROKERS takes it. */
  brokers: string;
  /** The process id, for measurements. Undefined in a container. */
  getPid(): number | undefined;
  /** Stops the broker abruptly, and keeps its data and address. */
  kill(): Promise<void>;
  restart(): Promise<void>;
  /** Stops the broker and removes its data. */
  stop(): Promise<void>;
}

export function createTopicName() {
  return `warden.test.${randomBytes(6).toString("hex")}`;
}

/** Starts a broker in a container if a Docker engine is running, and otherwise on the local Java runtime. */
export async function startKafka(): Promise<Broker> {
  const docker = await runFile("docker", ["info"], { timeout: 5000 }).catch(() => undefined);
  return docker ? startContainer() : startLocalKafka();
}

async function startContainer(): Promise<Broker> {
  const { KafkaContainer } = await import("@testcontainers/kafka");
  const container = await new KafkaContainer("confluentinc/cp-kafka:7.9.0").withKraft().start();
  // Paused rather than killed, because a restarted container comes back on another port.
  return {
    brokers: `${container.getHost()}:${container.getMappedPort(9093)}`,
    getPid: () => undefined,
    kill: async () => void (await runFile("docker", ["pause", container.getId()])),
    restart: async () => void (await runFile("docker", ["unpause", container.getId()])),
    stop: async () => void (await container.stop()),
  };
}

/** A second listener, named SECURE, that uses SASL over TLS. */
export interface SecureListener {
  port: number;
  properties: Record<string, string>;
  /** A user, as the storage tool's --add-scram takes it. */
  scram: string;
}

/** A node's membership in a cluster whose first node is the only controller. */
interface ClusterNode {
  clusterId: string;
  controller: string;
  nodeId: number;
}

async function createFirstNode(): Promise<ClusterNode> {
  const clusterId = `w${randomBytes(16).toString("base64url").slice(1)}`;
  return { clusterId, controller: `127.0.0.1:${await findFreePort()}`, nodeId: 1 };
}

/** Starts a cluster on the local Java runtime. The first broker is also the controller, so do not kill it. */
export async function startKafkaCluster(brokerCount: number): Promise<Broker[]> {
  const firstNode = await createFirstNode();
  const nodes = Array.from({ length: brokerCount }, (_, index) => ({ ...firstNode, nodeId: index + 1 }));
  return Promise.all(nodes.map((node) => startLocalKafka(undefined, node)));
}

export async function startLocalKafka(secure?: SecureListener, node?: ClusterNode): Promise<Broker> {
  const { clusterId, controller, nodeId } = node ?? (await createFirstNode());
  await runFile(join(root, "scripts/install-kafka.sh"));
  const directory = await mkdtemp(join(tmpdir(), "warden-kafka-"));
  const brokers = `127.0.0.1:${await findFreePort()}`;
  const listeners = `PLAINTEXT://${brokers}${secure ? `,SECURE://127.0.0.1:${secure.port}` : ""}`;
  const properties = {
    "process.roles": nodeId === 1 ? "broker,controller" : "broker",
    "node.id": nodeId,
    "controller.quorum.voters": `1@${controller}`,
    "controller.listener.names": "CONTROLLER",
    listeners: nodeId === 1 ? `${listeners},CONTROLLER://${controller}` : listeners,
    "advertised.listeners": listeners,
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
    "log.dirs": join(directory, "data"),
    "log.cleaner.dedupe.buffer.size": 2 ** 21,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    // A restarted node waits this long for its previous session to expire.
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
    ...secure?.properties,
  };
  const config = join(directory, "server.properties");
  await writeFile(
    config,
    Object.entries(properties).map(([key, value]) => `${key}=${value}\n`),
  );
  // The optimizing compiler would use more CPU than it saves in a broker that runs for minutes.
  const java = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath];
  const users = secure ? ["--add-scram", secure.scram] : [];
  await runFile("java", [...java, "kafka.tools.StorageTool", "format", "-t", clusterId, "-c", config, ...users]);

  let child: ReturnType<typeof spawn> | undefined;
  const isRunning = () => child !== undefined && child.exitCode === null && child.signalCode === null;
  const sendKillSignal = () => void child?.kill("SIGKILL");
  const killBroker = async () => {
    if (!child || !isRunning()) return;
    sendKillSignal();
    await once(child, "exit");
  };
  const restartBroker = async () => {
    await killBroker();
    const logFile = join(directory, "broker.log");
    const log = await open(logFile, "w");
    child = spawn("java", [...java, "kafka.Kafka", config], { stdio: ["ignore", log.fd, log.fd] });
    await log.close();
    for (const deadline = Date.now() + 100_000; ; await sleep(100)) {
      const output = await readFile(logFile, "utf8");
      if (output.includes("Kafka Server started")) return;
      if (!isRunning() || Date.now() > deadline) {
        await killBroker();
        throw new Error(`Kafka did not start:\n${output.slice(-3000)}`);
      }
    }
  };
  process.once("exit", sendKillSignal);
  await restartBroker();
  return {
    brokers,
    getPid: () => child?.pid,
    kill: killBroker,
    restart: restartBroker,
    async stop() {
      await killBroker();
      process.off("exit", sendKillSignal);
      await rm(directory, { recursive: true, force: true });
    },
  };
}
