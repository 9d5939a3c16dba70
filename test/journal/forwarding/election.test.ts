import { expect, test } from "@jest/globals";
import { createTransfer } from "../../support/calls.ts";
import { isForwarding } from "../../faults/cluster.ts";
import { startService } from "../../support/service.ts";
import { waitUntil } from "../../support/wait.ts";

const countDecisions = async (service: any) =>
  Number(
    /^warden_decisions_total\{outcome="allow"\} (\d+)$/m.exec((await service.sendRequest("GET", "/metrics")).body)![1],
  );

test("a second replica forwards to the first, and takes over with no failed call when the first stops", async () => {
  const first = await startService();
  await waitUntil(() => first.getLogs().includes("This replica is the leader."));
  const second = await first.startReplica();
  try {
    await waitUntil(() => isForwarding(second));
    expect((await second.decide(createTransfer("1"))).outcome).toBe("allow");
    expect([await countDecisions(first), await countDecisions(second)]).toEqual([1, 0]);

    let isStopped = false;
    const stopping = first.stop().finally(() => (isStopped = true));
    const statuses = new Set<number>();
    for (let index = 0; !isStopped; index++) {
      const call = { tool: "invoices.read", args: { id: `INV-${index}` } };
      statuses.add((await second.sendCall(call, { agent: `agent-${index}` })).status);
    }
    expect([await stopping, ...statuses]).toEqual([0, 200]);
    await waitUntil(() => second.getLogs().includes("This replica is the leader."));
  } finally {
    await Promise.all([first.stop(), second.stop()]);
  }
});
