import { acceptClock, acknowledgeLoss } from "../../src/app/journal/acknowledge.ts";
import type { Command } from "../../src/gate/commands/execute.ts";
import type { DecisionEvent, ResultStatus } from "../../src/gate/events.ts";
import { inspectCall } from "../../src/gate/decision/inspect.ts";
import { prepareCall } from "../../src/gate/decision/prepare.ts";
import { createTestCall } from "../support/gate.ts";
import type { Cluster } from "./cluster.ts";
import type { Random } from "./environment/random.ts";
import type { Scheduler } from "./environment/scheduler.ts";
import type { History } from "./history.ts";
import { formatDollars } from "./policies.ts";

const CALLER_COUNT = 8;
const AGENT_COUNT = 6;
/** More payments than an account's budget allows. */
const PAYMENTS_PER_ACCOUNT = 25;
/** Amounts, payees and runs repeat, so that some batches find their entries cached and commit without a read. */
const AMOUNTS_CENTS = [1001, 1001, 1001, 1001, 2503, 2503, 7007, 9511];
const MAX_SEND_COUNT = 6;
const ADMIN = { by: "admin", reason: "simulation" };

export interface Payment {
  agent: string;
  key: string;
  account: string;
  /** More than one amount makes a batch. */
  amounts: number[];
  lacksFact?: boolean;
}

function buildCall({ agent, key, account, amounts, lacksFact }: Payment, attempt: string, caller: string) {
  const payouts = amounts.map((cents, index) => {
    const to = `ACCT-${agent}-${index}`;
    return { amount: formatDollars(cents), currency: "USD", to, invoice: `INV-${key}${index}` };
  });
  const items = payouts.map(({ to }) => ({ payee: { exists: true, name: `Supplier ${to}` } }));
  const accountFacts = lacksFact ? {} : { account: { currency: "USD", cleared: "100000000" } };
  const call =
    amounts.length > 1
      ? { tool: "pay_batch", args: { from: account, payouts }, facts: { ...accountFacts, items } }
      : { tool: "pay", args: { from: account, ...payouts[0] }, facts: { ...accountFacts, ...items[0] } };
  return createTestCall({ ...call, agent, run: `run-${agent}`, caller, idempotency_key: key, attempt });
}

/** Tool servers that contend for keys and budgets, approvers, an admin and an operator. */
export class Workload {
  isRunning = true;
  readonly #cluster: Cluster;
  readonly #history: History;
  readonly #random: Random;
  readonly #scheduler: Scheduler;
  readonly #payments: Payment[] = [];
  /** The holder of each role changes after a revocation. */
  readonly #generations = { tools: 0, approver: 0 };
  #attemptCount = 0;

  constructor(cluster: Cluster, history: History) {
    this.#cluster = cluster;
    this.#history = history;
    ({ random: this.#random, scheduler: this.#scheduler } = cluster.network);
  }

  /** Resolves once `isRunning` is false and every caller has finished. */
  async run(): Promise<void> {
    const callers = Array.from({ length: CALLER_COUNT }, () => this.#repeatAction(600, () => this.#runPayment()));
    await Promise.all([
      ...callers,
      this.#repeatAction(3000, () => this.#runAdminAction()),
      this.#repeatAction(2000, () => this.resolveRefusal()),
    ]);
  }

  activatePolicy() {
    const policy = this.#random.pickItem([...this.#cluster.policies.values()]);
    return this.#submitCommand({ type: "activate", policy, ...ADMIN }, '"type":"policy"', policy.version);
  }

  /** Does what docs/operators.md tells an operator to do when calls are refused. */
  resolveRefusal() {
    return this.#cluster.sendRequest(async (journal) => {
      const { refusal } = await journal.readHealth();
      if (refusal?.code === "commits_lost") await acknowledgeLoss({ journal }, ADMIN);
      if (refusal?.code === "clock_untrusted") await acceptClock({ journal }, ADMIN);
    });
  }

  requestDecision(payment: Payment, attempt: string): Promise<DecisionEvent | undefined> {
    return this.#sendWithRetries(() => {
      const token = this.#getToken("tools");
      return this.#cluster.sendRequest(async (journal) => {
        const { policy } = journal;
        const prepared = prepareCall(inspectCall(buildCall(payment, attempt, token.subject), policy), policy);
        this.#history.recordSubmission(attempt);
        const event = await journal.submit({ type: "decide", prepared, token });
        this.#history.recordResponse(event);
        return event;
      });
    });
  }

  async #repeatAction(maxPauseMs: number, runAction: () => Promise<unknown>): Promise<void> {
    while (this.isRunning) {
      await runAction();
      await this.#scheduler.sleep(this.#random.nextInt(0, maxPauseMs));
    }
  }

  async #sendWithRetries<T>(send: () => Promise<T | undefined>): Promise<T | undefined> {
    for (let sendCount = 1; ; sendCount++) {
      const response = await send();
      if (response !== undefined || sendCount === MAX_SEND_COUNT) return response;
      await this.#scheduler.sleep(this.#random.nextDurationMs(5, 500));
    }
  }

  /** If the command succeeds, a committed event must contain each of `expectedTexts`. */
  #submitCommand(command: Command, ...expectedTexts: string[]): Promise<any> {
    return this.#sendWithRetries(() =>
      this.#cluster.sendRequest(async (journal) => {
        const result = await journal.submit(command).catch((error) => {
          // A refusal is a definite response, so it is not retried.
          if (["conflict", "not_found", "unauthenticated"].includes(error.kind)) return null;
          throw error;
        });
        if (result) {
          const isMatch = (line: string) => expectedTexts.every((text) => line.includes(text));
          this.#history.recordConfirmation(`${command.type} ${expectedTexts.join()}`, isMatch);
        }
        return result;
      }),
    );
  }

  #getToken(role: "tools" | "approver") {
    return { subject: `${role}-${this.#generations[role]}`, issuedAtMs: 0 };
  }

  #choosePayment(): Payment {
    const [random, payments] = [this.#random, this.#payments];
    // Mostly a recent key, because a fault is most likely to have affected those.
    const earlier = payments.at(-1 - Math.floor(random.nextFloat() ** 3 * payments.length));
    if (earlier && random.nextBoolean(0.25)) return earlier;
    const itemCount = random.nextBoolean(0.2) ? random.nextInt(2, 5) : 1;
    const payment = {
      agent: `agent-${random.nextInt(0, 2) * random.nextInt(0, AGENT_COUNT)}`,
      key: `${1000 + payments.length}`,
      account: `account-${Math.floor(payments.length / PAYMENTS_PER_ACCOUNT)}`,
      amounts: Array.from({ length: itemCount }, () => random.pickItem(AMOUNTS_CENTS)),
      lacksFact: random.nextBoolean(0.03),
    };
    payments.push(payment);
    return payment;
  }

  #runPayment() {
    const payment = this.#choosePayment();
    const concurrency = this.#random.pickItem([1, 1, 1, 2, 3]);
    return Promise.all(Array.from({ length: concurrency }, () => this.#runAttempt(payment)));
  }

  async #runAttempt(payment: Payment): Promise<void> {
    const random = this.#random;
    const attempt = `attempt-${this.#attemptCount++}`;
    let decision = await this.requestDecision(payment, attempt);
    if (decision?.outcome === "review") {
      if (random.nextBoolean(0.9)) await this.#castVote(decision.approval!.id);
      // A caller may try to redeem the approval with other amounts.
      const amounts = payment.amounts.map((cents) => cents + Number(random.nextBoolean(0.05)));
      decision = await this.requestDecision({ ...payment, amounts }, attempt);
    }
    if (decision?.usage.degraded || decision?.degraded_agent)
      await this.#submitCommand({ type: "restore", agent: payment.agent, ...ADMIN });
    // Some allowed calls never get a result, so that their timers fire.
    if (decision?.outcome !== "allow" || random.nextBoolean(0.05)) return;
    const id = decision.original?.id ?? decision.id;
    if (random.nextBoolean(0.1)) await this.#reportResult(id, { status: "unknown" });
    const items = payment.amounts.map(() => ({ status: random.nextBoolean(0.25) ? "failed" : "succeeded" }) as const);
    await this.#reportResult(id, items.length > 1 ? { items } : items[0]!);
    if (random.nextBoolean(0.1)) await this.#reportResult(id, { status: "returned" });
  }

  async #castVote(approval: string): Promise<void> {
    const type = this.#random.nextBoolean(0.9) ? "approve" : "reject";
    const token = this.#getToken("approver");
    await this.#submitCommand({ type, approval, by: token.subject, groups: [], token }, approval, `"act":"${type}"`);
    if (this.#random.nextBoolean(0.1)) await this.#revokeTokens("approver");
    await this.#scheduler.sleep(this.#random.nextDurationMs(1, this.#random.nextBoolean(0.1) ? 12_000 : 100));
  }

  async #reportResult(decision: string, result: { status?: ResultStatus; items?: { status: ResultStatus }[] }) {
    await this.#scheduler.sleep(this.#random.nextDurationMs(1, 1000));
    const command = { type: "result", decision, ...result, by: "tools", surface: "payments" } as const;
    await this.#submitCommand(command, '"type":"result"', decision);
  }

  async #revokeTokens(role: "tools" | "approver"): Promise<void> {
    const { subject } = this.#getToken(role);
    const command = { type: "revocation", subject, issued_until: new Date().toISOString(), ...ADMIN } as const;
    await this.#submitCommand(command, '"type":"revocation"', `"${subject}"`);
    this.#generations[role]++;
  }

  async #runAdminAction(): Promise<void> {
    if (this.#random.nextBoolean(0.3)) return this.#revokeTokens("tools");
    const target = `agent-${this.#random.nextInt(1, AGENT_COUNT)}`;
    const stop = await this.#submitCommand({ type: "stop", kind: "agent", target, ...ADMIN }, '"type":"stop"', target);
    await this.#scheduler.sleep(this.#random.nextDurationMs(10, 2000));
    if (stop) await this.#submitCommand({ type: "lift", stop: stop.id, ...ADMIN }, '"type":"lift"', stop.id);
  }
}
