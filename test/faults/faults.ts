import { setTimeout as sleep } from "node:timers/promises";
import { AuditStore } from "../../src/audit-store/store/store.ts";
import { parseCheckpoint } from "../../src/merkle/index.ts";
import { advanceServiceClock, setClock } from "../support/journal.ts";
import { waitUntil } from "../support/wait.ts";
import { MAX_QUEUE, MEMBERS, REPLICAS, type Cluster, type Member } from "./cluster.ts";
import { failOverWithLoss } from "./failover.ts";
import type { Load } from "./load.ts";

export interface FaultContext {
  cluster: Cluster;
  load: Load;
  randomInt(end: number): number;
  /** The offset of log time from real time. */
  clock: { offsetMs: number };
}

/**
 * Injects a fault and then removes it. Returns false if the fault had no observable effect, in which case it is
 * retried.
 */
type Fault = (context: FaultContext) => Promise<boolean>;

const DAY_MS = 86_400_000;
const MAX_LOG_TIME_ERROR_MS = 10_000;
const LOCK_QUERY = "BEGIN; SELECT FROM head FOR UPDATE";
const HEAD_SQL = "SELECT size, at_ms, clock_ms() AS clock_ms FROM head";

/** Resolves once the replica allows a new payment. */
export function waitUntilServing({ load }: FaultContext, replica: number) {
  return waitUntil(async () => {
    const reply = await Promise.race([
      load.decide(replica, load.createIsolatedPayment(), "probe"),
      sleep(10_000, undefined, { ref: false }),
    ]);
    return reply?.body.outcome === "allow";
  });
}

/** Resolves once the audit store has everything that is committed now, and not a lost history of that length. */
export async function waitUntilArchived({ queryRow, pool }: Cluster, timeoutMs?: number) {
  const { size, root } = parseCheckpoint((await queryRow("SELECT checkpoint FROM head")).checkpoint);
  const store = new AuditStore(pool);
  await waitUntil(
    async () => (await store.readSize()) >= size && (await store.readTree(size)).computeRoot() === root,
    timeoutMs,
  );
}

async function restartMember({ cluster, randomInt }: FaultContext, member: Member) {
  await cluster.kill(member);
  await sleep(randomInt(300));
  return cluster.start(member);
}

/** Returns whether a request of the load ended with `responseKind` while `work` ran. */
async function observesResponse({ load }: FaultContext, responseKind: string, work: () => Promise<unknown>) {
  const before = load.responseCounts[responseKind] ?? 0;
  await work();
  return (load.responseCounts[responseKind] ?? 0) > before;
}

/** Steps the database clock by `ms`, may restart a replica, and undoes the step. Log time must ignore both steps. */
async function stepClock(context: FaultContext, ms: number) {
  const { cluster, clock, randomInt } = context;
  async function readHeadAfterStep(offsetMs: number, restartedMember?: Member) {
    await setClock(cluster.postgres.url, clock.offsetMs + offsetMs);
    if (restartedMember) await restartMember(context, restartedMember);
    await Promise.all([waitUntilServing(context, 0), waitUntilServing(context, 1)]);
    const head = await cluster.queryRow(HEAD_SQL);
    const errorMs = head.at_ms - Date.now() - clock.offsetMs;
    if (Math.abs(errorMs) > MAX_LOG_TIME_ERROR_MS) throw new Error(`log time is wrong by ${errorMs} ms`);
    return head;
  }
  const stepped = await readHeadAfterStep(ms, REPLICAS[randomInt(4)]);
  await sleep(500);
  if ((await readHeadAfterStep(0)).at_ms < stepped.at_ms + 500) throw new Error("log time stood still");
  return Math.abs(stepped.clock_ms - stepped.at_ms) > Math.abs(ms) / 2;
}

/** The row's xmax is the transaction that has locked it. */
const buildLockHolderSql = (member: Member) => `
  SELECT count(*) > 0 AS holds FROM head, pg_stat_activity
  WHERE backend_xid = head.xmax AND application_name = '${member}' AND state = 'idle in transaction'`;

/**
 * Calls `interrupt` while the leader has at least two batches in flight, and calls that were forwarded to it have no
 * reply. Returns whether one of them then failed.
 */
async function interruptLeader(
  { cluster, load }: FaultContext,
  interrupt: (member: Member, follower: number, forwardedCalls: Promise<unknown>) => Promise<unknown>,
) {
  const { leader, follower } = await cluster.findRoles();
  const member = REPLICAS[leader]!;
  // Resending these needs no entry from the database, so their batch can follow one in flight.
  const payments = Array.from({ length: 8 }, load.createIsolatedPayment);
  const sendPayments = () => payments.map((payment) => load.decide(follower, payment, "forwarded"));
  await Promise.all(sendPayments());
  const heldReplies = cluster.links[member].holdCommitReplies();
  try {
    const calls = [];
    // The leader sends a second batch once it has about as many jobs as the first.
    for (let round = 0; round < 12 && (round === 0 || heldReplies.countCommits() < 2); round++) {
      calls.push(...sendPayments());
      await sleep(50);
    }
    if (heldReplies.countCommits() < 2) return false;
    const replies = Promise.all(calls).finally(heldReplies.release);
    await interrupt(member, follower, replies);
    return (await replies).some((reply) => reply?.body.code === "unavailable");
  } finally {
    heldReplies.release();
  }
}

/** Faults on the path of a decision. After each, both replicas must allow a payment. */
export const SERVING_FAULTS = {
  "kill server": (context) =>
    observesResponse(context, "no response", () => restartMember(context, REPLICAS[context.randomInt(2)]!)),

  "kill Postgres": (context) =>
    observesResponse(context, "503 unavailable", async () => {
      await context.cluster.postgres.kill();
      await sleep(200 + context.randomInt(500));
      await waitUntil(() => context.cluster.postgres.start().then(() => true));
    }),

  async "freeze Postgres"({ cluster, load, randomInt }) {
    await cluster.postgres.freeze();
    const reply = await load
      .decide(randomInt(2), load.createIsolatedPayment(), "frozen")
      .finally(cluster.postgres.resume);
    return reply?.status === 503;
  },

  async "freeze the head's holder"(context) {
    const { cluster, load, randomInt } = context;
    const replica = randomInt(2);
    const member = REPLICAS[replica]!;
    let isFrozen = false;
    const { follower } = await cluster.findRoles();
    cluster.links[member].beforeQuery(LOCK_QUERY, () => {
      isFrozen = true;
      cluster.sendSignal(member, "SIGSTOP");
    });
    try {
      // A refusal is not forwarded. Its commit conflicts with the leader's, after which both replicas take the lock.
      await waitUntil(() => isFrozen || void load.sendInvalidRequest(follower));
      await sleep(300);
      if (!(await cluster.queryRow(buildLockHolderSql(member))).holds) return false;
      // The other replica takes over while this one is frozen, and this one resumes with a stale batch.
      return await waitUntilServing(context, 1 - replica);
    } finally {
      cluster.sendSignal(member, "SIGCONT");
    }
  },

  "kill the leader": (context) => interruptLeader(context, (member) => restartMember(context, member)),

  "freeze the leader": (context) =>
    interruptLeader(context, async (member, follower, forwardedCalls) => {
      context.cluster.sendSignal(member, "SIGSTOP");
      try {
        await forwardedCalls;
        await waitUntilServing(context, follower);
        // Half the time, the leader stays frozen until Postgres has ended its session and the follower leads.
        if (context.randomInt(2) === 0) await sleep(11_000);
      } finally {
        context.cluster.sendSignal(member, "SIGCONT");
      }
    }),

  async "drop a commit's reply"({ cluster, load, randomInt }) {
    const [replica, payment] = [randomInt(2), load.createIsolatedPayment()];
    // Only the event has this text. The bare key is also in the read that may precede the commit.
    const { leader } = await cluster.findRoles();
    cluster.links[REPLICAS[leader]!].dropCommitReply(`"idempotency_key":"${payment.key}"`);
    const lostReply = await load.decide(replica, payment, "lost");
    const { size } = await cluster.queryRow(HEAD_SQL);
    const retriedDecision = await waitUntil(async () => {
      const reply = await load.decide(1 - replica, payment, "lost");
      return reply?.status === 200 && reply.body;
    });
    // The allow precedes the second request in the log, which proves that the first request committed.
    return lostReply?.status === 503 && retriedDecision.outcome === "allow" && retriedDecision.seq < size;
  },

  async "cut connections"({ cluster, randomInt }) {
    const link = cluster.links[MEMBERS[randomInt(6) % MEMBERS.length]!];
    const closedCount = link.disconnect();
    await sleep(50 + randomInt(500));
    link.reconnect();
    return closedCount > 0;
  },

  "step the clock forward a day": (context) => stepClock(context, DAY_MS),
  "step the clock back a day": (context) => stepClock(context, -DAY_MS),
  "step the clock forward years": (context) => stepClock(context, (401 + context.randomInt(3000)) * DAY_MS),
  "step the clock back years": (context) => stepClock(context, -(401 + context.randomInt(3000)) * DAY_MS),

  async "accept a later time"({ cluster, clock, randomInt }) {
    // More than the short window and the result timeout, so that timers fire.
    const ms = 20 * 60_000;
    const before = await cluster.queryRow(HEAD_SQL);
    const service = { ...cluster.replicas[randomInt(2)]!, database: cluster.postgres.url };
    await advanceServiceClock(service, (clock.offsetMs += ms));
    return (await cluster.queryRow(HEAD_SQL)).at_ms >= before.clock_ms + ms;
  },

  "fail over and lose commits": failOverWithLoss,

  overload: (context) =>
    observesResponse(context, "503 overloaded", () => {
      const { load, randomInt } = context;
      const [replica, { agent, account }] = [randomInt(2), load.createIsolatedPayment()];
      const burst = Array.from({ length: 4 * MAX_QUEUE }, () => ({ ...load.createIsolatedPayment(), agent, account }));
      return Promise.all(burst.map((payment) => load.decide(replica, payment, "burst")));
    }),
} satisfies Record<string, Fault>;

/** Returns whether the log grew while `work` ran, so that the fault could have lost events. */
async function logGrowsDuring({ cluster }: FaultContext, work: () => Promise<unknown>) {
  const before = await cluster.queryRow(HEAD_SQL);
  await work();
  return (await cluster.queryRow(HEAD_SQL)).size > before.size;
}

/** Faults between the outbox and the audit store. After each, the store must catch up. */
export const ARCHIVING_FAULTS = {
  "kill relay": (context) => logGrowsDuring(context, () => restartMember(context, "relay")),
  "kill archiver": (context) => logGrowsDuring(context, () => restartMember(context, "archiver")),
  "kill broker": (context) =>
    logGrowsDuring(context, async () => {
      await context.cluster.kafka.kill();
      await sleep(500 + context.randomInt(1000));
      await context.cluster.kafka.restart();
    }),
} satisfies Record<string, Fault>;

export type FaultKind = keyof typeof SERVING_FAULTS | keyof typeof ARCHIVING_FAULTS;
export const FAULTS: Record<FaultKind, Fault> = { ...SERVING_FAULTS, ...ARCHIVING_FAULTS };
