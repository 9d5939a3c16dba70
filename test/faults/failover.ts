import { execFileSync } from "node:child_process";
import { renameSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { getDataDirectory } from "../../src/db/embedded/cluster.ts";
import { waitUntil } from "../support/wait.ts";
import { REPLICAS } from "./cluster.ts";
import type { FaultContext } from "./faults.ts";

const MIN_LOST_DECISIONS = 20;

/**
 * Fails over to a copy of the database that lacks answered commits, and restarts both replicas. They must refuse every
 * call until the loss is acknowledged. The lost responses are then removed from the model.
 */
export async function failOverWithLoss({ cluster, load }: FaultContext) {
  const { postgres } = cluster;
  const { observed } = load;
  const primary = getDataDirectory(postgres.home);
  const standby = `${primary}.standby`;
  const startPostgres = () => waitUntil(() => postgres.start().then(() => true));

  const [decisionCount, voteCount] = [observed.decisions.length, observed.votes.length];
  const replicatedResults = new Set(observed.results.filter(({ confirmed }) => confirmed));
  await postgres.stop();
  execFileSync("cp", ["-a", primary, standby]);
  await startPostgres();
  const restartCount = observed.decisions.length;
  await waitUntil(() => observed.decisions.length >= restartCount + MIN_LOST_DECISIONS);
  // The relay must have published the lost events, so that the topic has both histories.
  const { size } = await cluster.queryRow("SELECT size FROM head");
  await waitUntil(async () => (await cluster.queryRow("SELECT seq FROM cursors WHERE name = 'relayed'")).seq >= size);

  await postgres.kill();
  await sleep(300);
  rmSync(primary, { recursive: true });
  renameSync(standby, primary);
  const answeredCount = observed.decisions.length;
  await Promise.all(REPLICAS.map(cluster.kill));
  await startPostgres();
  await Promise.all(REPLICAS.map(cluster.start));
  for (const replica of [0, 1]) {
    await waitUntil(
      async () => (await load.decide(replica, load.createIsolatedPayment(), "lost"))?.body.code === "commits_lost",
    );
  }
  if (observed.decisions.length > answeredCount) throw new Error("a call was decided before the acknowledgement");

  observed.decisions.length = decisionCount;
  observed.votes.length = voteCount;
  for (const result of observed.results) result.confirmed &&= replicatedResults.has(result);
  await cluster.replicas[0]!.callApi("admin", "POST", "/v1/journal/acknowledge-loss", { reason: "A fault run" });
  return true;
}
