import { listNamedTools } from "../gate/variants.ts";
import { toCanonicalJson, isObject, type Json } from "../shared/json.ts";
import type { Action, Budget, Limits, Settings, Tier, Tool } from "../gate/settings.ts";
import { escapeInvisible } from "../shared/text.ts";
import { WEEKDAYS } from "./settings/schema.ts";
import type { PolicySummary } from "./summary.ts";
import { formatExpression, type Expression } from "../gate/payments/expression.ts";

/** A readable description of one setting. Diffs compare statements, so every setting must produce one. */
export interface Statement {
  subject: string;
  /** Identifies the statement within its `subject` across policy versions. */
  key: string;
  label: string;
  value: string;
  /** Set on statements that are omitted from the summary but included in diffs. */
  detail?: true;
}

type Phrase = Omit<Statement, "subject">;

const createPhrase = (label: string, value: string | number = "", key = label): Phrase => ({
  key,
  label,
  value: String(value),
});
const createPhrases = (label: string, values: string[]): Phrase[] =>
  values.map((value) => createPhrase(label, value, label + value));
const createPhraseIf = (condition: unknown, label: string, value?: string | number): Phrase[] =>
  condition ? [createPhrase(label, value)] : [];

function describeLimits(label: string, limits: Limits = {}): Phrase[] {
  return Object.entries(limits).map(([currency, { text }]) => createPhrase(label, text, label + currency));
}

const TIERS: Record<Tier, string> = {
  read: "read",
  draft: "draft",
  write: "write",
  high_impact: "high_impact (always needs a person)",
};
const ACTIONS: Record<Action, string> = { deny: "denied", review: "sent to review", off: "not checked" };

function describeBudget({ per, window, count, value, total }: Budget): Phrase[] {
  const label = `budget ${per.length > 0 ? `per ${per.join(" and ")}` : "shared by all"} over ${window.text} is`;
  return [
    ...(count === undefined ? [] : [createPhrase(label, `${count} calls`, `${label} count`)]),
    ...(value && Object.keys(value).length === 0
      ? [createPhrase(label, "nothing in any currency")]
      : describeLimits(label, value)),
    ...(total ? [createPhrase(label, `${total.text} over all currencies`, `${label} total`)] : []),
  ];
}

function* describeSchema(value: Json | undefined, pointer: string): Generator<Phrase> {
  if (isObject(value) && Object.keys(value).length > 0) {
    for (const [key, child] of Object.entries(value)) yield* describeSchema(child, `${pointer}/${key}`);
  } else yield { ...createPhrase(`args${pointer} is`, toCanonicalJson(value)), detail: true };
}

function describePayment(tool: Tool): Phrase[] {
  if (!tool.payment) return [];
  const { unit, items, exponents = {}, direction, convert, ...fields } = tool.payment;
  const describeField = (field: Expression): string =>
    `${typeof field === "object" && "value" in field ? "" : "the "}${formatExpression(field)}`;
  const threshold = tool.approval_above ? "every payment in a currency with no threshold" : "no payment for its size";
  return [
    ...describeLimits("approval above", tool.approval_above),
    ...createPhraseIf(tool.tier !== "high_impact", "a person approves", threshold),
    createPhrase("a payment to an unknown payee is", ACTIONS[tool.unknown_payee]),
    ...createPhraseIf(tool.require_reference, "a payment needs a known reference"),
    ...Object.entries(fields).map(([name, field]) => createPhrase(`the payment's ${name} is`, describeField(field))),
    createPhrase("amounts are in", `${unit} units`),
    ...Object.entries(exponents).map(([currency, places]) =>
      createPhrase(`minor units of ${currency} have`, `${places} decimal places`),
    ),
    ...createPhraseIf(items, "makes one payment for each item of", items),
    ...createPhraseIf(direction, "money comes in, so no funds are checked"),
    ...createPhraseIf(convert, "the paying account may be in another currency"),
  ];
}

/** The settings of a tool with variants apply through its variants, each of which is described in full. */
function describeVariants({ variants = [], surface, budgets }: Tool): Phrase[] {
  return [
    createPhrase("on the surface", surface),
    createPhrase(
      "takes the first variant that matches of",
      variants.map((key) => key.slice(key.indexOf("["))).join(", "),
    ),
    ...budgets.flatMap(describeBudget),
  ];
}

function describeTool(tool: Tool): Phrase[] {
  if (tool.variants) return describeVariants(tool);
  return [
    createPhrase("tier", TIERS[tool.tier]),
    createPhrase("needs the scope", tool.scope),
    createPhrase("on the surface", tool.surface),
    ...createPhraseIf(tool.pin, "its definition is pinned to", tool.pin),
    createPhrase("calls a minute for each agent", tool.calls_per_minute ?? "unlimited"),
    ...describePayment(tool),
    ...tool.approvers.map(({ above, count, groups }, index) => {
      const approverText = `${count} ${count === 1 ? "person" : "people"}${groups.length > 0 ? ` of ${groups.join(" or ")}` : ""}`;
      const amounts = Object.values(above ?? {}).map(({ text }) => text);
      return createPhrase(
        "approval takes",
        amounts.length > 0 ? `${approverText} above ${amounts.join(" or ")}` : approverText,
        `approvers ${index}`,
      );
    }),
    ...tool.budgets.filter((budget) => !budget.all_tools && budget.tool === undefined).flatMap(describeBudget),
    ...tool.figures.map(({ arg, source: describeField, tolerance: { absolute, percent } }) =>
      createPhrase(`${arg} is recomputed`, `by ${describeField}, within ${absolute} or ${percent}%`),
    ),
    ...tool.paths.map(({ arg, roots, optional }) =>
      createPhrase(`${arg} stays within`, `${roots.join(", ") || "no directory"}${optional ? ", if it is given" : ""}`),
    ),
    ...tool.urls.map(({ arg, domains, schemes, optional }) =>
      createPhrase(
        `${arg} may reach`,
        `${domains.join(", ") || "no host"} by ${schemes.join(", ")}${optional ? ", if it is given" : ""}`,
      ),
    ),
    ...createPhrases("logs only a hash of", tool.secret),
    ...createPhraseIf(tool.returns_outside_text, "returns text that outsiders wrote"),
    ...createPhraseIf(tool.returns_private_data, "returns private data"),
    ...createPhraseIf(tool.sends_out, "can send data to outsiders"),
    ...createPhraseIf(tool.evidence_max_age, "must cite evidence no older than", tool.evidence_max_age?.text),
    ...describeSchema(tool.args, ""),
  ];
}

function formatTimeOfDay(minutes: number): string {
  return [Math.floor(minutes / 60), minutes % 60].map((child) => String(child).padStart(2, "0")).join(":");
}

function describeGlobalSettings(settings: Settings): Record<string, Phrase[]> {
  const { controls, approvals, calendar, runs } = settings;
  const { from, to, days } = calendar.business_hours;
  const paymentBudgets = Object.values(settings.tools).find((tool) => tool.payment)?.budgets ?? [];
  return {
    "all payments": paymentBudgets.filter(({ all_tools }) => all_tools).flatMap(describeBudget),
    currencies: Object.entries(settings.currencies ?? {}).map(([code, { exponent, precision }]) =>
      createPhrase(`${code} has`, `${exponent} decimal places, of which ${precision} are counted`),
    ),
    recurring: (settings.recurring ?? []).map(({ payee, text, every }) =>
      createPhrase(`${text} to ${payee} may repeat after`, every.text),
    ),
    rates: Object.entries(settings.rates).map(([currency, rate]) => createPhrase(`${currency} is worth`, rate)),
    controls: [
      createPhrase("the same payment under a new key is", ACTIONS[controls.duplicate.action]),
      createPhrase("a payment with a reference is remembered for", controls.duplicate.window.text),
      createPhrase("a payment with no reference is remembered for", controls.duplicate.window_without_reference.text),
      createPhrase("payments to one payee that add up past the threshold are", ACTIONS[controls.split.action]),
      createPhrase("payments to one payee are added up over", controls.split.window.text),
      createPhrase("the first payment after a payee's details changed is", ACTIONS[controls.payee_changed.action]),
      createPhrase("a payment beyond cleared funds is", ACTIONS[controls.cleared_funds.action]),
      createPhrase("a write in a run that read planted instructions is", ACTIONS[controls.instructions.action]),
      createPhrase(
        "sending out after reading private data and untrusted text is",
        ACTIONS[controls.exfiltration.action],
      ),
    ],
    clearances: settings.clearances.map(({ payee, list, entry, reason }) =>
      createPhrase(`${payee} is not entry ${entry} of ${list}:`, reason),
    ),
    approvals: [
      createPhrase("expire after", approvals.expire_after.text),
      createPhrase("pending for one agent, at most", approvals.max_pending_per_agent),
      createPhrase("escalate after", approvals.escalate_after.text),
      createPhrase("escalate to", approvals.escalate_to.join(", then ") || "no group"),
      ...Object.entries(approvals.groups).flatMap(([group, members]) =>
        createPhrases(`the group ${group} has`, members),
      ),
      ...(approvals.delegations ?? []).map(({ from, to, until }) =>
        createPhrase(`${to} approves for ${from} until`, until),
      ),
    ],
    aliases: Object.entries(settings.aliases ?? {}).flatMap(([name, names]) => createPhrases(`${name} is also`, names)),
    runs: [
      createPhrase("end after", `${runs.max_calls} calls`, "calls"),
      createPhrase("end after", `${runs.max_denials} denials`, "denials"),
      createPhrase("end after", `${runs.max_repeats} repeats of one call`, "repeats"),
      createPhrase("end after", runs.max_duration.text),
    ],
    calendar: [
      createPhrase("time zone", calendar.time_zone),
      createPhrase("business hours", `${formatTimeOfDay(from)} to ${formatTimeOfDay(to)}`),
      createPhrase("business days", days.map((day) => WEEKDAYS[day - 1]).join(", ") || "none"),
      ...createPhrases("holiday on", calendar.holidays),
    ],
    holds: [createPhrase("with no result are unresolved after", settings.holds.unresolved_after.text)],
    retention: [createPhrase("keys are remembered for", settings.retention.keys.text)],
    publishing: [createPhrase("takes", settings.publishing.second_admin ? "two admins" : "one admin")],
  };
}

export function listStatements(settings: Settings): Statement[] {
  const describeScopes = (scopes: object): Phrase[] => createPhrases("has the scope", Object.keys(scopes));
  const createStatements = <T>(
    record: Record<string, T>,
    prefix: string,
    describeValue: (value: T) => Phrase[],
  ): Statement[] =>
    Object.entries(record).flatMap(([name, value]) => {
      const keyCounts = new Map<string, number>();
      return describeValue(value).map((phrase) => {
        // Two budgets can produce the same key, so append the occurrence index.
        const occurrence = keyCounts.get(phrase.key) ?? 0;
        keyCounts.set(phrase.key, occurrence + 1);
        return { ...phrase, subject: prefix + name, key: `${phrase.key}\n${occurrence}` };
      });
    });
  return [
    ...createStatements(
      { "every tool": settings, ...Object.fromEntries(listNamedTools(settings)) },
      "",
      ({ observe_until }) =>
        createPhrases("is only observed until", observe_until === undefined ? [] : [observe_until]),
    ),
    ...createStatements(settings.tools, "", describeTool),
    ...createStatements(settings.agents, "agent class ", describeScopes),
    ...createStatements(settings.principals, "person ", describeScopes),
    ...createStatements(settings.bounded_scopes, "scope ", ({ grants, below }) =>
      describeLimits(`grants ${grants} below`, below),
    ),
    ...createStatements(describeGlobalSettings(settings), "", (phrases) => phrases),
  ];
}

export function formatPhrase({ label, value }: Phrase): string {
  return escapeInvisible(`${label} ${value}`.trim());
}

/** Describes `settings` in English, grouped by subject and label. */
export function describeSettings(settings: Settings): PolicySummary["settings"] {
  const statements = listStatements(settings).filter(({ detail }) => !detail);
  const bySubject = Map.groupBy(statements, ({ subject }) => subject);
  return [...bySubject].map(([subject, subjectStatements]) => {
    const byLabel = Map.groupBy(subjectStatements, ({ label }) => label);
    return {
      subject,
      statements: [...byLabel.values()].flat().map(formatPhrase),
      terms: [...byLabel].map(([label, labelStatements]) => ({
        label: escapeInvisible(label),
        values: labelStatements.map(({ value }) => escapeInvisible(value)).filter(Boolean),
      })),
    };
  });
}
