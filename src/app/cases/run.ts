import { hash } from "node:crypto";
import type { Call, CollectedFacts, Reason } from "../../gate/call.ts";
import { executeCommand, type Command } from "../../gate/commands/execute.ts";
import { previewDecision } from "../../gate/decision/decide.ts";
import { prepareCall } from "../../gate/decision/prepare.ts";
import type { DecisionEvent } from "../../gate/events.ts";
import type { Policy } from "../../gate/policy.ts";
import { isWrite } from "../../gate/settings.ts";
import { getIndexFields } from "../../gate/state/indexes.ts";
import { MemoryState } from "../../gate/state/memory-state.ts";
import type { Context } from "../../gate/state/state.ts";
import { getOwnProperty, resolveJsonPointer, type Json, type JsonObject } from "../../shared/json.ts";
import { formatSuggestion } from "../../shared/yaml-file.ts";
import { buildCall, type CallRequest } from "../calls/build-call.ts";
import { findFailOpenFields, type FailOpenField } from "./fail-open.ts";
import { mergeFields, type ActionStep, type CallFields, type CallStep, type Case } from "./read.ts";
import { resolveTool } from "../../gate/variants.ts";

/** A fixed time on a Wednesday morning in mid-quarter, so that a case's result does not depend on the current date. */
const DEFAULT_START_TIME = "2026-02-11T10:00:00Z";

export interface Failure {
  line: number;
  expected: string;
  actual: string;
  reasons: Reason[];
}

export interface CaseResult {
  name: string;
  file: string;
  line: number;
  /** The first step that failed. Later steps are not run. */
  failure?: Failure;
  /** The reason codes that the case's calls produced. */
  fired: string[];
  fails_open: (FailOpenField & { line: number })[];
}

export interface CaseOptions {
  /** Whether a reason code comes from a custom rule. If set, each refused call is also checked for failing open. */
  isCustomRuleCode?: (code: string) => boolean;
}

type Mismatch = Omit<Failure, "line">;

/** A call of a case, with the values that the configured sources would supply in a running service. */
interface CaseCall {
  request: CallRequest;
  sourceValues: Pick<CollectedFacts, "entitlements" | "figures">;
}

/** A case has no keys and records nothing, so an unkeyed hash is enough to show the rules what a real call would. */
function hashSecret(text: string): string {
  return hash("sha256", text);
}

/** Replaces every `{n}` in `value` with `iteration`. */
function substituteIteration<T extends Json | undefined>(value: T, iteration: number): T {
  return value === undefined ? value : (JSON.parse(JSON.stringify(value).replaceAll("{n}", String(iteration))) as T);
}

function reportUnknownName(kind: string, name: string, knownNames: Iterable<string>): Mismatch {
  return {
    expected: `an earlier ${kind} "${name}"`,
    actual: `none.${formatSuggestion(name, knownNames)}`,
    reasons: [],
  };
}

/** Runs one case through the real gate, with in-memory state and a clock that only `wait` steps advance. */
class CaseRunner {
  readonly result: CaseResult;
  readonly #state = new MemoryState();
  readonly #context: Context;
  readonly #defaults: CallFields;
  readonly #options: CaseOptions;
  readonly #sentCalls = new Map<string, { fields: CallFields; decision?: string; approval?: string }>();
  readonly #evidenceIds = new Map<string, string>();

  constructor({ name, file, line, at, defaults }: Case, policy: Policy, options: CaseOptions) {
    this.result = { name, file, line, fired: [], fails_open: [] };
    this.#context = { state: this.#state, policy, seq: 0, now: Date.parse(at ?? DEFAULT_START_TIME) };
    this.#defaults = defaults;
    this.#options = options;
    this.#runCommand({ type: "activate", policy, by: "case", reason: "case" });
  }

  runCallStep(step: CallStep): Mismatch | undefined {
    const { key: keyTemplate = step.resend, resend, repeat, expect, reasons: codes, line, ...overrides } = step;
    const base = resend === undefined ? this.#defaults : this.#sentCalls.get(resend)?.fields;
    if (!base) return reportUnknownName("call with the key", resend ?? "", this.#sentCalls.keys());
    for (let iteration = 1; iteration <= repeat; iteration++) {
      const fields = substituteIteration(mergeFields(base, overrides) as JsonObject, iteration) as CallFields;
      const key = substituteIteration(keyTemplate, iteration);
      const call = this.#createCall(fields, key);
      if ("expected" in call) return call;
      if (iteration === 1) this.#checkFailOpen(call, fields, line);
      const prepared = prepareCall(this.#buildCall(call), this.#context.policy);
      const event = this.#runCommand({ type: "decide", prepared }).event as DecisionEvent;
      const { outcome, reasons } = event;
      if (key) this.#saveSentCall(key, fields, event);
      const fired = reasons.map(({ code }) => code);
      // In `reasons`, `code@2` requires the code on the item with the index 2.
      const firedOnItems = reasons.flatMap(({ code, item }) => (item === undefined ? [] : `${code}@${item}`));
      const hasFired = (code: string): boolean => fired.includes(code) || firedOnItems.includes(code);
      this.result.fired = [...new Set([...this.result.fired, ...fired])];
      // A rule that throws causes a denial. That must not count as the denial that the case expects.
      const hasUnexpectedError = fired.includes("policy_error") && !codes.includes("policy_error");
      if (!hasUnexpectedError && expect.includes(outcome) && codes.every(hasFired)) continue;
      const formatCodes = (list: string[]): string => (list.length > 0 ? ` (${[...new Set(list)].join(", ")})` : "");
      const actual = outcome + formatCodes(fired) + (repeat > 1 ? ` on call ${iteration} of ${repeat}` : "");
      return { expected: expect.join(" or ") + formatCodes(codes), actual, reasons };
    }
    return undefined;
  }

  runActionStep(step: ActionStep): Mismatch | undefined {
    if ("wait" in step) return void this.#advanceClock(step.wait.ms);
    const command = this.#createCommand(step);
    if ("expected" in command) return command as Mismatch;
    const { event, error } = this.#runCommand(command);
    if ("evidence" in step) return void this.#evidenceIds.set(step.evidence, event?.id ?? "");
    if (error?.code === step.refused) return undefined;
    const formatStatus = (code?: string): string => (code ? `refused (${code})` : "accepted");
    const reasons = error ? [{ code: error.code, message: error.message }] : [];
    return { expected: formatStatus(step.refused), actual: formatStatus(error?.code), reasons };
  }

  #runCommand(command: Command): ReturnType<typeof executeCommand> {
    return executeCommand(command, { ...this.#context, seq: this.#context.seq++ });
  }

  #saveSentCall(key: string, fields: CallFields, { outcome, id, approval }: DecisionEvent): void {
    const previous = this.#sentCalls.get(key);
    this.#sentCalls.set(key, {
      // Keep the first call's fields, so that one modified resend does not affect later resends.
      fields: previous?.fields ?? fields,
      decision: outcome === "allow" ? id : previous?.decision,
      approval: approval?.id ?? previous?.approval,
    });
  }

  #buildCall({ request, sourceValues }: CaseCall): Call {
    return buildCall(request, { facts: request.facts, ...sourceValues }, this.#context.policy, hashSecret);
  }

  #checkFailOpen(call: CaseCall, { may_omit: mayOmit = [] }: CallFields, line: number): void {
    const { isCustomRuleCode } = this.#options;
    if (!isCustomRuleCode) return;
    const failOpenFields = findFailOpenFields(call.request, {
      settings: this.#context.policy.settings,
      previewRequest: (request) => previewDecision(this.#buildCall({ ...call, request }), this.#context),
      mayOmit,
      isCustomRuleCode,
    });
    this.result.fails_open.push(...failOpenFields.map((field) => ({ ...field, line })));
  }

  #createCall(fields: CallFields, key: string | null | undefined): CaseCall | Mismatch {
    const { agent = "agent", run = "run", agent_class, principal, tool: name, args = {}, facts = {} } = fields;
    if (!agent_class || !principal || !name) {
      const missing = !name ? "tool" : !agent_class ? "agent_class" : "principal";
      return { expected: `"${missing}" in the case or in "defaults"`, actual: "none", reasons: [] };
    }
    const unknownEvidence = fields.cites?.find((cited) => !this.#evidenceIds.has(cited));
    if (unknownEvidence) return reportUnknownName("evidence step", unknownEvidence, this.#evidenceIds.keys());
    const { tool } = resolveTool(this.#context.policy.settings, name, args);
    const figures = tool?.figures.flatMap(({ arg, source }) => {
      const [actual, claimed] = [getOwnProperty(fields.figures ?? {}, arg), resolveJsonPointer(args, arg)];
      if (actual === undefined || (typeof claimed !== "string" && typeof claimed !== "number")) return [];
      return [{ arg, source, claimed: String(claimed), actual, as_of: new Date(this.#context.now).toISOString() }];
    });
    const generatedKey = tool && isWrite(tool) ? `key-${this.#context.seq}` : undefined;
    return {
      request: {
        identity: { agent, agent_class, principal, run, surface: fields.surface ?? tool?.surface ?? "none" },
        caller: "case",
        tool: name,
        args,
        facts,
        idempotency_key: key === null ? undefined : (key ?? generatedKey),
        evidence: fields.cites?.map((cited) => this.#evidenceIds.get(cited) ?? ""),
      },
      sourceValues: { entitlements: fields.entitlements, figures: figures?.length ? figures : undefined },
    };
  }

  #createCommand(step: Exclude<ActionStep, { wait: unknown }>): Command | Mismatch {
    if ("restore" in step) return { type: "restore", agent: step.restore, by: "admin", reason: "case" };
    if ("evidence" in step) {
      const { run = this.#defaults.run ?? "run", age, instructions } = step;
      const as_of = new Date(this.#context.now - (age?.ms ?? 0)).toISOString();
      const classification = { untrusted: true, private: step.private, instructions, findings: [] };
      return { type: "record", kind: "evidence", run, hash: "", bytes: 0, as_of, by: "case", classification };
    }
    if ("result" in step || "correct" in step) {
      const [callKey, correction] = "result" in step ? [step.result, undefined] : [step.correct, true as const];
      const { decision } = this.#sentCalls.get(callKey) ?? {};
      if (!decision) return reportUnknownName("allowed call with the key", callKey, []);
      const items = step.items?.map((status) => status && { status });
      return { type: "result", decision, status: step.status, items, correction, by: "case" };
    }
    const [type, key] = "approve" in step ? (["approve", step.approve] as const) : (["reject", step.reject] as const);
    const { approval } = this.#sentCalls.get(key) ?? {};
    if (!approval) return reportUnknownName("call in review with the key", key, []);
    return { type, approval, by: step.by, groups: step.groups };
  }

  /** Fires each timer at its due time and in order, because an escalation schedules the next timer. */
  #advanceClock(durationMs: number): void {
    const endMs = this.#context.now + durationMs;
    for (;;) {
      const timers = [...this.#state.entries].flatMap(([key, entry]) => {
        const due = getIndexFields(key, entry)?.due ?? Infinity;
        return due <= endMs ? [{ due, id: (entry as { id: string }).id }] : [];
      });
      if (timers.length === 0) break;
      const nextDueMs = timers.reduce((earliestMs, { due }) => Math.min(earliestMs, due), endMs);
      this.#context.now = Math.max(this.#context.now, nextDueMs);
      for (const { due, id } of timers) if (due === nextDueMs) this.#runCommand({ type: "timer", id });
    }
    this.#context.now = endMs;
  }
}

export function runCase(policyCase: Case, policy: Policy, options: CaseOptions = {}): CaseResult {
  const runner = new CaseRunner(policyCase, policy, options);
  for (const step of policyCase.steps) {
    const mismatch = "expect" in step ? runner.runCallStep(step) : runner.runActionStep(step);
    if (mismatch) return { ...runner.result, failure: { line: step.line, ...mismatch } };
  }
  return runner.result;
}
