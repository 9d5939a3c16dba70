import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { openPool } from "../../src/db/database.ts";
import { createTopicName, type Broker } from "../support/kafka.ts";
import { startFaultProxy, type FaultProxy } from "../support/fault-proxy.ts";
import { createScratchDirectory } from "../support/scratch.ts";
import { startPostgres } from "../support/postgres.ts";
import { waitUntil } from "../support/wait.ts";
import { createPolicyDirectory } from "../support/scratch.ts";
import { startService, type TestService } from "../support/service.ts";
import { startProcess } from "../support/cli.ts";
import { APPROVAL_ABOVE_CENTS, BUDGETS } from "./model.ts";

export const MAX_QUEUE = 128;
export const REPLICAS = ["replica-0", "replica-1"] as const;
export const MEMBERS = [...REPLICAS, "relay", "archiver"] as const;
export type Member = (typeof MEMBERS)[number];

export const formatDollars = (cents: number) => (cents / 100).toFixed(2);

/** Only budgets can deny a call under this policy, so the model can also check denials. */
const POLICY = `
agents: { payables: [payments.initiate] }
principals: { alice: [payments.initiate] }
tools:
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    args: { type: object }
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD ${formatDollars(APPROVAL_ABOVE_CENTS)}]
    budgets:
${BUDGETS.map(({ per, ms, count, cents }) => `      - { per: [${per}], window: ${ms / 1000}s, count: ${count}, value: [USD ${formatDollars(cents)}] }`).join("\n")}
approvals: { max_pending_per_agent: 100000 }
runs: { max_calls: 100000000, max_denials: 100000000, max_repeats: 100000000 }
`;

export async function isForwarding(service: TestService) {
  return /^warden_forwarding 1$/m.test((await service.sendRequest("GET", "/metrics")).body);
}

export interface ClusterOptions {
  /** The Node arguments of another build to test. The `warden audit` checks always use the real build. */
  cli?: string[];
  /** With "off", the replicas contend for the head. */
  forwarding?: "on" | "off";
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/**
 * Starts two replicas, a relay and an archiver, each connected to one new Postgres server through its own TCP proxy.
 */
export async function startCluster(kafka: Broker, { cli, forwarding = "on" }: ClusterOptions = {}) {
  const postgres = await startPostgres();
  const [home, policy] = [createScratchDirectory(), createPolicyDirectory(POLICY)];
  const pool = openPool(postgres.url, { max: 4, name: "faults" });
  const env = {
    WARDEN_HOME: home,
    WARDEN_STATE_DIR: join(home, "heads"),
    KAFKA_BROKERS: kafka.brokers,
    KAFKA_TOPIC: createTopicName(),
    WARDEN_PIPELINE: "none",
    WARDEN_FORWARDING: forwarding,
    WARDEN_MAX_QUEUE: String(MAX_QUEUE),
  };
  const links = {} as Record<Member, FaultProxy>;
  for (const member of MEMBERS) links[member] = await startFaultProxy(postgres.url);
  const replicas: TestService[] = [];
  const children = new Map<Member, ChildProcess>();
  /** One entry for each process that exited without being killed, with the end of its log. */
  const crashes: string[] = [];

  async function startOnce(member: Member) {
    const database = `${links[member].url}${postgres.url.includes("?") ? "&" : "?"}application_name=${member}`;
    const index = REPLICAS.indexOf(member as "replica-0");
    const { child, getLogs } =
      index < 0
        ? await startProcess([member], { ...env, DATABASE_URL: database }, cli)
        : (replicas[index] = await startService({ home, policy, database, env, cli }));
    children.set(member, child);
    child.on("close", () => {
      if (children.get(member) === child) crashes.push(`${member} exited unexpectedly: ${getLogs().slice(-2000)}`);
    });
    return true;
  }

  /** Retries as a process supervisor would, because a start fails while Postgres is down. */
  const startMember = (member: Member) => waitUntil(() => startOnce(member));

  async function killMember(member: Member) {
    const child = children.get(member);
    children.delete(member);
    if (child?.kill("SIGKILL")) await once(child, "close");
  }

  /** Also runs when the process is interrupted. Postgres stops when its data directory is deleted. */
  function cleanUpResources() {
    for (const child of children.values()) child.kill("SIGKILL");
    for (const directory of [postgres.home, home, policy])
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }

  async function stopCluster() {
    await Promise.all(MEMBERS.map(killMember));
    for (const link of Object.values(links)) link.close();
    await postgres.stop();
    await pool.end();
    process.off("exit", cleanUpResources);
    cleanUpResources();
  }

  process.once("exit", cleanUpResources);
  try {
    // The first replica generates the keys, which the archiver needs.
    await startOnce("replica-0");
    await Promise.all(MEMBERS.slice(1).map(startMember));
  } catch (error) {
    await stopCluster();
    throw error;
  }

  /** Returns the first row of the result, and retries until Postgres responds. */
  const queryRow = (sql: string) => waitUntil(async () => (await pool.query(sql)).rows[0]);
  const sendSignal = (member: Member, name: NodeJS.Signals) => void children.get(member)?.kill(name);
  /** Waits until one replica forwards to the other, and returns their indexes. With no forwarding, either leads. */
  const findRoles = () =>
    waitUntil(async () => {
      const states = await Promise.all(replicas.map(isForwarding));
      const follower = forwarding === "off" ? 1 : states.indexOf(true);
      return follower < 0 || states[1 - follower] ? undefined : { leader: 1 - follower, follower };
    });
  return {
    findRoles,
    postgres,
    kafka,
    pool,
    links,
    replicas,
    crashes,
    queryRow,
    sendSignal,
    start: startMember,
    kill: killMember,
    stop: stopCluster,
  };
}
