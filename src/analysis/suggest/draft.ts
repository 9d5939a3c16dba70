import { isMap, isSeq, parseDocument, visit, type Document, type Node } from "yaml";
import { formatMoney, getDecimalPlaces, MAX_MINOR, toDecimal } from "../../gate/payments/money.ts";
import type { Settings, Tool } from "../../gate/settings.ts";
import { listNamedTools, listOperations } from "../../gate/variants.ts";
import { parseSettings } from "../../policy/settings/index.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { escapeNonAscii } from "../../shared/text.ts";
import { nameSchema } from "../../shared/yaml-values.ts";
import { DEFAULT_BUDGET, type BudgetPeaks, type OperationTraffic, type Traffic } from "./traffic.ts";

/** A limit is this multiple of the observed peak. */
const HEADROOM = 1.5;
/** This share of the observed payments is at or below the approval threshold. */
const THRESHOLD_QUANTILE = 0.95;

type Path = (string | number)[];

/** Rounds a positive number up to two significant digits. */
export function roundUpLimit(value: number): number {
  const step = 10 ** Math.max(0, Math.floor(Math.log10(value)) - 1);
  return Math.min(Math.ceil(value / step) * step, MAX_MINOR);
}

function addHeadroom(peak: number): number {
  return roundUpLimit(peak * HEADROOM);
}

/** Edits the text of the live policy.yaml, so that the draft keeps everything that traffic says nothing about. */
class DraftEditor {
  readonly notes: string[] = [];
  readonly #document: Document;
  readonly #settings: Settings;
  readonly #traffic: Traffic;

  constructor(yaml: string, settings: Settings, traffic: Traffic) {
    const document = (this.#document = parseDocument(yaml));
    this.#settings = settings;
    this.#traffic = traffic;
    // Each tool gets its own limits, so no two may share a node.
    visit(document, { Alias: (_, alias) => alias.resolve(document)?.clone() as Node });
    visit(document, { Value: (_, node) => void delete node.anchor });
  }

  buildYaml(): string {
    this.#document.delete("observe_until");
    for (const [name, tool] of listNamedTools(this.#settings)) this.#editTool(name, tool);
    for (const [index, peaks] of this.#traffic.sharedBudgets.entries()) this.#editBudget(["budgets"], index, peaks);
    const omittedTools = this.#addUnknownTools();
    for (const section of ["agents", "principals"] as const) this.#editScopes(section, omittedTools);
    return this.#document.toString({ lineWidth: 120 });
  }

  /** Sets the value at `path`, with `basis` as the comment above its key. */
  #setValue(path: Path, value: unknown, basis: string): void {
    const document = this.#document;
    const parentPath = path.slice(0, -1);
    if (!isMap(document.getIn(parentPath))) document.setIn(parentPath, document.createNode({}));
    // A comment cannot be read easily inside a flow collection.
    for (let length = 1; length < path.length; length++) {
      Object.assign(document.getIn(path.slice(0, length)) as Node, { flow: false });
    }
    const pair = document.createPair<Node, Node>(path.at(-1), value);
    pair.key.commentBefore = ` Suggested: ${escapeNonAscii(basis)}`;
    if (isSeq(pair.value) && !pair.value.items.some(isMap)) pair.value.flow = true;
    const { items } = document.getIn(parentPath) as { items: { key: unknown }[] };
    const index = items.findIndex(({ key }) => String(key) === path.at(-1));
    items.splice(index < 0 ? items.length : index, 1, pair);
  }

  #formatAmount(minor: number, currency: string): string {
    return formatMoney(minor, currency, getDecimalPlaces(currency, this.#settings.currencies));
  }

  /** Formats a limit without a thousands separator, which would split it in a YAML list. */
  #formatLimit(minor: number, currency: string): string {
    return `${currency} ${toDecimal(minor, currency, getDecimalPlaces(currency, this.#settings.currencies))}`;
  }

  #editTool(name: string, tool: Tool): void {
    const path = ["tools", name];
    this.#document.deleteIn([...path, "observe_until"]);
    const peak = this.#traffic.callsPerMinute.get(name)?.peak;
    if (peak !== undefined) {
      const basis = `${HEADROOM} times the peak of ${peak} by one agent. The live cap is ${tool.calls_per_minute ?? "none"}.`;
      this.#setValue([...path, "calls_per_minute"], addHeadroom(peak), basis);
    }
    for (const [index, [key, operation]] of listOperations(this.#settings, name).entries()) {
      const traffic = this.#traffic.operations.get(key);
      if (traffic) this.#editOperation(tool.variants ? [...path, "variants", index] : path, operation, traffic);
    }
  }

  #editOperation(path: Path, tool: Tool, { amounts, budgets }: OperationTraffic): void {
    for (const [index, peaks] of budgets.entries()) this.#editBudget([...path, "budgets"], index, peaks);
    if (amounts.size === 0) return;
    const thresholds = [...amounts].map(([currency, values]) => {
      const minor = Float64Array.from(values).sort()[Math.ceil(values.length * THRESHOLD_QUANTILE) - 1]!;
      const basis = `${this.#formatAmount(minor, currency)} of ${values.length} payments`;
      return { limit: this.#formatLimit(roundUpLimit(minor), currency), basis };
    });
    const liveText =
      Object.values(tool.approval_above ?? {})
        .map(({ text }) => text)
        .join(", ") || "none";
    const basis = `the ${THRESHOLD_QUANTILE * 100}th percentile, ${thresholds.map((threshold) => threshold.basis).join(" and ")}. The live threshold is ${liveText}.`;
    this.#setValue(
      [...path, "approval_above"],
      thresholds.map(({ limit }) => limit),
      basis,
    );
  }

  #editBudget(listPath: Path, index: number, { budget, count, values, total }: BudgetPeaks): void {
    if (count.peak === 0) return;
    const document = this.#document;
    const isNew = budget === DEFAULT_BUDGET;
    const list = isNew ? [{ per: budget.per, window: budget.window.text }] : document.getIn(listPath);
    // A list with one item may be written as that item.
    if (!isSeq(list)) document.setIn(listPath, document.createNode([list].flat()));
    const path = [...listPath, index];
    const describePeak = (peak: string | number, liveLimit: string | number | undefined): string =>
      `${HEADROOM} times the peak of ${peak} in ${budget.window.text}. The live limit is ${liveLimit ?? "none"}.`;
    // A limit of 0 forbids the tool, which is a decision and not an estimate.
    if (isNew || budget.count)
      this.#setValue([...path, "count"], addHeadroom(count.peak), describePeak(count.peak, budget.count));
    if ((isNew || budget.value) && values.size > 0) {
      const limits = [...values].map(([currency, { peak }]) => this.#formatLimit(addHeadroom(peak), currency));
      const peaks = [...values].map(([currency, { peak }]) => this.#formatAmount(peak, currency)).join(" and ");
      const liveLimits =
        budget.value &&
        Object.values(budget.value)
          .map(({ text }) => text)
          .join(", ");
      this.#setValue([...path, "value"], limits, describePeak(peaks, liveLimits));
    }
    if (budget.total && total.peak > 0) {
      const { currency, text } = budget.total;
      const basis = describePeak(this.#formatAmount(total.peak, currency), text);
      this.#setValue([...path, "total"], this.#formatLimit(addHeadroom(total.peak), currency), basis);
    }
  }

  /** Adds each unknown tool at the highest tier. Returns those whose names a policy cannot have. */
  #addUnknownTools(): Set<string> {
    const omittedTools = new Set<string>();
    for (const [name, { surface, callCount }] of this.#traffic.unknownTools) {
      const tool = { surface, tier: "high_impact", scope: name, args: { type: "object" } };
      try {
        parseSettings(JSON.stringify({ agents: { any_class: [name] }, tools: { [name]: tool } }));
      } catch {
        omittedTools.add(name);
        this.notes.push(`The tool ${escapeNonAscii(name)} was called, but a policy cannot have that name.`);
        continue;
      }
      const basis = `${callCount} calls to a tool that the live policy lacks. Each needs a person until you set its tier and payment.`;
      this.#setValue(["tools", name], tool, basis);
      this.notes.push(`The tool ${name} is new, at the tier high_impact.`);
    }
    return omittedTools;
  }

  #editScopes(section: "agents" | "principals", omittedScopes: Set<string>): void {
    const [live, used] = [this.#settings[section], this.#traffic.scopes[section]];
    // With an authorization service, the calls say nothing about `principals`.
    if (used.size === 0) return;
    for (const holder of new Set([...Object.keys(live), ...used.keys()])) {
      if (!nameSchema.safeParse(holder).success) continue;
      const counts = [...(used.get(holder) ?? [])].filter(([scope]) => !omittedScopes.has(scope)).sort();
      const scopes = counts.map(([scope]) => scope);
      const newScopes = scopes.filter((scope) => !getOwnProperty(getOwnProperty(live, holder) ?? {}, scope));
      const usage = counts.map(([scope, count]) => `${scope} in ${count} calls`).join(", ") || "no scope";
      const warning = newScopes.length > 0 ? ` The live policy does not grant ${newScopes.join(", ")}.` : "";
      this.#setValue([section, holder], scopes, `it used ${usage}.${warning}`);
      if (warning) this.notes.push(`The draft gives ${escapeNonAscii(holder)} the new scopes ${newScopes.join(", ")}.`);
    }
  }
}

/**
 * Rewrites `yaml`, the live policy, with the scopes and limits that `traffic` needed, and without observe mode. Tiers
 * are never changed. `notes` name what the draft permits that the live policy does not.
 */
export function suggestPolicy(yaml: string, settings: Settings, traffic: Traffic): { yaml: string; notes: string[] } {
  const editor = new DraftEditor(yaml, settings, traffic);
  return { yaml: editor.buildYaml(), notes: editor.notes };
}
