import { hash } from "node:crypto";
import { DiskState } from "../../src/audit/replay/state.ts";
import type { Call } from "../../src/gate/call.ts";
import type { DecisionEvent, Event } from "../../src/gate/events.ts";
import { executeCommand, type Command } from "../../src/gate/commands/execute.ts";
import { inspectCall } from "../../src/gate/decision/inspect.ts";
import { prepareCall } from "../../src/gate/decision/prepare.ts";
import type { StateEntry } from "../../src/gate/state/entries.ts";
import type { Policy } from "../../src/gate/policy.ts";
import { buildBundle, loadPolicy, type Bundle } from "../../src/policy/bundle/index.ts";
import { parseSettings } from "../../src/policy/settings/index.ts";
import type { ListEntry } from "../../src/screening/index.ts";
import { createRandom } from "./random.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const PEOPLE = ["alice", "bruno", "chen", "dara", "emeka"];

export interface HistoryOptions {
  events: number;
  seed?: number;
  /** The approximate end time and the length in days. Default: 56 days, up to the end of March 2026. */
  endMs?: number;
  days?: number;
  agents?: number;
  /** The number of policy versions. Each changes the threshold and a budget, and odd ones add a budget. Default 3. */
  versions?: number;
  /** Changes the policy.yaml of a version, counted from 0. */
  editYaml?(version: number, text: string): string;
  /** More entries for the block list. */
  blocked?: ListEntry[];
  /** May change each new call, to simulate something such as drift. */
  transformCall?(call: Call, nowMs: number, random: () => number): Call;
}

type OnChange = (key: string, entry: StateEntry | undefined) => void;

export interface History {
  /** In order of publication. */
  bundles: Bundle[];
  loadPolicy(version: string): Promise<Policy>;
  /** The text of each record that is not erased, by record id. It is filled while `events` is read. */
  texts: Map<string, string>;
  /** Generates the same events on every call, as `JSON.parse` returns them. */
  generateEvents(): Generator<Event>;
  /** `onChange` is called for each change to the state. */
  generateLines(onChange?: OnChange): Generator<string>;
}

export function createHistoryYaml(version: number): string {
  return `
agents:
  payables: [invoices.read, payments.initiate]
  support: [invoices.read, payments.initiate_below_1000]
principals:
${PEOPLE.map((person) => `  ${person}: [invoices.read, payments.initiate]`).join("\n")}
bounded_scopes:
  payments.initiate_below_1000: { grants: payments.initiate, below: [USD 1000.00, EUR 1000.00, JPY 150000] }
tools:
  invoices.read:
    surface: payments
    tier: read
    scope: invoices.read
    calls_per_minute: 600
    args: { type: object, properties: { id: { type: string } }, required: [id] }
  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 30
    args:
      type: object
      properties:
        { from: { type: string }, to: { type: string }, amount: { type: [string, number] },
          currency: { type: string }, invoice: { type: string }, memo: { type: string } }
      required: [from, to, amount, currency, invoice]
    payment: { amount: /amount, unit: major, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD ${1000 + 100 * version}.00, EUR 1000.00, JPY 150000]
    budgets:
      - { per: [agent], window: 1h, count: 20, value: [USD ${3000 + 250 * version}.00, EUR 3000.00, JPY 450000] }
${version % 2 === 1 ? `      - { per: [payee], window: ${version + 1}d, count: 12 }` : ""}
`;
}

const BLOCKED: ListEntry = {
  id: "B1",
  name: "Vostok Shadow Trading",
  account: "XX00BLOCKED0001",
  kind: "organisation",
};
const WORDS = "Alder Birch Cedar Delta Ember Flint Grove Harbor Iris Juniper Kestrel Larch Maple North Onyx Pine".split(
  " ",
);
const TRADES = "Supplies Freight Printing Catering Software Timber Cleaning Optics".split(" ");
const MEMOS = [
  "Monthly services",
  "Zahlung für März",
  "=HYPERLINK(1)",
  "nul\0byte",
  "\u001b[2J\u202eevil",
  "<b>paid</b>",
];

interface Run {
  identity: Pick<Call, "agent" | "agent_class" | "principal" | "run" | "surface" | "caller">;
  callsLeft: number;
  evidence?: string[];
}

/** Simulates agents, tool servers and people, and runs their commands through the real gate. */
class HistorySimulator {
  readonly state = new DiskState();
  readonly lines: string[] = [];
  seq = 0;
  now: number;
  readonly random: () => number;
  policy: Policy;
  readonly #options: HistoryOptions;
  readonly #texts: Map<string, string>;
  /** Scheduled actions, sorted by descending time. */
  readonly #schedule: { at: number; act: () => void }[] = [];
  readonly #runs: (Run | undefined)[] = [];

  constructor(options: HistoryOptions, startMs: number, policy: Policy, texts: Map<string, string>) {
    this.#options = options;
    this.random = createRandom(options.seed ?? 1);
    this.now = startMs;
    this.policy = policy;
    this.#texts = texts;
  }

  submit(command: Command): Event | undefined {
    const { event } = executeCommand(command, { state: this.state, policy: this.policy, seq: this.seq, now: this.now });
    if (event) this.lines.push(JSON.stringify(event));
    if (event) this.seq++;
    return event;
  }

  /** Runs the next action that is scheduled up to `untilMs`. If there is none, generates a new one at that time. */
  runNextAction(untilMs: number): void {
    const scheduled = (this.#schedule.at(-1)?.at ?? Infinity) <= untilMs ? this.#schedule.pop() : undefined;
    this.now = Math.max(this.now, scheduled?.at ?? untilMs);
    if (scheduled) scheduled.act();
    else if (this.#isSampled(0.004)) this.#addIncident();
    else this.#sendNextCall();
  }

  #isSampled(probability: number): boolean {
    return this.random() < probability;
  }

  #pickIndex(count: number): number {
    return Math.floor(this.random() * count);
  }

  #scheduleAction(ms: number, act: () => void): void {
    const at = this.now + Math.ceil(ms);
    this.#schedule.splice(this.#schedule.findLastIndex((item) => item.at > at) + 1, 0, { at, act });
  }

  #addRecord(run: string, kind: "prompt" | "evidence" | "artifact", text: string): string {
    const classification = { untrusted: true, private: false, instructions: this.#isSampled(0.01), findings: [] };
    const evidenceFields =
      kind === "evidence" ? { source: "mailbox", as_of: new Date(this.now - HOUR).toISOString(), classification } : {};
    const by = "orchestrator";
    const { id } = this.submit({
      type: "record",
      run,
      kind,
      hash: hash("sha256", text),
      bytes: Buffer.byteLength(text),
      by,
      ...evidenceFields,
    })!;
    this.#texts.set(id, text);
    if (this.#isSampled(0.03)) {
      this.#scheduleAction(DAY, () => {
        this.submit({ type: "erase", record: id, by: "privacy-officer", reason: "Asked for by the customer" });
        this.#texts.delete(id);
      });
    }
    return id;
  }

  #startRun(): Run {
    const number = this.#pickIndex(this.#options.agents ?? 40);
    const agent_class = number % 4 === 3 ? "support" : "payables";
    const run = `run-${this.seq}`;
    const principal = PEOPLE[number % PEOPLE.length]!;
    this.#addRecord(run, "prompt", `Pay the approved invoices of batch ${this.seq}.\nAsk ${principal} if unsure.`);
    const evidence = this.#isSampled(0.3)
      ? [this.#addRecord(run, "evidence", `Statement ${this.seq}: the goods have arrived.`)]
      : undefined;
    const identity = {
      agent: `${agent_class}-${number}`,
      agent_class,
      principal,
      run,
      surface: "payments",
      caller: "bank-tools",
    };
    return { identity, callsLeft: 4 + this.#pickIndex(24), evidence };
  }

  #sendNextCall(): void {
    const slot = this.#pickIndex(4);
    const run = (this.#runs[slot] ??= this.#startRun());
    const id = `INV-${this.seq}`;
    let call: Call = this.#isSampled(0.5)
      ? this.#createPayment(run, id)
      : { ...run.identity, tool: "invoices.read", args: { id }, facts: {} };
    if (this.#isSampled(0.004))
      call = { ...call, tool: this.#isSampled(0.5) ? "admin.export" : "transfers.cre\u0430te\0" };
    if (this.#isSampled(0.006)) call = { ...call, args: { id: 7 } };
    this.#sendCall(this.#options.transformCall?.(call, this.now, this.random) ?? call);
    if (--run.callsLeft > 0) return;
    this.#runs[slot] = undefined;
    if (this.#isSampled(0.4))
      this.#addRecord(run.identity.run, "artifact", `Remittance advice for ${run.identity.run}`);
  }

  #createPayment({ identity, evidence }: Run, invoice: string): Call {
    // The distribution is skewed: a few payees are paid often, and most are paid rarely.
    const payee = Math.floor(this.random() ** 2 * Math.max(50, this.#options.events / 25));
    const currency = payee % 10 === 9 ? "JPY" : payee % 10 > 6 ? "EUR" : "USD";
    const size = this.#isSampled(0.02) ? 1000 : 5 * 320 ** this.random();
    const amount = currency === "JPY" ? String(Math.round(size * 150)) : size.toFixed(2);
    const to = this.#isSampled(0.003) ? BLOCKED.account : `GB${String(payee).padStart(12, "0")}`;
    const name = this.#isSampled(0.003)
      ? BLOCKED.name
      : `${WORDS[payee % 16]} ${WORDS[(payee >> 4) % 16]} ${TRADES[(payee >> 8) % 8]} Ltd`;
    const memo = this.#isSampled(0.1) ? MEMOS[this.#pickIndex(MEMOS.length)] : undefined;
    return {
      ...identity,
      tool: "transfers.create",
      args: { from: "ops", to, amount, currency, invoice, ...(memo && { memo }) },
      idempotency_key: `pay-${invoice}`,
      attempt: `try-${this.seq}`,
      evidence,
      facts: { account: { currency, cleared: "900000000" }, payee: { exists: !this.#isSampled(0.01), name } },
    };
  }

  #sendCall(call: Call): void {
    const event = this.submit({
      type: "decide",
      prepared: prepareCall(inspectCall(call, this.policy), this.policy),
    }) as DecisionEvent;
    const createResend =
      (changes: Partial<Call> = {}) =>
      () =>
        this.#sendCall({ ...call, attempt: `try-${this.seq}`, ...changes });
    if (event.degraded_agent) {
      this.#scheduleAction(HOUR, () =>
        this.submit({ type: "restore", agent: call.agent, by: "root", reason: "Looked into it" }),
      );
    }
    if (event.outcome === "review" && event.approval!.id !== event.standing?.approval?.id)
      this.#scheduleReview(event, createResend());
    if (event.outcome !== "allow" || event.type === "resend" || !event.payment) return;

    if (this.#isSampled(0.01)) this.#scheduleAction(20, createResend({ attempt: call.attempt }));
    if (this.#isSampled(0.02)) this.#scheduleAction(3 * MINUTE * this.random(), createResend());
    if (this.#isSampled(0.005))
      this.#scheduleAction(MINUTE, createResend({ idempotency_key: `${call.idempotency_key}-b` }));
    const reportResult = (status: "succeeded" | "failed" | "unknown", by = "bank-tools"): void => {
      const reporter = by === "bank-tools" ? { surface: "payments" } : { reason: "Checked with the bank" };
      const ledger_ref = status === "succeeded" ? `LED-${event.seq}` : undefined;
      this.submit({ type: "result", decision: event.id, status, ledger_ref, by, ...reporter });
    };
    const sample = this.random();
    if (sample < 0.95)
      this.#scheduleAction(100 + 3000 * this.random(), () => reportResult(sample < 0.92 ? "succeeded" : "failed"));
    else this.#scheduleAction(16 * MINUTE, () => this.submit({ type: "timer", id: event.id }));
    if (sample > 0.92 && sample < 0.935) this.#scheduleAction(MINUTE, createResend());
    if (sample > 0.98) this.#scheduleAction(5000, () => reportResult("unknown"));
    if (sample > 0.99) this.#scheduleAction(3 * HOUR, () => reportResult("succeeded", "root"));
  }

  #scheduleReview({ approval, principal }: DecisionEvent, resend: () => void): void {
    const { id } = approval!;
    const submitVote = (type: "approve" | "reject", by: string, comment?: string): void =>
      void this.submit({ type, approval: id, by, groups: ["treasury"], comment });
    const sample = this.random();
    const waitMs = 40 * MINUTE * this.random();
    if (sample < 0.05) this.#scheduleAction(waitMs / 2, () => submitVote("approve", principal));
    if (sample < 0.9) {
      this.#scheduleAction(waitMs, () =>
        sample < 0.75
          ? submitVote("approve", "tomas", "Matches the order")
          : submitVote("reject", "ingrid", "No order"),
      );
      this.#scheduleAction(waitMs + MINUTE, resend);
    } else for (const ms of [HOUR, DAY]) this.#scheduleAction(ms, () => this.submit({ type: "timer", id }));
  }

  #addIncident(): void {
    const agent = this.#runs[this.#pickIndex(4)]?.identity.agent;
    if (agent === undefined || this.#isSampled(0.4)) return void this.submit({ type: "heartbeat", keys: [] });
    if (this.#isSampled(0.7)) {
      return void this.submit({
        type: "refusal",
        code: "token_expired",
        message: "The token has expired.",
        action: "decide",
      });
    }
    const { id } = this.submit({ type: "stop", kind: "agent", target: agent, by: "root", reason: "Odd behaviour" })!;
    this.#scheduleAction(10 * MINUTE, () => this.submit({ type: "lift", stop: id, by: "root" }));
  }
}

/** A seeded history of calls, results, approvals, retries, stops, records and erasures over several policy versions. */
export async function generateHistory(options: HistoryOptions): Promise<History> {
  const { events: count, endMs = Date.UTC(2026, 3, 1), days = 56, versions = 3 } = options;
  const bundles: Bundle[] = [];
  const policies: Policy[] = [];
  for (let version = 0; version < versions; version++) {
    const yaml = options.editYaml?.(version, createHistoryYaml(version)) ?? createHistoryYaml(version);
    const lists = { blocked: [BLOCKED, ...(options.blocked ?? [])] };
    bundles.push(await buildBundle({ settings: parseSettings(yaml), yaml, lists, rego: {} }));
    policies.push(await loadPolicy(bundles[version]!));
  }
  const texts = new Map<string, string>();

  function* lines(onChange?: OnChange): Generator<string> {
    const startMs = endMs - days * DAY;
    const simulator = new HistorySimulator(options, startMs, policies[0]!, texts);
    const set = simulator.state.set.bind(simulator.state);
    if (onChange) simulator.state.set = (key, entry) => (onChange(key, entry), set(key, entry));
    try {
      for (let publishedCount = 0, yieldedCount = 0; yieldedCount < count;) {
        if (simulator.seq >= (publishedCount * count) / versions && publishedCount < versions) {
          const policy = policies[publishedCount++]!;
          simulator.submit({
            type: "activate",
            policy,
            by: "root",
            reason: `Revision ${publishedCount} of the limits`,
          });
          simulator.policy = policy;
        } else simulator.runNextAction(startMs + Math.floor((simulator.seq / count) * days * DAY));
        for (const line of simulator.lines.splice(0)) if (yieldedCount++ < count) yield line;
      }
    } finally {
      simulator.state.close();
    }
  }

  return {
    bundles,
    texts,
    generateLines: lines,
    loadPolicy: (version) => Promise.resolve(policies.find((policy) => policy.version === version)!),
    *generateEvents() {
      for (const line of lines()) yield JSON.parse(line) as Event;
    },
  };
}
