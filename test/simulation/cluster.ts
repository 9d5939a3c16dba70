import { createPrivateKey, hash } from "node:crypto";
import { CheckpointWitness } from "../../src/app/journal/witness.ts";
import { startTasks } from "../../src/audit-store/pipeline/tasks.ts";
// The tasks import these on demand. Loading them then would be real I/O, whose duration a seed does not determine.
import "../../src/audit-store/pipeline/relay.ts";
import "../../src/audit-store/pipeline/topic-archiver.ts";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { openPool } from "../../src/db/database.ts";
import type { Policy } from "../../src/gate/policy.ts";
import { Election } from "../../src/journal/forwarding/election.ts";
import { LOCK_IDLE_TIMEOUT_MS } from "../../src/journal/head.ts";
import { Journal } from "../../src/journal/journal.ts";
import type { CheckpointFile, SavedCheckpoint } from "../../src/journal/loss/checkpoint-files.ts";
import { startMaintenance } from "../../src/journal/maintenance.ts";
import { PolicyCache } from "../../src/journal/policy-cache.ts";
import type { KafkaSettings } from "../../src/kafka/settings.ts";
import { createSigner } from "../../src/merkle/index.ts";
import { savedCheckpoints } from "./environment/checkpoint-files.ts";
import { Broker } from "./environment/kafka.ts";
import type { Network } from "./environment/network.ts";
import { SimulatedProcess, type Host } from "./environment/scheduler.ts";
import { Database } from "./postgres/database.ts";

const ORIGIN = "simulation";
const PKCS8_ED25519_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");
const KEY_BYTES = Buffer.concat([PKCS8_ED25519_PREFIX, hash("sha256", ORIGIN, "buffer")]);
/** A fixed key, so that a seed also reproduces the signatures. */
export const SIGNER = createSigner(ORIGIN, [createPrivateKey({ key: KEY_BYTES, format: "der", type: "pkcs8" })]);

export interface Topology {
  replicaCount: number;
  /** Fewer hosts than replicas makes some replicas share their clocks. */
  hostCount: number;
  hasKafka: boolean;
  hasAuditDatabase: boolean;
  hasForwarding: boolean;
}

export interface Replica {
  process: SimulatedProcess;
  /** Undefined until the replica accepts requests. */
  journal?: Journal;
}

export const openAuditStore = () => new AuditStore(openPool("postgres://simulation/audit", { queryTimeoutMs: 60_000 }));

/** The simulated servers, and the replicas that run Warden's journal, maintenance, relay and archiver on them. */
export class Cluster {
  readonly network: Network;
  readonly policies: Map<string, Policy>;
  readonly databases: { journal: Database; audit: Database };
  readonly broker: Broker | undefined;
  readonly hosts: Host[];
  readonly replicas: Replica[] = [];
  onLog: ((message: string) => void) | undefined;
  readonly #hasForwarding: boolean;
  #startCount = 0;

  constructor(network: Network, policies: Map<string, Policy>, topology: Topology) {
    this.network = network;
    this.policies = policies;
    this.#hasForwarding = topology.hasForwarding;
    const journal = new Database(network.scheduler, "postgres");
    const audit = topology.hasAuditDatabase ? new Database(network.scheduler, "audit postgres") : journal;
    this.databases = { journal, audit };
    this.broker = topology.hasKafka ? new Broker(network) : undefined;
    this.hosts = Array.from({ length: topology.hostCount }, (_, index) => ({ bootId: `${index}`, wallOffsetMs: 0 }));
  }

  startReplica(index: number): void {
    const name = `replica ${index}.${this.#startCount++}`;
    const replica = { process: new SimulatedProcess(name, this.hosts[index % this.hosts.length]) };
    this.replicas[index] = replica;
    this.network.scheduler.scheduleTask(replica.process, 0, () => void this.#startServices(replica, index));
  }

  /** Follows src/server/create-services.ts, with the same pool sizes and timeouts. */
  async #startServices(replica: Replica, index: number): Promise<void> {
    const { scheduler, random } = this.network;
    const { name, host } = replica.process;
    const url = "postgres://simulation/journal";
    const pool = openPool(url, { queryTimeoutMs: 30_000 });
    const writeLog = (fields: object, message: string) => this.onLog?.(`${message} ${JSON.stringify(fields)}`);
    const onError = (error: unknown) => this.onLog?.(String(error));
    const log = { info: writeLog, warn: writeLog, error: writeLog };
    const kafka = this.broker && ({ brokers: ["kafka"], topic: "events", broker: this.broker } as KafkaSettings);
    const sources = { journal: pool, store: openAuditStore(), keys: SIGNER.verifierKeys, kafka, log };
    const file = { write: (saved: SavedCheckpoint) => void savedCheckpoints.set(name, saved) } as CheckpointFile;
    const journal = new Journal({
      pool: openPool(url, { max: 1, pipeline: true, idleTransactionTimeoutMs: LOCK_IDLE_TIMEOUT_MS }),
      queryPool: pool,
      getSigner: () => SIGNER,
      policies: new PolicyCache(async (version) => {
        await scheduler.sleep(random.nextDurationMs(1, 200));
        return this.policies.get(version)!;
      }),
      witness: new CheckpointWitness({ ...sources, origin: ORIGIN, directories: ["heads"], files: [file] }),
      hostClocks: {
        bootId: host.bootId,
        readUptimeMs: () => scheduler.elapsedMs,
        readWallMs: () => scheduler.readWallMs(replica.process),
      },
      maxQueue: 256,
      maxBacklog: 1e6,
      onError,
    });
    await journal.raiseHealthAlerts().catch(onError);
    startTasks({ ...sources, alert: (alert) => void journal.submit({ type: "alert", ...alert }).catch(onError) });
    const address = { host: `replica-${index}`, port: 8711 };
    if (this.#hasForwarding) new Election({ journal, pool, log, address, deriveKey: (pid) => Buffer.from(`${pid}`) });
    startMaintenance({ journal, pool, heartbeatMs: 5000, getVerifierKeys: () => SIGNER.verifierKeys, onError });
    replica.journal = journal;
  }

  /** Restarts every replica with a new `KAFKA_TOPIC`. */
  replaceTopic(): void {
    for (const [index, replica] of this.replicas.entries()) {
      replica.process.crash();
      this.startReplica(index);
    }
    Object.assign(this.broker!, { batches: [], epoch: 0 });
  }

  /** The replica that published its address with the election's lock. It may have crashed since. */
  findLeader(): Replica | undefined {
    const session = this.databases.journal.lockHolders.get("advisory leader election");
    return this.replicas[Number(/ replica-(\d+) /.exec(session?.applicationName ?? "")?.[1])];
  }

  /** Runs `handler` on a random replica. Resolves with undefined after an error, a lost message or a timeout. */
  sendRequest<T>(handler: (journal: Journal) => Promise<T>, timeoutMs = 1500): Promise<T | undefined> {
    const replica = this.network.random.pickItem(this.replicas);
    return this.network
      .sendRequest("caller", replica.process, timeoutMs, () => replica.journal && handler(replica.journal))
      .catch((error) => {
        // Warden reports every expected failure with a code, and the network uses plain errors.
        if (error instanceof TypeError || error instanceof RangeError || error.code === "internal_error") throw error;
        return undefined;
      });
  }
}
