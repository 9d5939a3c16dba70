import { getOwnProperty, parseJsonPointer } from "../../shared/json.ts";
import { normalizeIdentifier, escapeNonAscii } from "../../shared/text.ts";
import { checkSchema } from "../arguments/validate.ts";
import { checkKeywords, findPointerError } from "./arguments.ts";
import type { Path, YamlFile } from "../../shared/yaml-file.ts";
import type { BudgetSection, Sections, ToolSection } from "./schema.ts";
import { checkMapping, listMappingPointers, SCALAR_TYPES, type PointerUse } from "../mapping/checks.ts";
import type { ParsedVariant, ToolWithVariants } from "../mapping/variants.ts";

// Semantic checks on settings that passed schema validation. A section that failed validation is absent and is skipped.

const ROLE =
  /(?:^|[.:/])(?:admin|administrator|all|any|everything|full|full[_-]?access|owner|root|super[_-]?(?:user|admin))$|^roles?:/i;
const VERB_ON_RESOURCE = /^[\w-]+(?:[.:/]+[\w-]+)+$/;
const READ_VERB = /[.:/](?:read|read[_-]?only|get|list|view)$/i;

function findScopeError(scope: string, toolNames: Set<string>): string | undefined {
  const advice = "Name one verb on one resource, as in payments.initiate.";
  if (/[*?]/.test(scope)) return `The scope "${scope}" is a wildcard. ${advice}`;
  if (/[^\w.:/-]/.test(scope))
    return `The scope "${escapeNonAscii(scope)}" may contain only ASCII letters, digits and _ . : / -`;
  // A tool name is a valid scope, because it grants access to only that tool.
  if (!ROLE.test(scope) && (VERB_ON_RESOURCE.test(scope) || toolNames.has(scope))) return undefined;
  return `The scope "${scope}" is a coarse role, not a verb on a resource. ${advice}`;
}

export function checkScopes(
  sections: Partial<Sections>,
  tools: Map<string, ToolSection>,
  toolNames: Set<string>,
  file: YamlFile,
  variantPaths: Map<string, Path>,
): void {
  const checkScope = (scope: string, path: Path): void => {
    const problem = findScopeError(scope, toolNames);
    if (problem) file.addProblem(path, problem);
  };
  for (const holders of ["agents", "principals"] as const) {
    for (const [holder, scopes] of Object.entries(sections[holders] ?? {})) {
      scopes.forEach((scope, index) => checkScope(scope, [holders, holder, index]));
    }
  }
  const bounded = sections.bounded_scopes ?? {};
  for (const [scope, { grants, below }] of Object.entries(bounded)) {
    const path = ["bounded_scopes", scope];
    checkScope(scope, path);
    checkScope(grants, [...path, "grants"]);
    if (getOwnProperty(bounded, grants))
      file.addProblem(path, `"${scope}" grants "${grants}", which is itself a bounded scope.`);
    if (Object.keys(below).length === 0) file.addProblem(path, `"${scope}" lists no amount, so it grants nothing.`);
  }
  const readToolsByScope = new Map(
    [...tools].filter(([, { tier }]) => tier === "read").map(([name, t]) => [t.scope, name]),
  );
  for (const [name, { scope, tier }] of tools) {
    const path = [...(variantPaths.get(name) ?? ["tools", name]), "scope"];
    checkScope(scope, path);
    if (getOwnProperty(bounded, scope))
      file.addProblem(path, `"${scope}" is a bounded scope. Give the tool the scope that it grants.`);
    if ((tier === "write" || tier === "high_impact") && (readToolsByScope.has(scope) || READ_VERB.test(scope))) {
      const scopeDescription = readToolsByScope.has(scope)
        ? `the scope of the read tool ${readToolsByScope.get(scope)}`
        : "a scope for reading";
      file.addProblem(
        path,
        `The ${tier} tool ${name} has "${scope}", ${scopeDescription}. Give it a scope of its own.`,
      );
    }
  }
}

export function checkBudget(
  budget: BudgetSection,
  path: Path,
  rates: Sections["rates"] | undefined,
  file: YamlFile,
): void {
  if (budget.count === undefined && !budget.value && !budget.total) {
    file.addProblem(path, 'This budget limits nothing. Give it a "count", a "value" or a "total".');
  }
  if (budget.total && rates && Object.keys(rates).length > 0 && !getOwnProperty(rates, budget.total.currency)) {
    file.addProblem([...path, "total"], `The total is in ${budget.total.currency}, which "rates" does not list.`);
  }
}

function hasPointerOverlap(secret: string, { pointer, isContainer }: PointerUse): boolean {
  const steps = parseJsonPointer(pointer);
  return parseJsonPointer(secret).every((step, index) =>
    index >= steps.length ? !isContainer : step === "*" || steps[index] === "*" || step === steps[index],
  );
}

function checkPointers(tool: ToolSection, path: Path, file: YamlFile, variant?: ParsedVariant): void {
  const createUses = (key: string, pointers: string[], types?: string[]): PointerUse[] =>
    pointers.map((pointer, index) => ({ pointer, settingPath: [key, index], types }));
  const listPointers = (rules: { arg: string }[]): string[] => rules.map(({ arg }) => arg);
  const uses = [
    ...(tool.payment ? listMappingPointers(tool.payment) : []),
    ...createUses("when", Object.keys(variant?.when ?? {}), [...SCALAR_TYPES, "boolean"]),
    ...createUses("figures", listPointers(tool.figures), SCALAR_TYPES),
    ...createUses("paths", listPointers(tool.paths), ["string", "array"]),
    ...createUses("urls", listPointers(tool.urls), ["string", "array"]),
    ...createUses("secret", tool.secret),
  ];
  for (const use of uses) {
    const { pointer, settingPath, types } = use;
    const [setting, key] = [String(settingPath[0]), String(settingPath.findLast((step) => typeof step === "string"))];
    // A rule that a variant inherits may be about an argument that only other variants have.
    const isInherited =
      variant && setting !== "payment" && setting !== "when" && (setting === "secret" || !variant.ownKeys.has(setting));
    const problem = isInherited ? undefined : findPointerError(tool.args, pointer, types);
    if (problem) file.addProblem([...path, ...settingPath], `"${key}" points to ${pointer}, ${problem}`);
    const secretIndex = tool.secret.findIndex((secret) => hasPointerOverlap(secret, use));
    if (secretIndex >= 0 && setting !== "secret") {
      const reason = `"${setting}" needs ${pointer}, and a decision must replay from its record`;
      file.addProblem([...path, "secret", secretIndex], `${tool.secret[secretIndex]} cannot be secret: ${reason}.`);
    }
  }
}

function checkPayment(tool: ToolSection, sections: Partial<Sections>, path: Path, file: YamlFile): void {
  const { payment } = tool;
  if (!payment) {
    const reportMissingPayment = (subject: string, ...settingPath: Path): void =>
      file.addProblem([...path, ...settingPath], `${subject} needs a payment, and this tool has no "payment".`);
    for (const key of ["approval_above", "unknown_payee", "require_reference"] as const) {
      if (tool[key]) reportMissingPayment(`"${key}"`, key);
    }
    tool.approvers.forEach(({ above }, index) => above && reportMissingPayment('"above"', "approvers", index, "above"));
    for (const [index, { per, value, total }] of tool.budgets.entries()) {
      const paymentDimension =
        value || total ? "value" : per.find((dimension) => dimension !== "agent" && dimension !== "principal");
      if (paymentDimension) reportMissingPayment(`A budget by ${paymentDimension}`, "budgets", index);
    }
    return;
  }
  if (tool.tier === "read" || tool.tier === "draft") {
    file.addProblem([...path, "tier"], `A tool that makes a payment must be write or high_impact, not ${tool.tier}.`);
  }
  checkMapping(payment, sections.currencies, [...path, "payment"], file);
  if (tool.require_reference && !payment.reference) {
    file.addProblem([...path, "require_reference"], 'A reference is required, but "payment" has no "reference".');
  }
}

function checkArgumentSchema({ args }: ToolSection, path: Path, file: YamlFile): void {
  const previousProblemCount = file.problemCount;
  checkKeywords(args, [...path, "args"], file);
  const schemaError = file.problemCount === previousProblemCount ? checkSchema(args) : undefined;
  if (schemaError) file.addProblem([...path, "args"], schemaError);
}

function checkBudgets({ budgets }: ToolSection, { rates }: Partial<Sections>, path: Path, file: YamlFile): void {
  budgets.forEach((budget, index) => checkBudget(budget, [...path, "budgets", index], rates, file));
}

export function checkTool(name: string, tool: ToolSection, sections: Partial<Sections>, file: YamlFile): void {
  const path = ["tools", name];
  checkArgumentSchema(tool, path, file);
  checkPointers(tool, path, file);
  checkPayment(tool, sections, path, file);
  checkBudgets(tool, sections, path, file);
}

/** A pointer of the tool's own rules must fit the arguments of at least one variant. */
function checkSharedPointers(tool: ToolSection, variants: ParsedVariant[], path: Path, file: YamlFile): void {
  for (const key of ["secret", "figures", "paths", "urls"] as const) {
    for (const [index, rule] of tool[key].entries()) {
      const pointer = typeof rule === "string" ? rule : rule.arg;
      const problems = variants.map(({ section }) => findPointerError(section.args, pointer));
      if (problems.every(Boolean))
        file.addProblem([...path, key, index], `"${key}" points to ${pointer}, ${problems[0]}`);
    }
  }
}

export function checkVariants(
  name: string,
  { tool, variants }: ToolWithVariants,
  sections: Partial<Sections>,
  file: YamlFile,
): void {
  const toolPath = ["tools", name];
  checkArgumentSchema(tool, toolPath, file);
  checkBudgets(tool, sections, toolPath, file);
  checkSharedPointers(tool, variants, toolPath, file);
  for (const variant of variants) {
    const { section, path, ownKeys } = variant;
    if (ownKeys.has("args")) checkArgumentSchema(section, path, file);
    for (const [index, pointer] of section.secret.entries()) {
      const problem = tool.secret.includes(pointer) ? undefined : findPointerError(section.args, pointer);
      if (problem) file.addProblem([...path, "secret", index], `"secret" points to ${pointer}, ${problem}`);
    }
    checkPointers(section, path, file, variant);
    checkPayment(section, sections, path, file);
    checkBudgets(section, sections, path, file);
  }
}

export function checkSections(sections: Partial<Sections>, tools: ToolSection[], file: YamlFile): void {
  const { budgets = [], calendar, controls, retention, approvals } = sections;
  budgets.forEach((budget, index) => checkBudget(budget, ["budgets", index], sections.rates, file));
  if (calendar && calendar.business_hours.from >= calendar.business_hours.to) {
    file.addProblem(
      ["calendar", "business_hours"],
      'Business hours must end after they start: "to" is not after "from".',
    );
  }
  if (approvals && approvals.escalate_to.length > 0 && approvals.escalate_after.ms >= approvals.expire_after.ms) {
    const times = `expires after ${approvals.expire_after.text}, so it never escalates after ${approvals.escalate_after.text}`;
    file.addProblem(["approvals", "escalate_to"], `An approval ${times}.`);
  }
  for (const [group, members] of Object.entries(approvals?.groups ?? {})) {
    if (new Set(members.map(normalizeIdentifier)).size < members.length) {
      file.addProblem(["approvals", "groups", group], `The group "${group}" lists someone twice.`);
    }
  }
  if (!controls || !retention) return;
  const { duplicate, split } = controls;
  const windows = [...budgets, ...tools.flatMap((tool) => tool.budgets), duplicate, split].map(({ window }) => window);
  const longest = windows.reduce((a, b) => (b.ms > a.ms ? b : a), duplicate.window_without_reference);
  if (longest.ms > retention.keys.ms) {
    const messagePrefix = `Keys are kept for ${retention.keys.text}, which is less than the longest window of a budget or control`;
    file.addProblem(["retention", "keys"], `${messagePrefix}, ${longest.text}.`);
  }
}
