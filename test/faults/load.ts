import { setTimeout as sleep } from "node:timers/promises";
import { createRandom } from "../support/random.ts";
import { createTransfer } from "../support/calls.ts";
import type { TestResponse, TestService } from "../support/service.ts";
import { formatDollars } from "./cluster.ts";
import type { ObservedResponses, Payment } from "./model.ts";

const WORKERS = 16;
/** The first agent makes half of all payments, so that its budget is exhausted even on a slow host. */
const AGENTS = 12;
/** Far more payments than an account's budget allows. */
const PAYMENTS_PER_ACCOUNT = 30;
/** After this timeout a caller tries the other replica. A response that arrives later is still recorded. */
const FAILOVER_TIMEOUT_MS = 1000;

type Send = (replica: number) => Promise<TestResponse | undefined>;

export type Load = ReturnType<typeof startLoad>;

/** Simulates concurrent tool servers that contend for a few budgets and shared keys, plus an approver and an admin. */
export function startLoad(replicas: TestService[], seed: number) {
  const observed: ObservedResponses = { decisions: [], results: [], votes: [] };
  /** Request counts by response kind: the HTTP status and error code, or "no response". */
  const responseCounts: Record<string, number> = {};
  const payments: Payment[] = [];
  const pendingRequests = new Set<Promise<unknown>>();
  let [isStopping, serial] = [false, 0];

  async function sendRequest(replica: number, send: (service: TestService) => Promise<TestResponse>) {
    const request = send(replicas[replica]!).catch(() => undefined);
    pendingRequests.add(request);
    const reply = await request;
    pendingRequests.delete(request);
    const responseKind = reply ? `${reply.status} ${reply.body.code ?? "ok"}` : "no response";
    responseCounts[responseKind] = (responseCounts[responseKind] ?? 0) + 1;
    return reply;
  }

  /** Sends one decision request, without retries. */
  async function sendDecision(replica: number, payment: Payment, attempt: string) {
    const { agent, key, account, cents } = payment;
    const args = { from: account, to: `payee-${key}`, invoice: key };
    const call = createTransfer(formatDollars(cents), args, { idempotency_key: key, attempt });
    const reply = await sendRequest(replica, (service) => service.sendCall(call, { agent }));
    if (reply?.status === 200) observed.decisions.push({ payment, attempt, replica, response: reply.body });
    return reply;
  }

  const postAs = (replica: number, role: "tool-server" | "approver" | "admin", path: string, body: object) =>
    sendRequest(replica, (service) => service.sendRequest("POST", path, service.getToken(role), body));

  /** Alternates between the replicas until one responds with a status other than 503, or the load stops. */
  async function sendWithFailover(firstReplica: number, send: Send) {
    for (let replica = firstReplica; !isStopping; replica = 1 - replica) {
      const reply = await Promise.race([send(replica), sleep(FAILOVER_TIMEOUT_MS, undefined)]);
      if (reply && reply.status !== 503) return reply;
      await sleep(40);
    }
    return undefined;
  }

  function reportResult(firstReplica: number, decision: string, status: string) {
    const result = { decision, status, confirmed: false };
    observed.results.push(result);
    return sendWithFailover(firstReplica, async (replica) => {
      const reply = await postAs(replica, "tool-server", `/v1/decisions/${decision}/result`, { status });
      result.confirmed ||= reply?.status === 200;
      return reply;
    });
  }

  function approveCall(firstReplica: number, id: string) {
    return sendWithFailover(firstReplica, async (replica) => {
      const reply = await postAs(replica, "approver", `/v1/approvals/${id}/approve`, {});
      if (reply?.status === 200) observed.votes.push(id);
      return reply;
    });
  }

  async function runPayment(payment: Payment, firstReplica: number, resultRoll: number) {
    const attempt = `attempt-${serial++}`;
    const requestDecision = async () =>
      (await sendWithFailover(firstReplica, (replica) => sendDecision(replica, payment, attempt)))?.body;
    let response = await requestDecision();
    if (response?.outcome === "review") {
      await approveCall(1 - firstReplica, response.approval.id);
      response = await requestDecision();
    }
    if (response?.outcome === "deny") {
      const path = `/v1/agents/${payment.agent}/restore`;
      await sendWithFailover(firstReplica, (replica) => postAs(replica, "admin", path, { reason: "It may go on." }));
    }
    // 5% of allowed calls never report a result, so their holds stay open.
    if (response?.outcome !== "allow" || resultRoll < 0.05) return;
    await reportResult(
      1 - firstReplica,
      response.id,
      resultRoll < 0.1 ? "unknown" : resultRoll < 0.3 ? "failed" : "succeeded",
    );
  }

  async function runWorker(worker: number) {
    const random = createRandom(seed * 1000 + worker);
    const randomInt = (end: number) => Math.floor(random() * end);
    while (!isStopping) {
      const newPayment = {
        agent: `agent-${randomInt(2) * randomInt(AGENTS)}`,
        key: `pay-${payments.length}`,
        account: `account-${Math.floor(payments.length / PAYMENTS_PER_ACCOUNT)}`,
        cents: 1 + randomInt(10_000),
      };
      // Reuse earlier keys, mostly recent ones, because a fault is most likely to have lost those.
      const earlierPayment = payments.at(-1 - Math.floor(random() ** 4 * payments.length));
      const payment = random() < 0.2 && earlierPayment ? earlierPayment : payments[payments.push(newPayment) - 1]!;
      const [firstReplica, concurrency] = [randomInt(2), 1 + randomInt(3)];
      await Promise.all(
        Array.from({ length: concurrency }, (_, callerIndex) =>
          runPayment(payment, (firstReplica + callerIndex) % 2, random()),
        ),
      );
      await sleep(randomInt(300));
    }
  }

  const workers = Array.from({ length: WORKERS }, (_, worker) => runWorker(worker));
  return {
    observed,
    responseCounts,
    decide: sendDecision,
    sendInvalidRequest: (replica: number) => postAs(replica, "tool-server", "/v1/decide", {}),
    /** Creates a payment that shares no key and no budget with any other, and so must be allowed. */
    createIsolatedPayment(): Payment {
      const name = `isolated-${serial++}-x`;
      return { agent: name, key: name, account: name, cents: 100 };
    },
    async stop() {
      isStopping = true;
      await Promise.all(workers);
      await Promise.all(pendingRequests);
    },
  };
}
