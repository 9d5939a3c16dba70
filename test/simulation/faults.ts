import type { Cluster, Replica } from "./cluster.ts";
import type { Link } from "./environment/network.ts";
import type { Host, SimulatedProcess } from "./environment/scheduler.ts";
import type { History } from "./history.ts";
import type { Workload } from "./workload.ts";

export interface FaultOptions {
  /** The probability that a message is lost or late. */
  messageFaultRate: number;
  /** Overrides `messageFaultRate` for some kinds of connection. */
  linkFaultRates: Partial<Record<Link, number>>;
  /** The maximum pause between two of the other faults. */
  maxPauseMs: number;
  losesCommits: boolean;
  truncatesTopic: boolean;
  /** If false, only the database's clock steps. */
  stepsHostClocks: boolean;
}

/** Injects faults while `workload` runs, and resolves once all have ended. A fault with no target is not counted. */
export async function injectFaults(cluster: Cluster, workload: Workload, history: History, options: FaultOptions) {
  const { network, databases, broker, replicas } = cluster;
  const { scheduler, random } = network;
  const isResponsive = ({ isAlive, deferredTasks }: SimulatedProcess) => isAlive && !deferredTasks;

  function recordFault(kind: string, target: string) {
    network.countFault(kind);
    cluster.onLog?.(`Fault: ${kind} (${target})`);
  }

  async function freezeProcess(kind: string, target: SimulatedProcess, durationMs: number) {
    if (!isResponsive(target)) return;
    recordFault(kind, `${target.name}, ${durationMs} ms`);
    scheduler.freezeProcess(target, durationMs);
    await scheduler.sleep(durationMs);
  }

  const getRole = (replica: Replica) => (replica === cluster.findLeader() ? "leader" : "replica");

  function freezeReplica(replica: Replica) {
    return freezeProcess(`${getRole(replica)} freeze`, replica.process, random.nextDurationMs(20, 13_000));
  }

  async function crashReplica(replica: Replica) {
    if (!replica.process.isAlive) return;
    recordFault(`${getRole(replica)} crash`, replica.process.name);
    replica.process.crash();
    await scheduler.sleep(random.nextDurationMs(10, 2000));
    cluster.startReplica(replicas.indexOf(replica));
  }

  async function crashDatabase(database = databases.journal, kind = "database crash") {
    if (!database.process.isAlive) return;
    recordFault(kind, database.process.name);
    database.crash();
    await scheduler.sleep(random.nextDurationMs(10, 1000));
    database.restart();
  }

  let failoverCount = 0;
  /** Promotes a standby that stopped replicating some time ago. */
  async function loseCommits() {
    const { journal } = databases;
    const [standbyTables, previousFailoverCount] = [journal.copyTables(), failoverCount];
    await scheduler.sleep(random.nextDurationMs(20, 3000));
    const { size } = standbyTables.get("head")!.get(0)!;
    if (failoverCount !== previousFailoverCount || !journal.process.isAlive || size === history.lines.length) return;
    failoverCount++;
    cluster.onLog?.(`The log is cut from ${history.lines.length} to ${size} events.`);
    journal.tables = standbyTables;
    history.recordLoss(size);
    await crashDatabase(journal, "lost commits");
  }

  /** Ends the session of the leader, the relay or the archiver. It keeps working while another replica takes over. */
  function splitLeader() {
    const leaders = [...databases.journal.lockHolders].filter(([name]) => name.startsWith("advisory"));
    if (leaders.length === 0) return;
    const [name, session] = random.pickItem(leaders);
    recordFault("split leader", name);
    // The client is not notified, so it detects the loss only when its next ping times out.
    session.close();
  }

  async function stepClock(host: Host, maxStepMs: number) {
    const stepMs = random.pickItem([-1, 1]) * random.nextDurationMs(500, maxStepMs);
    recordFault("clock step", `${host.bootId}, ${stepMs} ms`);
    host.wallOffsetMs += stepMs;
    await scheduler.sleep(random.nextDurationMs(100, 8000));
    host.wallOffsetMs -= stepMs;
  }

  function truncateTopic() {
    if (!broker?.batches.length) return;
    broker.electLeader(random.nextInt(0, 6));
    recordFault("topic truncation", `to offset ${broker.endOffset}`);
  }

  const pickDatabase = () => random.pickItem(Object.values(databases));
  // Two clocks that step together can advance log time, and a step beyond `retention.keys` would expire the keys.
  const maxStepMs = options.stepsHostClocks ? 3_600_000 : 400 * 86_400_000;
  const weightedFaults: [weight: number, inject: () => unknown][] = [
    [6, () => crashReplica(random.pickItem(replicas))],
    [4, () => freezeReplica(random.pickItem(replicas))],
    [1, () => crashDatabase(pickDatabase())],
    [1, () => freezeProcess("database freeze", pickDatabase().process, random.nextDurationMs(20, 7000))],
    [3, splitLeader],
    [3, () => stepClock(databases.journal.process.host, maxStepMs)],
    [options.stepsHostClocks ? 3 : 0, () => stepClock(random.pickItem(cluster.hosts), maxStepMs)],
    [3, async () => (await workload.activatePolicy()) && recordFault("policy change", "admin")],
    [options.losesCommits ? 2 : 0, loseCommits],
    [options.truncatesTopic ? 3 : 0, truncateTopic],
  ];
  const faults = weightedFaults.flatMap(([weight, inject]) => Array<typeof inject>(weight).fill(inject));

  const injections = [];
  network.getFaultRate = (link) => options.linkFaultRates[link] ?? options.messageFaultRate;
  while (workload.isRunning) {
    injections.push(random.pickItem(faults)());
    await scheduler.sleep(random.nextInt(0, options.maxPauseMs));
  }
  network.getFaultRate = () => 0;
  await Promise.all(injections);
}
